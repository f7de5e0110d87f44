#include "proto/api/window.h"

#include "core/base/checked.h"

static void free_block(void *window)
{
    td_block_free(&((td_reply_window *)window)->block);
}

td_status td_window_provide(td_job *job, const td_tensor *tensor, td_reply_window **window)
{
    if (*window)
        return TD_OK;
    td_reply_window *made = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    made->job = job;
    TD_TRY(td_job_defer(job, free_block, made));
    size_t size = (size_t)td_window_bytes(job);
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
        int64_t room = td_min(td_window_bytes(self->job), (int64_t)self->block.capacity);
        self->tensor = tensor;
        self->range = (td_range){offset, td_min(room, td_tensor_bytes(tensor) - offset)};
        self->is_wanted = true;
    }
    return self->is_wanted ? NULL : (const char *)self->block.data + (offset - self->range.first);
}

td_status td_window_fill(td_reply_window *self)
{
    TD_TRY(td_job_check(self->job));
    TD_TRY(td_tensor_read(self->tensor, self->job, self->range.first, self->range.count,
                          self->block.data));
    self->is_wanted = false;
    return TD_OK;
}
