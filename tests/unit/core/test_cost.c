/* What programs copy and keep, seen from addresses and budgets, which unlike timings are exact. */
#include "tests/unit/core/fixture.h"

enum { TABLE_BYTES = 16 << 20 };

static void make_table(fixture *f)
{
    /* clang-format off */
    run(f, JSON({"steps": [{"op": "ones", "shape": [32768, 128], "dtype": "float32", "out": "t"},
                           {"op": "zeros", "shape": [32768, 128], "dtype": "float32", "out": "u"}]}));
    /* clang-format on */
}

/* Runs a program while all but `spare` bytes of the heap are taken. */
static td_status run_with_only(fixture *f, size_t spare, const char *json)
{
    prepare(f, json);
    td_heap_trim(f->heap, 0);
    td_heap_usage usage = td_heap_measure(f->heap);
    td_block ballast;
    assert_int_equal(
        td_block_new(f->budget, usage.limit - usage.live - spare, &ballast, &f->job.error), TD_OK);
    td_status status = run_prepared(f);
    td_block_free(&ballast);
    return status;
}

static void test_updates_are_made_in_place(void **state)
{
    fixture *f = *state;
    make_table(f);
    const void *address = address_of(f, "t");
    /* clang-format off */
    const char *const updates[] = {
        JSON({"steps": [{"op": "add_", "input": "t", "other": 1}, {"op": "mul_", "input": "t", "other": "u"}]}),
        JSON({"steps": [{"op": "index_add_", "input": "t", "dim": 0, "index": [5, 5], "source": 1},
                        {"op": "sum", "input": "t", "as": "total"}], "return": ["total"]}),
        JSON({"steps": [{"op": "slice", "input": "t", "slice": "0:4", "as": "view"},
                        {"op": "index_select", "input": "t", "dim": 0, "index": [9], "as": "row"},
                        {"op": "index_fill_", "input": "t", "dim": 0, "index": [0, 9], "value": 3},
                        {"op": "add", "input": "view", "other": "row", "as": "both"},
                        {"op": "slice_put_", "input": "t", "slice": "4:8", "values": "both"}]}),
        JSON({"steps": [{"op": "rename", "input": "t", "to": "moved"},
                        {"op": "put_", "input": "moved", "index": [0], "source": 1},
                        {"op": "rename", "input": "moved", "to": "t"}]}),
    };
    /* clang-format on */
    for (size_t i = 0; i < TD_COUNT_OF(updates); i++) {
        assert_int_equal(run_with_only(f, 1 << 20, updates[i]), TD_OK);
        assert_ptr_equal(address_of(f, "t"), address);
    }
}

static void test_a_shared_buffer_is_copied_before_a_write(void **state)
{
    fixture *f = *state;
    make_table(f);
    run(f, JSON({"steps": [{"op": "clone", "input": "t", "out": "twin"}]}));
    const void *address = address_of(f, "t");
    assert_ptr_equal(address_of(f, "twin"), address);
    run(f, JSON({"steps": [{"op": "put_", "input": "t", "index": [0], "source": 9}]}));
    assert_ptr_not_equal(address_of(f, "t"), address);
    assert_true(*(const float *)address_of(f, "twin") == 1);
    assert_true(*(const float *)address_of(f, "t") == 9);
}

static void test_appending_keeps_room_to_grow(void **state)
{
    fixture *f = *state;
    make_table(f);
    /* clang-format off */
    const char *append = JSON({"steps": [{"op": "slice", "input": "t", "slice": ":100", "as": "rows"},
                                         {"op": "append_", "input": "t", "other": "rows"}]});
    /* clang-format on */
    assert_int_equal(run_with_only(f, TABLE_BYTES / 2, append), TD_OK);
    for (int i = 0; i < 50; i++)
        assert_int_equal(run_with_only(f, 256 << 10, append), TD_OK);
    assert_int_equal(f->outcome.stored[0].shape.dims[0], 32768 + 51 * 100);
}

static void test_chains_are_fused(void **state)
{
    fixture *f = *state;
    make_table(f);
    /* clang-format off */
    assert_int_equal(run_with_only(f, 1 << 20, JSON({"steps": [
        {"op": "arange", "end": 32768, "as": "ids"},
        {"op": "index_select", "input": "t", "dim": 0, "index": "ids", "as": "d"},
        {"op": "sub", "input": "d", "other": "u", "as": "d"},
        {"op": "mul", "input": "d", "other": "d", "as": "d"},
        {"op": "reshape", "input": "d", "shape": [-1], "as": "d"},
        {"op": "sum", "input": "d", "as": "d"}], "return": ["d"]})), TD_OK);
    /* clang-format on */
    assert_true(*(float *)td_tensor_data(&f->outcome.results[0].tensor) == 32768 * 128);
}

static void test_temporaries_are_freed_after_their_last_use(void **state)
{
    fixture *f = *state;
    make_table(f);
    /* clang-format off */
    const char *chain = JSON({"steps": [
        {"op": "cumsum", "input": "t", "dim": 1, "as": "a"},
        {"op": "cumsum", "input": "a", "dim": 0, "as": "b"},
        {"op": "nonzero", "input": [1], "as": "forces_a_pause"},
        {"op": "cumsum", "input": "b", "dim": 1, "as": "c"},
        {"op": "cumsum", "input": "c", "dim": 0, "as": "d"}], "return": ["d"]});
    /* clang-format on */
    assert_int_equal(run_with_only(f, 2 * TABLE_BYTES - (1 << 20), chain), TD_OUT_OF_MEMORY);
    assert_int_equal(run_with_only(f, 2 * TABLE_BYTES + (1 << 20), chain), TD_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_updates_are_made_in_place),
        FIXTURE_TEST(test_a_shared_buffer_is_copied_before_a_write),
        FIXTURE_TEST(test_appending_keeps_room_to_grow),
        FIXTURE_TEST(test_chains_are_fused),
        FIXTURE_TEST(test_temporaries_are_freed_after_their_last_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
