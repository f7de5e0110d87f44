/*
 * Each block computes a square of results from strips of the operands that it holds in shared
 * memory. A distance is summed from differences, so nearby rows lose nothing to cancellation.
 */
#include "core/backend/cuda/tiles.cuh"

#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/words.cuh"
#include "core/backend/distance.h"

namespace
{

constexpr int SIDE = 64;  /* of a block's square */
constexpr int DEPTH = 16; /* of a strip */
constexpr int THREADS_ACROSS = SIDE / TD_QUAD;
constexpr int THREADS = THREADS_ACROSS * THREADS_ACROSS;
constexpr int RECOMPUTING_COST = TD_QUAD * TD_QUAD; /* if every distance is unreliable */

struct tile_work {
    td_blas_tile tile;
    td_radix squares_across;
    td_radix squares_down;
    bool finishes;
    td_distance_form form;
};

/* Transposed, so that a thread reads its rows as one quad; and padded, to spread the writes. */
template <typename Number> using strip = td_quad<Number>[DEPTH][THREADS_ACROSS + 1];

/* The elements that one thread moves from each strip of an operand to shared memory. */
template <typename Number> class strip_share
{
  public:
    TD_DEVICE strip_share(const td_matrices &matrices, int64_t batch, int64_t first_row)
        : from(matrices), by_rows(matrices.column_step == 1)
    {
        first = static_cast<const Number *>(td_global(from.data)) + batch * from.batch_step +
                (first_row + down(0)) * from.row_step + deep(0) * from.column_step;
        rows = (int)td_lesser<int64_t>(from.rows - first_row, SIDE);
    }

    /* Elements outside the matrix load as zero, which adds nothing to a product or a distance. */
    TD_DEVICE void load(int64_t first_column)
    {
        int columns = (int)td_lesser<int64_t>(from.columns - first_column, DEPTH);
        int64_t step =
            by_rows ? THREADS / DEPTH * from.row_step : THREADS / SIDE * from.column_step;
        const Number *start = first + first_column * from.column_step;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            held[i] = down(i) < rows && deep(i) < columns ? start[i * step] : 0;
    }

    TD_DEVICE void store(strip<Number> &to) const
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            to[deep(i)][down(i) / TD_QUAD].at[down(i) % TD_QUAD] = held[i];
    }

  private:
    static constexpr int COUNT = SIDE * DEPTH / THREADS;

    const td_matrices &from;
    bool by_rows;
    const Number *first;
    int rows;
    Number held[COUNT];

    TD_DEVICE int down(int i) const
    {
        return (int)(by_rows ? threadIdx.x / DEPTH + i * (THREADS / DEPTH) : threadIdx.x % SIDE);
    }

    TD_DEVICE int deep(int i) const
    {
        return (int)(by_rows ? threadIdx.x % DEPTH : threadIdx.x / SIDE + i * (THREADS / SIDE));
    }
};

/* One thread's results: four rows by four columns, from `row` and `column` on. */
template <typename Number> struct patch {
    int64_t batch, row, column;
    td_quad<Number> sums[TD_QUAD];

    template <td_term TERM> TD_DEVICE void add(td_quad<Number> left, td_quad<Number> right)
    {
#pragma unroll
        for (int i = 0; i < TD_QUAD * TD_QUAD; i++) {
            Number &sum = sums[i / TD_QUAD].at[i % TD_QUAD];
            sum = td_add_term<TERM>(sum, left.at[i / TD_QUAD], right.at[i % TD_QUAD]);
        }
    }

    TD_DEVICE Number *corner(const td_matrices &out) const
    {
        return static_cast<Number *>(td_global(out.data)) + batch * out.batch_step +
               row * out.row_step + column;
    }

    TD_DEVICE void write(const td_blas_tile &tile) const
    {
        const td_matrices &out = tile.out;
#pragma unroll
        for (int i = 0; i < TD_QUAD && row + i < out.rows; i++) {
            Number *results = corner(out) + i * out.row_step;
            if (!tile.accumulate && column + TD_QUAD <= out.columns &&
                (uintptr_t)results % alignof(td_quad<Number>) == 0) {
                td_quad_at(results) = sums[i];
                continue;
            }
#pragma unroll
            for (int j = 0; j < TD_QUAD && column + j < out.columns; j++)
                results[j] = tile.accumulate ? results[j] + sums[i].at[j] : sums[i].at[j];
        }
    }

    /* Turns the sums into distances. Returns a bit for each that is unreliable. */
    TD_DEVICE unsigned finish(const tile_work &work)
    {
        auto least = (Number)td_least_reliable_sum(work.tile.out.dtype, work.tile.left.columns);
        unsigned unreliable = 0;
#pragma unroll
        for (int i = 0; i < TD_QUAD * TD_QUAD; i++) {
            Number &sum = sums[i / TD_QUAD].at[i % TD_QUAD];
            unreliable |= (unsigned)TD_IS_UNRELIABLE(sum, least) << i;
            sum = td_distance_of(sum, work.form);
        }
        return unreliable;
    }

    TD_DEVICE td_strided_row row_of(const td_matrices &side, int64_t number) const
    {
        return {side.data, sizeof(Number) == 4 ? TD_FLOAT32 : TD_FLOAT64,
                batch * side.batch_step + number * side.row_step, side.column_step};
    }

    TD_DEVICE void recompute(const tile_work &work, unsigned chosen) const
    {
        const td_blas_tile &tile = work.tile;
#pragma unroll 1
        for (int number = 0; chosen >> number; number++) {
            int i = number / TD_QUAD, j = number % TD_QUAD;
            if (!(chosen >> number & 1) || row + i >= tile.out.rows ||
                column + j >= tile.out.columns)
                continue;
            td_squares squares =
                td_add_squares({}, row_of(tile.left, row + i), row_of(tile.right, column + j), 0,
                               tile.left.columns);
            corner(tile.out)[i * tile.out.row_step + j] =
                (Number)td_distance_from(squares, tile.left.columns, work.form);
        }
    }
};

template <td_term TERM, typename Number>
__global__ void __launch_bounds__(THREADS, sizeof(Number) == 4 ? 3 : 2)
    tile_kernel(const __grid_constant__ tile_work work, int64_t first_block)
{
    __shared__ strip<Number> left, right;
    const td_blas_tile &tile = work.tile;
    int64_t batch = first_block + blockIdx.x;
    int64_t first_column = work.squares_across.split(&batch) * SIDE;
    int64_t first_row = work.squares_down.split(&batch) * SIDE;
    unsigned down = threadIdx.x / THREADS_ACROSS, across = threadIdx.x % THREADS_ACROSS;
    patch<Number> own = {batch, first_row + down * TD_QUAD, first_column + across * TD_QUAD};

    /* Each strip is loaded while the one before it is used. */
    strip_share<Number> of_left(tile.left, batch, first_row);
    strip_share<Number> of_right(tile.right, batch, first_column);
    of_left.load(0);
    of_right.load(0);
    for (int64_t done = 0; done < tile.left.columns; done += DEPTH) {
        of_left.store(left);
        of_right.store(right);
        __syncthreads();
        of_left.load(done + DEPTH);
        of_right.load(done + DEPTH);
        int depth = (int)td_lesser<int64_t>(tile.left.columns - done, DEPTH);
#pragma unroll
        for (int k = 0; k < DEPTH && (k % TD_QUAD != 0 || k < depth); k++)
            own.template add<TERM>(left[k][down], right[k][across]);
        __syncthreads();
    }

    if constexpr (TERM == TD_TERM_SQUARED_DIFFERENCE) {
        unsigned unreliable = work.finishes ? own.finish(work) : 0;
        own.write(tile);
        own.recompute(work, unreliable);
    } else {
        own.write(tile);
    }
}

template <td_term TERM> auto float_kernel(td_dtype dtype)
{
    return dtype == TD_FLOAT32 ? tile_kernel<TERM, float> : tile_kernel<TERM, double>;
}

} // namespace

td_status td_matmul_tile(td_stream stream, td_term term, const td_blas_tile &tile,
                         const td_distance_form *form)
{
    const td_matrices &out = tile.out;
    auto kernel = out.dtype == TD_INT64     ? tile_kernel<TD_TERM_PRODUCT, uint64_t>
                  : term == TD_TERM_PRODUCT ? float_kernel<TD_TERM_PRODUCT>(out.dtype)
                                            : float_kernel<TD_TERM_SQUARED_DIFFERENCE>(out.dtype);
    tile_work work = {tile, td_radix(td_ceil_div(out.columns, SIDE)),
                      td_radix(td_ceil_div(out.rows, SIDE)), form != nullptr,
                      form ? *form : td_distance_form{}};
    int64_t squares = out.count * work.squares_down.size * work.squares_across.size;
    int64_t work_each = tile.left.columns * (form ? RECOMPUTING_COST : 1);
    return td_launch(stream, kernel, {squares * THREADS, work_each, THREADS}, work);
}
