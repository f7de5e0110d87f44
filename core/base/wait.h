/* Waits that end when the job is cancelled or passes its deadline. */
#pragma once

#include "core/base/job.h"

#include <pthread.h>
#include <stdatomic.h>

/* Checks the job, then waits briefly on the condition. Call it in a loop while it gives TD_OK. */
TD_MUST_CHECK td_status td_wait(pthread_cond_t *condition, pthread_mutex_t *lock, td_job *job);

/* Waits for a signal or for `ns`, whichever comes first. */
void td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns);

/* A nonblocking job gets TD_WOULD_BLOCK instead of waiting. */
TD_MUST_CHECK td_status td_lock(pthread_rwlock_t *lock, bool to_write, td_job *job);

/* For a change that should come sooner than a sleeping thread could be woken. It yields the CPU. */
void td_poll_while_equal(const atomic_int *word, int value, int64_t longest_ns);
