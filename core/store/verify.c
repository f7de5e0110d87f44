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
    td_block window;
    td_session *session;
    char last_key[TD_KEY_SIZE]; /* of a reply */

    /* The tensor in hand. */
    char name[TD_MAX_NAME_BYTES + 1];
    td_stored *stored;
} verification;

static void report(verification *self, const char *key)
{
    char tenant[TD_KEY_SIZE];
    (void)snprintf(tenant, sizeof tenant, "%.*s", (int)(td_name_in_key(key) - key - 1), key);
    self->inspection->damaged++;
    self->inspection->on_damage(self->inspection, tenant, self->handle.job->error.detail);
}

/* Tensors. Each has a short snapshot of its own, since a long one would make SQLite's WAL grow. */

static td_status skip_patch(void *context, const td_field *body)
{
    (void)context, (void)body;
    return TD_OK;
}

static td_status fetch_rows(void *context, const char *name, const td_tensor_row *row)
{
    verification *self = context;
    memcpy(self->name, name, strlen(name) + 1);
    if (!row)
        return TD_SESSION_DAMAGED;
    td_fetch fetch = {&self->handle, {self->session->id, name}, true, .patch_room = 1};
    td_status status = td_fetch_stored(&fetch, &self->stored);
    if (status == TD_OK && row->storage.map_id)
        status = td_read_patches(&self->handle, &row->storage, NULL, skip_patch, NULL);
    return td_explain_damage(self->session, name, status, &self->handle.job->error);
}

static td_status read_chunks(verification *self, td_chunk_map *map)
{
    for (int64_t at = 0; map && at < map->size; at += WINDOW_BYTES) {
        td_range range = {at, td_min(WINDOW_BYTES, map->size - at)};
        TD_TRY(td_read_chunks(self->store, self->handle.job, map, range, self->window.data));
        self->inspection->done_bytes += range.count;
        self->inspection->on_progress(self->inspection);
    }
    return TD_OK;
}

/* A server may have replaced the tensor, and rightly deleted its blobs, while they were read. */
static td_status verify_chunks(verification *self)
{
    const td_tensor_row *row = &self->stored->row;
    td_error *error = &self->handle.job->error;
    int64_t done_bytes = self->inspection->done_bytes + td_row_bytes(row);
    td_status status = read_chunks(self, row->storage.map);
    self->inspection->done_bytes = done_bytes;
    if (status != TD_SESSION_DAMAGED)
        return status;
    td_error cause = *error;
    td_stored *now = NULL;
    TD_TRY(td_fetch_stored(&(td_fetch){&self->handle, {self->session->id, self->name}}, &now));
    bool is_current = now && now->row.storage.map_id == row->storage.map_id;
    td_stored_release(now);
    *error = cause;
    return is_current ? td_explain_damage(self->session, self->name, status, error) : TD_OK;
}

/* Moves on to the next tensor, and leaves the name empty if there is none. */
static td_status verify_next(verification *self, td_head *head)
{
    char after[sizeof self->name];
    memcpy(after, self->name, sizeof after);
    *self->name = '\0';
    self->stored = NULL;
    TD_TRY(td_begin_snapshot(&self->handle, self->session, head));
    td_status status = td_end_snapshot(
        &self->handle, td_visit_rows(&self->handle, self->session, after, 1, fetch_rows, self));
    if (status == TD_OK && self->stored)
        status = verify_chunks(self);
    td_stored_release(self->stored);
    if (status == TD_SESSION_DAMAGED)
        report(self, self->session->key);
    self->inspection->on_progress(self->inspection);
    if (strcmp(self->name, after) <= 0) /* a damaged name may be out of order */
        *self->name = '\0';
    return status == TD_SESSION_DAMAGED ? TD_OK : status;
}

/* The rows can be counted only if the session was not written to meanwhile. */
static td_status verify_rows(verification *self)
{
    int64_t stamp = self->session->head.stamp, count = -1;
    td_head head;
    *self->name = '\0';
    do {
        TD_TRY(verify_next(self, &head));
        count++;
    } while (*self->name);
    self->inspection->tensors += count;
    if (head.stamp != stamp || count == head.tensors)
        return TD_OK;
    td_error *error = &self->handle.job->error;
    td_status status =
        td_fail(error, TD_SESSION_DAMAGED, "it should have %" PRId64 " tensors, but has %" PRId64,
                head.tensors, count);
    return td_explain_damage(self->session, NULL, status, error);
}

/* The whole store. */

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
            report(self, self->session->key);
        td_session_release(self->session);
        TD_TRY(status == TD_SESSION_DAMAGED || status == TD_SESSION_NOT_FOUND ? TD_OK : status);
    }
}

/* A reply that was too large to keep is empty. */
static td_status verify_reply(void *context, const td_field *row)
{
    verification *self = context;
    td_error *error = &self->handle.job->error;
    td_copy_field(self->last_key, sizeof self->last_key, &row[0]);
    if (row[1].size == 0 || td_unseal(&row[1], 0, &(td_decoder){0}, error) == TD_OK)
        return TD_OK;
    (void)!td_fail(error, TD_SESSION_DAMAGED,
                   "the reply to the idempotency key '%s' fails its checksum",
                   td_name_in_key(self->last_key));
    report(self, self->last_key);
    return TD_OK;
}

static td_status verify_replies(verification *self)
{
    char after[TD_KEY_SIZE];
    td_statement page = {TD_SQL_LIST_REPLIES, .on_row = verify_reply, self};
    do {
        page.params[0] = td_text_field(memcpy(after, self->last_key, sizeof after));
        TD_TRY(td_db_run(&self->handle, &page));
    } while (page.rows > 0 && strcmp(after, self->last_key) < 0);
    return TD_OK;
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
    return status == TD_OK ? verify_replies(&self) : status;
}
