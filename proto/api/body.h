/*
 * A request body, read as it arrives: begin, feed each piece, then hand it to one of the decoders
 * in request.h.
 *
 * Binary data lands in its final buffers, and all else is only gathered, so feeding costs about a
 * copy and suits an I/O thread. Declared sizes are checked against the length, the limits and the
 * budget before anything is allocated for them. The job owns the body and all that it holds, so an
 * abandoned one needs no clean-up. Errors go to the job's error, and leave the body unusable.
 */
#pragma once

#include "proto/formats/wire.h"

#define TD_UNKNOWN_LENGTH INT64_C(-1)

/* What a route expects. Another format is TD_UNSUPPORTED_MEDIA_TYPE. */
typedef enum td_body_role {
    TD_BODY_TENSOR,     /* one tensor, in any format */
    TD_BODY_FILE,       /* a safetensors, npz or CSV file */
    TD_BODY_CALL,       /* an op or a program: JSON, or safetensors that holds the JSON */
    TD_BODY_SETTINGS,   /* JSON */
    TD_BODY_ARGUMENTS,  /* of a stored program: JSON or safetensors */
    TD_BODY_DEFINITION, /* JSON, or an ONNX file */
    TD_BODY_INFERENCE,  /* the Open Inference Protocol's JSON, and any bytes after it */
} td_body_role;

typedef struct td_body_plan {
    td_body_role role;
    const td_wire *wire;      /* borrowed for the job's life */
    const char *content_type; /* or NULL */
    int64_t length;           /* 0 for no body, and TD_UNKNOWN_LENGTH for a chunked one */
    int64_t max_bytes;        /* --max-request */
    struct td_store *store;   /* takes tensors that do not fit in memory; or NULL */
    bool is_gzip;             /* by its Content-Encoding */
    double likely_length;     /* a guess where the length is unknown; or 0 */
} td_body_plan;

typedef struct td_body td_body;

TD_MUST_CHECK td_status td_body_begin(td_job *job, const td_body_plan *plan, td_body **body);
TD_MUST_CHECK td_status td_body_feed(td_body *body, const void *bytes, size_t size);

/*
 * Gzip is inflated, CSV is read, and a tensor too large for memory is stored, each piece by piece.
 * Flush before feeding more; that may block.
 */
bool td_body_must_flush(const td_body *body);
TD_MUST_CHECK td_status td_body_flush(td_body *body);

/* What was made of a CSV file, so that the reply can show that nothing was dropped unseen. */
typedef struct td_csv_report {
    const char *const *names; /* of the columns that were read, and then of the rest */
    size_t read_count;
    size_t count;
    int64_t skipped_lines; /* neither the header nor a row */
} td_csv_report;

/* For a body that has been decoded; NULL unless it was CSV. */
const td_csv_report *td_body_csv_report(const td_body *body);
