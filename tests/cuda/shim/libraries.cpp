/* Stands in for core/cuda/libraries.cu, and insists on all that CUB and cuBLAS would. */
#include "core/cuda/libraries.cuh"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <numeric>
#include <vector>

using emulator::insist;

template <typename Key> td_status td_sort_pairs(td_queue queue, td_pairs<Key> *pairs, int bits)
{
    insist(__isGlobal(pairs->keys) && __isGlobal(pairs->positions), "host memory is sorted");
    insist(bits > 0 && bits <= 8 * (int)sizeof(Key), "a sort has an impossible number of bits");
    std::vector<int64_t> order(pairs->count);
    std::iota(order.begin(), order.end(), 0);
    auto sort = [&] {
        const Key *keys = pairs->keys;
        std::stable_sort(order.begin(), order.end(),
                         [=](int64_t a, int64_t b) { return keys[a] < keys[b]; });
        for (int64_t i = 0; i < pairs->count; i++) {
            insist(bits == 8 * sizeof(Key) || keys[i] >> bits == 0, "a key has too many bits");
            pairs->spare_keys[i] = keys[order[i]];
            pairs->spare_positions[i] = pairs->positions[order[i]];
        }
    };
    TD_TRY(td_cuda_status(queue, emulator::on_device(sort)));
    std::swap(pairs->keys, pairs->spare_keys);
    std::swap(pairs->positions, pairs->spare_positions);
    return TD_OK;
}

template td_status td_sort_pairs(td_queue, td_pairs<int32_t> *, int);
template td_status td_sort_pairs(td_queue, td_pairs<int64_t> *, int);

struct td_blas {
};

td_blas *td_blas_open()
{
    return getenv("EMULATOR_NO_CUBLAS") ? nullptr : new td_blas;
}

void td_blas_close(td_blas *blas)
{
    delete blas;
}

static void check_operand(const td_matrices &m)
{
    int64_t leading = m.column_step == 1 && m.row_step >= m.columns ? m.row_step
                      : m.row_step == 1 && m.column_step >= m.rows  ? m.column_step
                                                                    : 0;
    insist(__isGlobal(m.data) && leading > 0 && leading <= INT_MAX && m.batch_step >= 0,
           "cuBLAS cannot take an operand");
}

static int64_t offset_of(const td_matrices &m, int64_t batch, int64_t row, int64_t column)
{
    return batch * m.batch_step + row * m.row_step + column * m.column_step;
}

static double element(const td_matrices &m, int64_t offset)
{
    switch (m.dtype) {
    case TD_FLOAT16: return td_f16_to_f32(static_cast<uint16_t *>(m.data)[offset]);
    case TD_BFLOAT16: return td_bf16_to_f32(static_cast<uint16_t *>(m.data)[offset]);
    case TD_FLOAT32: return static_cast<float *>(m.data)[offset];
    default: return static_cast<double *>(m.data)[offset];
    }
}

static void multiply(const td_tile &tile)
{
    const td_matrices &out = tile.out;
    for (int64_t i = 0; i < out.count * out.rows * out.columns; i++) {
        int64_t batch = i / out.columns / out.rows, row = i / out.columns % out.rows;
        int64_t at = offset_of(out, batch, row, i % out.columns);
        double sum = tile.accumulate ? element(out, at) : 0;
        for (int64_t k = 0; k < tile.left.columns; k++)
            sum += element(tile.left, offset_of(tile.left, batch, row, k)) *
                   element(tile.right, offset_of(tile.right, batch, i % out.columns, k));
        if (out.dtype == TD_FLOAT32)
            static_cast<float *>(out.data)[at] = (float)sum;
        else
            static_cast<double *>(out.data)[at] = sum;
    }
}

td_status td_blas_multiply(td_queue queue, const td_tile &tile)
{
    for (const td_matrices &matrices : {tile.left, tile.right, tile.out})
        check_operand(matrices);
    insist(tile.left.dtype == tile.right.dtype && td_dtype_is_float(tile.out.dtype) &&
               td_dtype_compute(tile.left.dtype) == tile.out.dtype,
           "cuBLAS cannot take these dtypes");
    return td_cuda_status(queue, emulator::on_device([&] { multiply(tile); }));
}
