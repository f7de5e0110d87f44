/* The routines whose every step waits for the one before: running results, and scattered products.
 */
#include "core/backend/cpu/engines.h"

#include <string.h>

enum { WIDEST_STRIP = 512 };

/* Some adjacent series. Element i of series j is at `first` + i × `step` + j. */
typedef struct strip {
    int64_t first, step, width;
    int64_t begin, end; /* the elements of each that are to be done */
} strip;

typedef void strip_function(const td_routine_call *call, strip part, td_accumulator *products);

/* An unsigned product wraps. */
#define DEFINE(suffix, type, wide, member)                                                         \
    static void multiply_##suffix(const td_routine_call *call, strip part,                         \
                                  td_accumulator *products)                                        \
    {                                                                                              \
        const type *in = (const type *)call->inputs->data + part.first;                            \
        type *out = (type *)call->outputs->data + part.first;                                      \
        for (int64_t j = 0; part.begin == 0 && j < part.width; j++)                                \
            products[j].member = 1;                                                                \
        wide product = (wide)products->member;                                                     \
        for (int64_t i = part.begin; part.step == 1 && i < part.end; i++)                          \
            out[i] = (type)(product *= (wide)in[i]);                                               \
        products->member = (__typeof__(products->member))product;                                  \
        for (int64_t i = part.begin * part.step; part.step > 1 && i < part.end * part.step;        \
             i += part.step) {                                                                     \
            for (int64_t j = 0; j < part.width; j++) {                                             \
                products[j].member =                                                               \
                    (__typeof__(products->member))((wide)products[j].member * (wide)in[i + j]);    \
                out[i + j] = (type)products[j].member;                                             \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static void compare_##suffix(const td_routine_call *call, strip part,                          \
                                 td_accumulator *products)                                         \
    {                                                                                              \
        (void)products;                                                                            \
        const type *in = (const type *)call->inputs->data + part.first;                            \
        type *out = (type *)call->outputs[0].data + part.first;                                    \
        int64_t *places = (int64_t *)call->outputs[1].data + part.first;                           \
        const bool largest = call->options.largest;                                                \
        type best = part.begin > 0 ? out[(part.begin - 1) * part.step] : in[0];                    \
        int64_t place = part.begin > 0 ? places[(part.begin - 1) * part.step] : 0;                 \
        for (int64_t i = part.begin; part.step == 1 && i < part.end; i++) {                        \
            if (REPLACES(in[i], best))                                                             \
                best = in[i], place = i;                                                           \
            out[i] = best, places[i] = place;                                                      \
        }                                                                                          \
        for (int64_t i = part.begin; part.step > 1 && i < part.end; i++) {                         \
            for (int64_t at = i * part.step; at < i * part.step + part.width; at++) {              \
                bool is_new = i == 0 || REPLACES(in[at], out[at - part.step]);                     \
                out[at] = is_new ? in[at] : out[at - part.step];                                   \
                places[at] = is_new ? i : places[at - part.step];                                  \
            }                                                                                      \
        }                                                                                          \
    }
#define REPLACES(next, best)                                                                       \
    ((largest ? (next) >= (best) : (next) <= (best)) || __builtin_isnan((double)(next)))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
DEFINE(f32, float, double, real)
DEFINE(f64, double, double, real)
DEFINE(i64, int64_t, uint64_t, whole)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct running_work {
    const td_job *job;
    const td_routine_call *call;
    strip_function *run;
    td_axis axis;
    int64_t outers_in_task, strips;
} running_work;

static void running_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const running_work *work = context;
    td_axis axis = work->axis;
    td_accumulator products[WIDEST_STRIP];
    int64_t column = number % work->strips * WIDEST_STRIP,
            first = number / work->strips * work->outers_in_task;
    for (int64_t outer = first; outer < td_min(first + work->outers_in_task, axis.outer); outer++) {
        strip part = {outer * axis.length * axis.inner + column, axis.inner,
                      td_min(WIDEST_STRIP, axis.inner - column)};
        for (; part.begin < axis.length; part.begin = part.end) {
            if (part.begin > 0 && td_job_should_stop(work->job))
                return;
            part.end = td_min(part.begin + 16 * TD_TASK_ELEMENTS / part.width, axis.length);
            work->run(work->call, part, products);
        }
    }
}

static td_status run_along(td_device *device, td_job *job, const td_routine_call *call,
                           strip_function *const *by_dtype)
{
    const int64_t *dims = call->inputs->layout.shape.dims;
    running_work work = {job,
                         call,
                         by_dtype[call->inputs->dtype],
                         {dims[0], dims[1], dims[2]},
                         td_max(TD_TASK_ELEMENTS / (dims[1] * dims[2]), 1),
                         td_ceil_div(dims[2], WIDEST_STRIP)};
    TD_TRY(td_pool_run(td_cpu_of(device)->pool, job,
                       td_ceil_div(dims[0], work.outers_in_task) * work.strips, running_task,
                       &work));
    return td_job_check(job);
}

td_status td_cpu_running_products(td_device *device, td_job *job, const td_routine_call *call)
{
    static strip_function *const functions[TD_DTYPE_COUNT] = {
        [TD_FLOAT32] = multiply_f32, [TD_FLOAT64] = multiply_f64, [TD_INT64] = multiply_i64};
    return run_along(device, job, call, functions);
}

td_status td_cpu_running_extremes(td_device *device, td_job *job, const td_routine_call *call)
{
    static strip_function *const functions[TD_DTYPE_COUNT] = {
        [TD_FLOAT32] = compare_f32, [TD_FLOAT64] = compare_f64, [TD_INT64] = compare_i64};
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
