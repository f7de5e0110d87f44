/*
 * The reduce engine: cuts a reduction into tasks, and merges their partials. See reduction.h.
 *
 * The processor flags an overflow or an underflow at no cost. If one is flagged, the reduction is
 * redone with slower, scaled kernels that have neither, and that give the same bits for every other
 * result.
 */
#include "core/backend/cpu/pipeline.h"
#include "core/backend/cpu/reduction.h"

#include <fenv.h>
#include <stdatomic.h>

typedef struct reduce_plan {
    const td_kernels *kernels;
    const td_expression *input;
    const td_view *out;
    td_reduction reduction; /* each task copies it, and adds an interpreter */

    int64_t tile_outers;
    int64_t tiles_across; /* along the inner dim; if more than one, tile_outers is 1 */
    int64_t tile_count;
    int64_t tiles_in_task;
    int64_t segment_length;
    int64_t segment_count;
    td_partials segments; /* [segment][result]; unless there is one, and it is finished at once */
    int64_t segment_step;
    int64_t origin; /* the position of the first element along the axis */
    td_task *task;
    atomic_bool must_retry;
} reduce_plan;

/* Results [first_result, first_result + outers × width). */
typedef struct tile {
    int64_t first_outer;
    int64_t outers;
    int64_t first_column;
    int64_t width;
    int64_t first_result;
} tile;

static td_partials of_segment(const reduce_plan *plan, const tile *part, int64_t segment)
{
    return td_partials_at(plan->segments, segment * plan->segment_step + part->first_result);
}

static tile tile_at(const reduce_plan *plan, int64_t number)
{
    td_axis axis = plan->reduction.axis;
    tile part = {.first_outer = number / plan->tiles_across * plan->tile_outers,
                 .first_column = number % plan->tiles_across * TD_TILE};
    part.outers = td_min(plan->tile_outers, axis.outer - part.first_outer);
    part.width = td_min(TD_TILE, axis.inner - part.first_column);
    part.first_result = part.first_outer * axis.inner + part.first_column;
    return part;
}

static bool has_small_slabs(const td_reduction *work)
{
    td_axis axis = work->axis;
    bool needs_lanes =
        td_totals_floats(work->reducer) && axis.inner > 1 && axis.length >= TD_FEWEST_IN_LANES;
    return axis.length * axis.inner <= TD_RUN && !needs_lanes;
}

/* Where whole slabs of the axis fit in a block, several are read at once. */
static void reduce_small_slabs(const td_reduction *work, const tile *part, td_partials partials)
{
    td_axis axis = work->axis;
    td_interpreter *interpreter = work->interpreter;
    td_dtype dtype = td_expression_dtype(interpreter->expression);
    int64_t slab = axis.length * axis.inner;
    int64_t grain = slab * TD_ROWS_SIDE_BY_SIDE <= TD_SMALLEST_BLOCK ? TD_ROWS_SIDE_BY_SIDE : 1;
    int64_t at_once = td_max(interpreter->strip / slab / grain, 1) * grain;
    int64_t visits = td_ceil_div(part->outers, at_once);
    if (axis.inner > 1)
        td_reset_partials(work->reducer, partials, part->outers * axis.inner);
    for (int64_t visit = 0; visit < visits; visit++) {
        int64_t done = td_interleaved(visit, visits, interpreter->stream_bits) * at_once;
        int64_t count = td_min(at_once, part->outers - done);
        const void *in =
            td_interpreter_read(interpreter, (part->first_outer + done) * slab, count * slab, NULL);
        if (axis.inner == 1)
            work->reducer->rows(td_partials_at(partials, done), in, (td_extent){count, slab}, 0);
        for (int64_t i = 0; axis.inner > 1 && i < count; i++)
            work->reducer->columns(td_partials_at(partials, (done + i) * axis.inner),
                                   td_element_at(in, dtype, i * slab), axis.inner,
                                   (td_extent){axis.length, axis.inner}, 0);
    }
}

static void reduce_tile(const td_reduction *work, const tile *part, int64_t first, int64_t end,
                        td_partials partials)
{
    int64_t slab = work->axis.length * work->axis.inner;
    int64_t start = part->first_outer * slab + part->first_column;
    if (has_small_slabs(work)) {
        reduce_small_slabs(work, part, partials);
    } else if (work->axis.inner == 1) {
        td_reduce_rows(work, (td_segment_part){start, part->outers, first, end}, partials);
    } else {
        for (int64_t i = 0; i < part->outers; i++)
            td_reduce_columns(work, (td_segment_part){start + i * slab, part->width, first, end},
                              td_partials_at(partials, i * part->width));
    }
}

static void finish_tile(const reduce_plan *plan, const tile *part, td_partials partials)
{
    const td_reduce_kernels *reducer = plan->reduction.reducer;
    int64_t count = part->outers * part->width;
    if (reducer->finish)
        reducer->finish(partials, count, plan->reduction.axis.length);
    void *out = td_element_at(plan->out->data, plan->out->dtype, part->first_result);
    plan->kernels->cast[reducer->dtype][plan->out->dtype](out, partials.values, NULL, NULL, count);
}

static void keep_partials(const reduce_plan *plan, td_partials to, td_partials from, int64_t count)
{
    td_reducer kind = plan->reduction.kind;
    for (int64_t i = 0; (kind == TD_REDUCE_ARGMAX || kind == TD_REDUCE_FIRST) && i < count; i++)
        from.values[i].whole += from.values[i].whole == INT64_MAX ? 0 : plan->origin;
    td_copy_partials(plan->reduction.reducer, to, from, count);
}

/* A conversion to a key commutes with a maximum, so along rows it is left for the maxima alone. */
static td_map_kernel *final_key_kernel(const reduce_plan *plan)
{
    const td_instruction *last = &plan->input->instructions[plan->input->instruction_count - 1];
    const td_reduction *work = &plan->reduction;
    if ((work->kind != TD_REDUCE_MAX && work->kind != TD_REDUCE_ARGMAX) || work->axis.inner > 1 ||
        has_small_slabs(work) || !plan->kernels->largest[last->operand_dtype])
        return NULL;
    if (last->fn == TD_FN_KEY || last->fn == TD_FN_TIE_KEY)
        return plan->kernels->map[last->fn][last->operand_dtype];
    bool widens =
        last->fn == TD_FN_CAST && last->dtype == TD_INT32 && td_dtype_size(last->operand_dtype) < 4;
    return widens ? plan->kernels->cast[last->operand_dtype][TD_INT32] : NULL;
}

static void reduce_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const reduce_plan *plan = context;
    td_interpreter interpreter;
    td_reduction work = plan->reduction;
    work.interpreter = &interpreter;
    work.to_key = final_key_kernel(plan);
    (work.to_key ? td_interpreter_init_before_last
                 : td_interpreter_init)(&interpreter, plan->kernels, plan->input);

    int64_t groups = td_ceil_div(plan->tile_count, plan->tiles_in_task);
    int64_t segment = number / groups;
    int64_t first = segment * plan->segment_length;
    int64_t end = td_min(first + plan->segment_length, work.axis.length);
    int64_t first_tile = number % groups * plan->tiles_in_task;
    for (int64_t i = first_tile; i < td_min(first_tile + plan->tiles_in_task, plan->tile_count);
         i++) {
        tile part = tile_at(plan, i);
        td_partial_row row;
        reduce_tile(&work, &part, first, end, td_partials_in(&row));
        if (plan->segments.values)
            keep_partials(plan, of_segment(plan, &part, segment), td_partials_in(&row),
                          part.outers * part.width);
        else
            finish_tile(plan, &part, td_partials_in(&row));
    }
}

static void merge_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const reduce_plan *plan = context;
    tile part = tile_at(plan, number);
    for (int64_t gap = 1; gap < plan->segment_count; gap *= 2) {
        for (int64_t i = 0; i + gap < plan->segment_count; i += 2 * gap)
            plan->reduction.reducer->merge(of_segment(plan, &part, i),
                                           of_segment(plan, &part, i + gap),
                                           part.outers * part.width);
    }
    finish_tile(plan, &part, of_segment(plan, &part, 0));
}

static void checked_task(void *context, int64_t number, int thread_index)
{
    reduce_plan *plan = context;
    int exceptions = plan->reduction.reducer->retry_on;
    if (plan->must_retry)
        return;
    td_clear_exceptions(exceptions);
    plan->task(plan, number, thread_index);
    if (fetestexcept(exceptions))
        plan->must_retry = true;
}

static td_status run_tasks(const td_cpu *cpu, td_job *job, reduce_plan *plan, int64_t count,
                           td_task *task)
{
    plan->task = task;
    return td_pool_run(cpu->pool, job, count, plan->reduction.reducer->scaled ? checked_task : task,
                       plan);
}

static int64_t elements_in_task(td_axis axis)
{
    return td_task_elements(axis.outer * axis.length * axis.inner);
}

static int64_t longest_segment(td_axis axis)
{
    int64_t length = TD_SHORTEST_SEGMENT;
    while (2 * length * td_min(axis.inner, TD_TILE) <= elements_in_task(axis))
        length *= 2;
    return length;
}

/* `segment_length` is a power of two, and at least a run. */
static void cut_into_tasks(reduce_plan *plan, int64_t segment_length)
{
    td_axis axis = plan->reduction.axis;
    int64_t width = td_min(axis.inner, TD_TILE), in_task = elements_in_task(axis);
    plan->segment_length = segment_length;
    plan->segment_count = td_ceil_div(axis.length, plan->segment_length);
    plan->tiles_across = td_ceil_div(axis.inner, TD_TILE);
    plan->tile_outers = td_max(td_min(TD_TILE, in_task / axis.length) / width, 1);
    plan->tile_count = td_ceil_div(axis.outer, plan->tile_outers) * plan->tiles_across;
    plan->tiles_in_task = td_max(in_task / axis.length / (plan->tile_outers * width), 1);
}

static td_status reduce_segments(const td_cpu *cpu, td_job *job, reduce_plan *plan)
{
    int64_t tasks = td_ceil_div(plan->tile_count, plan->tiles_in_task) * plan->segment_count;
    return run_tasks(cpu, job, plan, tasks, reduce_task);
}

static td_status allocate_segments(td_job *job, reduce_plan *plan, td_block *memory)
{
    plan->segment_step = plan->reduction.axis.outer * plan->reduction.axis.inner;
    int64_t slots = plan->segment_count * plan->segment_step;
    TD_TRY(
        td_block_new(job->budget, (size_t)slots * 2 * sizeof(td_accumulator), memory, &job->error));
    plan->segments = (td_partials){memory->data, (td_accumulator *)memory->data + slots};
    return TD_OK;
}

static td_status run_plan(const td_cpu *cpu, td_job *job, reduce_plan *plan)
{
    if (plan->segment_count == 1)
        return reduce_segments(cpu, job, plan);
    td_block scratch;
    TD_TRY(allocate_segments(job, plan, &scratch));
    td_status status = reduce_segments(cpu, job, plan);
    if (status == TD_OK)
        status = run_tasks(cpu, job, plan, plan->tile_count, merge_task);
    td_block_free(&scratch);
    return status;
}

td_status td_cpu_reduce(td_device *device, td_job *job, const td_expression *input,
                        td_reducer reducer, td_axis axis, const td_view *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    reduce_plan plan = {
        cpu->kernels,
        input,
        out,
        {&cpu->kernels->reduce[reducer][td_expression_dtype(input)], reducer, axis}};
    cut_into_tasks(&plan, longest_segment(axis));
    TD_TRY(run_plan(cpu, job, &plan));
    if (!plan.must_retry)
        return TD_OK;
    plan.reduction.reducer = plan.reduction.reducer->scaled;
    return run_plan(cpu, job, &plan);
}

/* As a sink, whose tiles each hold whole segments. The grid's other dims are the outer dim. */

static int64_t positions_in_cell(const td_running_stage *self)
{
    const td_grid *grid = &self->pipeline->grid;
    return self->stage->axis.length / grid->dims[grid->rank - 1];
}

static td_status begin_sink(td_running_stage *self)
{
    const td_stage *stage = self->stage;
    const td_kernels *kernels = self->cpu->kernels;
    td_dtype dtype = stage->instructions[stage->instruction_count - 1].dtype;
    TD_TRY(td_allocate_state(self, sizeof(reduce_plan)));
    reduce_plan *plan = self->state;
    *plan = (reduce_plan){kernels,
                          NULL,
                          &stage->outputs->whole,
                          {&kernels->reduce[stage->reducer][dtype], stage->reducer, stage->axis}};
    const td_grid *extent = &self->pipeline->tile;
    int64_t length = extent->dims[extent->rank - 1] * positions_in_cell(self);
    int64_t longest = longest_segment(stage->axis);
    cut_into_tasks(plan, length < stage->axis.length ? td_min(length & -length, longest) : longest);
    return allocate_segments(self->job, plan, &self->memory);
}

static td_status run_sink(td_running_stage *self, const td_tile_task *task)
{
    const reduce_plan *whole = self->state;
    const td_tile *part = &task->tile;
    int last = part->extent.rank - 1;
    td_expression input;
    td_narrow_expression(self->pipeline, self->stage, part, task->scratch, &input);
    reduce_plan plan = {whole->kernels,
                        &input,
                        NULL,
                        whole->reduction,
                        .segment_step = whole->segment_step,
                        .origin = part->starts[last] * positions_in_cell(self)};
    td_axis *axis = &plan.reduction.axis;
    axis->outer = part->cell_count / part->extent.dims[last];
    axis->length = part->extent.dims[last] * positions_in_cell(self);
    cut_into_tasks(&plan, whole->segment_length);
    int64_t first_outer = part->first_cell / self->pipeline->grid.dims[last];
    plan.segments = of_segment(whole, &(tile){.first_result = first_outer * axis->inner},
                               plan.origin / whole->segment_length);
    TD_TRY(reduce_segments(td_cpu_of(task->serial), task->job, &plan));
    return plan.must_retry ? TD_ABANDONED : TD_OK;
}

static td_status finish_sink(td_running_stage *self)
{
    reduce_plan *plan = self->state;
    TD_TRY(run_tasks(self->cpu, self->job, plan, plan->tile_count, merge_task));
    return plan->must_retry ? TD_ABANDONED : TD_OK;
}

const td_stage_methods td_reduce_sink = {begin_sink, finish_sink, run_sink};
