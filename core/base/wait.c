#include "core/base/wait.h"

#include <time.h>

enum { SLICE_NS = 50000000, SECOND_NS = 1000000000 };

static struct timespec after(int64_t ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    ns += now.tv_nsec;
    return (struct timespec){now.tv_sec + ns / SECOND_NS, ns % SECOND_NS};
}

void td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns)
{
    struct timespec until = after(ns);
    pthread_cond_timedwait(condition, lock, &until);
}

td_status td_wait(pthread_cond_t *condition, pthread_mutex_t *lock, td_job *job)
{
    TD_TRY(td_job_check(job));
    td_wait_at_most(condition, lock, SLICE_NS);
    return TD_OK;
}

td_status td_lock(pthread_rwlock_t *lock, bool to_write, td_job *job)
{
    if ((to_write ? pthread_rwlock_trywrlock : pthread_rwlock_tryrdlock)(lock) == 0)
        return TD_OK;
    if (job->hurried)
        return td_fail(&job->error, TD_NEEDS_WORKER, "the lock is held");
    for (;;) {
        struct timespec until = after(SLICE_NS);
        if ((to_write ? pthread_rwlock_timedwrlock : pthread_rwlock_timedrdlock)(lock, &until) == 0)
            return TD_OK;
        TD_TRY(td_job_check(job));
    }
}
