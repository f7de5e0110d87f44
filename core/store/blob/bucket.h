/*
 * The S3 bucket of a store that has one. Its prefix holds a marker that names the store, so that no
 * other store uses the prefix, and no copy of this one deletes what the original still needs.
 */
#pragma once

#include "core/store/s3/s3.h"
#include "core/store/store.h"

#include <stdatomic.h>

typedef struct td_bucket {
    td_s3 *s3;   /* NULL if the store has no bucket */
    int64_t tag; /* the remainder of the ids of its blobs; see TD_BLOB_ID_STEP */
    char marker[40];
    atomic_bool is_owned; /* the marker is this store's, and not that of its original */
} td_bucket;

/* What the database says of the store as a whole. */
typedef struct td_identity {
    int64_t id;
    int64_t home; /* see td_db_home */
    char bucket[1100];
    int64_t bucket_tag;
} td_identity;

/* Checks --blobs against the store and the marker, and records it if it is new. */
TD_MUST_CHECK td_status td_open_bucket(td_store *store, td_job *job, const td_identity *identity);

/* Deletes the old objects that no row names, which a failed commit or a restore can leave. */
TD_MUST_CHECK td_status td_collect_orphans(td_store *store, td_job *job);
