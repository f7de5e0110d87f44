/* A session of format 1, in memory. docs/store-format-1.md specifies what it is read from. */
#pragma once

#include "core/store/codec.h"
#include "core/store/internal.h"

typedef struct td_v1_blob {
    int64_t id; /* 0 for none */
    int64_t size;
    uint64_t checksum;
} td_v1_blob;

/* Elements in memory, or else in a blob that has not had to be read yet. */
typedef struct td_v1_elements {
    td_buffer *buffer; /* a reference; or NULL */
    td_v1_blob blob;
} td_v1_elements;

typedef struct td_v1_tensor {
    const char *name; /* first, for the table */
    td_dtype dtype;
    td_shape shape;
    td_v1_elements elements;
    int64_t number; /* of the write that made it */
    char text[];
} td_v1_tensor;

typedef struct td_v1_session {
    td_store *store;
    int64_t id;
    td_table tensors; /* of td_v1_tensor */
    int64_t writes;
} td_v1_session;

/* Reads the checkpoint, and replays the log. Clear the session even if this fails. */
TD_MUST_CHECK td_status td_v1_load(td_v1_session *session, td_job *job);
void td_v1_clear(td_v1_session *session);

/* Retains the buffer. */
TD_MUST_CHECK td_status td_v1_set(td_v1_session *session, td_job *job, const td_v1_tensor *tensor);
void td_v1_remove(td_v1_session *session, const char *name);

/* Decodes a payload of `size` bytes, which gives a buffer or a blob. */
TD_MUST_CHECK td_status td_v1_get_payload(td_decoder *in, td_job *job, int64_t size,
                                          td_v1_elements *elements);

/* Gives the elements a buffer if they have none. */
TD_MUST_CHECK td_status td_v1_bring_into_memory(td_store *store, td_job *job,
                                                td_v1_elements *elements);

/* A blob must be read from start to end, in multiples of 4 MiB, as one checksum covers it. */
typedef struct td_v1_reader {
    td_backing backing; /* first, so that it casts to this struct */
    td_store *store;
    td_v1_blob blob;
    uint64_t checksum; /* so far */
} td_v1_reader;

td_v1_reader td_v1_reader_of(td_store *store, td_v1_blob blob);

/* Applies the next record. */
TD_MUST_CHECK td_status td_v1_replay(td_v1_session *session, td_job *job, td_decoder *in);
