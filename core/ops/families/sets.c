/* Ops that group equal elements, or search for them. */
#include "core/ops/families/family.h"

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

/* The run of equal elements that is the first to be longest ends at the mode's last index. */
static td_ref lower_mode(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call)), starts[2];
    int dim = td_dim_arg(call, "dim", input->shape.rank), last = input->shape.rank - 1;
    td_require_elements(call, input, td_only(dim));
    int64_t length = input->shape.dims[dim];
    td_ref rows = td_move_dim(input, dim, last), order = td_order(rows, last, TD_LOWEST, 0, length);
    td_ref sorted = td_take_along(rows, last, order), ranks = td_iota(call->graph, length);
    td_ref differs = td_compare(TD_FN_NE, td_narrow(sorted, last, 1, length - 1),
                                td_narrow(sorted, last, 0, length - 1));
    td_margins first = {0};
    first.before[last] = 1;
    td_running_extremes(td_pad(differs, &first, td_like(differs, true)), last, TD_HIGHEST, starts);
    td_ref end = td_arg_extreme(td_binary(TD_FN_SUB, ranks, starts[1]), td_only(last), TD_HIGHEST);
    return td_value_and_index(call, input, dim,
                              td_move_dim(td_take_along(order, last, end), last, dim));
}

static td_ref lower_bucketize(td_call *call)
{
    return td_search(td_ranked_arg(call, "boundaries", 1, 1), td_input_arg(call),
                     td_bool_arg(call, "right"));
}

static td_ref ids_arg(td_ref value, const char *param)
{
    return td_convert(td_integers(value, param), TD_INT64, param);
}

static td_ref lower_lookup(td_call *call)
{
    td_ref wanted = ids_arg(td_tensor_arg(call, "other"), "other");
    td_ref inputs[] = {ids_arg(td_ranked_arg(call, "input", 1, 1), "input"), td_dense(wanted)};
    td_ref positions = td_full(call->graph, TD_INT64, &wanted->shape, -1);
    if (td_count(inputs[0]) > 0)
        td_call_routine(&(td_call_spec){TD_ROUTINE_LOOKUP, .inputs = inputs, 2,
                                        &(td_output_spec){TD_INT64, wanted->shape}, 1},
                        &positions);
    td_ref is_absent = td_with(TD_FN_LT, positions, 0);
    if (td_given(call, "missing"))
        return td_where(is_absent, td_like(positions, td_int_arg(call, "missing")), positions);
    td_check(is_absent, inputs[1],
             (td_check_failure){TD_INVALID_VALUE, "other",
                                "which is not in input; \"missing\" can stand for such ids"});
    return positions;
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
#define VECTOR TD_JSON({"input": [3, 1, 4, 1, 5]})

static const td_op ops[] = {
    {"unique", .summary = "The distinct elements in order, where each input went, and their counts.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_SHAPED_BY_DATA,
     .results = TD_NAMES("values", "inverse", "counts"), .example = VECTOR, .lower = lower_unique},
    {"searchsorted", .summary = "Where each element would go in a sorted sequence.",
     .params = TD_PARAMS({"sorted_sequence", TD_PARAM_TENSOR}, TD_INPUT, {"right", TD_PARAM_BOOL, "false"},
                         {"side", TD_PARAM_CHOICE, "null", TD_NAMES("left", "right")}),
     .example = TD_JSON({"sorted_sequence": [1, 3, 5], "input": [3, 6]}),
     .lower = lower_searchsorted},
    {"bucketize", .summary = "Which of the buckets between ascending boundaries each element is in.",
     .params = TD_PARAMS(TD_INPUT, {"boundaries", TD_PARAM_TENSOR, .alias = "other"}, {"right", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [3, 6], "boundaries": [1, 3, 5]}), .lower = lower_bucketize},
    {"lookup", .summary = "Where each id of other first lies in the vector input; or missing.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"missing", TD_PARAM_INT, "null"}),
     .example = TD_JSON({"input": [70, 20, 90], "other": [90, 70]}), .lower = lower_lookup},
    {"mode", .summary = "The smallest of the commonest elements along a dim, with its last index.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM("-1"), TD_KEEPDIM), .results = TD_NAMES("values", "indices"),
     .example = VECTOR, .lower = lower_mode},
    {"isin", .summary = "Whether each element is among those of other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"invert", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [1, 2, 3], "other": [3, 1]}), .lower = lower_isin},
};
/* clang-format on */

const td_family td_sets_ops = {"order", ops, TD_COUNT_OF(ops)};
