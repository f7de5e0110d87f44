/* Maps. */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/kernels/map.cuh"
#include "core/backend/cuda/transpose.cuh"

namespace
{

/* Eight threads fill a cache line with one load each, and their short run seldom spans rows. */
constexpr int TEAM_BITS = 3;

template <typename Word>
__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 5)
    map_kernel(const __grid_constant__ td_map_work work,
               const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    td_quads quads = td_quads_of<Word>(work.span_of(td_thread_number(first_block), TD_QUAD));
    if (quads.present)
        td_store(work.out, quads, td_read<Word>(program, quads));
}

td_status map_elements(td_stream stream, const td_expression *input, const td_view *out)
{
    td_evaluation values;
    values.interpret(input, out->dtype);
    int elements_each = values.width * values.depth;
    td_map_work work = {input->count, elements_each << TEAM_BITS, TEAM_BITS, td_access_to({*out})};
    return values.launch(stream, {map_kernel<uint32_t>, map_kernel<uint64_t>},
                         td_ceil_div(work.count, work.run_length) << TEAM_BITS, elements_each,
                         work);
}

/* Transposed sources. */

bool is_plain_copy(const td_expression *input, const td_view *out)
{
    return input->instruction_count == 1 && input->source_count == 1 &&
           td_expression_dtype(input) == out->dtype && td_layout_is_row_major(&out->layout);
}

/* Copies a transposed source first, unless it is small or broadcast, or memory is short. */
td_status map_after_transposing(td_stream stream, const td_expression *input, const td_view *out)
{
    const int64_t fewest_uncached = TD_MOST_QUEUED_WORK >> 14;
    for (int s = 0; s < input->source_count && input->count >= fewest_uncached; s++) {
        const td_view &view = input->sources[s].view;
        td_scratch scratch(stream);
        char *copy = nullptr;
        if (!td_is_worth_transposing(input->sources[s]) || td_repeats(view.layout) ||
            scratch.take(input->count * td_dtype_size(view.dtype), &copy) != TD_OK)
            continue;
        TD_TRY(td_transpose(stream, view, copy));
        td_expression rest = *input;
        rest.sources[s].view = td_run_of(copy, view.dtype, input->count);
        return map_after_transposing(stream, &rest, out);
    }
    return map_elements(stream, input, out);
}

} // namespace

td_status td_cuda_map(td_stream stream, const td_expression *input, const td_view *out)
{
    if (is_plain_copy(input, out) && td_is_worth_transposing(input->sources[0]))
        return td_transpose(stream, input->sources[0].view, td_start_of(*out));
    return map_after_transposing(stream, input, out);
}

td_status td_pack(td_stream stream, const td_view &from, td_dtype dtype, void *to)
{
    td_expression elements = td_expression_of(from);
    td_view out = td_run_of(to, dtype, elements.count);
    return td_cuda_map(stream, &elements, &out);
}
