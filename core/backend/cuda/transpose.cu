/* Each block reads a square by rows into shared memory, and writes it out by columns. */
#include "core/backend/cuda/transpose.cuh"

#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/layouts.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int64_t SHORTEST_SIDE = 16;

/* The rows of each matrix are contiguous in the source, and its columns in the target. */
struct transpose_work {
    const char *from;
    char *to;
    int64_t rows, columns;
    int64_t from_step; /* between rows */
    int64_t to_step;   /* between columns */
    td_walk matrices;  /* in the source and in the target */
    td_radix squares_across, squares_down;
};

template <typename Element, int WIDTH>
constexpr int SIDE = sizeof(Element) == 8 ? 32 : td_greater(64, 8 * WIDTH);

template <typename Element, int WIDTH>
__global__ void __launch_bounds__(THREADS)
    transpose_kernel(const __grid_constant__ transpose_work work, int64_t first_block)
{
    using vector = td_vector<Element, WIDTH>;
    constexpr int side = SIDE<Element, WIDTH>, ACROSS = side / WIDTH;
    constexpr int PASSES = side * ACROSS / THREADS;

    /* Each band of WIDTH rows is padded, so that a column is spread over the banks. */
    constexpr int PADDING = td_greater<int>(4 / sizeof(vector), 1);
    __shared__ vector bands[ACROSS][side + PADDING];

    int64_t matrix = first_block + blockIdx.x;
    int64_t first_column = work.squares_across.split(&matrix) * side;
    int64_t first_row = work.squares_down.split(&matrix) * side;
    td_walk_place corner = work.matrices.locate(matrix);
    int line = (int)threadIdx.x / ACROSS, along = (int)threadIdx.x % ACROSS;

    const Element *from = reinterpret_cast<const Element *>(td_global(work.from)) + corner.offset +
                          td_lesser(first_column + along * WIDTH, work.columns - WIDTH);
    vector loaded[PASSES];
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        int64_t row = td_lesser(first_row + line + pass * (side / PASSES), work.rows - 1);
        loaded[pass] = vector::at(from + row * work.from_step);
    }
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        int row = line + pass * (side / PASSES);
        bands[row / WIDTH][row % WIDTH * ACROSS + along] = loaded[pass];
    }
    __syncthreads();

    int64_t row = first_row + along * WIDTH;
    Element *to = reinterpret_cast<Element *>(td_global(work.to)) + corner.other + row;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        int column = line + pass * (side / PASSES);
        Element elements[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            elements[i] = reinterpret_cast<const Element *>(bands[along])[i * side + column];
        if (row < work.rows && first_column + column < work.columns)
            vector::at(to + (first_column + column) * work.to_step) = vector::of(elements);
    }
}

template <typename Element, int WIDTH>
td_status launch(td_stream stream, transpose_work work, int64_t matrix_count)
{
    constexpr int side = SIDE<Element, WIDTH>;
    work.squares_across = td_radix(td_ceil_div(work.columns, side));
    work.squares_down = td_radix(td_ceil_div(work.rows, side));
    int64_t squares = matrix_count * work.squares_down.size * work.squares_across.size;
    return td_launch(stream, transpose_kernel<Element, WIDTH>,
                     {squares * THREADS, side * side / THREADS, THREADS}, work);
}

template <typename Element>
td_status launch(td_stream stream, const transpose_work &work, const td_layout &matrices)
{
    constexpr int WIDTH = TD_VECTOR_BYTES / sizeof(Element);
    int64_t steps = work.rows | work.columns | work.from_step;
    for (int d = 0; d < matrices.shape.rank; d++)
        steps |= matrices.shape.dims[d] > 1 ? matrices.strides[d] : 0;
    bool in_vectors =
        steps % WIDTH == 0 && ((uintptr_t)work.from | (uintptr_t)work.to) % TD_VECTOR_BYTES == 0;
    return (in_vectors ? launch<Element, WIDTH>
                       : launch<Element, 1>)(stream, work, td_shape_count(&matrices.shape));
}

/* A long enough dim with a stride of 1, other than the last; or −1. */
int contiguous_dim_of(const td_layout &layout)
{
    for (int d = layout.shape.rank - 2; d >= 0; d--) {
        if (layout.strides[d] == 1 && layout.shape.dims[d] >= SHORTEST_SIDE)
            return d;
    }
    return -1;
}

} // namespace

bool td_is_worth_transposing(const td_source &source)
{
    const td_layout &layout = source.view.layout;
    int last = layout.shape.rank - 1;
    return !source.offsets.data && layout.shape.dims[last] >= SHORTEST_SIDE &&
           (layout.strides[last] > 1 || layout.strides[last] < -1) &&
           contiguous_dim_of(layout) >= 0;
}

td_status td_transpose(td_stream stream, const td_view &from, void *to)
{
    td_layout source = from.layout, target = td_layout_row_major(&source.shape);
    int down = source.shape.rank - 1, across = contiguous_dim_of(source);
    transpose_work work = {td_start_of(from),       static_cast<char *>(to),
                           source.shape.dims[down], source.shape.dims[across],
                           source.strides[down],    target.strides[across]};
    source.shape.dims[down] = source.shape.dims[across] = 1;
    target.shape = source.shape;
    td_layout_merge(&source, &target);
    work.matrices = td_walk_of(source, target);
    switch (td_dtype_size(from.dtype)) {
    case 1: return launch<uint8_t>(stream, work, source);
    case 2: return launch<uint16_t>(stream, work, source);
    case 4: return launch<uint32_t>(stream, work, source);
    default: return launch<uint64_t>(stream, work, source);
    }
}
