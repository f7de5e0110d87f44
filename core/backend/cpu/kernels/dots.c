/*
 * Dot products and squared distances, for the shapes and dtypes that a GEMM does not serve.
 *
 * Term k goes to lane k mod LANES, and the lanes are summed pairwise, half onto half. The row and
 * column kernels both keep that order, so the bits do not depend on the matrix's layout.
 */
#include "core/backend/cpu/kernels/level.h"
#include "core/backend/distance.h"

enum { LANES = 32, COLUMNS_AT_ONCE = 128, CHECKED_AT_ONCE = 64 };

/* |a|² + |b|² − 2ab is accurate enough while it exceeds this fraction of |a|² + |b|². */
#define LEAST_SHARE_KEPT 0.125F

/* For elements and vectors alike. */
#define TERM(distance, a, b) ((distance) ? ((a) - (b)) * ((a) - (b)) : (a) * (b))

#define TD_TEMPLATE "core/backend/cpu/kernels/dots_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_dots)(td_kernels *kernels)
{
    kernels->dot[TD_INT64] = (td_dot_kernels){rows_u64, columns_u64};
    kernels->dot[TD_FLOAT32] =
        (td_dot_kernels){rows_f32, columns_f32, distances_f32, from_dots_f32, finish_distances_f32};
    kernels->dot[TD_FLOAT64] =
        (td_dot_kernels){rows_f64, columns_f64, distances_f64, from_dots_f64, finish_distances_f64};
}
