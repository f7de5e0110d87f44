/*
 * The routine TD_ROUTINE_GROUP_TOTALS. Each run of rows is added to a table of its own, and the
 * tables are then summed. The shape alone fixes the runs, so the thread count changes no bit.
 */
#include "core/backend/cpu/engines.h"

#include <string.h>

enum { MOST_RUNS = 256, FEWEST_ROWS_FOR_A_GROUP = 16, WIDEST_STRIP = 1024, BATCH = 512 };

typedef struct totals_work {
    const td_job *job;
    const td_kernels *kernels;
    const td_view *index, *rows;
    int64_t row_count, group_count;
    int64_t width; /* 0 if no sums are wanted */
    int64_t run_length;
    int64_t strips;
    int32_t *sizes; /* [run][group], or NULL */
    double *sums;   /* [run][group][column] */
} totals_work;

static void find_groups(const totals_work *work, int64_t first, int64_t count,
                        int64_t *restrict groups)
{
    const td_view *index = work->index;
    const void *given = td_element_at(index->data, index->dtype, index->layout.offset + first);
    const int32_t *narrow = given;
    const int64_t *wide = given;
    for (int64_t i = 0; index->dtype == TD_INT32 && i < count; i++)
        groups[i] = narrow[i] + (narrow[i] >> 31 & (int32_t)work->group_count);
    for (int64_t i = 0; index->dtype == TD_INT64 && i < count; i++)
        groups[i] = wide[i] + (wide[i] >> 63 & work->group_count);
}

/* The processor's own prefetching stops while a batch is being added. */
static void prefetch_batch(const td_view *vector, int64_t first)
{
    const td_layout *layout = &vector->layout;
    int64_t in_line = TD_ALIGNMENT / td_dtype_size(vector->dtype);
    for (int64_t i = first; i < td_min(first + BATCH, layout->shape.dims[0]); i += in_line)
        __builtin_prefetch(
            td_element_at(vector->data, vector->dtype, layout->offset + i * layout->strides[0]));
}

/* Adds a batch of rows to a strip of a run's sums, and overwrites `groups`. */
static void add_rows(const totals_work *work, td_runs strip, int64_t first, int64_t count,
                     int64_t *groups)
{
    for (int64_t i = 0; work->width > 1 && i < count; i++)
        groups[i] *= work->width;
    strip.offsets = groups;
    strip.values = td_element_at(strip.values, work->rows->dtype, first * strip.value_steps.row);
    work->kernels->scatter_all[TD_SCATTER_ADD][work->rows->dtype](&strip, count);
}

static td_runs cleared_strip(const totals_work *work, int64_t run, int64_t column)
{
    const td_layout *rows = &work->rows->layout;
    double *sums = work->sums + run * work->group_count * work->width + column;
    int64_t length = td_min(WIDEST_STRIP, work->width - column);
    if (work->strips == 1)
        memset(sums, 0, (size_t)(work->group_count * length) * sizeof *sums);
    for (int64_t group = 0; work->strips > 1 && group < work->group_count; group++)
        memset(sums + group * work->width, 0, (size_t)length * sizeof *sums);
    return (td_runs){sums,
                     td_element_at(work->rows->data, work->rows->dtype,
                                   rows->offset + column * rows->strides[1]),
                     {rows->strides[0], rows->strides[1]},
                     .length = length,
                     work->job};
}

static void total_strip(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const totals_work *work = context;
    int64_t run = number / work->strips, column = number % work->strips * WIDEST_STRIP;
    td_runs strip = work->width > 0 ? cleared_strip(work, run, column) : (td_runs){0};
    int32_t *sizes = work->sizes && column == 0 ? work->sizes + run * work->group_count : NULL;
    if (sizes)
        memset(sizes, 0, (size_t)work->group_count * sizeof *sizes);

    int64_t end = td_min((run + 1) * work->run_length, work->row_count), groups[BATCH];
    for (int64_t first = run * work->run_length; first < end; first += BATCH) {
        if (first % TD_TASK_ELEMENTS < BATCH && td_job_should_stop(work->job))
            return;
        int64_t count = td_min(BATCH, end - first);
        find_groups(work, first, count, groups);
        prefetch_batch(work->index, first + BATCH);
        if (work->width == 1)
            prefetch_batch(work->rows, first + BATCH);
        for (int64_t i = 0; sizes && i < count; i++)
            sizes[groups[i]]++;
        if (work->width > 0)
            add_rows(work, strip, first, count, groups);
    }
}

static td_status sum_tables(td_device *device, td_job *job, void *tables, td_dtype dtype,
                            int64_t count, const td_view *out)
{
    td_axis runs = {1, count, td_shape_count(&out->layout.shape)};
    td_view all = td_flat_view(tables, dtype, count * runs.inner);
    td_expression terms;
    td_expression_of_view(&all, NULL, &terms);
    return runs.inner > 0 ? td_cpu_reduce(device, job, &terms, TD_REDUCE_SUM, runs, out) : TD_OK;
}

static td_status total_runs(td_device *device, td_job *job, totals_work *work, int64_t runs,
                            const td_view *outputs)
{
    TD_TRY(td_pool_run(td_cpu_of(device)->pool, job, runs * work->strips, total_strip, work));
    TD_TRY(td_job_check(job));
    TD_TRY(sum_tables(device, job, work->sizes, TD_INT32, runs, &outputs[0]));
    return runs == 1 ? TD_OK : sum_tables(device, job, work->sums, TD_FLOAT64, runs, &outputs[1]);
}

td_status td_cpu_group_totals(td_device *device, td_job *job, const td_routine_call *call)
{
    int64_t sizes = td_shape_count(&call->outputs[0].layout.shape);
    int64_t sums = td_shape_count(&call->outputs[1].layout.shape);
    totals_work work = {job,
                        td_cpu_of(device)->kernels,
                        &call->inputs[0],
                        &call->inputs[1],
                        call->inputs[0].layout.shape.dims[0],
                        call->options.group_count,
                        sums / call->options.group_count};
    int64_t width = td_max(work.width, 1);
    work.strips = td_ceil_div(width, WIDEST_STRIP);
    work.run_length =
        td_max(td_max(td_ceil_div(work.row_count, MOST_RUNS), TD_TASK_ELEMENTS / width),
               FEWEST_ROWS_FOR_A_GROUP * work.group_count);
    int64_t runs = td_ceil_div(work.row_count, work.run_length);

    /* A single run's sums go straight to the output. */
    size_t sum_bytes = runs == 1 ? 0 : (size_t)(runs * sums) * sizeof *work.sums;
    td_block tables;
    TD_TRY(td_block_new(job->budget, sum_bytes + (size_t)(runs * sizes) * sizeof *work.sizes,
                        &tables, &job->error));
    work.sums = runs == 1 ? call->outputs[1].data : tables.data;
    work.sizes = sizes > 0 ? (int32_t *)((char *)tables.data + sum_bytes) : NULL;
    td_status status = total_runs(device, job, &work, runs, call->outputs);
    td_block_free(&tables);
    return status;
}
