/* Matrix products, by cuBLAS. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* Matrices of one shape. Steps count elements. */
struct td_matrices {
    void *data;
    td_dtype dtype;
    int64_t count, rows, columns;
    int64_t batch_step, row_step, column_step;
};

/* out[b][i][j] = or += the sum of the terms from row i of left[b] and row j of right[b]. */
struct td_blas_tile {
    td_matrices left;
    td_matrices right;
    td_matrices out; /* its rows are contiguous */
    bool accumulate;
};

/* Loads cuBLAS for the current GPU, whose major compute capability is given. */
td_status td_blas_open(int major, td_blas **blas, td_error *error);
void td_blas_close(td_blas *blas);

/*
 * Dot products. The operands have the dtype of `out`, float32 or float64; or both have one 16-bit
 * dtype, and `out` is float32. In each, the step of rows or of columns is 1, and the other at least
 * that dim's size. Sizes and those steps fit an int, and no step is negative.
 */
TD_MUST_CHECK td_status td_blas_multiply(td_stream stream, const td_blas_tile &tile);
