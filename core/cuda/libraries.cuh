/* All that is asked of CUB and cuBLAS. The emulator has a stand-in for this, and for nothing else.
 */
#pragma once

#include "core/cuda/gpu.cuh"

/*
 * Keys, each with a position, and as much room again to sort them in. `Key` is int32_t or int64_t
 * and holds `count`: each further kind of sort would add many seconds to the build.
 */
template <typename Key> struct td_pairs {
    int64_t count;
    Key *keys;
    Key *positions;
    Key *spare_keys;
    Key *spare_positions;

    TD_MUST_CHECK td_status take(td_scratch &scratch, int64_t pair_count)
    {
        count = pair_count;
        TD_TRY(scratch.take(count, &keys));
        TD_TRY(scratch.take(count, &positions));
        TD_TRY(scratch.take(count, &spare_keys));
        return scratch.take(count, &spare_positions);
    }
};

template <typename Key> constexpr td_dtype TD_DTYPE_OF = sizeof(Key) == 4 ? TD_INT32 : TD_INT64;

/* A stable sort. Keys are in [0, 2^bits), unless that is all their bits. It may swap the spares in.
 */
template <typename Key>
TD_MUST_CHECK td_status td_sort_pairs(td_queue queue, td_pairs<Key> *pairs, int bits);

/* Matrices of one shape. Steps count elements. */
struct td_matrices {
    void *data;
    td_dtype dtype;
    int64_t count, rows, columns;
    int64_t batch_step, row_step, column_step;
};

/* out[b][i][j] = or += the pairing of row i of left[b] with row j of right[b]. */
struct td_tile {
    td_matrices left;
    td_matrices right;
    td_matrices out; /* its rows are contiguous */
    bool accumulate;
};

/* Null if cuBLAS cannot be loaded. */
td_blas *td_blas_open();
void td_blas_close(td_blas *blas);

/*
 * Dot products. The operands have the dtype of `out`, float32 or float64; or both have one 16-bit
 * dtype, and `out` is float32. In each, the step of rows or of columns is 1, and the other at least
 * that dim's size. Sizes and those steps fit an int, and no step is negative.
 */
TD_MUST_CHECK td_status td_blas_multiply(td_queue queue, const td_tile &tile);
