/* Ops defined by a stable sort, in which NaN is the largest element. */
#include "core/ops/families/family.h"

static td_ref values_and_indices(td_call *call, td_ref from, int dim, td_ref indices)
{
    td_ref values = td_take_along(from, dim, indices);
    if (td_input_arg(call)->shape.rank == 0 && td_count(indices) == 1)
        return TD_RESULTS(call, td_pick(values, 0, 0), td_pick(indices, 0, 0));
    return TD_RESULTS(call, values, indices);
}

static td_ref one_value_and_index(td_call *call, td_ref from, int dim, td_ref indices)
{
    td_ref values = td_take_along(from, dim, indices);
    return TD_RESULTS(call, td_finish_reduction(call, values, td_only(dim)),
                      td_finish_reduction(call, indices, td_only(dim)));
}

/* `variant` is true for the indices alone. */
static td_ref lower_sort(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_end from = td_bool_arg(call, "descending") ? TD_HIGHEST : TD_LOWEST;
    td_ref indices = td_order(input, dim, from, 0, input->shape.dims[dim]);
    if (call->op->variant)
        return td_reshape(indices, &td_input_arg(call)->shape);
    return values_and_indices(call, input, dim, indices);
}

static int64_t k_arg(const td_call *call, int64_t lowest, td_ref input, int dim)
{
    int64_t k = td_int_arg(call, "k");
    if (k < lowest || k > input->shape.dims[dim])
        td_refuse(call->graph, TD_INVALID_PARAMETER, "k",
                  "k is %" PRId64 ", but must be from %" PRId64 " to %" PRId64
                  ", the size of dim %d",
                  k, lowest, input->shape.dims[dim], dim);
    return k;
}

static td_ref lower_kthvalue(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_ref indices = td_order(input, dim, TD_LOWEST, k_arg(call, 1, input, dim) - 1, 1);
    return one_value_and_index(call, input, dim, indices);
}

/* Keeping the best so far is faster than a partial sort while few elements displace one. */
static bool suits_one_pass(td_ref input, int dim, int64_t k)
{
    enum { MOST_KEPT = 4096, SEEN_FOR_EACH_KEPT = 256 };
    return td_dtype_is_float(input->dtype) && k > 0 && k <= MOST_KEPT &&
           k <= input->shape.dims[dim] / SEEN_FOR_EACH_KEPT;
}

/* Sets the values, and then their indices. */
static void top_in_one_pass(td_ref input, int dim, td_end from, int64_t k, td_ref *best)
{
    int last = input->shape.rank - 1, along = last == 0 ? 1 : last;
    td_ref rows = td_move_dim(td_widen(input), dim, last);
    rows = last == 0 ? td_unsqueeze(rows, 0) : rows;
    td_ref indices = td_order(rows, along, from, 0, k);
    td_top(rows, (td_top_options){k, from == TD_HIGHEST},
           (td_ref[]){td_take_along(rows, along, indices), indices}, best);
    for (int i = 0; i < 2; i++)
        best[i] = last == 0 ? td_pick(best[i], 0, 0) : td_move_dim(best[i], last, dim);
    best[0] = td_cast(best[0], input->dtype);
}

/* NaN comes last from the lowest end, so it stands for the elements that are masked out. */
static td_ref masked_top_in_one_pass(td_call *call, td_ref input, td_ref mask, td_end from,
                                     int64_t k)
{
    td_ref wide = td_widen(input), best[2];
    td_ref lowest_first = from == TD_HIGHEST ? td_unary(TD_FN_NEG, wide) : wide;
    top_in_one_pass(td_where(mask, lowest_first, td_like(wide, NAN)), 0, TD_LOWEST, k, best);
    td_kept_nodes kept = {best[0]->node->number, best[1]->node->number + 1};
    td_ref found = td_sum(td_binary(TD_FN_EQ, best[0], best[0]), TD_ALL_DIMS, TD_INT64);
    int64_t count = (int64_t)td_peek(td_drop_dims(found, TD_ALL_DIMS), kept);
    td_ref values = td_narrow(best[0], 0, 0, count);
    values = from == TD_HIGHEST ? td_unary(TD_FN_NEG, values) : values;
    return TD_RESULTS(call, td_cast(values, input->dtype), td_narrow(best[1], 0, 0, count));
}

static td_ref masked_topk(td_call *call, td_end from)
{
    td_ref input = td_ranked_arg(call, "input", 1, 1);
    int64_t k = td_size_arg(call, "k");
    td_ref mask = td_fit(td_mask(td_tensor_arg(call, "mask"), "mask"), &input->shape, "mask");
    if (suits_one_pass(input, 0, k))
        return masked_top_in_one_pass(call, input, mask, from, k);
    td_ref eligible = td_binary(TD_FN_AND, mask, td_compare(TD_FN_EQ, input, input));
    td_ref positions = td_true_positions(eligible);
    td_ref best =
        td_order(td_take_along(input, 0, positions), 0, from, 0, td_min(k, td_count(positions)));
    return values_and_indices(call, input, 0, td_take_along(positions, 0, best));
}

static td_ref lower_topk(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_end from = td_bool_arg(call, "largest") ? TD_HIGHEST : TD_LOWEST;
    if (td_given(call, "mask") && input->shape.rank > 1)
        td_refuse(
            call->graph, TD_INVALID_SHAPE, "mask",
            "topk takes a mask only for a vector, but input has shape %s; slice it into rows, "
            "since each may give another number of results",
            td_shape_text(&input->shape).text);
    if (td_given(call, "mask"))
        return masked_topk(call, from);
    int64_t k = k_arg(call, 0, input, dim);
    if (!suits_one_pass(input, dim, k))
        return values_and_indices(call, input, dim, td_order(input, dim, from, 0, k));
    td_ref best[2];
    top_in_one_pass(input, dim, from, k, best);
    return TD_RESULTS(call, best[0], best[1]);
}

static td_ref nan_mask(td_ref value)
{
    return td_unary(TD_FN_IS_NAN, td_widen(value));
}

/* The index of the lower median, or of the first NaN. */
static td_ref median_index(td_ref value, int dim)
{
    td_ref middle = td_order(value, dim, TD_LOWEST, (value->shape.dims[dim] - 1) / 2, 1);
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
        return one_value_and_index(call, input, dim, median_index(input, dim));
    }
    if (td_count(input) == 0 && td_dtype_is_float(input->dtype))
        return as_whole_fold(call, td_like(input, NAN));
    td_require_elements(call, input, TD_ALL_DIMS);
    td_ref flat = td_flatten(input);
    return as_whole_fold(call, td_take_along(flat, 0, median_index(flat, 0)));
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

/* Each row's elements at the integer `ranks`, as float64. `order` starts at rank `first`. */
static td_ref ranked_elements(td_ref rows, td_ref order, int64_t first, td_ref ranks)
{
    int last = rows->shape.rank - 1;
    td_shape shape = rows->shape;
    shape.dims[last] = td_count(ranks);
    td_ref places = td_expand(td_with(TD_FN_ADD, td_cast(ranks, TD_INT64), -first), &shape);
    return td_cast(td_take_along(rows, last, td_take_along(order, last, places)), TD_FLOAT64);
}

static td_ref quantiles_of_rows(td_ref rows, td_ref q, int interpolation)
{
    int last = rows->shape.rank - 1;
    int64_t length = rows->shape.dims[last];

    /* One known quantile needs two neighbours, not a whole sort. */
    td_number known = 0;
    bool is_known = td_is_constant(q, &known);
    int64_t first = (int64_t)((double)known * (double)(length - 1));
    td_ref order =
        td_order(rows, last, TD_LOWEST, first, is_known ? td_min(2, length - first) : length);

    td_ref rank = td_with(TD_FN_MUL, td_flatten(q), length - 1);
    td_ref lower = td_unary(TD_FN_FLOOR, rank);
    td_ref higher = td_unary(TD_FN_CEIL, rank);
    if (interpolation == LOWER || interpolation == HIGHER)
        return ranked_elements(rows, order, first, interpolation == LOWER ? lower : higher);
    if (interpolation == NEAREST)
        return ranked_elements(rows, order, first, td_unary(TD_FN_ROUND, rank));
    return td_interpolate(
        ranked_elements(rows, order, first, lower), ranked_elements(rows, order, first, higher),
        interpolation == MIDPOINT ? td_like(rank, 0.5) : td_binary(TD_FN_SUB, rank, lower));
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
    td_ref result = quantiles_of_rows(rows, q, (int)td_int_arg(call, "interpolation"));
    if (td_dtype_is_float(input->dtype))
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

/* Sets. */

static td_ref lower_unique(td_call *call)
{
    td_graph *graph = call->graph;
    td_ref input = td_input_arg(call);
    td_ref flat = td_flatten(input);
    int64_t count = td_count(flat);
    if (count == 0)
        return TD_RESULTS(call, flat, td_cast(input, TD_INT64), td_iota(graph, 0));

    td_ref order = td_order(flat, 0, TD_LOWEST, 0, count);
    td_ref sorted = td_take_along(flat, 0, order);
    td_ref differs = td_compare(TD_FN_NE, td_narrow(sorted, 0, 1, count - 1),
                                td_narrow(sorted, 0, 0, count - 1));
    td_ref one_true = td_full(graph, TD_BOOL, &(td_shape){1, {1}}, 1);
    td_ref boundaries = td_join((td_ref[]){one_true, differs, one_true}, 3, 0);

    td_ref edges = td_true_positions(boundaries);
    td_ref starts = td_narrow(edges, 0, 0, td_count(edges) - 1);
    td_ref counts = td_binary(TD_FN_SUB, td_narrow(edges, 0, 1, td_count(starts)), starts);

    td_ref runs =
        td_with(TD_FN_ADD, td_cumsum(td_narrow(boundaries, 0, 0, count), 0, TD_INT64), -1);
    td_selection origins = td_select_along(td_blank(graph, TD_INT64, &flat->shape), 0, order);
    td_ref inverse = td_reshape(td_write(&origins, runs, TD_SCATTER_SET), &input->shape);
    return TD_RESULTS(call, td_take_along(sorted, 0, starts), inverse, counts);
}

static td_ref lower_searchsorted(td_call *call)
{
    td_ref sorted = td_ranked_arg(call, "sorted_sequence", 1, TD_MAX_RANK);
    td_ref input = td_input_arg(call);
    bool rows_match = sorted->shape.rank == 1 || sorted->shape.rank == input->shape.rank;
    for (int d = 0; rows_match && d < sorted->shape.rank - 1; d++)
        rows_match = sorted->shape.dims[d] == input->shape.dims[d];
    if (!rows_match)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "input has shape %s, but must match sorted_sequence's %s in all but the last dim",
                  td_shape_text(&input->shape).text, td_shape_text(&sorted->shape).text);
    bool right = td_bool_arg(call, "right");
    if (right && td_given(call, "side") && !td_bool_arg(call, "side"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "side", "side is \"left\", but right is true");
    return td_search(sorted, input, right || td_bool_arg(call, "side"));
}

static td_ref lower_isin(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref other = td_tensor_arg(call, "other");
    int64_t count = td_count(other);
    td_ref found = td_full(call->graph, TD_BOOL, &input->shape, 0);
    if (count > 0) {
        td_dtype dtype = td_comparison_dtype(input, other);
        bool floats = td_dtype_is_float(input->dtype) || td_dtype_is_float(other->dtype);
        td_ref wanted = floats ? td_comparand(input, dtype) : input;
        td_ref members = td_flatten(floats ? td_comparand(other, dtype) : other);
        td_ref sorted = td_take_along(members, 0, td_order(members, 0, TD_LOWEST, 0, count));
        td_ref place = td_search(td_narrow(sorted, 0, 0, count - 1), wanted, false);
        found = td_compare(TD_FN_EQ, td_take_along(sorted, 0, place), wanted);
    }
    return td_bool_arg(call, "invert") ? td_not(found) : found;
}

/* clang-format off */
#define K {"k", TD_PARAM_INT}
#define DESCENDING {"descending", TD_PARAM_BOOL, "false"}
#define STABLE {"stable", TD_PARAM_BOOL, "true"}
#define VECTOR TD_JSON({"input": [3, 1, 4, 1, 5]})

static const td_op ops[] = {
    {"median", .summary = "The lower middle element; along a dim, with its index.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("null"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .traits = TD_SEVERAL_WITH_DIM, .example = VECTOR, .lower = lower_median},
    {"medianall", .summary = "The lower middle of all elements.",
     .params = TD_PARAMS(TD_INPUT), .example = VECTOR, .lower = lower_median},
    {"kthvalue", .summary = "The k-th smallest element along a dim, from 1, with its index.",
     .params = TD_PARAMS(TD_INPUT, K, TD_DIM("-1"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "k": 2}), .lower = lower_kthvalue},
    {"sort", .summary = "Sorts along a dim; always stable.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("-1"), DESCENDING, STABLE), .results = TD_NAMES("values", "indices"),
     .example = VECTOR, .lower = lower_sort, .variant = false},
    {"argsort", .summary = "The indices that sort gives.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("-1"), DESCENDING, STABLE),
     .example = VECTOR, .lower = lower_sort, .variant = true},
    {"topk", .summary = "The k largest or smallest along a dim, in order; a mask filters a vector.",
     .params = TD_PARAMS(TD_INPUT, K, TD_DIM("-1"), {"largest", TD_PARAM_BOOL, "true"},
                         {"sorted", TD_PARAM_BOOL, "true"}, {"mask", TD_PARAM_TENSOR, "null"}),
     .traits = TD_SHAPED_BY_DATA, .results = TD_NAMES("values", "indices"),
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "k": 2}), .lower = lower_topk},
    {"quantile", .summary = "Quantiles along a dim; a vector q adds a first dim.",
     .params = TD_PARAMS(TD_INPUT, {"q", TD_PARAM_TENSOR}, TD_DIM("null"), TD_KEEPDIM,
                         {"interpolation", TD_PARAM_CHOICE, "\"linear\"",
                 TD_NAMES("linear", "lower", "higher", "midpoint", "nearest")}),
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "q": [0.25, 0.9]}), .lower = lower_quantile},
    {"unique", .summary = "The distinct elements in order, where each input went, and their counts.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_SHAPED_BY_DATA,
     .results = TD_NAMES("values", "inverse", "counts"), .example = VECTOR, .lower = lower_unique},
    {"searchsorted", .summary = "Where each element would go in a sorted sequence.",
     .params = TD_PARAMS({"sorted_sequence", TD_PARAM_TENSOR}, TD_INPUT, {"right", TD_PARAM_BOOL, "false"},
                         {"side", TD_PARAM_CHOICE, "null", TD_NAMES("left", "right")}),
     .example = TD_JSON({"sorted_sequence": [1, 3, 5], "input": [3, 6]}),
     .lower = lower_searchsorted},
    {"isin", .summary = "Whether each element is among those of other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"invert", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [1, 2, 3], "other": [3, 1]}), .lower = lower_isin},
};
/* clang-format on */

const td_family td_order_ops = {"order", ops, TD_COUNT_OF(ops)};
