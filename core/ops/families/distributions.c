/* Histograms and covariances. */
#include "core/ops/families/products.h"

static td_ref total_of(td_ref value)
{
    return td_drop_dims(td_sum(value, TD_ALL_DIMS, TD_FLOAT64), TD_ALL_DIMS);
}

static void require_finite(td_ref value, const char *param, const char *reason)
{
    td_require(value, (td_rule){-DBL_MAX, DBL_MAX}, TD_INVALID_VALUE, param, "%s", reason);
}

static void require_ascending(td_ref vector, const char *param)
{
    int64_t count = td_count(vector);
    td_ref later = td_narrow(vector, 0, 1, count - 1), earlier = td_narrow(vector, 0, 0, count - 1);
    td_ref falls = td_any(td_not(td_binary(TD_FN_LE, earlier, later)), TD_ALL_DIMS);
    falls = td_drop_dims(falls, TD_ALL_DIMS);
    td_check(falls, falls,
             (td_check_failure){TD_INVALID_VALUE, param, "must ascend", .omits_element = true});
}

/* Histograms. */

/* The float64 vector of the lowest and highest element that is not NaN; or 0 and 1, if none is. */
static td_ref range_of(td_ref elements)
{
    td_ref ends[2];
    for (td_end end = TD_LOWEST; end <= TD_HIGHEST; end++) {
        td_ref none = td_like(elements, end == TD_LOWEST ? INFINITY : -INFINITY);
        td_ref numbers = td_where(td_unary(TD_FN_IS_NAN, elements), none, elements);
        ends[end] =
            td_count(elements) > 0 ? td_extreme(numbers, TD_ALL_DIMS, end) : td_unsqueeze(none, 0);
    }
    td_ref range =
        td_where(td_binary(TD_FN_LE, ends[0], ends[1]), td_as_double(td_join(ends, 2, 0)),
                 td_as_double(td_iota(elements->graph, 2)));
    td_ref is_infinite =
        td_drop_dims(td_any(td_not(td_is_finite(range)), TD_ALL_DIMS), TD_ALL_DIMS);
    td_check(is_infinite, is_infinite,
             (td_check_failure){TD_INVALID_VALUE, "input",
                                "has an infinity, so range must be given", .omits_element = true});
    return range;
}

/* As in a comparison, edges with no dtype are rounded to the input's. */
static td_ref as_input_holds(const td_call *call, td_ref edges)
{
    td_dtype dtype = td_float_dtype(td_input_arg(call)->dtype);
    return edges->untyped && td_dtype_compute(dtype) != dtype ? td_cast(edges, dtype) : edges;
}

static td_ref range_arg(const td_call *call, td_ref elements)
{
    if (!td_given(call, "range"))
        return range_of(elements);
    td_ref range = td_as_double(as_input_holds(call, td_ranked_arg(call, "range", 1, 1)));
    if (td_count(range) != 2)
        td_refuse(call->graph, TD_INVALID_SHAPE, "range",
                  "range must be the lowest and the highest edge");
    require_finite(range, "range", "but an edge must be finite");
    require_ascending(range, "range");
    return range;
}

/* As in PyTorch, a range of one number is widened by 1. Both ends are exact. */
static td_ref even_edges(td_ref range, int64_t bins)
{
    td_ref low = td_pick(range, 0, 0), high = td_pick(range, 0, 1);
    td_ref margin = td_with(TD_FN_MUL, td_as_double(td_binary(TD_FN_EQ, low, high)), 0.5);
    low = td_binary(TD_FN_SUB, low, margin);
    high = td_binary(TD_FN_ADD, high, margin);
    td_ref half_span =
        td_binary(TD_FN_SUB, td_with(TD_FN_MUL, high, 0.5), td_with(TD_FN_MUL, low, 0.5));
    td_ref half_step = td_with(TD_FN_DIV, half_span, bins);
    td_ref numbers = td_as_double(td_iota(range->graph, bins + 1));
    td_ref is_early = td_with(TD_FN_LT, numbers, td_ceil_div(bins, 2));
    td_ref steps = td_where(is_early, numbers, td_with(TD_FN_SUB, numbers, bins));
    return td_binary(TD_FN_ADD, td_where(is_early, low, high),
                     td_binary(TD_FN_MUL, td_with(TD_FN_MUL, steps, 2), half_step));
}

/* The bin of each element that lies within the edges. The last bin includes its upper edge. */
static td_ref search_bins(td_ref elements, td_ref edges)
{
    return td_search(td_narrow(edges, 0, 1, td_count(edges) - 2), elements, true);
}

/*
 * For evenly spaced edges, arithmetic finds the nearest edge, and one comparison the side of it.
 * That is right unless rounding has moved some edge by a good part of a bin.
 */
static td_ref compute_bins(td_ref elements, td_ref edges)
{
    int64_t bins = td_count(edges) - 1;
    td_ref low = td_pick(edges, 0, 0), span = td_binary(TD_FN_SUB, td_pick(edges, 0, bins), low);
    td_ref per_unit = td_binary(TD_FN_DIV, td_like(span, bins), span);
    td_ref places = td_binary(TD_FN_MUL, td_binary(TD_FN_SUB, edges, low), per_unit);
    td_ref drift =
        td_binary(TD_FN_SUB, td_as_double(places), td_as_double(td_iota(edges->graph, bins + 1)));

    td_ref branch = td_begin_branch(td_not(td_with(TD_FN_LT, td_unary(TD_FN_ABS, drift), 0.25)));
    td_ref searched = td_end_branch(td_cast(search_bins(elements, edges), TD_INT32));
    places = td_binary(TD_FN_MUL, td_binary(TD_FN_SUB, elements, low), per_unit);
    td_ref nearest = td_cast(td_unary(TD_FN_ROUND, places), TD_INT32);
    nearest = td_with(TD_FN_MINIMUM, td_with(TD_FN_MAXIMUM, nearest, 0), bins - 1);
    td_ref is_below =
        td_binary(TD_FN_LT, elements, td_take_along(edges, 0, td_cast(nearest, TD_INT64)));
    return td_choose(branch, searched, td_binary(TD_FN_SUB, nearest, td_cast(is_below, TD_INT32)));
}

static td_ref edges_arg(const td_call *call, td_ref elements)
{
    td_ref bins = td_ranked_arg(call, "bins", 0, 1);
    if (bins->shape.rank == 0) {
        td_require(td_known_arg(call, "bins", 0), (td_rule){1, INT32_MAX - 1, .whole = true},
                   TD_INVALID_PARAMETER, "bins",
                   "but must be a count from 1 to 2^31 − 2, or edges");
        int64_t count = (int64_t)td_known_element(bins, 0);
        return td_cast(even_edges(range_arg(call, elements), count), elements->dtype);
    }
    if (td_count(bins) < 2 || td_count(bins) > INT32_MAX || td_given(call, "range"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "bins",
                  "bins needs two edges or more, and then no range");
    td_ref edges = td_cast(as_input_holds(call, bins), elements->dtype);
    require_ascending(edges, "bins");
    return edges;
}

/* Counts have the dtype that is computed in, since a 16-bit float would round small ones. */
static td_ref lower_histogram(td_call *call)
{
    td_ref input = td_input_arg(call), weight = td_tensor_arg(call, "weight");
    td_dtype dtype = td_dtype_compute(td_float_dtype(input->dtype));
    td_ref elements = td_flatten(td_cast(input, dtype)), edges = edges_arg(call, elements);
    int64_t count = td_count(edges) - 1;
    if (weight)
        weight = td_flatten(td_expand(td_fit(weight, &input->shape, "weight"), &input->shape));

    bool is_even = td_tensor_arg(call, "bins")->shape.rank == 0;
    td_ref bins = is_even ? compute_bins(elements, edges) : search_bins(elements, edges);
    td_ref is_inside = td_binary(TD_FN_AND, td_binary(TD_FN_LE, td_pick(edges, 0, 0), elements),
                                 td_binary(TD_FN_LE, elements, td_pick(edges, 0, count)));
    bins = td_where(is_inside, bins, td_like(bins, count));
    td_ref hist = td_as_double(td_narrow(td_bincount(call, bins, weight, count + 1), 0, 0, count));
    if (td_bool_arg(call, "density")) {
        td_ref widths = td_binary(TD_FN_SUB, td_as_double(td_narrow(edges, 0, 1, count)),
                                  td_as_double(td_narrow(edges, 0, 0, count)));
        hist = td_binary(TD_FN_DIV, td_binary(TD_FN_DIV, hist, total_of(hist)), widths);
    }
    return TD_RESULTS(call, td_cast(hist, dtype), edges);
}

/* Covariances, of rows of observations. */

static td_ref weights_arg(const td_call *call, const char *param, int64_t count, bool whole)
{
    if (!td_given(call, param))
        return NULL;
    td_ref weights = td_ranked_arg(call, param, 1, 1);
    if (td_count(weights) != count)
        td_refuse(call->graph, TD_INVALID_SHAPE, param,
                  "%s has %" PRId64 " elements, but there are %" PRId64 " observations", param,
                  td_count(weights), count);
    td_require(weights, (td_rule){0, DBL_MAX, .whole = whole}, TD_INVALID_VALUE, param,
               "but must be %s 0 or more", whole ? "a count of" : "finite, and");
    return td_as_double(weights);
}

static td_ref rows_arg(const td_call *call)
{
    td_ref rows = td_ranked_arg(call, "input", 0, 2);
    while (rows->shape.rank < 2)
        rows = td_unsqueeze(rows, 0);
    return rows;
}

/* The lowest or highest of each row, in float64. */
static td_ref end_of(td_ref x, td_dims along, td_end end)
{
    return td_count(x) > 0 ? td_as_double(td_extreme(x, along, end))
                           : td_mean(x, along, TD_FLOAT64);
}

/* The power of two that brings a size near 1. */
static td_ref unit_scale(td_ref size)
{
    td_ref exponent = td_unary(TD_FN_FLOOR, td_unary(TD_FN_LOG2, size));
    return td_binary(TD_FN_SHIFT_RIGHT, td_like(exponent, 1),
                     td_with(TD_FN_MAXIMUM, exponent, -1000));
}

/* In float64. Each row's deviations from its mean are scaled, so that no product leaves the range.
 */
typedef struct scatter_matrix {
    td_ref sums; /* of their products */
    td_ref scales;
} scatter_matrix;

/* `weights` may be NULL. */
static scatter_matrix scatter_of(td_ref rows, td_ref weights)
{
    /* Columns of a table are kept as they lie, which spares transposing them. */
    bool is_table = rows->layout.strides[0] == 1 && rows->shape.dims[0] > 1;
    td_dims along = td_only(!is_table);
    td_ref x = is_table ? td_swap_last_dims(rows) : rows;
    td_ref low = end_of(x, along, TD_LOWEST), high = end_of(x, along, TD_HIGHEST);
    td_ref scales = unit_scale(td_binary(TD_FN_MAXIMUM, td_unary(TD_FN_NEG, low), high));
    td_ref scaled = td_binary(TD_FN_MUL, td_as_double(x), scales);
    td_ref mean = td_binary(TD_FN_MUL, td_mean(x, along, TD_FLOAT64), scales);
    weights = weights && is_table ? td_unsqueeze(weights, 1) : weights;
    if (weights)
        mean =
            td_binary(TD_FN_DIV, td_sum(td_binary(TD_FN_MUL, scaled, weights), along, TD_FLOAT64),
                      total_of(weights));

    /* Rounding must not give a constant row deviations. */
    mean = td_binary(TD_FN_MAXIMUM, mean, td_binary(TD_FN_MUL, low, scales));
    mean = td_binary(TD_FN_MINIMUM, mean, td_binary(TD_FN_MUL, high, scales));
    td_ref deviations = td_binary(TD_FN_SUB, scaled, mean);
    if (weights)
        deviations = td_binary(TD_FN_MUL, deviations, td_unary(TD_FN_SQRT, weights));
    deviations = td_cast(deviations, td_dtype_compute(td_float_dtype(rows->dtype)));
    deviations = is_table ? td_swap_last_dims(deviations) : deviations;
    return (scatter_matrix){td_as_double(td_product(deviations, deviations, deviations->dtype)),
                            td_flatten(scales)};
}

/* As in PyTorch, one variable gives one number. */
static td_ref as_result(const td_call *call, td_ref matrix)
{
    matrix = td_cast(matrix, td_float_dtype(td_input_arg(call)->dtype));
    return td_count(matrix) == 1 ? td_drop_dims(matrix, TD_ALL_DIMS) : matrix;
}

static td_ref lower_cov(td_call *call)
{
    td_ref rows = rows_arg(call);
    int64_t count = rows->shape.dims[1];
    td_ref frequencies = weights_arg(call, "fweights", count, true);
    td_ref reliabilities = weights_arg(call, "aweights", count, false);
    td_ref weights = frequencies && reliabilities ? td_binary(TD_FN_MUL, frequencies, reliabilities)
                     : frequencies                ? frequencies
                                                  : reliabilities;
    td_ref total = weights ? total_of(weights) : td_constant(call->graph, TD_FLOAT64, count);
    td_ref lost = td_like(total, td_number_arg(call, "correction"));
    if (reliabilities)
        lost = td_binary(
            TD_FN_MUL, lost,
            td_binary(TD_FN_DIV, total_of(td_binary(TD_FN_MUL, weights, reliabilities)), total));
    td_ref freedom = td_with(TD_FN_MAXIMUM, td_binary(TD_FN_SUB, total, lost), 0);
    scatter_matrix scatter = scatter_of(rows, weights);

    /* One order of the two scales keeps the matrix symmetric. */
    td_ref across = scatter.scales, down = td_unsqueeze(across, 1);
    td_ref low = td_binary(TD_FN_MINIMUM, across, down),
           high = td_binary(TD_FN_MAXIMUM, across, down);
    td_ref scaled = td_binary(TD_FN_DIV, scatter.sums, freedom);
    return as_result(call, td_binary(TD_FN_DIV, td_binary(TD_FN_DIV, scaled, high), low));
}

static td_ref lower_corrcoef(td_call *call)
{
    td_ref sums = scatter_of(rows_arg(call), NULL).sums;
    td_layout diagonal = td_diagonal(&sums->layout, 0);
    td_ref norms = td_unary(TD_FN_SQRT, td_view_as(sums, &diagonal));
    td_ref cosines =
        td_binary(TD_FN_DIV, sums, td_binary(TD_FN_MUL, norms, td_unsqueeze(norms, 1)));
    return as_result(call, td_with(TD_FN_MAXIMUM, td_with(TD_FN_MINIMUM, cosines, 1), -1));
}

/* clang-format off */
#define VARIABLES TD_JSON({"input": [[0, 1, 2], [4, 1, 0]]})

static const td_op ops[] = {
    {"histogram", .summary = "How many elements lie in each bin, leaving out NaN. bins is a count, or edges.",
     .params = TD_PARAMS(TD_INPUT, {"bins", TD_PARAM_TENSOR, "100"}, {"range", TD_PARAM_TENSOR, "null"},
                         {"weight", TD_PARAM_TENSOR, "null"}, {"density", TD_PARAM_BOOL, "false"}),
     .results = TD_NAMES("hist", "bin_edges"),
     .example = TD_JSON({"input": [1, 2, 2.5, 4], "bins": 3}), .lower = lower_histogram},
    {"cov", .summary = "The covariance of each pair of rows, whose columns are observations.",
     .params = TD_PARAMS(TD_INPUT, {"correction", TD_PARAM_NUMBER, "1"}, {"fweights", TD_PARAM_TENSOR, "null"},
                         {"aweights", TD_PARAM_TENSOR, "null"}),
     .example = VARIABLES, .lower = lower_cov},
    {"corrcoef", .summary = "Pearson's correlation of each pair of rows.", .params = TD_PARAMS(TD_INPUT),
     .example = VARIABLES, .lower = lower_corrcoef},
};
/* clang-format on */

const td_family td_distributions_ops = {"reduction", ops, TD_COUNT_OF(ops)};
