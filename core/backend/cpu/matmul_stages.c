/* Products in pipelines: cut along their rows and columns, or, as sinks, along their depth. */
#include "core/backend/cpu/screen.h"

#include <string.h>

static td_product_shape shape_of(const td_matmul *call)
{
    return td_product_shape_of(&call->left.layout.shape, &call->right.layout.shape);
}

static td_status begin_whole(td_running_stage *self)
{
    const td_stage *stage = self->stage;
    TD_TRY(td_allocate_state(self, sizeof(td_cpu_matmul)));
    td_view inputs[] = {stage->inputs[0].whole, stage->inputs[1].whole};
    *(td_cpu_matmul *)self->state = td_cpu_matmul_of(
        stage->routine, &(td_routine_call){inputs, &stage->outputs->whole, stage->options});
    return TD_OK;
}

static td_cpu_matmul narrowed(const td_running_stage *self, const td_tile_task *task)
{
    td_cpu_matmul part = *(const td_cpu_matmul *)self->state;
    part.call.left = td_tile_of(self, task, &self->stage->inputs[0]);
    part.call.right = td_tile_of(self, task, &self->stage->inputs[1]);
    return part;
}

/* Along rows and columns. */

static td_status begin_stage(td_running_stage *self)
{
    TD_TRY(begin_whole(self));
    const td_stage *stage = self->stage;
    self->screen = td_begin_screen(self, self->state);
    if (self->screen || !stage->inputs[1].is_complete)
        return TD_OK;

    td_cpu_matmul *whole = self->state;
    td_tile first = td_tile_at(self->pipeline, 0);
    td_layout left;
    td_narrow_layout(self->pipeline, stage->inputs, &first, &left);
    bool is_reused = left.shape.dims[left.shape.rank - 2] <= shape_of(&whole->call).m / 3;
    self->packed = td_pack_right(self->cpu, self->job, whole, is_reused);
    return TD_OK;
}

static td_status run_stage(td_running_stage *self, const td_tile_task *task)
{
    const td_tiled_view *out = self->stage->outputs;
    td_product_shape whole = shape_of(&((const td_cpu_matmul *)self->state)->call);
    td_cpu_matmul part = narrowed(self, task);
    part.call.out = td_tile_of(self, task, out).data;
    if (out->scratch >= 0)
        part.out_step = shape_of(&part.call).n;
    if (part.panels) {
        int64_t first =
            td_start_of_tile(self->pipeline, &task->tile, whole.batches * whole.m * whole.n);
        part.panels = td_element_at(part.panels, part.call.dtype,
                                    first / (whole.m * whole.n) * part.panels_step +
                                        first % whole.n * whole.k);
    }
    bool is_done = false;
    if (self->screen)
        TD_TRY(td_run_screen(self->screen, task, &part, &is_done));
    return is_done ? TD_OK : td_run_matmul(td_cpu_of(task->serial), task->job, &part);
}

const td_stage_methods td_product_stage = {.begin = begin_stage, .run = run_stage};

/* Along the depth. A tile keeps each chunk's sums apart, and then adds them in its turn. */

static int64_t bytes_of_chunks(const td_running_stage *self)
{
    const td_matmul *call = &((const td_cpu_matmul *)self->state)->call;
    td_product_shape shape = shape_of(call);
    td_tile first = td_tile_at(self->pipeline, 0);
    int64_t chunks = td_ceil_div(td_share_of_tile(self->pipeline, &first, shape.k), TD_CHUNK);
    return td_ceil_div(chunks * shape.m * shape.n * td_dtype_size(call->dtype), TD_ALIGNMENT) *
           TD_ALIGNMENT;
}

static td_status begin_sink(td_running_stage *self)
{
    TD_TRY(begin_whole(self));
    self->takes_turns = true;
    const td_tiled_view *left = &self->stage->inputs[0], *right = left + 1;
    td_cpu_matmul *whole = self->state;
    whole->is_upper_only = left->scratch == right->scratch && td_is_symmetric(whole);
    TD_TRY(td_allocate_memory(self, self->threads * bytes_of_chunks(self)));
    memset(self->memory.data, 0, self->memory.capacity); /* for the results that are left out */
    return TD_OK;
}

static td_status finish_sink(td_running_stage *self)
{
    td_fill_lower_triangle(self->cpu, self->state);
    return TD_OK;
}

/* A matrix's columns from `first` on, as a batch of `count` matrices that are `depth` deep. */
static td_view chunks_of(const td_view *view, int64_t first, int64_t count, int64_t depth)
{
    td_matrix matrix = td_matrix_at(view, 0);
    int64_t step = matrix.steps.column;
    return (td_view){(void *)matrix.data,
                     matrix.dtype,
                     {{3, {count, matrix.extent.rows, depth}},
                      {TD_CHUNK * step, matrix.steps.row, step},
                      first * step}};
}

static td_status run_sink(td_running_stage *self, const td_tile_task *task)
{
    const td_cpu_matmul tile = narrowed(self, task);
    td_product_shape shape = shape_of(&tile.call);
    td_dtype dtype = tile.call.dtype;
    int64_t results = shape.m * shape.n;
    char *sums = (char *)self->memory.data + task->thread_index * bytes_of_chunks(self);
    for (int64_t first = 0, count = 0, depth = 0; first < shape.k; first += count * depth) {
        depth = td_min(shape.k - first, TD_CHUNK);
        count = (shape.k - first) / depth;
        td_cpu_matmul chunks = tile;
        chunks.call.left = chunks_of(&tile.call.left, first, count, depth);
        chunks.call.right = chunks_of(&tile.call.right, first, count, depth);
        chunks.call.out = td_element_at(sums, dtype, first / TD_CHUNK * results);
        TD_TRY(td_run_matmul(td_cpu_of(task->serial), task->job, &chunks));
    }

    TD_TRY(td_await_turn(self, task));
    void *total = tile.call.out;
    for (int64_t chunk = 0; chunk < td_ceil_div(shape.k, TD_CHUNK); chunk++) {
        const void *next = td_element_at(sums, dtype, chunk * results);
        if (task->tile.number == 0 && chunk == 0)
            memcpy(total, next, (size_t)(results * td_dtype_size(dtype)));
        else
            self->cpu->kernels->map[TD_FN_ADD][dtype](total, total, next, NULL, results);
    }
    td_end_turn(self);
    return TD_OK;
}

const td_stage_methods td_product_sink = {begin_sink, finish_sink, run_sink};
