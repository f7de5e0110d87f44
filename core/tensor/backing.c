#include "core/tensor/backing.h"

#include "core/base/checked.h"
#include "core/tensor/tensor.h"

#include <string.h>

enum { SMALLEST_WINDOW = 128 << 10, LARGEST_WINDOW = 16 << 20, WINDOWS_IN_MEMORY = 16 };

int64_t td_window_bytes(const td_job *job)
{
    size_t share = td_budget_ceiling(job->tenant_budget) / WINDOWS_IN_MEMORY;
    int64_t bytes = LARGEST_WINDOW;
    while (bytes > SMALLEST_WINDOW && (size_t)bytes > share)
        bytes /= 2;
    return bytes;
}

td_status td_buffer_read(const td_buffer *buffer, td_job *job, int64_t offset, int64_t size,
                         void *to)
{
    const char *from = (const char *)buffer->block.data + offset;
    if (buffer->space)
        return buffer->space->download(buffer->space, job, &(td_download){to, from, (size_t)size},
                                       1);
    memcpy(to, from, (size_t)size);
    return TD_OK;
}

td_status td_buffer_write(td_buffer *buffer, td_job *job, int64_t offset, int64_t size,
                          const void *from)
{
    char *to = (char *)buffer->block.data + offset;
    if (buffer->space)
        return buffer->space->upload(buffer->space, job, to, from, (size_t)size);
    memcpy(to, from, (size_t)size);
    return TD_OK;
}

static td_status copy_to_device(td_backing *backing, td_job *job, int64_t size, td_buffer *buffer)
{
    int64_t window = td_min(td_window_bytes(job), size);
    td_block staging;
    TD_TRY(td_block_new(job->budget, (size_t)window, &staging, &job->error));
    td_status status = TD_OK;
    for (int64_t at = 0; status == TD_OK && at < size; at += window) {
        int64_t part = td_min(window, size - at);
        status = backing->read(backing, job, at, part, staging.data);
        if (status == TD_OK)
            status = td_buffer_write(buffer, job, at, part, staging.data);
    }
    td_block_free(&staging);
    return status;
}

td_status td_backing_copy(td_backing *backing, td_job *job, td_space *space, int64_t size,
                          td_buffer **buffer)
{
    td_buffer *made = NULL;
    TD_TRY(td_buffer_new(job, space, (size_t)size, &made));
    td_status status = space ? copy_to_device(backing, job, size, made)
                             : backing->read(backing, job, 0, size, made->block.data);
    if (status == TD_OK)
        *buffer = made;
    else
        td_buffer_release(made);
    return status;
}

typedef struct buffer_backing {
    td_backing backing; /* first, so that it casts to this struct */
    const td_buffer *buffer;
} buffer_backing;

static td_status read_buffer(td_backing *self, td_job *job, int64_t offset, int64_t size, void *to)
{
    return td_buffer_read(((buffer_backing *)self)->buffer, job, offset, size, to);
}

td_status td_stream_from_buffer(td_job *job, td_tensor *tensor)
{
    buffer_backing *made = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (buffer_backing){{read_buffer}, tensor->buffer};
    tensor->backing = &made->backing;
    tensor->buffer = NULL;
    return TD_OK;
}
