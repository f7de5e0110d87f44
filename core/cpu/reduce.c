/*
 * Reductions. The results are cut into tiles, and the axis into segments; a task reduces one
 * segment of one tile, and segments are then merged in order. All these cuts follow from the shape
 * alone, so the bits do not depend on the threads, the layout, or what was fused.
 */
#include "core/cpu/reader.h"

#include <string.h>

enum {
    TILE = 1024,              /* results */
    FEWEST_SEGMENT_ROWS = 512 /* so that segments' partials stay small beside the input */
};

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

static void reduce_row(const reduction *work, td_reader *reader, int64_t outer, int64_t first,
                       int64_t end, td_partials partial)
{
    /* A float total depends on where its runs are cut, so that must not follow the block's size. */
    int64_t run = work->reducer->dtype == TD_FLOAT64 ? TD_SMALLEST_BLOCK : reader->block;
    td_dtype dtype = td_expression_dtype(work->input);
    for (int64_t at = first; at < end; at += reader->block) {
        int64_t count = td_min(reader->block, end - at);
        const void *in = td_reader_read(reader, outer * work->axis.length + at, count, NULL);
        for (int64_t done = 0; done < count; done += run) {
            td_slot value;
            td_slot extra;
            td_partials next = {&value, &extra};
            work->reducer->rows(next, td_element_at(in, dtype, done),
                                (td_extent){1, td_min(run, count - done)}, at + done);
            work->reducer->merge(partial, next, 1);
        }
    }
}

static void reduce_columns(const reduction *work, td_reader *reader, const tile *part,
                           int64_t outer, int64_t first, int64_t end, td_partials partials)
{
    int64_t inner = work->axis.inner;
    int64_t rows_at_once = part->width == inner ? td_max(reader->block / inner, 1) : 1;
    for (int64_t row = first; row < end; row += rows_at_once) {
        int64_t start = (outer * work->axis.length + row) * inner + part->first_column;
        for (int64_t column = 0; column < part->width; column += reader->block) {
            td_extent extent = {td_min(rows_at_once, end - row),
                                td_min(reader->block, part->width - column)};
            const void *in =
                td_reader_read(reader, start + column, extent.rows * extent.columns, NULL);
            work->reducer->columns(advanced(partials, column), in, extent, row);
        }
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
    for (int64_t i = 0; i < count; i++) {
        values[i] = work->reducer->first_value;
        extras[i] = work->reducer->first_extra;
    }

    td_reader reader;
    td_reader_init(&reader, work->kernels, work->input);
    int64_t first = segment * work->segment_length;
    int64_t end = td_min(first + work->segment_length, work->axis.length);
    if (work->axis.length * work->axis.inner <= TD_SMALLEST_BLOCK)
        reduce_small_slabs(work, &reader, &part, partials);
    else if (work->axis.inner == 1)
        for (int64_t i = 0; i < part.outers; i++)
            reduce_row(work, &reader, part.first_outer + i, first, end, advanced(partials, i));
    else
        for (int64_t i = 0; i < part.outers; i++)
            reduce_columns(work, &reader, &part, part.first_outer + i, first, end,
                           advanced(partials, i * part.width));

    if (work->segment_count == 1) {
        finish_tile(work, &part, partials);
        return;
    }
    td_partials kept = of_segment(work, &part, segment);
    memcpy(kept.values, values, (size_t)count * sizeof *values);
    memcpy(kept.extras, extras, (size_t)count * sizeof *extras);
}

static void merge_task(void *context, int64_t number, int seat)
{
    (void)seat;
    const reduction *work = context;
    tile part = tile_at(work, number);
    td_partials merged = of_segment(work, &part, 0);
    for (int64_t segment = 1; segment < work->segment_count; segment++)
        work->reducer->merge(merged, of_segment(work, &part, segment), part.outers * part.width);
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
                      .segment_length = td_max(TD_TASK_ELEMENTS / width, FEWEST_SEGMENT_ROWS)};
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
