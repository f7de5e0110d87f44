/* A route's answer, and the packed form that the store keeps to replay to an idempotent retry. */
#pragma once

#include "proto/api/reply.h"

enum { TD_MAX_KEPT_REPLY_BYTES = 64 << 10 };

/* Pointers are to the job's memory, or NULL where they do not apply. */
typedef struct td_answer {
    int http_status;
    td_reply reply;          /* zeroed for no body */
    const char *version;     /* for ETag */
    const td_tensor *tensor; /* of a read, for Tensor-Dtype and Tensor-Shape */
    const char *location;
    bool is_page; /* part of the console, so it needs browser security headers */
} td_answer;

/*
 * Consumes the answer's stream, if it has one. Gives a size of 0 if the body is larger than
 * TD_MAX_KEPT_REPLY_BYTES, or memory runs out.
 */
td_segment td_answer_pack(td_job *job, td_answer *answer);

/* The answer points into `packed`. TD_ALREADY_APPLIED if that cannot be read. */
TD_MUST_CHECK td_status td_answer_unpack(td_job *job, td_segment packed, td_answer *answer);
