/* Copying a streamed node's elements into memory: all of them, or a range. */
#include "core/base/checked.h"
#include "core/run/engines.h"
#include "core/run/stream/traversal.h"

#include <string.h>

/* Copies boxes of a node to their places among some of its row-major elements. */
typedef struct box_copy {
    td_traversal traversal; /* first, so that it casts to this struct */
    const td_node *node;
    td_view to; /* in td_shape_for_boxes; its offset is negative if it starts past the first */
} box_copy;

static void build_box(td_traversal *traversal, td_part *part, const td_box *box, td_ref *outputs)
{
    outputs[0] = td_part_of_node(part, ((box_copy *)traversal)->node, box);
}

static td_status copy_box(td_traversal *traversal, const td_box *box, const td_view *outputs)
{
    td_device *device = traversal->frame->device;
    if (traversal->consumes_on_host && device->space)
        device = device->host;
    td_view to = ((box_copy *)traversal)->to;
    to.layout = td_layout_narrow(&to.layout, box);
    td_layout_merge(&to.layout, NULL);
    td_expression from;
    td_expression_of_view(outputs, NULL, &from);
    return device->map(device, traversal->frame->job, &from, &to);
}

static box_copy copy_of(td_frame *frame, const td_node *node, bool to_host)
{
    td_shape shape = td_shape_for_boxes(frame, node);
    return (box_copy){{frame, build_box, copy_box, to_host},
                      node,
                      {.dtype = node->dtype, .layout = td_layout_row_major(&shape)}};
}

td_status td_stream_boxes(td_frame *frame, const td_node *node, bool *done)
{
    box_copy copy = copy_of(frame, node, false);
    td_box whole = {copy.to.layout.shape};
    td_buffer *buffer = NULL;
    TD_TRY(td_allocate(frame, node->dtype, node->count, &buffer));
    copy.to.data = buffer->block.data;
    td_status status = td_can_traverse(&copy.traversal, &whole, done);
    if (status == TD_OK && *done)
        status = td_traverse(&copy.traversal, &whole);
    if (status == TD_OK && *done)
        td_slot_of(frame, node)->buffer = buffer;
    else
        td_buffer_release(buffer);
    return status;
}

/* With an allowance, it only charges that. */
static td_status copy_range(td_frame *frame, const td_node *node, td_range range, void *to,
                            int64_t *allowance)
{
    box_copy copy = copy_of(frame, node, true);
    copy.to.data = to;
    copy.to.layout.offset = -range.first;
    while (range.count > 0 && !(allowance && *allowance < 0)) {
        td_box box = td_first_box(&copy.to.layout.shape, range);
        TD_TRY(allowance ? td_charge_traversal(&copy.traversal, &box, allowance)
                         : td_traverse(&copy.traversal, &box));
        range.first += td_shape_count(&box.extent);
        range.count -= td_shape_count(&box.extent);
    }
    return TD_OK;
}

td_status td_charge_read(td_frame *frame, const td_node *node, td_range range, int64_t *allowance)
{
    return node->kind == TD_NODE_TENSOR ? TD_OK : copy_range(frame, node, range, NULL, allowance);
}

td_status td_stream_read(td_frame *frame, const td_node *node, td_range range, void *to)
{
    int64_t size = td_dtype_size(node->dtype);
    if (!td_is_streamed(frame, node))
        return td_buffer_read(td_slot_of(frame, node)->buffer, frame->job, range.first * size,
                              range.count * size, to);
    if (node->kind == TD_NODE_TENSOR)
        return node->tensor.backing->read(node->tensor.backing, frame->job, range.first * size,
                                          range.count * size, to);
    return copy_range(frame, node, range, to, NULL);
}

/* A node as a backing. */

typedef struct node_backing {
    td_backing backing; /* first, so that it casts to this struct */
    td_frame *frame;
    const td_node *node;
} node_backing;

/* The job is the frame's. */
static td_status read_node(td_backing *backing, td_job *job, int64_t offset, int64_t size, void *to)
{
    (void)job;
    const node_backing *self = (node_backing *)backing;
    int64_t element = td_dtype_size(self->node->dtype);
    return td_stream_read(self->frame, self->node, (td_range){offset / element, size / element},
                          to);
}

/* Its reader takes a window at a time, wherever it wants any bytes. */
static td_status can_read(td_frame *frame, const td_node *node, const td_range *wanted,
                          size_t count, bool *can)
{
    int64_t size = td_dtype_size(node->dtype), window = td_window_bytes(frame->job) / size;
    int64_t allowance = td_read_allowance(frame), at = 0;
    for (const td_range *range = wanted; range < wanted + count; range++) {
        at = td_max(at, range->first / size);
        for (; at < td_range_end(*range) / size && allowance >= 0; at += window)
            TD_TRY(td_charge_read(frame, node, (td_range){at, td_min(window, node->count - at)},
                                  &allowance));
    }
    *can = allowance >= 0;
    return TD_OK;
}

td_status td_stream_backing(td_frame *frame, const td_node *node, const td_range *wanted,
                            size_t count, td_backing **backing)
{
    *backing = node->kind == TD_NODE_TENSOR ? node->tensor.backing : NULL;
    if (*backing)
        return TD_OK;
    bool can = false;
    TD_TRY(can_read(frame, node, wanted, count, &can));
    node_backing *made = can ? td_job_alloc(frame->job, 1, sizeof *made) : NULL;
    if (!made)
        return can ? TD_OUT_OF_MEMORY : TD_OK;
    *made = (node_backing){{read_node}, frame, node};
    *backing = &made->backing;
    return TD_OK;
}
