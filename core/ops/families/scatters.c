/* Scatters that combine what they write with a reduction of the user's choice. */
#include "core/ops/families/family.h"

enum { SUM, PROD, MEAN, AMAX, AMIN };

/* Writes to the selected places of another tensor of the same shape. */
static td_ref write_into(td_ref base, td_selection places, td_ref values, td_scatter_mode mode)
{
    places.from = td_dense(base);
    return td_write(&places, values, mode);
}

static td_ref products_of(td_ref base, td_selection places, td_ref values)
{
    td_dtype wide = td_dtype_is_float(base->dtype) ? TD_FLOAT64 : TD_INT64;
    td_shape shape = td_selection_shape(&places);
    places.from = td_iota(base->graph, td_count(base));
    td_ref inputs[] = {td_dense(td_cast(base, wide)),
                       td_dense(td_cast(td_expand(values, &shape), wide)),
                       td_dense(td_read(&places))};
    td_ref products = NULL;
    td_call_routine(&(td_call_spec){TD_ROUTINE_SCATTERED_PRODUCTS, .inputs = inputs, 3,
                                    &(td_output_spec){wide, base->shape}, 1},
                    &products);
    return td_cast(products, base->dtype);
}

/* As in PyTorch, a mean of integers is rounded down. */
static td_ref means_of(td_ref base, td_selection places, td_ref values, td_ref counts)
{
    bool is_float = td_dtype_is_float(base->dtype);
    td_dtype wide = is_float ? TD_FLOAT64 : td_sum_dtype(base->dtype);
    td_ref sums = write_into(td_cast(base, wide), places, td_cast(values, wide), TD_SCATTER_ADD);
    counts = td_cast(td_with(TD_FN_MAXIMUM, counts, 1), wide);
    return td_cast(td_binary(is_float ? TD_FN_DIV : TD_FN_FLOOR_DIV, sums, counts), base->dtype);
}

/* How many values each element is the mean of. With whole slices, one count serves a slice. */
static td_ref counts_for(const td_call *call, td_selection places)
{
    td_ref from = places.from, one = td_constant(call->graph, TD_INT64, 1);
    td_ref own = td_like(one, td_bool_arg(call, "include_self"));
    if (!call->op->variant)
        return write_into(td_expand(own, &from->shape), places, one, TD_SCATTER_ADD);
    int dim = places.position;
    td_ref positions = td_with(TD_FN_DIV, places.offsets, from->layout.strides[dim]);
    td_ref counts = td_bincount(call, positions, NULL, from->shape.dims[dim]);
    return td_along(td_binary(TD_FN_ADD, counts, own), dim, from->shape.rank);
}

static td_ref reduce_into(const td_call *call, td_selection places, td_ref values)
{
    int reduction = (int)td_int_arg(call, "reduce");
    bool is_extreme = reduction == AMAX || reduction == AMIN;
    td_end end = reduction == AMAX ? TD_HIGHEST : TD_LOWEST;
    td_ref base = is_extreme ? td_extreme_key(places.from, end) : places.from;
    if (!td_bool_arg(call, "include_self")) {
        td_number identity =
            is_extreme ? (td_number)td_dtype_lowest(base->dtype) : reduction == PROD;
        base = write_into(base, places, td_like(base, identity), TD_SCATTER_SET);
    }
    if (is_extreme)
        return td_from_extreme_key(
            write_into(base, places, td_extreme_key(values, end), TD_SCATTER_MAX), end,
            values->dtype);
    if (reduction == MEAN)
        return means_of(base, places, values, counts_for(call, places));
    return reduction == SUM ? write_into(base, places, values, TD_SCATTER_ADD)
                            : products_of(base, places, values);
}

/* `variant` is true for whole slices. */
static td_ref lower_scatter_reduce(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref source = td_source_for(td_tensor_arg(call, "source"), input->dtype, "source");
    td_selection places =
        call->op->variant ? td_slices_arg(call, td_dense(input)) : td_elements_arg(call, &source);
    td_shape shape = td_selection_shape(&places);
    if (td_shape_count(&shape) == 0)
        return input;
    return td_reshape(reduce_into(call, places, td_fit(source, &shape, "source")), &input->shape);
}

/* clang-format off */
#define PARAMS TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, {"source", TD_PARAM_TENSOR, .alias = "src"},    \
                         {"reduce", TD_PARAM_CHOICE, NULL, TD_NAMES("sum", "prod", "mean", "amax", "amin")}, \
                         {"include_self", TD_PARAM_BOOL, "true"})
#define EXAMPLE TD_JSON({"input": [0, 5], "dim": 0, "index": [1, 0, 0], "source": [1, 2, 4], "reduce": "amax"})

static const td_op ops[] = {
    {"scatter_reduce", .summary = "Reduces source into the elements that gather would read.", .params = PARAMS,
     .traits = TD_IN_PLACE | TD_WRAPS, .example = EXAMPLE, .lower = lower_scatter_reduce, .variant = false},
    {"index_reduce", .summary = "Reduces source into slices along a dim.", .params = PARAMS,
     .traits = TD_IN_PLACE | TD_WRAPS, .example = EXAMPLE, .lower = lower_scatter_reduce, .variant = true},
};
/* clang-format on */

const td_family td_scatters_ops = {"indexing", ops, TD_COUNT_OF(ops)};
