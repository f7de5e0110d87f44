/* The routines whose every step waits for the last: running results, and scattered products. */
#include "core/backend/cpu/engines.h"
#include "core/backend/scalar/scalar.h"

#include <string.h>

enum { ROWS_AT_ONCE = 4, COLUMNS_AT_ONCE = 512 };

/* `width` adjacent series, which are rows or columns. `step` is from one row to the next. */
typedef struct series_strip {
    int64_t first, step, width;
    int64_t begin, end; /* the elements of each series that are to be done */
} series_strip;

/* `products` carries one for each series from call to call. */
typedef void strip_function(const td_routine_call *call, series_strip part, void *products);

#define TD_TEMPLATE "core/backend/cpu/running_template.h"
#include "core/backend/scalar/each_dtype.h"

typedef struct running_work {
    const td_job *job;
    const td_routine_call *call;
    strip_function *run;
    td_axis axis;
    int64_t strip_count, in_task;
} running_work;

static series_strip strip_at(td_axis axis, int64_t number)
{
    if (axis.inner == 1)
        return (series_strip){number * ROWS_AT_ONCE * axis.length, axis.length,
                              td_min(ROWS_AT_ONCE, axis.outer - number * ROWS_AT_ONCE)};
    int64_t across = td_ceil_div(axis.inner, COLUMNS_AT_ONCE),
            column = number % across * COLUMNS_AT_ONCE;
    return (series_strip){number / across * axis.length * axis.inner + column, axis.inner,
                          td_min(COLUMNS_AT_ONCE, axis.inner - column)};
}

static void running_task(void *context, int64_t task, int thread_index)
{
    (void)thread_index;
    const running_work *work = context;
    td_accumulator products[COLUMNS_AT_ONCE];
    for (int64_t number = task * work->in_task;
         number < td_min((task + 1) * work->in_task, work->strip_count); number++) {
        for (series_strip part = strip_at(work->axis, number); part.begin < work->axis.length;
             part.begin = part.end) {
            if (part.begin > 0 && td_job_should_stop(work->job))
                return;
            part.end = td_min(part.begin + 16 * TD_TASK_ELEMENTS / part.width, work->axis.length);
            work->run(work->call, part, products);
        }
    }
}

/* A dtype's functions are for rows, and for columns. */
static td_status run_along(td_device *device, td_job *job, const td_routine_call *call,
                           strip_function *const by_dtype[][2])
{
    const int64_t *dims = call->inputs->layout.shape.dims;
    td_axis axis = {dims[0], dims[1], dims[2]};
    running_work work = {job,
                         call,
                         by_dtype[call->inputs->dtype][axis.inner > 1],
                         axis,
                         axis.inner > 1 ? axis.outer * td_ceil_div(axis.inner, COLUMNS_AT_ONCE)
                                        : td_ceil_div(axis.outer, ROWS_AT_ONCE),
                         td_ceil_div(TD_TASK_ELEMENTS / 2, axis.length * strip_at(axis, 0).width)};
    TD_TRY(td_pool_run(td_cpu_of(device)->pool, job, td_ceil_div(work.strip_count, work.in_task),
                       running_task, &work));
    return td_job_check(job);
}

td_status td_cpu_running_products(td_device *device, td_job *job, const td_routine_call *call)
{
    static strip_function *const functions[TD_DTYPE_COUNT][2] = {
        [TD_FLOAT32] = {td_multiply_rows_f32, td_multiply_columns_f32},
        [TD_FLOAT64] = {td_multiply_rows_f64, td_multiply_columns_f64},
        [TD_INT64] = {td_multiply_rows_i64, td_multiply_columns_i64}};
    return run_along(device, job, call, functions);
}

td_status td_cpu_running_extremes(td_device *device, td_job *job, const td_routine_call *call)
{
    static strip_function *const functions[TD_DTYPE_COUNT][2] = {
        [TD_FLOAT32] = {td_compare_rows_f32, td_compare_columns_f32},
        [TD_FLOAT64] = {td_compare_rows_f64, td_compare_columns_f64},
        [TD_INT64] = {td_compare_rows_i64, td_compare_columns_i64}};
    return run_along(device, job, call, functions);
}

td_status td_cpu_scattered_products(td_device *device, td_job *job, const td_routine_call *call)
{
    (void)device;
    const td_accumulator *values = call->inputs[1].data;
    const int64_t *offsets = call->inputs[2].data;
    td_accumulator *products = call->outputs->data;
    memcpy(products, call->inputs[0].data,
           (size_t)call->outputs->layout.shape.dims[0] * sizeof *products);
    for (int64_t i = 0, count = td_shape_count(&call->inputs[1].layout.shape); i < count; i++) {
        td_accumulator *product = &products[offsets[i]];
        if (i % TD_TASK_ELEMENTS == 0)
            TD_TRY(td_job_check(job));
        if (call->outputs->dtype == TD_FLOAT64)
            product->real *= values[i].real;
        else
            product->whole = (int64_t)((uint64_t)product->whole * (uint64_t)values[i].whole);
    }
    return TD_OK;
}
