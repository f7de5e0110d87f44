/*
 * Scatters, split by destination so that no two tasks write the same element, and each applies its
 * slabs in order. A slab is cut into contiguous runs. Tasks divide the runs among them, and if that
 * gives too few tasks, also partition the offsets into shards.
 */
#include "core/backend/cpu/pipeline.h"

#include <string.h>

enum {
    LONGEST_RUN = 1 << 14,
    BATCH = 1024,     /* slabs handed to a kernel at once */
    MOST_SHARDS = 16, /* every shard reads all the offsets, unless they are sorted */
    /* Nearby offsets go to one shard, so that shards seldom share a cache line. */
    SHARD_REGION_BITS = 6
};

typedef struct scatter_work {
    const td_scatter *scatter;
    const td_job *job;
    td_scatter_kernel *kernel;

    /* Where each row of a slab starts, in the target and in the values. */
    td_layout target_rows;
    td_layout value_rows;
    int64_t row_length;
    td_steps value_steps;

    int64_t runs_in_row;
    int64_t run_count;
    int64_t runs_in_task;
    int64_t shards;
    const int64_t *sorted; /* the slabs in order of offset, or NULL */
} scatter_work;

static td_runs run_at(const scatter_work *work, int64_t number)
{
    const td_scatter *scatter = work->scatter;
    int64_t row = number / work->runs_in_row;
    int64_t column = number % work->runs_in_row * LONGEST_RUN;
    int64_t value = td_layout_locate(&work->value_rows, row) + column * work->value_steps.column;
    return (td_runs){td_element_at(scatter->target.data, scatter->target.dtype,
                                   td_layout_locate(&work->target_rows, row) + column),
                     td_element_at(scatter->values.data, scatter->values.dtype, value),
                     work->value_steps,
                     scatter->offsets,
                     td_min(LONGEST_RUN, work->row_length - column),
                     work->job};
}

/* The first index from `place` on, in sorted order, where a new offset begins; at most `end`. */
static int64_t next_boundary(const scatter_work *work, int64_t place, int64_t end)
{
    const int64_t *offsets = work->scatter->offsets;
    while (place > 0 && place < end &&
           offsets[work->sorted[place]] == offsets[work->sorted[place - 1]])
        place++;
    return td_min(place, end);
}

/* A shard takes every group of equal offsets that begins in it. */
static void apply_sorted_shard(const scatter_work *work, const td_runs *runs, int64_t shard)
{
    int64_t count = work->scatter->count;
    int64_t size = td_ceil_div(count, work->shards);
    int64_t end = td_min((shard + 1) * size, count);
    int64_t first = next_boundary(work, shard * size, end);
    if (first < end)
        work->kernel(runs, work->sorted + first, next_boundary(work, end, count) - first);
}

static void apply_hashed_shard(const scatter_work *work, const td_runs *runs, int64_t shard)
{
    const td_scatter *scatter = work->scatter;
    uint64_t shards = (uint64_t)work->shards;
    int64_t slabs[BATCH];
    for (int64_t next = 0; next < scatter->count && !td_job_should_stop(work->job);) {
        int64_t found = 0;
        for (; found < BATCH && next < scatter->count; next++) {
            uint32_t hash = (uint32_t)(scatter->offsets[next] >> SHARD_REGION_BITS) * 0x9E3779B1U;
            slabs[found] = next;
            found += hash * shards >> 32 == (uint64_t)shard;
        }
        work->kernel(runs, slabs, found);
    }
}

static void scatter_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const scatter_work *work = context;
    int64_t first = number / work->shards * work->runs_in_task;
    for (int64_t run = first; run < td_min(first + work->runs_in_task, work->run_count); run++) {
        td_runs runs = run_at(work, run);
        (work->sorted ? apply_sorted_shard : apply_hashed_shard)(work, &runs,
                                                                 number % work->shards);
    }
}

static void cut_into_runs(scatter_work *work)
{
    const td_layout *values = &work->scatter->values.layout;
    work->target_rows = work->scatter->target.layout;
    work->value_rows = (td_layout){.offset = values->offset};
    for (int d = 1; d < values->shape.rank; d++)
        td_layout_append(&work->value_rows, values->shape.dims[d], values->strides[d]);
    td_layout_merge(&work->target_rows, &work->value_rows);

    /* A strided slab's positions form the outer loop, which keeps writes close together. */
    int last = work->target_rows.shape.rank - 1;
    work->row_length = 1;
    work->value_steps = (td_steps){values->strides[0], work->value_rows.strides[last]};
    if (work->target_rows.strides[last] == 1) {
        work->row_length = work->target_rows.shape.dims[last];
        work->target_rows.shape.dims[last] = work->value_rows.shape.dims[last] = 1;
    }
    work->runs_in_row = td_ceil_div(work->row_length, LONGEST_RUN);
    work->run_count = td_shape_count(&work->target_rows.shape) * work->runs_in_row;
}

static td_status run_tasks(const td_cpu *cpu, td_job *job, scatter_work *work)
{
    cut_into_runs(work);
    int64_t elements_in_run = work->scatter->count * td_min(work->row_length, LONGEST_RUN);
    work->runs_in_task = td_max(TD_TASK_ELEMENTS / elements_in_run, 1);
    work->shards = td_ceil_div(elements_in_run, TD_TASK_ELEMENTS);
    if (!work->sorted) {
        int64_t threads = td_pool_threads_for(cpu->pool, MOST_SHARDS);
        work->shards = work->run_count >= 4 * threads ? 1 : td_min(work->shards, threads);
    }
    int64_t tasks = td_ceil_div(work->run_count, work->runs_in_task) * work->shards;
    TD_TRY(td_pool_run(cpu->pool, job, tasks, scatter_task, work));
    return td_job_check(job);
}

static td_status sort_slabs(td_device *device, td_job *job, const td_scatter *scatter,
                            int64_t *sorted)
{
    bool narrow = scatter->extent <= INT32_MAX && scatter->count <= UINT32_MAX;
    td_expression offsets = {
        .count = scatter->count,
        .instruction_count = narrow ? 2 : 1,
        .source_count = 1,
        .register_count = 2,
        .instructions = {{TD_FN_LOAD, TD_INT64, TD_INT64},
                         {TD_FN_CAST, TD_INT32, TD_INT64, .result = 1}},
        .sources = {{td_flat_view((void *)scatter->offsets, TD_INT64, scatter->count)}}};
    return td_cpu_argsort(device, job, &offsets,
                          (td_argsort_range){1, scatter->count, 0, scatter->count}, sorted);
}

td_status td_cpu_scatter(td_device *device, td_job *job, const td_scatter *scatter)
{
    const td_cpu *cpu = td_cpu_of(device);
    td_dtype dtype = scatter->target.dtype;
    td_scatter_mode mode = scatter->mode == TD_SCATTER_RESTORE ? TD_SCATTER_SET : scatter->mode;
    scatter_work work = {scatter, job, cpu->kernels->scatter[mode][dtype]};
    if (mode != TD_SCATTER_ADD || td_dtype_compute(dtype) != TD_FLOAT32)
        return run_tasks(cpu, job, &work);

    /* These sums are kept in float64 and rounded once, so sort to bring equal offsets together. */
    td_block sorted;
    TD_TRY(
        td_block_new(job->budget, (size_t)scatter->count * sizeof(int64_t), &sorted, &job->error));
    work.sorted = sorted.data;
    td_status status = sort_slabs(device, job, scatter, sorted.data);
    if (status == TD_OK)
        status = run_tasks(cpu, job, &work);
    td_block_free(&sorted);
    return status;
}

/*
 * As a sink. The target is small and stays cached, so it needs no sorting. Where the order matters,
 * the tiles apply their slabs in turn, and float32 sums are kept in a float64 copy of the target.
 * Otherwise each thread has a target of its own, and those are merged.
 */

static bool sums_in_float64(const td_stage *stage)
{
    return stage->mode == TD_SCATTER_ADD && stage->outputs->whole.dtype == TD_FLOAT32;
}

static int64_t count_of_target(const td_running_stage *self)
{
    return td_shape_count(&self->stage->outputs->whole.layout.shape);
}

static int64_t bytes_of_copy(const td_running_stage *self)
{
    return td_ceil_div(count_of_target(self) * (int64_t)sizeof(double), TD_ALIGNMENT) *
           TD_ALIGNMENT;
}

static td_view target_of(const td_running_stage *self, int thread_index)
{
    const td_view *out = &self->stage->outputs->whole;
    if (sums_in_float64(self->stage))
        return td_flat_view(self->memory.data, TD_FLOAT64, count_of_target(self));
    if (self->takes_turns || thread_index == 0)
        return *out;
    return td_flat_view((char *)self->memory.data + (thread_index - 1) * bytes_of_copy(self),
                        out->dtype, count_of_target(self));
}

static bool keeps_largest(const td_stage *stage)
{
    return stage->mode == TD_SCATTER_MAX || stage->outputs->whole.dtype == TD_BOOL;
}

static td_status convert(const td_running_stage *self, const td_view *from, td_view to)
{
    td_expression expression;
    td_expression_of_view(from, NULL, &expression);
    if (from->dtype != to.dtype) {
        expression.instructions[1] =
            (td_instruction){TD_FN_CAST, to.dtype, from->dtype, .result = 1};
        expression.instruction_count = expression.register_count = 2;
    }
    return td_cpu_map((td_device *)&self->cpu->device, self->job, &expression, &to);
}

static td_status begin_sink(td_running_stage *self)
{
    const td_stage *stage = self->stage;
    const td_view *base = &stage->inputs[2].whole;
    self->takes_turns = stage->mode == TD_SCATTER_SET || td_dtype_is_float(base->dtype) ||
                        bytes_of_copy(self) > TD_CACHED_BYTES;
    int copies = self->takes_turns ? sums_in_float64(stage) : self->threads - 1;
    TD_TRY(td_allocate_memory(self, copies * bytes_of_copy(self)));
    for (int thread = 1; !self->takes_turns && thread < self->threads; thread++) {
        if (keeps_largest(stage))
            TD_TRY(convert(self, base, target_of(self, thread)));
        else
            memset(target_of(self, thread).data, 0, (size_t)bytes_of_copy(self));
    }
    return convert(self, base, target_of(self, 0));
}

static td_status run_sink(td_running_stage *self, const td_tile_task *task)
{
    const td_stage *stage = self->stage;
    td_scatter scatter = {stage->mode, target_of(self, task->thread_index),
                          td_tile_of(self, task, &stage->inputs[0]),
                          td_tile_of(self, task, &stage->inputs[1]).data};
    scatter.target.layout = *stage->target;
    scatter.count = scatter.values.layout.shape.dims[0];
    scatter_work work = {&scatter, task->job};
    cut_into_runs(&work);

    if (self->takes_turns)
        TD_TRY(td_await_turn(self, task));
    for (int64_t run = 0; run < work.run_count; run++) {
        td_runs runs = run_at(&work, run);
        self->cpu->kernels->scatter_all[stage->mode][scatter.values.dtype](&runs, scatter.count);
    }
    td_end_turn(self);
    return TD_OK;
}

static td_status finish_sink(td_running_stage *self)
{
    td_view target = target_of(self, 0);
    td_fn merge = keeps_largest(self->stage) ? TD_FN_MAXIMUM : TD_FN_ADD;
    for (int thread = 1; !self->takes_turns && thread < self->threads; thread++)
        self->cpu->kernels->map[merge][target.dtype](
            target.data, target.data, target_of(self, thread).data, NULL, count_of_target(self));
    return sums_in_float64(self->stage) ? convert(self, &target, self->stage->outputs->whole)
                                        : TD_OK;
}

const td_stage_methods td_scatter_sink = {begin_sink, finish_sink, run_sink};
