#include "server/scheduling/workers.h"

#include "core/base/wait.h"
#include "server/config/quantity.h"

#include <stdlib.h>

/* A thread that ends gives back its stack. */
#define LONGEST_IDLE (5 * TD_SECOND)

struct td_workers {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    pthread_cond_t one_ended;
    td_fair_queue *lineup;
    bool stopping;
    int threads;
    int busy;

    /* Each thread that ends is joined by the next, and the last by td_workers_stop. */
    bool any_ended;
    pthread_t last_ended;
};

td_workers *td_workers_new(int64_t max_queue, bool has_several_tenants)
{
    td_workers *workers = malloc(sizeof *workers);
    td_fair_queue *lineup = workers ? td_fair_queue_new(max_queue, has_several_tenants) : NULL;
    if (!lineup) {
        free(workers);
        return NULL;
    }
    *workers = (td_workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                            PTHREAD_COND_INITIALIZER, lineup};
    return workers;
}

void td_workers_free(td_workers *workers)
{
    td_fair_queue_free(workers->lineup);
    pthread_cond_destroy(&workers->one_ended);
    pthread_cond_destroy(&workers->has_work);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

static void *run_worker(void *context);

/* If the system refuses a thread, the others will do. */
static void hire(td_workers *workers)
{
    pthread_t thread;
    workers->threads += pthread_create(&thread, NULL, run_worker, workers) == 0;
}

/* Lets go of the lock, having seen to it that a thread will take the next work, if there is any. */
static void unlock_and_rouse(td_workers *workers)
{
    bool has_next = td_fair_queue_has_next(workers->lineup);
    if (has_next && workers->busy == workers->threads)
        hire(workers);
    pthread_mutex_unlock(&workers->lock);
    if (has_next)
        pthread_cond_signal(&workers->has_work);
}

static td_work *cancelled_if_stopping(const td_workers *workers, td_work *work)
{
    if (work && workers->stopping)
        td_job_cancel(work->job);
    return work;
}

/* With the lock held. NULL if the thread should end. */
static td_work *await_work(td_workers *workers)
{
    int64_t until_ns = td_now_ns() + LONGEST_IDLE;
    while (!td_fair_queue_has_next(workers->lineup) && !workers->stopping && td_now_ns() < until_ns)
        td_wait_at_most(&workers->has_work, &workers->lock, LONGEST_IDLE);
    return cancelled_if_stopping(workers, td_fair_queue_take(workers->lineup));
}

static void see_through(td_workers *workers, td_work *work)
{
    td_work *follower = NULL;
    work->perform(work->context);
    STAILQ_FOREACH(follower, &work->followers, follower_link)
        follower->perform(follower->context);

    pthread_mutex_lock(&workers->lock);
    td_fair_queue_finish(workers->lineup, work);
    workers->busy--;
    pthread_mutex_unlock(&workers->lock);

    td_work *next = STAILQ_FIRST(&work->followers);
    work->release(work->context);
    while ((follower = next)) {
        next = STAILQ_NEXT(follower, follower_link);
        follower->release(follower->context);
    }
}

/* Lets go of the lock. */
static void join_last_ended(td_workers *workers, bool ends_too)
{
    bool any_ended = workers->any_ended;
    pthread_t last = workers->last_ended;
    workers->any_ended = ends_too;
    workers->last_ended = pthread_self();
    pthread_mutex_unlock(&workers->lock);
    if (any_ended)
        pthread_join(last, NULL);
}

static void *run_worker(void *context)
{
    td_workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    for (td_work *work = await_work(workers); work; work = await_work(workers)) {
        workers->busy++;
        unlock_and_rouse(workers);
        see_through(workers, work);
        pthread_mutex_lock(&workers->lock);
    }
    workers->threads--;
    pthread_cond_signal(&workers->one_ended);
    join_last_ended(workers, true);
    return NULL;
}

/*
 * If work was ready before, a thread is on its way, and will rouse the next. Overtaking one that is
 * still answering its last batch of writes would only make the batches smaller.
 */
td_status td_workers_submit(td_workers *workers, td_work *work)
{
    pthread_mutex_lock(&workers->lock);
    bool is_attended = td_fair_queue_has_next(workers->lineup);
    if (workers->threads == 0 && !workers->stopping)
        hire(workers);
    td_status status =
        workers->stopping || workers->threads == 0
            ? td_fail(&work->job->error, TD_OVERLOADED, "the server has no worker for this request")
            : td_fair_queue_add(workers->lineup, work);
    if (is_attended)
        pthread_mutex_unlock(&workers->lock);
    else
        unlock_and_rouse(workers);
    return status;
}

td_work *td_workers_take_follower(td_workers *workers, td_work *leader)
{
    pthread_mutex_lock(&workers->lock);
    td_work *follower =
        cancelled_if_stopping(workers, td_fair_queue_take_follower(workers->lineup, leader));
    pthread_mutex_unlock(&workers->lock);
    return follower;
}

void td_workers_flush_stopped(td_workers *workers)
{
    td_work_list stopped = TAILQ_HEAD_INITIALIZER(stopped);
    pthread_mutex_lock(&workers->lock);
    td_fair_queue_withdraw_stopped(workers->lineup, &stopped);
    unlock_and_rouse(workers);

    for (td_work *work = TAILQ_FIRST(&stopped), *next = NULL; work; work = next) {
        next = TAILQ_NEXT(work, link);
        work->perform(work->context);
        work->release(work->context);
    }
}

/* Waiting work is cancelled as each worker reaches it. */
void td_workers_stop(td_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    td_fair_queue_cancel_running(workers->lineup);
    pthread_cond_broadcast(&workers->has_work);
    while (workers->threads > 0)
        pthread_cond_wait(&workers->one_ended, &workers->lock);
    join_last_ended(workers, false);
}

td_workload td_workers_measure(td_workers *workers, const char *tenant)
{
    pthread_mutex_lock(&workers->lock);
    td_workload workload = td_fair_queue_measure(workers->lineup, tenant);
    pthread_mutex_unlock(&workers->lock);
    return workload;
}
