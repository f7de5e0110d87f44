/* The store's state, private to core/store. */
#pragma once

#include "core/store/session/session.h"

enum { TD_NAME_LOCKS = 64 };

#define TD_SECOND_NS INT64_C(1000000000)

struct td_store {
    td_store_options options;
    td_activity activity;
    td_logger logger;
    td_db *db;
    td_db *scratch_db; /* in memory, for the idempotency keys of sessions that are not logged */
    bool logs;         /* false if the store itself is in memory */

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
    pthread_cond_t work_arrived;
    pthread_cond_t checkpoint_ended;
    pthread_cond_t closing_began;
    STAILQ_HEAD(, td_session) checkpoints; /* each holds a reference; the first is in progress */
    _Atomic int64_t checkpoints_ended;     /* may be read without the lock */
    td_job *janitor_job;                   /* so that closing can cancel it */
    bool closing;
    pthread_t threads[2];
    int thread_count;
};

/* Starts the janitor, and for a shared database the heartbeat. */
TD_MUST_CHECK td_status td_start_background(td_store *store, td_error *error);
void td_stop_background(td_store *store);
