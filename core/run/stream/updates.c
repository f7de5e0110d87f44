/* A range of an update's elements: that of its base, with whatever the update writes there. */
#include "core/base/checked.h"
#include "core/graph/views.h"
#include "core/run/stream/part.h"

#include <stdlib.h>
#include <string.h>

static td_ref range_of_base(td_part *part, const td_node *update, td_range range)
{
    const td_node *base = update->inputs[0]->node;
    int64_t count = td_min(range.count, base->count - range.first);
    td_layout old = {{1, {count}}, {1}, range.first};
    if (count == range.count)
        return td_dense(td_part_of_view(part, base, &old));

    td_ref longer = td_blank(&part->graph, update->dtype, &(td_shape){1, {range.count}});
    if (count <= 0)
        return longer;
    return td_assign(longer, &(td_layout){old.shape, {1}}, td_part_of_view(part, base, &old));
}

/* The first position of a sorted layout that lies at `offset` or beyond. */
static int64_t first_position_from(const td_layout *sorted, int64_t offset)
{
    int64_t low = 0, high = td_shape_count(&sorted->shape);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (td_layout_locate(sorted, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* What one assignment writes within a range: some positions of its target, once that is sorted. */
typedef struct range_write {
    const td_node *node;
    td_layout target;
    td_layout values;
    td_range positions;
    struct range_write *later;
} range_write;

static range_write find_write(const td_node *node, td_range range)
{
    range_write write = {node, *node->target, node->inputs[1]->layout};
    td_layout_sort(&write.target, &write.values);
    write.positions.first = first_position_from(&write.target, range.first);
    write.positions.count =
        first_position_from(&write.target, td_range_end(range)) - write.positions.first;
    return write;
}

static td_ref apply_write(td_part *part, const range_write *write, td_range range, td_ref base)
{
    for (td_range left = write->positions; left.count > 0;) {
        td_box box = td_first_box(&write->target.shape, left);
        td_layout to = td_layout_narrow(&write->target, &box);
        td_layout from = td_layout_narrow(&write->values, &box);
        to.offset -= range.first;
        base = td_assign(base, &to, td_part_of_view(part, write->node->inputs[1]->node, &from));
        left.first += td_shape_count(&box.extent);
        left.count -= td_shape_count(&box.extent);
    }
    return base;
}

/* A chain of assignments may be as long as a program, so it is followed without recursion. */
td_ref td_part_of_assignment(td_part *part, const td_node *node, td_range range)
{
    range_write *earliest = NULL;
    td_ref result = NULL;
    for (const td_node *base = NULL; !result; node = base) {
        range_write write = find_write(node, range);
        if (write.positions.count > 0) {
            write.later = earliest;
            earliest = memcpy(td_graph_alloc(&part->graph, 1, sizeof write), &write, sizeof write);
        }
        base = node->inputs[0]->node;
        if (write.positions.count == range.count)
            result = td_blank(&part->graph, node->dtype, &(td_shape){1, {range.count}});
        else if (base->kind != TD_NODE_ASSIGN || !td_is_streamed(part->whole, base))
            result = range_of_base(part, node, range);
    }
    for (; earliest; earliest = earliest->later)
        result = apply_write(part, earliest, range, result);
    return result;
}

/* Scatters. */

typedef struct placed_slab {
    int64_t offset;
    int64_t number;
} placed_slab;

/* Slabs with one offset keep their order, which decides what is stored there. */
static int compare_slabs(const void *a, const void *b)
{
    const placed_slab *first = a, *second = b;
    int order = (first->offset > second->offset) - (first->offset < second->offset);
    return order ? order : (first->number > second->number) - (first->number < second->number);
}

td_status td_sort_slabs(td_frame *frame, const td_node *scatter)
{
    const td_node *offsets = scatter->inputs[2]->node;
    td_tensor *sorted = &td_stream_node_of(frame, scatter)->slabs;
    TD_TRY(td_tensor_new(frame->job, TD_INT64, &(td_shape){2, {offsets->count, 2}}, sorted));
    const int64_t *unsorted = td_tensor_data(sorted);
    placed_slab *slabs = td_tensor_data(sorted);
    TD_TRY(td_buffer_read(td_slot_of(frame, offsets)->buffer, frame->job, 0, td_node_bytes(offsets),
                          slabs));
    for (int64_t i = offsets->count; i-- > 0;)
        slabs[i] = (placed_slab){unsorted[i], i};
    qsort(slabs, (size_t)offsets->count, sizeof *slabs, compare_slabs);
    return TD_OK;
}

static int64_t first_slab_from(const td_tensor *sorted, int64_t offset)
{
    const placed_slab *slabs = td_tensor_data(sorted);
    int64_t low = 0, high = sorted->shape.dims[0];
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (slabs[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static td_ref pick_slabs(td_part *part, td_ref values, td_ref numbers)
{
    td_layout source = values->layout;
    source.shape.dims[0] = td_count(numbers);
    source.strides[0] = 0;
    td_ref offsets = td_with(TD_FN_MUL, numbers, values->layout.strides[0]);
    while (offsets->shape.rank < source.shape.rank)
        offsets = td_unsqueeze(offsets, 1);
    return td_gather(td_part_of_view(part, values->node, &source), offsets, -1);
}

/* Computes a range wide enough for the whole of each slab that touches the one that is wanted. */
td_ref td_part_of_scatter(td_part *part, const td_node *node, td_range range)
{
    const td_tensor *sorted = &td_stream_node_of(part->whole, node)->slabs;
    const placed_slab *slabs = td_tensor_data(sorted);
    td_range slab = td_layout_hull(node->target);
    int64_t first = first_slab_from(sorted, range.first - td_range_end(slab) + 1);
    int64_t end = first_slab_from(sorted, td_range_end(range) - slab.first);
    if (first == end)
        return range_of_base(part, node, range);

    td_range wide = {td_min(range.first, slabs[first].offset + slab.first)};
    wide.count =
        td_max(td_range_end(range), slabs[end - 1].offset + td_range_end(slab)) - wide.first;
    td_layout target = *node->target;
    target.offset += slabs[first].offset - wide.first;

    td_ref touching = td_narrow(td_leaf(&part->graph, sorted, NULL), 0, first, end - first);
    td_ref offsets = td_with(TD_FN_SUB, td_pick(touching, 1, 0), slabs[first].offset);
    td_ref values = pick_slabs(part, node->inputs[1], td_pick(touching, 1, 1));
    td_ref written =
        td_scatter_slabs(range_of_base(part, node, wide), &target, offsets, values, node->mode);
    return td_narrow(written, 0, range.first - wide.first, range.count);
}
