/* What a durable session is in memory, it is again when loaded, whatever failed on the way. */
#include "tests/unit/core/fixture.h"

#include "core/store/internal.h"
#include "core/store/session/checkpoint.h"
#include "core/store/session/directory.h"
#include "core/store/session/eviction.h"
#include "core/store/tensor/fetch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* clang-format off */
/* After first_contents, each step is a patch of the chunked "table". */
static const char *const small_changes = JSON({"steps": [
    {"op": "index_add_", "input": "table", "dim": 0, "index": [5, 690, 5], "source": 0.5},
    {"op": "slice_put_", "input": "table", "slice": "3:9:2,::-3", "values": 7},
    {"op": "add_", "input": "hits", "other": 1}]});

static const char *const small_append = JSON({"steps": [
    {"op": "slice", "input": "table", "slice": "4:6", "as": "rows"},
    {"op": "append_", "input": "table", "other": "rows"}]});

/* Its patch alone makes a checkpoint due. */
static const char *const large_patch = JSON({"steps": [
    {"op": "slice", "input": "table", "slice": ":140", "as": "rows"},
    {"op": "add", "input": "rows", "other": 1, "as": "rows"},
    {"op": "slice_put_", "input": "table", "slice": ":140", "values": "rows"}]});

static const char *const shared_chunks = JSON({"steps": [
    {"op": "clone", "input": "table", "out": "twin"},
    {"op": "index_fill", "input": "table", "dim": 0, "index": [1], "value": 2, "out": "cousin"},
    {"op": "rename", "input": "cousin", "to": "table"}]});

static const char *const read_table = JSON({"steps": [{"op": "neg", "input": "table", "as": "all"}],
                                            "return": ["all", "hits"]});
/* clang-format on */

static char folder[64];

/* The background threads' calls would take the failures that are meant for a test's. */
static void reopen(fixture *f)
{
    open_store(f, folder);
    td_stop_background(f->store);
    memset(f->store->has_thread, 0, sizeof f->store->has_thread);
}

static int set_up(void **state)
{
    (void)snprintf(folder, sizeof folder, P_tmpdir "/store-XXXXXX");
    if (fixture_set_up(state) != 0 || !mkdtemp(folder))
        return -1;
    reopen(*state);
    run(*state, first_contents);
    return 0;
}

static int tear_down(void **state)
{
    int result = fixture_tear_down(state);
    remove_folder(folder);
    return result;
}

/* The last job may still hold what it used. */
static void evict_all(fixture *f)
{
    td_job_finish(&f->job);
    td_job_init(&f->job, "tenant", f->budget);
    while (td_evict(f->store, NULL, NULL, INT64_MAX)) {
    }
}

static void assert_loads_the_same(fixture *f)
{
    uint64_t in_memory = session_digest(f);
    evict_all(f);
    assert_int_equal(session_digest(f), in_memory);
}

/* Without its map. */
static td_storage storage_of(fixture *f, const char *name)
{
    td_head head;
    td_db_handle handle = {f->store->db, &f->job};
    td_stored *stored = NULL;
    assert_int_equal(td_find_row(f->store, &handle, td_join_key("tenant", "s").text, &head), TD_OK);
    assert_int_equal(td_fetch_stored(&(td_fetch){&handle, {head.id, name}}, &stored), TD_OK);
    td_storage storage = stored->row.storage;
    td_stored_release(stored);
    return storage;
}

/* Faults. */

typedef enum fault { STORE_CALL, ALLOCATION } fault;

static void arm(fixture *f, fault kind, int64_t spared)
{
    if (kind == STORE_CALL)
        td_db_fail_after(f->store->db, spared);
    else
        td_heap_fail_after(f->heap, spared);
}

/* Returns whether the fault was reached. If the heap's was not, one of these allocations meets it.
 */
static bool disarm(fixture *f, fault kind, int64_t spared)
{
    if (kind == STORE_CALL)
        return td_db_fail_after(f->store->db, -1);
    for (int64_t i = 0; i <= spared; i++) {
        td_block block;
        td_error error;
        if (td_block_new(f->budget, 1, &block, &error) != TD_OK)
            return false;
        td_block_free(&block);
    }
    return true;
}

static td_status status_of(fault kind)
{
    return kind == STORE_CALL ? TD_STORE_UNAVAILABLE : TD_OUT_OF_MEMORY;
}

/* Checkpoints. */

/* Runs the checkpointer until it has dealt with "table". Returns whether the fault was reached. */
static bool checkpoint(fixture *f, fault kind, int64_t spared)
{
    td_store *store = f->store;
    td_head head;
    td_session *session = NULL;
    assert_int_equal(
        td_find_session(store, &f->job, td_join_key("tenant", "s").text, &session, &head), TD_OK);
    store->closing = false;
    td_queue_checkpoint(store, session, "table");
    td_session_release(session);

    const struct td_store_op_totals *totals = &store->activity.ops[TD_CHECKPOINT];
    int64_t before = totals->done + totals->failed;
    pthread_t thread;
    arm(f, kind, spared);
    assert_int_equal(pthread_create(&thread, NULL, td_run_checkpoints, store), 0);
    while (totals->done + totals->failed == before)
        usleep(100);
    td_stop_background(store);
    pthread_join(thread, NULL);
    return disarm(f, kind, spared);
}

static void test_patches_and_checkpoints_give_the_same_bits(void **state)
{
    fixture *f = *state;
    run(f, every_change);
    assert_loads_the_same(f);

    run(f, first_contents);
    const char *const patches[] = {small_changes, small_append, large_patch, small_append};
    for (size_t i = 0; i < TD_COUNT_OF(patches); i++) {
        run(f, patches[i]);
        assert_int_equal(storage_of(f, "table").patch_count, i + 1);
        assert_loads_the_same(f);
    }
    uint64_t before = session_digest(f);
    reopen(f);
    assert_int_equal(session_digest(f), before);
    checkpoint(f, STORE_CALL, -1);
    assert_int_equal(storage_of(f, "table").patch_count, 0);
    assert_int_equal(session_digest(f), before);
    reopen(f);
    assert_int_equal(session_digest(f), before);
}

static void test_patches_are_as_small_as_their_writes(void **state)
{
    enum { ROW = 130 * 4, SLACK = 192 + 32 };
    fixture *f = *state;
    /* clang-format off */
    const struct {
        const char *program;
        int64_t changed_bytes;
    } writes[] = {
        {JSON({"steps": [{"op": "put_", "input": "table", "index": [999], "source": 2}]}), 4},
        {small_append, 2 * ROW},
        {JSON({"steps": [{"op": "slice", "input": "table", "slice": ":2", "as": "rows"},
                         {"op": "tanh", "input": "rows", "as": "rows"},
                         {"op": "index_add_", "input": "table", "dim": 0, "index": [7, 7], "source": "rows"}]}), ROW},
        {JSON({"steps": [{"op": "arange", "end": 702, "as": "all"},
                         {"op": "eq", "input": "all", "other": 3, "as": "one"},
                         {"op": "index_put_", "input": "table", "indices": ["one"], "values": 0}]}), ROW},
    };
    /* clang-format on */
    int64_t blob_bytes = f->store->activity.blob_bytes_written;
    for (size_t i = 0; i < TD_COUNT_OF(writes); i++) {
        int64_t before = storage_of(f, "table").patch_bytes;
        run(f, writes[i].program);
        assert_in_range(storage_of(f, "table").patch_bytes - before, writes[i].changed_bytes,
                        writes[i].changed_bytes + SLACK);
        assert_loads_the_same(f);
    }
    assert_int_equal(f->store->activity.blob_bytes_written, blob_bytes);
}

static void test_tensors_that_share_chunks_are_patched_apart(void **state)
{
    fixture *f = *state;
    int64_t blob_bytes = f->store->activity.blob_bytes_written;
    run(f, JSON({"steps" : [ {"op" : "clone", "input" : "table", "out" : "twin"} ]}));
    assert_int_equal(f->store->activity.blob_bytes_written, blob_bytes);
    assert_ptr_equal(address_of(f, "table"), address_of(f, "twin"));

    uint64_t twin = tensor_digest(f, "twin");
    run(f, large_patch);
    checkpoint(f, STORE_CALL, -1);
    assert_int_equal(tensor_digest(f, "twin"), twin);
    assert_loads_the_same(f);
}

static uint64_t reset(fixture *f)
{
    run(f, first_contents);
    run(f, small_changes);
    return session_digest(f);
}

static uint64_t table_and_hits(fixture *f)
{
    return tensor_digest(f, "table") ^ tensor_digest(f, "hits");
}

/*
 * Fails each call or allocation in turn. A write that runs out of memory is tried again in less, so
 * it may succeed; it must then have been applied once.
 */
static void fail_each_of_a_write(fixture *f, fault kind, const char *program, bool is_loaded)
{
    reset(f);
    run(f, program);
    uint64_t after = table_and_hits(f), before = reset(f);
    int64_t spared = 0;
    for (bool reached = true; reached; spared++) {
        if (is_loaded)
            run(f, read_table);
        else
            evict_all(f);
        prepare(f, program);
        arm(f, kind, spared);
        td_status status = run_prepared(f);
        reached = disarm(f, kind, spared);
        assert_true(status == TD_OK || (reached && status == status_of(kind)));
        assert_int_equal(session_digest(f) == before, status != TD_OK);
        assert_loads_the_same(f);
        if (status == TD_OK) {
            assert_int_equal(table_and_hits(f), after);
            before = reset(f);
        }
    }
    assert_true(spared > (program == every_change ? 20 : 3));
}

static void fail_each_of_every_write(fixture *f, fault kind)
{
    const char *const programs[] = {small_changes, small_append, shared_chunks, every_change};
    for (size_t i = 0; i < TD_COUNT_OF(programs); i++) {
        fail_each_of_a_write(f, kind, programs[i], true);
        fail_each_of_a_write(f, kind, programs[i], false);
    }
}

static void fail_each_of_a_load(fixture *f, fault kind)
{
    run(f, small_changes);
    run(f, small_append);
    uint64_t before = session_digest(f), table = tensor_digest(f, "table");
    int64_t refusals = 0;
    for (int64_t spared = 0, reached = true; reached; spared++) {
        evict_all(f);
        prepare(f, read_table);
        arm(f, kind, spared);
        td_status status = run_prepared(f);
        reached = disarm(f, kind, spared);
        assert_true(status == TD_OK || (reached && status == status_of(kind)));
        refusals += status != TD_OK;
        assert_int_equal(session_digest(f), before);
        assert_int_equal(tensor_digest(f, "table"), table);
    }
    assert_true(refusals > 4);
}

static void fail_each_of_a_checkpoint(fixture *f, fault kind, bool is_loaded)
{
    int64_t failed = f->store->activity.ops[TD_CHECKPOINT].failed;
    for (int64_t spared = 0, reached = true; reached; spared++) {
        if (storage_of(f, "table").patch_count == 0) {
            run(f, large_patch);
            run(f, small_append);
        }
        uint64_t before = session_digest(f);
        if (is_loaded)
            run(f, read_table);
        else
            evict_all(f);
        reached = checkpoint(f, kind, spared);
        assert_true(reached || storage_of(f, "table").patch_count == 0);
        assert_int_equal(session_digest(f), before);
        assert_loads_the_same(f);
    }
    assert_true(f->store->activity.ops[TD_CHECKPOINT].failed - failed > 4);
}

static void test_each_store_call_of_a_write_can_fail(void **state)
{
    fail_each_of_every_write(*state, STORE_CALL);
}

static void test_each_allocation_of_a_write_can_fail(void **state)
{
    fail_each_of_every_write(*state, ALLOCATION);
}

static void test_each_store_call_of_a_load_can_fail(void **state)
{
    fail_each_of_a_load(*state, STORE_CALL);
}

static void test_each_allocation_of_a_load_can_fail(void **state)
{
    fail_each_of_a_load(*state, ALLOCATION);
}

static void test_each_store_call_of_a_checkpoint_can_fail(void **state)
{
    fail_each_of_a_checkpoint(*state, STORE_CALL, true);
    fail_each_of_a_checkpoint(*state, STORE_CALL, false);
}

static void test_each_allocation_of_a_checkpoint_can_fail(void **state)
{
    fail_each_of_a_checkpoint(*state, ALLOCATION, true);
    fail_each_of_a_checkpoint(*state, ALLOCATION, false);
}

int main(void)
{
    enum { HUNG_SECONDS = 900 };
    alarm(HUNG_SECONDS);
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_patches_and_checkpoints_give_the_same_bits),
        STORE_TEST(test_patches_are_as_small_as_their_writes),
        STORE_TEST(test_tensors_that_share_chunks_are_patched_apart),
        STORE_TEST(test_each_store_call_of_a_write_can_fail),
        STORE_TEST(test_each_allocation_of_a_write_can_fail),
        STORE_TEST(test_each_store_call_of_a_load_can_fail),
        STORE_TEST(test_each_allocation_of_a_load_can_fail),
        STORE_TEST(test_each_store_call_of_a_checkpoint_can_fail),
        STORE_TEST(test_each_allocation_of_a_checkpoint_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
