/*
 * Collecting the blobs that no tensor uses, while sparing those that a request is still reading.
 *
 * Such a blob is first condemned, and is deleted only after a grace period. That is long enough for
 * a request that has just found the blob to pin it, and for its replica's lease to say so.
 */
#pragma once

#include "core/store/store.h"

#include <stdatomic.h>

/* The blobs that a job registered together. */
typedef struct td_blob_series {
    int64_t writer;
    int64_t first;
    int64_t last;
} td_blob_series;

/* Keeps a chunk map, with its patches and blobs; or with no map, those of any map that is found
 * from now on. */
typedef struct td_blob_pin {
    struct td_chunk_map *map;
    int64_t since_ns;
    bool is_for_write; /* may be set beforehand */
    LIST_ENTRY(td_blob_pin) link;
} td_blob_pin;

typedef struct td_garbage {
    pthread_mutex_t lock; /* guards the next two */
    LIST_HEAD(, td_blob_pin) pins;
    struct td_abandoned *abandoned;
    atomic_bool needs_erasing; /* rows were deleted, and the database may hold copies */
} td_garbage;

/* A pin starts zeroed. */
void td_pin_blobs(td_store *store, td_blob_pin *pin, struct td_chunk_map *map);
void td_unpin_blobs(td_store *store, td_blob_pin *pin); /* accepts one that is zeroed */

/* The bytes of the maps that are pinned for reads, and charged to this budget. */
int64_t td_pinned_bytes(td_store *store, const td_budget *budget);

/* The ids of the pinned blobs, in the job's arena, for the lease. An id of 0 stands for all. */
TD_MUST_CHECK td_status td_list_pinned_blobs(td_store *store, td_job *job, const int64_t **ids,
                                             size_t *count);

/* Gives up those of the blobs that no commit has claimed. It never blocks. */
void td_abandon_blobs(td_store *store, td_blob_series series);

TD_MUST_CHECK td_status td_collect_garbage(td_store *store, td_job *job);
void td_garbage_finish(td_garbage *garbage);
