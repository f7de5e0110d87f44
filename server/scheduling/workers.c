#include "server/scheduling/workers.h"

#include "core/base/wait.h"
#include "server/config/quantity.h"

#include <stdlib.h>

/* An idle thread exits after this long, to free its stack. */
#define LONGEST_IDLE (5 * TD_SECOND_NS)

/*
 * Waking a thread takes about as long as a small job on a GPU, which leaves the CPUs idle. So while
 * such jobs come one at a time, the I/O thread polls for the end of each, and its worker for the
 * next.
 */
#define LONGEST_POLL_FOR_END (TD_MILLISECOND / 2)
#define LONGEST_POLL_FOR_WORK (TD_MILLISECOND / 5)

struct td_workers {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    pthread_cond_t one_ended;
    td_fair_queue *queue;
    bool stopping;
    int threads;
    int busy;
    atomic_int is_polling;   /* a worker is polling this, and takes the next work when it clears */
    atomic_int has_lone_job; /* the only work is one job on a GPU */

    /* Each thread that ends is joined by the next, and the last by td_workers_stop. */
    bool any_ended;
    pthread_t last_ended;
};

td_workers *td_workers_new(int64_t max_queue, bool has_several_tenants)
{
    td_workers *workers = malloc(sizeof *workers);
    td_fair_queue *queue = workers ? td_fair_queue_new(max_queue, has_several_tenants) : NULL;
    if (!queue) {
        free(workers);
        return NULL;
    }
    *workers = (td_workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                            PTHREAD_COND_INITIALIZER, queue};
    return workers;
}

void td_workers_free(td_workers *workers)
{
    td_fair_queue_free(workers->queue);
    pthread_cond_destroy(&workers->one_ended);
    pthread_cond_destroy(&workers->has_work);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

static void *run_worker(void *context);

/* If the system refuses a new thread, the existing ones do the work. */
static void add_thread(td_workers *workers)
{
    pthread_t thread;
    workers->threads += pthread_create(&thread, NULL, run_worker, workers) == 0;
}

/* Releases the lock, and makes sure that a thread will take the next work, if there is any. */
static void unlock_and_wake(td_workers *workers)
{
    bool has_next = td_fair_queue_has_next(workers->queue);
    if (has_next && workers->busy == workers->threads)
        add_thread(workers);
    bool must_signal = has_next && !atomic_exchange(&workers->is_polling, false);
    pthread_mutex_unlock(&workers->lock);
    if (must_signal)
        pthread_cond_signal(&workers->has_work);
}

/* Call with the lock held. NULL means exit, which never happens while work is parked. */
static td_work *await_work(td_workers *workers)
{
    int64_t until_ns = td_now_ns() + LONGEST_IDLE;
    while (!td_fair_queue_has_next(workers->queue) &&
           (td_fair_queue_has_parked(workers->queue) ||
            (!workers->stopping && td_now_ns() < until_ns)))
        td_wait_at_most(&workers->has_work, &workers->lock,
                        workers->stopping ? TD_MILLISECOND : LONGEST_IDLE);
    td_work *work = td_fair_queue_take(workers->queue);
    if (work && workers->stopping)
        td_job_cancel(work->job);
    return work;
}

/* Returns with the lock held. */
static void run_work(td_workers *workers, td_work *work)
{
    work->perform(work->context);
    pthread_mutex_lock(&workers->lock);
    td_fair_queue_finish(workers->queue, work);
    workers->busy--;
    bool polls = workers->has_lone_job && !td_fair_queue_has_next(workers->queue);
    if (polls)
        workers->is_polling = true;
    pthread_mutex_unlock(&workers->lock);
    work->release(work->context);
    if (polls) {
        workers->has_lone_job = false;
        td_poll_while_equal(&workers->is_polling, true, LONGEST_POLL_FOR_WORK);
    }
    pthread_mutex_lock(&workers->lock);
    if (polls)
        workers->is_polling = false;
}

/* Joins the last thread that ended, if any. Releases the lock. */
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
        unlock_and_wake(workers);
        run_work(workers, work);
    }
    workers->threads--;
    pthread_cond_signal(&workers->one_ended);
    join_last_ended(workers, true);
    return NULL;
}

/* If work was already ready, a thread has been woken for it, and will wake the next. */
static void unlock_after_adding(td_workers *workers, bool was_ready)
{
    if (was_ready)
        pthread_mutex_unlock(&workers->lock);
    else
        unlock_and_wake(workers);
}

td_status td_workers_submit(td_workers *workers, td_work *work)
{
    pthread_mutex_lock(&workers->lock);
    bool was_ready = td_fair_queue_has_next(workers->queue);
    if (workers->threads == 0 && !workers->stopping)
        add_thread(workers);
    td_status status =
        workers->stopping || workers->threads == 0
            ? td_fail(&work->job->error, TD_OVERLOADED, "the server has no worker for this request")
            : td_fair_queue_add(workers->queue, work);
    workers->has_lone_job = status == TD_OK && work->job->uses_gpu && !work->withdraw &&
                            workers->busy == 0 && !was_ready;
    unlock_after_adding(workers, was_ready);
    return status;
}

void td_workers_poll_lone_job(td_workers *workers)
{
    td_poll_while_equal(&workers->has_lone_job, true, LONGEST_POLL_FOR_END);
}

void td_workers_unpark(td_workers *workers, td_work *work)
{
    pthread_mutex_lock(&workers->lock);
    bool was_ready = td_fair_queue_has_next(workers->queue);
    td_fair_queue_unpark(workers->queue, work);
    unlock_after_adding(workers, was_ready);
}

void td_workers_complete(td_workers *workers, td_work *work)
{
    pthread_mutex_lock(&workers->lock);
    td_fair_queue_remove_parked(workers->queue, work);
    pthread_mutex_unlock(&workers->lock);
    work->perform(work->context);
    work->release(work->context);
}

void td_workers_flush_stopped(td_workers *workers)
{
    td_work_list stopped = TAILQ_HEAD_INITIALIZER(stopped);
    pthread_mutex_lock(&workers->lock);
    td_fair_queue_withdraw_stopped(workers->queue, &stopped);
    unlock_and_wake(workers);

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
    td_fair_queue_cancel_started(workers->queue);
    pthread_cond_broadcast(&workers->has_work);
    while (workers->threads > 0)
        pthread_cond_wait(&workers->one_ended, &workers->lock);
    join_last_ended(workers, false);
}

td_workload td_workers_measure(td_workers *workers, const char *tenant)
{
    pthread_mutex_lock(&workers->lock);
    td_workload workload = td_fair_queue_measure(workers->queue, tenant);
    pthread_mutex_unlock(&workers->lock);
    return workload;
}
