/* A program that fails, for whatever reason and wherever, leaves its session as it was. */
#include "tests/unit/core/fixture.h"

#include <pthread.h>
#include <time.h>

/* Whether the planned failure was still to come. */
static bool disarm(fixture *f, int64_t spared)
{
    bool pending = false;
    for (int64_t i = 0; i <= spared; i++)
        pending |= td_budget_fault_due(f->budget);
    return pending;
}

static void test_each_allocation_can_fail(void **state)
{
    fixture *f = *state;
    run(f, first_contents);
    int failures = 0;
    for (int64_t spared = 0;; spared++) {
        prepare(f, every_change);
        uint64_t before = session_digest(f);
        td_heap_fail_after(f->heap, spared);
        td_status status = run_prepared(f);
        bool reached = !disarm(f, spared);
        if (status != TD_OK) {
            assert_int_equal(status, TD_OUT_OF_MEMORY);
            assert_int_equal(session_digest(f), before);
            failures++;
            continue;
        }
        assert_int_not_equal(session_digest(f), before);
        if (!reached)
            break;
        run(f, first_contents); /* the failed allocation was only room to grow */
    }
    assert_true(failures > 40);
}

static void test_a_nonblocking_job_gives_up_and_changes_nothing(void **state)
{
    fixture *f = *state;
    run(f, first_contents);
    /* clang-format off */
    prepare(f, JSON({"steps": [
        {"op": "index_add_", "input": "hits", "dim": 0, "index": [1, 1], "source": 1},
        {"op": "exp", "input": "table", "out": "table"}]}));
    /* clang-format on */
    uint64_t before = session_digest(f);
    f->job.nonblocking = true;
    assert_int_equal(run_prepared(f), TD_WOULD_BLOCK);
    assert_int_equal(session_digest(f), before);

    f->job.nonblocking = false;
    assert_int_equal(run_prepared(f), TD_OK);
    run(f, JSON({"steps": [{"op": "sumall", "input": "hits", "as": "n"}], "return": ["n"]}));
    assert_int_equal(*(int64_t *)td_tensor_data(&f->outcome.results[0].tensor), 2);
}

typedef struct canceller {
    td_job *job;
    long delay_ns;
} canceller;

static void *cancel_later(void *argument)
{
    const canceller *order = argument;
    nanosleep(&(struct timespec){order->delay_ns / 1000000000, order->delay_ns % 1000000000}, NULL);
    td_job_cancel(order->job);
    return NULL;
}

static void test_cancelling_at_any_moment_undoes_all_or_nothing(void **state)
{
    fixture *f = *state;
    run(f, first_contents);
    td_status status = TD_CANCELLED;
    for (long delay_ns = 10000; status == TD_CANCELLED; delay_ns += delay_ns / 3) {
        prepare(f, every_change);
        uint64_t before = session_digest(f);
        canceller order = {&f->job, delay_ns};
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_later, &order), 0);
        status = run_prepared(f);
        pthread_join(thread, NULL);
        assert_int_equal(session_digest(f) == before, status != TD_OK);
    }
    assert_int_equal(status, TD_OK);
}

static void test_a_late_job_is_refused(void **state)
{
    fixture *f = *state;
    run(f, first_contents);
    prepare(f, every_change);
    uint64_t before = session_digest(f);
    f->job.deadline_ns = td_now_ns();
    assert_int_equal(run_prepared(f), TD_DEADLINE_EXCEEDED);
    assert_int_equal(session_digest(f), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_each_allocation_can_fail),
        FIXTURE_TEST(test_a_nonblocking_job_gives_up_and_changes_nothing),
        FIXTURE_TEST(test_cancelling_at_any_moment_undoes_all_or_nothing),
        FIXTURE_TEST(test_a_late_job_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
