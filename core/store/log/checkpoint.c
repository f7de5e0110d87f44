#include "core/store/log/checkpoint.h"

#include "core/base/wait.h"
#include "core/store/log/codec.h"
#include "core/store/log/load.h"

#include <stdlib.h>

enum { SPARE_BYTES = 1 << 20, TENSOR_ROW_BYTES = 64, PACE_SLICE_NS = 20000000 };

/* Scheduling. */

/* Checkpoint once replay would take 1 s longer than reading the tensors. */
static int64_t replay_limit_ns(const td_head *head)
{
    return TD_SECOND_NS + head->bytes / 2 + head->tensors * 5000;
}

static int64_t live_bytes(const td_head *head)
{
    return head->bytes + head->tensors * TENSOR_ROW_BYTES;
}

static bool is_due(const td_head *head, int lateness)
{
    return head->batches > head->checkpoint &&
           (head->replay_ns > replay_limit_ns(head) + lateness * TD_SECOND_NS ||
            head->stored_bytes >
                (2 + lateness) * (live_bytes(head) + SPARE_BYTES * (1 + 8 * lateness)));
}

void td_queue_checkpoint(td_store *store, td_session *session)
{
    if (session->awaits_checkpoint || td_now_ns() < session->retry_checkpoint_ns)
        return;
    session->awaits_checkpoint = true;
    session->retry_checkpoint_ns = 0;
    td_session_retain(session);
    STAILQ_INSERT_TAIL(&store->checkpoints, session, checkpoint_link);
    pthread_cond_signal(&store->work_arrived);
}

void td_consider_checkpoint(td_store *store, td_session *session)
{
    if (!is_due(&session->head, 0))
        return;
    pthread_mutex_lock(&store->lock);
    td_queue_checkpoint(store, session);
    session->far_behind = session->awaits_checkpoint && is_due(&session->head, 2);
    pthread_mutex_unlock(&store->lock);
}

void td_throttle_writer(td_store *store, td_session *session, const td_job *job)
{
    if (!session->far_behind)
        return;
    int64_t until_ns = td_now_ns() / 2 + job->deadline_ns / 2;
    pthread_mutex_lock(&store->lock);
    while (session->far_behind && td_now_ns() < until_ns && !td_job_should_stop(job))
        td_wait_at_most(&store->checkpoint_ended, &store->lock, PACE_SLICE_NS);
    pthread_mutex_unlock(&store->lock);
}

bool td_defer_checkpoint(td_store *store, const td_budget *budget)
{
    enum { DIRECTORY_AND_QUEUE = 2 };
    td_session *last = NULL;
    pthread_mutex_lock(&store->lock);
    td_session *session = STAILQ_FIRST(&store->checkpoints); /* skipped: it may be running */
    while (session && (session = STAILQ_NEXT(session, checkpoint_link))) {
        if (session->references <= DIRECTORY_AND_QUEUE && !session->far_behind &&
            (budget ? session->budget == budget : !session->contents.device->space))
            last = session;
    }
    if (last) {
        STAILQ_REMOVE(&store->checkpoints, last, td_session, checkpoint_link);
        last->awaits_checkpoint = false;
    }
    pthread_mutex_unlock(&store->lock);
    td_session_release(last);
    return last;
}

bool td_await_checkpoint(td_store *store, td_job *job, int64_t ended)
{
    pthread_mutex_lock(&store->lock);
    while (!STAILQ_EMPTY(&store->checkpoints) && store->checkpoints_ended == ended &&
           !td_job_should_stop(job))
        td_wait_at_most(&store->checkpoint_ended, &store->lock, PACE_SLICE_NS);
    pthread_mutex_unlock(&store->lock);
    return store->checkpoints_ended != ended;
}

/* Taking a snapshot. */

/* A tensor that has changed, or that may share its buffer with one that has. */
typedef struct snapshot_entry {
    const char *name;
    td_tensor tensor; /* holds a reference until its elements are saved */
    int64_t number;
    td_blob blob;
    bool needs_row;
} snapshot_entry;

typedef struct checkpoint {
    td_store *store;
    td_session *session;
    td_job *job;
    td_head head;     /* the state that it saves */
    int64_t *numbers; /* of every tensor, sorted */
    size_t count;
    snapshot_entry *entries;
    size_t entry_count;
    int64_t changed_bytes;
    td_pending_blob *blobs;
    td_status status;
} checkpoint;

static void add_to_snapshot(void *entry, void *context)
{
    const td_stored *stored = entry;
    const td_tensor *tensor = &stored->entry.tensor;
    checkpoint *work = context;
    work->numbers[work->count++] = stored->number;
    bool changed = stored->number > work->head.checkpoint_writes;
    if ((!changed && td_buffer_references(tensor->buffer) == 1) || work->status != TD_OK)
        return;
    const char *name = td_job_copy_text(work->job, stored->name, strlen(stored->name));
    work->status = name ? TD_OK : TD_OUT_OF_MEMORY;
    work->entries[work->entry_count++] =
        (snapshot_entry){name, *tensor, stored->number, stored->blob, changed};
    work->changed_bytes += changed && !stored->blob.id ? td_tensor_bytes(tensor) : 0;
    td_buffer_retain(tensor->buffer);
}

/* Needs the session's lock. Takes no snapshot if another replica has made the checkpoint. */
static td_status take_snapshot(checkpoint *work, bool forced)
{
    td_session *session = work->session;
    bool wanted =
        forced ? session->head.batches > session->head.checkpoint : is_due(&session->head, 0);
    if (!session->loaded || !wanted)
        return TD_OK;
    size_t count = session->contents.tensors.count;
    work->numbers = td_job_alloc(work->job, count, sizeof *work->numbers);
    work->entries = td_job_alloc(work->job, count, sizeof *work->entries);
    if (!work->numbers || !work->entries)
        return TD_OUT_OF_MEMORY;
    work->head = session->head;
    td_table_visit(&session->contents.tensors, add_to_snapshot, work);
    return work->status;
}

/* Whether writers could copy all that is being saved, and leave twice as much memory free. */
static bool has_room_for_copies(const checkpoint *work)
{
    td_heap_usage usage = td_heap_measure(work->store->options.heap);
    return !work->session->contents.device->space &&
           (size_t)work->changed_bytes <= (usage.limit - usage.live) / 3;
}

static int compare_numbers(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* Groups tensors by buffer. Within a group, any that already has a blob comes first. */
static int compare_buffers(const void *a, const void *b)
{
    const snapshot_entry *first = a;
    const snapshot_entry *second = b;
    int64_t addresses[] = {(intptr_t)first->tensor.buffer, (intptr_t)second->tensor.buffer};
    int order = compare_numbers(&addresses[0], &addresses[1]);
    return order ? order : compare_numbers(&second->blob.id, &first->blob.id);
}

static void release_elements(snapshot_entry *entry)
{
    td_buffer_release(entry->tensor.buffer);
    entry->tensor.buffer = NULL;
}

/*
 * Tensors that share a buffer must name one blob, or the session would need more memory to load
 * than it had. So if one of them has changed, all their rows are written.
 */
static td_status save_sharers(checkpoint *work, snapshot_entry *sharers, size_t count)
{
    bool changed = false;
    for (size_t i = 0; i < count; i++)
        changed |= sharers[i].needs_row;
    int64_t bytes = td_tensor_bytes(&sharers->tensor);
    td_blob blob = sharers->blob;
    if (changed && !blob.id && bytes * (int64_t)count >= TD_SMALLEST_BLOB) {
        TD_TRY(td_blob_save(&(td_db_handle){work->store->db, work->job}, work->store->replica,
                            sharers->tensor.buffer, bytes, &work->blobs));
        work->blobs->used = true;
        blob = work->blobs->blob;
    }
    for (size_t i = 0; i < count; i++) {
        sharers[i].needs_row = changed;
        sharers[i].blob = blob;
        if (blob.id || !changed)
            release_elements(&sharers[i]);
    }
    return TD_OK;
}

static td_status save_blobs(checkpoint *work)
{
    if (work->entry_count > 0)
        qsort(work->entries, work->entry_count, sizeof *work->entries, compare_buffers);
    for (size_t first = 0, end = 0; first < work->entry_count; first = end) {
        while (end < work->entry_count &&
               work->entries[end].tensor.buffer == work->entries[first].tensor.buffer)
            end++;
        TD_TRY(save_sharers(work, &work->entries[first], end - first));
    }
    return TD_OK;
}

/* Committing. */

typedef struct stale_rows {
    const checkpoint *work;
    int64_t *numbers;
    size_t count;
} stale_rows;

static td_status note_if_stale(void *context, const td_field *row)
{
    stale_rows *stale = context;
    if (stale->count < TD_MAX_SESSION_TENSORS &&
        !bsearch(&row->number, stale->work->numbers, stale->work->count, sizeof(int64_t),
                 compare_numbers))
        stale->numbers[stale->count++] = row->number;
    return TD_OK;
}

static td_status delete_stale_rows(checkpoint *work, td_db_handle *handle)
{
    td_block room;
    TD_TRY(td_block_new(work->job->budget, TD_MAX_SESSION_TENSORS * sizeof(int64_t), &room,
                        &work->job->error));
    stale_rows stale = {work, room.data};
    td_status status = td_db_run(
        handle, &(td_statement){TD_SQL_LIST_VERSIONS, {{work->head.id}}, note_if_stale, &stale});
    for (size_t i = 0; status == TD_OK && i < stale.count; i++)
        status = td_db_run(
            handle, &(td_statement){TD_SQL_DELETE_TENSOR, {{work->head.id}, {stale.numbers[i]}}});
    td_block_free(&room);
    return status;
}

static td_status write_row(checkpoint *work, td_db_handle *handle, const snapshot_entry *entry)
{
    uint8_t row[TD_SMALLEST_BLOB + 2 * TD_KEY_SIZE];
    td_encoder out = {row, TD_SEAL_BYTES};
    td_put_name(&out, entry->name);
    td_put_dtype(&out, entry->tensor.dtype);
    td_put_shape(&out, &entry->tensor.shape);
    TD_TRY(td_put_payload(&out, work->job, entry->tensor.buffer, td_tensor_bytes(&entry->tensor),
                          entry->blob));
    td_seal(row, out.size, work->head.id, entry->number);

    TD_TRY(td_db_run(
        handle,
        &(td_statement){
            TD_SQL_ADD_TENSOR,
            {{work->head.id}, {entry->number}, {entry->blob.id}, td_bytes_field(row, out.size)}}));
    if (!entry->blob.id)
        return TD_OK;
    return td_blob_claim(handle, work->store->replica, entry->blob.id, work->head.id,
                         work->head.batches);
}

static td_status replace_rows(td_db_handle *handle, void *context)
{
    checkpoint *work = context;
    const td_head *head = &work->head;
    td_statement advance = {TD_SQL_ADVANCE_CHECKPOINT,
                            {{head->id},
                             {head->checkpoint},
                             {head->batches},
                             {head->writes},
                             {head->stored_bytes - live_bytes(head)},
                             {head->replay_ns}}};
    TD_TRY(td_db_run(handle, &advance));
    if (advance.rows == 0)
        return td_fail(&work->job->error, TD_SESSION_NOT_FOUND,
                       "it was deleted, or another replica came first");

    TD_TRY(delete_stale_rows(work, handle));
    for (size_t i = 0; i < work->entry_count; i++) {
        if (work->entries[i].needs_row)
            TD_TRY(write_row(work, handle, &work->entries[i]));
    }
    TD_TRY(
        td_db_run(handle, &(td_statement){TD_SQL_DELETE_BATCHES, {{head->id}, {head->batches}}}));
    return td_db_run(handle, &(td_statement){TD_SQL_RELEASE_BLOBS, {{head->id}, {head->batches}}});
}

/* The lock excludes loads, which could otherwise be reading the blob files that this releases. */
static td_status commit(checkpoint *work)
{
    qsort(work->numbers, work->count, sizeof *work->numbers, compare_numbers);
    TD_TRY(td_lock(&work->session->lock, false, work->job));
    td_status status =
        td_db_change(&(td_db_handle){work->store->db, work->job}, replace_rows, work);
    pthread_rwlock_unlock(&work->session->lock);
    return status;
}

static void forget_blob(void *entry, void *context)
{
    (void)context;
    ((td_stored *)entry)->blob = (td_blob){0};
}

/* Another replica's checkpoint may have released a blob that a tensor here still names. */
static void forget_blobs(td_session *session)
{
    pthread_rwlock_wrlock(&session->lock);
    td_table_visit(&session->contents.tensors, forget_blob, NULL);
    pthread_rwlock_unlock(&session->lock);
}

static td_status save(checkpoint *work, bool forced)
{
    td_session *session = work->session;
    TD_TRY(td_lock(&session->lock, true, work->job));
    td_status status = td_catch_up(session, work->store->db, work->job);
    pthread_rwlock_unlock(&session->lock);
    TD_TRY(status);

    TD_TRY(td_lock(&session->lock, false, work->job));
    status = take_snapshot(work, forced);
    bool keeps_writers_out = !has_room_for_copies(work);
    if (!keeps_writers_out)
        pthread_rwlock_unlock(&session->lock);
    if (status == TD_OK)
        status = save_blobs(work);
    if (keeps_writers_out)
        pthread_rwlock_unlock(&session->lock);
    return status;
}

td_status td_make_checkpoint(td_store *store, td_session *session, td_job *job, bool forced,
                             bool *made)
{
    checkpoint work = {store, session, job};
    td_status status = save(&work, forced);
    if (status == TD_OK && work.head.id)
        status = commit(&work);
    for (size_t i = 0; i < work.entry_count; i++)
        release_elements(&work.entries[i]);
    td_blobs_abandon_unclaimed(store->db, job->budget, work.blobs, status == TD_OK);
    if (status == TD_STORE_UNAVAILABLE && td_db_is_shared(store->db))
        forget_blobs(session);
    *made = status == TD_OK && work.head.id;
    return status;
}
