/*
 * Linear algebra on small matrices, one in each lane of a vector, since a call of LAPACK costs more
 * than their arithmetic. Any that is near singular, far from 1 in scale or not finite is left to
 * LAPACK, so nothing here scales, decides a rank or reports a failure.
 */
#include "core/backend/cpu/kernels/vectors.h"

#include <float.h>

enum { MOST_SWEEPS = 30 };

#define TD_TEMPLATE "core/backend/cpu/kernels/small_matrices_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_small_matrices)(td_kernels *kernels)
{
    kernels->solve_small[TD_FLOAT32] = solve_group_f32;
    kernels->solve_small[TD_FLOAT64] = solve_group_f64;
}
