/* Which nodes can be computed a box at a time, and in what shape. */
#include "core/run/stream/state.h"

static td_axis worked_axis(const td_node *node)
{
    if (node->kind == TD_NODE_REDUCE || node->kind == TD_NODE_SCAN)
        return node->axis;
    const td_shape *rows = &node->inputs[0]->shape;
    return (td_axis){td_shape_span(rows, 0, rows->rank - 1), rows->dims[rows->rank - 1], 1};
}

bool td_find_worked_dims(const td_node *node, td_worked_dims *dims)
{
    const td_shape *shape = &node->inputs[0]->shape;
    td_axis axis = worked_axis(node);
    dims->end = shape->rank;
    while (dims->end > 0 && td_shape_span(shape, dims->end, shape->rank) < axis.inner)
        dims->end--;
    dims->first = dims->end;
    while (dims->first > 0 && td_shape_span(shape, dims->first, dims->end) < axis.length)
        dims->first--;
    td_axis found = td_axis_of(shape, *dims);
    return found.length == axis.length && found.inner == axis.inner;
}

td_axis td_axis_of(const td_shape *shape, td_worked_dims dims)
{
    return (td_axis){td_shape_span(shape, 0, dims.first),
                     td_shape_span(shape, dims.first, dims.end),
                     td_shape_span(shape, dims.end, shape->rank)};
}

static bool pairs_rows(const td_node *call)
{
    return call->call.routine == TD_ROUTINE_PRODUCT || call->call.routine == TD_ROUTINE_DISTANCE;
}

static bool is_short(const td_frame *frame, int64_t count)
{
    return count <= td_window_bytes(frame->job) / 4 / (int64_t)sizeof(double);
}

bool td_can_cut(const td_frame *frame, const td_node *node)
{
    td_worked_dims dims;
    switch (node->kind) {
    case TD_NODE_BLANK:
    case TD_NODE_MAP:
    case TD_NODE_CHOICE: return true;
    case TD_NODE_GATHER:
        return !td_is_streamed(frame, node->inputs[0]->node) || is_short(frame, node->reach);
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT:
        return td_find_worked_dims(node, &dims) && is_short(frame, worked_axis(node).length);
    case TD_NODE_OUTPUT: {
        const td_node *call = node->inputs[0]->node;
        return td_is_decomposed(frame, node) ||
               (pairs_rows(call) && is_short(frame, worked_axis(call).length));
    }
    case TD_NODE_ASSIGN: {
        td_layout target = *node->target;
        return td_layout_sort(&target, NULL);
    }
    case TD_NODE_SCATTER: return is_short(frame, td_layout_hull(node->target).count);
    default: return false;
    }
}

static td_shape shape_of_pairs(const td_node *call)
{
    td_shape shape = call->inputs[0]->shape;
    shape.dims[shape.rank - 1] = call->inputs[1]->shape.dims[shape.rank - 2];
    return shape;
}

td_shape td_shape_for_boxes(const td_frame *frame, const td_node *node)
{
    bool is_flat = node->input_count == 0 || td_is_update(node);
    if (is_flat)
        return (td_shape){1, {node->count}};
    if (node->kind == TD_NODE_CHOICE || td_is_decomposed(frame, node))
        return node->inputs[node->input_count - 1]->shape;
    if (node->kind == TD_NODE_OUTPUT)
        return shape_of_pairs(node->inputs[0]->node);

    td_shape shape = node->inputs[0]->shape;
    td_worked_dims dims;
    if (node->kind == TD_NODE_ARGSORT)
        shape.dims[shape.rank - 1] = node->range.count;
    if (node->kind == TD_NODE_REDUCE && td_find_worked_dims(node, &dims)) {
        for (int d = dims.first; d < dims.end; d++)
            shape.dims[d] = 1;
    }
    return shape;
}
