/* What a request body holds. The file readers and body.c fill it, and the decoders read it. */
#pragma once

#include "core/run/program.h"
#include "proto/api/body.h"

/* A file's header gives all of this but the buffers, which are allocated and filled afterwards. */
typedef struct td_body_contents {
    td_input *tensors; /* in the order of their data; npy and raw do not name them */
    size_t tensor_count;
    bool big_endian;
    bool column_major;

    /* A JSON body, or a safetensors file's request, with a NUL after it; or NULL. */
    const char *json;
    size_t json_length;

    /* A body that is left as it came, for its route to read; or NULL. It can be written to. */
    char *bytes;
    size_t byte_count;

    td_csv_report csv;
} td_body_contents;

td_job *td_body_job(const td_body *body);
const td_wire *td_body_wire(const td_body *body);

/* Refuses a file of several tensors, or of none, where the route takes one. */
TD_MUST_CHECK td_status td_check_tensor_count(td_job *job, const td_body_plan *plan, size_t count);

/* Checks that the body is whole, and finishes its tensors. May give TD_WOULD_BLOCK. */
TD_MUST_CHECK td_status td_body_end(td_body *body, td_body_contents *contents);

/* Frees the body's text early, so that it is not held while the program runs. */
void td_body_drop_text(td_body *body);
