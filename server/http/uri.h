/* The parts of a request's target, taken as they were sent and decoded strictly. */
#pragma once

#include "core/base/job.h"
#include "proto/formats/wire.h"
#include "server/http/headers.h"

/*
 * Finds the path in a target that has no query, by RFC 9112 §3.2. The authority of a whole URL
 * replaces the Host header. The path is "*" if OPTIONS asks about the server as a whole.
 */
TD_MUST_CHECK td_status td_target_read(const char *target, bool is_options, td_headers *headers,
                                       const char **raw_path, td_error *error);

/* Percent-decodes `length` bytes into the job's arena. A bad escape is refused, and so is %00. */
TD_MUST_CHECK td_status td_uri_decode(td_job *job, const char *raw, size_t length,
                                      const char **decoded);

typedef enum td_query_key {
    TD_QUERY_TIMEOUT,
    TD_QUERY_DEVICE,
    TD_QUERY_SLICE,
    TD_QUERY_LIMIT,
    TD_QUERY_AFTER,
    TD_QUERY_FORMAT,
    TD_QUERY_FLAT,
    TD_QUERY_INT64,
    TD_QUERY_DTYPE,
    TD_QUERY_SHAPE,
    TD_QUERY_NULL,
    TD_QUERY_CAST,
    TD_QUERY_COLUMNS,
    TD_QUERY_HEADER,
    TD_QUERY_DELIMITER,
    TD_QUERY_DECIMAL,
    TD_QUERY_SKIP,
    TD_QUERY_BLANK,
    TD_QUERY_TOTAL,
    TD_QUERY_PROFILE,
    TD_QUERY_KEY_COUNT
} td_query_key;

const char *td_query_key_name(td_query_key key);

/* A set of keys is these, or-ed together. */
#define TD_KEY(name) (1U << TD_QUERY_##name)

/* Zeroed, it is empty. Values are decoded, and owned by the job; NULL where absent. */
typedef struct td_query {
    const char *values[TD_QUERY_KEY_COUNT];
} td_query;

/* Adds one raw pair, unless its key is repeated or not in `allowed`. A NULL value is empty. */
TD_MUST_CHECK td_status td_query_add(td_query *query, td_job *job, unsigned allowed,
                                     const char *raw_key, const char *raw_value);

/* The options that concern formats. `accept` may be NULL. */
td_wire_text td_query_wire_text(const td_query *query, const char *accept);

/* Refuses a query that has any of `keys`; `reason` completes "?key= …". */
TD_MUST_CHECK td_status td_query_forbid(const td_query *query, unsigned keys, const char *reason,
                                        td_error *error);
