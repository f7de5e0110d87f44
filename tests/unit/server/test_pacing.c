/* When a thread runs as SCHED_BATCH, on a clock of the test's own. */
#include "server/config/quantity.h"
#include "server/scheduling/pacing.h"

#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { STEADY_GAP_NS = 20000, SLOW_GAP_NS = 1000000 };

static td_workers *workers;
static int64_t now_ns;

/* The thread's policy after a stream of requests. */
static int policy_after(int64_t gap_ns)
{
    for (int64_t end_ns = now_ns + 50 * TD_MILLISECOND; now_ns < end_ns; now_ns += gap_ns)
        td_pacing_note_request(workers, now_ns);
    return sched_getscheduler(0);
}

static void set_policy(int policy)
{
    td_pacing_pause();
    if (sched_setscheduler(0, policy, &(struct sched_param){0}) != 0)
        skip();
}

static void test_only_a_steady_stream_is_batched(void **state)
{
    (void)state;
    set_policy(SCHED_OTHER);
    assert_int_equal(policy_after(SLOW_GAP_NS), SCHED_OTHER);
    assert_int_equal(policy_after(STEADY_GAP_NS), SCHED_BATCH);
    assert_int_equal(policy_after(SLOW_GAP_NS), SCHED_OTHER);
    assert_int_equal(policy_after(STEADY_GAP_NS), SCHED_BATCH);
    td_pacing_pause();
    assert_int_equal(sched_getscheduler(0), SCHED_OTHER);
}

static void test_the_operators_policy_is_kept(void **state)
{
    (void)state;
    set_policy(SCHED_BATCH);
    assert_int_equal(policy_after(STEADY_GAP_NS), SCHED_BATCH);
    assert_int_equal(policy_after(SLOW_GAP_NS), SCHED_BATCH);
}

static sem_t started, may_end, ended;

static void perform(void *context)
{
    (void)context;
    sem_post(&started);
    sem_wait(&may_end);
}

static void release(void *context)
{
    (void)context;
    sem_post(&ended);
}

static void test_nothing_is_batched_while_a_worker_runs(void **state)
{
    (void)state;
    set_policy(SCHED_OTHER);
    td_job job;
    td_job_init(&job, "tenant", NULL);
    td_work work = {&job, .perform = perform, .release = release};
    assert_int_equal(td_workers_submit(workers, &work), TD_OK);
    sem_wait(&started);
    int meanwhile = policy_after(STEADY_GAP_NS);
    sem_post(&may_end);
    sem_wait(&ended);
    assert_int_equal(meanwhile, SCHED_OTHER);
    assert_int_equal(policy_after(STEADY_GAP_NS), SCHED_BATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_steady_stream_is_batched),
        cmocka_unit_test(test_the_operators_policy_is_kept),
        cmocka_unit_test(test_nothing_is_batched_while_a_worker_runs),
    };
    sem_init(&started, 0, 0);
    sem_init(&may_end, 0, 0);
    sem_init(&ended, 0, 0);
    workers = td_workers_new(8, false);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    td_workers_stop(workers);
    td_workers_free(workers);
    return failures;
}
