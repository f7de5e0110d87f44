/* How cached data that is in use gives way to an allocation. The test stands in for the wait. */
#include "core/base/cache.h"
#include "core/base/wait.h"
#include "tests/unit/core/fixture.h"

#include <string.h>

enum { HEAP_BYTES = 4 << 20, CACHED_BYTES = 2 << 20, WANTED_BYTES = 3 << 20 };

static td_heap *heap;
static td_budget *budget;
static td_cache_owner owner;
static td_cache_entry *held;
static bool is_released_in_time;

void __wrap_td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns);
void __wrap_td_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ns)
{
    (void)condition, (void)ns;
    pthread_mutex_unlock(lock);
    if (is_released_in_time)
        td_cache_release(held);
    pthread_mutex_lock(lock);
}

static bool fill(void *context, void *data)
{
    (void)context;
    memset(data, 7, CACHED_BYTES);
    return true;
}

static td_cache_entry *get(void)
{
    return td_cache_get(
        budget, &(td_cache_request){&owner, .size = CACHED_BYTES, .may_fill = true, .fill = fill});
}

static td_status allocate(void)
{
    td_block block = {0};
    td_error error;
    td_status status = td_block_new(budget, WANTED_BYTES, &block, &error);
    td_block_free(&block);
    return status;
}

static int hold_an_entry(void **state)
{
    (void)state;
    heap = td_heap_new(HEAP_BYTES);
    budget = td_budget_new(heap, SIZE_MAX);
    held = get();
    return !held;
}

static int free_all(void **state)
{
    (void)state;
    td_cache_drop(&owner);
    td_budget_free(budget);
    td_heap_free(heap);
    return 0;
}

static void test_an_allocation_waits_for_the_holder(void **state)
{
    (void)state;
    is_released_in_time = true;
    assert_int_equal(allocate(), TD_OK);
    assert_int_equal(td_heap_measure(heap).cached, 0);
}

static void test_a_slow_holder_keeps_its_data_and_is_the_last(void **state)
{
    (void)state;
    is_released_in_time = false;
    assert_int_equal(allocate(), TD_OUT_OF_MEMORY);
    assert_int_equal(((char *)td_cache_data(held))[CACHED_BYTES - 1], 7);
    assert_null(get());

    td_cache_release(held);
    assert_int_equal(td_heap_measure(heap).cached, 0);
    assert_int_equal(allocate(), TD_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_an_allocation_waits_for_the_holder, hold_an_entry,
                                        free_all),
        cmocka_unit_test_setup_teardown(test_a_slow_holder_keeps_its_data_and_is_the_last,
                                        hold_an_entry, free_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
