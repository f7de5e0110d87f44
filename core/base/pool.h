/*
 * The compute pool. A thread with work to do runs it as a loop of tasks, and idle helpers join in.
 * Since the caller always takes part, a loop never waits behind another.
 */
#pragma once

#include "core/base/job.h"

typedef struct td_pool td_pool;

/* Concurrent tasks of a loop have distinct `thread_index`es, which can select scratch memory. */
typedef void td_task(void *context, int64_t number, int thread_index);

/* `threads` counts the caller. NULL if they cannot be started. */
td_pool *td_pool_new(int threads);
void td_pool_free(td_pool *pool);

/* How many threads a loop of `count` tasks can use: the bound on its `thread_index`. */
int td_pool_threads_for(const td_pool *pool, int64_t count);

/* Runs tasks [0, count), in any order. Fails, with some not run, only if the job is stopped. */
TD_MUST_CHECK td_status td_pool_run(td_pool *pool, td_job *job, int64_t count, td_task *task,
                                    void *context);

/* Whether the job's tenant lets it compute now. If its turn has not come, this sleeps briefly. */
bool td_pool_has_turn(td_job *job);

/* Gives back time in which the job's thread slept. */
void td_pool_extend_turn(td_job *job, int64_t idle_ns);
