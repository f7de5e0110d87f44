/*
 * Dot products and squared distances with one vector, and those of integers.
 *
 * Within each chunk of TD_CHUNK terms, term k goes to lane k mod WIDTH of a SIMD vector, and the
 * lanes are summed half onto half. The row and column kernels both keep that order, so the bits do
 * not depend on the matrix's layout.
 */
#include "core/backend/cpu/kernels/vectors.h"

enum { COLUMNS_AT_ONCE = 16384 / TD_VECTOR_BYTES, BYTES_AHEAD = 1024 };

#define TD_TEMPLATE "core/backend/cpu/kernels/dots_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_dots)(td_kernels *kernels)
{
    kernels->dot[TD_INT64] = (td_dot_kernels){TD_INT64, rows_u64, columns_u64};
    kernels->dot[TD_FLOAT64] = (td_dot_kernels){TD_FLOAT64, rows_f64, columns_f64, distances_f64};
    kernels->dot[TD_FLOAT32] = (td_dot_kernels){TD_FLOAT32, rows_f32, columns_f32, distances_f32};
    kernels->dot[TD_FLOAT16] = (td_dot_kernels){TD_FLOAT32, rows_f16, columns_f16, distances_f16};
    kernels->dot[TD_BFLOAT16] =
        (td_dot_kernels){TD_FLOAT32, rows_bf16, columns_bf16, distances_bf16};
    kernels->dot[TD_INT8] = (td_dot_kernels){TD_FLOAT32, rows_i8, columns_i8, distances_i8};
    kernels->dot[TD_UINT8] = (td_dot_kernels){TD_FLOAT32, rows_u8, columns_u8, distances_u8};
}
