#include "core/backend/cuda/evaluation.cuh"

#include "core/backend/cuda/expression.cuh"
#include "core/backend/cuda/layouts.cuh"

#include <algorithm>
#include <stdlib.h>

static_assert(td_operands<0>::MOST_CONSTANTS == TD_MAX_INSTRUCTIONS);

namespace
{

/* With room for a position to pass the end by a vector. */
constexpr int64_t MOST_NARROW_ELEMENTS = INT32_MAX - TD_VECTOR_BYTES;

bool has_narrow_offsets(const td_layout &layout)
{
    int64_t reach = 0;
    for (int d = 0; d < layout.shape.rank; d++)
        reach += (layout.shape.dims[d] - 1) * llabs(layout.strides[d]);
    return reach <= MOST_NARROW_ELEMENTS;
}

td_layout_key key_of(const td_source &source, const td_variant &variant, bool *narrow)
{
    const td_layout &layout = source.view.layout;
    bool gathers = source.offsets.data;
    *narrow &=
        has_narrow_offsets(layout) && (!gathers || has_narrow_offsets(source.offsets.layout));
    return {variant.aligned ? td_compiled_form_of(source, variant.width) : TD_FORM_SCATTERED,
            (uint8_t)(td_is_flat(source) ? 0 : layout.shape.rank), gathers};
}

bool are_walked_alike(const td_source &a, const td_source &b)
{
    const td_layout &first = a.view.layout, &second = b.view.layout;
    return !a.offsets.data && !b.offsets.data && td_shape_equal(&first.shape, &second.shape) &&
           std::equal(first.strides, first.strides + first.shape.rank, second.strides);
}

void describe(const td_expression *input, const td_variant &variant, const td_view *out,
              td_kernel_key *key)
{
    memset(key, 0, sizeof *key);
    key->variant = variant;
    key->narrow = input->count <= MOST_NARROW_ELEMENTS;
    key->source_count = (uint8_t)input->source_count;
    for (int s = 0; s < input->source_count; s++) {
        td_layout_key &source = key->sources[s] = key_of(input->sources[s], variant, &key->narrow);
        while (source.walked_as < s &&
               !(source.rank > 0 &&
                 are_walked_alike(input->sources[source.walked_as], input->sources[s])))
            source.walked_as++;
    }
    if (out) {
        td_layout_key layout = key_of({*out}, variant, &key->narrow);
        key->variant.arguments[0] = layout.form;
        key->variant.arguments[1] = layout.rank;
    }

    uint8_t made_by[TD_MAX_REGISTERS] = {};
    key->step_count = (uint8_t)input->instruction_count;
    for (uint8_t i = 0; i < key->step_count; i++) {
        const td_instruction &instruction = input->instructions[i];
        td_step_key &step = key->steps[i];
        step = {(uint8_t)instruction.fn, (uint8_t)instruction.dtype};
        for (int o = 0; o < td_operand_count(instruction.fn); o++)
            step.operands[o] = made_by[instruction.operands[o]];
        if (instruction.fn == TD_FN_LOAD)
            step.operands[0] = instruction.operands[0];
        if (instruction.fn == TD_FN_REDUCE_ROW)
            step.reducer = (uint8_t)instruction.reducer;
        made_by[instruction.result] = i;
    }
}

/* Whether threads read different elements, so that they come from memory and not a cache. */
bool streams(const td_source &source)
{
    return source.offsets.data || !td_repeats(source.view.layout);
}

} // namespace

td_form td_compiled_form_of(const td_source &source, int width)
{
    td_form form = td_form_of(source, width);
    const td_layout &layout = source.view.layout;
    int64_t offsets = layout.offset + (int64_t)((uintptr_t)source.view.data /
                                                (uintptr_t)td_dtype_size(source.view.dtype));
    for (int d = 0; d < layout.shape.rank - 1; d++)
        offsets |= layout.strides[d];

    /* A gather's vectors may be out of line, and a ragged one could then pass its block's end. */
    if (source.offsets.data)
        offsets |= layout.shape.dims[layout.shape.rank - 1];
    bool fits =
        offsets % width == 0 && width * td_dtype_size(source.view.dtype) <= TD_LARGEST_VECTOR_BYTES;
    return width == 1 || (form == TD_FORM_CONTIGUOUS && !fits) ? TD_FORM_SCATTERED : form;
}

int td_widest_vector_for(const td_expression *input, int64_t size)
{
    for (int s = 0; s < input->source_count; s++) {
        if (td_form_of(input->sources[s], 1) != TD_FORM_REPEATED)
            size = td_max(size, td_dtype_size(input->sources[s].view.dtype));
    }
    return (int)(TD_VECTOR_BYTES / size);
}

int td_depth_for(const td_expression *input, int width, int most)
{
    const int64_t bytes_in_flight = 64, most_elements = 32, most_code = 512;
    int64_t bytes = 0;
    for (int s = 0; s < input->source_count; s++)
        bytes += streams(input->sources[s]) ? td_dtype_size(input->sources[s].view.dtype) : 0;
    int64_t elements = td_min(td_min(bytes_in_flight / td_max(bytes, 1), most_elements),
                              most_code / td_cost_of(input));
    int depth = 1;
    while (2 * depth <= most && 2 * depth * width <= elements)
        depth *= 2;
    return depth;
}

td_status td_evaluation::find_compiled(td_stream stream, const td_expression *input,
                                       const td_variant &variant, const td_view *out)
{
    if (!stream.compiles)
        return TD_OK;
    td_kernel_key key;
    describe(input, variant, out, &key);
    td_status status = td_find_kernel(stream, key, input->count, &kernel);
    if (!kernel) /* past the point of no return, or in an undo, the work must still be done */
        return stream.job->irrevocable ? TD_OK : status;

    width = variant.width;
    depth = variant.depth;
    block = variant.block;
    cost = td_cost_of(input);
    operands.row_length = input->row_length;
    for (int i = 0; i < input->instruction_count; i++)
        operands.constants[i] = input->instructions[i].constant;
    for (int s = 0; s < input->source_count; s++)
        operands.sources[s] = td_access_to(input->sources[s]);
    return TD_OK;
}

void td_evaluation::interpret(const td_expression *input, td_dtype dtype)
{
    td_translate(input, dtype, &program);
    width = TD_QUAD;
    depth = program.wide ? td_words<uint64_t>::DEPTH : td_words<uint32_t>::DEPTH;
    block = td_block_for(program);
    cost = td_cost_of(input);
}

td_status td_evaluation::choose(td_stream stream, const td_expression *input,
                                const td_variant &variant)
{
    TD_TRY(find_compiled(stream, input, variant));
    td_dtype dtype = td_expression_dtype(input);
    td_dtype wide = td_dtype_is_float(dtype) ? TD_FLOAT64 : TD_INT64;
    if (!is_compiled())
        interpret(input, td_is_wide(input) ? wide : dtype);
    return TD_OK;
}
