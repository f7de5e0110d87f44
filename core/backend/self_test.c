/*
 * Both devices run the same work on a copy of the same test_data, and must leave the same bytes.
 * Its elements are small integers, so every sum is exact in any order.
 */
#include "core/backend/self_test.h"

#include <string.h>

enum { ROWS = 20, COLUMNS = 132, COUNT = ROWS * COLUMNS, RANKS = 40 };

/* A pointer to test_data may be a device address, and is then used only to address its members. */
typedef struct test_data {
    float x[COUNT];
    int64_t offsets[ROWS];
    int64_t rows[ROWS]; /* rising, and each below ROWS */
    uint8_t mask[COUNT];
    int64_t out[2 * COUNT];
} test_data;

static void fill(test_data *host)
{
    for (int i = 0; i < COUNT; i++) {
        host->x[i] = (float)(i * i % 23 - 11);
        host->mask[i] = i * i % 5 == 1;
    }
    for (int i = 0; i < ROWS; i++) {
        host->offsets[i] = i * i % ROWS * COLUMNS;
        host->rows[i] = i * i / ROWS;
    }
    memset(host->out, 0, sizeof host->out);
}

static td_view matrix_of(test_data *at)
{
    return (td_view){at->x, TD_FLOAT32, td_layout_row_major(&(td_shape){2, {ROWS, COLUMNS}})};
}

static td_expression function_of_x(test_data *at, td_fn fn, td_dtype dtype)
{
    td_expression expression;
    td_view x = matrix_of(at);
    td_expression_of_view(&x, NULL, &expression);
    expression.instructions[expression.instruction_count++] =
        (td_instruction){fn, dtype, TD_FLOAT32, .result = (uint8_t)expression.register_count++};
    return expression;
}

static td_status try_map(td_device *device, td_job *job, test_data *at)
{
    td_expression squares = function_of_x(at, TD_FN_MUL, TD_FLOAT32);
    td_view out = td_flat_view(at->out, TD_FLOAT32, COUNT);
    return device->map(device, job, &squares, &out);
}

static td_status try_reduce(td_device *device, td_job *job, test_data *at)
{
    td_expression sizes = function_of_x(at, TD_FN_ABS, TD_FLOAT32);
    td_view out = td_flat_view(at->out, TD_FLOAT32, 1);
    return device->reduce(device, job, &sizes, TD_REDUCE_SUM, (td_axis){1, COUNT, 1}, &out);
}

static td_status try_scan(td_device *device, td_job *job, test_data *at)
{
    td_expression wide = function_of_x(at, TD_FN_CAST, TD_FLOAT64);
    td_view out = td_flat_view(at->out, TD_FLOAT64, COUNT);
    return device->scan(device, job, &wide, (td_axis){1, COUNT, 1}, &out);
}

static td_status try_scatter(td_device *device, td_job *job, test_data *at)
{
    td_scatter rows = {TD_SCATTER_ADD, td_flat_view(at->out, TD_FLOAT32, COLUMNS),
                       matrix_of(at),  at->offsets,
                       ROWS,           COUNT};
    return device->scatter(device, job, &rows);
}

static td_status try_argsort(td_device *device, td_job *job, test_data *at)
{
    td_expression keys = function_of_x(at, TD_FN_KEY, TD_INT32);
    return device->argsort(device, job, &keys, (td_argsort_range){1, COUNT, COUNT / 2, RANKS},
                           at->out);
}

static td_status try_nonzero(td_device *device, td_job *job, test_data *at)
{
    td_view mask = {at->mask, TD_BOOL, matrix_of(at).layout},
            out = td_flat_view(at->out, TD_INT64, 0);
    return device->routines[TD_ROUTINE_NONZERO](device, job, &(td_routine_call){&mask, &out});
}

static td_status try_pairs(td_routine routine, td_device *device, td_job *job, test_data *at)
{
    td_view inputs[] = {matrix_of(at), matrix_of(at)};
    td_view out = td_flat_view(at->out, TD_FLOAT32, (int64_t)ROWS * ROWS);
    return device->routines[routine](device, job, &(td_routine_call){inputs, &out, {{.gain = 1}}});
}

static td_status try_product(td_device *device, td_job *job, test_data *at)
{
    return try_pairs(TD_ROUTINE_PRODUCT, device, job, at);
}

static td_status try_distance(td_device *device, td_job *job, test_data *at)
{
    return try_pairs(TD_ROUTINE_DISTANCE, device, job, at);
}

static td_status try_bags(td_device *device, td_job *job, test_data *at)
{
    td_view rows = td_flat_view(at->rows, TD_INT64, ROWS), inputs[] = {matrix_of(at), rows, rows};
    td_view out = td_flat_view(at->out, TD_FLOAT32, COUNT);
    return device->routines[TD_ROUTINE_BAGS](device, job, &(td_routine_call){inputs, &out});
}

static td_status try_groups(td_device *device, td_job *job, test_data *at)
{
    td_view inputs[] = {td_flat_view(at->rows, TD_INT64, ROWS), matrix_of(at)};
    td_view outputs[] = {td_flat_view(at->out + COUNT, TD_INT64, ROWS),
                         td_flat_view(at->out, TD_FLOAT64, COUNT)};
    td_routine_call call = {inputs, outputs, {.group_count = ROWS}};
    return device->routines[TD_ROUTINE_GROUP_TOTALS](device, job, &call);
}

static const struct self_test {
    const char *name;
    td_status (*run)(td_device *device, td_job *job, test_data *at); /* or NULL, to only copy it */
} tests[] = {
    {"transfer", NULL},       {"map", try_map},         {"reduce", try_reduce},
    {"scan", try_scan},       {"scatter", try_scatter}, {"argsort", try_argsort},
    {"nonzero", try_nonzero}, {"product", try_product}, {"distance", try_distance},
    {"bags", try_bags},       {"groups", try_groups},
};
_Static_assert(TD_COUNT_OF(tests) == TD_SELF_TEST_COUNT, "every self-test has a row");

const char *td_self_test_name(int number)
{
    return tests[number].name;
}

static td_status compare(const test_data *got, const test_data *expected, td_error *error)
{
    const uint8_t *got_bytes = (const uint8_t *)got, *expected_bytes = (const uint8_t *)expected;
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < sizeof *got; i++) {
        if (got_bytes[i] != expected_bytes[i] && wrong++ == 0)
            first = i;
    }
    if (wrong == 0)
        return TD_OK;
    if (first < offsetof(test_data, out))
        return td_fail(error, TD_DEVICE_FAILED, "the input came back changed");
    return td_fail(error, TD_DEVICE_FAILED, "%zu bytes differ from the CPU's, from byte %zu on",
                   wrong, first - offsetof(test_data, out));
}

td_status td_self_test(int number, td_device *device, td_device *cpu, td_job *job)
{
    test_data *expected = td_job_alloc(job, 2, sizeof *expected);
    if (!expected)
        return TD_OUT_OF_MEMORY;
    test_data *got = expected + 1;
    td_space *space = device->space;
    td_buffer *copy = NULL;
    TD_TRY(td_buffer_new(job, space, sizeof *expected, &copy));
    TD_TRY(td_buffer_give_to_job(job, copy));

    fill(expected);
    TD_TRY(space->upload(space, job, copy->block.data, expected, sizeof *expected));
    if (tests[number].run) {
        TD_TRY(tests[number].run(device, job, copy->block.data));
        TD_TRY(tests[number].run(cpu, job, expected));
    }
    TD_TRY(space->download(space, job, &(td_download){got, copy->block.data, sizeof *got}, 1));
    return compare(got, expected, &job->error);
}
