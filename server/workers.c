/*
 * A piece of work is on one list at a time. It waits in its lane's backlog until the lane has a
 * free slot, then in `ready` until a worker is free, and then it is `running`. It holds the slot
 * from the second of these until it is done.
 */
#include "server/workers.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/base/table.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORKERS = 256,
    LANE_SLOTS = 32,
    LANES_TO_FILL_QUEUE = 4,
};

typedef TAILQ_HEAD(work_list, td_work) work_list;

/* Exists while it has work. */
typedef struct td_lane {
    const char *name; /* first, for the table */
    int slots;
    int64_t load; /* work in slots and in the backlog */
    work_list backlog;
    char text[];
} td_lane;

struct td_workers {
    int64_t max_queue;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_ready;
    bool stopping;
    td_table lanes;
    work_list ready;
    work_list running;
    td_workload workload;
    int slots_taken;
    int thread_count;
    pthread_t threads[MAX_WORKERS];
};

td_workers *td_workers_new(int64_t max_queue)
{
    td_workers *workers = calloc(1, sizeof *workers);
    if (!workers)
        return NULL;
    workers->max_queue = max_queue;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_ready, NULL);
    TAILQ_INIT(&workers->ready);
    TAILQ_INIT(&workers->running);
    return workers;
}

void td_workers_free(td_workers *workers)
{
    pthread_cond_destroy(&workers->has_ready);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

/* Lanes. The caller holds the lock. */

static td_lane *open_lane(td_workers *workers, const td_work *work)
{
    char name[2 * TD_MAX_NAME_BYTES + 4]; /* no name is empty, or holds a line break */
    char *end =
        stpcpy(stpcpy(stpcpy(name, work->job->tenant), "\n"), work->session ? work->session : "");
    stpcpy(end, work->is_small_write ? "\n" : "");
    td_lane *lane = td_table_find(&workers->lanes, name);
    if (lane)
        return lane;

    size_t size = strlen(name) + 1;
    lane = calloc(1, sizeof *lane + size);
    if (!lane)
        return NULL;
    lane->name = memcpy(lane->text, name, size);
    lane->slots = work->is_small_write ? 1 : LANE_SLOTS;
    TAILQ_INIT(&lane->backlog);
    if (td_table_add(&workers->lanes, lane, &work->job->error) == TD_OK)
        return lane;
    free(lane);
    return NULL;
}

static void take_slot(td_workers *workers, td_work *work)
{
    TAILQ_INSERT_TAIL(&workers->ready, work, link);
    workers->slots_taken++;
}

/* The slot passes to the lane's next, which joins the back of `ready`: that is how lanes take
 * turns. */
static void leave_slot(td_workers *workers, td_lane *lane)
{
    workers->slots_taken--;
    td_work *next = TAILQ_FIRST(&lane->backlog);
    if (next) {
        TAILQ_REMOVE(&lane->backlog, next, link);
        take_slot(workers, next);
    }
    if (--lane->load == 0) {
        td_table_remove(&workers->lanes, lane);
        free(lane);
    }
}

/* Workers. */

static void start_running(td_workers *workers, td_work *work, work_list *from)
{
    TAILQ_REMOVE(from, work, link);
    TAILQ_INSERT_TAIL(&workers->running, work, link);
    workers->workload.waiting--;
    workers->workload.running++;
    if (workers->stopping)
        td_job_cancel(work->job);
}

static void stop_running(td_workers *workers, td_work *work)
{
    TAILQ_REMOVE(&workers->running, work, link);
    workers->workload.running--;
}

/* NULL once there will be no more. */
static td_work *await_work(td_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    while (TAILQ_EMPTY(&workers->ready) && !workers->stopping)
        pthread_cond_wait(&workers->has_ready, &workers->lock);
    td_work *work = TAILQ_FIRST(&workers->ready);
    if (work)
        start_running(workers, work, &workers->ready);
    pthread_mutex_unlock(&workers->lock);
    return work;
}

td_work *td_workers_take_follower(td_workers *workers, td_work *leader)
{
    pthread_mutex_lock(&workers->lock);
    td_work *follower = TAILQ_FIRST(&leader->place->backlog);
    if (follower) {
        start_running(workers, follower, &leader->place->backlog);
        leader->place->load--;
        STAILQ_INSERT_TAIL(&leader->followers, follower, follower_link);
    }
    pthread_mutex_unlock(&workers->lock);
    return follower;
}

static void see_through(td_workers *workers, td_work *work)
{
    td_work *follower = NULL;
    work->perform(work->context);
    STAILQ_FOREACH(follower, &work->followers, follower_link)
        follower->perform(follower->context);

    pthread_mutex_lock(&workers->lock);
    STAILQ_FOREACH(follower, &work->followers, follower_link)
        stop_running(workers, follower);
    stop_running(workers, work);
    leave_slot(workers, work->place);
    pthread_mutex_unlock(&workers->lock);

    td_work *next = STAILQ_FIRST(&work->followers);
    work->release(work->context);
    while ((follower = next)) {
        next = STAILQ_NEXT(follower, follower_link);
        follower->release(follower->context);
    }
}

static void *run_worker(void *context)
{
    td_workers *workers = context;
    for (td_work *work = await_work(workers); work; work = await_work(workers))
        see_through(workers, work);
    return NULL;
}

/* Provides for one more slot to be taken. If the system refuses a thread, the others will do. */
static bool hire(td_workers *workers)
{
    int count = workers->thread_count;
    if (workers->slots_taken >= count && count < MAX_WORKERS &&
        pthread_create(&workers->threads[count], NULL, run_worker, workers) == 0)
        workers->thread_count++;
    return workers->thread_count > 0;
}

static td_status enqueue(td_workers *workers, td_work *work)
{
    td_error *error = &work->job->error;
    if (workers->stopping || !hire(workers))
        return td_fail(error, TD_OVERLOADED, "the server has no worker for this request");
    if (workers->workload.waiting >= workers->max_queue)
        return td_fail(error, TD_OVERLOADED,
                       "the queue is full: --max-queue is %" PRId64 " requests",
                       workers->max_queue);

    td_lane *lane = open_lane(workers, work);
    if (!lane)
        return td_fail(error, TD_OUT_OF_MEMORY, "the system has no memory to queue this request");
    int64_t share = td_ceil_div(workers->max_queue, LANES_TO_FILL_QUEUE);
    if (lane->load >= lane->slots + share)
        return td_fail(error, TD_OVERLOADED,
                       "%" PRId64 " requests %s are waiting, which is their share of --max-queue",
                       share, work->session ? "on this session" : "with no session");

    work->place = lane;
    STAILQ_INIT(&work->followers);
    workers->workload.waiting++;
    if (lane->load++ < lane->slots)
        take_slot(workers, work);
    else
        TAILQ_INSERT_TAIL(&lane->backlog, work, link);
    return TD_OK;
}

td_status td_workers_submit(td_workers *workers, td_work *work)
{
    pthread_mutex_lock(&workers->lock);
    int slots_before = workers->slots_taken;
    td_status status = enqueue(workers, work);
    bool is_ready = workers->slots_taken > slots_before;
    pthread_mutex_unlock(&workers->lock);
    if (is_ready)
        pthread_cond_signal(&workers->has_ready);
    return status;
}

/* Stopping. */

static void move_stopped(work_list *from, work_list *to)
{
    for (td_work *work = TAILQ_FIRST(from), *next = NULL; work; work = next) {
        next = TAILQ_NEXT(work, link);
        if (td_job_should_stop(work->job)) {
            TAILQ_REMOVE(from, work, link);
            TAILQ_INSERT_TAIL(to, work, link);
        }
    }
}

static void move_stopped_backlog(void *lane, void *to)
{
    move_stopped(&((td_lane *)lane)->backlog, to);
}

static void withdraw_stopped(td_workers *workers, work_list *stopped)
{
    td_work *work = NULL;
    td_table_visit(&workers->lanes, move_stopped_backlog, stopped);
    TAILQ_FOREACH(work, stopped, link) {
        workers->workload.waiting--;
        work->place->load--; /* never to 0, since a lane with a backlog has full slots */
    }

    work_list slotted = TAILQ_HEAD_INITIALIZER(slotted);
    move_stopped(&workers->ready, &slotted);
    TAILQ_FOREACH(work, &slotted, link) {
        workers->workload.waiting--;
        leave_slot(workers, work->place);
    }
    TAILQ_CONCAT(stopped, &slotted, link);
}

void td_workers_flush_stopped(td_workers *workers)
{
    work_list stopped = TAILQ_HEAD_INITIALIZER(stopped);
    pthread_mutex_lock(&workers->lock);
    withdraw_stopped(workers, &stopped);
    pthread_mutex_unlock(&workers->lock);

    for (td_work *work = TAILQ_FIRST(&stopped), *next = NULL; work; work = next) {
        next = TAILQ_NEXT(work, link);
        work->perform(work->context);
        work->release(work->context);
    }
}

/* Waiting work is cancelled as each worker reaches it. */
void td_workers_stop(td_workers *workers)
{
    td_work *work = NULL;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    TAILQ_FOREACH(work, &workers->running, link)
        td_job_cancel(work->job);
    pthread_mutex_unlock(&workers->lock);

    pthread_cond_broadcast(&workers->has_ready);
    for (int i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
}

td_workload td_workers_measure(td_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    td_workload workload = workers->workload;
    pthread_mutex_unlock(&workers->lock);
    return workload;
}
