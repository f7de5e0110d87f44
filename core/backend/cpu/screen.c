#include "core/backend/cpu/screen.h"

#include "core/backend/cpu/quantized.h"
#include "core/backend/cpu/top.h"
#include "core/backend/scalar/scalar.h"

enum {
    SHALLOWEST = 32,
    SMALLEST_TABLE = 2 << 20, /* in bytes */
    RESCORED_AT_ONCE = 24,
    SCREENED_FOR_EACH_RESCORED = 8, /* below this, the plain product is faster */
    MOST_FAILED_TILES = 8,          /* before the screen is given up */
    MOST_QUERIES_SHARING = 4,       /* with more, memory is not what limits a search */
    PRODUCT_FOR_OTHER_COST = 4,
    SLICE_BYTES = 1 << 20,
};

struct td_screen {
    td_running_stage *stage;
    const td_stage *map; /* or NULL */
    bool keeps_nan;      /* where the map gives NaN for both bounds, it does between them too */
    bool table_is_left;
    bool is_distance;
    float sign; /* 1 if a higher score is better, and otherwise −1 */

    td_matrix table, queries;
    td_quantized_row *quantized;
    int16_t *elements;
    td_selector pessimistic;

    int64_t step; /* from query to query, in each thread's arrays of bounds */
    int64_t bound_count;
    int64_t thread_bytes;
    char *scratch;
    atomic_int failed_tiles;
};

/* Recognising a search. */

/* Whether a view reads what the other wrote, and nothing outside the pipeline sees that. */
static bool shares_scratch(const td_tiled_view *view, const td_tiled_view *written)
{
    return written->scratch >= 0 && view->scratch == written->scratch;
}

static bool is_dense_tile(const td_tiled_view *view, const td_tiled_view *written)
{
    const td_layout *layout = &view->whole.layout;
    return layout->offset == 0 && td_layout_is_row_major(layout) &&
           td_shape_count(&layout->shape) == td_shape_count(&written->whole.layout.shape);
}

/* A bit for each operand of the function that it is monotonic in, whatever the others are. */
static unsigned monotonic_operands(const td_instruction *instruction)
{
    switch (instruction->fn) {
    case TD_FN_ADD:
    case TD_FN_SUB:
    case TD_FN_MUL: return 3;
    case TD_FN_DIV:
    case TD_FN_NEG: return 1;
    case TD_FN_WHERE: return 6;
    default: return 0;
    }
}

/*
 * Follows the score through the registers. With two scalings, as in score × 1e38 × 0, bounds on
 * either side of zero may both give NaN though the score gives a number.
 */
static bool is_monotonic(const td_stage *map, const td_tiled_view *scores, bool *keeps_nan)
{
    uint64_t holds_score = 0;
    int scalings = 0;
    for (int i = 0; i < map->instruction_count; i++) {
        const td_instruction *next = &map->instructions[i];
        unsigned from_score = 0;
        for (int o = 0; o < td_operand_count(next->fn); o++)
            from_score |= (unsigned)(holds_score >> next->operands[o] & 1) << o;
        if ((from_score & ~monotonic_operands(next)) ||
            (next->fn != TD_FN_WHERE && from_score == 3))
            return false;
        scalings += from_score && (next->fn == TD_FN_MUL || next->fn == TD_FN_DIV);
        const td_tiled_view *source =
            next->fn == TD_FN_LOAD ? &map->inputs[next->operands[0]] : NULL;
        if (source && shares_scratch(source, scores) &&
            !(from_score = is_dense_tile(source, scores)))
            return false;
        holds_score &= ~(UINT64_C(1) << next->result);
        holds_score |= (uint64_t)(from_score != 0) << next->result;
    }
    *keeps_nan = scalings < 2;
    return true;
}

static bool ranks_one_table(td_screen *screen, const td_cpu_matmul *whole)
{
    const td_pipeline *pipeline = screen->stage->pipeline;
    const td_stage *own = screen->stage->stage, *top = &pipeline->stages[pipeline->stage_count - 1];
    td_product_shape shape =
        td_product_shape_of(&whole->call.left.layout.shape, &whole->call.right.layout.shape);
    screen->map = top - own == 2 ? own + 1 : NULL;
    if (top->kind != TD_SINK_TOP || top - own > 2 || own->outputs->scratch < 0 ||
        shape.batches > 1 || whole->call.dtype != TD_FLOAT32 ||
        top->inputs->whole.dtype != TD_FLOAT32)
        return false;

    const td_layout *ranked = &top->inputs->whole.layout;
    int64_t length = ranked->shape.dims[ranked->shape.rank - 1];
    int64_t stride = ranked->strides[ranked->shape.rank - 1];
    screen->table_is_left = length == shape.m && stride == shape.n;
    if (!(screen->table_is_left || (length == shape.n && stride == 1)) ||
        top[-1].output_count != 1 || !shares_scratch(top->inputs, top[-1].outputs) ||
        td_shape_count(&ranked->shape) != shape.m * shape.n || ranked->offset != 0)
        return false;
    const td_stage *map = screen->map;
    return !map || (map->kind == TD_STAGE_MAP && !map->gathers && !whole->is_distance &&
                    map->count == shape.m * shape.n && !(screen->table_is_left && shape.n > 1) &&
                    is_monotonic(map, own->outputs, &screen->keeps_nan));
}

static bool is_worth_quantizing(const td_view *table)
{
    td_matrix matrix = td_matrix_at(table, 0);
    int64_t size = td_dtype_size(matrix.dtype);
    return table->stored && td_dtype_is_float(matrix.dtype) && size <= 4 &&
           matrix.steps.column == 1 && matrix.extent.columns >= SHALLOWEST &&
           matrix.extent.columns <= TD_DEEPEST_QUANTIZED &&
           matrix.extent.rows * matrix.extent.columns * size >= SMALLEST_TABLE;
}

/* Searches that share a pass wait for each other, so none may bring much work besides. */
static bool may_share_pass(const td_screen *screen)
{
    const td_pipeline *pipeline = screen->stage->pipeline;
    const td_stage *product = screen->stage->stage;
    double other_cost = -product->cost;
    for (int s = 0; s < pipeline->stage_count; s++)
        other_cost += pipeline->stages[s].cost;
    return screen->queries.extent.rows <= MOST_QUERIES_SHARING &&
           other_cost <= product->cost / PRODUCT_FOR_OTHER_COST;
}

/* Beginning. */

static int64_t aligned(int64_t bytes)
{
    return td_ceil_div(bytes, TD_ALIGNMENT) * TD_ALIGNMENT;
}

static bool allocate(td_screen *screen)
{
    td_running_stage *self = screen->stage;
    td_tile first = td_tile_at(self->pipeline, 0);
    td_layout table, queries;
    td_narrow_layout(self->pipeline, &self->stage->inputs[!screen->table_is_left], &first, &table);
    td_narrow_layout(self->pipeline, &self->stage->inputs[screen->table_is_left], &first, &queries);
    int64_t depth = screen->table.extent.columns, count = screen->queries.extent.rows;
    int down = table.shape.rank - 2;

    /* A tile may start part of the way into a panel. */
    screen->step = (td_ceil_div(table.shape.dims[down], TD_PANEL_GRAIN) + 1) * TD_PANEL_GRAIN;
    screen->bound_count = queries.shape.dims[down] * screen->step;
    screen->thread_bytes = aligned((2 * screen->bound_count + RESCORED_AT_ONCE * depth) * 4);
    int64_t sizes[] = {self->threads * screen->thread_bytes,
                       aligned(td_selector_bytes(&screen->pessimistic)),
                       aligned(count * (int64_t)sizeof(td_quantized_row)), count * (depth + 1) * 2};
    if (td_allocate_memory(self, sizes[0] + sizes[1] + sizes[2] + sizes[3]) != TD_OK)
        return false;
    screen->scratch = self->memory.data;
    td_selector_start(&screen->pessimistic, screen->scratch + sizes[0]);
    screen->quantized = (td_quantized_row *)(screen->scratch + sizes[0] + sizes[1]);
    screen->elements = (int16_t *)((char *)screen->quantized + sizes[2]);
    return true;
}

td_screen *td_begin_screen(td_running_stage *self, const td_cpu_matmul *whole)
{
    const td_kernels *kernels = self->cpu->kernels;
    td_screen *screen = td_job_alloc(self->job, 1, sizeof *screen);
    if (!screen || !kernels->quantized.bound)
        return NULL;
    screen->stage = self;
    td_distance_form form = whole->call.form;
    if (!ranks_one_table(screen, whole) || (whole->is_distance && !form.is_root && form.gain != 1))
        return NULL;
    const td_view *table = screen->table_is_left ? &whole->call.left : &whole->call.right;
    if (!is_worth_quantizing(table))
        return NULL;

    td_top_options top = self->pipeline->stages[self->pipeline->stage_count - 1].options.top;
    screen->is_distance = whole->is_distance;
    screen->sign = top.largest ? 1 : -1;
    screen->table = td_matrix_at(table, 0);
    screen->queries =
        td_matrix_at(screen->table_is_left ? &whole->call.right : &whole->call.left, 0);
    screen->pessimistic = (td_selector){kernels, top, screen->queries.extent.rows, self->threads};
    if (!self->stage->inputs[screen->table_is_left].is_complete ||
        !(self->packed.entry = td_quantized_table(self->cpu, self->job, table)))
        return NULL;
    if (!allocate(screen) ||
        !td_quantize_queries(kernels, screen->queries, screen->elements, screen->quantized)) {
        td_free_packed(&self->packed);
        return NULL;
    }
    int64_t bytes = screen->table.extent.rows * screen->table.extent.columns;
    if (bytes >= TD_SMALLEST_UNCACHED && may_share_pass(screen))
        self->shared_slices = bytes / SLICE_BYTES;
    return screen;
}

/* One tile. */

typedef struct screened_tile {
    const td_tile_task *task;
    const td_cpu_matmul *part;
    int64_t first_query, first_row;
    td_extent extent;    /* queries, and rows of the table */
    float *worst, *best; /* the bounds */
    void *picked;        /* room for the rows that are rescored */
} screened_tile;

static screened_tile find_bounds(const td_screen *screen, const td_tile_task *task,
                                 const td_cpu_matmul *part)
{
    const td_running_stage *self = screen->stage;
    const td_quantized_kernels *kernels = &self->cpu->kernels->quantized;
    int64_t queries = screen->queries.extent.rows, rows = screen->table.extent.rows;
    int64_t first = td_start_of_tile(self->pipeline, &task->tile, queries * rows);
    int64_t m = td_matrix_at(&part->call.left, 0).extent.rows;
    int64_t n = td_matrix_at(&part->call.right, 0).extent.rows;
    screened_tile tile = screen->table_is_left
                             ? (screened_tile){task, part, first % queries, first / queries, {n, m}}
                             : (screened_tile){task, part, first / rows, first % rows, {m, n}};

    float *lower = (float *)(screen->scratch + task->thread_index * screen->thread_bytes);
    float *upper = lower + screen->bound_count;
    int64_t depth = screen->table.extent.columns, lead = tile.first_row % kernels->panel_width;
    kernels->bound(&(td_bounds_block){
        lower, upper, screen->step,
        (const char *)td_cache_data(self->packed.entry) +
            tile.first_row / kernels->panel_width * kernels->bytes_of_panel(depth),
        lead + tile.extent.columns, depth, screen->quantized + tile.first_query,
        screen->elements + tile.first_query * (depth + depth % 2), tile.extent.rows,
        screen->is_distance, 4 * td_rounding_share(depth)});
    tile.worst = (screen->sign > 0 ? lower : upper) + lead;
    tile.best = (screen->sign > 0 ? upper : lower) + lead;
    tile.picked = upper + screen->bound_count;
    return tile;
}

static td_status map_scores(const td_screen *screen, const screened_tile *tile, const float *scores)
{
    screen->stage->cpu->kernels->move[TD_FLOAT32].copy(tile->part->call.out,
                                                       (td_steps){tile->extent.columns, 1}, scores,
                                                       (td_steps){screen->step, 1}, tile->extent);
    return td_run_on_expression(screen->stage->pipeline, screen->map, tile->task);
}

/*
 * Replaces the bounds with those of the map's results, and leaves scores that are within the old
 * ones. A result that is the same at both bounds is known, so its best is made the worst possible.
 */
static td_status map_bounds(const td_screen *screen, const screened_tile *tile)
{
    const float *results = td_tile_of(screen->stage, tile->task, screen->map->outputs).data;
    const float sign = screen->sign;
    const bool keeps_nan = screen->keeps_nan;
    int64_t columns = tile->extent.columns;
    TD_TRY(map_scores(screen, tile, tile->best));
    screen->stage->cpu->kernels->move[TD_FLOAT32].copy(
        tile->best, (td_steps){screen->step, 1}, results, (td_steps){columns, 1}, tile->extent);
    TD_TRY(map_scores(screen, tile, tile->worst));
    for (int64_t query = 0; query < tile->extent.rows; query++, results += columns) {
        float *restrict worst = tile->worst + query * screen->step;
        float *restrict best = tile->best + query * screen->step;
        for (int64_t i = 0; i < columns; i++) {
            float a = results[i] * sign, b = best[i] * sign;
            bool is_bounded = fabsf(worst[i]) < INFINITY, is_number = (a == a) & (b == b);
            bool is_known =
                is_bounded & (td_bits_f32(a) == td_bits_f32(b)) & (is_number | keeps_nan);
            worst[i] = sign * (is_bounded & is_number ? (a < b ? a : b) : -INFINITY);
            best[i] = sign * (is_known                 ? -INFINITY
                              : is_bounded & is_number ? (a < b ? b : a)
                                                       : INFINITY);
        }
    }
    return TD_OK;
}

static td_status rescore(const td_screen *screen, const screened_tile *tile, int64_t query,
                         const int64_t *rows, int64_t count)
{
    td_matrix table = screen->table;
    int64_t depth = table.extent.columns;
    for (int64_t i = 0; i < count; i++)
        td_copy_matrix(screen->stage->cpu->kernels,
                       td_submatrix(table, tile->first_row + rows[i], 0, (td_extent){1, depth}),
                       table.dtype, td_element_at(tile->picked, table.dtype, i * depth));

    float scores[RESCORED_AT_ONCE];
    td_matrix own =
        td_submatrix(screen->queries, tile->first_query + query, 0, (td_extent){1, depth});
    td_cpu_matmul exact = *tile->part;
    exact.call.left = (td_view){tile->picked, table.dtype, {{2, {count, depth}}, {depth, 1}}};
    exact.call.right =
        (td_view){(void *)own.data, own.dtype, {{2, {1, depth}}, {0, own.steps.column}}};
    exact.call.out = scores;
    exact.out_step = 1;
    exact.panels = NULL;
    TD_TRY(td_run_matmul(td_cpu_of(tile->task->serial), tile->task->job, &exact));

    td_steps steps = screen->table_is_left ? (td_steps){1, tile->extent.rows}
                                           : (td_steps){tile->extent.columns, 1};
    for (int64_t i = 0; i < count; i++)
        ((float *)tile->part->call.out)[query * steps.row + rows[i] * steps.column] = scores[i];
    return TD_OK;
}

/* Takes from `allowance` for each row that it rescores, and stops if that runs out. */
static td_status rescore_candidates(const td_screen *screen, const screened_tile *tile,
                                    int64_t query, int64_t *allowance)
{
    const float *best = tile->best + query * screen->step;
    float worst = -screen->sign * INFINITY;
    double threshold = td_selector_threshold(&screen->pessimistic, tile->task->thread_index,
                                             tile->first_query + query);
    threshold = isnan(threshold) ? worst : nextafterf((float)threshold, worst);
    int64_t rows[RESCORED_AT_ONCE], count = 0;
    for (int64_t at = 0, end = tile->extent.columns; at <= end && *allowance >= 0; at++) {
        at += screen->stage->cpu->kernels->find_beyond[TD_FLOAT32](best + at, end - at, threshold,
                                                                   screen->sign > 0);
        if (at < end)
            rows[count++] = at;
        if (count == RESCORED_AT_ONCE || (at == end && count > 0)) {
            TD_TRY(rescore(screen, tile, query, rows, count));
            *allowance -= count;
            count = 0;
        }
    }
    return TD_OK;
}

td_status td_run_screen(td_screen *screen, const td_tile_task *task, const td_cpu_matmul *part,
                        bool *is_done)
{
    *is_done = false;
    if (screen->failed_tiles > MOST_FAILED_TILES)
        return TD_OK;
    screened_tile tile = find_bounds(screen, task, part);
    int64_t count = tile.extent.rows * tile.extent.columns;
    float loser = -screen->sign * INFINITY;
    if (screen->map)
        TD_TRY(map_bounds(screen, &tile));
    else
        screen->stage->cpu->kernels->move[TD_FLOAT32].copy(part->call.out, (td_steps){0, 1}, &loser,
                                                           (td_steps){0, 0}, (td_extent){1, count});
    td_selector_offer(&screen->pessimistic, task->thread_index, tile.first_query, tile.first_row,
                      (td_matrix){tile.worst, TD_FLOAT32, tile.extent, {screen->step, 1}});

    int64_t allowance = count / SCREENED_FOR_EACH_RESCORED;
    for (int64_t query = 0; query < tile.extent.rows; query++)
        TD_TRY(rescore_candidates(screen, &tile, query, &allowance));
    *is_done = allowance >= 0;
    screen->failed_tiles += !*is_done;
    return TD_OK;
}
