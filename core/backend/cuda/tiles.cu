/*
 * Each block computes a square of results from strips of the operands that it holds in shared
 * memory. A distance is summed from differences, so nearby rows lose nothing to cancellation.
 */
#include "core/backend/cuda/tiles.cuh"

#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/words.cuh"

namespace
{

constexpr int SIDE = 64;  /* of a block's square */
constexpr int DEPTH = 16; /* of a strip */
constexpr int THREADS_ACROSS = SIDE / TD_QUAD;
constexpr int THREADS = THREADS_ACROSS * THREADS_ACROSS;

struct tile_work {
    td_blas_tile tile;
    td_radix squares_across;
    td_radix squares_down;
};

/* Transposed, so that a thread reads its rows as one quad; and padded, to spread the writes. */
template <typename Number> using strip = td_quad<Number>[DEPTH][THREADS_ACROSS + 1];

/* Elements outside the matrix load as zero, which adds nothing to a product or a distance. */
template <typename Number>
TD_DEVICE void load_strip(strip<Number> &to, const td_matrices &from, int64_t batch,
                          int64_t first_row, int64_t first_column)
{
    const Number *matrix =
        static_cast<const Number *>(td_global(from.data)) + batch * from.batch_step;
#pragma unroll
    for (int pass = 0; pass < SIDE * DEPTH / THREADS; pass++) {
        unsigned i = pass * THREADS + threadIdx.x;
        bool by_rows = from.column_step == 1;
        unsigned down = by_rows ? i / DEPTH : i % SIDE, deep = by_rows ? i % DEPTH : i / SIDE;
        int64_t row = first_row + down, column = first_column + deep;
        bool inside = row < from.rows && column < from.columns;
        to[deep][down / TD_QUAD].at[down % TD_QUAD] =
            inside ? matrix[row * from.row_step + column * from.column_step] : 0;
    }
}

template <typename Number>
TD_DEVICE void write_sums(const td_blas_tile &tile, int64_t batch, int64_t row, int64_t column,
                          const Number (&sums)[TD_QUAD][TD_QUAD])
{
    const td_matrices &out = tile.out;
    Number *corner = static_cast<Number *>(td_global(out.data)) + batch * out.batch_step +
                     row * out.row_step + column;
#pragma unroll
    for (int i = 0; i < TD_QUAD; i++) {
#pragma unroll
        for (int j = 0; j < TD_QUAD; j++) {
            Number *result = corner + i * out.row_step + j;
            if (row + i < out.rows && column + j < out.columns)
                *result = tile.accumulate ? *result + sums[i][j] : sums[i][j];
        }
    }
}

template <td_term TERM, typename Number>
__global__ void __launch_bounds__(THREADS)
    tile_kernel(const __grid_constant__ tile_work work, int64_t first_block)
{
    __shared__ strip<Number> left, right;
    const td_blas_tile &tile = work.tile;
    int64_t batch = first_block + blockIdx.x;
    int64_t first_column = work.squares_across.split(&batch) * SIDE;
    int64_t first_row = work.squares_down.split(&batch) * SIDE;
    unsigned down = threadIdx.x / THREADS_ACROSS, across = threadIdx.x % THREADS_ACROSS;

    Number sums[TD_QUAD][TD_QUAD] = {};
    for (int64_t depth = 0; depth < tile.left.columns; depth += DEPTH) {
        load_strip<Number>(left, tile.left, batch, first_row, depth);
        load_strip<Number>(right, tile.right, batch, first_column, depth);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            td_quad<Number> a = left[k][down], b = right[k][across];
#pragma unroll
            for (int i = 0; i < TD_QUAD * TD_QUAD; i++) {
                Number &sum = sums[i / TD_QUAD][i % TD_QUAD];
                sum = td_add_term<TERM>(sum, a.at[i / TD_QUAD], b.at[i % TD_QUAD]);
            }
        }
        __syncthreads();
    }
    write_sums(tile, batch, first_row + down * TD_QUAD, first_column + across * TD_QUAD, sums);
}

template <td_term TERM> auto float_kernel(td_dtype dtype)
{
    return dtype == TD_FLOAT32 ? tile_kernel<TERM, float> : tile_kernel<TERM, double>;
}

} // namespace

td_status td_matmul_tile(td_stream stream, td_term term, const td_blas_tile &tile)
{
    const td_matrices &out = tile.out;
    auto kernel = out.dtype == TD_INT64     ? tile_kernel<TD_TERM_PRODUCT, uint64_t>
                  : term == TD_TERM_PRODUCT ? float_kernel<TD_TERM_PRODUCT>(out.dtype)
                                            : float_kernel<TD_TERM_SQUARED_DIFFERENCE>(out.dtype);
    tile_work work = {tile, td_radix(td_ceil_div(out.columns, SIDE)),
                      td_radix(td_ceil_div(out.rows, SIDE))};
    int64_t squares = out.count * work.squares_down.size * work.squares_across.size;
    return td_launch(stream, kernel, {squares * THREADS, tile.left.columns, THREADS}, work);
}
