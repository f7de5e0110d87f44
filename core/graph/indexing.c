#include "core/graph/indexing.h"

#include "core/graph/convert.h"
#include "core/graph/views.h"

#include <inttypes.h>

/* Below this many elements in a slab, sorting offsets costs more than moving the slabs. */
enum { SMALL_SLAB = 16 };

/* A formula's operands are gathered only if it is short, and few of its elements are taken. */
enum { LONGEST_TAKEN_APART = 8, FEWEST_FOR_EACH_TAKEN = 64 };

td_selection td_select_along(td_ref from, int dim, td_ref positions)
{
    return (td_selection){.from = from,
                          .slab = td_pick(from, dim, 0)->layout,
                          .offsets = td_with(TD_FN_MUL, positions, from->layout.strides[dim]),
                          .position = dim,
                          .span = (from->shape.dims[dim] - 1) * from->layout.strides[dim] + 1};
}

/* Inserts the dims of `inserted` into `layout`, a slab's, at the selection's position. */
static td_layout interleave(const td_selection *selection, const td_layout *layout,
                            const td_layout *inserted)
{
    td_require_room_for(selection->from->graph, layout->shape.rank + inserted->shape.rank);
    td_layout joint = {.offset = layout->offset + inserted->offset};
    for (int d = 0; d <= layout->shape.rank; d++) {
        for (int i = 0; d == selection->position && i < inserted->shape.rank; i++)
            td_layout_append(&joint, inserted->shape.dims[i], inserted->strides[i]);
        if (d < layout->shape.rank)
            td_layout_append(&joint, layout->shape.dims[d], layout->strides[d]);
    }
    return joint;
}

static td_layout layout_without_offsets(const td_selection *selection)
{
    return interleave(selection, &selection->slab,
                      &(td_layout){.shape = selection->offsets->shape});
}

td_shape td_selection_shape(const td_selection *selection)
{
    return layout_without_offsets(selection).shape;
}

td_ref td_read(const td_selection *selection)
{
    td_layout source = layout_without_offsets(selection);
    td_layout offsets = interleave(selection, &(td_layout){.shape = selection->slab.shape},
                                   &selection->offsets->layout);
    return td_gather(td_view_as(selection->from, &source), td_view_as(selection->offsets, &offsets),
                     selection->span - 1);
}

td_ref td_write(const td_selection *selection, td_ref values, td_scatter_mode mode)
{
    td_ref base = selection->from;
    td_shape shape = td_selection_shape(selection);
    td_try(base->graph, td_shape_check(&shape, &base->graph->job->error));
    int64_t slab_count = td_shape_count(&selection->slab.shape);

    /* Float64 sums need no sorting, and widening the tensor costs no more than the values do. */
    if (mode == TD_SCATTER_ADD && td_dtype_is_float(base->dtype) && slab_count < SMALL_SLAB &&
        td_count(base) <= td_shape_count(&shape)) {
        base = td_cast(base, TD_FLOAT64);
        values = td_cast(values, TD_FLOAT64);
    }

    values = td_expand(values, &shape);
    for (int d = 0; d < selection->offsets->shape.rank; d++)
        values = td_move_dim(values, selection->position + d, d);
    td_shape slabs = {1, {td_count(selection->offsets)}};
    td_require_room_for(base->graph, 1 + selection->slab.shape.rank);
    for (int d = 0; d < selection->slab.shape.rank; d++)
        slabs.dims[slabs.rank++] = selection->slab.shape.dims[d];

    td_ref written = td_scatter_slabs(base, &selection->slab, selection->offsets,
                                      td_reshape(values, &slabs), mode);
    return td_cast(written, selection->from->dtype);
}

td_ref td_take_along(td_ref from, int dim, td_ref positions)
{
    td_layout source = {.shape = positions->shape, .offset = from->layout.offset};
    for (int d = 0; d < from->shape.rank; d++)
        source.strides[d] = d == dim ? 0 : from->layout.strides[d];
    return td_gather(td_view_as(from, &source),
                     td_with(TD_FN_MUL, positions, from->layout.strides[dim]),
                     (from->shape.dims[dim] - 1) * from->layout.strides[dim]);
}

/* Whether a map that reads the value could compute it too, so that it is never stored. */
static bool is_fusible(td_ref value)
{
    const td_node *node = value->node;
    return (node->kind == TD_NODE_MAP || node->kind == TD_NODE_GATHER) &&
           node->number >= value->graph->peeked_count && td_is_dense(value);
}

/* Whether the value is the whole of a map, in the shape of its operands. */
static bool is_whole_map(td_ref value)
{
    const td_node *node = value->node;
    return node->kind == TD_NODE_MAP && node->fn != TD_FN_IOTA && is_fusible(value) &&
           td_shape_equal(&value->shape, &node->inputs[0]->shape);
}

/* Whether the value is a few maps of operands that would be stored in any case. */
static bool is_short_formula(td_ref value, int *maps_left)
{
    if (!is_whole_map(value))
        return !is_fusible(value);
    bool is_short = --*maps_left >= 0;
    for (int i = 0; is_short && i < value->node->input_count; i++)
        is_short = is_short_formula(value->node->inputs[i], maps_left);
    return is_short;
}

static td_ref take_from_operands(td_ref from, int dim, td_ref positions)
{
    if (from->node->kind == TD_NODE_CONSTANT)
        return td_view_as(from, &(td_layout){.shape = positions->shape});
    if (!is_whole_map(from))
        return td_take_along(from, dim, positions);
    td_ref operands[3];
    td_node map = *from->node;
    for (int i = 0; i < map.input_count; i++)
        operands[i] = take_from_operands(map.inputs[i], dim, positions);
    map.inputs = operands;
    return td_add_node(from->graph, map, &positions->shape);
}

td_ref td_compute_along(td_ref from, int dim, td_ref positions)
{
    int maps_left = LONGEST_TAKEN_APART;
    bool takes_apart = is_whole_map(from) &&
                       td_count(positions) <= td_count(from) / FEWEST_FOR_EACH_TAKEN &&
                       is_short_formula(from, &maps_left);
    return (takes_apart ? take_from_operands : td_take_along)(from, dim, positions);
}

static bool may_be_negative(td_ref index)
{
    if (!td_dtype_is_signed_integer(index->dtype) || !td_is_known(index))
        return td_dtype_is_signed_integer(index->dtype);
    for (int64_t i = 0, count = td_count(index); i < count; i++) {
        if (td_known_element(index, i) < 0)
            return true;
    }
    return false;
}

static td_rule within(int64_t size)
{
    return (td_rule){.lowest = -size, .highest = size - 1};
}

static td_ref from_start(td_ref index, int64_t size)
{
    td_ref wide = td_cast(index, TD_INT64);
    if (!may_be_negative(index))
        return wide;
    td_ref all_ones_if_negative = td_with(TD_FN_SHIFT_RIGHT, wide, 63);
    return td_binary(TD_FN_ADD, wide, td_with(TD_FN_AND, all_ones_if_negative, size));
}

td_ref td_positions(td_ref index, int64_t size, const char *param, const char *place)
{
    index = td_integers(index, param);
    td_require(index, within(size), TD_INDEX_OUT_OF_RANGE, param, "but %s has size %" PRId64, place,
               size);
    return from_start(index, size);
}

td_ref td_positions_along(td_ref index, td_ref tensor, int dim, const char *param)
{
    int64_t size = tensor->shape.dims[dim];
    const char *quote = tensor->name ? "'" : "";
    index = td_integers(index, param);
    td_require(index, within(size), TD_INDEX_OUT_OF_RANGE, param,
               "but dim %d of %s%s%s has size %" PRId64, dim, quote,
               tensor->name ? tensor->name : "the input", quote, size);
    return from_start(index, size);
}

td_ref td_true_positions(td_ref mask)
{
    return td_flatten(td_nonzero(td_flatten(mask)));
}

td_ref td_fit(td_ref value, const td_shape *shape, const char *param)
{
    td_ref trimmed = value;
    while (trimmed->shape.rank > shape->rank && trimmed->shape.dims[0] == 1)
        trimmed = td_pick(trimmed, 0, 0);
    td_shape joint;
    if (td_shape_broadcast(&trimmed->shape, shape, &joint) && td_shape_equal(&joint, shape))
        return trimmed;
    td_blame_broadcast(value->graph, &trimmed->shape, shape);
    td_refuse(value->graph, TD_INVALID_SHAPE, param,
              "%s has shape %s, which does not broadcast to %s", param,
              td_shape_text(&value->shape).text, td_shape_text(shape).text);
}
