#include "proto/api/window.h"

#include "core/base/checked.h"

#include <stdatomic.h>

enum { SMALLEST_REPLY_WINDOW = 128 << 10 };

static atomic_int open_windows;

static void close_window(void *window)
{
    td_block_free(&((td_reply_window *)window)->block);
    open_windows--;
}

/* A slow client keeps its window for long, so each is smaller the more there are. */
static int64_t size_of_next(const td_job *job)
{
    int64_t size = td_window_bytes(job);
    for (int others = open_windows++; others > 1 && size > SMALLEST_REPLY_WINDOW; others /= 2)
        size /= 2;
    return size;
}

td_status td_window_provide(td_job *job, const td_tensor *tensor, td_reply_window **window)
{
    if (*window)
        return TD_OK;
    td_reply_window *made = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    made->job = job;
    made->size = size_of_next(job);
    TD_TRY(td_job_defer(job, close_window, made));
    size_t size = (size_t)made->size;
    td_status status = td_block_new(job->budget, size, &made->block, &job->error);
    if (status != TD_OK && job->spare_budget)
        status = td_block_new(job->spare_budget, size, &made->block, &job->error);
    TD_TRY(status);
    td_window_at(made, tensor, 0);
    *window = made;
    return TD_OK;
}

const char *td_window_at(td_reply_window *self, const td_tensor *tensor, int64_t offset)
{
    if (tensor != self->tensor || offset >= td_range_end(self->range)) {
        self->tensor = tensor;
        self->range = (td_range){offset, td_min(self->size, td_tensor_bytes(tensor) - offset)};
        self->is_wanted = true;
    }
    return self->is_wanted ? NULL : (const char *)self->block.data + (offset - self->range.first);
}

const char *td_window_view(td_reply_window *self, const td_tensor *tensor, int64_t offset,
                           int64_t *size)
{
    const char *bytes = tensor->buffer ? (const char *)td_tensor_data(tensor) + offset
                                       : td_window_at(self, tensor, offset);
    *size = (tensor->buffer ? td_tensor_bytes(tensor) : td_range_end(self->range)) - offset;
    return bytes;
}

td_status td_window_fill(td_reply_window *self)
{
    TD_TRY(td_job_check(self->job));
    TD_TRY(td_tensor_read(self->tensor, self->job, self->range.first, self->range.count,
                          self->block.data));
    self->is_wanted = false;
    return TD_OK;
}
