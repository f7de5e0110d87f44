/*
 * The threads that run whatever would hold up an I/O thread. They are started on demand, and there
 * may be far more of them than CPUs, since they wait for locks and share the core's compute pool.
 *
 * Work arrives in lanes, one for each session. A lane may occupy only a few workers and a part of
 * the queue, and lanes take turns, so a crowd at one session's lock delays no other session.
 *
 * A session's small writes have a lane of their own, with one worker. That takes those behind it as
 * followers, to share its commit; a thread for each would cost more than the writes do.
 */
#pragma once

#include "core/base/job.h"

#include <sys/queue.h>

typedef struct td_workers td_workers;

/* Its owner fills the first part, and leaves it alone from submission until `release` is called. */
typedef struct td_work {
    td_job *job;
    const char *session; /* or NULL */
    bool is_small_write;
    void *context;

    /* Must return at once if the job is stopped, since it is then called on any thread. */
    void (*perform)(void *context);
    void (*release)(void *context);

    /* Private. */
    struct td_lane *place;
    TAILQ_ENTRY(td_work) link;
    STAILQ_HEAD(, td_work) followers;
    STAILQ_ENTRY(td_work) follower_link;
} td_work;

/* NULL if memory runs out. */
td_workers *td_workers_new(int64_t max_queue);

/* Refuses new work, cancels the rest, and returns once all of it has been released. */
void td_workers_stop(td_workers *workers);

/* If any work was ever submitted, call td_workers_stop first. */
void td_workers_free(td_workers *workers);

/* On failure, such as TD_OVERLOADED, the work is neither performed nor released. */
TD_MUST_CHECK td_status td_workers_submit(td_workers *workers, td_work *work);

/*
 * For a small write that is being performed: the next in its lane, or NULL. That counts as running
 * from now on, and is performed and released after the leader, on the same thread.
 */
td_work *td_workers_take_follower(td_workers *workers, td_work *leader);

/* Finishes the waiting work whose job is late or cancelled, ahead of its turn. */
void td_workers_flush_stopped(td_workers *workers);

typedef struct td_workload {
    int64_t running;
    int64_t waiting;
} td_workload;

td_workload td_workers_measure(td_workers *workers);
