/*
 * Loops of several jobs that read the same data, run as one, so that the data comes from memory
 * once.
 *
 * They run in rounds of consecutive tasks. One job's thread leads: for each task of a round, it and
 * the pool's helpers call every job's function in turn. The other jobs' threads sleep. A loop joins
 * at the next round, wherever that starts, and wraps around to the tasks that it missed.
 */
#pragma once

#include "core/base/pool.h"

typedef struct td_shared_loops td_shared_loops;

/* NULL if memory runs out. The pool is borrowed. */
td_shared_loops *td_shared_loops_new(td_pool *pool);
void td_shared_loops_free(td_shared_loops *loops);

/*
 * As td_pool_run, together with other loops on the same `data`, which must have the same `count`.
 * Tasks may run on other jobs' threads. A stopped job leaves when a round ends.
 */
TD_MUST_CHECK td_status td_run_shared_loop(td_shared_loops *loops, td_job *job, const void *data,
                                           int64_t count, td_task *task, void *context);
