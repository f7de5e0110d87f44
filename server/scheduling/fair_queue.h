/*
 * Which waiting work goes next. It has no threads and no lock; see workers.h.
 *
 * Work arrives in lanes, one for each session. A lane may occupy only a few workers and a part of
 * the queue, so a crowd at one session's lock delays no other session. A session's small writes
 * have a lane of their own, with one worker. That takes those behind it as followers, to share its
 * commit; a thread for each would cost more than the writes do.
 *
 * A tenant may take another worker, or another place in a shared queue, only while it has fewer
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
    bool is_small_write;
    void *context;

    /* Must return at once if the job is stopped, since it is then called on any thread. */
    void (*perform)(void *context);
    void (*release)(void *context);

    /* The lineup's. */
    struct td_session_queue *lane;
    TAILQ_ENTRY(td_work) link;
    STAILQ_HEAD(, td_work) followers;
    STAILQ_ENTRY(td_work) follower_link;
} td_work;

typedef TAILQ_HEAD(td_work_list, td_work) td_work_list;

typedef struct td_workload {
    int64_t running;
    int64_t waiting;
} td_workload;

/* NULL if memory runs out. Only an empty lineup may be freed. */
td_fair_queue *td_fair_queue_new(int64_t max_queue, bool has_several_tenants);
void td_fair_queue_free(td_fair_queue *lineup);

TD_MUST_CHECK td_status td_fair_queue_add(td_fair_queue *lineup, td_work *work);

/* Work that is taken counts as running until td_fair_queue_finish. Each gives NULL if there is
 * none. */
bool td_fair_queue_has_next(const td_fair_queue *lineup);
td_work *td_fair_queue_take(td_fair_queue *lineup);
td_work *td_fair_queue_take_follower(td_fair_queue *lineup, td_work *leader);

/* For its followers too. */
void td_fair_queue_finish(td_fair_queue *lineup, td_work *work);

/* Moves the waiting work whose job is late or cancelled to `stopped`. */
void td_fair_queue_withdraw_stopped(td_fair_queue *lineup, td_work_list *stopped);

void td_fair_queue_cancel_running(td_fair_queue *lineup);

/* Of one tenant, or with NULL of all. */
td_workload td_fair_queue_measure(const td_fair_queue *lineup, const char *tenant);
