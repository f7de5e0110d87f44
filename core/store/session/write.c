#include "core/store/session/write.h"

#include "core/base/checked.h"
#include "core/run/execution.h"
#include "core/store/quota.h"
#include "core/store/session/cache.h"
#include "core/store/session/checkpoint.h"
#include "core/store/spool.h"
#include "core/store/tensor/save.h"

#include <inttypes.h>

enum { LARGEST_PATCH = 4 << 20, BYTES_OF_A_RUN = 8 };

/* One name that the program stores to or deletes. */
typedef struct pending_write {
    td_staged *staged;
    td_stored *old;  /* borrowed from the view; or NULL */
    td_stored *made; /* a reference; NULL for a deletion */
    td_patch *patch;
    td_backing *elements;
} pending_write;

typedef struct program_write {
    td_batch *batch;
    td_run *run;
    bool leads;
    td_execution *execution;
    pending_write *writes; /* for each of outcome->stored, and then of outcome->deleted */
    size_t count;
    int64_t added_tensors;
    int64_t added_bytes;
    const td_saved_upload *next_upload; /* they are in the order of their steps */
} program_write;

td_status td_save_uploads(td_store *store, td_run *run)
{
    for (size_t i = run->uploads ? 0 : run->program->step_count; i-- > 0;) {
        const td_tensor *upload = td_step_upload(&run->program->steps[i]);
        if (!upload || !upload->buffer || td_tensor_bytes(upload) < TD_SMALLEST_CHUNKED)
            continue;
        td_saved_upload *saved = td_job_alloc(run->job, 1, sizeof *saved);
        if (!saved)
            return TD_OUT_OF_MEMORY;
        *saved = (td_saved_upload){upload->buffer, .next = run->uploads};
        TD_TRY(td_quota_admit_upload(run->job, td_tensor_bytes(upload)));
        TD_TRY(td_save_chunks(store, run->job, &(td_save){upload}, &saved->map));
        TD_TRY(td_chunk_map_give_to_job(run->job, saved->map));
        run->uploads = saved;
    }
    return TD_OK;
}

/* Before the run. Whatever staging needs is taken now, so that it cannot fail afterwards. */

static td_stored *stored_in(const td_entry *entry)
{
    return entry ? ((const td_pin *)entry)->stored : NULL;
}

static td_status make_version(program_write *self, td_descriptor *descriptor, pending_write *write)
{
    td_session *session = self->batch->session;
    td_job *job = self->run->job;
    td_tensor_row row = {
        descriptor->dtype, descriptor->shape, {session->epoch, session->next_number++}};
    TD_TRY(td_stored_new(job, descriptor->name, &row, &write->made));
    memcpy(descriptor->version, write->made->version, sizeof descriptor->version);
    if (write->old || td_is_logged(session))
        return TD_OK;
    pthread_mutex_lock(&session->lock);
    td_status status = td_table_add(&session->tensors, write->made, &job->error);
    if (status == TD_OK)
        td_stored_retain(write->made)->is_reserved = true;
    pthread_mutex_unlock(&session->lock);
    return status;
}

static td_status check_limits(program_write *self)
{
    td_batch *batch = self->batch;
    td_job *job = self->run->job;
    int64_t tensors = self->added_tensors > 0 ? batch->tensors + self->added_tensors : 0;
    if (tensors > TD_MAX_SESSION_TENSORS)
        return td_fail(&job->error, TD_LIMIT_EXCEEDED, "a session holds at most %d tensors",
                       TD_MAX_SESSION_TENSORS);
    if (!td_is_logged(batch->session))
        return TD_OK;
    size_t most = td_budget_ceiling(job->tenant_budget) / 2 / TD_IMPORT_BYTES_OF_A_TENSOR;
    if ((size_t)tensors > most && batch->tensors > 0) /* what one write can add, an import can */
        return td_fail(&job->error, TD_OUT_OF_MEMORY,
                       "with this little memory, a session of more than %zu tensors could not be "
                       "exported and imported",
                       most);
    int64_t growth = self->added_bytes + self->added_tensors * TD_DISK_BYTES_OF_A_NAME;
    if (growth <= 0 || td_disk_quota_limit(job->disk_quota) == 0)
        return TD_OK;
    td_db_handle handle = td_handle_for(batch->store, job);
    TD_TRY(td_quota_reserve(&handle, growth));
    batch->reserved += growth;
    return TD_OK;
}

static td_status prepare(program_write *self)
{
    td_outcome *outcome = self->run->outcome;
    td_job *job = self->run->job;
    size_t count = outcome->stored_count + outcome->deleted_count;
    if (!(self->writes = td_job_alloc(job, count, sizeof *self->writes)))
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        pending_write *write = &self->writes[self->count++];
        td_descriptor *stored = i < outcome->stored_count ? &outcome->stored[i] : NULL;
        const char *name = stored ? stored->name : outcome->deleted[i - outcome->stored_count];
        write->old = stored_in(td_execution_replaced(self->execution, i));
        TD_TRY(td_batch_place(self->batch, job, name, write->old, &write->staged));
        if (stored)
            TD_TRY(make_version(self, stored, write));
        self->added_tensors += (write->made != NULL) - (write->old != NULL);
        self->added_bytes -= write->old ? td_row_bytes(&write->old->row) : 0;
        if (stored &&
            !td_checked_add(self->added_bytes, td_row_bytes(&write->made->row), &self->added_bytes))
            return td_fail(&job->error, TD_OUT_OF_MEMORY, "its results are too large to store");
    }
    return check_limits(self);
}

/* After the run: saving large tensors. */

/* A change that fills its chunks is written as chunks, unless that would fold other patches. */
static bool suits_patch(const td_session *session, const td_tensor_row *old,
                        const td_change *change)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < change->range_count; i++)
        bytes += change->ranges[i].count + BYTES_OF_A_RUN;
    bool fills_chunks = bytes >= (int64_t)change->range_count * TD_CHUNK_BYTES;
    return bytes <= td_min(LARGEST_PATCH, td_row_bytes(old) / 2) &&
           !(fills_chunks && old->storage.patch_count == 0) &&
           old->storage.patch_bytes + bytes <= 2 * td_patch_limit(session, old);
}

static td_status save_patch(program_write *self, const td_written *written, pending_write *write)
{
    td_job *job = self->run->job;
    td_storage *storage = &write->made->row.storage;
    *storage = write->old->row.storage;
    td_chunk_map_retain(storage->map);
    if (written->change.range_count == 0)
        return TD_OK;
    TD_TRY(td_patch_log_fit(&storage->map->patches, job, td_tensor_bytes(&written->tensor)));
    TD_TRY(td_patch_make(job, &written->tensor, written->change.ranges, written->change.range_count,
                         &write->patch));
    td_note_patch(storage, write->patch->body, write->patch->size);
    return TD_OK;
}

static td_chunk_map *take_upload(program_write *self, const td_tensor *tensor)
{
    const td_saved_upload *found = tensor->buffer ? self->next_upload : NULL;
    while (found && found->buffer != tensor->buffer)
        found = found->next;
    if (!found)
        return td_spooled_chunks(tensor);
    self->next_upload = found->next;
    return found->map;
}

/* Each tensor needs a map of its own, since that has its patches. This shares the chunks. */
static td_status save_large(program_write *self, const td_written *written, pending_write *write)
{
    const td_stored *base = stored_in(written->change.base);
    td_job *job = self->run->job;
    bool is_update = base && base == write->old && !base->row.storage.is_spilled;
    if (is_update && suits_patch(self->batch->session, &base->row, &written->change))
        return save_patch(self, written, write);

    td_chunk_map *upload = base ? NULL : take_upload(self, &written->tensor);
    if (!upload && !self->leads && !job->irrevocable)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the write is too large to share a commit");
    td_save save = {&written->tensor,
                    base     ? &base->row.storage
                    : upload ? &(td_storage){.map = upload}
                             : NULL,
                    written->change.ranges, written->change.range_count};
    td_storage *storage = &write->made->row.storage;
    TD_TRY(td_save_chunks(self->batch->store, job, &save, &storage->map));
    storage->map_id = storage->map->id;
    return TD_OK;
}

static td_status save(program_write *self, size_t number)
{
    pending_write *write = &self->writes[number];
    td_written written;
    TD_TRY(td_execution_written(self->execution, number, &written));
    if (written.tensor.buffer)
        write->made->buffer = td_buffer_retain(written.tensor.buffer);
    if (!td_is_logged(self->batch->session))
        return TD_OK;
    if (written.change.base && write->old)
        write->made->read_bytes = write->old->read_bytes;
    if (td_tensor_bytes(&written.tensor) >= TD_SMALLEST_CHUNKED)
        return save_large(self, &written, write);
    write->elements = written.tensor.backing; /* a spool's, since no value this small is streamed */
    return TD_OK;
}

static td_status compute(program_write *self)
{
    TD_TRY(prepare(self));
    TD_TRY(td_execution_run(self->execution));
    for (size_t i = 0; i < self->run->outcome->stored_count; i++)
        TD_TRY(save(self, i));
    return TD_OK;
}

/* Staging, or giving up. */

static void stage(td_batch *batch, pending_write *write)
{
    td_staged *staged = write->staged;
    const td_storage *storage = write->made ? &write->made->row.storage : &(td_storage){0};
    if (!staged->stored || staged->stored->row.storage.map != storage->map)
        staged->first_patch = NULL;
    if (write->patch &&
        td_patch_log_add(&storage->map->patches, write->patch, storage->patch_count)) {
        staged->first_patch = staged->first_patch ? staged->first_patch : write->patch;
        batch->row_bytes += (int64_t)write->patch->size;
    } else if (write->patch) {
        td_patch_free(write->patch);
        batch->spoiled = td_fail(&batch->job.error, TD_STORE_UNAVAILABLE,
                                 "the database's history changed during the write");
    }
    batch->row_bytes += write->made && !storage->map ? td_row_bytes(&write->made->row) : 0;
    batch->is_closed |= write->elements != NULL; /* later writes could not read it */
    td_stored_release(staged->stored);
    staged->stored = write->made;
    staged->elements = write->elements;
    staged->is_set = true;
}

static void give_up(td_session *session, pending_write *write)
{
    if (write->made && write->made->is_reserved) {
        pthread_mutex_lock(&session->lock);
        td_cache_remove(session, write->made);
        pthread_mutex_unlock(&session->lock);
    }
    td_patch_free(write->patch);
    td_stored_release(write->made);
}

static td_status run_in_view(program_write *self, td_session_view *view, double max_cost)
{
    td_batch *batch = self->batch;
    td_run *run = self->run;
    td_execution_options options = {batch->session->device, &view->catalog, max_cost,
                                    run->streams_large};
    td_status status =
        td_execution_begin(run->job, &options, run->program, run->outcome, &self->execution);
    if (status == TD_OK) {
        status = compute(self);
        run->streams_results = td_execution_end(self->execution, status == TD_OK);
    }
    td_view_settle_claims(view, run->job->irrevocable, status == TD_OK);
    for (size_t i = 0; i < self->count; i++) {
        if (status == TD_OK)
            stage(batch, &self->writes[i]);
        else
            give_up(batch->session, &self->writes[i]);
    }
    TD_TRY(status);
    batch->tensors += self->added_tensors;
    batch->bytes += self->added_bytes;
    return TD_OK;
}

td_status td_stage_write(td_batch *batch, td_run *run, double max_cost, bool leads)
{
    td_session_view *view = NULL;
    TD_TRY(td_view_new(batch->store, run->job, batch->session, &view));
    view->batch = batch;
    view->is_short_of_memory = run->is_short_of_memory;
    run->streams_results = false;
    program_write self = {batch, run, leads, .next_upload = run->uploads};
    td_status status = run_in_view(&self, view, max_cost);
    run->could_save_memory |= td_view_could_save_memory(view);
    td_view_end(view, run->streams_results);
    return status;
}
