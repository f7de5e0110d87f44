#include "core/store/session/checkpoint.h"

#include "core/base/checked.h"
#include "core/base/wait.h"
#include "core/store/session/batch.h"
#include "core/store/session/view.h"
#include "core/store/tensor/save.h"

#include <stdlib.h>

typedef struct td_checkpoint {
    td_session *session; /* a reference */
    STAILQ_ENTRY(td_checkpoint) link;
    char name[];
} td_checkpoint;

int64_t td_patch_limit(const td_session *session, const td_tensor_row *row)
{
    enum { SHARE_OF_TENSOR = 8, SHARE_OF_MEMORY = 16, LEAST = 64 << 10 };
    int64_t of_memory = (int64_t)(td_budget_ceiling(session->budget) / SHARE_OF_MEMORY);
    return td_max(td_min(td_row_bytes(row) / SHARE_OF_TENSOR, of_memory), LEAST);
}

/* Making one. */

/* The same version on the folded map, with copies of the patches that it does not include. */
static td_status rebase(td_job *job, const td_stored *current, int64_t folded_count,
                        td_chunk_map *folded, td_staged *staged)
{
    const td_storage *old = &current->row.storage;
    int64_t size = td_row_bytes(&current->row);
    TD_TRY(td_stored_new(job, current->name, &current->row, &staged->stored));
    td_storage *storage = &staged->stored->row.storage;
    *storage = (td_storage){folded->id, .map = td_chunk_map_retain(folded)};
    TD_TRY(td_patch_log_fit(&folded->patches, job, size));
    const td_patch *later = td_patch_log_find(&old->map->patches, folded_count + 1);
    for (; later && later->number <= old->patch_count; later = later->next) {
        td_patch *copy = NULL;
        TD_TRY(td_patch_copy(job, later->body, later->size, size, &copy));
        td_note_patch(storage, copy->body, copy->size);
        td_patch_log_add(&folded->patches, copy, storage->patch_count);
    }
    staged->first_patch = folded->patches.first;
    return TD_OK;
}

/* Whether `current` is `saved` with more patches, all of them in memory. */
static bool follows(const td_storage *current, const td_storage *saved)
{
    if (current->map_id != saved->map_id || current->patch_count < saved->patch_count)
        return false;
    td_storage so_far = *saved;
    const td_patch *later = td_patch_log_find(&current->map->patches, saved->patch_count + 1);
    for (; later && later->number <= current->patch_count; later = later->next)
        td_note_patch(&so_far, later->body, later->size);
    return so_far.checksum == current->checksum;
}

static td_status stage(td_batch *batch, td_job *job, const td_stored *saved, td_chunk_map *folded,
                       td_pin *pin)
{
    td_db_handle handle = {batch->store->db, job, batch->handle.held};
    TD_TRY(td_pin_as_of(pin, &handle, batch->head.stamp, saved->name, TD_PIN_WRITER));
    const td_stored *current = pin->stored;
    if (!current || !follows(&current->row.storage, &saved->row.storage))
        return TD_OK; /* a write or another replica came first */
    td_staged *staged = NULL;
    TD_TRY(td_batch_place(batch, job, saved->name, current, &staged));
    TD_TRY(rebase(job, current, saved->row.storage.patch_count, folded, staged));
    if (pin->entry.tensor.buffer)
        staged->stored->buffer = td_buffer_retain(pin->entry.tensor.buffer);
    staged->is_set = true;
    return TD_OK;
}

static td_status commit(td_job *job, const td_pin *saved, td_chunk_map *folded)
{
    td_batch batch;
    td_pin current = {.store = saved->store, .session = saved->session};
    TD_TRY(td_batch_open(&batch, saved->store, saved->session, job));
    td_status status = stage(&batch, job, saved->stored, folded, &current);
    td_pin_release(&current);
    td_status committed = td_batch_commit(&batch);
    if (status == TD_OK && committed != TD_OK)
        job->error = batch.job.error;
    return status == TD_OK ? committed : status;
}

static td_status pin_latest(td_job *job, const char *name, td_pin *pin)
{
    td_db_handle handle = {pin->store->db, job};
    td_head head;
    TD_TRY(td_begin_snapshot(&handle, pin->session, &head));
    return td_end_snapshot(&handle, td_pin_as_of(pin, &handle, head.stamp, name, TD_PIN_CHUNKS));
}

static td_status fold(td_job *job, const td_pin *pin)
{
    td_chunk_map *folded = NULL;
    TD_TRY(td_save_chunks(pin->store, job,
                          &(td_save){&pin->entry.tensor, &pin->stored->row.storage}, &folded));
    TD_TRY(td_chunk_map_give_to_job(job, folded));
    return commit(job, pin, folded);
}

/* Returns whether it failed. */
static bool make_checkpoint(td_store *store, td_job *job, const td_checkpoint *work)
{
    int64_t began_ns = td_now_ns();
    td_pin pin = {.store = store, .session = work->session};
    td_status status = pin_latest(job, work->name, &pin);
    bool is_due =
        status == TD_OK && pin.stored && td_needs_checkpoint(work->session, &pin.stored->row);
    if (is_due)
        status = fold(job, &pin);
    td_pin_release(&pin);
    bool failed = status != TD_OK && status != TD_SESSION_NOT_FOUND && status != TD_CANCELLED;
    if (is_due || failed)
        td_count_store_op(&store->activity, TD_CHECKPOINT, began_ns, failed ? status : TD_OK);
    if (failed)
        td_logger_write(&store->logger, TD_STORE_ERROR,
                        "cannot checkpoint a tensor of session %s: %s",
                        td_name_in_key(work->session->key), job->error.detail);
    return failed;
}

/* The queue. Its first is in progress. One that fails is requeued by the tensor's next write. */

void td_queue_checkpoint(td_store *store, td_session *session, const char *name)
{
    size_t name_size = strlen(name) + 1;
    pthread_mutex_lock(&store->lock);
    td_checkpoint *work = STAILQ_FIRST(&store->checkpoints);
    while (work && (work->session != session || strcmp(work->name, name) != 0))
        work = STAILQ_NEXT(work, link);
    if (!work && !store->closing && (work = malloc(sizeof *work + name_size))) {
        work->session = td_session_retain(session);
        memcpy(work->name, name, name_size);
        STAILQ_INSERT_TAIL(&store->checkpoints, work, link);
        pthread_cond_signal(&store->checkpoint_queued);
    }
    pthread_mutex_unlock(&store->lock);
}

/* Call with the store's lock held. It is released meanwhile. */
static void work_on_first(td_store *store)
{
    td_checkpoint *work = STAILQ_FIRST(&store->checkpoints);
    td_job job;
    td_job_init(&job, "", work->session->budget);
    store->jobs[TD_CHECKPOINTER] = &job;
    bool is_wanted = !store->closing;
    pthread_mutex_unlock(&store->lock);
    bool failed = is_wanted && make_checkpoint(store, &job, work);
    td_job_finish(&job);

    pthread_mutex_lock(&store->lock);
    store->jobs[TD_CHECKPOINTER] = NULL;
    if (failed && !store->closing)
        td_wait_at_most(&store->closing_began, &store->lock, TD_SECOND_NS);
    STAILQ_REMOVE_HEAD(&store->checkpoints, link);
    td_session_release(work->session);
    free(work);
}

void *td_run_checkpoints(void *argument)
{
    td_store *store = argument;
    pthread_mutex_lock(&store->lock);
    while (!store->closing || !STAILQ_EMPTY(&store->checkpoints)) {
        if (STAILQ_EMPTY(&store->checkpoints))
            pthread_cond_wait(&store->checkpoint_queued, &store->lock);
        else
            work_on_first(store);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}
