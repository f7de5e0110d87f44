/* Loops that run as one: each job's tasks run once, wherever it joins, and it stops alone. */
#include "core/base/shared_loops.h"
#include "tests/unit/core/fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { JOBS = 8, TASKS = 501, THREADS = 3, STOPPING_AFTER = 100 };

typedef struct reader {
    td_shared_loops *loops;
    const void *data;
    td_job job;
    bool stops;
    td_status status;
    atomic_int done;
    atomic_int first_task;
    int visits[TASKS];
    int on_thread[THREADS]; /* plain, so that TSan would see two tasks share an index */
} reader;

static void visit(void *context, int64_t number, int thread_index)
{
    reader *own = context;
    own->visits[number]++;
    own->on_thread[thread_index]++;
    int before = own->done++;
    if (before == 0)
        own->first_task = (int)number;
    if (own->stops && before == STOPPING_AFTER)
        td_job_cancel(&own->job);
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void *read_all(void *context)
{
    reader *own = context;
    own->status = td_run_shared_loop(own->loops, &own->job, own->data, TASKS, visit, own);
    return NULL;
}

static void test_each_task_runs_once_for_each_job(void **state)
{
    fixture *f = *state;
    td_pool *pool = td_pool_new(THREADS);
    td_shared_loops *loops = td_shared_loops_new(pool);
    static reader readers[JOBS];
    pthread_t threads[JOBS];

    /* Each starts once the one before it has. The first leads, and stops before the others end. */
    for (int i = 0; i < JOBS; i++) {
        readers[i] = (reader){loops, i == 3 ? (void *)pool : loops, .stops = i % 5 == 0};
        td_job_init(&readers[i].job, "tenant", f->job.budget);
        assert_int_equal(pthread_create(&threads[i], NULL, read_all, &readers[i]), 0);
        while (readers[i].done == 0)
            nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    }

    int joined_late = 0;
    for (int i = 0; i < JOBS; i++) {
        pthread_join(threads[i], NULL);
        const reader *own = &readers[i];
        assert_int_equal(own->status, own->stops ? TD_CANCELLED : TD_OK);
        assert_int_equal(own->done < TASKS, own->stops);
        for (int task = 0; task < TASKS; task++)
            assert_in_range(own->visits[task], !own->stops, 1);
        joined_late += own->first_task >= THREADS;
    }
    assert_true(joined_late > 0);
    td_shared_loops_free(loops);
    td_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {FIXTURE_TEST(test_each_task_runs_once_for_each_job)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
