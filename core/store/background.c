/*
 * The store's background threads. Each second the janitor ends dead sessions and collects garbage.
 * With a shared database, the heartbeat renews this replica's lease; it does nothing slow.
 */
#include "core/base/wait.h"
#include "core/store/session/checkpoint.h"
#include "core/store/session/directory.h"
#include "core/store/session/lease.h"

enum { SWEPT_AT_ONCE = 128 };

/* Sweeping. */

typedef struct sweep_batch {
    td_key keys[SWEPT_AT_ONCE];
    int count;
} sweep_batch;

static td_status gather(void *context, const td_field *row)
{
    sweep_batch *found = context;
    td_copy_field(found->keys[found->count++].text, TD_KEY_SIZE, row);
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
    store->garbage.needs_erasing |= dead.count > 0;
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

/* Erasing may scan whole tables, so it gets at most a tenth of the time. */
static void shrink(td_store *store, td_db_handle *handle, int64_t *erase_at_ns)
{
    int64_t began_ns = td_now_ns();
    bool erases = began_ns >= *erase_at_ns && atomic_exchange(&store->garbage.needs_erasing, false);
    if (!erases && td_db_is_shared(store->db))
        return;
    store->garbage.needs_erasing |= td_db_shrink(handle, erases) != TD_OK && erases;
    if (erases)
        *erase_at_ns = began_ns + 10 * (td_now_ns() - began_ns);
}

/* Each of these does one round of a thread's work, and returns how long to rest. */
typedef int64_t round_function(td_store *store, td_job *job, int64_t *state);

/* Whatever fails is retried in the next sweep. */
static int64_t sweep(td_store *store, td_job *job, int64_t *erase_at_ns)
{
    td_db_handle handle = {store->db, job};
    bool more = false;
    td_review_directory(store, job);
    report_sweep(store, "end expired sessions", end_dead_sessions(store, &handle, &more), job);
    report_sweep(store, "collect garbage", td_collect_garbage(store, job), job);
    report_sweep(store, "forget old idempotency keys", forget_old_replies(&handle, &more), job);
    (void)!forget_old_replies(&(td_db_handle){store->scratch_db, job}, &more);
    shrink(store, &handle, erase_at_ns);
    return more ? 0 : TD_SECOND_NS;
}

static int64_t collect_orphans(td_store *store, td_job *job, int64_t *state)
{
    (void)state;
    report_sweep(store, "collect orphans", td_collect_orphans(store, job), job);
    return store->options.orphan_age_ns;
}

static int64_t beat(td_store *store, td_job *job, int64_t *state)
{
    (void)job, (void)state;
    td_db_keep_alive(store->db);
    td_lease_renew(store);
    return TD_SECOND_NS / 2;
}

/* Threads. */

static void *repeat(td_store *store, td_store_thread thread, round_function *round, int64_t rest_ns)
{
    int64_t state = 0;
    pthread_mutex_lock(&store->lock);
    while (!store->closing) {
        if (rest_ns > 0)
            td_wait_at_most(&store->closing_began, &store->lock, rest_ns);
        if (store->closing)
            break;
        td_job job;
        td_job_init(&job, "", store->options.budget);
        store->jobs[thread] = &job;
        pthread_mutex_unlock(&store->lock);
        rest_ns = round(store, &job, &state);
        td_job_finish(&job);
        pthread_mutex_lock(&store->lock);
        store->jobs[thread] = NULL;
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

static void *run_heartbeat(void *store)
{
    return repeat(store, TD_HEARTBEAT, beat, 0);
}

static void *run_janitor(void *store)
{
    return repeat(store, TD_JANITOR, sweep, TD_SECOND_NS);
}

static void *run_orphan_collector(void *store)
{
    return repeat(store, TD_ORPHAN_COLLECTOR, collect_orphans, 0);
}

td_status td_start_background(td_store *store, td_error *error)
{
    void *(*const loops[TD_STORE_THREADS])(void *) = {
        [TD_HEARTBEAT] = td_db_is_shared(store->db) ? run_heartbeat : NULL,
        [TD_JANITOR] = run_janitor,
        [TD_CHECKPOINTER] = store->is_durable ? td_run_checkpoints : NULL,
        [TD_ORPHAN_COLLECTOR] = store->bucket.s3 ? run_orphan_collector : NULL};
    for (int i = 0; i < TD_STORE_THREADS; i++) {
        if (loops[i] && pthread_create(&store->threads[i], NULL, loops[i], store) != 0)
            return td_fail(error, TD_OUT_OF_MEMORY, "cannot start the store's threads");
        store->has_thread[i] = loops[i] != NULL;
    }
    return TD_OK;
}

void td_stop_background(td_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    for (int i = 0; i < TD_STORE_THREADS; i++) {
        if (store->jobs[i])
            td_job_cancel(store->jobs[i]);
    }
    pthread_cond_signal(&store->checkpoint_queued);
    pthread_cond_broadcast(&store->closing_began);
    pthread_mutex_unlock(&store->lock);
    for (int i = 0; i < TD_STORE_THREADS; i++) {
        if (store->has_thread[i])
            pthread_join(store->threads[i], NULL);
    }
    td_lease_end(store);
}
