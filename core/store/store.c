/* Opening and closing the store. */
#include "core/store/blob/blobs.h"
#include "core/store/migration/migration.h"
#include "core/store/session/eviction.h"
#include "core/store/session/lease.h"

#include <stdlib.h>

td_status td_store_spread(td_job *job, int64_t count, td_task *task, void *context)
{
    if (job->pool && count > 1)
        return td_pool_run(job->pool, job, count, task, context);
    for (int64_t i = 0; i < count; i++)
        task(context, i, 0);
    return TD_OK;
}

static bool relieve_host(void *store, const td_budget *budget)
{
    return td_evict(store, budget, NULL, INT64_MAX);
}

/* The store's identity. */

static td_status take_identity(void *context, const td_field *row)
{
    td_identity *identity = context;
    *identity = (td_identity){row[0].number, row[1].number, .bucket_tag = row[3].number};
    td_copy_field(identity->bucket, sizeof identity->bucket, &row[2]);
    return TD_OK;
}

/* A copy may have lain unused for any time, so its sessions' TTLs start again. */
static td_status settle_in(td_db_handle *handle, void *home)
{
    TD_TRY(td_db_run(handle, &(td_statement){TD_SQL_TOUCH_ALL_SESSIONS}));
    return td_db_run(handle, &(td_statement){TD_SQL_SET_HOME, {{*(int64_t *)home}}});
}

static td_status find_identity(td_store *store, td_db_handle *handle)
{
    td_identity *identity = &store->identity;
    td_statement read = {TD_SQL_READ_STORE, .on_row = take_identity, identity};
    int64_t id = 0, home = 0;
    TD_TRY(td_db_run(handle, &read));
    if (store->options.only_reads)
        return TD_OK;
    TD_TRY(td_db_home(handle, &home));
    if (read.rows == 0) { /* it is new, or of format 1, which cannot tell whether it is a copy */
        TD_TRY(td_random_id(&id, &handle->job->error));
        TD_TRY(
            td_db_run(handle, &(td_statement){TD_SQL_ADD_STORE, {{id}, {0}, td_text_field("")}}));
        TD_TRY(td_db_run(handle, &read));
    }
    bool has_moved = identity->home != home;
    identity->home = home;
    return has_moved ? td_db_change(handle, settle_in, &home) : TD_OK;
}

/* Opening. */

static td_status start(td_store *store, td_job *job)
{
    const td_store_options *options = &store->options;
    td_error *error = &job->error;
    int64_t replica = 0;
    TD_TRY(td_random_id(&replica, error));
    store->replica = replica;
    TD_TRY(td_db_open(store->is_durable ? options->place : NULL, options->only_reads,
                      &store->logger, &store->db, error));
    store->scratch_db = store->db;
    if (td_db_is_shared(store->db))
        TD_TRY(options->only_reads ? td_db_maintain(store->db, 0, error)
                                   : td_lease_begin(store, job));
    if (td_db_format(store->db) == TD_STORE_FORMAT)
        TD_TRY(find_identity(store, &(td_db_handle){store->db, job}));
    TD_TRY(td_open_bucket(store, job, &store->identity));
    if (options->only_reads)
        return TD_OK;
    if (store->is_durable)
        TD_TRY(td_db_open(NULL, false, &store->logger, &store->scratch_db, error));

    /* Until now, failures were returned to the caller rather than logged. */
    td_logger_set_sink(&store->logger, options->log);
    if (store->bucket.s3 && !store->bucket.is_owned)
        td_logger_write(
            &store->logger, TD_STORE_WARNING,
            "this store is a copy, so it only reads %s. Once its original is gone for good, "
            "delete the object 'owner' there",
            options->blobs);
    td_heap_on_pressure(options->heap, relieve_host, store);
    TD_TRY(td_start_background(store, error));
    return td_migrate_sessions(store, job);
}

td_status td_store_open(const td_store_options *options, td_store **store, td_error *error)
{
    td_store *made = malloc(sizeof *made);
    if (!made)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the store");
    *made = (td_store){.options = *options,
                       .is_durable = strcmp(options->place, "memory") != 0,
                       .lease_ends_ns = INT64_MAX,
                       .in_touch = true,
                       .logger.lock = PTHREAD_MUTEX_INITIALIZER,
                       .directory_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                       .keys_lock = PTHREAD_MUTEX_INITIALIZER,
                       .key_released = PTHREAD_COND_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .garbage = {PTHREAD_MUTEX_INITIALIZER, .needs_erasing = true},
                       .checkpoint_queued = PTHREAD_COND_INITIALIZER,
                       .closing_began = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&made->checkpoints);
    for (int i = 0; i < TD_NAME_LOCKS; i++)
        pthread_rwlock_init(&made->name_locks[i], NULL);

    td_job job;
    td_job_init(&job, "", options->budget);
    td_status status = start(made, &job);
    *error = job.error;
    td_job_finish(&job);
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
    td_garbage_finish(&store->garbage);
    td_s3_close(store->bucket.s3);
    if (store->scratch_db != store->db)
        td_db_close(store->scratch_db);
    td_db_close(store->db);
    free(store);
}

const char *td_store_kind(const td_store *store)
{
    return td_db_kind(store->db);
}

td_status td_store_measure_room(td_store *store, int64_t *bytes, td_error *error)
{
    *bytes = td_blobs_free_bytes(store);
    if (*bytes < 0) {
        *bytes = 0;
        return TD_OK;
    }
    td_job job;
    td_job_init(&job, "", store->options.budget);
    td_statement sum = {TD_SQL_MEASURE_SESSIONS, {td_text_field(""), td_text_field("\xFF"), {0}}};
    td_status status = td_db_run(&(td_db_handle){store->db, &job}, &sum);
    *bytes += sum.first;
    *error = job.error;
    td_job_finish(&job);
    return status;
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
