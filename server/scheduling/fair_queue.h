/*
 * Which waiting work gets a worker next. It has no threads and no lock; see workers.h.
 *
 * Each session has a queue, which may occupy only a few workers and a part of --max-queue, so a
 * crowd at one session's lock delays no other session. A session's submitted writes have a second
 * queue, with one worker. They are parked: they count as waiting, but wait in the store, and most
 * are done there without ever needing a worker.
 *
 * A tenant may take another worker, or another place among the waiting, only while it has fewer
 * than are still free. So one alone gets half, two get a third each, and a newcomer always finds
 * room.
 */
#pragma once

#include "core/base/job.h"

#include <sys/queue.h>

enum { TD_MAX_WORKERS = 256 };

typedef struct td_fair_queue td_fair_queue;

/* Its owner fills the first part, and leaves it alone from submission until `release` is called. */
typedef struct td_work {
    td_job *job;
    const char *session; /* or NULL */
    void *context;

    /* Must return at once if the job is stopped, since it is then called on any thread. */
    void (*perform)(void *context);
    void (*release)(void *context);

    /* Not NULL for work that starts out parked. Takes it back from where it waits, if it still
     * does. */
    bool (*withdraw)(void *context);

    /* The fair queue's. */
    struct td_session_queue *queue;
    TAILQ_ENTRY(td_work) link;
} td_work;

typedef TAILQ_HEAD(td_work_list, td_work) td_work_list;

typedef struct td_workload {
    int64_t running;
    int64_t waiting;
} td_workload;

/* NULL if memory runs out. Only an empty one may be freed. */
td_fair_queue *td_fair_queue_new(int64_t max_queue, bool has_several_tenants);
void td_fair_queue_free(td_fair_queue *fair);

TD_MUST_CHECK td_status td_fair_queue_add(td_fair_queue *fair, td_work *work);

/* Parked work comes to need a worker after all, or is done without one. */
void td_fair_queue_unpark(td_fair_queue *fair, td_work *work);
void td_fair_queue_remove_parked(td_fair_queue *fair, td_work *work);
bool td_fair_queue_has_parked(const td_fair_queue *fair);

/* Work that is taken counts as running until td_fair_queue_finish. NULL if there is none. */
bool td_fair_queue_has_next(const td_fair_queue *fair);
td_work *td_fair_queue_take(td_fair_queue *fair);
void td_fair_queue_finish(td_fair_queue *fair, td_work *work);

/* Moves the waiting work whose job is late or cancelled to `stopped`. */
void td_fair_queue_withdraw_stopped(td_fair_queue *fair, td_work_list *stopped);

/* Cancels the work that is running or parked. */
void td_fair_queue_cancel_started(td_fair_queue *fair);

/* Of one tenant, or with NULL of all. */
td_workload td_fair_queue_measure(const td_fair_queue *fair, const char *tenant);
