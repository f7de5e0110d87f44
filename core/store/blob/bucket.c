#include "core/store/blob/bucket.h"

#include "core/base/checked.h"
#include "core/store/blob/blobs.h"
#include "core/store/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MARKER_KEY "owner"

enum { LONGEST_GET = 4 << 20, LISTED_AT_ONCE = 1000 };

static td_s3_transfer transfer_of(int64_t blob, const void *data, size_t size)
{
    td_s3_transfer transfer = {.data = (void *)data, .size = size};
    memcpy(transfer.key, td_name_of_blob(blob).text, sizeof(td_blob_name));
    return transfer;
}

static td_status check_marker(td_store *store, td_job *job);

/* Blobs. */

static td_status write_objects(td_store *store, td_job *job, const td_blob *blobs, size_t count)
{
    if (!store->bucket.is_owned)
        TD_TRY(check_marker(store, job));
    if (!store->bucket.is_owned) /* the original would delete them as orphans */
        return td_fail(&job->error, TD_STORE_UNAVAILABLE,
                       "this store is a copy, and writes nothing to its original's bucket; the log "
                       "says how to hand that over");
    td_s3_transfer puts[TD_MOST_BLOB_WRITES];
    for (size_t i = 0; i < count; i++)
        puts[i] = transfer_of(blobs[i].id, blobs[i].data, blobs[i].size);
    return td_s3_put(store->bucket.s3, job, puts, count);
}

static bool continues(const td_chunk_read *read)
{
    const td_chunk_read *previous = read - 1;
    return read->blob == previous->blob && read->number == previous->number + 1 &&
           read->data == (char *)previous->data + previous->size;
}

static td_status read_objects(td_store *store, td_job *job, const td_chunk_read *reads,
                              size_t count)
{
    td_s3_transfer gets[TD_MOST_CHUNK_READS];
    const td_s3_transfer *get_of[TD_MOST_CHUNK_READS];
    size_t get_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !continues(&reads[i]) || gets[get_count - 1].size >= LONGEST_GET) {
            gets[get_count] = transfer_of(reads[i].blob, reads[i].data, 0);
            gets[get_count++].offset = reads[i].offset;
        }
        gets[get_count - 1].size += reads[i].size;
        get_of[i] = &gets[get_count - 1];
    }
    TD_TRY(td_s3_get(store->bucket.s3, job, gets, get_count));
    for (size_t i = 0; i < count; i++) {
        int64_t received = get_of[i]->received, skipped = reads[i].offset - get_of[i]->offset;
        TD_TRY(td_check_chunk(&reads[i], received < 0 ? -1 : td_max(received - skipped, 0),
                              &job->error));
    }
    return TD_OK;
}

static td_status remove_objects(td_store *store, td_job *job, const int64_t *ids, size_t count)
{
    td_s3_transfer deletes[TD_MOST_CHUNK_READS];
    for (size_t i = 0; i < count; i++)
        deletes[i] = transfer_of(ids[i], NULL, 0);
    return store->bucket.is_owned ? td_s3_delete(store->bucket.s3, job, deletes, count) : TD_OK;
}

const td_blob_place td_blobs_in_bucket = {write_objects, read_objects, remove_objects};

/* The marker. It holds the store's id and its home. */

static td_status check_marker(td_store *store, td_job *job)
{
    td_bucket *bucket = &store->bucket;
    size_t size = strlen(bucket->marker);
    char found[sizeof bucket->marker] = "";
    td_s3_transfer marker = {MARKER_KEY, found, .size = size};
    TD_TRY(td_s3_get(bucket->s3, job, &marker, 1));
    if (marker.received < 0 && !store->options.only_reads) {
        memcpy(found, bucket->marker, size);
        TD_TRY(td_s3_put(bucket->s3, job, &marker, 1));
    }
    bucket->is_owned = strcmp(found, bucket->marker) == 0;
    if (*found && strncmp(found, bucket->marker, size / 2) != 0)
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "another store keeps its blobs in %s; give each store a prefix of its own",
                       store->options.blobs);
    return TD_OK;
}

static bool is_same_url(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return a[strspn(a, "/")] == '\0' && b[strspn(b, "/")] == '\0';
}

td_status td_open_bucket(td_store *store, td_job *job, const td_identity *identity)
{
    td_bucket *bucket = &store->bucket;
    if (store->options.only_reads && !store->options.blobs && *identity->bucket)
        store->options.blobs = identity->bucket;
    const char *url = store->options.blobs;
    if (*identity->bucket && !url)
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "this store keeps its blobs in a bucket, so it needs --blobs %s",
                       identity->bucket);
    if (!url || (store->options.only_reads && !*identity->bucket))
        return TD_OK;
    if (!store->is_durable)
        return td_fail(&job->error, TD_INVALID_PARAMETER, "--blobs is of no use to --store memory");

    /* Format 1's ids are odd, and a backup holds the blobs of earlier buckets as files. */
    bucket->tag = identity->bucket_tag + (*identity->bucket ? 0 : 2);
    if (bucket->tag >= TD_MAP_TAG || strlen(url) >= sizeof identity->bucket)
        return td_fail(&job->error, TD_INVALID_PARAMETER, "this store cannot take that --blobs");
    (void)snprintf(bucket->marker, sizeof bucket->marker, "%016" PRIx64 " %016" PRIx64 "\n",
                   (uint64_t)identity->id, (uint64_t)identity->home);
    TD_TRY(td_s3_open(url, &store->logger, &bucket->s3, &job->error));
    if (*identity->bucket && !is_same_url(url, identity->bucket)) { /* the objects may have moved */
        td_s3_transfer marker = {MARKER_KEY, &(char){0}, .size = 1};
        TD_TRY(td_s3_get(bucket->s3, job, &marker, 1));
        if (marker.received < 0)
            return td_fail(&job->error, TD_INVALID_PARAMETER,
                           "this store keeps its blobs in %s. To move them, copy all its objects",
                           identity->bucket);
    }
    TD_TRY(check_marker(store, job));
    if (store->options.only_reads || is_same_url(url, identity->bucket))
        return TD_OK;
    return td_db_run(&(td_db_handle){store->db, job},
                     &(td_statement){TD_SQL_SET_BUCKET, {td_text_field(url), {bucket->tag}}});
}

/* Orphans. */

typedef struct orphan_search {
    td_store *store;
    td_job *job;
} orphan_search;

/* A young object's row may be in a transaction that has yet to commit. */
static td_status remove_if_orphan(void *context, const char *key, int64_t age_seconds)
{
    const orphan_search *search = context;
    td_store *store = search->store;
    int64_t id = strtoll(key, NULL, 16);
    if (age_seconds <= store->options.orphan_age_ns / TD_SECOND_NS ||
        strcmp(key, td_name_of_blob(id).text) != 0)
        return TD_OK;
    td_statement find = {TD_SQL_FIND_BLOB, {{id}}};
    TD_TRY(td_db_run(&(td_db_handle){store->db, search->job}, &find));
    return find.rows > 0 ? TD_OK : remove_objects(store, search->job, &id, 1);
}

td_status td_collect_orphans(td_store *store, td_job *job)
{
    if (!store->bucket.s3 || !store->bucket.is_owned)
        return TD_OK;
    return td_s3_list(store->bucket.s3, job, LISTED_AT_ONCE, remove_if_orphan,
                      &(orphan_search){store, job});
}
