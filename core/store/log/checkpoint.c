#include "core/store/log/checkpoint.h"

#include "core/base/wait.h"
#include "core/store/log/codec.h"
#include "core/store/log/load.h"

#include <stdlib.h>

enum { SPARE_BYTES = 1 << 20, TENSOR_ROW_BYTES = 64, PACE_SLICE_NS = 20000000 };

/* When. */

/* A second, and about as long again as loading the tensors takes anyway. */
static int64_t replay_allowance_ns(const td_head *head)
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
           (head->replay_ns > replay_allowance_ns(head) + lateness * TD_SECOND_NS ||
            head->stored_bytes >
                (2 + lateness) * (live_bytes(head) + SPARE_BYTES * (1 + 8 * lateness)));
}

void td_consider_checkpoint(td_store *store, td_session *session)
{
    if (!is_due(&session->head, 0))
        return;
    pthread_mutex_lock(&store->lock);
    if (!session->awaits_checkpoint && td_now_ns() >= session->next_checkpoint_ns) {
        session->awaits_checkpoint = true;
        td_session_retain(session);
        STAILQ_INSERT_TAIL(&store->checkpoints, session, checkpoint_link);
        pthread_cond_signal(&store->work_arrived);
    }
    session->far_behind = session->awaits_checkpoint && is_due(&session->head, 2);
    pthread_mutex_unlock(&store->lock);
}

void td_pace_writer(td_store *store, td_session *session, const td_job *job)
{
    if (!session->far_behind)
        return;
    int64_t until_ns = td_now_ns() / 2 + job->deadline_ns / 2;
    pthread_mutex_lock(&store->lock);
    while (session->far_behind && td_now_ns() < until_ns && !td_job_should_stop(job))
        td_wait_at_most(&store->checkpoint_ended, &store->lock, PACE_SLICE_NS);
    pthread_mutex_unlock(&store->lock);
}

bool td_await_checkpoint(td_store *store, td_job *job)
{
    pthread_mutex_lock(&store->lock);
    int64_t ended = store->checkpoints_ended;
    bool waits = !STAILQ_EMPTY(&store->checkpoints);
    while (waits && store->checkpoints_ended == ended && !td_job_should_stop(job))
        td_wait_at_most(&store->checkpoint_ended, &store->lock, PACE_SLICE_NS);
    pthread_mutex_unlock(&store->lock);
    return waits;
}

/* What. */

typedef struct changed_tensor {
    const char *name;
    td_tensor tensor; /* holds a reference until it is saved */
    int64_t number;
    td_blob blob;
    td_field row;
} changed_tensor;

typedef struct checkpoint {
    td_store *store;
    td_session *session;
    td_job *job;
    td_head head;     /* that it is of */
    int64_t *numbers; /* of every tensor, sorted */
    size_t count;
    changed_tensor *changed;
    size_t changed_count;
    td_pending_blob *blobs;
    td_status status;
} checkpoint;

static void note_tensor(void *entry, void *context)
{
    const td_stored *stored = entry;
    checkpoint *work = context;
    work->numbers[work->count++] = stored->number;
    if (stored->number <= work->head.checkpoint_writes || work->status != TD_OK)
        return;
    const char *name = td_job_copy_text(work->job, stored->name, strlen(stored->name));
    work->status = name ? TD_OK : TD_OUT_OF_MEMORY;
    work->changed[work->changed_count++] =
        (changed_tensor){name, stored->entry.tensor, stored->number, stored->blob};
    td_buffer_retain(stored->entry.tensor.buffer);
}

/* With the session locked for writing. Notes nothing if another replica has done the work. */
static td_status take_snapshot(checkpoint *work, bool forced)
{
    td_session *session = work->session;
    TD_TRY(td_catch_up(session, work->store->db, work->job));
    if (!is_due(&session->head, 0) && !(forced && session->head.batches > session->head.checkpoint))
        return TD_OK;
    size_t count = session->contents.tensors.count;
    work->numbers = td_job_alloc(work->job, count, sizeof *work->numbers);
    work->changed = td_job_alloc(work->job, count, sizeof *work->changed);
    if (!work->numbers || !work->changed)
        return TD_OUT_OF_MEMORY;
    work->head = session->head;
    td_table_visit(&session->contents.tensors, note_tensor, work);
    return work->status;
}

static int compare_numbers(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* Those that share a buffer come together, led by any that has a blob already. */
static int compare_buffers(const void *a, const void *b)
{
    const changed_tensor *first = a;
    const changed_tensor *second = b;
    int64_t addresses[] = {(intptr_t)first->tensor.buffer, (intptr_t)second->tensor.buffer};
    int order = compare_numbers(&addresses[0], &addresses[1]);
    return order ? order : compare_numbers(&second->blob.id, &first->blob.id);
}

static td_status put_row(checkpoint *work, const changed_tensor *changed, td_encoder *out)
{
    td_put_name(out, changed->name);
    td_put_dtype(out, changed->tensor.dtype);
    td_put_shape(out, &changed->tensor.shape);
    return td_put_payload(out, work->job, changed->tensor.buffer, td_tensor_bytes(&changed->tensor),
                          changed->blob);
}

static td_status save_tensor(checkpoint *work, changed_tensor *changed)
{
    int64_t bytes = td_tensor_bytes(&changed->tensor);
    if (!changed->blob.id && bytes >= TD_SMALLEST_BLOB) {
        TD_TRY(td_blob_save(&(td_link){work->store->db, work->job}, work->store->replica,
                            changed->tensor.buffer, bytes, &work->blobs));
        work->blobs->used = true;
        changed->blob = work->blobs->blob;
    }
    td_encoder out = {NULL, TD_SEAL_BYTES};
    TD_TRY(put_row(work, changed, &out));
    out = (td_encoder){td_job_alloc(work->job, out.size, 1), TD_SEAL_BYTES};
    if (!out.data)
        return TD_OUT_OF_MEMORY;
    TD_TRY(put_row(work, changed, &out));
    td_seal(out.data, out.size, work->head.id, changed->number);
    changed->row = td_bytes_field(out.data, out.size);
    return TD_OK;
}

/* Releases every reference, whatever `status` is or becomes. */
static td_status save_tensors(checkpoint *work, td_status status)
{
    if (work->changed_count > 0)
        qsort(work->changed, work->changed_count, sizeof *work->changed, compare_buffers);
    for (size_t i = 0; i < work->changed_count; i++) {
        changed_tensor *changed = &work->changed[i];
        if (status == TD_OK)
            status = save_tensor(work, changed);
        if (i + 1 < work->changed_count && changed[1].tensor.buffer == changed->tensor.buffer &&
            td_tensor_bytes(&changed[1].tensor) == td_tensor_bytes(&changed->tensor))
            changed[1].blob = changed->blob;
        td_buffer_release(changed->tensor.buffer);
    }
    return status;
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

static td_status delete_stale_rows(checkpoint *work, td_link *link)
{
    td_block room;
    TD_TRY(td_block_new(work->job->budget, TD_MAX_SESSION_TENSORS * sizeof(int64_t), &room,
                        &work->job->error));
    stale_rows stale = {work, room.data};
    td_status status = td_db_run(
        link, &(td_statement){TD_SQL_LIST_VERSIONS, {{work->head.id}}, note_if_stale, &stale});
    for (size_t i = 0; status == TD_OK && i < stale.count; i++)
        status = td_db_run(
            link, &(td_statement){TD_SQL_DELETE_TENSOR, {{work->head.id}, {stale.numbers[i]}}});
    td_block_free(&room);
    return status;
}

static td_status replace_rows(td_link *link, void *context)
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
    TD_TRY(td_db_run(link, &advance));
    if (advance.rows == 0)
        return td_fail(&work->job->error, TD_SESSION_NOT_FOUND,
                       "it was deleted, or another replica came first");

    TD_TRY(delete_stale_rows(work, link));
    for (const changed_tensor *changed = work->changed;
         changed < work->changed + work->changed_count; changed++) {
        TD_TRY(td_db_run(
            link,
            &(td_statement){TD_SQL_ADD_TENSOR,
                            {{head->id}, {changed->number}, {changed->blob.id}, changed->row}}));
        if (changed->blob.id)
            TD_TRY(td_blob_claim(link, work->store->replica, changed->blob.id, head->id,
                                 head->batches));
    }
    TD_TRY(td_db_run(link, &(td_statement){TD_SQL_DELETE_BATCHES, {{head->id}, {head->batches}}}));
    return td_db_run(link, &(td_statement){TD_SQL_RELEASE_BLOBS, {{head->id}, {head->batches}}});
}

/* The lock keeps out a load, which could otherwise be reading the files that this releases. */
static td_status commit(checkpoint *work)
{
    qsort(work->numbers, work->count, sizeof *work->numbers, compare_numbers);
    TD_TRY(td_lock(&work->session->lock, false, work->job));
    td_status status = td_db_change(&(td_link){work->store->db, work->job}, replace_rows, work);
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

td_status td_make_checkpoint(td_store *store, td_session *session, td_job *job, bool forced)
{
    checkpoint work = {store, session, job};
    TD_TRY(td_lock(&session->lock, true, job));
    td_status status = take_snapshot(&work, forced);
    pthread_rwlock_unlock(&session->lock);

    status = save_tensors(&work, status);
    if (status == TD_OK && work.head.id)
        status = commit(&work);
    td_blobs_settle(store->db, job->budget, work.blobs, status == TD_OK);
    if (status == TD_STORE_UNAVAILABLE && td_db_is_shared(store->db))
        forget_blobs(session);
    return status;
}
