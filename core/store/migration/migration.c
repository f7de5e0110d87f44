#include "core/store/migration/migration.h"

#include "core/store/migration/v1.h"
#include "core/store/session/staged.h"
#include "core/store/session/view.h"
#include "core/store/tensor/save.h"

#include <inttypes.h>
#include <poll.h>

typedef struct session_migration {
    td_v1_session old;
    td_job *job;
    td_head head; /* as it will be */
    td_staged *staged;
    td_table saved; /* of saved_elements */
    td_status status;
} session_migration;

/* Tensors that shared elements go on sharing chunks. One buffer may hold several sizes. */
typedef struct saved_elements {
    const char *key;
    td_storage storage; /* borrows the map */
} saved_elements;

static td_status save_large(session_migration *self, const td_v1_elements *elements,
                            const td_tensor *tensor, td_storage *storage)
{
    td_job *job = self->job;
    const char *key =
        elements->blob.id
            ? td_job_format(job, "%" PRId64, elements->blob.id)
            : td_job_format(job, "%p %" PRId64, (void *)elements->buffer, td_tensor_bytes(tensor));
    saved_elements *noted = td_job_alloc(job, 1, sizeof *noted);
    if (!key || !noted)
        return TD_OUT_OF_MEMORY;
    const saved_elements *earlier = td_table_find(&self->saved, key);
    TD_TRY(td_save_chunks(self->old.store, job,
                          &(td_save){tensor, earlier ? &earlier->storage : NULL}, &storage->map));
    storage->map_id = storage->map->id;
    *noted = (saved_elements){key, *storage};
    return earlier ? TD_OK : td_table_add(&self->saved, noted, &job->error);
}

static td_status stage(session_migration *self, const td_v1_tensor *old)
{
    td_job *job = self->job;
    td_staged *staged = td_job_alloc(job, 1, sizeof *staged);
    td_v1_reader *reader = td_job_alloc(job, 1, sizeof *reader);
    if (!staged || !reader)
        return TD_OUT_OF_MEMORY;
    *reader = td_v1_reader_of(self->old.store, old->elements.blob);
    *staged =
        (td_staged){old->name, .is_set = true, .elements = &reader->backing, .next = self->staged};
    self->staged = staged;
    TD_TRY(td_stored_new(job, old->name,
                         &(td_tensor_row){old->dtype, old->shape, {self->old.id, old->number}},
                         &staged->stored));
    td_tensor tensor = {old->dtype, old->shape, old->elements.buffer, &reader->backing};
    if (tensor.buffer)
        staged->stored->buffer = td_buffer_retain(tensor.buffer);
    self->head.tensors++;
    self->head.bytes += td_tensor_bytes(&tensor);
    if (td_tensor_bytes(&tensor) < TD_SMALLEST_CHUNKED)
        return TD_OK;
    return save_large(self, &old->elements, &tensor, &staged->stored->row.storage);
}

static void stage_next(void *entry, void *context)
{
    session_migration *self = context;
    if (self->status == TD_OK)
        self->status = stage(self, entry);
}

static td_status switch_over(td_db_handle *handle, void *context)
{
    static const td_sql clean_ups[] = {TD_SQL_V1_DELETE_SESSION, TD_SQL_V1_DELETE_TENSORS,
                                       TD_SQL_V1_DELETE_BATCHES, TD_SQL_V1_RELEASE_BLOBS};
    session_migration *self = context;
    const td_head *head = &self->head;
    td_statement advance = {
        TD_SQL_ADVANCE_HEAD,
        {{head->id}, {0}, {1}, {head->id}, {head->tensors}, {head->bytes}, td_text_field("")}};
    TD_TRY(td_db_run(handle, &advance));
    if (advance.rows == 0)
        return TD_OK; /* another replica came first */
    td_db_queue queue = {handle};
    self->job->transaction = handle->held;
    td_status status = td_write_staged(self->old.store, &queue, head->id, self->staged);
    self->job->transaction = NULL;
    for (size_t i = 0; status == TD_OK && i < TD_COUNT_OF(clean_ups); i++)
        status = td_db_enqueue(&queue, &(td_statement){clean_ups[i], {{head->id}}});
    return status == TD_OK ? td_db_flush(&queue) : status;
}

static td_status migrate(session_migration *self)
{
    td_job *job = self->job;
    td_db_handle handle = {self->old.store->db, job};
    TD_TRY(td_db_begin(&handle, TD_SNAPSHOT));
    job->transaction = handle.held;
    td_status status = td_v1_load(&self->old, job);
    job->transaction = NULL;
    TD_TRY(td_end_snapshot(&handle, status));
    td_table_visit(&self->old.tensors, stage_next, self);
    TD_TRY(self->status);
    return td_db_change(&handle, switch_over, self);
}

/* Replaying may need more memory than the session's contents do, so no budget applies. */
static td_status migrate_unbudgeted(td_store *store, const td_head *head, td_error *error)
{
    td_heap *heap = td_heap_new(SIZE_MAX / 4);
    td_budget *budget = heap ? td_budget_new(heap, SIZE_MAX) : NULL;
    td_job job;
    td_job_init(&job, "", budget);
    session_migration self = {{store, head->id}, &job, {.id = head->id}};
    td_status status =
        budget ? migrate(&self) : td_fail(&job.error, TD_OUT_OF_MEMORY, "there is no memory");
    for (const td_staged *each = self.staged; each; each = each->next)
        td_stored_release(each->stored);
    td_table_clear(&self.saved, NULL);
    td_v1_clear(&self.old);
    *error = job.error;
    td_job_finish(&job);
    td_budget_free(budget);
    td_heap_free(heap);
    return status;
}

/* The old blobs of the sessions before it take the janitor a few seconds to free. */
static td_status migrate_or_report(td_store *store, td_db_handle *handle, const td_head *head,
                                   bool *has_garbage)
{
    enum { COLLECTION_MS = 4000 };
    td_error error;
    td_status status = migrate_unbudgeted(store, head, &error);
    if (status == TD_DISK_FULL && *has_garbage) {
        *has_garbage = false;
        (void)poll(NULL, 0, COLLECTION_MS);
        status = migrate_unbudgeted(store, head, &error);
    }
    *has_garbage |= status == TD_OK;
    if (status == TD_OK)
        return TD_OK;
    td_head now;
    TD_TRY(td_fetch_head(handle, (td_statement){TD_SQL_READ_HEAD, {{head->id}}}, &now));
    if (now.commits >= 0) /* another replica has migrated it, or deleted it */
        return TD_OK;
    if (status == TD_STORE_UNAVAILABLE || status == TD_OUTCOME_UNKNOWN)
        return td_fail(&handle->job->error, status, "cannot migrate the store: %.600s",
                       error.detail);
    td_logger_write(&store->logger, TD_STORE_ERROR,
                    "cannot migrate session %s, which the next start will try again: %s",
                    td_name_in_key(head->key), error.detail);
    return TD_OK;
}

td_status td_migrate_sessions(td_store *store, td_job *job)
{
    td_db_handle handle = {store->db, job};
    td_head head = {.key = ""};
    int64_t count = 0, bytes = 0;
    bool has_garbage = true;
    for (int64_t report_at_ns = 0;; count++, bytes += head.bytes) {
        TD_TRY(td_fetch_head(
            &handle, (td_statement){TD_SQL_V1_NEXT_SESSION, {td_text_field(head.key)}}, &head));
        if (head.id == 0)
            break;
        if (td_now_ns() >= report_at_ns) {
            td_logger_write(&store->logger, TD_STORE_INFO,
                            "migrating the store to format %d: %" PRId64 " sessions and %" PRId64
                            " bytes so far",
                            TD_STORE_FORMAT, count, bytes);
            report_at_ns = td_now_ns() + 5 * TD_SECOND_NS;
        }
        TD_TRY(migrate_or_report(store, &handle, &head, &has_garbage));
    }
    store->garbage.needs_erasing |= count > 0;
    return TD_OK;
}
