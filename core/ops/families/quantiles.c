/* Medians and quantiles. `variant` is true for the forms that skip NaN. */
#include "core/ops/families/family.h"

static td_ref nan_mask(td_ref value)
{
    return td_unary(TD_FN_IS_NAN, td_widen(value));
}

static bool skips_nan(const td_call *call)
{
    return call->op->variant && td_dtype_is_float(td_input_arg(call)->dtype);
}

/* The rank of the last element that is not NaN; or 0, if all are. */
static td_ref last_rank(td_ref value, int dim)
{
    td_ref numbers = td_sum(td_not(nan_mask(value)), td_only(dim), TD_INT64);
    return td_with(TD_FN_MAXIMUM, td_with(TD_FN_SUB, numbers, 1), 0);
}

/*
 * The indices of `count` ranks from each row's own `wanted` on, with no whole sort. Enough NaNs are
 * put first to bring that rank to `fixed`, which it must not pass, or lie further below than there
 * are NaNs.
 */
static td_ref select_among_numbers(td_ref value, int dim, td_ref wanted, int64_t fixed,
                                   int64_t count)
{
    int last = value->shape.rank - 1;
    td_ref moved = td_binary(TD_FN_SUB, td_like(wanted, fixed), wanted);
    td_ref goes_first =
        td_binary(TD_FN_AND, nan_mask(value),
                  td_binary(TD_FN_LE, td_cumsum(nan_mask(value), dim, TD_INT64), moved));
    td_ref keys = td_sort_key(value, TD_LOWEST);
    keys = td_where(goes_first, td_like(keys, td_dtype_lowest(keys->dtype)), keys);
    return td_move_dim(td_argsort(td_move_dim(keys, dim, last), fixed, count), last, dim);
}

/* The index of the lower median; or of the first NaN, unless those are skipped. */
static td_ref median_index(const td_call *call, td_ref value, int dim)
{
    int64_t rank = (value->shape.dims[dim] - 1) / 2;
    if (skips_nan(call))
        return select_among_numbers(value, dim,
                                    td_with(TD_FN_SHIFT_RIGHT, last_rank(value, dim), 1), rank, 1);
    td_ref middle = td_order(value, dim, TD_LOWEST, rank, 1);
    if (!td_dtype_is_float(value->dtype))
        return middle;
    td_ref first_nan = td_first_true(nan_mask(value), td_only(dim));
    return td_where(td_with(TD_FN_EQ, first_nan, INT64_MAX), middle, first_nan);
}

/* Gives a one-element `value` the shape that reducing all of the input's dims leaves. */
static td_ref as_whole_fold(const td_call *call, td_ref value)
{
    td_shape ones = {.rank = td_input_arg(call)->shape.rank};
    for (int d = 0; d < ones.rank; d++)
        ones.dims[d] = 1;
    return td_finish_reduction(call, td_reshape(value, &ones), TD_ALL_DIMS);
}

static td_ref lower_median(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    if (td_given(call, "dim")) {
        int dim = td_dim_arg(call, "dim", input->shape.rank);
        td_require_elements(call, input, td_only(dim));
        return td_value_and_index(call, input, dim, median_index(call, input, dim));
    }
    if (td_count(input) == 0 && td_dtype_is_float(input->dtype))
        return as_whole_fold(call, td_like(input, NAN));
    td_require_elements(call, input, TD_ALL_DIMS);
    td_ref flat = td_flatten(input);
    return as_whole_fold(call, td_take_along(flat, 0, median_index(call, flat, 0)));
}

/* Quantiles. */

enum { LINEAR, LOWER, HIGHER, MIDPOINT, NEAREST };

td_ref td_quantiles_arg(const td_call *call)
{
    td_ref q = td_ranked_arg(call, "q", 0, 1);
    td_require(q, (td_rule){.lowest = 0, .highest = 1}, TD_INVALID_VALUE, "q",
               "but a quantile must be from 0 to 1");
    return td_cast(q, TD_FLOAT64);
}

/* Some of each row's order. */
typedef struct ranking {
    td_ref rows;
    td_ref order;
    td_ref first; /* the float64 rank that it starts at */
} ranking;

/* Each row's elements at the whole `ranks`, as float64. */
static td_ref ranked_elements(const ranking *of, td_ref ranks)
{
    int last = of->rows->shape.rank - 1;
    td_shape shape = of->rows->shape;
    shape.dims[last] = ranks->shape.dims[ranks->shape.rank - 1];
    td_ref places = td_expand(td_cast(td_binary(TD_FN_SUB, ranks, of->first), TD_INT64), &shape);
    return td_cast(td_take_along(of->rows, last, td_take_along(of->order, last, places)),
                   TD_FLOAT64);
}

/* One known quantile needs two neighbours, not a whole sort. */
static ranking ranking_for(const td_call *call, td_ref rows, td_ref q, td_ref lower)
{
    int last = rows->shape.rank - 1;
    int64_t length = rows->shape.dims[last];
    td_number known = 0;
    if (!td_is_constant(q, &known))
        return (ranking){rows, td_order(rows, last, TD_LOWEST, 0, length), td_like(lower, 0)};
    int64_t first = (int64_t)((double)known * (double)(length - 1)),
            count = td_min(2, length - first);
    td_ref order = skips_nan(call)
                       ? select_among_numbers(rows, last, td_cast(lower, TD_INT64), first, count)
                       : td_order(rows, last, TD_LOWEST, first, count);
    return (ranking){rows, order, lower};
}

static td_ref quantiles_of_rows(const td_call *call, td_ref rows, td_ref q)
{
    int last = rows->shape.rank - 1, interpolation = (int)td_int_arg(call, "interpolation");
    td_ref top = skips_nan(call) ? td_cast(last_rank(rows, last), TD_FLOAT64)
                                 : td_like(q, rows->shape.dims[last] - 1);
    td_ref rank = td_binary(TD_FN_MUL, td_flatten(q), top);
    td_ref lower = td_unary(TD_FN_FLOOR, rank), higher = td_unary(TD_FN_CEIL, rank);
    ranking of = ranking_for(call, rows, q, lower);
    if (interpolation == LOWER || interpolation == HIGHER)
        return ranked_elements(&of, interpolation == LOWER ? lower : higher);
    if (interpolation == NEAREST)
        return ranked_elements(&of, td_unary(TD_FN_ROUND, rank));
    return td_interpolate(ranked_elements(&of, lower), ranked_elements(&of, higher),
                          interpolation == MIDPOINT ? td_like(rank, 0.5)
                                                    : td_binary(TD_FN_SUB, rank, lower));
}

static td_ref lower_quantile(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref q = td_quantiles_arg(call);
    bool whole = !td_given(call, "dim");
    int dim = whole ? 0 : td_dim_arg(call, "dim", input->shape.rank);
    td_require_elements(call, input, whole ? TD_ALL_DIMS : td_only(dim));

    td_ref rows = whole ? td_flatten(input) : td_at_least_vector(input);
    int last = rows->shape.rank - 1;
    rows = td_move_dim(rows, dim, last);
    td_ref result = quantiles_of_rows(call, rows, q);
    if (td_dtype_is_float(input->dtype) && !skips_nan(call))
        result = td_where(td_any(nan_mask(rows), td_only(last)), td_like(result, NAN), result);

    td_shape shape = q->shape;
    for (int d = 0; d < input->shape.rank; d++) {
        bool folded = whole || d == dim;
        if (folded && !td_bool_arg(call, "keepdim"))
            continue;
        td_require_room_for(call->graph, shape.rank + 1);
        shape.dims[shape.rank++] = folded ? 1 : input->shape.dims[d];
    }
    result = td_cast(result, td_float_dtype(input->dtype));
    return td_reshape(td_move_dim(result, last, 0), &shape);
}

/* clang-format off */
#define QUANTILE_PARAMS                                                                            \
    TD_PARAMS(TD_INPUT, {"q", TD_PARAM_TENSOR}, TD_DIM("null"), TD_KEEPDIM,                        \
              {"interpolation", TD_PARAM_CHOICE, "\"linear\"", TD_NAMES("linear", "lower", "higher", "midpoint", "nearest")})
#define VECTOR TD_JSON({"input": [3, 1, 4, 1, 5]})

static const td_op ops[] = {
    {"median", .summary = "The lower middle element; along a dim, with its index.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .traits = TD_SEVERAL_WITH_DIM, .example = VECTOR, .lower = lower_median},
    {"medianall", .summary = "The lower middle of all elements.",
     .params = TD_PARAMS(TD_INPUT), .example = VECTOR, .lower = lower_median},
    {"nanmedian", .summary = "median, skipping NaN.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .traits = TD_SEVERAL_WITH_DIM, .example = TD_JSON({"input": [3, "NaN", 4, 1]}),
     .lower = lower_median, .variant = true},
    {"quantile", .summary = "Quantiles along a dim; a vector q adds a first dim.", .params = QUANTILE_PARAMS,
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "q": [0.25, 0.9]}), .lower = lower_quantile},
    {"nanquantile", .summary = "quantile, skipping NaN.", .params = QUANTILE_PARAMS,
     .example = TD_JSON({"input": [3, "NaN", 4, 1], "q": 0.25}), .lower = lower_quantile, .variant = true},
};
/* clang-format on */

const td_family td_quantiles_ops = {"order", ops, TD_COUNT_OF(ops)};
