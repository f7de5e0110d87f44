/*
 * A session in memory. A logged session is a cache of the database, loaded on first use and evicted
 * when memory is needed. An unlogged session's tensors exist only here.
 */
#pragma once

#include "core/store/session/contents.h"
#include "core/store/session/head.h"
#include "core/store/store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef TAILQ_HEAD(td_run_list, td_run) td_run_list;

/* See write_queue.h. */
typedef struct td_write_queue {
    pthread_mutex_t lock; /* guards the rest */
    td_run_list waiting;
    bool has_leader;
    td_run *nominee; /* a submitted write that was told to retry on a thread; or NULL */
    int64_t nominated_ns;
} td_write_queue;

typedef struct td_session {
    const char *key;
    int64_t owner; /* see td_head */
    td_budget *budget;
    td_activity *activity; /* the store's */
    td_block memory;       /* holds this struct */
    atomic_int references;
    _Atomic int64_t last_used_ns;

    /* On td_now_ns's clock: when to touch its row next, and when that row has surely expired. */
    _Atomic int64_t touch_at_ns;
    _Atomic int64_t gone_at_ns;

    /* Copies, for describing the session without its lock. */
    bool durable;
    _Atomic int64_t ttl_us;
    _Atomic int64_t tensor_count;
    _Atomic int64_t bytes;

    /* Guards the next fields, and makes requests linearizable. Held until a write is synced. */
    pthread_rwlock_t lock;
    td_contents contents;
    bool loaded;
    td_head head; /* the row that the contents match */
    int64_t head_set_ns;

    td_write_queue queue;

    /* Guarded by the store's lock. */
    bool awaits_checkpoint;
    _Atomic int64_t retry_checkpoint_ns; /* 0 unless the last checkpoint failed */
    STAILQ_ENTRY(td_session) checkpoint_link;
    atomic_bool far_behind; /* its writers should wait for the queued checkpoint */
} td_session;

static inline bool td_is_logged(const td_session *session)
{
    return session->owner == 0;
}

/* Creates an empty session with one reference. */
TD_MUST_CHECK td_status td_session_new(td_job *job, const td_head *head, td_device *device,
                                       td_session **session);
td_session *td_session_retain(td_session *session);
void td_session_release(td_session *session);

/* Notes when the row, which has just been read, will expire. */
void td_session_note_expiry(td_session *session, const td_head *head);

/* Records that the contents match `head`, which was just read. Needs the write lock. */
void td_session_set_head(td_session *session, const td_head *head);

/* Copies the contents' totals to the fields that are read with no lock. Needs the write lock. */
void td_session_publish(td_session *session);

/* Drops contents that may differ from the database's. Needs the write lock. */
void td_session_unload(td_session *session);

/* Call with the session locked. */
TD_MUST_CHECK td_status td_session_list(td_session *session, td_job *job, td_page *page,
                                        td_descriptor **tensors);
