#include "core/store/blob/blobs.h"

#include "core/store/blob/garbage.h"
#include "core/store/internal.h"
#include "core/store/quota.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* the same hashes, with the widest vectors that the CPU has */
#endif

td_blob_name td_name_of_blob(int64_t id)
{
    td_blob_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64, (uint64_t)id);
    return name;
}

uint64_t td_chunk_checksum(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

td_status td_check_chunk(const td_chunk_read *read, int64_t received, td_error *error)
{
    const char *fault = received < 0                     ? "is missing"
                        : received < (int64_t)read->size ? "is cut short"
                                                         : NULL;
    if (!fault && read->checksum && *read->checksum != td_chunk_checksum(read->data, read->size))
        fault = "fails its checksum";
    if (!fault)
        return TD_OK;
    return td_fail(error, TD_SESSION_DAMAGED, "blob %s %s", td_name_of_blob(read->blob).text,
                   fault);
}

/* Places. */

bool td_is_in_bucket(const td_store *store, int64_t id)
{
    return store->bucket.s3 && id % TD_BLOB_ID_STEP == store->bucket.tag;
}

bool td_blobs_are_local(const td_store *store)
{
    return !store->bucket.s3 && !td_db_is_shared(store->db);
}

static const td_blob_place *place_of(const td_store *store, int64_t id)
{
    if (td_is_in_bucket(store, id))
        return &td_blobs_in_bucket;
    return td_db_is_shared(store->db) ? &td_blobs_in_rows : &td_blobs_in_files;
}

td_status td_blobs_write(td_store *store, td_job *job, const td_blob *blobs, size_t count)
{
    TD_TRY(td_db_injected_fault(&(td_db_handle){store->db, job}));
    TD_TRY(place_of(store, blobs->id)->write(store, job, blobs, count));
    for (size_t i = 0; i < count; i++)
        store->activity.blob_bytes_written += (int64_t)blobs[i].size;
    return TD_OK;
}

td_status td_blobs_read(td_store *store, td_job *job, const td_chunk_read *reads, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const td_blob_place *place = place_of(store, reads[first].blob);
        for (; end < count && place_of(store, reads[end].blob) == place; end++)
            store->activity.blob_bytes_read += (int64_t)reads[end].size;
        TD_TRY(td_job_check(job));
        TD_TRY(td_db_injected_fault(&(td_db_handle){store->db, job}));
        TD_TRY(place->read(store, job, reads + first, end - first));
    }
    return TD_OK;
}

td_status td_blobs_remove(td_store *store, td_job *job, const int64_t *ids, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const td_blob_place *place = place_of(store, ids[first]);
        while (end < count && end - first < TD_MOST_CHUNK_READS &&
               place_of(store, ids[end]) == place)
            end++;
        TD_TRY(place->remove ? place->remove(store, job, ids + first, end - first) : TD_OK);
    }
    return TD_OK;
}

int64_t td_blobs_free_bytes(const td_store *store)
{
    struct statvfs disk;
    bool is_known = !store->bucket.s3 && fstatvfs(td_db_blob_folder(store->db), &disk) == 0;
    return is_known && disk.f_blocks > 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : -1;
}

td_status td_blobs_check_room(td_store *store, td_job *job, int64_t size)
{
    int64_t quota = td_disk_quota_limit(job->disk_quota);
    if (quota > 0 && td_pinned_bytes(store, job->tenant_budget) / 2 > quota)
        return td_fail(&job->error, TD_DISK_FULL,
                       "the tenant's downloads are keeping more old versions than its disk quota "
                       "allows, so nothing was changed");
    int64_t room = td_blobs_free_bytes(store);
    if (room < 0 || size <= room)
        return TD_OK;
    return td_fail(&job->error, TD_DISK_FULL,
                   "the store has no space left for %" PRId64 " more bytes, so nothing was changed",
                   size);
}

/* Registering. */

/* It leaves room for a series of ids to follow. */
td_status td_random_blob_id(int64_t tag, int64_t *id, td_error *error)
{
    TD_TRY(td_random_id(id, error));
    *id = (*id / 2 / TD_BLOB_ID_STEP + 1) * TD_BLOB_ID_STEP + tag;
    return TD_OK;
}

typedef struct registration {
    td_store *store;
    td_blob_series series;
} registration;

static td_status add_rows(td_db_handle *handle, void *context)
{
    const td_blob_series *series = context;
    td_db_queue queue = {handle};
    for (int64_t id = series->first; id <= series->last; id += TD_BLOB_ID_STEP)
        TD_TRY(td_db_enqueue(&queue, &(td_statement){TD_SQL_ADD_BLOB, {{series->writer}, {id}}}));
    return td_db_flush(&queue);
}

static void abandon(void *object)
{
    const registration *ended = object;
    td_abandon_blobs(ended->store, ended->series);
}

td_status td_blobs_register(td_store *store, td_job *job, int64_t count, int64_t *first_id)
{
    TD_TRY(td_random_blob_id(store->bucket.s3 ? store->bucket.tag : 0, first_id, &job->error));
    registration *made = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (registration){store,
                           {store->replica, *first_id, *first_id + (count - 1) * TD_BLOB_ID_STEP}};
    TD_TRY(td_job_defer(job, abandon, made));
    td_db_handle handle = td_handle_for(store, job);
    return handle.held ? add_rows(&handle, &made->series)
                       : td_db_change(&handle, add_rows, &made->series);
}
