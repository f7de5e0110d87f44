/* The first few ranks of each row: finds the top keys of each segment, then the top of those. */
#include "core/backend/cuda/top.cuh"

#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/kernels/top.cuh"

namespace
{

template <typename Word>
__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 3)
    top_kernel(const __grid_constant__ td_top_work work,
               const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    td_find_top(work, td_gpu_interpreter<Word>{program}, first_block);
}

/* A longer segment has fewer insertions for each key, but there must be warps to fill the GPU. */
int segment_length_for(int64_t keys)
{
    const int64_t shortest = 1024, longest = 16 * shortest, enough_warps = 4096;
    return (int)td_min(td_ceil_div(keys, enough_warps * shortest) * shortest, longest);
}

td_status search(td_stream stream, const td_expression *input, const td_top_work &work)
{
    int width = (int)td_min(td_widest_vector_for(input), 2 * TD_QUAD);
    while (work.rows > 1 && work.length % width != 0)
        width /= 2;
    int64_t length = td_min(work.length, work.segment_length);
    int most = 1 << td_bits_below(td_ceil_div(td_min(length, 16 * TD_WARP), width * TD_WARP));
    td_evaluation keys;
    TD_TRY(keys.choose(stream, input,
                       {TD_ENGINE_TOP, td_expression_dtype(input), width,
                        td_depth_for(input, width, most), TD_INTERPRETER_BLOCK, true}));
    return keys.launch(stream, {top_kernel<uint32_t>, top_kernel<uint64_t>},
                       work.rows * work.segments.size * TD_WARP,
                       td_ceil_div(length, TD_WARP) * work.end, work);
}

td_status find(td_stream stream, const td_expression *keys, const int64_t *positions,
               td_argsort_range range, int64_t *out)
{
    int segment_length = segment_length_for(keys->count);
    td_top_work work = {range.rows,
                        range.length,
                        segment_length,
                        td_radix(td_ceil_div(range.length, segment_length)),
                        positions,
                        (int)range.first,
                        (int)(range.first + range.count),
                        out};
    if (work.segments.size == 1)
        return search(stream, keys, work);

    work.first = 0;
    range.length = work.segments.size * work.end;
    int64_t count = range.rows * range.length;
    td_scratch scratch(stream);
    TD_TRY(scratch.take(count, &work.found_positions));
    TD_TRY(scratch.take(count, &work.found_keys));
    TD_TRY(search(stream, keys, work));
    td_view found_keys = td_flat_view(work.found_keys, TD_INT64, count);
    td_expression found;
    td_expression_of_view(&found_keys, nullptr, &found);
    return find(stream, &found, work.found_positions, range, out);
}

} // namespace

td_status td_rank_top(td_stream stream, const td_expression *keys, td_argsort_range range,
                      int64_t *out)
{
    return find(stream, keys, nullptr, range, out);
}
