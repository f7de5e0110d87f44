#include "core/base/wait.h"

#include <sched.h>
#include <time.h>

/* ThreadSanitizer does not know the read-write locks that take a clock, so it is told of them. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static void note_locked(pthread_rwlock_t *lock, bool to_write)
{
    unsigned flags = __tsan_mutex_try_lock | (to_write ? 0 : __tsan_mutex_read_lock);
    __tsan_mutex_pre_lock(lock, flags);
    __tsan_mutex_post_lock(lock, flags, 0);
}
#else
#define note_locked(lock, to_write) ((void)0)
#endif

enum { SLICE_NS = 50000000 };

/* On the monotonic clock, so that a step of the wall clock lengthens no wait. */
static struct timespec after(int64_t ns)
{
    ns += td_now_ns();
    return (struct timespec){ns / TD_SECOND_NS, ns % TD_SECOND_NS};
}

void td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns)
{
    struct timespec until = after(ns);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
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
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the lock is held");
    for (;;) {
        struct timespec until = after(SLICE_NS);
        if ((to_write ? pthread_rwlock_clockwrlock
                      : pthread_rwlock_clockrdlock)(lock, CLOCK_MONOTONIC, &until) == 0) {
            note_locked(lock, to_write);
            return TD_OK;
        }
        TD_TRY(td_job_check(job));
    }
}

void td_poll_while_equal(const atomic_int *word, int value, int64_t longest_ns)
{
    int64_t until_ns = td_now_ns() + longest_ns;
    while (*word == value && td_now_ns() < until_ns)
        sched_yield();
}
