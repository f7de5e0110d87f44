/* A source of a tensor's elements other than a buffer, such as the store. */
#pragma once

#include "core/tensor/buffer.h"

struct td_tensor;

typedef struct td_backing td_backing;
struct td_backing {
    /* Copies whole elements to host memory; `offset` and `size` count bytes. It may block. */
    td_status (*read)(td_backing *self, td_job *job, int64_t offset, int64_t size, void *to);

    /*
     * Optional. Gives a reference to a buffer of all the elements, which later jobs will share; or
     * NULL, if that is too large, or not worth it for a job that wants only `wanted` bytes.
     */
    td_status (*load)(td_backing *self, td_job *job, int64_t wanted, td_buffer **buffer);

    bool is_local; /* a read makes no round trip, so many small ones cost as much as a large one */
};

/* How much of a streamed tensor a job holds at a time: a power of two, from 128 KiB. */
int64_t td_window_bytes(const td_job *job);

/* Reads `size` bytes from the start into a new buffer, on the host if `space` is NULL. */
TD_MUST_CHECK td_status td_backing_copy(td_backing *backing, td_job *job, td_space *space,
                                        int64_t size, td_buffer **buffer);

/* Makes the tensor read its buffer through a backing instead. The buffer must outlast the job. */
TD_MUST_CHECK td_status td_stream_from_buffer(td_job *job, struct td_tensor *tensor);

/* Copies from a buffer, wherever that is, to host memory; and the reverse. */
TD_MUST_CHECK td_status td_buffer_read(const td_buffer *buffer, td_job *job, int64_t offset,
                                       int64_t size, void *to);
TD_MUST_CHECK td_status td_buffer_write(td_buffer *buffer, td_job *job, int64_t offset,
                                        int64_t size, const void *from);
