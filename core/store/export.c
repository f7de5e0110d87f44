/*
 * Exporting a session as of one moment, in little memory however large it is.
 *
 * Large tensors are pinned, and read as the reply is sent. Small ones are in rows that later writes
 * change, so they are read at once. If they are too many for that, the export keeps its snapshot of
 * the database until it has been sent. SQLite's WAL would grow meanwhile, so there they are copied
 * to a spool instead, if the disk has room.
 */
#include "core/base/checked.h"
#include "core/store/listing.h"
#include "core/store/session/cache.h"
#include "core/store/session/directory.h"
#include "core/store/session/view.h"
#include "core/store/spool.h"
#include "core/store/tensor/fetch.h"

#include <inttypes.h>

enum { SHARE_OF_MEMORY = 8, MOST_LONG_SNAPSHOTS = 4, MOST_OF_A_TENANT = 2 };

typedef struct td_export {
    td_store *store;
    td_job *job;
    td_session *session; /* a reference */
    td_db_handle handle;
    td_head head;
    td_result *results;
    size_t count;
    int64_t room;               /* for small tensors and patches */
    int64_t buffer_room;        /* for the large ones that it keeps from being evicted */
    int64_t unread_bytes;       /* of the small tensors that are left in the snapshot */
    LIST_ENTRY(td_export) link; /* while it keeps its snapshot */
    struct exported_pin *pins;
} session_export;

typedef struct exported_pin {
    td_pin pin;
    struct exported_pin *next;
} exported_pin;

/* A small tensor that is left in the snapshot. */
typedef struct exported_tensor {
    td_backing backing; /* first, so that it casts to this struct */
    session_export *export;
    const char *name;
} exported_tensor;

static td_status fetch_small(session_export *self, const char *name, td_buffer **buffer)
{
    td_stored *stored = NULL;
    td_status status =
        td_fetch_stored(&(td_fetch){&self->handle, {self->session->id, name}, true}, &stored);
    TD_TRY(td_explain_damage(self->session, name, status, &self->job->error));
    *buffer = td_buffer_retain(stored->buffer); /* the snapshot has just listed it */
    td_stored_release(stored);
    return TD_OK;
}

static td_status read_exported(td_backing *backing, td_job *job, int64_t offset, int64_t size,
                               void *to)
{
    const exported_tensor *self = (exported_tensor *)backing;
    td_buffer *fetched = NULL;
    TD_TRY(fetch_small(self->export, self->name, &fetched));
    td_status status = td_buffer_read(fetched, job, offset, size, to);
    td_buffer_release(fetched);
    return status;
}

static td_status read_later(session_export *self, td_result *result)
{
    exported_tensor *made = td_job_alloc(self->job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made = (exported_tensor){{read_exported}, self, result->label};
    result->tensor.backing = &made->backing;
    return TD_OK;
}

/* Takes over a reference to the buffer. */
static td_status use_buffer(session_export *self, td_result *result, td_buffer *buffer)
{
    TD_TRY(td_buffer_give_to_job(self->job, buffer));
    result->tensor.buffer = buffer;
    return buffer->space ? td_stream_from_buffer(self->job, &result->tensor) : TD_OK;
}

/* Unlogged sessions. */

typedef struct table_copy {
    td_stored **tensors;
    td_buffer **buffers;
    size_t room;
    size_t count;
    bool meets_write;
} table_copy;

static void note_claim(void *entry, void *context)
{
    ((table_copy *)context)->meets_write |= ((td_stored *)entry)->is_claimed;
}

static void take_stored(void *entry, void *context)
{
    td_stored *stored = entry;
    table_copy *copy = context;
    if (stored->is_reserved)
        return;
    copy->tensors[copy->count] = td_stored_retain(stored);
    copy->buffers[copy->count++] = td_buffer_retain(stored->buffer);
}

/* Takes references to all the versions and their buffers, unless there is too little room. */
static td_status try_to_copy(td_session *session, td_job *job, table_copy *copy, size_t *needed)
{
    td_status status = TD_OK;
    pthread_mutex_lock(&session->lock);
    do {
        copy->meets_write = false;
        td_table_visit(&session->tensors, note_claim, copy);
    } while (copy->meets_write && (status = td_await_claim(session, job)) == TD_OK);
    *needed = session->tensors.count;
    if (status == TD_OK && *needed <= copy->room)
        td_table_visit(&session->tensors, take_stored, copy);
    pthread_mutex_unlock(&session->lock);
    return status;
}

static td_status copy_table(session_export *self, table_copy *copy)
{
    for (size_t needed = 1; needed > copy->room;) {
        copy->room = needed + needed / 8;
        copy->tensors = td_job_alloc(self->job, copy->room, sizeof(td_stored *));
        copy->buffers = td_job_alloc(self->job, copy->room, sizeof(td_buffer *));
        self->results = td_job_alloc(self->job, copy->room, sizeof *self->results);
        if (!copy->tensors || !copy->buffers || !self->results)
            return TD_OUT_OF_MEMORY;
        TD_TRY(try_to_copy(self->session, self->job, copy, &needed));
    }
    self->count = copy->count;
    return TD_OK;
}

static td_status export_table(session_export *self)
{
    table_copy copy = {0};
    td_status status = copy_table(self, &copy);
    td_stored **all = copy.tensors;
    for (size_t i = 0; i < self->count; i++) {
        td_result *result = &self->results[i];
        *result = (td_result){td_job_copy_text(self->job, all[i]->name, strlen(all[i]->name)),
                              {all[i]->row.dtype, all[i]->row.shape}};
        td_status used = use_buffer(self, result, copy.buffers[i]);
        status = status != TD_OK ? status : result->label ? used : TD_OUT_OF_MEMORY;
        td_stored_release(all[i]);
    }
    return status;
}

/* Logged sessions. */

static td_status add_large(session_export *self, td_result *result, int64_t patch_bytes)
{
    exported_pin *added = td_job_alloc(self->job, 1, sizeof *added);
    if (!added)
        return TD_OUT_OF_MEMORY;
    *added = (exported_pin){
        {.store = self->store, .session = self->session, .patch_room = td_max(self->room, 1)},
        self->pins};
    self->pins = added;
    td_pin *pin = &added->pin;
    int64_t size = td_tensor_bytes(&result->tensor);
    TD_TRY(td_pin_as_of(pin, &self->handle, self->head.stamp, result->label,
                        size <= self->buffer_room ? TD_PIN_READER : TD_PIN_CHUNKS));
    td_buffer *buffer = pin->entry.tensor.buffer;
    if (!buffer) {
        self->room -= pin->stored->row.storage.is_spilled ? 0 : patch_bytes;
        result->tensor.backing = &pin->backing;
        /* It would load onto the session's device, but a cast runs on the host. */
        pin->backing.load = NULL;
        return TD_OK;
    }
    self->buffer_room -= size;
    td_buffer_retain(buffer);
    td_pin_release(pin);
    return use_buffer(self, result, buffer);
}

static td_status add_small(session_export *self, td_result *result)
{
    enum { BYTES_OF_A_BUFFER = 256 };
    td_session *session = self->session;
    td_stored *cached = NULL;
    pthread_mutex_lock(&session->lock);
    bool is_cached = td_cache_find(session, self->head.stamp, result->label, &cached) && cached &&
                     cached->buffer;
    td_buffer *buffer = is_cached ? td_buffer_retain(cached->buffer) : NULL;
    pthread_mutex_unlock(&session->lock);

    if ((self->room -= td_tensor_bytes(&result->tensor) + BYTES_OF_A_BUFFER) < 0) {
        td_buffer_release(buffer);
        self->unread_bytes += td_tensor_bytes(&result->tensor);
        return read_later(self, result);
    }
    if (!buffer)
        TD_TRY(fetch_small(self, result->label, &buffer));
    return use_buffer(self, result, buffer);
}

static td_status add_row(void *context, const char *name, const td_tensor_row *row)
{
    session_export *self = context;
    if (!row)
        return TD_SESSION_DAMAGED;
    td_result *result = &self->results[self->count++];
    *result =
        (td_result){td_job_copy_text(self->job, name, strlen(name)), {row->dtype, row->shape}};
    if (!result->label)
        return TD_OUT_OF_MEMORY;
    return row->storage.map_id ? add_large(self, result, row->storage.patch_bytes)
                               : add_small(self, result);
}

static bool is_unread(const td_result *result)
{
    const td_backing *backing = result->tensor.backing;
    return backing && backing->read == read_exported;
}

/* `staging` has room for one write to the spool, and one small tensor. */
static td_status fill_spool(session_export *self, td_spool *spool, char *staging)
{
    int64_t staged = 0, full = td_spool_write_bytes(self->job);
    for (const td_result *each = self->results; each < self->results + self->count; each++) {
        int64_t size = is_unread(each) ? td_tensor_bytes(&each->tensor) : 0;
        TD_TRY(td_tensor_read(&each->tensor, self->job, 0, size, staging + staged));
        if ((staged += size) >= full) {
            TD_TRY(td_spool_write(spool, staging, full));
            memmove(staging, staging + full, (size_t)(staged -= full));
        }
    }
    TD_TRY(staged > 0 ? td_spool_write(spool, staging, staged) : TD_OK);
    int64_t offset = 0;
    for (td_result *each = self->results; each < self->results + self->count; each++) {
        if (!is_unread(each))
            continue;
        TD_TRY(td_spool_backing(spool, offset, &each->tensor.backing));
        offset += td_tensor_bytes(&each->tensor);
    }
    self->unread_bytes = 0;
    return TD_OK;
}

static td_status spool_unread(session_export *self)
{
    td_job *job = self->job;
    td_spool *spool = NULL;
    td_block staging;
    TD_TRY(td_spool_admit(self->store, job, self->unread_bytes));
    TD_TRY(td_spool_new(self->store, job, self->unread_bytes, &spool));
    TD_TRY(td_block_new(job->budget, (size_t)td_spool_write_bytes(job) + TD_SMALLEST_CHUNKED,
                        &staging, &job->error));
    td_status status = fill_spool(self, spool, staging.data);
    td_block_free(&staging);
    return status;
}

/* Each takes one of the few connections that requests share. */
static td_status keep_snapshot(session_export *self)
{
    td_store *store = self->store;
    int count = 0, own = 0;
    pthread_mutex_lock(&store->lock);
    for (const session_export *each = LIST_FIRST(&store->exports); each;
         each = LIST_NEXT(each, link)) {
        count++;
        own += each->session->budget == self->session->budget;
    }
    bool has_room = count < MOST_LONG_SNAPSHOTS && own < MOST_OF_A_TENANT;
    if (has_room)
        LIST_INSERT_HEAD(&store->exports, self, link);
    pthread_mutex_unlock(&store->lock);
    if (!has_room)
        return td_fail(&self->job->error, TD_OVERLOADED,
                       "too many exports of many small tensors are already under way");
    self->job->transaction = self->handle.held;
    return TD_OK;
}

static td_status export_rows(session_export *self)
{
    td_job *job = self->job;
    TD_TRY(td_begin_snapshot(&self->handle, self->session, &self->head));
    if (!(self->results = td_job_alloc(job, (size_t)self->head.tensors, sizeof *self->results)))
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_visit_rows(&self->handle, self->session, "", self->head.tensors, add_row, self));
    if ((int64_t)self->count != self->head.tensors) {
        td_status status =
            td_fail(&job->error, TD_SESSION_DAMAGED, "%" PRId64 " tensors are missing",
                    self->head.tensors - (int64_t)self->count);
        return td_explain_damage(self->session, NULL, status, &job->error);
    }
    if (self->unread_bytes > 0 && !td_db_is_shared(self->store->db)) {
        td_status status = spool_unread(self);
        TD_TRY(status == TD_DISK_FULL ? TD_OK : status);
    }
    return self->unread_bytes > 0 ? keep_snapshot(self) : td_end_snapshot(&self->handle, TD_OK);
}

static void end_snapshot(session_export *self)
{
    if (self->job->transaction) {
        pthread_mutex_lock(&self->store->lock);
        LIST_REMOVE(self, link);
        pthread_mutex_unlock(&self->store->lock);
    }
    self->job->transaction = NULL;
    (void)!td_end_snapshot(&self->handle, TD_OK);
}

static void end_export(void *object)
{
    session_export *self = object;
    end_snapshot(self);
    for (exported_pin *each = self->pins; each; each = each->next)
        td_pin_release(&each->pin);
    td_session_release(self->session);
}

td_status td_store_export(td_store *store, td_job *job, const char *session, td_outcome *outcome)
{
    session_export *self = td_job_alloc(job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    *self = (session_export){store, job, .handle = {store->db, job},
                             .room = (int64_t)(td_budget_ceiling(job->budget) / SHARE_OF_MEMORY)};
    self->buffer_room = 2 * self->room;
    TD_TRY(td_use_session(store, job, session, &self->session));
    TD_TRY(td_job_defer(job, end_export, self));
    td_blob_pin any = {0};
    td_pin_blobs(store, &any, NULL);
    td_status status = td_is_logged(self->session) ? export_rows(self) : export_table(self);
    td_unpin_blobs(store, &any);
    if (status != TD_OK)
        end_snapshot(self);
    *outcome = (td_outcome){self->results, self->count};
    return status;
}
