/*
 * Reductions.
 *
 * The axis is cut into runs of TD_RUN elements, each reduced as kernels.h describes, and the runs
 * are merged pairwise, as a binary tree. So positions along the axis alone fix the order of a float
 * total: not the threads, the other dims, the layout, or what was fused.
 *
 * A task reduces one segment, a whole subtree of runs, for one tile of results.
 */
#include "core/cpu/reader.h"

#include <string.h>

enum { TILE = 1024 }; /* results */
_Static_assert((int)TD_RUN <= TD_SMALLEST_BLOCK, "a block holds whole runs");

typedef struct reduction {
    const td_kernels *kernels;
    const td_reduce_kernels *reducer;
    const td_expression *input;
    td_axis axis;
    const td_view *out;

    int64_t tile_outers;
    int64_t tiles_across; /* the inner dim; if more than one, tile_outers is 1 */
    int64_t segment_length;
    int64_t segment_count;
    td_partials segments; /* [segment][result], if there are several */
} reduction;

/* Results [first_result, first_result + outers × width). */
typedef struct tile {
    int64_t first_outer;
    int64_t outers;
    int64_t first_column;
    int64_t width;
    int64_t first_result;
} tile;

static td_partials advanced(td_partials partials, int64_t count)
{
    return (td_partials){partials.values + count, partials.extras + count};
}

static td_partials of_segment(const reduction *work, const tile *part, int64_t segment)
{
    return advanced(work->segments,
                    segment * work->axis.outer * work->axis.inner + part->first_result);
}

static tile tile_at(const reduction *work, int64_t number)
{
    tile part = {.first_outer = number / work->tiles_across * work->tile_outers,
                 .first_column = number % work->tiles_across * TILE};
    part.outers = td_min(work->tile_outers, work->axis.outer - part.first_outer);
    part.width = td_min(TILE, work->axis.inner - part.first_column);
    part.first_result = part.first_outer * work->axis.inner + part.first_column;
    return part;
}

static bool is_float(const reduction *work)
{
    return work->reducer->dtype == TD_FLOAT64;
}

static bool has_small_slabs(const reduction *work)
{
    td_axis axis = work->axis;
    bool needs_lanes = is_float(work) && axis.inner > 1 && axis.length >= TD_LANES;
    return axis.length * axis.inner <= TD_RUN && !needs_lanes;
}

/* Where whole slabs of the axis fit in a block, several are read at once. */
static void reduce_small_slabs(const reduction *work, td_reader *reader, const tile *part,
                               td_partials partials)
{
    td_axis axis = work->axis;
    int64_t slab = axis.length * axis.inner;
    td_dtype dtype = td_expression_dtype(work->input);
    for (int64_t done = 0, count = 0; done < part->outers; done += count) {
        count = td_min(reader->block / slab, part->outers - done);
        const void *in =
            td_reader_read(reader, (part->first_outer + done) * slab, count * slab, NULL);
        if (axis.inner == 1)
            work->reducer->rows(advanced(partials, done), in, (td_extent){count, axis.length}, 0);
        for (int64_t i = 0; axis.inner > 1 && i < count; i++)
            work->reducer->columns(advanced(partials, (done + i) * axis.inner),
                                   td_element_at(in, dtype, i * slab),
                                   (td_extent){axis.length, axis.inner}, 0);
    }
}

static void reset(const reduction *work, td_partials partials, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i] = work->reducer->first_value;
    for (int64_t i = 0; work->reducer->has_extras && i < count; i++)
        partials.extras[i] = work->reducer->first_extra;
}

static void copy(const reduction *work, td_partials to, td_partials from, int64_t count)
{
    memcpy(to.values, from.values, (size_t)count * sizeof(td_slot));
    if (work->reducer->has_extras)
        memcpy(to.extras, from.extras, (size_t)count * sizeof(td_slot));
}

/* Merges `count` rows of `width` partials, `step` apart, into the first. */
static void merge_as_tree(const reduction *work, td_partials rows, int64_t count, int64_t step,
                          int64_t width)
{
    for (int64_t gap = 1; gap < count; gap *= 2) {
        for (int64_t row = 0; row + gap < count; row += 2 * gap)
            work->reducer->merge(advanced(rows, row * step), advanced(rows, (row + gap) * step),
                                 width);
    }
}

/* One partial for each run of [first, end) along a contiguous axis; says how many. */
static int64_t reduce_along_row(const reduction *work, td_reader *reader, int64_t start,
                                int64_t first, int64_t end, td_partials runs)
{
    /* Only floats care where runs are cut. */
    int64_t run = is_float(work) ? TD_RUN : reader->block;
    td_dtype dtype = td_expression_dtype(work->input);
    int64_t run_count = 0;
    for (int64_t at = first; at < end; at += reader->block) {
        int64_t count = td_min(reader->block, end - at);
        const void *in = td_reader_read(reader, start + at, count, NULL);
        for (int64_t done = 0; done < count; done += run)
            work->reducer->rows(advanced(runs, run_count++), td_element_at(in, dtype, done),
                                (td_extent){1, td_min(run, count - done)}, at + done);
    }
    return run_count;
}

/* Accumulates rows that start at element `start`, and lie `step` apart. */
static void accumulate_rows(const reduction *work, td_reader *reader, int64_t start, int64_t step,
                            td_extent rows, int64_t position, td_partials into)
{
    int64_t at_once = rows.columns == step ? td_max(reader->block / step, 1) : 1;
    for (int64_t row = 0; row < rows.rows; row += at_once) {
        for (int64_t column = 0; column < rows.columns; column += reader->block) {
            td_extent piece = {td_min(at_once, rows.rows - row),
                               td_min(reader->block, rows.columns - column)};
            const void *in = td_reader_read(reader, start + row * step + column,
                                            piece.rows * piece.columns, NULL);
            work->reducer->columns(advanced(into, column), in, piece, position + row);
        }
    }
}

/* What the row kernels do for a run's whole rounds of lanes, for every column at once. */
static void total_in_lanes(const reduction *work, td_reader *reader, int64_t start,
                           td_extent rounds, td_partials out)
{
    alignas(TD_ALIGNMENT) td_slot values[TD_LANES * TILE];
    alignas(TD_ALIGNMENT) td_slot extras[TD_LANES * TILE];
    td_partials lanes = {values, extras};
    int64_t inner = work->axis.inner;
    int64_t width = rounds.columns;

    /* Narrow rows make one long row of each round. Wide ones go lane by lane, to stay in the cache.
     */
    int64_t lanes_at_once = width == inner && width < TILE / 4 ? TD_LANES : 1;
    for (int64_t lane = 0; lane < TD_LANES; lane += lanes_at_once) {
        td_partials into = advanced(lanes, lane * width);
        reset(work, into, lanes_at_once * width);
        accumulate_rows(work, reader, start + lane * inner, TD_LANES * inner,
                        (td_extent){rounds.rows, lanes_at_once * width}, 0, into);
    }
    for (int64_t half = TD_LANES / 2; half > 0; half /= 2)
        work->reducer->merge(lanes, advanced(lanes, half * width), half * width);
    copy(work, out, lanes, width);
}

/* One row of partials for each run of [first, end) along a strided axis; says how many. */
static int64_t reduce_down_columns(const reduction *work, td_reader *reader, int64_t start,
                                   int64_t width, int64_t first, int64_t end, td_partials runs)
{
    int64_t inner = work->axis.inner;
    int64_t run_count = 0;
    for (int64_t at = first; at < end; at += TD_RUN) {
        td_partials run = advanced(runs, run_count++ * width);
        int64_t count = td_min(TD_RUN, end - at);
        int64_t rounds = is_float(work) ? count / TD_LANES : 0;
        if (rounds > 0)
            total_in_lanes(work, reader, start + at * inner, (td_extent){rounds, width}, run);
        else
            reset(work, run, width);
        int64_t rest = at + rounds * TD_LANES;
        accumulate_rows(work, reader, start + rest * inner, inner,
                        (td_extent){at + count - rest, width}, rest, run);
    }
    return run_count;
}

static void reduce_segment(const reduction *work, td_reader *reader, const tile *part,
                           int64_t segment, td_partials partials)
{
    alignas(TD_ALIGNMENT) td_slot values[TILE];
    alignas(TD_ALIGNMENT) td_slot extras[TILE];
    td_partials runs = {values, extras};
    td_axis axis = work->axis;
    int64_t first = segment * work->segment_length;
    int64_t end = td_min(first + work->segment_length, axis.length);
    for (int64_t i = 0; i < part->outers; i++) {
        int64_t start = (part->first_outer + i) * axis.length * axis.inner + part->first_column;
        int64_t count = axis.inner == 1 ? reduce_along_row(work, reader, start, first, end, runs)
                                        : reduce_down_columns(work, reader, start, part->width,
                                                              first, end, runs);
        merge_as_tree(work, runs, count, part->width, part->width);
        copy(work, advanced(partials, i * part->width), runs, part->width);
    }
}

static void finish_tile(const reduction *work, const tile *part, td_partials partials)
{
    int64_t count = part->outers * part->width;
    if (work->reducer->finish)
        work->reducer->finish(partials, count, work->axis.length);
    void *out = td_element_at(work->out->data, work->out->dtype, part->first_result);
    work->kernels->cast[work->reducer->dtype][work->out->dtype](out, partials.values, NULL, NULL,
                                                                count);
}

static void reduce_task(void *context, int64_t number, int seat)
{
    (void)seat;
    const reduction *work = context;
    int64_t tile_count = td_ceil_div(work->axis.outer, work->tile_outers) * work->tiles_across;
    int64_t segment = number / tile_count;
    tile part = tile_at(work, number % tile_count);

    alignas(TD_ALIGNMENT) td_slot values[TILE];
    alignas(TD_ALIGNMENT) td_slot extras[TILE];
    td_partials partials = {values, extras};
    int64_t count = part.outers * part.width;
    td_reader reader;
    td_reader_init(&reader, work->kernels, work->input);
    if (has_small_slabs(work)) {
        reset(work, partials, count);
        reduce_small_slabs(work, &reader, &part, partials);
    } else {
        reduce_segment(work, &reader, &part, segment, partials);
    }

    if (work->segment_count == 1)
        finish_tile(work, &part, partials);
    else
        copy(work, of_segment(work, &part, segment), partials, count);
}

static void merge_task(void *context, int64_t number, int seat)
{
    (void)seat;
    const reduction *work = context;
    tile part = tile_at(work, number);
    td_partials merged = of_segment(work, &part, 0);
    merge_as_tree(work, merged, work->segment_count, work->axis.outer * work->axis.inner,
                  part.outers * part.width);
    finish_tile(work, &part, merged);
}

td_status td_cpu_reduce(td_device *device, td_job *job, const td_expression *input,
                        td_reducer reducer, td_axis axis, const td_view *out)
{
    const td_cpu *cpu = td_cpu_of(device);
    int64_t width = td_min(axis.inner, TILE);
    reduction work = {.kernels = &cpu->kernels,
                      .reducer = &cpu->kernels.reduce[reducer][td_expression_dtype(input)],
                      .input = input,
                      .axis = axis,
                      .out = out,
                      .tiles_across = td_ceil_div(axis.inner, TILE),
                      .segment_length = TD_RUN};
    while (2 * work.segment_length * width <= TD_TASK_ELEMENTS)
        work.segment_length *= 2;
    work.segment_count = td_ceil_div(axis.length, work.segment_length);
    work.tile_outers = td_max(td_min(TILE, TD_TASK_ELEMENTS / axis.length) / width, 1);
    int64_t tile_count = td_ceil_div(axis.outer, work.tile_outers) * work.tiles_across;
    if (work.segment_count == 1)
        return td_pool_run(cpu->pool, job, tile_count, reduce_task, &work);

    td_block scratch;
    int64_t slots = work.segment_count * axis.outer * axis.inner;
    TD_TRY(td_block_new(job->budget, (size_t)slots * 2 * sizeof(td_slot), &scratch, &job->error));
    work.segments = (td_partials){scratch.data, (td_slot *)scratch.data + slots};
    td_status status =
        td_pool_run(cpu->pool, job, tile_count * work.segment_count, reduce_task, &work);
    if (status == TD_OK)
        status = td_pool_run(cpu->pool, job, tile_count, merge_task, &work);
    td_block_free(&scratch);
    return status;
}
