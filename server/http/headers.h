/* The request headers that tensord reads, and the rules that keep framing unambiguous. */
#pragma once

#include "core/base/job.h"

typedef enum td_header {
    TD_HEADER_HOST,
    TD_HEADER_ORIGIN,
    TD_HEADER_AUTHORIZATION,
    TD_HEADER_CONTENT_LENGTH,
    TD_HEADER_TRANSFER_ENCODING,
    TD_HEADER_CONTENT_TYPE,
    TD_HEADER_CONTENT_ENCODING,
    TD_HEADER_CONTENT_RANGE,
    TD_HEADER_EXPECT,
    TD_HEADER_ACCEPT,
    TD_HEADER_IDEMPOTENCY_KEY,
    TD_HEADER_REQUEST_ID,
    TD_HEADER_JSON_LENGTH,

    /* The conditional headers come last. */
    TD_HEADER_IF_MATCH,
    TD_HEADER_IF_NONE_MATCH,
    TD_HEADER_IF_MODIFIED_SINCE,
    TD_HEADER_IF_UNMODIFIED_SINCE,
    TD_HEADER_COUNT
} td_header;

/* Starts zeroed. Headers are read before the tenant is known, so they use no budget. */
typedef struct td_headers {
    const char *values[TD_HEADER_COUNT]; /* borrowed, or in `copies`; NULL where absent */
    size_t copies_size;
    char copies[1024];
} td_headers;

const char *td_header_name(td_header header);

/* Adds one header line. Repeats of a list header are joined, and any other repeat is refused. */
TD_MUST_CHECK td_status td_headers_add(td_headers *headers, const char *name, const char *value,
                                       td_error *error);

/* Copies `length` bytes of `host`, to stand for the Host header. */
TD_MUST_CHECK td_status td_headers_replace_host(td_headers *headers, const char *host,
                                                size_t length, td_error *error);

/*
 * The body's length, which is TD_UNKNOWN_LENGTH if it is chunked. Fails if a proxy could read these
 * headers differently, and so take part of the body for another request.
 */
TD_MUST_CHECK td_status td_headers_body_length(const td_headers *headers, bool http_1_0,
                                               int64_t *length, td_error *error);

/* Or deflate, which is the same stream in another wrapper. */
bool td_headers_say_gzip(const td_headers *headers);

/* Refuses a body that is partial, or compressed in another way, which would be misread. */
TD_MUST_CHECK td_status td_headers_check_body(const td_headers *headers, td_error *error);

/* Whether the header is present with this value, in any case. */
bool td_header_is(const td_headers *headers, td_header header, const char *value);
