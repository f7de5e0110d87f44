/*
 * A team of eight threads takes four rows, each thread reading 16 bytes of every row at a time. So
 * one instruction reads a cache line, and each query element serves four rows. Sums are float32.
 */
#include "core/backend/cuda/dots.cuh"

#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/launch.cuh"

namespace
{

constexpr int THREADS = 128, TEAM = 8, ROWS = 4;
constexpr int QUERY_WIDTH = TD_VECTOR_BYTES / sizeof(float);
constexpr int64_t FEWEST_ROWS = td_greater<int64_t>(TD_MOST_QUEUED_WORK >> 20, 64);
constexpr int64_t LONGEST_ROW = 1 << 14; /* float32 sums of longer rows lose too much precision */

/* The GPU's int-to-float conversion is slow, so put the byte in the mantissa of 2^23 instead. */
template <int OFFSET, typename Byte> TD_DEVICE float widen_byte(Byte byte)
{
    return td_from_bits_f32(((uint8_t)byte ^ OFFSET) | td_bits_f32(0x1p23F)) - (0x1p23F + OFFSET);
}

template <td_term TERM, typename Element, auto widen, int QUERIES> struct sums {
    static constexpr int WIDTH = TD_VECTOR_BYTES / sizeof(Element);
    using vector = td_vector<Element, WIDTH>;

    float at[QUERIES][ROWS] = {};

    TD_DEVICE void add(const td_pass &pass, const vector (&rows)[ROWS], int column)
    {
#pragma unroll
        for (int first = 0; first < WIDTH; first += QUERY_WIDTH) {
#pragma unroll
            for (int q = 0; q < QUERIES; q++) {
                auto query = td_vector<float, QUERY_WIDTH>::at(td_global(pass.queries[q].elements) +
                                                               column + first);
#pragma unroll
                for (int i = 0; i < QUERY_WIDTH * ROWS; i++) {
                    float &sum = at[q][i % ROWS];
                    sum = td_add_term<TERM>(sum, widen(rows[i % ROWS][first + i / ROWS]),
                                            query[i / ROWS]);
                }
            }
        }
    }

    /* Adds up the team's sums. Each of the first ROWS members then writes one row's results. */
    TD_DEVICE void write(const td_pass &pass, int64_t first_row, int member)
    {
#pragma unroll
        for (int q = 0; q < QUERIES; q++) {
            float own = 0;
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
#pragma unroll
                for (int bit = 1; bit < TEAM; bit *= 2)
                    at[q][r] += __shfl_xor_sync(TD_ALL_LANES, at[q][r], bit);
                own = r == member ? at[q][r] : own;
            }
            const td_pass_query &query = pass.queries[q];
            if (q < pass.query_count && member < ROWS && first_row + member < pass.table.rows)
                td_global(query.out)[(first_row + member) * query.out_step] = own;
        }
    }
};

template <td_term TERM, typename Element, auto widen, int QUERIES>
__global__ void __launch_bounds__(THREADS)
    pass_kernel(const __grid_constant__ td_pass pass, int64_t first_block)
{
    using own_sums = sums<TERM, Element, widen, QUERIES>;

    /* Memory is quicker for neighbouring cache lines, but more queries need those registers. */
    constexpr int LINE = TEAM * own_sums::WIDTH, LINES = QUERIES == 1 ? 2 : 1;
    const td_matrices &table = pass.table;
    int64_t first_row = td_thread_number(first_block) / TEAM * ROWS;
    int member = (int)(threadIdx.x % TEAM);
    const Element *rows[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        rows[r] = static_cast<const Element *>(td_global(table.data)) +
                  td_lesser(first_row + r, table.rows - 1) * table.row_step;

    own_sums own;
#pragma unroll 1
    for (int first = member * own_sums::WIDTH; first < (int)table.columns; first += LINES * LINE) {
        typename own_sums::vector loaded[LINES][ROWS];
#pragma unroll
        for (int i = 0; i < LINES * ROWS; i++) {
            int line = i % LINES, column = first + line * LINE;
            if (column < (int)table.columns)
                loaded[line][i / LINES] = own_sums::vector::at(rows[i / LINES] + column);
        }
#pragma unroll
        for (int line = 0; line < LINES && first + line * LINE < (int)table.columns; line++)
            own.add(pass, loaded[line], first + line * LINE);
    }
    own.write(pass, first_row, member);
}

using kernel = void (*)(td_pass, int64_t);

template <td_term TERM, int QUERIES> kernel kernel_for_dtype(td_dtype dtype)
{
    switch (dtype) {
    case TD_UINT8: return pass_kernel<TERM, uint8_t, widen_byte<0, uint8_t>, QUERIES>;
    case TD_INT8: return pass_kernel<TERM, int8_t, widen_byte<128, int8_t>, QUERIES>;
    case TD_FLOAT16: return pass_kernel<TERM, uint16_t, td_to_f32_f16, QUERIES>;
    case TD_BFLOAT16: return pass_kernel<TERM, uint16_t, td_to_f32_bf16, QUERIES>;
    case TD_FLOAT32: return pass_kernel<TERM, float, td_to_f32_f32, QUERIES>;
    default: return nullptr;
    }
}

template <td_term TERM> kernel kernel_for(td_dtype dtype, int query_count)
{
    return query_count == 1   ? kernel_for_dtype<TERM, 1>(dtype)
           : query_count <= 4 ? kernel_for_dtype<TERM, 4>(dtype)
                              : kernel_for_dtype<TERM, TD_MOST_QUERIES>(dtype);
}

} // namespace

bool td_suits_pass(const td_matrices &table)
{
    uintptr_t size = (uintptr_t)td_dtype_size(table.dtype);
    uintptr_t addresses =
        (uintptr_t)table.data | (uintptr_t)(table.columns | table.row_step) * size;
    return kernel_for<TD_TERM_PRODUCT>(table.dtype, 1) && table.count == 1 &&
           table.rows >= FEWEST_ROWS && table.columns <= LONGEST_ROW && table.column_step == 1 &&
           addresses % TD_VECTOR_BYTES == 0;
}

td_status td_run_pass(td_stream stream, const td_pass &pass)
{
    td_pass padded = pass;
    for (int q = pass.query_count; q < TD_MOST_QUERIES; q++)
        padded.queries[q] = pass.queries[0];
    const td_matrices &table = pass.table;
    kernel chosen = (pass.term == TD_TERM_PRODUCT
                         ? kernel_for<TD_TERM_PRODUCT>
                         : kernel_for<TD_TERM_SQUARED_DIFFERENCE>)(table.dtype, pass.query_count);
    return td_launch(
        stream, chosen,
        {td_ceil_div(table.rows, ROWS) * TEAM, td_ceil_div(table.columns * ROWS, TEAM), THREADS},
        padded);
}
