/* What a route answers with, and the form in which the store keeps that for a write's repeat. */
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
    bool is_page; /* or part of one, so a browser must be told what it may do */
} td_answer;

/*
 * Uses up the answer's stream, if it has one. Gives a size of 0 if the body is larger than
 * TD_MAX_KEPT_REPLY_BYTES, or memory runs out.
 */
td_segment td_answer_pack(td_job *job, td_answer *answer);

/* The answer points into `packed`. TD_ALREADY_APPLIED if that cannot be read. */
TD_MUST_CHECK td_status td_answer_unpack(td_job *job, td_segment packed, td_answer *answer);
