#include "core/tensor/buffer.h"

#include <stdlib.h>

static void free_block(td_space *space, td_block *block)
{
    if (space)
        space->release(space, block);
    else
        td_block_free(block);
}

static td_status wrap(td_job *job, td_space *space, td_block *block, td_buffer **buffer)
{
    td_buffer *made = malloc(sizeof *made);
    if (!made) {
        free_block(space, block);
        return td_fail(&job->error, TD_OUT_OF_MEMORY, "the system refused the memory for a tensor");
    }
    *made = (td_buffer){.block = *block, .space = space, .references = 1};
    *block = (td_block){0};
    *buffer = made;
    return TD_OK;
}

td_status td_buffer_new(td_job *job, td_space *space, size_t size, td_buffer **buffer)
{
    td_block block;
    TD_TRY(space ? space->allocate(space, job, size, &block)
                 : td_block_new(job->budget, size, &block, &job->error));
    return wrap(job, space, &block, buffer);
}

td_status td_buffer_adopt(td_job *job, td_block *block, td_buffer **buffer)
{
    return wrap(job, NULL, block, buffer);
}

/* The count is a plain integer, so that C++ can include the header. */
td_buffer *td_buffer_retain(td_buffer *buffer)
{
    __atomic_add_fetch(&buffer->references, 1, __ATOMIC_RELAXED);
    return buffer;
}

void td_buffer_release(td_buffer *buffer)
{
    if (buffer && __atomic_sub_fetch(&buffer->references, 1, __ATOMIC_ACQ_REL) == 0) {
        td_cache_drop(&buffer->cached);
        free_block(buffer->space, &buffer->block);
        free(buffer);
    }
}

int64_t td_buffer_references(const td_buffer *buffer)
{
    return __atomic_load_n(&buffer->references, __ATOMIC_ACQUIRE);
}

bool td_buffer_extend(td_buffer *buffer, int64_t from, int64_t to)
{
    return from > 0 && (size_t)to <= buffer->block.capacity &&
           __atomic_compare_exchange_n(&buffer->end, &from, to, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
}

static void release_for_job(void *buffer)
{
    td_buffer_release(buffer);
}

td_status td_buffer_give_to_job(td_job *job, td_buffer *buffer)
{
    return td_job_defer(job, release_for_job, buffer);
}
