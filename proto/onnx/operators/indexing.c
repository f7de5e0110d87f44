/* ONNX's gathers and scatters, and the operators that select elements. */
#include "proto/onnx/operators/operator.h"

enum { NONE, ADD };
static const char *const reductions[] = {NULL, "sum", "prod", "amax", "amin", "mean"};

/* A known scalar index, as in arithmetic on shapes, needs only a view. */
static td_ref lower_gather(td_call *call)
{
    td_ref input = td_input_arg(call),
           indices = td_integers(td_tensor_arg(call, "indices"), "indices");
    int dim = td_onnx_axis_arg(call, input->shape.rank);
    int64_t size = input->shape.dims[dim];
    td_number index = 0;
    if (indices->shape.rank == 0 && td_fold(indices, 0, &index) && index >= -size && index < size)
        return td_pick(input, dim, (int64_t)(index < 0 ? index + size : index));
    return td_onnx_slices(input, dim, td_positions_along(indices, input, dim, "indices"));
}

static td_ref lower_gather_elements(td_call *call)
{
    td_ref input = td_input_arg(call);
    return APPLY(call, "gather", {"input", {.value = input}},
                 {"index", {.value = td_tensor_arg(call, "indices")}},
                 {"dim", {.number = td_onnx_axis_arg(call, input->shape.rank)}});
}

/* `names` are the ops that replace, add and reduce otherwise. */
static td_ref scatter(const td_call *call, const char *const names[static 3], td_ref input, int dim,
                      td_ref index, td_ref source)
{
    int64_t reduction = td_int_arg(call, "reduction");
    return APPLY(call, names[td_min(reduction, ADD + 1)], {"input", {.value = input}},
                 {"dim", {.number = dim}}, {"index", {.value = index}},
                 {"source", {.value = source}}, {"reduce", {.text = reductions[reduction]}});
}

static td_ref lower_scatter_elements(td_call *call)
{
    td_ref input = td_input_arg(call);
    return scatter(call, TD_NAMES("scatter", "scatter_add", "scatter_reduce"), input,
                   td_onnx_axis_arg(call, input->shape.rank), td_tensor_arg(call, "indices"),
                   td_tensor_arg(call, "updates"));
}

/* Indices whose last dim holds coordinates. */

/* Merges the dims that the batch and the coordinates cover into one, and gives positions along it.
 */
static td_ref merge_coordinates(const td_call *call, int64_t batch_dims, td_ref *input)
{
    td_ref indices = td_ranked_arg(call, "indices", 1, TD_MAX_RANK);
    const td_shape *shape = &(*input)->shape;
    int last = indices->shape.rank - 1;
    bool fits = batch_dims >= 0 && batch_dims <= last &&
                indices->shape.dims[last] <= shape->rank - batch_dims;
    for (int d = 0; fits && d < batch_dims; d++)
        fits = indices->shape.dims[d] == shape->dims[d];
    if (!fits)
        td_refuse(call->graph, TD_INVALID_SHAPE, "indices",
                  "indices of shape %s do not suit shape %s", td_shape_text(&indices->shape).text,
                  td_shape_text(shape).text);

    int covered = (int)(batch_dims + indices->shape.dims[last]);
    td_shape outer = indices->shape, merged = {1, {td_shape_span(shape, 0, covered)}};
    outer.rank--;
    td_ref positions = td_full(call->graph, TD_INT64, &outer, 0);
    for (int d = 0; d < covered; d++) {
        td_ref along = d < batch_dims ? td_along(td_iota(call->graph, shape->dims[d]), d, last)
                                      : td_positions_along(td_pick(indices, last, d - batch_dims),
                                                           *input, d, "indices");
        positions = td_binary(TD_FN_ADD, td_with(TD_FN_MUL, positions, shape->dims[d]), along);
    }
    td_require_room_for(call->graph, shape->rank - covered + 1);
    for (int d = covered; d < shape->rank; d++)
        merged.dims[merged.rank++] = shape->dims[d];
    *input = td_reshape(*input, &merged);
    return positions;
}

static td_ref lower_gather_nd(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref positions = merge_coordinates(call, td_int_arg(call, "batch_dims"), &input);
    return td_onnx_slices(input, 0, positions);
}

static td_ref lower_scatter_nd(td_call *call)
{
    td_ref input = td_input_arg(call), merged = input;
    td_ref positions = td_flatten(merge_coordinates(call, 0, &merged));
    td_shape slices = merged->shape;
    slices.dims[0] = td_count(positions);
    td_ref updated = scatter(call, TD_NAMES("index_copy", "index_add", "index_reduce"), merged, 0,
                             positions, td_onnx_reshape(td_tensor_arg(call, "updates"), &slices));
    return td_reshape(updated, &input->shape);
}

/* Selecting. */

static td_ref lower_compress(td_call *call)
{
    td_ref input = td_given(call, "axis") ? td_input_arg(call) : td_flatten(td_input_arg(call));
    int dim = td_onnx_axis_arg(call, input->shape.rank);
    td_ref chosen = td_true_positions(td_truth(td_ranked_arg(call, "condition", 1, 1)));
    return td_onnx_slices(input, dim, td_positions_along(chosen, input, dim, "condition"));
}

static td_ref lower_nonzero(td_call *call)
{
    return td_swap_last_dims(td_onnx_apply(call, "nonzero", td_input_arg(call), NULL));
}

/* An index that is out of range gives a row with nothing on. */
static td_ref lower_one_hot(td_call *call)
{
    int64_t depth = td_fold_integer(call, "depth");
    td_ref values = td_onnx_reshape(td_tensor_arg(call, "values"), &(td_shape){1, {2}});
    td_ref indices = td_cast(td_input_arg(call), TD_INT64);
    int rank = indices->shape.rank + 1, dim = td_onnx_axis_arg(call, rank);
    td_ref classes = td_iota(call->graph, depth);
    indices = td_where(td_with(TD_FN_LT, indices, 0), td_with(TD_FN_ADD, indices, depth), indices);
    indices = td_unsqueeze(indices, dim);
    return td_where(td_binary(TD_FN_EQ, indices, td_along(classes, dim, rank)),
                    td_pick(values, 0, 1), td_pick(values, 0, 0));
}

static td_ref lower_trilu(td_call *call)
{
    int64_t diagonal = td_given(call, "k") ? td_fold_integer(call, "k") : 0;
    return APPLY(call, td_bool_arg(call, "upper") ? "triu" : "tril",
                 {"input", {.value = td_input_arg(call)}}, {"diagonal", {.number = diagonal}});
}

/* clang-format off */
#define INDICES TD_INPUT, TENSOR("indices")
#define UPDATES INDICES, TENSOR("updates"), CHOICE("reduction", "none", "add", "mul", "max", "min", "mean")

static const td_onnx_operator rows[] = {
    {OPERATOR("Gather", lower_gather, 0, INDICES, INT("axis", "0"))},
    {OPERATOR("GatherElements", lower_gather_elements, 0, INDICES, INT("axis", "0"))},
    {OPERATOR("GatherND", lower_gather_nd, 0, INDICES, INT("batch_dims", "0"))},
    {OPERATOR("ScatterElements", lower_scatter_elements, 0, UPDATES, INT("axis", "0"))},
    {OPERATOR("ScatterND", lower_scatter_nd, 0, UPDATES)},
    {OPERATOR("Compress", lower_compress, 0, TD_INPUT, TENSOR("condition"), INT("axis", "null"))},
    {OPERATOR("NonZero", lower_nonzero, 0, TD_INPUT)},
    {OPERATOR("OneHot", lower_one_hot, 0, TD_INPUT, TENSOR("depth"), TENSOR("values"), INT("axis", "-1")), .since = 11},
    {OPERATOR("Trilu", lower_trilu, 0, TD_INPUT, OPTIONAL("k"), INT("upper", "1"))},
};
/* clang-format on */

const td_onnx_family td_onnx_indexing = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
