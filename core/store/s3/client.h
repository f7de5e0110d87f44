/* Runs requests to S3, several at a time, on kept connections, and retries those that may pass. */
#pragma once

#include "core/store/s3/request.h"

#include <pthread.h>

enum { TD_S3_IDLE_MULTIS = 8 };

struct td_s3 {
    td_s3_settings settings;
    td_logger *logger;

    /* A multi handle keeps its connections open, and serves one call at a time. */
    pthread_mutex_t lock; /* guards the rest */
    CURLM *idle[TD_S3_IDLE_MULTIS];
    int idle_count;
};

/* Runs `first`, and the same for each transfer after its own, up to `count` in all. */
TD_MUST_CHECK td_status td_s3_run(td_s3 *s3, td_job *job, td_s3_request first, size_t count);

/* Logs the failure, fills the job's error, and returns `code`. */
TD_MUST_CHECK td_status td_s3_fail(td_s3 *s3, td_job *job, td_status code, td_s3_action action,
                                   const char *cause);
