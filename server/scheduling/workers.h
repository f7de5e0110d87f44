/*
 * The threads that run whatever would hold up an I/O thread, in the order of fair_queue.h. They
 * start on demand and end when idle. There may be far more of them than CPUs, since they wait for
 * locks and share the core's compute pool.
 */
#pragma once

#include "server/scheduling/fair_queue.h"

typedef struct td_workers td_workers;

/* NULL if memory runs out. */
td_workers *td_workers_new(int64_t max_queue, bool has_several_tenants);

/* Refuses new work, cancels the rest, and returns once all of it has been released. */
void td_workers_stop(td_workers *workers);

/* If any work was ever submitted, call td_workers_stop first. */
void td_workers_free(td_workers *workers);

/* On failure, such as TD_OVERLOADED, the work is neither performed nor released. */
TD_MUST_CHECK td_status td_workers_submit(td_workers *workers, td_work *work);

/* Call after submitting. If that work is a job on a GPU, and the only one, waits briefly for it. */
void td_workers_poll_lone_job(td_workers *workers);

/*
 * Submitting work that has a `withdraw` parks it. Unless it is withdrawn, call one of these: the
 * first has a worker perform it, and the second performs and releases it on this thread.
 */
void td_workers_unpark(td_workers *workers, td_work *work);
void td_workers_complete(td_workers *workers, td_work *work);

/* Finishes the waiting work whose job is late or cancelled, ahead of its turn. */
void td_workers_flush_stopped(td_workers *workers);

/* The workload of one tenant, or of all if `tenant` is NULL. */
td_workload td_workers_measure(td_workers *workers, const char *tenant);
