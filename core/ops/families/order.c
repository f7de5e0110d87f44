/* Ops defined by a stable sort, in which NaN is the largest element. */
#include "core/ops/families/family.h"

static td_ref values_and_indices(td_call *call, td_ref from, int dim, td_ref indices)
{
    td_ref values = td_take_along(from, dim, indices);
    if (td_input_arg(call)->shape.rank == 0 && td_count(indices) == 1)
        return TD_RESULTS(call, td_pick(values, 0, 0), td_pick(indices, 0, 0));
    return TD_RESULTS(call, values, indices);
}

td_ref td_value_and_index(td_call *call, td_ref from, int dim, td_ref indices)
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
    call->graph->grounds.lacks_elements = k > input->shape.dims[dim];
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
    return td_value_and_index(call, input, dim, indices);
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
static void masked_top_of_floats(td_ref input, int dim, td_ref mask, td_end from, int64_t k,
                                 td_ref *best)
{
    td_ref wide = td_widen(input);
    td_ref lowest_first =
        td_where(mask, from == TD_HIGHEST ? td_unary(TD_FN_NEG, wide) : wide, td_like(wide, NAN));
    if (suits_one_pass(input, dim, k)) {
        top_in_one_pass(lowest_first, dim, TD_LOWEST, k, best);
    } else {
        best[1] = td_order(lowest_first, dim, TD_LOWEST, 0, k);
        best[0] = td_take_along(lowest_first, dim, best[1]);
    }
    best[1] = td_where(td_unary(TD_FN_IS_NAN, best[0]), td_like(best[1], input->shape.dims[dim]),
                       best[1]);
    best[0] = td_cast(from == TD_HIGHEST ? td_unary(TD_FN_NEG, best[0]) : best[0], input->dtype);
}

/* No integer can stand for those, so they are moved behind the others by a second, stable sort. */
static void masked_top_of_integers(td_ref input, int dim, td_ref mask, td_end from, int64_t k,
                                   td_ref *best)
{
    td_ref order = td_order(input, dim, from, 0, input->shape.dims[dim]);
    order =
        td_take_along(order, dim, td_order(td_take_along(mask, dim, order), dim, TD_HIGHEST, 0, k));
    td_ref is_selected = td_take_along(mask, dim, order);
    best[0] = td_where(is_selected, td_take_along(input, dim, order), td_like(input, 0));
    best[1] = td_where(is_selected, order, td_like(order, input->shape.dims[dim]));
}

/* A row with fewer results than the fullest is padded with an index that is out of range. */
static td_ref masked_topk(td_call *call, td_ref input, int dim, td_end from)
{
    int64_t size = input->shape.dims[dim], k = td_min(td_size_arg(call, "k"), size);
    td_ref mask = td_fit(td_mask(td_tensor_arg(call, "mask"), "mask"), &input->shape, "mask"),
           best[2];
    (td_dtype_is_float(input->dtype) ? masked_top_of_floats : masked_top_of_integers)(
        input, dim, td_expand(mask, &input->shape), from, k, best);
    td_kept_nodes kept = {td_min(best[0]->node->number, best[1]->node->number),
                          call->graph->node_count};
    int64_t count = 0;
    if (td_count(best[1]) > 0) {
        td_ref found = td_sum(td_with(TD_FN_LT, best[1], size), td_only(dim), TD_INT64);
        count = (int64_t)td_peek(
            td_drop_dims(td_extreme(found, TD_ALL_DIMS, TD_HIGHEST), TD_ALL_DIMS), kept);
    }
    return TD_RESULTS(call, td_narrow(best[0], dim, 0, count), td_narrow(best[1], dim, 0, count));
}

static td_ref lower_topk(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_end from = td_bool_arg(call, "largest") ? TD_HIGHEST : TD_LOWEST;
    if (td_given(call, "mask"))
        return masked_topk(call, input, dim, from);
    int64_t k = k_arg(call, 0, input, dim);
    if (!suits_one_pass(input, dim, k))
        return values_and_indices(call, input, dim, td_order(input, dim, from, 0, k));
    td_ref best[2];
    top_in_one_pass(input, dim, from, k, best);
    return TD_RESULTS(call, best[0], best[1]);
}

/* clang-format off */
#define K {"k", TD_PARAM_INT}
#define DESCENDING {"descending", TD_PARAM_BOOL, "false"}
#define STABLE {"stable", TD_PARAM_BOOL, "true"}
#define VECTOR TD_JSON({"input": [3, 1, 4, 1, 5]})

static const td_op ops[] = {
    {"kthvalue", .summary = "The k-th smallest element along a dim, from 1, with its index.",
     .params = TD_PARAMS(TD_INPUT, K, TD_DIM("-1"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "k": 2}), .lower = lower_kthvalue},
    {"sort", .summary = "Sorts along a dim; always stable.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("-1"), DESCENDING, STABLE), .results = TD_NAMES("values", "indices"),
     .example = VECTOR, .lower = lower_sort, .variant = false},
    {"argsort", .summary = "The indices that sort gives.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("-1"), DESCENDING, STABLE),
     .example = VECTOR, .lower = lower_sort, .variant = true},
    {"topk", .summary = "The k largest or smallest along a dim, in order; of those that a mask selects.",
     .params = TD_PARAMS(TD_INPUT, K, TD_DIM("-1"), {"largest", TD_PARAM_BOOL, "true"},
                         {"sorted", TD_PARAM_BOOL, "true"}, {"mask", TD_PARAM_TENSOR, "null"}),
     .traits = TD_SHAPED_BY_DATA, .results = TD_NAMES("values", "indices"),
     .example = TD_JSON({"input": [3, 1, 4, 1, 5], "k": 2}), .lower = lower_topk},
};
/* clang-format on */

const td_family td_order_ops = {"order", ops, TD_COUNT_OF(ops)};
