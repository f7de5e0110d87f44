/* Sums, products, extremes and counts. */
#include "core/ops/families/family.h"

enum { SUM, PRODUCT };

static td_dims dims_of(const td_call *call)
{
    return td_dims_arg(call, "dim", td_input_arg(call)->shape.rank);
}

/* Casts the input to the call's dtype argument, if any, and sets `dtype` to the result's. */
static td_ref summands(const td_call *call, td_dtype *dtype)
{
    td_ref input = td_input_arg(call);
    *dtype = td_dtype_arg(call, td_sum_dtype(input->dtype));
    return td_cast(input, td_dtype_arg(call, input->dtype));
}

static td_ref total_of(const td_call *call, td_ref value, td_dims dims, td_dtype dtype)
{
    td_ref folded =
        call->op->variant == SUM ? td_sum(value, dims, dtype) : td_prod(value, dims, dtype);
    return td_finish_reduction(call, folded, dims);
}

static td_ref lower_total(td_call *call)
{
    td_dtype dtype;
    td_ref value = summands(call, &dtype);
    return total_of(call, value, dims_of(call), dtype);
}

static td_ref lower_wide_total(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dtype dtype = td_dtype_is_float(input->dtype) ? TD_FLOAT64 : td_sum_dtype(input->dtype);
    return total_of(call, input, TD_ALL_DIMS, dtype);
}

static td_ref lower_cumsum(td_call *call)
{
    td_dtype dtype;
    td_ref value = summands(call, &dtype);
    return td_cumsum(value, td_dim_arg(call, "dim", value->shape.rank), dtype);
}

static td_dtype mean_dtype(const td_call *call)
{
    td_dtype dtype = td_dtype_arg(call, td_float_dtype(td_input_arg(call)->dtype));
    if (!td_dtype_is_float(dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "dtype", "a mean cannot be %s",
                  td_dtype_name(dtype));
    return dtype;
}

static td_ref lower_mean(td_call *call)
{
    td_dtype dtype = mean_dtype(call);
    td_dims dims = dims_of(call);
    return td_finish_reduction(call, td_mean(td_cast(td_input_arg(call), dtype), dims, dtype),
                               dims);
}

static td_ref without_nan(td_ref value)
{
    if (!td_dtype_is_float(value->dtype))
        return value;
    return td_where(td_unary(TD_FN_IS_NAN, td_widen(value)), td_like(value, 0), value);
}

static td_ref lower_nansum(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref value = td_cast(without_nan(input), td_dtype_arg(call, input->dtype));
    return total_of(call, value, dims_of(call), td_dtype_arg(call, td_sum_dtype(input->dtype)));
}

static td_ref lower_nanmean(td_call *call)
{
    td_dtype dtype = mean_dtype(call);
    td_dims dims = dims_of(call);
    td_ref input = td_cast(td_input_arg(call), dtype), wide = td_widen(input);
    td_ref counts = td_sum(td_binary(TD_FN_EQ, wide, wide), dims, TD_FLOAT64);
    td_ref means = td_binary(TD_FN_DIV, td_sum(without_nan(input), dims, TD_FLOAT64), counts);
    if (dtype == TD_FLOAT64) { /* the sum may overflow where the mean does not */
        td_ref overflows = td_with(TD_FN_EQ, td_unary(TD_FN_ABS, means), INFINITY);
        td_ref branch = td_begin_branch(overflows);
        td_ref shares = td_with(TD_FN_DIV, counts, td_reduced_count(input, dims));
        td_ref diluted = td_mean(without_nan(input), dims, dtype);
        td_ref rare = td_with(TD_FN_MINIMUM, td_binary(TD_FN_DIV, diluted, shares), DBL_MAX);
        rare = td_where(td_is_finite(diluted), td_with(TD_FN_MAXIMUM, rare, -DBL_MAX), diluted);
        means = td_choose(branch, td_end_branch(td_where(overflows, rare, means)), means);
    }
    return td_finish_reduction(call, td_cast(means, dtype), dims);
}

static td_ref lower_trace(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, 2);
    td_layout diagonal = td_diagonal(&input->layout, 0);
    return total_of(call, td_view_as(input, &diagonal), TD_ALL_DIMS, td_sum_dtype(input->dtype));
}

static td_ref lower_numel(td_call *call)
{
    return td_constant(call->graph, TD_INT64, td_count(td_input_arg(call)));
}

static td_ref extreme_over(const td_call *call, td_dims dims)
{
    td_ref input = td_input_arg(call);
    td_require_elements(call, input, dims);
    return td_finish_reduction(call, td_extreme(input, dims, (td_end)call->op->variant), dims);
}

static td_ref lower_extreme(td_call *call)
{
    return extreme_over(call, dims_of(call));
}

static td_ref lower_arg_extreme(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims =
        td_given(call, "dim") ? td_only(td_dim_arg(call, "dim", input->shape.rank)) : TD_ALL_DIMS;
    td_require_elements(call, input, dims);
    return td_finish_reduction(call, td_arg_extreme(input, dims, (td_end)call->op->variant), dims);
}

static td_ref lower_extreme_and_index(td_call *call)
{
    if (!td_given(call, "dim"))
        return extreme_over(call, TD_ALL_DIMS);

    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_require_elements(call, input, td_only(dim));
    td_ref indices = td_arg_extreme(input, td_only(dim), (td_end)call->op->variant);
    return TD_RESULTS(call,
                      td_finish_reduction(call, td_take_along(input, dim, indices), td_only(dim)),
                      td_finish_reduction(call, indices, td_only(dim)));
}

/* `variant` is true for all, which is "not any not". As in PyTorch, uint8 gives uint8. */
static td_ref lower_any_or_all(td_call *call)
{
    td_ref input = td_input_arg(call);
    bool no_dims = td_given(call, "dim") && td_argument_named(call, "dim")->ints.rank == 0;
    td_dims dims = no_dims ? 0 : dims_of(call);
    td_ref truth = td_truth(input);
    td_ref answer = call->op->variant ? td_not(td_any(td_not(truth), dims)) : td_any(truth, dims);
    answer = td_finish_reduction(call, answer, dims);
    return td_cast(answer, input->dtype == TD_UINT8 ? TD_UINT8 : TD_BOOL);
}

static td_ref lower_count_nonzero(td_call *call)
{
    return total_of(call, td_truth(td_input_arg(call)), dims_of(call), TD_INT64);
}

/* clang-format off */
#define MATRIX TD_JSON({"input": [[1, 5], [4, 2]]})
#define WITH_GAP TD_JSON({"input": [1.0, "NaN", 4.0]})
#define ALONG_ROWS TD_JSON({"input": [[1, 5], [4, 2]], "dim": 1})

static const td_op ops[] = {
    {"sum", .summary = "The sum; floats add in float64 and round once.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM, TD_DTYPE), .traits = TD_WRAPS,
     .example = ALONG_ROWS, .lower = lower_total, .variant = SUM},
    {"prod", .summary = "The product; floats multiply in float64 and round once.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM, TD_DTYPE), .traits = TD_WRAPS,
     .example = ALONG_ROWS, .lower = lower_total, .variant = PRODUCT},
    {"sumall", .summary = "The sum of every element, as float64 or a 64-bit integer.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_WRAPS,
     .example = MATRIX, .lower = lower_wide_total, .variant = SUM},
    {"prodall", .summary = "The product of every element, as float64 or a 64-bit integer.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_WRAPS,
     .example = MATRIX, .lower = lower_wide_total, .variant = PRODUCT},
    {"cumsum", .summary = "Running sums along a dim.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_DTYPE), .traits = TD_IN_PLACE | TD_WRAPS,
     .example = ALONG_ROWS, .lower = lower_cumsum},
    {"mean", .summary = "The arithmetic mean.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM, TD_DTYPE),
     .example = ALONG_ROWS, .lower = lower_mean},
    {"nansum", .summary = "The sum, skipping NaN.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM, TD_DTYPE), .traits = TD_WRAPS,
     .example = WITH_GAP, .lower = lower_nansum, .variant = SUM},
    {"nanmean", .summary = "The mean, skipping NaN.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM, TD_DTYPE), .example = WITH_GAP, .lower = lower_nanmean},
    {"trace", .summary = "The sum of a matrix's main diagonal.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_WRAPS,
     .example = MATRIX, .lower = lower_trace, .variant = SUM},
    {"numel", .summary = "The number of elements.",
     .params = TD_PARAMS(TD_INPUT), .example = MATRIX, .lower = lower_numel},
    {"min", .summary = "The smallest element; along a dim, with its first index.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM),
     .results = TD_NAMES("values", "indices"), .traits = TD_SEVERAL_WITH_DIM, .example = ALONG_ROWS,
     .lower = lower_extreme_and_index, .variant = TD_LOWEST},
    {"max", .summary = "The largest element; along a dim, with its first index.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM),
     .results = TD_NAMES("values", "indices"), .traits = TD_SEVERAL_WITH_DIM, .example = ALONG_ROWS,
     .lower = lower_extreme_and_index, .variant = TD_HIGHEST},
    {"minall", .summary = "The smallest of all elements.",
     .params = TD_PARAMS(TD_INPUT), .example = MATRIX, .lower = lower_extreme, .variant = TD_LOWEST},
    {"maxall", .summary = "The largest of all elements.",
     .params = TD_PARAMS(TD_INPUT), .example = MATRIX, .lower = lower_extreme, .variant = TD_HIGHEST},
    {"amin", .summary = "The smallest element over any dims.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_extreme, .variant = TD_LOWEST},
    {"amax", .summary = "The largest element over any dims.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_extreme, .variant = TD_HIGHEST},
    {"argmin", .summary = "The first index of the smallest element.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_arg_extreme, .variant = TD_LOWEST},
    {"argmax", .summary = "The first index of the largest element.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_arg_extreme, .variant = TD_HIGHEST},
    {"any", .summary = "Whether any element is non-zero.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_any_or_all, .variant = false},
    {"all", .summary = "Whether every element is non-zero.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_any_or_all, .variant = true},
    {"count_nonzero", .summary = "How many elements are non-zero.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS),
     .example = ALONG_ROWS, .lower = lower_count_nonzero, .variant = SUM},
};
/* clang-format on */

const td_family td_reduction_ops = {"reduction", ops, TD_COUNT_OF(ops)};
