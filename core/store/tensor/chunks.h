/* A chunk map says where each chunk of a large tensor is kept, and has its checksum. */
#pragma once

#include "core/store/blob/blobs.h"
#include "core/store/codec.h"
#include "core/store/tensor/patches.h"

/* A smaller tensor is kept in its row. */
enum { TD_SMALLEST_CHUNKED = 128 << 10 };

typedef struct td_chunk {
    int64_t blob;
    uint64_t checksum;
    int32_t number;        /* in its blob */
    int32_t blob_chunks;   /* how many that blob was written with */
    td_cache_owner cached; /* its bytes, once a small part of them has been read */
} td_chunk;

/* It never changes once it is finished, except that its patch log grows. */
typedef struct td_chunk_map {
    int64_t id;   /* random */
    int64_t size; /* in bytes; only the last chunk may be short */
    int64_t count;
    td_chunk *chunks;
    int64_t blob_count;
    int64_t *blobs; /* each one once */
    td_patch_log patches;
    int pins; /* guarded by the lock of garbage.h */
    atomic_int references;
    td_block memory; /* holds all of the above, but the patches */
} td_chunk_map;

/* The new map has one reference. Fill in its chunks, and then finish it. */
TD_MUST_CHECK td_status td_chunk_map_new(td_job *job, int64_t size, td_chunk_map **map);
void td_chunk_map_finish(td_chunk_map *map);

/* The id's place in a finished map's `blobs`; or NULL. */
const int64_t *td_chunk_map_find_blob(const td_chunk_map *map, int64_t id);

td_chunk_map *td_chunk_map_retain(td_chunk_map *map);
void td_chunk_map_release(td_chunk_map *map); /* accepts NULL */

/* Hands one reference to the job, which releases it when it finishes, or at once on failure. */
TD_MUST_CHECK td_status td_chunk_map_give_to_job(td_job *job, td_chunk_map *map);

/* The sealed body of its row, in the job's arena; and the reverse. */
TD_MUST_CHECK td_status td_chunk_map_encode(td_job *job, const td_chunk_map *map, td_field *body);
TD_MUST_CHECK td_status td_chunk_map_decode(td_job *job, int64_t id, const td_field *body,
                                            td_chunk_map **map);

/* Reads bytes that the map has. */
TD_MUST_CHECK td_status td_read_chunks(td_store *store, td_job *job, td_chunk_map *map,
                                       td_range range, void *to);
