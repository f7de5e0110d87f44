/* Reference-counted memory for elements, on the host or on a device. */
#pragma once

#include "core/base/cache.h"
#include "core/base/job.h"

typedef struct td_download {
    void *host;
    const void *from;
    size_t size;
} td_download;

/* A device's memory space. Transfers are ordered with the job's other work on that device. */
typedef struct td_space td_space;
struct td_space {
    td_status (*allocate)(td_space *space, td_job *job, size_t size, td_block *block);

    /* May be called from any thread, and while that thread's own work still uses the block. */
    void (*release)(td_space *space, td_block *block);

    /* Both have finished with the host memory when they return. */
    td_status (*upload)(td_space *space, td_job *job, void *to, const void *host, size_t size);
    td_status (*download)(td_space *space, td_job *job, const td_download *parts, size_t count);
};

/*
 * Whoever holds the only reference may write to a buffer, having dropped what is cached for it. A
 * shared one never changes, except past the end of every tensor in it; see td_buffer_extend.
 */
typedef struct td_buffer {
    td_block block;
    td_space *space; /* NULL for host memory; otherwise only the device may touch the block */
    td_cache_owner cached;
    int64_t end;        /* of the longest tensor in it, in bytes, if it was appended to; or 0 */
    int64_t references; /* private */
} td_buffer;

/* The new buffer is uninitialised, and has one reference. */
TD_MUST_CHECK td_status td_buffer_new(td_job *job, td_space *space, size_t size,
                                      td_buffer **buffer);

/* Wraps `block` in a host buffer. Takes ownership of it, and frees it on failure. */
TD_MUST_CHECK td_status td_buffer_adopt(td_job *job, td_block *block, td_buffer **buffer);

td_buffer *td_buffer_retain(td_buffer *buffer);
void td_buffer_release(td_buffer *buffer); /* accepts NULL */
int64_t td_buffer_references(const td_buffer *buffer);

/* Takes bytes [from, to) of a shared buffer, if its longest tensor ends at `from`, and they fit. */
bool td_buffer_extend(td_buffer *buffer, int64_t from, int64_t to);

/* Hands one reference to the job, which releases it when it finishes, or at once on failure. */
TD_MUST_CHECK td_status td_buffer_give_to_job(td_job *job, td_buffer *buffer);
