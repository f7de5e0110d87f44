#include "core/run/stream/traversal.h"

#include "core/base/checked.h"
#include "core/graph/views.h"
#include "core/run/engines.h"

#include <math.h>

/* How many times over a traversal may read the graph's streamed tensors. */
enum { MOST_PASSES = 16 };

typedef struct part_size {
    int64_t bytes; /* of memory, roughly */
    int64_t read_bytes;
    bool reads_remotely;
} part_size;

/* Single parts. */

static td_status build(td_traversal *self, td_part *part, const td_box *box, td_ref *outputs)
{
    if (setjmp(part->graph.escape) != 0)
        return part->graph.job->error.code;
    self->build(self, part, box, outputs);
    for (int i = 0; i < TD_MOST_PART_OUTPUTS && outputs[i]; i++) {
        outputs[i] = td_dense(outputs[i]);
        td_frame_hold(&part->frame, outputs[i]->node);
    }
    return TD_OK;
}

/* Most nodes are fused or soon freed, so only the largest counts. */
static part_size size_of(const td_part *part)
{
    int64_t largest = 0;
    for (int64_t i = 0; i < part->graph.node_count; i++) {
        const td_node *node = td_node_at(&part->graph, i);
        largest = td_max(largest, node->kind == TD_NODE_TENSOR ? 0 : td_node_bytes(node));
    }
    return (part_size){part->window_bytes + largest, part->read_bytes, part->reads_remotely};
}

static td_status move_to_host(td_job *job, const td_buffer *buffer, td_view *view)
{
    td_tensor host;
    TD_TRY(td_tensor_new(job, view->dtype, &view->layout.shape, &host));
    view->data = td_tensor_data(&host);
    return td_buffer_read(buffer, job, 0, td_tensor_bytes(&host), view->data);
}

static td_status run(td_traversal *self, td_part *part, const td_box *box, const td_ref *outputs)
{
    td_frame *frame = &part->frame;
    td_view views[TD_MOST_PART_OUTPUTS] = {0};
    TD_TRY(td_part_run(part));
    for (int i = 0; i < TD_MOST_PART_OUTPUTS && outputs[i]; i++) {
        TD_TRY(td_frame_place(frame, outputs[i]->node));
        views[i] = td_view_of(frame, outputs[i]);
        if (self->consumes_on_host && frame->device->space)
            TD_TRY(
                move_to_host(frame->job, td_slot_of(frame, outputs[i]->node)->buffer, &views[i]));
    }
    TD_TRY(self->consume(self, box, views));
    return frame->device->finish(frame->device, frame->job);
}

/* Builds the box's part, and measures it; or runs it, if `size` is NULL. */
static td_status try_box(td_traversal *self, const td_box *box, part_size *size)
{
    td_job *job = self->frame->job;
    TD_TRY(td_job_check(job));
    td_arena outer = td_job_nest_arena(job);
    td_part part = {self->frame, .graph.job = job};
    td_frame_init(&part.frame, &part.graph, self->frame->device, INFINITY);
    td_ref outputs[TD_MOST_PART_OUTPUTS] = {0};
    td_status status = build(self, &part, box, outputs);
    if (size)
        *size = size_of(&part);
    else if (status == TD_OK)
        status = run(self, &part, box, outputs);
    td_frame_finish(&part.frame, false);
    td_job_restore_arena(job, outer);
    return status;
}

/* Cutting. */

/* Halves the dim that saves the most memory and reading, or of equals the first. */
static td_status halve(td_traversal *self, const td_box *box, td_box halves[2], part_size *first)
{
    int64_t least = INT64_MAX;
    for (int d = 0; d < box->extent.rank; d++) {
        if (box->extent.dims[d] == 1)
            continue;
        td_box half = *box;
        part_size size;
        half.extent.dims[d] = td_ceil_div(box->extent.dims[d], 2);
        TD_TRY(try_box(self, &half, &size));
        if (size.bytes + size.read_bytes >= least)
            continue;
        least = size.bytes + size.read_bytes;
        *first = size;
        halves[0] = halves[1] = half;
        halves[1].starts[d] += half.extent.dims[d];
        halves[1].extent.dims[d] = box->extent.dims[d] - half.extent.dims[d];
    }
    return TD_OK;
}

/* A part runs faster if what it reads is still in the CPU's caches when it is used. */
static bool outgrows_caches(const td_frame *frame, part_size size)
{
    enum { CACHED_BYTES = 6 << 20 };
    return size.bytes > CACHED_BYTES && !size.reads_remotely && !frame->device->space;
}

/* With `allowance`, it runs nothing, but spends that on reading, and stops once it is negative. */
static td_status visit(td_traversal *self, const td_box *box, int64_t *allowance)
{
    part_size size, half = {0};
    TD_TRY(try_box(self, box, &size));
    bool fits = size.bytes <= td_window_bytes(self->frame->job);
    bool is_last_resort = td_shape_count(&box->extent) == 1;
    if (allowance && (fits || is_last_resort)) {
        *allowance = fits ? *allowance - size.read_bytes : -1;
        return TD_OK;
    }
    if (is_last_resort || (fits && !outgrows_caches(self->frame, size)))
        return try_box(self, box, NULL);

    td_box halves[2] = {0};
    TD_TRY(halve(self, box, halves, &half));
    if (fits && 2 * half.read_bytes > size.read_bytes + size.read_bytes / 16)
        return try_box(self, box, NULL);
    for (int i = 0; i < 2 && !(allowance && *allowance < 0); i++)
        TD_TRY(visit(self, &halves[i], allowance));
    return TD_OK;
}

int64_t td_read_allowance(const td_frame *frame)
{
    return frame->streamed_bytes * MOST_PASSES;
}

td_status td_charge_traversal(td_traversal *self, const td_box *box, int64_t *allowance)
{
    return visit(self, box, allowance);
}

td_status td_can_traverse(td_traversal *self, const td_box *box, bool *can)
{
    int64_t allowance = td_read_allowance(self->frame);
    TD_TRY(visit(self, box, &allowance));
    *can = allowance >= 0;
    return TD_OK;
}

td_status td_traverse(td_traversal *self, const td_box *box)
{
    return visit(self, box, NULL);
}
