/* A body's state, which only body.c and its checks see. */
#pragma once

#include "proto/api/filler.h"
#include "proto/csv/reader.h"
#include "proto/formats/gzip.h"

/* The phases before IN_JSON buffer the body's first `wanted` bytes, and then call `advance`. */
typedef enum body_phase {
    SNIFFING,
    SNIFFING_TEXT,
    IN_PREFIX,
    IN_HEADER,
    IN_JSON,
    IN_ARCHIVE,
    IN_BYTES,
    IN_CSV,
    IN_DATA,
    READ, /* an archive or CSV, whose tensors are now complete */
} body_phase;

struct td_body {
    td_job *job;
    td_body_plan plan;
    td_typing typing;
    td_format format;
    body_phase phase;
    td_gzip *gzip; /* if set, all else here is about the inflated bytes */
    int64_t deflated;
    int64_t deflated_length; /* of the whole stream; or 0, if that is unknown */
    int64_t received;
    bool is_said_to_be_onnx;
    bool starts_as_text; /* for a body of unknown length that may be raw */

    void *text; /* JSON, an archive or a file's header, with a NUL after it */
    size_t text_capacity;
    td_block long_text; /* holds it, once `short_text` cannot */
    int64_t wanted;

    td_body_contents contents;
    int64_t declared; /* the body's length, according to its header */
    td_filler filler;
    td_csv_reader *csv;
    char short_text[256];
};

/* Checks a size against the limits. */
TD_MUST_CHECK td_status td_body_check_size(const td_body *body, int64_t size);

/* Check a length, or any Content-Length, against the length that the body's header declares. */
TD_MUST_CHECK td_status td_body_check_length(const td_body *body, int64_t length);
TD_MUST_CHECK td_status td_body_check_known_length(const td_body *body);

/* Checks that the route and the query's options suit the format. */
TD_MUST_CHECK td_status td_body_check_role(const td_body *body);
