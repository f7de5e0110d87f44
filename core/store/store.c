/* Opening the store, and running programs on its sessions. */
#include "core/base/wait.h"
#include "core/store/directory.h"
#include "core/store/log/batch.h"
#include "core/store/log/checkpoint.h"
#include "core/store/log/load.h"
#include "core/store/once.h"

#include <stdlib.h>

enum { MOST_ATTEMPTS = 4 };

static bool relieve_host(void *store)
{
    return td_evict(store, NULL);
}

static td_status start(td_store *store, td_error *error)
{
    int64_t replica = 0;
    TD_TRY(td_random_id(&replica, error));
    store->replica = replica;
    TD_TRY(td_db_open(store->logs ? store->options.place : NULL, &store->db, error));
    store->scratch_db = store->db;
    if (store->logs)
        TD_TRY(td_db_open(NULL, &store->scratch_db, error));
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
                       .in_touch_since_ns = td_now_ns(),
                       .directory_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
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

td_status td_store_check(const td_store *store, td_error *error)
{
    if (store->in_touch_since_ns && td_now_ns() < store->lease_ends_ns)
        return TD_OK;
    return td_fail(error, TD_STORE_UNAVAILABLE, "the database is out of reach");
}

/* Reading. */

/* Locks the session for reading, once it has at least these batches. */
static td_status lock_to_read(td_store *store, td_session *session, td_job *job, int64_t batches)
{
    for (bool to_write = false;; to_write = !to_write) {
        TD_TRY(td_lock(&session->lock, to_write, job));
        bool is_current = session->loaded && session->head.batches >= batches;
        if (is_current && !to_write)
            return TD_OK;
        td_status status = to_write && !is_current ? td_catch_up(session, store->db, job) : TD_OK;
        if (status == TD_OK && to_write && session->head.batches < batches)
            batches = session->head.batches; /* the database was restored to an earlier state */
        pthread_rwlock_unlock(&session->lock);
        TD_TRY(status);
    }
}

td_status td_store_list_tensors(td_store *store, td_job *job, const char *session, td_page *page,
                                td_descriptor **tensors)
{
    td_key key;
    td_head head;
    td_session *found = NULL;
    TD_TRY(td_make_key(job, session, &key));
    TD_TRY(td_find_session(store, job, key.text, &found, &head));
    td_status status = lock_to_read(store, found, job, head.batches);
    if (status == TD_OK) {
        status = td_session_list(found, job, page, tensors);
        pthread_rwlock_unlock(&found->lock);
    }
    td_session_release(found);
    return status;
}

/* Writing to a session that is not logged. With its lock held, a key and its write are one step. */

static td_status run_once(td_store *store, td_session *session, td_job *job,
                          const td_program *program, td_once *once, td_outcome *outcome)
{
    td_link link = {store->scratch_db, job};
    TD_TRY(td_once_recall(&link, once));
    if (td_is_repeat(once))
        return TD_OK;
    TD_TRY(td_once_remember(&link, job->tenant, once, td_text_field("")));

    td_status status = td_contents_run(&session->contents, job, program, outcome, NULL);
    td_field reply = status == TD_OK ? td_once_render(once) : (td_field){0};
    td_once_settle(&link, once, status == TD_OK ? &reply : NULL);
    td_session_publish(session);
    return status;
}

static td_status run_on(td_store *store, td_session *session, int64_t batches, td_job *job,
                        const td_program *program, td_once *once, td_outcome *outcome)
{
    bool writes = td_program_writes(program);
    if (writes && td_is_logged(session))
        return td_write_logged(store, session, job, program, once, outcome);

    TD_TRY(writes ? td_lock(&session->lock, true, job)
                  : lock_to_read(store, session, job, batches));
    td_status status = writes ? run_once(store, session, job, program, once, outcome)
                              : td_contents_run(&session->contents, job, program, outcome, NULL);
    pthread_rwlock_unlock(&session->lock);
    return status;
}

/* The heap evicts host sessions by itself. What is left to try is a device's, and waiting. */
static td_status make_room(td_store *store, const td_device *device, td_job *job, int *attempts)
{
    if (job->hurried && store->logs)
        return td_fail(&job->error, TD_NEEDS_WORKER, "making room needs a worker");
    if (device->space && td_evict(store, device->space))
        return TD_OK;
    return ++*attempts < MOST_ATTEMPTS && td_await_checkpoint(store, job) ? TD_OK
                                                                          : TD_OUT_OF_MEMORY;
}

td_status td_store_recall(td_store *store, td_job *job, const char *session, td_once *once)
{
    TD_TRY(td_once_recall(&(td_link){store->db, job}, once));
    if (!td_is_repeat(once) && store->scratch_db != store->db)
        TD_TRY(td_once_recall(&(td_link){store->scratch_db, job}, once));
    return td_is_repeat(once) ? TD_OK : td_no_such_session(session, &job->error);
}

td_status td_store_run(td_store *store, td_job *job, const char *session, const td_program *program,
                       td_once *once, td_outcome *outcome)
{
    td_key key;
    td_head head;
    td_session *found = NULL;
    TD_TRY(td_make_key(job, session, &key));
    td_status status = td_find_session(store, job, key.text, &found, &head);
    for (int attempts = 0; status == TD_OK;) {
        status = run_on(store, found, head.batches, job, program, once, outcome);
        if (status != TD_OUT_OF_MEMORY)
            break;
        status = make_room(store, found->contents.device, job, &attempts);
    }
    td_session_release(found);
    return status == TD_SESSION_NOT_FOUND ? td_store_recall(store, job, session, once) : status;
}

td_status td_store_run_alone(td_store *store, td_job *job, const char *device,
                             const td_program *program, td_outcome *outcome)
{
    td_device *found = NULL;
    td_execution *execution = NULL;
    TD_TRY(td_devices_find(store->options.devices, device, &found, &job->error));
    TD_TRY(td_plan(job, found, NULL, program, outcome, &execution));
    td_status status = td_compute(execution);
    td_execution_end(execution, status == TD_OK);
    return status;
}
