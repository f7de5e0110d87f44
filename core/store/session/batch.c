#include "core/store/session/batch.h"

#include "core/base/wait.h"
#include "core/plan/cost.h"
#include "core/store/quota.h"
#include "core/store/session/cache.h"
#include "core/store/session/checkpoint.h"
#include "core/store/session/idempotency.h"
#include "core/store/session/write.h"

#include <math.h>

enum {
    LARGEST_BATCH = 1 << 20,
    LONGEST_BATCH_NS = 10000000, /* also the cost limit of a write that shares a batch */
};

typedef struct td_batch_member {
    td_run *run;
    td_field reply;
    struct td_batch_member *next;
} member;

/* Staging. */

bool td_batch_find(const td_batch *batch, const char *name, td_stored **stored)
{
    const td_staged *staged = td_table_find(&batch->by_name, name);
    *stored = staged ? staged->stored : NULL;
    return staged && staged->is_set;
}

td_status td_batch_place(td_batch *batch, td_job *job, const char *name, const td_stored *old,
                         td_staged **staged)
{
    if ((*staged = td_table_find(&batch->by_name, name)))
        return TD_OK;
    td_staged *made = td_job_alloc(job, 1, sizeof *made);
    if (!made)
        return TD_OUT_OF_MEMORY;
    *made =
        (td_staged){name, .old_map_id = old ? old->row.storage.map_id : 0, .next = batch->staged};
    if (td_is_logged(batch->session))
        TD_TRY(td_table_add(&batch->by_name, made, &job->error));
    *staged = batch->staged = made;
    return TD_OK;
}

/* Members. */

static bool was_applied(const member *self)
{
    return self->run->status == TD_OK && !td_is_repeat(self->run->idempotency);
}

void td_batch_add(td_batch *batch, td_run *run)
{
    bool leads = !batch->first;
    member *self = td_job_alloc(run->job, 1, sizeof *self);
    if (!self) {
        run->status = leads ? TD_OUT_OF_MEMORY : TD_WOULD_BLOCK;
        return;
    }
    self->run = run;
    *(batch->last ? &batch->last->next : &batch->first) = self;
    batch->last = self;

    double max_cost = leads ? td_max_cost_for(run->job, batch->session->device)
                            : (double)LONGEST_BATCH_NS * TD_COST_OF_A_NS;
    run->job->transaction = batch->handle.held;
    td_db_handle handle = td_handle_for(batch->store, run->job);
    if (!td_is_logged(batch->session) ||
        td_idempotency_is_new(batch->store, &handle, run->idempotency, &run->status))
        run->status = td_stage_write(batch, run, max_cost, leads);
    if (was_applied(self) && td_is_logged(batch->session))
        self->reply = td_idempotency_render(run->idempotency);
    if (run->status != TD_OK) /* its changes are undone */
        td_job_set_irrevocable(run->job, false);
    run->job->transaction = NULL;
}

bool td_batch_has_room(const td_batch *batch)
{
    return batch->first && !batch->is_closed && batch->spoiled == TD_OK &&
           batch->row_bytes < LARGEST_BATCH && td_now_ns() < batch->closes_ns;
}

/* Opening. */

static td_status read_head(td_session *session, td_db_handle *handle)
{
    bool is_shared = td_db_is_shared(handle->db);
    int64_t asked_ns = td_now_ns();
    td_head head;
    if (is_shared)
        TD_TRY(td_db_begin(handle, TD_CHANGE));
    td_status status = td_fetch_head(
        handle, (td_statement){is_shared ? TD_SQL_LOCK_HEAD : TD_SQL_READ_HEAD, {{session->id}}},
        &head);
    if (status == TD_OK)
        status = td_check_head(session, &head, &handle->job->error);
    if (status != TD_OK)
        return td_db_end(handle, status);

    /* Nobody else can commit now, so no head that the table has is later than this one. */
    pthread_mutex_lock(&session->lock);
    td_cache_advance(session, &head, asked_ns > session->head_set_ns ? asked_ns : INT64_MAX);
    pthread_mutex_unlock(&session->lock);
    return TD_OK;
}

static td_status catch_up(td_session *session, td_db_handle *handle)
{
    pthread_mutex_lock(&session->lock);
    bool is_sure = !session->is_in_doubt && session->head.commits >= 0;
    pthread_mutex_unlock(&session->lock);
    if (is_sure && !td_db_is_shared(handle->db))
        return TD_OK;
    for (;;) {
        td_status status = read_head(session, handle);
        if (status != TD_STORE_BUSY)
            return status;
        TD_TRY(td_job_check(handle->job));
    }
}

/* Readers that waited for the last batch go first, or a stream of writes could starve them. */
static td_status take_head(td_batch *batch, td_job *job)
{
    td_session *session = batch->session;
    td_status status = TD_OK;
    pthread_mutex_lock(&session->lock);
    while (status == TD_OK && session->waiting_readers > 0)
        status = job->nonblocking ? td_fail(&job->error, TD_WOULD_BLOCK, "readers are waiting")
                                  : td_wait(&session->changed, &session->lock, job);
    batch->head = session->head;
    pthread_mutex_unlock(&session->lock);
    return status;
}

td_status td_batch_open(td_batch *batch, td_store *store, td_session *session, td_job *job)
{
    *batch = (td_batch){store, session};
    TD_TRY(td_lock(&session->write_lock, true, job));
    td_db_handle handle = {store->db, job};
    td_status status = td_is_logged(session) ? catch_up(session, &handle) : TD_OK;
    if (status == TD_OK)
        status = take_head(batch, job);
    if (status != TD_OK) {
        status = td_db_end(&handle, status);
        pthread_rwlock_unlock(&session->write_lock);
        return status;
    }
    batch->tensors = batch->head.tensors;
    batch->bytes = batch->head.bytes;
    if (!td_is_logged(session))
        return TD_OK;
    td_job_init(&batch->job, job->tenant, job->budget);
    batch->job.spare_budget = store->options.budget;
    batch->job.disk_quota = job->disk_quota;
    batch->handle = (td_db_handle){handle.db, &batch->job, handle.held};
    batch->closes_ns = td_now_ns() + LONGEST_BATCH_NS;
    return TD_OK;
}

/* Committing. */

static bool has_writes(const td_batch *batch)
{
    bool any = false;
    for (const td_staged *each = batch->staged; each; each = each->next)
        any |= each->is_set;
    for (const member *each = batch->first; each; each = each->next)
        any |= was_applied(each) && each->run->idempotency;
    return any;
}

static void make_next_head(td_batch *batch, td_head *next)
{
    td_session *session = batch->session;
    next->commits++;
    next->stamp = session->epoch ^ session->next_stamp++;
    td_begin_recent(next, &batch->head);
    for (const td_staged *each = batch->staged; each; each = each->next) {
        if (each->is_set)
            td_add_recent(next, each->name);
    }
    td_end_recent(next, &batch->head);
}

/* The head advances only from where this replica last saw it, which fences out a stale replica. */
static td_status write_rows(td_batch *batch, const td_head *next)
{
    td_db_handle *handle = &batch->handle;
    td_db_queue queue = {handle};
    td_statement advance = {TD_SQL_ADVANCE_HEAD,
                            {{next->id},
                             {batch->head.stamp},
                             {next->commits},
                             {next->stamp},
                             {next->tensors},
                             {next->bytes},
                             td_bytes_field(next->recent, next->recent_size)}};
    if (handle->held) {
        advance.if_no_rows = "the database ended the transaction";
        TD_TRY(td_db_enqueue(&queue, &advance));
    } else {
        TD_TRY(td_db_begin(handle, TD_CHANGE));
        TD_TRY(td_db_run(handle, &advance));
        if (advance.rows == 0)
            return td_no_such_session(batch->session->key, &batch->job.error);
    }
    batch->job.transaction = handle->held;
    TD_TRY(td_write_staged(batch->store, &queue, next->id, batch->staged));
    TD_TRY(td_db_flush(&queue));
    for (const member *each = batch->first; each; each = each->next) {
        if (was_applied(each))
            TD_TRY(td_idempotency_remember(handle, each->run->job->tenant, each->run->idempotency,
                                           each->reply));
    }
    return TD_OK;
}

/* Touches the session if that is due: while the row was locked, no other request could. */
static void release_row(td_batch *batch)
{
    const td_session *session = batch->session;
    if (batch->handle.held && td_now_ns() >= session->touch_at_ns)
        (void)!td_db_run(&batch->handle, &(td_statement){TD_SQL_TOUCH_SESSION, {{session->id}}});
    (void)!td_db_end(&batch->handle, TD_OK); /* no write depends on this commit */
}

static td_status commit(td_batch *batch, td_head *next)
{
    if (!has_writes(batch) && batch->spoiled == TD_OK) {
        release_row(batch);
        return TD_OK;
    }
    int64_t began_ns = td_now_ns();
    make_next_head(batch, next);
    td_status status = batch->spoiled != TD_OK ? batch->spoiled : write_rows(batch, next);
    status = td_db_end(&batch->handle, status);
    td_count_store_op(&batch->store->activity, TD_COMMIT, began_ns, status);
    for (const member *each = batch->first; each && status == TD_OK; each = each->next)
        batch->store->activity.committed_writes += was_applied(each);
    return status;
}

/* After a failure, what is in memory of the staged names may have patches that were never saved. */
static void publish(td_batch *batch, const td_head *next, bool committed)
{
    td_session *session = batch->session;
    pthread_mutex_lock(&session->lock);
    if (committed && session->head.stamp == batch->head.stamp)
        session->head = *next;
    session->is_in_doubt |= !committed;
    if (td_is_logged(session))
        session->head_set_ns = td_now_ns();
    for (const td_staged *each = batch->staged; each; each = each->next) {
        td_stored *old = td_table_find(&session->tensors, each->name);
        if (each->is_set && old && !old->is_reserved && (!committed || old->is_claimed) &&
            td_is_logged(session))
            td_cache_remove(session, old);
        if (each->is_set && committed)
            td_cache_put(session, next->stamp, each->name, each->stored);
    }
    if (session->waiting_readers > 0)
        pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

static void clean_up(td_batch *batch, bool committed)
{
    td_store *store = batch->store;
    for (const td_staged *each = batch->staged; each; each = each->next) {
        bool is_done = committed && each->is_set && td_is_logged(batch->session);
        if (is_done && !each->stored)
            store->garbage.needs_erasing = true;
        else if (is_done && td_needs_checkpoint(batch->session, &each->stored->row))
            td_queue_checkpoint(store, batch->session, each->name);
        td_stored_release(each->stored);
    }
    td_table_clear(&batch->by_name, NULL);
    int64_t growth = batch->bytes - batch->head.bytes +
                     (batch->tensors - batch->head.tensors) * TD_DISK_BYTES_OF_A_NAME;
    td_quota_settle(batch->job.disk_quota, batch->reserved, committed ? growth : 0);
    td_job_finish(&batch->job);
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

td_status td_batch_commit(td_batch *batch)
{
    td_head next = batch->head;
    next.tensors = batch->tensors;
    next.bytes = batch->bytes;
    td_status committed = td_is_logged(batch->session) ? commit(batch, &next) : TD_OK;
    publish(batch, &next, committed == TD_OK);
    clean_up(batch, committed == TD_OK);
    pthread_rwlock_unlock(&batch->session->write_lock);
    for (member *each = batch->first; each; each = each->next) {
        td_run *run = each->run;
        run->status = final_status(batch, each, committed);
        if (run->status != TD_OK) /* its changes are undone */
            td_job_set_irrevocable(run->job, false);
    }
    return committed;
}
