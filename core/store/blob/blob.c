#include "core/store/blob/blob.h"

#include "core/base/checked.h"
#include "core/store/session/head.h"

#include <inttypes.h>
#include <xxhash.h>

/* Moves each chunk between the database and `data`, through `staging` if that is on a device. */
static td_status move_chunks(td_db_handle *handle, bool saving, td_space *space, char *data,
                             void *staging, td_blob *blob)
{
    td_job *job = handle->job;
    blob->checksum = 0;
    for (int64_t at = 0; at < blob->size; at += TD_CHUNK_BYTES) {
        size_t size = (size_t)td_min(TD_CHUNK_BYTES, blob->size - at);
        td_chunk chunk = {blob->id, at / TD_CHUNK_BYTES, space ? staging : data + at, size,
                          .is_last = at + TD_CHUNK_BYTES >= blob->size};
        TD_TRY(td_job_check(job));
        if (saving && space)
            TD_TRY(space->download(space, job, &(td_download){staging, data + at, size}, 1));
        TD_TRY(saving ? td_db_write_chunk(handle, &chunk) : td_db_read_chunk(handle, &chunk));
        if (!saving && space)
            TD_TRY(space->upload(space, job, data + at, staging, size));
        blob->checksum = XXH3_64bits_withSeed(chunk.data, size, blob->checksum);
    }
    return TD_OK;
}

static td_status move_blob(td_db_handle *handle, bool saving, td_space *space, void *data,
                           td_blob *blob)
{
    td_block staging = {0};
    if (space)
        TD_TRY(td_block_new(handle->job->budget, TD_CHUNK_BYTES, &staging, &handle->job->error));
    td_status status = move_chunks(handle, saving, space, data, staging.data, blob);
    td_block_free(&staging);
    return status;
}

td_status td_blob_save(td_db_handle *handle, int64_t replica, const td_buffer *buffer, int64_t size,
                       td_pending_blob **pending)
{
    td_pending_blob *made = td_job_alloc(handle->job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (td_pending_blob){.blob.size = size, .buffer = buffer, .next = *pending};
    TD_TRY(td_random_id(&made->blob.id, &handle->job->error));
    *pending = made;
    TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_ADD_BLOB, {{replica}, {made->blob.id}}}));
    return move_blob(handle, true, buffer->space, buffer->block.data, &made->blob);
}

td_status td_blob_load(td_db_handle *handle, td_blob blob, td_space *space, void *data)
{
    td_blob found = blob;
    TD_TRY(move_blob(handle, false, space, data, &found));
    if (found.checksum == blob.checksum)
        return TD_OK;
    return td_fail(&handle->job->error, TD_SESSION_DAMAGED,
                   "blob %016" PRIx64 " fails its checksum", (uint64_t)blob.id);
}

td_status td_blob_claim(td_db_handle *handle, int64_t replica, int64_t blob, int64_t session,
                        int64_t batch)
{
    td_statement claim = {TD_SQL_CLAIM_BLOB, {{replica}, {blob}, {session}, {batch}}};
    TD_TRY(td_db_run(handle, &claim));
    if (claim.rows == 1)
        return TD_OK;
    return td_fail(&handle->job->error, TD_STORE_UNAVAILABLE,
                   "this replica was out of touch for so long that its upload was collected");
}

void td_blobs_abandon_unclaimed(td_db *db, td_budget *budget, const td_pending_blob *pending,
                                bool committed)
{
    for (; pending; pending = pending->next) {
        if (committed && pending->used)
            continue;
        td_job own; /* the caller's job may be stopped, and holds the error that matters */
        td_job_init(&own, "", budget);
        (void)!td_db_run(&(td_db_handle){db, &own},
                         &(td_statement){TD_SQL_ABANDON_BLOB, {{pending->blob.id}}});
        td_job_finish(&own);
    }
}
