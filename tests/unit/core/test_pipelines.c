/* Programs run as pipelines where they should, and end the same way if memory fails them. */
#include "core/backend/tiling.h"
#include "tests/unit/core/fixture.h"

static td_status (*run_pipeline)(td_device *, td_job *, const td_pipeline *, bool *);
static unsigned finished_kinds; /* a bit for each kind of stage in a pipeline that finished */

static td_status watch_pipeline(td_device *device, td_job *job, const td_pipeline *pipeline,
                                bool *finished)
{
    td_status status = run_pipeline(device, job, pipeline, finished);
    for (int s = 0; *finished && s < pipeline->stage_count; s++)
        finished_kinds |= 1U << pipeline->stages[s].kind;
    return status;
}

/* clang-format off */
static const char *const operands = JSON({"steps": [
    {"op": "randn", "shape": [4099, 41], "dtype": "float32", "seed": 1, "out": "x"},
    {"op": "randn", "shape": [300, 41], "dtype": "float32", "seed": 2, "out": "c"},
    {"op": "randn", "shape": [23, 41], "dtype": "float32", "seed": 3, "out": "queries"},
    {"op": "randn", "shape": [30011, 41], "dtype": "float32", "seed": 4, "out": "table"}]});

static const char *const program = JSON({"steps": [
    {"op": "cdist", "input": "x", "other": "c", "as": "d"},
    {"op": "topk", "input": "d", "k": 1, "largest": false, "as": [null, "nearest"]},
    {"op": "reshape", "input": "nearest", "shape": [-1], "as": "nearest"},
    {"op": "group_reduce", "input": "x", "index": "nearest", "size": 900, "reduce": "sum", "out": "sums"},
    {"op": "cumsum", "input": "x", "dim": 1, "as": "running"},
    {"op": "argsort", "input": "running", "dim": 1, "out": "order"},
    {"op": "softmax", "input": "running", "dim": 1, "as": "weights"},
    {"op": "sum", "input": "weights", "dim": 0, "out": "totals"},
    {"op": "transpose", "input": "x", "dim0": 0, "dim1": 1, "as": "columns"},
    {"op": "matmul", "input": "columns", "other": "weights", "out": "gradient"},
    {"op": "matmul", "input": "columns", "other": "x", "out": "gram"},
    {"op": "linear", "input": "queries", "weight": "table", "as": "scores"},
    {"op": "topk", "input": "scores", "k": 3, "out": ["best", "places"]}]});
/* clang-format on */

/* Of the program's results alone, which leaves their versions out. */
static uint64_t digest_of_results(fixture *f)
{
    static const char *const names[] = {"sums", "order", "totals", "gradient",
                                        "gram", "best",  "places"};
    uint64_t digest = 0;
    for (size_t i = 0; i < TD_COUNT_OF(names); i++)
        digest = digest * 31 + tensor_digest(f, names[i]);
    return digest;
}

static uint64_t digest_without_pipelines(fixture *f)
{
    td_device *cpu = f->devices.all[0];
    run_pipeline = cpu->pipeline;
    cpu->pipeline = NULL;
    run(f, operands);
    run(f, program);
    cpu->pipeline = watch_pipeline;
    return digest_of_results(f);
}

static void test_every_kind_of_stage_gives_the_bits_of_its_engine(void **state)
{
    fixture *f = *state;
    uint64_t expected = digest_without_pipelines(f);
    finished_kinds = 0;
    run(f, program);
    assert_int_equal(finished_kinds, (2U << TD_SINK_SCATTER) - 1);
    assert_int_equal(digest_of_results(f), expected);
}

static void test_a_failed_allocation_changes_no_bit(void **state)
{
    fixture *f = *state;
    uint64_t expected = digest_without_pipelines(f);
    int recoveries = 0;
    for (int64_t spared = 0; spared < 120; spared += 3) {
        prepare(f, program);
        td_heap_fail_after(f->heap, spared);
        td_status status = run_prepared(f);
        td_heap_fail_after(f->heap, -1);
        assert_true(status == TD_OK || status == TD_OUT_OF_MEMORY);
        recoveries += status == TD_OK;
        assert_int_equal(digest_of_results(f), expected);
    }
    assert_true(recoveries > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_every_kind_of_stage_gives_the_bits_of_its_engine),
        FIXTURE_TEST(test_a_failed_allocation_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
