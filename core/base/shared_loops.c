#include "core/base/shared_loops.h"

#include "core/base/checked.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { TASKS_FOR_A_THREAD = 32 }; /* in a round */

/* It lives on its job's stack. From `tasks_left` on, the fields are guarded by the lock. */
typedef struct member {
    td_job *job;
    const void *data;
    int64_t count;
    td_task *task;
    void *context;

    int64_t tasks_left; /* while there are any, it is in the list */
    int64_t next_task;
    bool leads;
    bool was_stopped;
    struct member *next_in_round; /* only the leader sets this */
    TAILQ_ENTRY(member) by_arrival;
} member;

struct td_shared_loops {
    td_pool *pool;
    pthread_mutex_t lock;
    pthread_cond_t member_left;
    TAILQ_HEAD(, member) members;
};

td_shared_loops *td_shared_loops_new(td_pool *pool)
{
    td_shared_loops *loops = calloc(1, sizeof *loops);
    if (loops) {
        loops->pool = pool;
        pthread_mutex_init(&loops->lock, NULL);
        pthread_cond_init(&loops->member_left, NULL);
        TAILQ_INIT(&loops->members);
    }
    return loops;
}

void td_shared_loops_free(td_shared_loops *loops)
{
    if (!loops)
        return;
    pthread_cond_destroy(&loops->member_left);
    pthread_mutex_destroy(&loops->lock);
    free(loops);
}

static void dismiss(td_shared_loops *loops, member *one)
{
    one->was_stopped = one->tasks_left > 0;
    one->tasks_left = 0;
    TAILQ_REMOVE(&loops->members, one, by_arrival);
    pthread_cond_broadcast(&loops->member_left);
}

/* Links the members that read the data, oldest first, and dismisses those that were stopped. */
static member *gather_round(td_shared_loops *loops, const void *data)
{
    member *oldest = NULL, **link = &oldest;
    for (member *one = TAILQ_FIRST(&loops->members), *next = NULL; one; one = next) {
        next = TAILQ_NEXT(one, by_arrival);
        if (one->data == data && td_job_should_stop(one->job)) {
            dismiss(loops, one);
        } else if (one->data == data) {
            *link = one;
            link = &one->next_in_round;
        }
    }
    *link = NULL;
    return oldest;
}

static void run_for_each(void *context, int64_t number, int thread_index)
{
    const member *oldest = context;
    for (const member *one = oldest; one; one = one->next_in_round)
        one->task(one->context, oldest->next_task + number, thread_index);
}

/*
 * Every member needs the whole round, so it runs as a job that nothing stops or pauses. Rounds
 * start at multiples of their size, so a member's last round ends just where its first began.
 */
static void run_round(td_shared_loops *loops, const td_job *leader, member *oldest)
{
    int64_t first = oldest->next_task, count = oldest->count;
    int64_t size =
        td_min(TASKS_FOR_A_THREAD * td_pool_threads_for(loops->pool, count), count - first);
    td_job round;
    td_job_init(&round, leader->tenant, leader->budget);
    round.cpu_share = leader->cpu_share;
    round.nonblocking = true; /* so that it waits for no turn */
    pthread_mutex_unlock(&loops->lock);
    if (td_pool_run(loops->pool, &round, size, run_for_each, oldest) != TD_OK)
        abort();
    pthread_mutex_lock(&loops->lock);
    for (member *one = oldest; one; one = one->next_in_round) {
        one->next_task = (first + size) % count;
        if ((one->tasks_left -= size) == 0)
            dismiss(loops, one);
    }
}

static void lead(td_shared_loops *loops, member *own)
{
    own->leads = true;
    while (own->tasks_left > 0) {
        pthread_mutex_unlock(&loops->lock);
        bool has_turn = td_pool_has_turn(own->job);
        pthread_mutex_lock(&loops->lock);
        member *oldest = gather_round(loops, own->data);
        if (has_turn && own->tasks_left > 0)
            run_round(loops, own->job, oldest);
    }
}

static bool has_leader(const td_shared_loops *loops, const void *data)
{
    bool any = false;
    for (const member *one = TAILQ_FIRST(&loops->members); one; one = TAILQ_NEXT(one, by_arrival))
        any |= one->data == data && one->leads;
    return any;
}

td_status td_run_shared_loop(td_shared_loops *loops, td_job *job, const void *data, int64_t count,
                             td_task *task, void *context)
{
    if (count == 0)
        return TD_OK;
    member own = {job, data, count, task, context, .tasks_left = count};
    int64_t start_ns = td_now_ns();
    pthread_mutex_lock(&loops->lock);
    TAILQ_INSERT_TAIL(&loops->members, &own, by_arrival);
    while (own.tasks_left > 0 && has_leader(loops, data))
        pthread_cond_wait(&loops->member_left, &loops->lock);
    td_pool_extend_turn(job, td_now_ns() - start_ns);
    lead(loops, &own);
    pthread_mutex_unlock(&loops->lock);
    return own.was_stopped ? td_job_check(job) : TD_OK;
}
