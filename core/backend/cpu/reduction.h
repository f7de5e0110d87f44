/*
 * What the files of the reduce engine share.
 *
 * The axis is cut into runs of TD_RUN elements, each reduced as kernels.h describes, and the runs
 * are merged pairwise, as a binary tree. So positions along the axis alone fix the order of a float
 * total: not the threads, the other dims, the layout, or what was fused.
 *
 * A task reduces one segment, a whole subtree of runs, for one tile of results.
 */
#pragma once

#include "core/backend/cpu/interpreter.h"

#include <string.h>

enum { TD_TILE = 2048, TD_SHORTEST_SEGMENT = 2 * TD_RUN }; /* TD_TILE counts results */
_Static_assert((int)TD_RUN <= TD_SMALLEST_BLOCK, "a block holds whole runs");

typedef struct td_reduction {
    const td_reduce_kernels *reducer;
    td_reducer kind;
    td_axis axis;
    td_interpreter *interpreter;

    /* If this is not NULL, the interpreter leaves it the expression's last instruction. */
    td_map_kernel *to_key;
} td_reduction;

/* Room for the partials of a tile. */
typedef struct td_partial_row {
    alignas(TD_ALIGNMENT) td_accumulator values[TD_TILE];
    td_accumulator extras[TD_TILE];
} td_partial_row;

static inline td_partials td_partials_in(td_partial_row *row)
{
    return (td_partials){row->values, row->extras};
}

static inline td_partials td_partials_at(td_partials partials, int64_t count)
{
    return (td_partials){partials.values + count, partials.extras + count};
}

static inline bool td_totals_floats(const td_reduce_kernels *reducer)
{
    return reducer->dtype == TD_FLOAT64;
}

static inline void td_reset_partials(const td_reduce_kernels *reducer, td_partials partials,
                                     int64_t count)
{
    td_accumulator value = reducer->first_value;
    td_accumulator extra = reducer->first_extra;
    for (int64_t i = 0; i < count; i++)
        partials.values[i] = value;
    for (int64_t i = 0; reducer->has_extras && i < count; i++)
        partials.extras[i] = extra;
}

static inline void td_copy_partials(const td_reduce_kernels *reducer, td_partials to,
                                    td_partials from, int64_t count)
{
    memcpy(to.values, from.values, (size_t)count * sizeof(td_accumulator));
    if (reducer->has_extras)
        memcpy(to.extras, from.extras, (size_t)count * sizeof(td_accumulator));
}

/* Positions [first, end) along the axis, for `count` results from element `start` of the input. */
typedef struct td_segment_part {
    int64_t start;
    int64_t count;
    int64_t first;
    int64_t end;
} td_segment_part;

/* Each sets `count` partials: of rows, if the inner dim is 1, or of neighbouring columns. */
void td_reduce_rows(const td_reduction *work, td_segment_part part, td_partials out);
void td_reduce_columns(const td_reduction *work, td_segment_part part, td_partials out);
