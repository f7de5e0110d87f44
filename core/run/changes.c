#include "core/run/changes.h"

#include "core/base/checked.h"

#include <stdlib.h>

static const td_node *base_of(const td_node *update)
{
    return update->inputs[0]->node;
}

static const td_entry *origin_of(const td_frame *frame, const td_node *node)
{
    while (td_is_update(node))
        node = base_of(node);
    const td_entry *entry = td_slot_of(frame, node)->entry;
    return entry && entry->tensor.backing ? entry : NULL;
}

void td_watch_change(td_frame *frame, const td_node *node)
{
    for (const td_node *update = origin_of(frame, node) ? node : NULL;
         update && td_is_update(update); update = base_of(update)) {
        if (update->kind == TD_NODE_SCATTER)
            td_slot_of(frame, update->inputs[2]->node)->uses++;
    }
}

/* An update's target as runs of adjacent elements: where each starts, and how long they are. */
static td_layout runs_of(const td_node *update, int64_t *length)
{
    td_layout starts = *update->target;
    td_layout_sort(&starts, NULL);
    td_layout_merge(&starts, NULL);
    int last = starts.shape.rank - 1;
    *length = starts.strides[last] == 1 ? starts.shape.dims[last] : 1;
    starts.shape.dims[last] /= *length;
    return starts;
}

/* Gives −1 if there are more than `most`, or if some offsets are no longer in memory. */
static int64_t count_ranges(const td_frame *frame, const td_node *node, int64_t most)
{
    int64_t count = 0;
    for (; td_is_update(node); node = base_of(node)) {
        int64_t length = 0;
        runs_of(node, &length);
        count += td_count(node->inputs[1]) / length;
        bool is_known =
            node->kind == TD_NODE_ASSIGN || td_slot_of(frame, node->inputs[2]->node)->buffer;
        if (count > most || !is_known)
            return -1;
    }
    return count;
}

/* Adds an update's ranges at `*end`, and moves that on. */
static td_status list_ranges(const td_frame *frame, const td_node *update, td_range **end)
{
    const td_node *offsets = update->kind == TD_NODE_SCATTER ? update->inputs[2]->node : NULL;
    int64_t slab_count = offsets ? offsets->count : 1, size = td_dtype_size(update->dtype);
    int64_t *slabs = td_job_alloc(frame->job, (size_t)slab_count, sizeof *slabs);
    if (!slabs)
        return TD_OUT_OF_MEMORY;
    if (offsets)
        TD_TRY(td_buffer_read(td_slot_of(frame, offsets)->buffer, frame->job, 0,
                              td_node_bytes(offsets), slabs));
    int64_t length = 0;
    td_layout starts = runs_of(update, &length);
    for (int64_t slab = 0, runs = td_shape_count(&starts.shape); slab < slab_count; slab++) {
        for (int64_t i = 0; i < runs; i++)
            *(*end)++ =
                (td_range){(slabs[slab] + td_layout_locate(&starts, i)) * size, length * size};
    }
    return TD_OK;
}

static int compare_ranges(const void *a, const void *b)
{
    int64_t first = ((const td_range *)a)->first, second = ((const td_range *)b)->first;
    return (first > second) - (first < second);
}

static size_t merge_ranges(td_range *ranges, size_t count)
{
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        td_range *last = kept > 0 ? &ranges[kept - 1] : NULL;
        if (last && ranges[i].first <= td_range_end(*last))
            last->count = td_max(last->count, td_range_end(ranges[i]) - last->first);
        else
            ranges[kept++] = ranges[i];
    }
    return kept;
}

td_status td_find_change(td_frame *frame, const td_node *node, td_change *change)
{
    *change = (td_change){0};
    const td_entry *base = origin_of(frame, node);
    int64_t most = td_window_bytes(frame->job) / (int64_t)sizeof(td_range);
    int64_t count = base ? count_ranges(frame, node, most) : -1;
    if (count < 0)
        return TD_OK;
    td_range *ranges = td_job_alloc(frame->job, (size_t)count, sizeof *ranges), *end = ranges;
    if (!ranges)
        return TD_OUT_OF_MEMORY;
    for (; td_is_update(node); node = base_of(node))
        TD_TRY(list_ranges(frame, node, &end));
    *change = (td_change){base, ranges, merge_ranges(ranges, (size_t)count)};
    return TD_OK;
}
