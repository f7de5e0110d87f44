/* What a logged session is in memory, it is again when loaded, whatever failed on the way. */
#include "tests/unit/core/fixture.h"

#include "core/store/log/checkpoint.h"
#include "core/store/session/directory.h"

#include <stdio.h>
#include <stdlib.h>

static char folder[64];

static int set_up(void **state)
{
    (void)snprintf(folder, sizeof folder, P_tmpdir "/store-XXXXXX");
    if (fixture_set_up(state) != 0 || !mkdtemp(folder))
        return -1;
    open_store(*state, folder);
    run(*state, first_contents);
    return 0;
}

static int tear_down(void **state)
{
    int result = fixture_tear_down(state);
    remove_folder(folder);
    return result;
}

/* The janitor's calls would take the failures that are meant for a test's. */
static void stop_janitor(fixture *f)
{
    td_stop_background(f->store);
    f->store->thread_count = 0;
}

static void assert_loads_the_same(fixture *f)
{
    uint64_t in_memory = session_digest(f);
    while (td_evict(f->store, NULL, NULL)) {
    }
    assert_int_equal(session_digest(f), in_memory);
}

static td_status checkpoint(fixture *f)
{
    td_job job;
    td_job_init(&job, "tenant", f->budget);
    td_head head;
    td_session *session = NULL;
    td_status status =
        td_find_session(f->store, &job, td_join_key("tenant", "s").text, &session, &head);
    if (status == TD_OK)
        status = td_make_checkpoint(f->store, session, &job, true, &(bool){false});
    td_session_release(session);
    td_job_finish(&job);
    return status;
}

static int64_t stored_bytes(fixture *f)
{
    td_head head;
    td_db_handle link = {f->store->db, &f->job};
    assert_int_equal(td_find_row(f->store, &link, td_join_key("tenant", "s").text, &head), TD_OK);
    return head.stored_bytes;
}

static void test_the_log_and_checkpoints_give_the_same_bits(void **state)
{
    fixture *f = *state;
    run(f, every_change);
    assert_loads_the_same(f);
    assert_int_equal(checkpoint(f), TD_OK);
    assert_loads_the_same(f);

    run(f, first_contents);
    run(f, every_change);
    uint64_t before = session_digest(f);
    open_store(f, folder);
    assert_int_equal(session_digest(f), before);
    assert_int_equal(checkpoint(f), TD_OK);
    open_store(f, folder);
    assert_int_equal(session_digest(f), before);
}

static void test_records_are_as_small_as_their_writes(void **state)
{
    fixture *f = *state;
    stop_janitor(f);
    /* clang-format off */
    const struct {
        const char *program;
        int64_t most_bytes;
    } writes[] = {
        {JSON({"steps": [{"op": "mul", "input": "table", "other": 2, "out": "twice"}]}), 128},
        {JSON({"steps": [{"op": "rename", "input": "twice", "to": "doubled"}]}), 64},
        {JSON({"steps": [{"op": "mean", "input": "table", "as": "m"},
                         {"op": "sub_", "input": "table", "other": "m"}]}), 128},
        {JSON({"steps": [{"op": "slice", "input": "table", "slice": ":2", "as": "rows"},
                         {"op": "tanh", "input": "rows", "as": "rows"},
                         {"op": "index_add_", "input": "table", "dim": 0, "index": [7, 7], "source": "rows"}]}), 1250},
        {JSON({"steps": [{"op": "lt", "input": "hits", "other": 0, "as": "none"},
                         {"op": "put", "input": "none", "index": [3], "source": true, "as": "one"},
                         {"op": "index_put_", "input": "table", "indices": ["one"], "values": 0}]}), 160},
    };
    /* clang-format on */
    for (size_t i = 0; i < TD_COUNT_OF(writes); i++) {
        int64_t before = stored_bytes(f);
        run(f, writes[i].program);
        assert_in_range(stored_bytes(f) - before, 1, writes[i].most_bytes);
        assert_loads_the_same(f);
    }
}

static void test_tensors_that_shared_a_buffer_share_one_again(void **state)
{
    fixture *f = *state;
    /* clang-format off */
    run(f, JSON({"steps": [{"op": "neg_", "input": "table"}, {"op": "clone", "input": "table", "out": "twin"}]}));
    /* clang-format on */
    assert_int_equal(checkpoint(f), TD_OK);
    assert_loads_the_same(f);
    assert_ptr_equal(address_of(f, "table"), address_of(f, "twin"));
}

static void test_each_store_call_of_a_write_can_fail(void **state)
{
    fixture *f = *state;
    stop_janitor(f);
    uint64_t before = session_digest(f);
    int64_t spared = 0;
    for (;; spared++) {
        prepare(f, every_change);
        td_db_fail_after(f->store->db, spared);
        td_status status = run_prepared(f);
        if (!td_db_fail_after(f->store->db, -1)) {
            assert_int_equal(status, TD_OK);
            break;
        }
        assert_int_equal(status, TD_STORE_UNAVAILABLE);
        assert_int_equal(session_digest(f), before);
        assert_loads_the_same(f);
    }
    assert_true(spared > 8);
    assert_int_not_equal(session_digest(f), before);
    assert_loads_the_same(f);
}

static void test_each_store_call_of_a_checkpoint_or_a_load_can_fail(void **state)
{
    fixture *f = *state;
    stop_janitor(f);
    run(f, every_change);
    uint64_t before = session_digest(f);
    int64_t spared = 0;
    for (bool reached = true; reached; spared++) {
        td_evict(f->store, NULL, NULL);
        td_db_fail_after(f->store->db, spared);
        td_status status = checkpoint(f);
        reached = td_db_fail_after(f->store->db, -1);
        assert_true(reached || status == TD_OK);
        assert_int_equal(session_digest(f), before);
        assert_loads_the_same(f);
        if (status == TD_OK && reached) { /* only the end of a snapshot failed */
            run(f, first_contents);
            run(f, every_change);
            before = session_digest(f);
        }
    }
    assert_true(spared > 20);
}

static void test_each_allocation_of_a_write_can_fail(void **state)
{
    fixture *f = *state;
    stop_janitor(f);
    td_status status = TD_OUT_OF_MEMORY;
    uint64_t before = session_digest(f);
    for (int64_t spared = 0; status != TD_OK; spared++) {
        assert_int_equal(status, TD_OUT_OF_MEMORY);
        assert_int_equal(session_digest(f), before);
        prepare(f, every_change);
        td_heap_fail_after(f->heap, spared);
        status = run_prepared(f);
        td_heap_fail_after(f->heap, -1);
        assert_loads_the_same(f);
    }
}

int main(void)
{
#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_the_log_and_checkpoints_give_the_same_bits),
        LOG_TEST(test_records_are_as_small_as_their_writes),
        LOG_TEST(test_tensors_that_shared_a_buffer_share_one_again),
        LOG_TEST(test_each_store_call_of_a_write_can_fail),
        LOG_TEST(test_each_store_call_of_a_checkpoint_or_a_load_can_fail),
        LOG_TEST(test_each_allocation_of_a_write_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
