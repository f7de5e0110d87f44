/* The store's state, private to core/store. */
#pragma once

#include "core/base/pool.h"
#include "core/store/blob/bucket.h"
#include "core/store/blob/garbage.h"
#include "core/store/session/session.h"

enum { TD_NAME_LOCKS = 64 };

typedef enum td_store_thread {
    TD_HEARTBEAT,
    TD_JANITOR,
    TD_CHECKPOINTER,
    TD_ORPHAN_COLLECTOR,
    TD_STORE_THREADS
} td_store_thread;

struct td_store {
    td_store_options options;
    td_activity activity;
    td_logger logger;
    td_db *db;
    td_db *scratch_db; /* in memory, for the idempotency keys of sessions that are not logged */
    bool is_durable;   /* false if the store itself is in memory */
    td_identity identity;
    td_bucket bucket;
    td_garbage garbage;

    /* Owns this process's scratch sessions and pending blobs. It changes if the lease is lost. */
    _Atomic int64_t replica;
    _Atomic int64_t lease_ends_ns;
    atomic_bool in_touch;   /* false while the database cannot serve requests */
    struct td_lease *lease; /* private to the heartbeat */

    /* The sessions in memory, each with a reference. Allocate from no budget under this lock. */
    pthread_rwlock_t directory_lock;
    td_table directory;

    /* Indexed by a hash of the key. Held while syncing a session's row and its directory entry. */
    pthread_rwlock_t name_locks[TD_NAME_LOCKS];

    /* The idempotency keys of the writes under way. */
    pthread_mutex_t keys_lock;
    pthread_cond_t key_released;
    LIST_HEAD(, td_idempotency) held_keys;

    /* The background threads. `lock` guards the fields below. */
    pthread_mutex_t lock;
    pthread_cond_t checkpoint_queued;
    pthread_cond_t closing_began;
    STAILQ_HEAD(, td_checkpoint) checkpoints;
    LIST_HEAD(, td_export) exports; /* that keep a snapshot while they are sent */
    td_job *jobs[TD_STORE_THREADS]; /* so that closing can cancel them */
    bool closing;
    pthread_t threads[TD_STORE_THREADS];
    bool has_thread[TD_STORE_THREADS];
};

/* A handle that uses the job's transaction, if it has one. */
static inline td_db_handle td_handle_for(const td_store *store, td_job *job)
{
    return (td_db_handle){store->db, job, job->transaction};
}

/* Runs tasks on the job's pool, or on this thread if it has none. */
TD_MUST_CHECK td_status td_store_spread(td_job *job, int64_t count, td_task *task, void *context);

/* The most that a program may cost on this thread. */
double td_max_cost_for(const td_job *job, const td_device *device);

/* Starts the threads that the store needs. */
TD_MUST_CHECK td_status td_start_background(td_store *store, td_error *error);
void td_stop_background(td_store *store);
