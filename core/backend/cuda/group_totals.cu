/*
 * The routine TD_ROUTINE_GROUP_TOTALS. A block adds a run of rows to a table of its own in shared
 * memory, and the tables are then summed. For sums, a block is one warp, whose lanes take turns
 * where their rows share a group. So no order depends on timing.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/launch.cuh"

namespace
{

constexpr int COUNTING_BLOCK = 256, COUNTS_IN_FLIGHT = 8, STEPS_IN_FLIGHT = 16;
constexpr int64_t LONGEST_RUN = td_greater<int64_t>(TD_MOST_QUEUED_WORK >> 16, 1024);
constexpr int64_t ROW_COST = 16; /* in passes over an element, if all rows share one group */

struct group_work {
    const void *index;
    int64_t row_count;
    int group_count;
    int64_t run_length;
    void *tables; /* [run][group][column] */

    /* For sums. A block takes one strip of columns, 32 >> column_bits rows at a time. */
    const void *rows;
    int64_t width, row_step, column_step;
    int column_bits;
    int group_bits;
    td_radix strips;

    template <typename Index> TD_DEVICE int group_of(int64_t row) const
    {
        auto given = (int)static_cast<const Index *>(td_global(index))[row];
        return given < 0 ? given + group_count : given;
    }
};

template <typename Index>
__global__ void __launch_bounds__(COUNTING_BLOCK)
    count_kernel(const __grid_constant__ group_work work, int64_t first_block)
{
    auto *table = td_shared<unsigned>();
    for (int group = (int)threadIdx.x; group < work.group_count; group += COUNTING_BLOCK)
        table[group] = 0;
    __syncthreads();

    int64_t start = (first_block + blockIdx.x) * work.run_length;
    int64_t end = td_lesser(start + work.run_length, work.row_count);
    for (int64_t row = start + threadIdx.x; row < end; row += COUNTS_IN_FLIGHT * COUNTING_BLOCK) {
        int groups[COUNTS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < COUNTS_IN_FLIGHT; i++)
            groups[i] = work.group_of<Index>(td_lesser(row + i * COUNTING_BLOCK, end - 1));
#pragma unroll
        for (int i = 0; i < COUNTS_IN_FLIGHT; i++) {
            if (row + i * COUNTING_BLOCK < end)
                atomicAdd(&table[groups[i]], 1U);
        }
    }
    __syncthreads();

    auto *out = static_cast<unsigned *>(td_global(work.tables));
    for (int group = (int)threadIdx.x; group < work.group_count; group += COUNTING_BLOCK)
        out[(first_block + blockIdx.x) * work.group_count + group] = table[group];
}

/* For each step, finds the lower lanes that have this lane's column and group. */
TD_DEVICE void find_rivals(const group_work &work, const int (&groups)[STEPS_IN_FLIGHT],
                           unsigned (&rivals)[STEPS_IN_FLIGHT])
{
    unsigned same_column = 0;
    for (int lane = td_lane(); (lane -= 1 << work.column_bits) >= 0;)
        same_column |= 1U << lane;
#pragma unroll
    for (unsigned &lanes : rivals)
        lanes = same_column;
#pragma unroll 1
    for (int bit = 0; bit < work.group_bits; bit++) {
#pragma unroll
        for (int i = 0; i < STEPS_IN_FLIGHT; i++) {
            bool is_set = groups[i] & 1 << bit;
            rivals[i] &= __ballot_sync(TD_ALL_LANES, is_set) ^ (is_set ? 0 : TD_ALL_LANES);
        }
    }
}

/* Lanes add in the order of their `turn`. One whose turn is negative adds nothing. */
TD_DEVICE void add_in_turn(double *sum, double term, int turn)
{
    do {
        if (turn-- == 0)
            *sum += term;
        __syncwarp();
    } while (__ballot_sync(TD_ALL_LANES, turn >= 0));
}

template <typename Index, typename Real>
__global__ void __launch_bounds__(TD_WARP)
    sum_kernel(const __grid_constant__ group_work work, int64_t first_block)
{
    int64_t run = first_block + blockIdx.x;
    int64_t first_column = work.strips.split(&run) << work.column_bits;
    int pitch = (int)td_lesser<int64_t>(work.width - first_column, 1 << work.column_bits);
    int column = td_lane() & ((1 << work.column_bits) - 1), in_step = TD_WARP >> work.column_bits;
    auto *table = td_shared<double>();
    for (int i = td_lane(); i < work.group_count * pitch; i += TD_WARP)
        table[i] = 0;
    __syncwarp();

    const Real *terms = static_cast<const Real *>(td_global(work.rows)) +
                        (first_column + td_lesser(column, pitch - 1)) * work.column_step;
    int64_t start = run * work.run_length;
    int length = (int)td_lesser(work.run_length, work.row_count - start);
    for (int done = 0; done < length; done += STEPS_IN_FLIGHT * in_step) {
        int first = done + (td_lane() >> work.column_bits), groups[STEPS_IN_FLIGHT];
        Real loaded[STEPS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < STEPS_IN_FLIGHT; i++) {
            int64_t row = start + td_lesser(first + i * in_step, length - 1);
            groups[i] = work.group_of<Index>(row);
            loaded[i] = terms[row * work.row_step];
        }
        unsigned rivals[STEPS_IN_FLIGHT];
        find_rivals(work, groups, rivals);
#pragma unroll
        for (int i = 0; i < STEPS_IN_FLIGHT; i++)
            add_in_turn(table + groups[i] * pitch + column, loaded[i],
                        column < pitch && first + i * in_step < length ? __popc(rivals[i]) : -1);
    }

    auto *out = static_cast<double *>(td_global(work.tables)) + first_column + column;
    for (int group = td_lane() >> work.column_bits; column < pitch && group < work.group_count;
         group += in_step)
        out[(run * work.group_count + group) * work.width] = table[group * pitch + column];
}

/* Runs are as many as the GPU holds blocks for at once, unless their tables would outweigh them. */
int64_t run_length_for(td_stream stream, const group_work &work, td_launch_grid grid)
{
    int64_t runs = td_max(td_resident_blocks(stream, grid) / work.strips.size, 1);
    int64_t shortest = td_max(2 * work.group_count, 4 * grid.block >> work.column_bits);
    return td_min(td_max(td_ceil_div(work.row_count, runs), shortest), LONGEST_RUN);
}

td_status total_by_runs(td_stream stream, void (*kernel)(group_work, int64_t), group_work work,
                        td_launch_grid grid, td_dtype table_dtype, const td_view *out)
{
    work.run_length = run_length_for(stream, work, grid);
    td_axis runs = {1, td_ceil_div(work.row_count, work.run_length), work.group_count * work.width};
    td_scratch scratch(stream);
    bool is_direct = runs.length == 1 && table_dtype == out->dtype;
    char *tables = td_start_of(*out);
    if (!is_direct)
        TD_TRY(scratch.take(runs.length * runs.inner * td_dtype_size(table_dtype), &tables));
    work.tables = tables;
    grid.threads = runs.length * work.strips.size * grid.block;
    grid.work_each = ROW_COST * td_ceil_div(work.run_length << work.column_bits, grid.block);
    TD_TRY(td_launch(stream, kernel, grid, work));
    if (is_direct)
        return TD_OK;

    td_view all = td_flat_view(tables, table_dtype, runs.length * runs.inner);
    td_expression terms;
    td_expression_of_view(&all, nullptr, &terms);
    return td_cuda_reduce(stream, &terms, TD_REDUCE_SUM, runs, out);
}

template <typename Index>
td_status count_rows(td_stream stream, group_work work, const td_view *out)
{
    work.width = 1;
    work.strips = td_radix(1);
    td_launch_grid grid = {0, 0, COUNTING_BLOCK, (size_t)work.group_count * sizeof(unsigned)};
    return total_by_runs(stream, count_kernel<Index>, work, grid, TD_INT32, out);
}

template <typename Index>
td_status sum_rows(td_stream stream, group_work work, const td_view &rows, const td_view *out)
{
    work.rows = td_start_of(rows);
    work.width = rows.layout.shape.dims[1];
    work.row_step = rows.layout.strides[0];
    work.column_step = rows.layout.strides[1];
    auto table_size = [&] { return work.group_count * td_min(work.width, 1 << work.column_bits); };
    work.column_bits = (int)td_min(td_bits_below(work.width), TD_WARP_BITS);
    while (table_size() > TD_MOST_GROUP_TOTALS)
        work.column_bits--;
    work.group_bits = work.column_bits < TD_WARP_BITS ? td_bits_below(work.group_count) : 0;
    work.strips = td_radix(td_ceil_div(work.width, 1 << work.column_bits));
    return total_by_runs(
        stream, rows.dtype == TD_FLOAT32 ? sum_kernel<Index, float> : sum_kernel<Index, double>,
        work, {0, 0, TD_WARP, (size_t)table_size() * sizeof(double)}, TD_FLOAT64, out);
}

template <typename Index> td_status total(td_stream stream, const td_routine_call *call)
{
    const td_view &index = call->inputs[0], *sizes = &call->outputs[0], *sums = &call->outputs[1];
    group_work work = {td_start_of(index), index.layout.shape.dims[0],
                       (int)call->options.group_count};
    if (td_shape_count(&sizes->layout.shape) > 0)
        TD_TRY(count_rows<Index>(stream, work, sizes));
    if (td_shape_count(&sums->layout.shape) > 0)
        TD_TRY(sum_rows<Index>(stream, work, call->inputs[1], sums));
    return TD_OK;
}

} // namespace

td_status td_cuda_group_totals(td_stream stream, const td_routine_call *call)
{
    return (call->inputs->dtype == TD_INT32 ? total<int32_t> : total<int64_t>)(stream, call);
}
