/* One version of a stored tensor, in memory and as rows. */
#pragma once

#include "core/run/catalog.h"
#include "core/run/definition.h"
#include "core/store/tensor/chunks.h"

/* Where a large tensor's elements are kept. A small one has a map id of 0. */
typedef struct td_storage {
    int64_t map_id;
    int64_t patch_count;
    int64_t patch_bytes; /* roughly the memory that they take */
    uint64_t checksum;   /* of all the patches in order; or of a small tensor's elements */

    td_chunk_map *map; /* NULL if it was not read */
    bool is_spilled;   /* its patches are too many for memory, and are read from their rows */
} td_storage;

/* A version is an epoch, which is random, and a number that rises within the epoch. */
typedef struct td_version {
    int64_t epoch;
    int64_t number;
} td_version;

/* What a tensor's row says of it. */
typedef struct td_tensor_row {
    td_dtype dtype;
    td_shape shape;
    td_version version;
    td_storage storage;
} td_tensor_row;

typedef struct td_stored {
    const char *name; /* first, for tables */
    td_tensor_row row;
    char version[TD_VERSION_SIZE];

    /* Guarded by the session's lock, once it is in the session's table. */
    td_buffer *buffer; /* a reference; or NULL */
    struct td_outdated {
        td_buffer *buffer; /* the elements as they were after fewer patches; or NULL */
        int64_t patch_count;
        int64_t size;
    } outdated;
    int64_t used_ns;
    int readers;
    bool is_claimed;  /* a write that has not committed yet may be overwriting the buffer */
    bool is_borrowed; /* the writer is using the buffer, without a reference */
    bool is_loading;
    bool is_stale;    /* another replica may have replaced it */
    bool is_reserved; /* it only keeps the place of a write that has not committed yet */

    _Atomic int64_t read_bytes;        /* from its chunks, while it had no buffer */
    td_definition *_Atomic definition; /* of a program, once it is decoded: a reference */
    atomic_int references;
    td_block memory;
} td_stored;

/* Names a tensor in the database. */
typedef struct td_tensor_key {
    int64_t session;
    const char *name;
} td_tensor_key;

/* The new one has one reference, and neither a buffer nor a map. */
TD_MUST_CHECK td_status td_stored_new(td_job *job, const char *name, const td_tensor_row *row,
                                      td_stored **stored);
td_stored *td_stored_retain(td_stored *stored);
void td_stored_release(td_stored *stored); /* accepts NULL */

static inline int64_t td_row_bytes(const td_tensor_row *row)
{
    return td_shape_count(&row->shape) * td_dtype_size(row->dtype);
}

void td_spell_version(td_version version, char text[static TD_VERSION_SIZE]);

/* Rows. */

enum { TD_LONGEST_TENSOR_ROW = TD_SEAL_BYTES + (TD_MAX_RANK + 8) * TD_LONGEST_NUMBER };

td_field td_encode_tensor_row(td_tensor_key key, const td_tensor_row *row,
                              uint8_t body[static TD_LONGEST_TENSOR_ROW]);
TD_MUST_CHECK td_status td_decode_tensor_row(td_tensor_key key, const td_field *body,
                                             td_tensor_row *row, td_error *error);

/* Puts the next few patches in one row, in the job's arena, and moves `next` past them. */
TD_MUST_CHECK td_status td_encode_patches(td_job *job, const td_patch **next, td_field *body,
                                          int64_t *number);

/* Accounts for one more patch. */
void td_note_patch(td_storage *storage, const void *body, size_t size);

/* Reads a range of a large tensor's bytes, from its map and its patches. */
TD_MUST_CHECK td_status td_read_storage(td_store *store, td_job *job, const td_storage *storage,
                                        td_range range, void *to);

/* Visits the bodies of a tensor's patches after the first `skipped`, reading a few at a time. */
TD_MUST_CHECK td_status td_read_patches(td_db_handle *handle, const td_storage *storage,
                                        const td_storage *skipped,
                                        td_status (*visit)(void *context, const td_field *body),
                                        void *context);
