#include "proto/formats/byte_queue.h"

#include <string.h>

td_status td_byte_queue_reserve(td_byte_queue *queue, size_t more)
{
    td_block *block = &queue->block;
    size_t needed = queue->size + more + TD_BYTE_QUEUE_SLACK;
    if (!block->data) {
        TD_TRY(td_block_new(queue->job->budget, needed, block, &queue->job->error));
        queue->front = block->data;
    }
    if (needed <= block->capacity - (size_t)(queue->front - (char *)block->data))
        return TD_OK;

    /* With a fifth to spare, the time spent on moving is in proportion to the bytes added. */
    queue->front = memmove(block->data, queue->front, queue->size);
    if (needed + needed / 4 > block->capacity)
        TD_TRY(td_block_resize(block, needed + needed / 2, &queue->job->error));
    queue->front = block->data;
    return TD_OK;
}

td_status td_byte_queue_add(td_byte_queue *queue, const void *bytes, size_t size)
{
    TD_TRY(td_byte_queue_reserve(queue, size));
    *(char *)mempcpy(queue->front + queue->size, bytes, size) = '\0';
    queue->size += size;
    return TD_OK;
}

void td_byte_queue_drop(td_byte_queue *queue, size_t size)
{
    queue->size -= size;
    queue->front = queue->size > 0 ? queue->front + size : queue->block.data;
}

void td_byte_queue_free(td_byte_queue *queue)
{
    td_block_free(&queue->block);
    *queue = (td_byte_queue){.job = queue->job};
}
