/*
 * Decides which waiting work gets a worker next. It has no threads and no lock; see workers.h.
 *
 * Each session has a queue, which may occupy only a few workers and a part of --max-queue, so
 * contention for one session's lock delays no other session. A session's submitted writes have a
 * second queue, with one worker. They are parked: they count as waiting, but wait in the store, and
 * most finish there without ever needing a worker.
 *
 * A tenant may take another worker, or another place in the queue, only while it has fewer than are
 * still free. So one alone gets half, two get a third each, and a newcomer always finds room.
 */
#pragma once

#include "core/base/job.h"

#include <sys/queue.h>

enum { TD_MAX_WORKERS = 256 };

typedef struct td_fair_queue td_fair_queue;

/* The owner fills the public fields, and must not touch them from submission until `release`. */
typedef struct td_work {
    td_job *job;
    const char *session; /* or NULL */
    void *context;

    /* Must return at once if the job is stopped, since it is then called on any thread. */
    void (*perform)(void *context);
    void (*release)(void *context);

    /* Set only for work that starts parked. Dequeues it from the store, or returns false. */
    bool (*withdraw)(void *context);

    bool is_continuation; /* of a transfer that has begun, so no limit on the queue refuses it */

    /* Private to the fair queue. */
    struct td_session_queue *queue;
    TAILQ_ENTRY(td_work) link;
} td_work;

typedef TAILQ_HEAD(td_work_list, td_work) td_work_list;

typedef struct td_workload {
    int64_t running;
    int64_t waiting;
} td_workload;

/* Returns NULL if memory runs out. A queue must be empty when it is freed. */
td_fair_queue *td_fair_queue_new(int64_t max_queue, bool has_several_tenants);
void td_fair_queue_free(td_fair_queue *fair);

TD_MUST_CHECK td_status td_fair_queue_add(td_fair_queue *fair, td_work *work);

/* Call the first if parked work needs a worker after all, or the second if it finished without. */
void td_fair_queue_unpark(td_fair_queue *fair, td_work *work);
void td_fair_queue_remove_parked(td_fair_queue *fair, td_work *work);
bool td_fair_queue_has_parked(const td_fair_queue *fair);

/* Taken work counts as running until td_fair_queue_finish. Taking gives NULL if none may start. */
bool td_fair_queue_has_next(const td_fair_queue *fair);
td_work *td_fair_queue_take(td_fair_queue *fair);
void td_fair_queue_finish(td_fair_queue *fair, td_work *work);

/* Moves the waiting work whose job is late or cancelled to `stopped`. */
void td_fair_queue_withdraw_stopped(td_fair_queue *fair, td_work_list *stopped);

/* Cancels the work that is running or parked. */
void td_fair_queue_cancel_started(td_fair_queue *fair);

/* The workload of one tenant, or of all if `tenant` is NULL. */
td_workload td_fair_queue_measure(const td_fair_queue *fair, const char *tenant);
