/* Waits that a deadline or a vanished client can end. */
#pragma once

#include "core/base/job.h"

#include <pthread.h>

/* One slice of a wait on a condition variable: loop on it while it gives TD_OK. */
TD_MUST_CHECK td_status td_wait(pthread_cond_t *condition, pthread_mutex_t *lock, td_job *job);

/* Waits for a signal or for `ns`, whichever comes first. */
void td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns);

/* A nonblocking job does not wait. */
TD_MUST_CHECK td_status td_lock(pthread_rwlock_t *lock, bool to_write, td_job *job);
