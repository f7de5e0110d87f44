/*
 * Blobs: immutable runs of chunks, kept outside the tables, as files, as rows or in a bucket.
 *
 * A blob's row is added first, naming this replica as its writer. Its bytes are then written and
 * synced, and only then is it claimed, by the commit that uses it. So a large write delays no other
 * commit, and is never mistaken for garbage. Calls go through the job's transaction, if it has one.
 */
#pragma once

#include "core/store/store.h"

enum {
    TD_CHUNK_BYTES = 512 << 10,
    TD_MOST_BLOB_CHUNKS = 32,
    TD_MOST_CHUNK_READS = 64,
    TD_MOST_BLOB_WRITES = 16,

    /* An id's remainder by this tells where the blob is, so a job's ids lie this far apart. */
    TD_BLOB_ID_STEP = 256,

    /* A chunk map has a blob's row too, with this remainder, so that it is collected like one. */
    TD_MAP_TAG = 254,
};

TD_MUST_CHECK td_status td_random_blob_id(int64_t tag, int64_t *id, td_error *error);

static inline bool td_is_map_id(int64_t id)
{
    return id % TD_BLOB_ID_STEP == TD_MAP_TAG;
}

/* Registers `count` blobs. Those that no commit has claimed when the job finishes are garbage. */
TD_MUST_CHECK td_status td_blobs_register(td_store *store, td_job *job, int64_t count,
                                          int64_t *first_id);

typedef struct td_blob {
    int64_t id;
    const void *data; /* whole chunks, but for the last */
    size_t size;
} td_blob;

/* The room for new blobs; or −1, if that is unknown. */
int64_t td_blobs_free_bytes(const td_store *store);

/* Whether all of them are files. */
bool td_blobs_are_local(const td_store *store);

/* Fails if so many bytes of new blobs surely do not fit. */
TD_MUST_CHECK td_status td_blobs_check_room(td_store *store, td_job *job, int64_t size);

/* Writes and syncs registered blobs. */
TD_MUST_CHECK td_status td_blobs_write(td_store *store, td_job *job, const td_blob *blobs,
                                       size_t count);

typedef struct td_chunk_read {
    int64_t blob;
    int64_t number; /* of the chunk in its blob */
    int64_t offset; /* the same in bytes */
    size_t size;
    void *data;
    const uint64_t *checksum; /* to verify; or NULL */
} td_chunk_read;

/* A chunk that is missing, or fails its checksum, is TD_SESSION_DAMAGED. */
TD_MUST_CHECK td_status td_blobs_read(td_store *store, td_job *job, const td_chunk_read *reads,
                                      size_t count);

uint64_t td_chunk_checksum(const void *data, size_t size);

/* Deletes what the blobs hold outside the database. Call before deleting their rows. */
TD_MUST_CHECK td_status td_blobs_remove(td_store *store, td_job *job, const int64_t *ids,
                                        size_t count);

/* The store's work for one place. Removing is NULL where the bytes go with the blob's row. */
typedef struct td_blob_place {
    td_status (*write)(td_store *store, td_job *job, const td_blob *blobs, size_t count);
    td_status (*read)(td_store *store, td_job *job, const td_chunk_read *reads, size_t count);
    td_status (*remove)(td_store *store, td_job *job, const int64_t *ids, size_t count);
} td_blob_place;

extern const td_blob_place td_blobs_in_files, td_blobs_in_rows, td_blobs_in_bucket;

/* For the places. `received` is the bytes that were read, or −1 if the blob is absent. */
TD_MUST_CHECK td_status td_check_chunk(const td_chunk_read *read, int64_t received,
                                       td_error *error);

typedef struct td_blob_name {
    char text[17];
} td_blob_name;

td_blob_name td_name_of_blob(int64_t id);
bool td_is_in_bucket(const td_store *store, int64_t id);
