/*
 * A session in memory. A logged session's table is a cache of some of its tensors in the database.
 * An unlogged session's tensors exist only here.
 */
#pragma once

#include "core/base/table.h"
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
    int64_t id;
    int64_t owner; /* see td_head */
    td_device *device;
    td_budget *budget;
    td_block memory; /* holds this struct */
    atomic_int references;
    _Atomic int64_t last_used_ns;

    /* On td_now_ns's clock: when to touch its row next, and when that row has surely expired. */
    _Atomic int64_t touch_at_ns;
    _Atomic int64_t gone_at_ns;

    bool durable;
    _Atomic int64_t ttl_us;

    /* Guards the next fields, and is held only briefly. Allocate from no budget under it. */
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a claim or a load has ended, or a reader has left */
    td_table tensors;       /* of td_stored, each with a reference */
    int64_t known;          /* of those, how many are neither stale nor reserved */
    int waiting_readers;    /* for a claim to end */
    td_head head;           /* the row that the table matches */
    int64_t head_set_ns;
    bool is_in_doubt; /* a commit may have happened that `head` does not show */

    /* Held from a write's start until it is synced, so writes take turns. It guards the next three.
     */
    pthread_rwlock_t write_lock;
    int64_t
        epoch; /* random, so that no version is given out twice, whatever becomes of the store */
    int64_t next_number;
    int64_t next_stamp;

    td_write_queue queue;
} td_session;

static inline bool td_is_logged(const td_session *session)
{
    return session->owner == 0;
}

/* Creates a session with one reference, and no tensors in memory. */
TD_MUST_CHECK td_status td_session_new(td_job *job, const td_head *head, td_device *device,
                                       td_session **session);
td_session *td_session_retain(td_session *session);
void td_session_release(td_session *session);

/* Notes when the row, which has just been read, will expire. */
void td_session_note_expiry(td_session *session, const td_head *head);

/* Makes the next use of a logged session read its head again. */
void td_session_doubt(td_session *session);

/* Copies the session's totals to `info`. */
void td_session_count(td_session *session, td_session_info *info);

/* Words TD_SESSION_DAMAGED for the client, and returns `status`. `tensor` may be NULL. */
TD_MUST_CHECK td_status td_explain_damage(const td_session *session, const char *tensor,
                                          td_status status, td_error *error);
