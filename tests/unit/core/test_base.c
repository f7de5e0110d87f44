#include "tests/unit/core/fixture.h"

#include "core/base/host.h"
#include "core/base/name.h"
#include "core/base/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MIB = 1 << 20 };

static void test_idle_blocks_are_reused_counted_and_evicted(void **state)
{
    (void)state;
    td_heap *heap = td_heap_new((size_t)10 * MIB);
    td_budget *budget = td_budget_new(heap, SIZE_MAX);
    td_error error;
    td_block block;
    td_block other;
    assert_int_equal(td_block_new(budget, (size_t)6 * MIB, &block, &error), TD_OK);
    assert_int_equal((uintptr_t)block.data % ((size_t)2 * MIB), 0);
    assert_int_equal(td_block_new(budget, (size_t)5 * MIB, &other, &error), TD_OUT_OF_MEMORY);
    assert_non_null(strstr(error.detail, "--max-memory"));

    void *address = block.data;
    td_block_free(&block);
    assert_int_equal(td_heap_measure(heap).idle, 6 * MIB);
    assert_int_equal(td_block_new(budget, (size_t)6 * MIB - 100000, &block, &error), TD_OK);
    assert_ptr_equal(block.data, address);
    td_block_free(&block);

    assert_int_equal(td_block_new(budget, (size_t)9 * MIB, &block, &error), TD_OK);
    assert_int_equal(td_heap_measure(heap).idle, 0);
    td_block_free(&block);
    td_heap_trim(heap, INT64_C(3600000000000));
    assert_int_equal(td_heap_measure(heap).idle, 9 * MIB);
    td_heap_trim(heap, 0);
    assert_int_equal(td_heap_measure(heap).idle + td_heap_measure(heap).live, 0);
    td_budget_free(budget);
    td_heap_free(heap);
}

static void test_a_quota_binds_and_resizing_keeps_bytes(void **state)
{
    fixture *f = *state;
    td_budget *budget = td_budget_new(f->heap, (size_t)4 * MIB);
    td_error error;
    td_block block;
    assert_int_equal(td_block_new(budget, SIZE_MAX, &block, &error), TD_OUT_OF_MEMORY);
    assert_int_equal(td_block_new(budget, 6, &block, &error), TD_OK);
    memcpy(block.data, "bytes", 6);
    const size_t sizes[] = {1000, MIB, (size_t)4 * MIB, (size_t)2 * MIB, 64};
    for (size_t i = 0; i < TD_COUNT_OF(sizes); i++) {
        assert_int_equal(td_block_resize(&block, sizes[i], &error), TD_OK);
        assert_true(block.capacity >= sizes[i]);
        assert_int_equal(td_block_resize(&block, (size_t)5 * MIB, &error), TD_OUT_OF_MEMORY);
        assert_non_null(strstr(error.detail, "quota"));
        assert_string_equal(block.data, "bytes");
    }
    td_block_free(&block);
    td_budget_free(budget);
}

enum { TASKS = 500, THREADS = 4, CALLERS = 3 };

typedef struct tally {
    td_pool *pool;
    td_job job;
    int runs[TASKS];
    atomic_bool seat_taken[THREADS];
    atomic_int faults;
} tally;

static void count_task(void *context, int64_t number, int thread_index)
{
    tally *counts = context;
    counts->faults += atomic_exchange(&counts->seat_taken[thread_index], true);
    counts->runs[number]++;
    counts->seat_taken[thread_index] = false;
}

static void *run_loops(void *argument)
{
    tally *counts = argument;
    for (int count = 1; count <= TASKS; count++)
        counts->faults +=
            td_pool_run(counts->pool, &counts->job, count, count_task, counts) != TD_OK;
    return NULL;
}

static void test_concurrent_loops_run_each_task_once(void **state)
{
    fixture *f = *state;
    td_pool *pool = td_pool_new(THREADS);
    static tally counts[CALLERS];
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        counts[i].pool = pool;
        td_job_init(&counts[i].job, "", f->budget);
        assert_int_equal(pthread_create(&callers[i], NULL, run_loops, &counts[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], NULL);
        assert_int_equal(counts[i].faults, 0);
        for (int number = 0; number < TASKS; number++)
            assert_int_equal(counts[i].runs[number], TASKS - number);
    }

    td_job_cancel(&counts->job);
    assert_int_equal(td_pool_run(pool, &counts->job, TASKS, count_task, counts), TD_CANCELLED);
    assert_int_equal(counts->runs[0], TASKS);
    td_job_set_irrevocable(&counts->job, true);
    assert_int_equal(td_pool_run(pool, &counts->job, TASKS, count_task, counts), TD_OK);
    td_pool_free(pool);
}

static void write_file(const char *root, const char *name, const char *text)
{
    char path[512];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void test_cgroup_limits_are_the_tightest_of_any_ancestor(void **state)
{
    (void)state;
    char root[] = P_tmpdir "/cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_true(td_cgroup_cpus(root) == 0);

    write_file(root, "proc/self/cgroup", "0::/pod/box\n");
    write_file(root, "sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    write_file(root, "sys/fs/cgroup/pod/box/memory.max", "max\n");
    assert_true(td_cgroup_cpus(root) == 0 && td_cgroup_memory(root) == 0);
    write_file(root, "sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
    write_file(root, "sys/fs/cgroup/pod/memory.max", "3000\n");
    write_file(root, "sys/fs/cgroup/memory.max", "5000\n");
    assert_true(td_cgroup_cpus(root) == 1.5 && td_cgroup_memory(root) == 3000);

    /* Version 1, in a container that sees its own group at the top of each mount. */
    write_file(root, "proc/self/cgroup", "4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    write_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    assert_true(td_cgroup_cpus(root) == 0 && td_cgroup_memory(root) == 7000);
    write_file(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    assert_true(td_cgroup_cpus(root) == 4);
    remove_folder(root);
}

static void test_names_are_utf8_without_controls(void **state)
{
    (void)state;
    const char *const good[] = {"x", "a/b c", "...", "nan", "\xC2\xA0", "\xF4\x8F\xBF\xBF"};
    const char *const bad[] = {"",         "..",       "NaN",  "a\tb",         "\x7F",
                               "\xC2\x85", "\xC0\xAF", "\xFF", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                               "\xE2\x82"};
    td_error error;
    for (size_t i = 0; i < TD_COUNT_OF(good); i++)
        assert_int_equal(td_check_name("tensor", good[i], strlen(good[i]), &error), TD_OK);
    for (size_t i = 0; i < TD_COUNT_OF(bad); i++)
        assert_int_equal(td_check_name("tensor", bad[i], strlen(bad[i]), &error), TD_INVALID_NAME);
}

static void test_an_allowance_comes_back_after_its_span(void **state)
{
    (void)state;
    td_rate_limit *limit = td_rate_limit_new(10, 1200);
    assert_true(td_rate_limit_spend(limit, 6, 5099));
    assert_false(td_rate_limit_spend(limit, 5, 5500));
    assert_true(td_rate_limit_spend(limit, 4, 5500));
    assert_false(td_rate_limit_spend(limit, 1, 5099 + 1200));
    assert_true(td_rate_limit_spend(limit, 6, 5099 + 1300));
    assert_false(td_rate_limit_spend(limit, 1, 5099 + 1300));
    assert_true(td_rate_limit_spend(limit, 10, INT64_MAX));
    td_rate_limit_free(limit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_idle_blocks_are_reused_counted_and_evicted),
        FIXTURE_TEST(test_a_quota_binds_and_resizing_keeps_bytes),
        FIXTURE_TEST(test_concurrent_loops_run_each_task_once),
        cmocka_unit_test(test_cgroup_limits_are_the_tightest_of_any_ancestor),
        cmocka_unit_test(test_an_allowance_comes_back_after_its_span),
        cmocka_unit_test(test_names_are_utf8_without_controls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
