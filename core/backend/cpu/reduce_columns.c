/* Reductions along a strided axis, for many neighbouring columns at once. */
#include "core/backend/cpu/reduction.h"

/* Accumulates a few rows of at most a strip each, which lie `step` apart. */
static void accumulate_strips(const td_reduction *work, int64_t start, int64_t step,
                              td_extent piece, int64_t position, td_partials into)
{
    td_dtype dtype = td_expression_dtype(work->interpreter->expression);
    alignas(TD_ALIGNMENT) char staged[TD_STREAMS * TD_BLOCK_BYTES];
    for (int64_t row = 0; row < piece.rows; row++)
        td_interpreter_read_into(work->interpreter, start + row * step, piece.columns,
                                 td_element_at(staged, dtype, row * piece.columns));
    work->reducer->columns(into, staged, piece.columns, piece, position);
}

/* Accumulates rows that start at element `start`, and lie `step` apart. */
static void accumulate_rows(const td_reduction *work, int64_t start, int64_t step, td_extent rows,
                            int64_t position, td_partials into)
{
    td_interpreter *interpreter = work->interpreter;
    const void *elements = td_interpreter_elements(interpreter);
    if (elements) {
        elements = td_element_at(elements, td_expression_dtype(interpreter->expression), start);
        work->reducer->columns(into, elements, step, rows, position);
        return;
    }
    bool rows_adjoin = rows.columns == step && step <= interpreter->block / TD_STREAMS;
    int64_t at_once = rows_adjoin ? interpreter->block / step : TD_STREAMS;
    for (int64_t row = 0; row < rows.rows; row += at_once) {
        td_extent piece = {td_min(at_once, rows.rows - row), step};
        int64_t first = start + row * step;
        if (rows_adjoin)
            work->reducer->columns(into,
                                   td_interpreter_read(interpreter, first, piece.rows * step, NULL),
                                   step, piece, position + row);
        for (int64_t column = 0; !rows_adjoin && column < rows.columns;
             column += interpreter->strip) {
            piece.columns = td_min(interpreter->strip, rows.columns - column);
            accumulate_strips(work, first + column, step, piece, position + row,
                              td_partials_at(into, column));
        }
    }
}

/* Totals lanes 0, gap, 2 × gap, … from the one at `start`, in the order of the row kernels. */
static void total_of_lanes(const td_reduction *work, int64_t start, int64_t gap, td_extent rounds,
                           td_partials out)
{
    int64_t inner = work->axis.inner;
    if (gap == TD_LANES) {
        td_reset_partials(work->reducer, out, rounds.columns);
        accumulate_rows(work, start, TD_LANES * inner, rounds, 0, out);
        return;
    }
    td_partial_row others;
    total_of_lanes(work, start, 2 * gap, rounds, out);
    total_of_lanes(work, start + gap * inner, 2 * gap, rounds, td_partials_in(&others));
    work->reducer->merge(out, td_partials_in(&others), rounds.columns);
}

/* The same for all lanes at once, which reads whole rows in order. `lanes` is room for a round. */
static void total_of_all_lanes(const td_reduction *work, int64_t start, td_extent rounds,
                               td_partials lanes, td_partials out)
{
    int64_t width = rounds.columns;
    td_reset_partials(work->reducer, lanes, TD_LANES * width);
    accumulate_rows(work, start, TD_LANES * width, (td_extent){rounds.rows, TD_LANES * width}, 0,
                    lanes);
    for (int64_t half = TD_LANES / 2; half > 0; half /= 2)
        work->reducer->merge(lanes, td_partials_at(lanes, half * width), half * width);
    td_copy_partials(work->reducer, out, lanes, width);
}

/*
 * A round this wide overflows the first-level cache, which pays only if the rows come from memory.
 * Inlined, its room would be taken at each level of the recursion below.
 */
__attribute__((noinline)) static void total_of_wide_lanes(const td_reduction *work, int64_t start,
                                                          td_extent rounds, td_partials out)
{
    alignas(TD_ALIGNMENT) td_accumulator room[2][TD_LANES * TD_TILE];
    total_of_all_lanes(work, start, rounds, (td_partials){room[0], room[1]}, out);
}

static void reduce_run(const td_reduction *work, td_segment_part run, td_partials out)
{
    int64_t inner = work->axis.inner;
    int64_t length = run.end - run.first;
    bool in_lanes = td_totals_floats(work->reducer) && length >= TD_FEWEST_IN_LANES;
    td_extent rounds = {in_lanes ? length / TD_LANES : 0, run.count};
    int64_t first = run.start + run.first * inner;
    td_partial_row room;
    if (!in_lanes)
        td_reset_partials(work->reducer, out, run.count);
    else if (TD_LANES * inner <= TD_TILE)
        total_of_all_lanes(work, first, rounds, td_partials_in(&room), out);
    else if (run.count == inner && work->interpreter->stream_bits > 0)
        total_of_wide_lanes(work, first, rounds, out);
    else
        total_of_lanes(work, first, 1, rounds, out);

    int64_t rest = run.first + rounds.rows * TD_LANES;
    accumulate_rows(work, run.start + rest * inner, inner, (td_extent){run.end - rest, run.count},
                    rest, out);
}

void td_reduce_columns(const td_reduction *work, td_segment_part part, td_partials out)
{
    if (part.end - part.first <= TD_RUN || !td_totals_floats(work->reducer)) {
        reduce_run(work, part, out);
        return;
    }
    int64_t half = TD_RUN;
    while (2 * half < part.end - part.first)
        half *= 2;
    td_partial_row later;
    int64_t middle = part.first + half;
    td_reduce_columns(work, (td_segment_part){part.start, part.count, part.first, middle}, out);
    td_reduce_columns(work, (td_segment_part){part.start, part.count, middle, part.end},
                      td_partials_in(&later));
    work->reducer->merge(out, td_partials_in(&later), part.count);
}
