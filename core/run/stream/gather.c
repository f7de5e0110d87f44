/* Gathering from a streamed node. What is wanted is sorted by place, so the node is read once. */
#include "core/base/checked.h"
#include "core/run/engines.h"
#include "core/run/stream/state.h"

#include <stdlib.h>
#include <string.h>

/* Wanted elements that lie closer than this are read together. */
enum { LONGEST_GAP_BYTES = 256 << 10 };

/* Consecutive elements of the source, and where they go in the result. */
typedef struct gathered_run {
    int64_t from;
    int64_t to;
} gathered_run;

typedef struct gathering {
    td_frame *frame;
    const td_node *source;
    int64_t size;   /* of an element */
    int64_t window; /* in elements */
    int64_t length; /* of a run */
    int64_t count;  /* of runs */
    gathered_run *runs;
    char *result;
} gathering;

static int compare_runs(const void *a, const void *b)
{
    int64_t first = ((const gathered_run *)a)->from, second = ((const gathered_run *)b)->from;
    return (first > second) - (first < second);
}

static td_status list_runs(gathering *self, const td_node *node)
{
    td_job *job = self->frame->job;
    td_layout places = node->inputs[0]->layout, picks = node->inputs[1]->layout;
    td_layout_merge(&places, &picks);
    int last = places.shape.rank - 1;
    bool has_rows = places.strides[last] == 1 && picks.strides[last] == 0;
    self->length = has_rows ? places.shape.dims[last] : 1;
    self->count = node->count / self->length;

    const td_node *offsets = node->inputs[1]->node;
    int64_t *all = td_job_alloc(job, (size_t)offsets->count, sizeof *all);
    self->runs = td_job_alloc(job, (size_t)self->count, sizeof *self->runs);
    if (!all || !self->runs)
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_stream_read(self->frame, offsets, (td_range){0, offsets->count}, all));
    for (int64_t i = 0, to = 0; i < self->count; i++, to += self->length)
        self->runs[i] =
            (gathered_run){td_layout_locate(&places, to) + all[td_layout_locate(&picks, to)], to};
    qsort(self->runs, (size_t)self->count, sizeof *self->runs, compare_runs);
    return TD_OK;
}

/* The end of the runs from `first` on that are worth reading as one range. */
static int64_t end_of_cluster(const gathering *self, int64_t first)
{
    const gathered_run *runs = self->runs;
    int64_t end = first + 1;
    while (end < self->count && runs[end].from + self->length - runs[first].from <= self->window &&
           runs[end].from - runs[end - 1].from - self->length <= LONGEST_GAP_BYTES / self->size)
        end++;
    return end;
}

static td_range range_of(const gathering *self, int64_t first, int64_t end)
{
    int64_t from = self->runs[first].from;
    return (td_range){from, self->runs[end - 1].from + self->length - from};
}

static td_status can_read_runs(const gathering *self, bool *can)
{
    int64_t allowance = td_read_allowance(self->frame);
    for (int64_t first = 0, end = 0; first < self->count && allowance >= 0; first = end) {
        end = end_of_cluster(self, first);
        TD_TRY(td_charge_read(self->frame, self->source, range_of(self, first, end), &allowance));
    }
    *can = allowance >= 0;
    return TD_OK;
}

static td_status read_runs(const gathering *self, char *staging)
{
    const gathered_run *runs = self->runs;
    for (int64_t first = 0, end = 0; first < self->count; first = end) {
        end = end_of_cluster(self, first);
        td_range range = range_of(self, first, end);
        bool is_alone = end == first + 1;
        TD_TRY(td_job_check(self->frame->job));
        TD_TRY(td_stream_read(self->frame, self->source, range,
                              is_alone ? self->result + runs[first].to * self->size : staging));
        for (int64_t i = first; !is_alone && i < end; i++)
            memcpy(self->result + runs[i].to * self->size,
                   staging + (runs[i].from - range.first) * self->size,
                   (size_t)(self->length * self->size));
    }
    return TD_OK;
}

static td_status gather(td_frame *frame, const td_node *node, td_buffer *buffer, bool *done)
{
    td_job *job = frame->job;
    int64_t size = td_dtype_size(node->dtype);
    gathering self = {frame, node->inputs[0]->node, size, td_window_bytes(job) / size};
    td_tensor staging, host = {.buffer = buffer};
    TD_TRY(list_runs(&self, node));
    TD_TRY(can_read_runs(&self, done));
    if (!*done)
        return TD_OK;
    TD_TRY(td_tensor_new(job, node->dtype, &(td_shape){1, {self.window}}, &staging));
    if (buffer->space)
        TD_TRY(td_tensor_new(job, node->dtype, &(td_shape){1, {node->count}}, &host));
    self.result = td_tensor_data(&host);
    TD_TRY(read_runs(&self, td_tensor_data(&staging)));
    return buffer->space ? td_buffer_write(buffer, job, 0, td_node_bytes(node), self.result)
                         : TD_OK;
}

td_status td_stream_gather(td_frame *frame, const td_node *node, bool *done)
{
    td_buffer *buffer = NULL;
    TD_TRY(td_allocate(frame, node->dtype, node->count, &buffer));
    td_arena outer = td_job_nest_arena(frame->job);
    td_status status = gather(frame, node, buffer, done);
    td_job_restore_arena(frame->job, outer);
    if (status == TD_OK && *done)
        td_slot_of(frame, node)->buffer = buffer;
    else
        td_buffer_release(buffer);
    return status;
}
