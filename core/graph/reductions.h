/* Reductions over sets of dims, and orderings, of any dtype. */
#pragma once

#include "core/graph/graph.h"

/* Bit d stands for dim d. Reductions keep those dims, with size 1. */
typedef uint32_t td_dims;

#define TD_ALL_DIMS UINT32_MAX

static inline td_dims td_only(int dim)
{
    return UINT32_C(1) << dim;
}

/* How many elements are reduced into each result. */
int64_t td_reduced_count(td_ref value, td_dims dims);

/* Removes the reduced dims. */
td_ref td_drop_dims(td_ref folded, td_dims dims);

/* Each rounds its accumulator to `dtype`. */
td_ref td_sum(td_ref value, td_dims dims, td_dtype dtype);
td_ref td_mean(td_ref value, td_dims dims, td_dtype dtype);
td_ref td_prod(td_ref value, td_dims dims, td_dtype dtype);
td_ref td_cumsum(td_ref value, int dim, td_dtype dtype);

/* sum − 1 in float64, of floats from 0 to 1. It keeps the digits that the 1 would absorb. */
td_ref td_excess(td_ref value, td_dims dims);

/*
 * The float64 sum of squared deviations from the mean. Its relative error is about 2^−52 times the
 * ratio of the sum of squared deviations from `origin` to the result.
 */
td_ref td_spread_about(td_ref value, td_ref origin, td_dims dims);

/* The dtype of a sum, unless another is asked for. */
td_dtype td_sum_dtype(td_dtype dtype);

/* Reductions of bools. */
td_ref td_first_true(td_ref mask, td_dims dims); /* INT64_MAX if there is none */
td_ref td_any(td_ref mask, td_dims dims);
td_ref td_not(td_ref mask);

typedef enum td_end { TD_LOWEST, TD_HIGHEST } td_end;

/* An int32 or int64 key that grows toward `end`. NaN has the greatest key for either end. */
td_ref td_extreme_key(td_ref value, td_end end);
td_ref td_from_extreme_key(td_ref key, td_end end, td_dtype dtype);

/* Need at least one element. Positions are row-major in the reduced dims; the first tie wins. */
td_ref td_extreme(td_ref value, td_dims dims, td_end end);
td_ref td_arg_extreme(td_ref value, td_dims dims, td_end end);

/* An int32 or int64 key that ascends starting at `from`. NaN counts as highest, and −0 as +0. */
td_ref td_sort_key(td_ref value, td_end from);

/* The positions along `dim` of ranks [first, first + count) of a stable sort starting at `from`. */
td_ref td_order(td_ref value, int dim, td_end from, int64_t first, int64_t count);

/* searchsorted: how many in a row of `sorted` are below each value, or with `right`, not above. */
td_ref td_search(td_ref sorted, td_ref values, bool right);

/* The float64 that lies `weight` of the way between two others. */
td_ref td_interpolate(td_ref below, td_ref above, td_ref weight);
