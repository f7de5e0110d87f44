/* Runs a pipeline: the pool's threads take whole tiles, and run every stage on each. */
#include "core/backend/cpu/pipeline.h"

#include <sched.h>
#include <time.h>

/* Adjacent tiles go to one thread, so that it reads long runs of memory. */
enum { MOST_TILES_IN_TASK = 8, FEWEST_TASKS_FOR_A_THREAD = 16 };

/* A longer wait means that the thread with the earlier tile is not running. */
enum { SPIN_NS = 200000, SLEEP_NS = 50000 };

typedef struct pipeline_work {
    const td_cpu *cpu;
    const td_job *job;
    const td_pipeline *pipeline;
    td_running_stage *stages;
    int64_t tile_count;
    int64_t task_count;
    char *scratch;
    atomic_bool is_abandoned;
} pipeline_work;

/* For the stages. */

td_status td_await_turn(const td_running_stage *self, const td_tile_task *task)
{
    for (int64_t start_ns = 0; self->turn != task->tile.number;) {
        if (*task->is_abandoned)
            return TD_ABANDONED;
        start_ns = start_ns ? start_ns : td_now_ns();
        if (td_now_ns() - start_ns < SPIN_NS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    }
    return TD_OK;
}

td_status td_allocate_state(td_running_stage *self, size_t size)
{
    return (self->state = td_job_alloc(self->job, 1, size)) ? TD_OK : TD_OUT_OF_MEMORY;
}

td_status td_allocate_memory(td_running_stage *self, int64_t bytes)
{
    return td_block_new(self->job->budget, (size_t)bytes, &self->memory, &self->job->error);
}

/* The stages that are plain calls of an engine. */

td_status td_run_on_expression(const td_pipeline *pipeline, const td_stage *stage,
                               const td_tile_task *task)
{
    td_expression input;
    td_narrow_expression(pipeline, stage, &task->tile, task->scratch, &input);
    td_view out;
    td_narrow_view(pipeline, stage->outputs, &task->tile, task->scratch, &out);
    td_layout_merge(&out.layout, NULL);
    if (stage->kind == TD_STAGE_MAP)
        return td_cpu_map(task->serial, task->job, &input, &out);
    if (stage->kind == TD_STAGE_ARGSORT) {
        td_argsort_range range = stage->range;
        range.rows = input.count / range.length;
        return td_cpu_argsort(task->serial, task->job, &input, range, out.data);
    }
    td_axis axis = stage->axis;
    axis.outer = input.count / (axis.length * axis.inner);
    if (stage->kind == TD_STAGE_SCAN)
        return td_cpu_scan(task->serial, task->job, &input, axis, &out);
    return td_cpu_reduce(task->serial, task->job, &input, stage->reducer, axis, &out);
}

static td_status run_on_expression(td_running_stage *self, const td_tile_task *task)
{
    return td_run_on_expression(self->pipeline, self->stage, task);
}

static td_status run_guard(td_running_stage *self, const td_tile_task *task)
{
    td_expression mask;
    td_narrow_expression(self->pipeline, self->stage, &task->tile, task->scratch, &mask);
    int64_t first = 0;
    td_view out = td_flat_view(&first, TD_INT64, 1);
    TD_TRY(td_cpu_reduce(task->serial, task->job, &mask, TD_REDUCE_FIRST,
                         (td_axis){1, mask.count, 1}, &out));
    return first == INT64_MAX ? TD_OK : TD_ABANDONED;
}

static td_status run_top(td_running_stage *self, const td_tile_task *task)
{
    const td_stage *stage = self->stage;
    td_view input = td_tile_of(self, task, stage->inputs);
    td_view outputs[] = {td_tile_of(self, task, &stage->outputs[0]),
                         td_tile_of(self, task, &stage->outputs[1])};
    return td_cpu_top(task->serial, task->job, &(td_routine_call){&input, outputs, stage->options});
}

static const td_stage_methods *methods_of(const td_stage *stage)
{
    static const td_stage_methods on_expression = {.run = run_on_expression},
                                  guard = {.run = run_guard}, top = {.run = run_top};
    switch (stage->kind) {
    case TD_STAGE_PRODUCT: return &td_product_stage;
    case TD_STAGE_TOP: return &top;
    case TD_STAGE_GUARD: return &guard;
    case TD_SINK_REDUCE: return &td_reduce_sink;
    case TD_SINK_PRODUCT: return &td_product_sink;
    case TD_SINK_TOP: return &td_top_sink;
    case TD_SINK_SCATTER: return &td_scatter_sink;
    default: return &on_expression;
    }
}

/* The pipeline. */

static void tiles_task(void *context, int64_t number, int thread_index)
{
    pipeline_work *work = context;
    const td_pipeline *pipeline = work->pipeline;
    td_job part;
    td_job_init_part(&part, work->job);
    td_tile_task task = {&work->cpu->serial->device, &part,
                         .scratch = work->scratch + thread_index * pipeline->scratch_bytes,
                         thread_index, &work->is_abandoned};
    int64_t end = (number + 1) * work->tile_count / work->task_count;
    for (int64_t i = number * work->tile_count / work->task_count; i < end; i++) {
        task.tile = td_tile_at(pipeline, i);
        for (int s = 0; s < pipeline->stage_count && !work->is_abandoned; s++) {
            if (methods_of(&pipeline->stages[s])->run(&work->stages[s], &task) != TD_OK)
                work->is_abandoned = true;
        }
    }
    td_job_finish(&part);
}

static td_status run_tiles(pipeline_work *work, td_job *job, int threads)
{
    const td_cpu *cpu = work->cpu;
    const td_running_stage *sharing = NULL;
    bool takes_turns = false;
    for (int s = 0; s < work->pipeline->stage_count; s++) {
        takes_turns |= work->stages[s].takes_turns;
        sharing = work->stages[s].shared_slices > 0 ? &work->stages[s] : sharing;
    }

    /* Any of the pool's threads may take a shared slice, so each must have scratch memory. */
    if (sharing && !takes_turns && threads == cpu->device.threads) {
        work->task_count = sharing->shared_slices;
        return td_run_shared_loop(cpu->shared_loops, job, sharing->packed.entry, work->task_count,
                                  tiles_task, work);
    }
    int64_t in_task = td_min(td_ceil_div(work->tile_count, threads * FEWEST_TASKS_FOR_A_THREAD),
                             MOST_TILES_IN_TASK);
    work->task_count = td_ceil_div(work->tile_count, takes_turns ? 1 : in_task);
    return td_pool_run(cpu->pool, job, work->task_count, tiles_task, work);
}

static td_status run_stages(pipeline_work *work, td_job *job, td_block *scratch)
{
    const td_pipeline *pipeline = work->pipeline;
    int threads = td_pool_threads_for(work->cpu->pool, work->tile_count);
    TD_TRY(td_block_new(job->budget, (size_t)(threads * pipeline->scratch_bytes), scratch,
                        &job->error));
    work->scratch = scratch->data;
    for (int s = 0; s < pipeline->stage_count; s++) {
        const td_stage_methods *methods = methods_of(&pipeline->stages[s]);
        work->stages[s] =
            (td_running_stage){work->cpu, job, pipeline, &pipeline->stages[s], threads};
        if (methods->begin)
            TD_TRY(methods->begin(&work->stages[s]));
    }
    TD_TRY(run_tiles(work, job, threads));
    if (work->is_abandoned)
        return TD_ABANDONED;
    for (int s = 0; s < pipeline->stage_count; s++) {
        const td_stage_methods *methods = methods_of(&pipeline->stages[s]);
        if (methods->finish)
            TD_TRY(methods->finish(&work->stages[s]));
    }
    return TD_OK;
}

td_status td_cpu_pipeline(td_device *device, td_job *job, const td_pipeline *pipeline,
                          bool *finished)
{
    pipeline_work work = {td_cpu_of(device), job, pipeline,
                          td_job_alloc(job, (size_t)pipeline->stage_count, sizeof *work.stages),
                          td_tile_count(pipeline)};
    td_block scratch = {0};
    *finished = work.stages && run_stages(&work, job, &scratch) == TD_OK;
    for (int s = 0; work.stages && s < pipeline->stage_count; s++) {
        td_block_free(&work.stages[s].memory);
        td_free_packed(&work.stages[s].packed);
    }
    td_block_free(&scratch);
    return td_job_check(job);
}
