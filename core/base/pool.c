#include "core/base/pool.h"

#include "core/base/checked.h"
#include "core/base/wait.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* Helpers spin for about as long as a wake-up takes, since the next loop usually comes sooner. */
enum { SPIN_NS = 50000, LONGEST_SLEEP_NS = 10000000 };

typedef struct loop {
    td_task *task;
    void *context;
    td_job *job; /* helpers only read its cpu_share, and whether it has stopped */
    int64_t count;
    _Atomic int64_t next_task;
    atomic_int helpers;

    /* Guarded by the pool's lock. */
    int threads;
    int threads_joined;
    struct loop *next;
} loop;

struct td_pool {
    pthread_mutex_t lock;
    pthread_cond_t loop_opened;
    pthread_cond_t helper_left;
    loop *open_loops; /* oldest first */
    atomic_int openings;
    bool closing;
    int helper_count;
    pthread_t helpers[];
};

static bool takes_turns(const td_job *job)
{
    return job->cpu_share && !job->nonblocking;
}

bool td_pool_has_turn(td_job *job)
{
    if (!takes_turns(job))
        return true;
    int64_t now_ns = td_now_ns();
    if (now_ns >= job->turn.ends_ns)
        job->turn = td_cpu_share_next_turn(job->cpu_share, job->turn, now_ns);
    if (now_ns >= job->turn.starts_ns)
        return true;
    nanosleep(&(struct timespec){.tv_nsec = td_min(job->turn.starts_ns - now_ns, LONGEST_SLEEP_NS)},
              NULL);
    return false;
}

void td_pool_extend_turn(td_job *job, int64_t idle_ns)
{
    if (job->turn.ends_ns > 0)
        job->turn.ends_ns += idle_ns;
}

/* Returns false if it left because the job was stopped. */
static bool run_tasks(loop *work, int thread_index)
{
    td_job *job = work->job;
    bool is_in_turns = thread_index == 0 && takes_turns(job);
    while (work->next_task < work->count) {
        if (td_job_should_stop(job))
            return false;
        if (is_in_turns && !td_pool_has_turn(job))
            continue;
        int64_t number = atomic_fetch_add(&work->next_task, 1);
        if (number < work->count)
            work->task(work->context, number, thread_index);
        if (is_in_turns)
            job->turn.overrun_ns = td_max(td_now_ns() - job->turn.ends_ns, 0);
    }
    return true;
}

static int threads_of_tenant(const td_pool *pool, const loop *one)
{
    int threads = 0;
    for (const loop *work = pool->open_loops; work; work = work->next)
        threads += work->job->cpu_share == one->job->cpu_share ? 1 + work->helpers : 0;
    return threads;
}

/* The oldest loop that can use a helper, of the tenant that has the fewest threads. */
static loop *find_loop_to_join(td_pool *pool)
{
    loop *best = NULL;
    for (loop *work = pool->open_loops; work; work = work->next) {
        if (work->threads_joined == work->threads || work->next_task >= work->count)
            continue;
        if (!best || (work->job->cpu_share != best->job->cpu_share &&
                      threads_of_tenant(pool, work) < threads_of_tenant(pool, best)))
            best = work;
    }
    return best;
}

static void *helper_main(void *argument)
{
    td_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        loop *work = find_loop_to_join(pool);
        if (work) {
            int thread_index = work->threads_joined++;
            work->helpers++;
            pthread_mutex_unlock(&pool->lock);
            run_tasks(work, thread_index);
            pthread_mutex_lock(&pool->lock);
            work->helpers--;
            pthread_cond_broadcast(&pool->helper_left);
            continue;
        }
        int openings = pool->openings;
        pthread_mutex_unlock(&pool->lock);
        td_poll_while_equal(&pool->openings, openings, SPIN_NS);
        pthread_mutex_lock(&pool->lock);
        if (pool->openings == openings && !pool->closing)
            pthread_cond_wait(&pool->loop_opened, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

td_pool *td_pool_new(int threads)
{
    td_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(pthread_t));
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->loop_opened, NULL);
    pthread_cond_init(&pool->helper_left, NULL);
    for (; pool->helper_count < threads - 1; pool->helper_count++) {
        if (pthread_create(&pool->helpers[pool->helper_count], NULL, helper_main, pool) != 0) {
            td_pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void td_pool_free(td_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->loop_opened);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i], NULL);
    pthread_cond_destroy(&pool->helper_left);
    pthread_cond_destroy(&pool->loop_opened);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

int td_pool_threads_for(const td_pool *pool, int64_t count)
{
    return (int)td_min(pool->helper_count + 1, count);
}

static loop **link_to(td_pool *pool, const loop *work)
{
    loop **link = &pool->open_loops;
    while (*link != work)
        link = &(*link)->next;
    return link;
}

static void open_loop(td_pool *pool, loop *work)
{
    pthread_mutex_lock(&pool->lock);
    *link_to(pool, NULL) = work;
    pool->openings++;
    pthread_mutex_unlock(&pool->lock);
    for (int thread_index = 1; thread_index < work->threads; thread_index++)
        pthread_cond_signal(&pool->loop_opened);
}

/* The loop lives on the caller's stack, so every helper must have left it. */
static void close_loop(td_pool *pool, loop *work)
{
    for (int helpers = work->helpers; helpers > 0; helpers--)
        td_poll_while_equal(&work->helpers, helpers, SPIN_NS);
    pthread_mutex_lock(&pool->lock);
    *link_to(pool, work) = work->next;
    while (work->helpers > 0)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

td_status td_pool_run(td_pool *pool, td_job *job, int64_t count, td_task *task, void *context)
{
    loop work = {.task = task,
                 .context = context,
                 .job = job,
                 .count = count,
                 .threads = td_pool_threads_for(pool, count),
                 .threads_joined = 1};
    if (work.threads > 1)
        open_loop(pool, &work);
    bool finished = run_tasks(&work, 0);
    if (work.threads > 1)
        close_loop(pool, &work);
    return finished ? TD_OK : td_job_check(job);
}
