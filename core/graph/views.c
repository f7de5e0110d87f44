#include "core/graph/views.h"

#include "core/base/checked.h"

td_value *td_derive(td_ref value)
{
    td_value *derived = td_graph_alloc(value->graph, 1, sizeof *derived);
    *derived = *value;
    derived->untyped = derived->rounded = derived->inferred = false;
    derived->name = NULL;
    return derived;
}

td_ref td_view_as(td_ref value, const td_layout *layout)
{
    td_try(value->graph, td_shape_check(&layout->shape, &value->graph->job->error));
    td_value *view = td_derive(value);
    view->layout = *layout;
    return view;
}

td_shape td_joint_shape(const td_ref *values, size_t count)
{
    td_shape joint = values[0]->shape;
    for (size_t i = 1; i < count; i++) {
        if (td_shape_broadcast(&joint, &values[i]->shape, &joint))
            continue;
        td_blame_broadcast(values[i]->graph, &joint, &values[i]->shape);
        td_refuse(values[i]->graph, TD_INVALID_SHAPE, NULL, "shapes %s and %s do not broadcast",
                  td_shape_text(&joint).text, td_shape_text(&values[i]->shape).text);
    }
    return joint;
}

td_ref td_expand(td_ref value, const td_shape *shape)
{
    if (td_shape_equal(&value->shape, shape))
        return value;
    td_layout wide = td_layout_broadcast(&value->layout, shape);
    return td_view_as(value, &wide);
}

td_ref td_reshape(td_ref value, const td_shape *shape)
{
    if (td_shape_equal(&value->shape, shape))
        return value;
    td_try(value->graph, td_shape_check(shape, &value->graph->job->error));
    td_layout reshaped;
    if (!td_layout_reshape(&value->layout, shape, &reshaped)) {
        value = td_copy(value);
        reshaped = td_layout_row_major(shape);
    }
    return td_view_as(value, &reshaped);
}

td_ref td_flatten(td_ref value)
{
    return td_reshape(value, &(td_shape){1, {td_count(value)}});
}

bool td_is_dense(td_ref value)
{
    return td_count(value) == value->node->count && td_layout_is_row_major(&value->layout);
}

td_ref td_dense(td_ref value)
{
    if (!td_is_dense(value))
        return td_copy(value);

    /* Callers compute with the strides, and a dim of size 1 may have any, so normalise them. */
    td_layout canonical = td_layout_row_major(&value->shape);
    for (int d = 0; d < value->shape.rank; d++) {
        if (value->layout.strides[d] != canonical.strides[d])
            return td_view_as(value, &canonical);
    }
    return value;
}

td_ref td_permute(td_ref value, const int *order)
{
    td_layout permuted = {.offset = value->layout.offset};
    for (int d = 0; d < value->shape.rank; d++)
        td_layout_append(&permuted, value->shape.dims[order[d]], value->layout.strides[order[d]]);
    return td_view_as(value, &permuted);
}

td_ref td_move_dim(td_ref value, int from, int to)
{
    if (from == to)
        return value;
    int order[TD_MAX_RANK] = {0};
    for (int d = 0, next = 0; d < value->shape.rank; d++) {
        next += next == from;
        order[d] = d == to ? from : next++;
    }
    return td_permute(value, order);
}

td_ref td_swap_last_dims(td_ref value)
{
    return td_move_dim(value, value->shape.rank - 2, value->shape.rank - 1);
}

td_ref td_flip(td_ref value, int dim)
{
    int64_t size = value->shape.dims[dim];
    return td_stepped(value, dim, size - 1, size, -1);
}

td_ref td_narrow(td_ref value, int dim, int64_t first, int64_t count)
{
    td_value *part = td_derive(value);
    part->shape.dims[dim] = count;
    part->layout.offset += first * value->layout.strides[dim];
    return part;
}

td_ref td_stepped(td_ref value, int dim, int64_t first, int64_t count, int64_t step)
{
    td_value *part = td_derive(td_narrow(value, dim, first, count));
    part->layout.strides[dim] *= count > 1 ? step : 1; /* an unused step may be of any size */
    return part;
}

td_ref td_unfold(td_ref value, int dim, td_windows windows)
{
    td_require_room_for(value->graph, value->shape.rank + 1);
    td_layout layout =
        td_stepped(value, dim, -windows.padding, windows.count, windows.stride)->layout;
    td_layout_append(&layout, windows.size,
                     value->layout.strides[dim] * (windows.size > 1 ? windows.dilation : 1));
    return td_view_as(value, &layout);
}

td_ref td_along(td_ref value, int dim, int rank)
{
    td_value *longer = td_derive(value);
    while (longer->shape.rank < rank - dim)
        td_layout_append(&longer->layout, 1, 1);
    return longer;
}

void td_require_room_for(td_graph *graph, int rank)
{
    if (rank > TD_MAX_RANK)
        td_refuse(graph, TD_INVALID_SHAPE, NULL, "this needs %d dims, but the most is %d", rank,
                  TD_MAX_RANK);
}

td_ref td_unsqueeze(td_ref value, int dim)
{
    td_require_room_for(value->graph, value->shape.rank + 1);
    td_value *wider = td_derive(value);
    td_layout_append(&wider->layout, 1, 1);
    return td_move_dim(wider, value->shape.rank, dim);
}

td_ref td_pick(td_ref value, int dim, int64_t position)
{
    int last = value->shape.rank - 1;
    td_value *picked = td_derive(td_move_dim(value, dim, last));
    picked->layout.offset += position * picked->layout.strides[last];
    picked->shape.rank--;
    return picked;
}

td_ref td_at_least_vector(td_ref value)
{
    if (value->shape.rank > 0)
        return value;
    td_value *vector = td_derive(td_unsqueeze(value, 0));
    vector->name = value->name;
    return vector;
}

td_layout td_diagonal(const td_layout *matrix, int64_t diagonal)
{
    int64_t rows = matrix->shape.dims[0];
    int64_t columns = matrix->shape.dims[1];
    diagonal = td_max(-rows, td_min(diagonal, columns));
    int64_t row = td_max(-diagonal, 0);
    int64_t column = td_max(diagonal, 0);

    td_layout line = {.offset =
                          matrix->offset + row * matrix->strides[0] + column * matrix->strides[1]};
    td_layout_append(&line, td_min(rows - row, columns - column),
                     matrix->strides[0] + matrix->strides[1]);
    return line;
}
