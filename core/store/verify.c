#include "core/base/checked.h"
#include "core/store/inspection.h"
#include "core/store/internal.h"
#include "core/store/listing.h"
#include "core/store/session/view.h"
#include "core/store/tensor/fetch.h"

#include <inttypes.h>
#include <stdio.h>

enum { WINDOW_BYTES = 16 << 20 };

typedef struct verification {
    td_store *store;
    td_inspection *inspection;
    td_db_handle handle;
    td_session *session;
    td_block window;
    int64_t tensors; /* of this session */
} verification;

static void report(verification *self)
{
    const char *key = self->session->key;
    char tenant[TD_KEY_SIZE];
    (void)snprintf(tenant, sizeof tenant, "%.*s", (int)(td_name_in_key(key) - key - 1), key);
    self->inspection->damaged++;
    self->inspection->on_damage(self->inspection, tenant, self->handle.job->error.detail);
}

/* Fetching has checked all but the chunks. */
static td_status read_chunks(verification *self, td_chunk_map *map)
{
    for (int64_t at = 0; map && at < map->size; at += WINDOW_BYTES) {
        td_range range = {at, td_min(WINDOW_BYTES, map->size - at)};
        TD_TRY(td_read_chunks(self->store, self->handle.job, map, range, self->window.data));
        td_db_keep_alive(self->store->db);
        self->inspection->done_bytes += range.count;
        self->inspection->on_progress(self->inspection);
    }
    return TD_OK;
}

static td_status skip_patch(void *context, const td_field *body)
{
    (void)context, (void)body;
    return TD_OK;
}

static td_status verify_elements(verification *self, const char *name)
{
    td_stored *stored = NULL;
    td_fetch fetch = {&self->handle, {self->session->id, name}, true, .patch_room = 1};
    TD_TRY(td_fetch_stored(&fetch, &stored));
    const td_storage *storage = &stored->row.storage; /* the snapshot has just listed it */
    td_status status = read_chunks(self, storage->map);
    if (status == TD_OK && storage->map)
        status = td_read_patches(&self->handle, fetch.key, storage, NULL, skip_patch, NULL);
    td_stored_release(stored);
    return status;
}

/* Only files and rows are safe from a server while they are read; a bucket's objects are not. */
static bool has_changed(verification *self, const char *name, const td_tensor_row *row)
{
    td_job job;
    td_job_init(&job, "", self->handle.job->budget);
    td_stored *now = NULL;
    td_fetch fetch = {&(td_db_handle){self->store->db, &job}, {self->session->id, name}};
    bool changed = self->store->bucket.s3 && td_fetch_stored(&fetch, &now) == TD_OK &&
                   (!now || now->row.storage.map_id != row->storage.map_id);
    td_stored_release(now);
    td_job_finish(&job);
    return changed;
}

static td_status verify_tensor(void *context, const char *name, const td_tensor_row *row)
{
    verification *self = context;
    td_inspection *inspection = self->inspection;
    int64_t done_bytes = inspection->done_bytes + (row ? td_row_bytes(row) : 0);
    td_status status = row ? td_explain_damage(self->session, name, verify_elements(self, name),
                                               &self->handle.job->error)
                           : TD_SESSION_DAMAGED;
    if (status == TD_SESSION_DAMAGED && !(row && has_changed(self, name, row)))
        report(self);
    self->tensors++;
    inspection->tensors++;
    inspection->done_bytes = done_bytes;
    inspection->on_progress(inspection);
    return status == TD_SESSION_DAMAGED ? TD_OK : status;
}

static td_status verify_rows(verification *self)
{
    td_job *job = self->handle.job;
    td_head head;
    TD_TRY(td_begin_snapshot(&self->handle, self->session, &head));
    job->transaction = self->handle.held;
    self->tensors = 0;
    td_status status =
        td_visit_rows(&self->handle, self->session, "", INT64_MAX, verify_tensor, self);
    if (status == TD_OK && self->tensors != head.tensors)
        status = td_fail(&job->error, TD_SESSION_DAMAGED,
                         "it should have %" PRId64 " tensors, but has %" PRId64, head.tensors,
                         self->tensors);
    job->transaction = NULL;
    return td_end_snapshot(&self->handle,
                           td_explain_damage(self->session, NULL, status, &job->error));
}

static td_status verify_sessions(verification *self)
{
    td_job *job = self->handle.job;
    td_statement measure = {TD_SQL_MEASURE_SESSIONS,
                            {td_text_field(""), td_text_field("\xFF"), {0}}};
    TD_TRY(td_db_run(&self->handle, &measure));
    self->inspection->total_bytes = measure.first;
    for (td_head head = {.key = ""};; self->inspection->sessions++) {
        TD_TRY(td_fetch_head(
            &self->handle, (td_statement){TD_SQL_LIST_DURABLE_SESSIONS, {td_text_field(head.key)}},
            &head));
        if (head.id == 0)
            return TD_OK;
        TD_TRY(td_session_new(job, &head, NULL, &self->session));
        td_status status = verify_rows(self);
        if (status == TD_SESSION_DAMAGED)
            report(self);
        td_session_release(self->session);
        TD_TRY(status == TD_SESSION_DAMAGED || status == TD_SESSION_NOT_FOUND ? TD_OK : status);
    }
}

td_status td_store_verify(td_store *store, td_job *job, td_inspection *inspection)
{
    if (td_db_format(store->db) != TD_STORE_FORMAT)
        return td_fail(&job->error, TD_STORE_UNAVAILABLE,
                       "the store has an older format. Start tensord on it, which checks every "
                       "checksum as it migrates the store");
    verification self = {store, inspection, {store->db, job}};
    if (!td_db_is_shared(store->db))
        TD_TRY(td_db_run(&self.handle,
                         &(td_statement){TD_SQL_CHECK_SQLITE,
                                         .if_no_rows = "the database's own structure is damaged"}));
    TD_TRY(td_block_new(job->budget, WINDOW_BYTES, &self.window, &job->error));
    td_status status = verify_sessions(&self);
    td_block_free(&self.window);
    return status;
}
