/*
 * The store's background threads. The janitor makes checkpoints, and each second ends dead sessions
 * and collects garbage. With a shared database, the heartbeat renews this replica's lease; it does
 * nothing slow.
 */
#include "core/base/wait.h"
#include "core/store/log/checkpoint.h"
#include "core/store/session/directory.h"
#include "core/store/session/lease.h"

enum { SWEPT_AT_ONCE = 128, RETRY_SECONDS = 5 };

/* Sweeping. */

typedef struct sweep_batch {
    td_key keys[SWEPT_AT_ONCE];
    int64_t ids[SWEPT_AT_ONCE];
    int count;
} sweep_batch;

static td_status gather(void *context, const td_field *row)
{
    sweep_batch *found = context;
    td_copy_field(found->keys[found->count].text, TD_KEY_SIZE, row);
    found->ids[found->count++] = row->number;
    return TD_OK;
}

static td_status end_if_dead(td_store *store, td_db_handle *handle, const char *key)
{
    td_statement end = {TD_SQL_DELETE_IF_DEAD, {{store->replica}, td_text_field(key)}};
    TD_TRY(td_lock(td_name_lock(store, key), true, handle->job));
    td_status status = td_db_run(handle, &end);
    if (status == TD_OK && end.rows > 0)
        td_note_row(store, key, &(td_head){.id = 0});
    pthread_rwlock_unlock(td_name_lock(store, key));
    return status;
}

static td_status end_dead_sessions(td_store *store, td_db_handle *handle, bool *more)
{
    sweep_batch dead = {.count = 0};
    TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_LIST_DEAD_SESSIONS,
                                             {{store->replica}, {SWEPT_AT_ONCE}},
                                             gather,
                                             &dead}));
    for (int i = 0; i < dead.count; i++)
        TD_TRY(end_if_dead(store, handle, dead.keys[i].text));
    *more |= dead.count == SWEPT_AT_ONCE;
    return TD_OK;
}

static td_status delete_blob_rows(td_db_handle *handle, void *context)
{
    const sweep_batch *condemned = context;
    for (int i = 0; i < condemned->count; i++)
        TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_DELETE_BLOB, {{condemned->ids[i]}}}));
    return TD_OK;
}

/* A condemned blob cannot be claimed. Its row is deleted last, so a crash orphans no file. */
static td_status collect_blobs(td_store *store, td_db_handle *handle, bool *more)
{
    sweep_batch condemned = {.count = 0};
    (void)!td_db_run(handle, &(td_statement){TD_SQL_CONDEMN_BLOBS, {{store->replica}}});
    TD_TRY(td_db_run(
        handle,
        &(td_statement){TD_SQL_LIST_CONDEMNED_BLOBS, {{SWEPT_AT_ONCE}}, gather, &condemned}));
    for (int i = 0; i < condemned.count; i++)
        td_db_drop_chunks(handle->db, condemned.ids[i]);
    if (condemned.count > 0)
        TD_TRY(td_db_change(handle, delete_blob_rows, &condemned));
    *more |= condemned.count == SWEPT_AT_ONCE;
    return TD_OK;
}

static td_status forget_old_replies(td_db_handle *handle, bool *more)
{
    enum { AT_ONCE = 4096 };
    td_statement forget = {TD_SQL_DELETE_OLD_REPLIES, {{AT_ONCE}}};
    TD_TRY(td_db_run(handle, &forget));
    *more |= forget.rows == AT_ONCE;
    return TD_OK;
}

static void report_sweep(td_store *store, const char *what, td_status status, const td_job *job)
{
    bool is_known = !store->in_touch || status == TD_STORE_BUSY || status == TD_CANCELLED;
    if (status != TD_OK && !is_known)
        td_logger_write(&store->logger, TD_STORE_ERROR, "cannot %s: %s", what, job->error.detail);
}

/* Returns whether more work is left. Whatever fails is retried in the next sweep. */
static bool sweep(td_store *store, td_job *job)
{
    td_db_handle handle = {store->db, job};
    bool more = false;
    td_review_directory(store, job);
    report_sweep(store, "end expired sessions", end_dead_sessions(store, &handle, &more), job);
    report_sweep(store, "collect garbage", collect_blobs(store, &handle, &more), job);
    report_sweep(store, "forget old idempotency keys", forget_old_replies(&handle, &more), job);
    (void)!forget_old_replies(&(td_db_handle){store->scratch_db, job}, &more);
    td_db_shrink(&handle);
    return more;
}

/* The janitor. It holds the store's lock, except while it checkpoints or sweeps. */

static void make_first_checkpoint(td_store *store, td_job *job)
{
    td_session *session = STAILQ_FIRST(&store->checkpoints);
    job->budget = session->budget;
    pthread_mutex_unlock(&store->lock);
    bool made = false;
    int64_t began_ns = td_now_ns();
    td_status status = td_make_checkpoint(store, session, job, false, &made);
    bool failed = status != TD_OK && status != TD_SESSION_NOT_FOUND && status != TD_CANCELLED;
    if (made || failed)
        td_count_store_op(&store->activity, TD_CHECKPOINT, began_ns, status);
    if (failed)
        td_logger_write(&store->logger, TD_STORE_ERROR, "cannot checkpoint session %s: %s",
                        td_name_in_key(session->key), job->error.detail);

    pthread_mutex_lock(&store->lock);
    STAILQ_REMOVE_HEAD(&store->checkpoints, checkpoint_link);
    session->awaits_checkpoint = false;
    session->far_behind = false;
    session->retry_checkpoint_ns = failed ? td_now_ns() + RETRY_SECONDS * TD_SECOND_NS : 0;
    if (made) /* writes made meanwhile may need another checkpoint */
        td_queue_checkpoint(store, session);
    pthread_mutex_unlock(&store->lock);
    td_session_release(session);

    pthread_mutex_lock(&store->lock);
    store->checkpoints_ended++;
    pthread_cond_broadcast(&store->checkpoint_ended);
}

static void *run_janitor(void *argument)
{
    td_store *store = argument;
    int64_t sweep_at_ns = td_now_ns() + TD_SECOND_NS;
    pthread_mutex_lock(&store->lock);
    while (!store->closing) {
        td_job job;
        td_job_init(&job, "", store->options.budget);
        store->janitor_job = &job;
        int64_t idle_ns = sweep_at_ns - td_now_ns();
        if (!STAILQ_EMPTY(&store->checkpoints)) {
            make_first_checkpoint(store, &job);
            idle_ns = 0; /* sweep now, since a checkpoint leaves garbage */
        }
        if (idle_ns > 0) {
            td_wait_at_most(&store->work_arrived, &store->lock, idle_ns);
        } else {
            pthread_mutex_unlock(&store->lock);
            sweep_at_ns = sweep(store, &job) ? 0 : td_now_ns() + TD_SECOND_NS;
            pthread_mutex_lock(&store->lock);
        }
        store->janitor_job = NULL;
        td_job_finish(&job);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* The heartbeat. */

static void *run_heartbeat(void *argument)
{
    td_store *store = argument;
    pthread_mutex_lock(&store->lock);
    while (!store->closing) {
        pthread_mutex_unlock(&store->lock);
        td_db_keep_alive(store->db);
        td_lease_renew(store);
        pthread_mutex_lock(&store->lock);
        if (!store->closing)
            td_wait_at_most(&store->closing_began, &store->lock, TD_SECOND_NS / 2);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* Starting and stopping. */

td_status td_start_background(td_store *store, td_error *error)
{
    bool shared = td_db_is_shared(store->db);
    td_job job;
    td_job_init(&job, "", store->options.budget);
    td_status status =
        shared ? td_lease_begin(store, &job)
               : td_db_run(&(td_db_handle){store->db, &job}, /* opens the first connection */
                           &(td_statement){TD_SQL_LIST_REPLICAS});
    *error = job.error;
    td_job_finish(&job);
    TD_TRY(status);

    /* Until now, failures were returned to the caller rather than logged. */
    td_logger_set_sink(&store->logger, store->options.log);
    void *(*const loops[])(void *) = {run_janitor, run_heartbeat};
    for (; store->thread_count < 1 + shared; store->thread_count++) {
        if (pthread_create(&store->threads[store->thread_count], NULL, loops[store->thread_count],
                           store) != 0)
            return td_fail(error, TD_OUT_OF_MEMORY, "cannot start the store's threads");
    }
    return TD_OK;
}

void td_stop_background(td_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    if (store->janitor_job)
        td_job_cancel(store->janitor_job);
    pthread_cond_signal(&store->work_arrived);
    pthread_cond_signal(&store->closing_began);
    pthread_mutex_unlock(&store->lock);
    for (int i = 0; i < store->thread_count; i++)
        pthread_join(store->threads[i], NULL);

    for (td_session *session; (session = STAILQ_FIRST(&store->checkpoints));) {
        STAILQ_REMOVE_HEAD(&store->checkpoints, checkpoint_link);
        td_session_release(session);
    }
    td_lease_end(store);
}
