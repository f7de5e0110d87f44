/*
 * The products of convolutions. As in gemm.c, a few rows by a few vectors are summed in registers,
 * a chunk of TD_CHUNK terms at a time, so a sum's bits do not depend on where it lies in a block.
 */
#include "core/backend/cpu/kernels/vectors.h"

/* A lone row takes more vectors, so that it has as many independent sums as the adders need. */
enum { MOST_ROWS = TD_VECTOR_BYTES == 64 ? 8 : 4, MOST_VECTORS = 3, VECTORS_OF_A_ROW = 8 };

#define TD_TEMPLATE "core/backend/cpu/kernels/taps_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_taps)(td_kernels *kernels)
{
    kernels->multiply_taps[TD_FLOAT32] = multiply_f32;
    kernels->multiply_taps[TD_FLOAT64] = multiply_f64;
}
