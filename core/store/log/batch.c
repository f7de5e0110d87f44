#include "core/store/log/batch.h"

#include "core/base/wait.h"
#include "core/plan/cost.h"
#include "core/store/log/checkpoint.h"
#include "core/store/log/load.h"
#include "core/store/log/record.h"
#include "core/store/session/idempotency.h"

#include <math.h>

enum {
    BATCH_START = TD_SEAL_BYTES + 1, /* the seal, and the tag of an inline payload */
    LARGEST_INLINE_BATCH = 1 << 20,
    LONGEST_BATCH_NS = 10000000, /* also the cost limit of a write that shares a batch */
};

typedef struct td_batch_member {
    td_commit_hook hook; /* first, so that the hook casts to this struct */
    td_batch *batch;
    td_run *run;
    td_db_handle handle;
    td_record record;
    td_pending_blob *blobs; /* the blobs that its record saved, apart from the run's uploads */
    td_field reply;
    struct td_batch_member *next;
} member;

/* Members. */

static bool was_applied(const member *self)
{
    return self->run->status == TD_OK && !td_is_repeat(self->run->idempotency);
}

static int64_t unsaved_bytes(const member *self)
{
    int64_t bytes = (int64_t)self->record.size + self->record.blob_bytes;
    for (const td_pending_blob *upload = self->run->uploads; upload; upload = upload->next)
        bytes -= upload->blob.size;
    return bytes;
}

static td_status plan_record(td_commit_hook *hook, td_execution *execution,
                             const td_outcome *outcome)
{
    member *self = (member *)hook;
    td_batch *batch = self->batch;
    td_job *job = self->run->job;
    self->record =
        (td_record){&self->handle, batch->store->replica, self->run->uploads, &self->blobs};
    TD_TRY(td_record_plan(&self->record, execution, outcome));
    if (self != batch->first && unsaved_bytes(self) > LARGEST_INLINE_BATCH)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the record is too large to share a commit");
    hook->blobs = td_job_alloc(job, outcome->stored_count, sizeof(td_blob));
    if (!hook->blobs)
        return TD_OUT_OF_MEMORY;
    size_t needed = batch->size + self->record.size;
    if (needed <= batch->body.capacity)
        return TD_OK;
    return td_block_resize(&batch->body, needed + batch->size, &job->error);
}

static td_status write_record(td_commit_hook *hook, const td_outcome *outcome)
{
    member *self = (member *)hook;
    td_batch *batch = self->batch;
    td_status status = td_record_write(&self->record, &batch->session->contents, outcome,
                                       (uint8_t *)batch->body.data + batch->size, hook->blobs);
    if (status != TD_OK && self->run->job->irrevocable) {
        batch->spoiled = status;
        batch->job.error = self->run->job->error;
    }
    TD_TRY(status);
    batch->record_count++;
    batch->size += self->record.size;
    batch->blob_bytes += self->record.blob_bytes;
    batch->replay_ns += self->record.replay_ns;
    self->reply = td_idempotency_render(self->run->idempotency);
    return TD_OK;
}

void td_batch_add(td_batch *batch, td_run *run)
{
    bool leads = !batch->first;
    double max_cost = leads ? INFINITY : (double)LONGEST_BATCH_NS * TD_COST_OF_A_NS;
    member *self = td_job_alloc(run->job, 1, sizeof *self);
    if (!self) {
        run->status = leads ? TD_OUT_OF_MEMORY : TD_WOULD_BLOCK;
        return;
    }
    *self = (member){
        {plan_record, write_record}, batch, run, {batch->handle.db, run->job, batch->handle.held}};
    *(batch->last ? &batch->last->next : &batch->first) = self;
    batch->last = self;
    for (td_pending_blob *upload = run->uploads; upload; upload = upload->next)
        upload->used = false;
    if (td_idempotency_is_new(batch->store, &self->handle, run->idempotency, &run->status))
        run->status = td_contents_run(&batch->session->contents, run->job, run->program, max_cost,
                                      run->outcome, &self->hook);
}

bool td_batch_has_room(const td_batch *batch)
{
    return batch->first && batch->spoiled == TD_OK && batch->size < LARGEST_INLINE_BATCH / 2 &&
           td_now_ns() < batch->closes_ns;
}

/* Opening. */

static td_status lock_row(td_session *session, td_db_handle *handle)
{
    td_head head;
    TD_TRY(td_db_begin(handle, TD_CHANGE));
    td_status status =
        td_fetch_head(handle, (td_statement){TD_SQL_LOCK_HEAD, {{session->contents.id}}}, &head);
    if (status == TD_OK)
        status = td_catch_up_to(session, handle, &head);
    return status == TD_OK ? TD_OK : td_db_end(handle, status);
}

/* Loads the session before locking its row, so that other replicas do not wait for the load. */
static td_status catch_up(td_session *session, td_db_handle *handle)
{
    if (!session->loaded)
        TD_TRY(td_catch_up(session, handle->db, handle->job));
    if (!td_db_is_shared(handle->db))
        return TD_OK;
    for (;;) {
        td_status status = lock_row(session, handle);
        if (status != TD_STORE_BUSY)
            return status;
        TD_TRY(td_job_check(handle->job));
    }
}

td_status td_batch_open(td_batch *batch, td_store *store, td_session *session, td_job *job)
{
    *batch = (td_batch){store, session, .size = BATCH_START};
    TD_TRY(td_lock(&session->lock, true, job));
    td_db_handle handle = {store->db, job};
    td_status status = td_block_new(job->budget, 4096, &batch->body, &job->error);
    if (status == TD_OK)
        status = catch_up(session, &handle);
    if (status != TD_OK) {
        pthread_rwlock_unlock(&session->lock);
        td_block_free(&batch->body);
        return status;
    }
    td_job_init(&batch->job, job->tenant, job->budget);
    batch->handle = (td_db_handle){handle.db, &batch->job, handle.held};
    batch->closes_ns = td_now_ns() + LONGEST_BATCH_NS;
    return TD_OK;
}

/* Committing. */

static td_status claim_blobs(td_batch *batch, const td_pending_blob *pending, int64_t number)
{
    for (; pending; pending = pending->next) {
        if (pending->used)
            TD_TRY(td_blob_claim(&batch->handle, batch->store->replica, pending->blob.id,
                                 batch->session->contents.id, number));
    }
    return TD_OK;
}

/* A large batch is saved as a blob, and its row holds only a reference to that. */
static td_status close_body(td_batch *batch)
{
    td_encoder out = {batch->body.data, TD_SEAL_BYTES};
    if (batch->size <= LARGEST_INLINE_BATCH) {
        td_put_number(&out, TD_PAYLOAD_INLINE);
        return TD_OK;
    }
    td_buffer records = {.block.data = out.data + BATCH_START};
    TD_TRY(td_blob_save(&batch->handle, batch->store->replica, &records,
                        (int64_t)(batch->size - BATCH_START), &batch->body_blob));
    batch->body_blob->used = true;
    batch->blob_bytes += batch->body_blob->blob.size;
    td_put_blob(&out, batch->body_blob->blob);
    batch->size = out.size;
    return TD_OK;
}

/* The head advances only from where this replica last saw it, which fences out a stale replica. */
static td_status append(td_batch *batch, td_head *head)
{
    const td_session *session = batch->session;
    const td_contents *contents = &session->contents;
    TD_TRY(close_body(batch));
    td_seal(batch->body.data, batch->size, contents->id, session->head.batches + 1);
    if (!batch->handle.held)
        TD_TRY(td_db_begin(&batch->handle, TD_CHANGE));
    td_statement advance = {TD_SQL_ADVANCE_HEAD,
                            {{contents->id},
                             {session->head.batches},
                             {contents->writes},
                             {(int64_t)contents->tensors.count},
                             {contents->bytes},
                             {contents->digest},
                             {(int64_t)batch->size + batch->blob_bytes},
                             {batch->replay_ns},
                             {td_extend_chain(session->head.chain, batch->body.data)}}};
    TD_TRY(td_fetch_head(&batch->handle, advance, head));
    if (head->id == 0)
        return td_no_such_session(session->key, &batch->job.error);

    TD_TRY(td_db_run(
        &batch->handle,
        &(td_statement){
            TD_SQL_ADD_BATCH,
            {{contents->id}, {head->batches}, td_bytes_field(batch->body.data, batch->size)}}));
    TD_TRY(claim_blobs(batch, batch->body_blob, head->batches));
    for (const member *each = batch->first; each; each = each->next) {
        if (!was_applied(each))
            continue;
        const td_run *run = each->run;
        TD_TRY(claim_blobs(batch, run->uploads, head->batches));
        TD_TRY(claim_blobs(batch, each->blobs, head->batches));
        TD_TRY(td_idempotency_remember(&batch->handle, run->job->tenant, run->idempotency,
                                       each->reply));
    }
    return TD_OK;
}

/* Touches the session if that is due: while the row was locked, no other request could. */
static void release_row(td_batch *batch)
{
    const td_session *session = batch->session;
    if (batch->handle.held && td_now_ns() >= session->touch_at_ns)
        (void)!td_db_run(&batch->handle,
                         &(td_statement){TD_SQL_TOUCH_SESSION, {{session->contents.id}}});
    (void)!td_db_end(&batch->handle, TD_OK); /* no write depends on this commit */
}

static td_status commit(td_batch *batch)
{
    td_session *session = batch->session;
    if (batch->size == BATCH_START && batch->spoiled == TD_OK) {
        release_row(batch);
        return TD_OK;
    }
    td_head head;
    int64_t began_ns = td_now_ns();
    td_status status = batch->spoiled != TD_OK ? batch->spoiled : append(batch, &head);
    status = td_db_end(&batch->handle, status);
    td_count_store_op(session->activity, TD_COMMIT, began_ns, status);
    td_blobs_abandon_unclaimed(batch->handle.db, batch->job.budget, batch->body_blob,
                               status == TD_OK);
    if (status != TD_OK) {
        td_session_unload(session);
        return status;
    }
    session->activity->committed_writes += batch->record_count;
    td_session_set_head(session, &head);
    td_session_publish(session);
    td_consider_checkpoint(batch->store, session);
    return TD_OK;
}

/*
 * A failure is final only for the leader, which ran first. Any other member may have seen writes
 * that are now undone, or a session that was deleted before it arrived; only a commit rules those
 * out.
 */
static td_status final_status(const td_batch *batch, const member *self, td_status committed)
{
    td_run *run = self->run;
    bool leads = self == batch->first;
    if (run->status != TD_OK && !leads)
        return TD_WOULD_BLOCK;
    if (!was_applied(self) || committed == TD_OK)
        return run->status;
    if (committed != TD_OUTCOME_UNKNOWN && (!leads || self->next))
        return TD_WOULD_BLOCK;
    run->job->error = batch->job.error;
    return committed;
}

void td_batch_commit(td_batch *batch)
{
    td_status committed = commit(batch);
    pthread_rwlock_unlock(&batch->session->lock);
    for (member *each = batch->first; each; each = each->next) {
        td_run *run = each->run;
        run->status = final_status(batch, each, committed);
        if (run->status == TD_WOULD_BLOCK) /* its changes are undone */
            td_job_set_irrevocable(run->job, false);
        td_blobs_abandon_unclaimed(batch->handle.db, run->job->budget, each->blobs,
                                   was_applied(each));
    }
    td_block_free(&batch->body);
    td_job_finish(&batch->job);
}
