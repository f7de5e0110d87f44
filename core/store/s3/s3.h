/*
 * A prefix of an S3 bucket, through libcurl. Calls are thread-safe, and block.
 *
 * The endpoint, region and credentials come from AWS's usual environment variables, and never from
 * the network. Throttling, 5xx answers and broken connections are retried for a few seconds. A call
 * that fails logs why, and gives TD_STORE_UNAVAILABLE, or TD_DISK_FULL if S3 has no room. A job
 * that should stop gives its own status, and a nonblocking one TD_WOULD_BLOCK. Neither an error nor
 * the log shows a secret. Keys are relative to the prefix.
 */
#pragma once

#include "core/base/job.h"
#include "core/store/diagnostics.h"

typedef struct td_s3 td_s3;

/* `url` is s3://bucket or s3://bucket/prefix. This checks the settings, and sends nothing. */
TD_MUST_CHECK td_status td_s3_open(const char *url, td_logger *logger, td_s3 **s3, td_error *error);
void td_s3_close(td_s3 *s3); /* accepts NULL */

/* Some bytes of an object. */
typedef struct td_s3_transfer {
    char key[32];
    void *data;
    int64_t offset; /* 0 for a put */
    size_t size;
    int64_t received; /* out, of a get: less than `size` if the object is shorter, −1 if absent */
} td_s3_transfer;

/*
 * These run their transfers several at a time. After a failure, any of them may have happened. S3
 * may also carry out an abandoned attempt late, so never put other bytes under a key once used.
 */
TD_MUST_CHECK td_status td_s3_put(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count);
TD_MUST_CHECK td_status td_s3_get(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count);

/* Uses only the keys. Deleting an absent object succeeds. */
TD_MUST_CHECK td_status td_s3_delete(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count);

/*
 * `age_seconds` is by the S3 server's own clock. A key that another program wrote may be too long
 * for a transfer. The visitor may call the functions above.
 */
typedef td_status td_s3_visitor(void *context, const char *key, int64_t age_seconds);

/* Visits every object directly under the prefix, fetching `page_size` keys at a time. */
TD_MUST_CHECK td_status td_s3_list(td_s3 *s3, td_job *job, int page_size, td_s3_visitor *visit,
                                   void *context);
