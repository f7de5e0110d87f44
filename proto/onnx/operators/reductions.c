/* ONNX's reductions, running sums and selections. */
#include "proto/onnx/operators/operator.h"

enum { SUM, MEAN, PROD, MAX, MIN, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

/* Of no elements, it is the value that any element would replace. */
static td_ref extreme(td_ref value, td_dims dims, td_end end)
{
    if (td_reduced_count(value, dims) > 0)
        return td_extreme(value, dims, end);
    td_dtype dtype = value->dtype;
    td_number lowest = td_dtype_is_float(dtype) ? -INFINITY : (td_number)td_dtype_lowest(dtype);
    td_number highest = td_dtype_is_float(dtype) ? INFINITY : (td_number)td_dtype_highest(dtype);
    return td_full(value->graph, dtype, &td_sum(value, dims, td_sum_dtype(dtype))->shape,
                   end == TD_HIGHEST ? lowest : highest);
}

static td_ref mean(td_ref value, td_dims dims)
{
    if (td_dtype_is_float(value->dtype))
        return td_mean(value, dims, value->dtype);
    return td_with(TD_FN_DIV, td_sum(value, dims, td_sum_dtype(value->dtype)),
                   td_max(td_reduced_count(value, dims), 1));
}

static td_ref log_sum_exp(const td_call *call, td_ref value, td_dims dims)
{
    td_shape listed = {0};
    for (int d = 0; d < value->shape.rank; d++) {
        if (dims & td_only(d))
            listed.dims[listed.rank++] = d;
    }
    return APPLY(call, "logsumexp", {"input", {.value = value}}, {"dim", {.ints = listed}},
                 {"keepdim", {.number = true}});
}

static td_ref reduce(const td_call *call, td_ref value, td_dims dims)
{
    td_dtype total = td_sum_dtype(value->dtype);
    switch (call->op->variant) {
    case SUM: return td_sum(value, dims, total);
    case MEAN: return mean(value, dims);
    case PROD: return td_prod(value, dims, total);
    case MAX: return extreme(value, dims, TD_HIGHEST);
    case MIN: return extreme(value, dims, TD_LOWEST);
    case L1: return td_sum(td_onnx_apply(call, "abs", value, NULL), dims, total);
    case L2: return td_norm(value, NULL, 2, dims);
    case SUM_SQUARE:
        return td_sum(td_onnx_apply(call, "square", td_widen(value), NULL), dims, total);
    case LOG_SUM: return td_unary(TD_FN_LOG, td_sum(value, dims, TD_FLOAT64));
    default: return log_sum_exp(call, value, dims);
    }
}

/* Reducing over no axes still applies the rest of the formula, so that is done over a new dim. */
static td_ref lower_reduce(td_call *call)
{
    td_ref input = td_input_arg(call);
    int rank = input->shape.rank;
    td_shape axes = td_onnx_axes(call, td_fold_integers(call, "axes"), rank);
    td_dims dims = axes.rank > 0 ? td_onnx_dims_of(&axes) : TD_ALL_DIMS;
    bool keeps_dims = td_bool_arg(call, "keepdims");
    if (rank == 0 || (axes.rank == 0 && td_bool_arg(call, "noop_with_empty_axes"))) {
        input = td_unsqueeze(input, rank);
        dims = td_only(rank);
        keeps_dims = false;
    }
    td_ref reduced = td_cast(reduce(call, input, dims), input->dtype);
    return keeps_dims ? reduced : td_drop_dims(reduced, dims);
}

static td_ref lower_global_pool(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 3, TD_MAX_RANK);
    return td_cast(reduce(call, input, TD_ALL_DIMS & ~(td_only(0) | td_only(1))), input->dtype);
}

/* `variant` is the end. */
static td_ref lower_arg_extreme(td_call *call)
{
    td_ref input = td_input_arg(call);
    int dim = td_onnx_axis_arg(call, input->shape.rank);
    bool takes_last = td_bool_arg(call, "select_last_index");
    td_require_elements(call, input, td_only(dim));
    td_ref found =
        td_arg_extreme(takes_last ? td_flip(input, dim) : input, td_only(dim), call->op->variant);
    if (takes_last)
        found = td_binary(TD_FN_SUB, td_like(found, input->shape.dims[dim] - 1), found);
    return td_bool_arg(call, "keepdims") ? found : td_drop_dims(found, td_only(dim));
}

static td_ref lower_cumsum(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    int dim = td_wrap_dim(call, "axis", td_fold_integer(call, "axis"), input->shape.rank);
    bool is_reversed = td_bool_arg(call, "reverse");
    td_ref terms = is_reversed ? td_flip(input, dim) : input;
    if (td_bool_arg(call, "exclusive") && td_count(input) > 0) {
        td_margins later = {0};
        later.before[dim] = 1;
        later.after[dim] = -1;
        terms = td_pad(terms, &later, td_like(terms, 0));
    }
    td_ref sums = td_cast(td_cumsum(terms, dim, td_sum_dtype(input->dtype)), input->dtype);
    return is_reversed ? td_flip(sums, dim) : sums;
}

static td_ref lower_top_k(td_call *call)
{
    td_ref input = td_input_arg(call);
    int64_t k = td_fold_integer(call, "k");
    return td_onnx_results(call,
                           APPLY_ALL(call, "topk", {"input", {.value = input}},
                                     {"k", {.number = k}},
                                     {"dim", {.number = td_onnx_axis_arg(call, input->shape.rank)}},
                                     {"largest", {.number = td_bool_arg(call, "largest")}}),
                           2);
}

/* clang-format off */
#define REDUCE(name, variant)                                                                      \
    {OPERATOR(name, lower_reduce, variant, TD_INPUT, OPTIONAL("axes"), INT("keepdims", "1"), INT("noop_with_empty_axes", "0"))}
#define ARG_EXTREME(name, end)                                                                     \
    {OPERATOR(name, lower_arg_extreme, end, TD_INPUT, INT("axis", "0"), INT("keepdims", "1"), INT("select_last_index", "0"))}

static const td_onnx_operator rows[] = {
    REDUCE("ReduceSum", SUM), REDUCE("ReduceMean", MEAN), REDUCE("ReduceProd", PROD), REDUCE("ReduceMax", MAX),
    REDUCE("ReduceMin", MIN), REDUCE("ReduceL1", L1), REDUCE("ReduceL2", L2), REDUCE("ReduceSumSquare", SUM_SQUARE),
    REDUCE("ReduceLogSum", LOG_SUM), REDUCE("ReduceLogSumExp", LOG_SUM_EXP),
    {OPERATOR("GlobalAveragePool", lower_global_pool, MEAN, TD_INPUT)},
    {OPERATOR("GlobalMaxPool", lower_global_pool, MAX, TD_INPUT)},
    ARG_EXTREME("ArgMax", TD_HIGHEST), ARG_EXTREME("ArgMin", TD_LOWEST),
    {OPERATOR("CumSum", lower_cumsum, 0, TD_INPUT, TENSOR("axis"), INT("exclusive", "0"), INT("reverse", "0"))},
    {OPERATOR("TopK", lower_top_k, 0, TD_INPUT, TENSOR("k"), INT("axis", "-1"), INT("largest", "1"), INT("sorted", "1"))},
};
/* clang-format on */

const td_onnx_family td_onnx_reductions = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
