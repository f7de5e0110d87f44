/* One request to S3: how an attempt at it is sent, and what the answer means. */
#pragma once

#include "core/store/s3/s3.h"
#include "core/store/s3/settings.h"

#include <curl/curl.h>
#include <time.h>

typedef enum td_s3_action { TD_S3_PUT, TD_S3_GET, TD_S3_DELETE, TD_S3_LIST } td_s3_action;

typedef enum td_s3_verdict { TD_S3_DONE, TD_S3_TRY_AGAIN, TD_S3_REFUSED, TD_S3_FULL } td_s3_verdict;

/* One request of a listing. */
typedef struct td_s3_page {
    const char *query;
    char *xml; /* out; the caller frees it, even after a failure */
    size_t size;
    time_t date; /* out: the server's clock */
} td_s3_page;

typedef struct td_s3_request {
    td_s3_action action;
    td_s3_transfer *transfer; /* or, for a listing, the page */
    td_s3_page *page;
} td_s3_request;

enum { TD_S3_CAUSE_BYTES = 160 };

/* It must not move between its beginning and its end. */
typedef struct td_s3_attempt {
    td_s3_request request;
    CURL *handle;
    int64_t moved_ns; /* when it began, or last sent or received part of a body */
    size_t sent;
    char cause[TD_S3_CAUSE_BYTES]; /* of a failure; holds no secret */

    /* Private. */
    struct curl_slist *headers;
    int64_t received;   /* of the answer's body, including what is not kept */
    bool has_enough;    /* the rest of the body was refused */
    char problem[2048]; /* the start of an error's body */
} td_s3_attempt;

/* Makes a handle that is signed and ready to run. False if memory ran out. End it either way. */
TD_MUST_CHECK bool td_s3_attempt_begin(td_s3_attempt *attempt, const td_s3_settings *settings,
                                       td_s3_request request);

/* For an attempt that has finished with `result`. It fills in the request's outputs, or `cause`. */
td_s3_verdict td_s3_attempt_judge(td_s3_attempt *attempt, CURLcode result);

void td_s3_attempt_end(td_s3_attempt *attempt);
