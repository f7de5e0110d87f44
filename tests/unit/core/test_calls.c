/*
 * Calls with several outputs, and ops with many parameters and results. The op here is not in the
 * table. It gives x + 1 up to x + 5 through a routine, which the test's devices may decline.
 */
#include "core/graph/views.h"
#include "core/ops/families/family.h"
#include "core/run/execution.h"
#include "tests/unit/core/fixture.h"

#include <math.h>
#include <string.h>

enum { RESULTS = 5, PARAMS = 9, COUNT = 3 };

static const td_routine routine = TD_ROUTINE_DISTANCE; /* whose place the test's own takes */
static struct {
    int calls, uploads, downloads;
} seen;

static td_status add_each(td_device *device, td_job *job, const td_routine_call *call)
{
    (void)device, (void)job;
    const float *x = (const float *)call->inputs->data + call->inputs->layout.offset;
    for (int r = 0; r < RESULTS; r++) {
        for (int i = 0; i < COUNT; i++)
            ((float *)call->outputs[r].data)[i] = x[i] + (float)r + 1;
    }
    seen.calls++;
    return TD_OK;
}

static td_ref lower_add_each(td_call *call)
{
    td_ref x = td_narrow(td_input_arg(call), 0, td_int_arg(call, "first"), COUNT), results[RESULTS];
    td_output_spec outputs[RESULTS];
    for (int r = 0; r < RESULTS; r++)
        outputs[r] = (td_output_spec){x->dtype, x->shape,
                                      call->op->variant ? td_with(TD_FN_ADD, x, r + 1) : NULL};
    td_call_routine(&(td_call_spec){routine, .inputs = &x, 1, outputs, RESULTS}, results);
    return td_set_results(call, results, RESULTS);
}

/* A device whose memory is the host's, but is reached only through transfers. */

static td_status allocate(td_space *space, td_job *job, size_t size, td_block *block)
{
    (void)space;
    return td_block_new(job->budget, size, block, &job->error);
}

static void release(td_space *space, td_block *block)
{
    (void)space;
    td_block_free(block);
}

static td_status upload(td_space *space, td_job *job, void *to, const void *from, size_t size)
{
    (void)space, (void)job;
    memcpy(to, from, size);
    seen.uploads++;
    return TD_OK;
}

static td_status download(td_space *space, td_job *job, const td_download *parts, size_t count)
{
    (void)space, (void)job;
    for (size_t i = 0; i < count; i++, seen.downloads++)
        memcpy(parts[i].host, parts[i].from, parts[i].size);
    return TD_OK;
}

/* Runs the op on [9, 10, 20, 30] from its second element on, and keeps results 0, 3 and 4. */
static void run_add_each(fixture *f, td_device *device, bool has_decomposition)
{
    /* clang-format off */
    const td_op op = {"add_each",
        .params = TD_PARAMS(TD_INPUT, {"a", TD_PARAM_INT}, {"b", TD_PARAM_INT}, {"c", TD_PARAM_INT},
                            {"d", TD_PARAM_INT}, {"e", TD_PARAM_INT}, {"f", TD_PARAM_INT},
                            {"g", TD_PARAM_INT}, {"first", TD_PARAM_INT}),
        .results = TD_NAMES("0", "1", "2", "3", "4"),
        .lower = lower_add_each, .variant = has_decomposition};
    /* clang-format on */
    prepare(f, JSON({"inputs" : {"x" : {"dtype" : "float32", "data" : [ 9, 10, 20, 30 ]}, "one" : 1}, "return": "x"}));
    const td_arg x = {TD_ARG_TEXT, "x"};
    const td_arg one = {TD_ARG_LITERAL, .literal = &f->program.inputs[1].literal};
    const td_arg *args[PARAMS] = {&x, &one, &one, &one, &one, &one, &one, &one, &one};
    const char *const names[RESULTS] = {"a", NULL, "unread", "d", "e"}, *const kept[] = {"a", "d",
                                                                                         "e"};
    f->program.steps = &(td_step){&op, .args = args, .as = {names, RESULTS}};
    f->program.step_count = 1;
    f->program.returns = kept;
    f->program.return_count = TD_COUNT_OF(kept);

    memset(&seen, 0, sizeof seen);
    td_execution *execution = NULL;
    assert_int_equal(td_execution_begin(&f->job,
                                        &(td_execution_options){device, .max_cost = INFINITY},
                                        &f->program, &f->outcome, &execution),
                     TD_OK);
    assert_int_equal(td_execution_run(execution), TD_OK);
    td_execution_end(execution, true);
    const float expected[][COUNT] = {{11, 21, 31}, {14, 24, 34}, {15, 25, 35}};
    for (size_t r = 0; r < TD_COUNT_OF(kept); r++)
        assert_memory_equal(td_tensor_data(&f->outcome.results[r].tensor), expected[r],
                            sizeof expected[r]);
}

static void test_a_device_that_has_the_routine_runs_it(void **state)
{
    fixture *f = *state;
    td_device *cpu = f->devices.all[0];
    cpu->routines[routine] = add_each;
    for (int has_decomposition = 0; has_decomposition <= 1; has_decomposition++) {
        run_add_each(f, cpu, has_decomposition);
        assert_int_equal(seen.calls, 1);
    }
}

static void test_a_declined_call_leaves_its_decomposition(void **state)
{
    fixture *f = *state;
    td_device *cpu = f->devices.all[0], host = {.routines[TD_ROUTINE_DISTANCE] = add_each};
    cpu->routines[routine] = NULL;
    cpu->host = &host;
    run_add_each(f, cpu, true);
    assert_int_equal(seen.calls, 0);
}

static void test_a_declined_call_with_no_decomposition_runs_on_the_host(void **state)
{
    fixture *f = *state;
    td_device *cpu = f->devices.all[0];
    cpu->routines[routine] = add_each;
    td_space space = {allocate, release, upload, download};
    td_device device = {.space = &space,
                        .host = cpu,
                        .most_instructions = cpu->most_instructions,
                        .finish = cpu->finish};
    run_add_each(f, &device, false);
    assert_int_equal(seen.calls, 1);
    assert_int_equal(seen.uploads, 1 + RESULTS);
    assert_int_equal(seen.downloads, 1 + 3);
    td_job_finish(&f->job);
    td_job_init(&f->job, "tenant", f->budget);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_a_device_that_has_the_routine_runs_it),
        FIXTURE_TEST(test_a_declined_call_leaves_its_decomposition),
        FIXTURE_TEST(test_a_declined_call_with_no_decomposition_runs_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
