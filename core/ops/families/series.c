/* Differences and running results along a dim. */
#include "core/ops/families/family.h"

/* As a running routine takes it: dense [outer, length, inner], of float32, float64 or int64. */
static td_ref as_series(td_ref value, int dim)
{
    const td_shape *shape = &value->shape;
    td_shape axis = {3,
                     {td_shape_span(shape, 0, dim), td_reduced_count(value, td_only(dim)),
                      td_shape_span(shape, dim + 1, shape->rank)}};
    value = td_dtype_is_float(value->dtype) ? td_widen(value) : td_cast(value, TD_INT64);
    return td_reshape(td_dense(value), &axis);
}

static td_ref lower_cumprod(td_call *call)
{
    td_ref input = td_input_arg(call), products = NULL;
    td_ref series = as_series(td_cast(input, td_dtype_arg(call, input->dtype)),
                              td_dim_arg(call, "dim", input->shape.rank));
    td_output_spec output = {series->dtype, input->shape};
    td_call_routine(&(td_call_spec){TD_ROUTINE_RUNNING_PRODUCTS, .inputs = &series, 1, &output, 1},
                    &products);
    return td_cast(products, td_dtype_arg(call, td_sum_dtype(input->dtype)));
}

void td_running_extremes(td_ref value, int dim, td_end end, td_ref results[static 2])
{
    bool needs_keys = value->dtype == TD_UINT64;
    td_ref series = as_series(needs_keys ? td_extreme_key(value, TD_HIGHEST) : value, dim);
    td_output_spec outputs[] = {{series->dtype, value->shape}, {TD_INT64, value->shape}};
    td_call_routine(
        &(td_call_spec){
            TD_ROUTINE_RUNNING_EXTREMES, {.largest = end == TD_HIGHEST}, &series, 1, outputs, 2},
        results);
    results[0] = needs_keys ? td_from_extreme_key(results[0], TD_HIGHEST, TD_UINT64)
                            : td_cast(results[0], value->dtype);
}

static td_ref lower_running_extreme(td_call *call)
{
    td_ref input = td_input_arg(call), results[2];
    td_running_extremes(input, td_dim_arg(call, "dim", input->shape.rank),
                        (td_end)call->op->variant, results);
    return TD_RESULTS(call, results[0], results[1]);
}

/* The input between `prepend` and `append`, in the dtype that they promote to. */
static td_ref extended_input(const td_call *call, int dim)
{
    static const char *const params[] = {"prepend", "input", "append"};
    td_ref parts[] = {td_tensor_arg(call, "prepend"), td_input_arg(call),
                      td_tensor_arg(call, "append")};
    td_dtype dtype = td_promote(parts, 3);
    size_t count = 0;
    for (size_t i = 0; i < 3; i++) {
        td_ref part = parts[i];
        td_shape shape = td_input_arg(call)->shape;
        if (!part)
            continue;
        shape.dims[dim] = part->shape.rank == shape.rank ? part->shape.dims[dim] : 1;
        part = part->untyped ? td_convert(part, dtype, params[i]) : td_cast(part, dtype);
        parts[count++] = td_expand(td_fit(part, &shape, params[i]), &shape);
    }
    return count == 1 ? td_derive(parts[0]) : td_join(parts, count, dim);
}

static td_ref lower_diff(td_call *call)
{
    enum { MOST_ORDER = 1024 };
    int dim = td_dim_arg(call, "dim", td_ranked_arg(call, "input", 1, TD_MAX_RANK)->shape.rank);
    int64_t n = td_size_arg(call, "n");
    if (n > MOST_ORDER)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "n", "n is %" PRId64 ", but the most is %d", n,
                  MOST_ORDER);
    td_ref value = n > 0 ? extended_input(call, dim) : td_input_arg(call);
    td_dtype dtype = value->dtype;
    for (int64_t size = value->shape.dims[dim]; n > 0 && size > 0; n--, size--)
        value = td_binary(dtype == TD_BOOL ? TD_FN_XOR : TD_FN_SUB,
                          td_widen(td_narrow(value, dim, 1, size - 1)),
                          td_widen(td_narrow(value, dim, 0, size - 1)));
    return td_cast(value, dtype);
}

/* clang-format off */
#define SERIES TD_JSON({"input": [2, 1, 4, 3], "dim": 0})
#define EXTREME(name, text, end)                                                                   \
    {name, NULL, text, TD_PARAMS(TD_INPUT, TD_DIM(NULL)), .results = TD_NAMES("values", "indices"), \
     .example = SERIES, .lower = lower_running_extreme, .variant = (end)}

static const td_op ops[] = {
    {"cumprod", .summary = "Running products along a dim.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_DTYPE), .traits = TD_IN_PLACE | TD_WRAPS,
     .example = SERIES, .lower = lower_cumprod},
    EXTREME("cummax", "The largest so far along a dim, with its latest index.", TD_HIGHEST),
    EXTREME("cummin", "The smallest so far along a dim, with its latest index.", TD_LOWEST),
    {"diff", .summary = "Each element less the one before it along a dim, n times over.",
     .params = TD_PARAMS(TD_INPUT, {"n", TD_PARAM_INT, "1"}, TD_DIM("-1"), {"prepend", TD_PARAM_TENSOR, "null"},
                         {"append", TD_PARAM_TENSOR, "null"}),
     .traits = TD_WRAPS, .example = TD_JSON({"input": [2, 1, 4, 3]}), .lower = lower_diff},
};
/* clang-format on */

const td_family td_series_ops = {"reduction", ops, TD_COUNT_OF(ops)};
