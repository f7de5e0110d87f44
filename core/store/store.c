/* Opening the store, and running programs on its sessions. */
#include "core/base/wait.h"
#include "core/store/log/checkpoint.h"
#include "core/store/log/load.h"
#include "core/store/session/directory.h"
#include "core/store/session/idempotency.h"
#include "core/store/session/write_queue.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_ATTEMPTS = 4 };

/* An upload allocates where it cannot wait for checkpoints, so queued ones are deferred. */
static bool relieve_host(void *store, const td_budget *budget)
{
    return td_evict(store, NULL, budget) || td_defer_checkpoint(store, budget);
}

static td_status start(td_store *store, td_error *error)
{
    int64_t replica = 0;
    TD_TRY(td_random_id(&replica, error));
    store->replica = replica;
    TD_TRY(
        td_db_open(store->logs ? store->options.place : NULL, &store->logger, &store->db, error));
    store->scratch_db = store->db;
    if (store->logs)
        TD_TRY(td_db_open(NULL, &store->logger, &store->scratch_db, error));
    td_heap_on_pressure(store->options.heap, relieve_host, store);
    return td_start_background(store, error);
}

td_status td_store_open(const td_store_options *options, td_store **store, td_error *error)
{
    td_store *made = malloc(sizeof *made);
    if (!made)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    *made = (td_store){.options = *options,
                       .logs = strcmp(options->place, "memory") != 0,
                       .lease_ends_ns = INT64_MAX,
                       .in_touch = true,
                       .logger.lock = PTHREAD_MUTEX_INITIALIZER,
                       .directory_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                       .keys_lock = PTHREAD_MUTEX_INITIALIZER,
                       .key_released = PTHREAD_COND_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .work_arrived = PTHREAD_COND_INITIALIZER,
                       .checkpoint_ended = PTHREAD_COND_INITIALIZER,
                       .closing_began = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&made->checkpoints);
    for (int i = 0; i < TD_NAME_LOCKS; i++)
        pthread_rwlock_init(&made->name_locks[i], NULL);

    td_status status = start(made, error);
    if (status == TD_OK)
        *store = made;
    else
        td_store_close(made);
    return status;
}

static void release_session(void *session)
{
    td_session_release(session);
}

void td_store_close(td_store *store)
{
    if (!store)
        return;
    td_stop_background(store);
    td_heap_on_pressure(store->options.heap, NULL, NULL);
    td_table_clear(&store->directory, release_session);
    if (store->scratch_db != store->db)
        td_db_close(store->scratch_db);
    td_db_close(store->db);
    free(store);
}

const char *td_store_kind(const td_store *store)
{
    return td_db_kind(store->db);
}

const td_activity *td_store_activity(const td_store *store)
{
    return &store->activity;
}

td_status td_store_check(const td_store *store, td_error *error)
{
    if (store->in_touch && td_now_ns() < store->lease_ends_ns)
        return TD_OK;
    return td_fail(error, TD_STORE_UNAVAILABLE, "the database is out of reach, or takes no writes");
}

/* Reading. */

/* The session's row, as a request saw it on arrival. */
typedef struct seen_row {
    int64_t at_ns;
    td_head head; /* its id is 0 if the database was not asked */
} seen_row;

/* The database may have been restored, so contents ahead of the row must be newer than `seen`. */
static bool is_current(const td_session *session, const seen_row *seen)
{
    if (!session->loaded || seen->head.id == 0)
        return session->loaded;
    if (session->head.batches == seen->head.batches)
        return session->head.chain == seen->head.chain;
    return session->head.batches > seen->head.batches && session->head_set_ns >= seen->at_ns;
}

static td_status find(td_store *store, td_job *job, const char *name, td_session **session,
                      seen_row *seen)
{
    td_key key;
    seen->at_ns = job->nonblocking ? 0 : td_now_ns(); /* such a job never asks the database */
    TD_TRY(td_make_key(job, name, &key));
    return td_find_session(store, job, key.text, session, &seen->head);
}

static td_status lock_to_read(td_store *store, td_session *session, td_job *job, seen_row *seen)
{
    for (bool to_write = false;; to_write = !to_write) {
        TD_TRY(td_lock(&session->lock, to_write, job));
        bool current = is_current(session, seen);
        if (current && !to_write)
            return TD_OK;
        td_status status = to_write && !current ? td_catch_up(session, store->db, job) : TD_OK;
        if (status == TD_OK && to_write) {
            seen->head.id = 0;
            td_consider_checkpoint(store, session); /* a restart may have interrupted one */
        }
        pthread_rwlock_unlock(&session->lock);
        TD_TRY(status);
    }
}

td_status td_store_list_tensors(td_store *store, td_job *job, const char *session, td_page *page,
                                td_descriptor **tensors)
{
    seen_row seen;
    td_session *found = NULL;
    TD_TRY(find(store, job, session, &found, &seen));
    td_status status = lock_to_read(store, found, job, &seen);
    if (status == TD_OK) {
        status = td_session_list(found, job, page, tensors);
        pthread_rwlock_unlock(&found->lock);
    }
    td_session_release(found);
    return status;
}

/* Running. */

/* A nonblocking job may cost as much as a few thread hand-overs, and never waits for a GPU. */
static double max_cost_for(const td_job *job, const td_device *device)
{
    return !job->nonblocking ? INFINITY : device->space ? 0 : 1 << 21;
}

static td_status run_program(td_session *session, const td_run *run)
{
    td_contents *contents = &session->contents;
    return td_contents_run(contents, run->job, run->program,
                           max_cost_for(run->job, contents->device), run->outcome, NULL);
}

static td_status run_with_key(td_store *store, td_session *session, const td_run *run)
{
    td_db_handle handle = {store->scratch_db, run->job};
    TD_TRY(td_idempotency_remember(&handle, run->job->tenant, run->idempotency, td_text_field("")));

    td_status status = run_program(session, run);
    td_field reply = status == TD_OK ? td_idempotency_render(run->idempotency) : (td_field){0};
    td_idempotency_settle(&handle, run->idempotency, status == TD_OK ? &reply : NULL);
    td_session_publish(session);
    return status;
}

static td_status write_unlogged(td_store *store, td_session *session, const td_run *run)
{
    td_status status = TD_OK;
    if (!td_idempotency_is_new(store, &(td_db_handle){store->db, run->job}, run->idempotency,
                               &status))
        return status;
    TD_TRY(td_lock(&session->lock, true, run->job));
    status = run_with_key(store, session, run);
    pthread_rwlock_unlock(&session->lock);
    return status;
}

static td_status run_on(td_store *store, td_session *session, seen_row *seen, td_run *run)
{
    if (td_program_writes(run->program))
        return td_is_logged(session) ? td_write_logged(store, session, run)
                                     : write_unlogged(store, session, run);
    TD_TRY(lock_to_read(store, session, run->job, seen));
    td_status status = run_program(session, run);
    pthread_rwlock_unlock(&session->lock);
    return status;
}

typedef struct shortage {
    int64_t checkpoints_ended; /* before the attempt that failed */
    int waits;
} shortage;

/* The heap evicts host sessions by itself. This evicts from a device, or waits for a checkpoint. */
static td_status make_room(td_store *store, const td_device *device, td_job *job,
                           shortage *short_of)
{
    if (job->nonblocking && store->logs)
        return td_fail(&job->error, TD_WOULD_BLOCK, "making room needs a worker");
    if (device->space && td_evict(store, device->space, NULL))
        return TD_OK;
    bool changed = ++short_of->waits < MOST_ATTEMPTS &&
                   td_await_checkpoint(store, job, short_of->checkpoints_ended);
    short_of->checkpoints_ended = store->checkpoints_ended;
    return changed ? TD_OK : TD_OUT_OF_MEMORY;
}

typedef struct session_run {
    const char *session;
    td_run *run;
} session_run;

static td_status attempt_run(td_store *store, void *context)
{
    const session_run *self = context;
    td_run *run = self->run;
    seen_row seen;
    td_session *found = NULL;
    td_status status = find(store, run->job, self->session, &found, &seen);
    for (shortage short_of = {store->checkpoints_ended}; status == TD_OK;) {
        status = run_on(store, found, &seen, run);
        if (status != TD_OUT_OF_MEMORY)
            break;
        status = make_room(store, found->contents.device, run->job, &short_of);
    }
    td_session_release(found);
    return status;
}

td_status td_store_run(td_store *store, const char *session, td_run *run)
{
    session_run self = {session, run};
    return td_idempotency_write(store,
                                &(td_keyed_write){run->job, run->idempotency, attempt_run, &self,
                                                  .must_not_wait = run->on_ready != NULL});
}

static td_status run_alone(td_device *device, td_job *job, const td_program *program,
                           td_outcome *outcome)
{
    td_execution *execution = NULL;
    TD_TRY(td_execution_begin(job, device, NULL, program, max_cost_for(job, device), outcome,
                              &execution));
    td_status status = td_execution_run(execution);
    td_execution_end(execution, status == TD_OK);
    return status;
}

td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                             const td_program *program, td_outcome *outcome)
{
    td_device *found = NULL;
    TD_TRY(td_devices_find(store->options.devices, device, &found, &job->error));
    for (shortage short_of = {store->checkpoints_ended};;) {
        td_status status = run_alone(found, job, program, outcome);
        if (status != TD_OUT_OF_MEMORY)
            return status;
        TD_TRY(make_room(store, found, job, &short_of));
    }
}
