/* Maps. */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/evaluation.cuh"
#include "core/backend/cuda/interpreter.cuh"
#include "core/backend/cuda/kernels/map.cuh"
#include "core/backend/cuda/sweep.cuh"
#include "core/backend/cuda/transpose.cuh"

namespace
{

constexpr int BLOCK = 128;

/* Eight threads fill a cache line with one load each, and their short run seldom spans rows. */
constexpr int INTERPRETED_TEAM_BITS = 3;

template <typename Word>
__global__ void __launch_bounds__(TD_INTERPRETER_BLOCK, 5)
    map_kernel(const __grid_constant__ td_map_work work,
               const __grid_constant__ td_gpu_program program, int64_t first_block)
{
    td_quads quads = td_quads_of<Word>(work.span_of(td_thread_number(first_block), TD_QUAD));
    if (quads.present)
        td_store(work.out, quads, td_read<Word>(program, quads));
}

td_status launch(td_stream stream, const td_evaluation &values, const td_map_work &work)
{
    int64_t threads = td_ceil_div(work.count, work.run_length) << work.team_bits;
    return values.launch(stream, {map_kernel<uint32_t>, map_kernel<uint64_t>}, threads,
                         values.width * values.depth, work);
}

/*
 * The widest vectors that every operand can be moved in. Failing that, the widest that most can;
 * or else single elements, so that a warp's are at least neighbours.
 */
int width_for(const td_expression *input, const td_view *out)
{
    auto count_forms = [&](int width, td_form form) {
        int count = td_compiled_form_of({*out}, width) == form;
        for (int s = 0; s < input->source_count; s++)
            count += td_compiled_form_of(input->sources[s], width) == form;
        return count;
    };
    int widest = td_widest_vector_for(input, td_dtype_size(out->dtype));
    for (int width = widest; width > 1; width /= 2) {
        if (count_forms(width, TD_FORM_SCATTERED) == 0)
            return width;
    }
    bool most_can =
        count_forms(widest, TD_FORM_CONTIGUOUS) > count_forms(widest, TD_FORM_SCATTERED);
    return most_can ? widest : 1;
}

td_status map_elements(td_stream stream, const td_expression *input, const td_view *out)
{
    int width = width_for(input, out);
    int depth = td_depth_for(input, width, width == 1 ? 8 : 4);
    td_evaluation values;
    TD_TRY(values.find_compiled(stream, input,
                                {TD_ENGINE_MAP, out->dtype, width, depth, BLOCK, true}, out));
    if (!values.is_compiled())
        values.interpret(input, out->dtype);
    int team_bits = values.is_compiled() ? td_bits_below(values.block) : INTERPRETED_TEAM_BITS;
    return launch(
        stream, values,
        {input->count, values.width * values.depth << team_bits, team_bits, td_access_to({*out})});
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
        rest.sources[s].view = td_flat_view(copy, view.dtype, input->count);
        return map_after_transposing(stream, &rest, out);
    }
    return map_elements(stream, input, out);
}

/* Expressions that reduce rows. */

int writer_of_operand(const td_expression &expression, int user)
{
    int writer = user - 1;
    while (expression.instructions[writer].result != expression.instructions[user].operands[0])
        writer--;
    return writer;
}

/* With no compiled kernel, each reduction is a pass of its own, and its results become a source. */
td_status map_rows_in_passes(td_stream stream, const td_expression *input, const td_view *out)
{
    stream.compiles = false; /* only the whole is worth compiling */
    td_axis axis = {input->count / input->row_length, input->row_length, 1};
    int passes = 0;
    for (int i = 0; i < input->instruction_count; i++)
        passes += input->instructions[i].fn == TD_FN_REDUCE_ROW;
    td_scratch scratch(stream);
    uint64_t *room = nullptr;
    TD_TRY(scratch.take(passes * axis.outer, &room));

    td_expression rest = *input;
    for (int i = 0; i < rest.instruction_count; i++) {
        td_instruction &instruction = rest.instructions[i];
        if (instruction.fn != TD_FN_REDUCE_ROW)
            continue;
        td_expression terms = td_expression_up_to(&rest, writer_of_operand(rest, i));
        td_view totals = td_flat_view(room + --passes * axis.outer, instruction.dtype, axis.outer);
        TD_TRY(td_cuda_reduce(stream, &terms, instruction.reducer, axis, &totals));
        td_layout_append(&totals.layout, axis.length, 0);
        instruction.fn = TD_FN_LOAD;
        instruction.operands[0] = (uint8_t)rest.source_count;
        rest.sources[rest.source_count++] = {totals};
    }
    rest = td_expression_up_to(&rest, rest.instruction_count - 1);
    return map_elements(stream, &rest, out);
}

/* A team holds a row in its registers, each thread the chain that a reduction would give it. */
td_status map_rows(td_stream stream, const td_expression *input, const td_view *out)
{
    int64_t length = input->row_length;
    td_sweep sweep = td_sweep_for_totals({1, length, 1}, TD_QUAD, BLOCK);
    td_variant variant = {TD_ENGINE_MAP,
                          out->dtype,
                          TD_QUAD,
                          (int)sweep.vectors_each,
                          (int)td_max(1 << sweep.chain_bits, BLOCK),
                          length % TD_QUAD == 0,
                          sweep.chain_bits,
                          {0, 0, true}};
    td_evaluation values;
    TD_TRY(values.find_compiled(stream, input, variant, out));
    if (!values.is_compiled())
        return map_rows_in_passes(stream, input, out);
    return launch(stream, values, {input->count, length, sweep.chain_bits, td_access_to({*out})});
}

} // namespace

td_status td_cuda_map(td_stream stream, const td_expression *input, const td_view *out)
{
    if (input->row_length > 0)
        return map_rows(stream, input, out);
    if (is_plain_copy(input, out) && td_is_worth_transposing(input->sources[0]))
        return td_transpose(stream, input->sources[0].view, td_start_of(*out));
    return map_after_transposing(stream, input, out);
}

td_status td_pack(td_stream stream, const td_view &from, td_dtype dtype, void *to)
{
    td_expression elements;
    td_expression_of_view(&from, nullptr, &elements);
    td_view out = td_flat_view(to, dtype, elements.count);
    return td_cuda_map(stream, &elements, &out);
}
