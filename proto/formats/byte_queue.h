/* Bytes that wait to be read: added at the back, and dropped from the front. */
#pragma once

#include "core/base/job.h"

/* This many bytes past the back can be read, though they mean nothing. */
enum { TD_BYTE_QUEUE_SLACK = 64 };

/* Start as {.job = job}. Its owner frees it. */
typedef struct td_byte_queue {
    td_job *job;
    char *front; /* moves when room is made */
    size_t size;
    td_block block;
} td_byte_queue;

/* Makes room for `more` bytes at the back. */
TD_MUST_CHECK td_status td_byte_queue_reserve(td_byte_queue *queue, size_t more);

/* Leaves a NUL after them. */
TD_MUST_CHECK td_status td_byte_queue_add(td_byte_queue *queue, const void *bytes, size_t size);

void td_byte_queue_drop(td_byte_queue *queue, size_t size);
void td_byte_queue_free(td_byte_queue *queue);
