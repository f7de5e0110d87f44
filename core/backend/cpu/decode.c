/*
 * Prepares an interpreter: chooses how to read each source, joins runs of float arithmetic into
 * chains, and gives a block to each value that needs one.
 */
#include "core/backend/cpu/interpreter.h"

#include <string.h>

enum { NONE = -1 };

typedef struct value_facts {
    uint8_t operands[3]; /* as values, not registers */
    int last_use;
    int uses;
    bool needs_elements; /* a map kernel or the caller reads it, so it must fill a block */
    bool is_uniform;
    bool is_widened; /* it is left to the chains that use it to convert its operand */
    int block;       /* that it holds until its last use; or NONE */
} value_facts;

typedef struct expression_decoder {
    td_interpreter *interpreter;
    const td_instruction *instructions;
    value_facts facts[TD_CPU_MOST_INSTRUCTIONS];
    uint64_t busy_blocks;

    /* The open chain: its first link, and the value in its registers; or NONE. */
    td_chain_link *first_link, *next_link;
    td_dtype chain_dtype;
    int held;
    int last_linked;
} expression_decoder;

/* What the instructions need. */

/* Whether a chain of `wide` can convert from and to `narrow`. */
static bool is_half_of(td_dtype narrow, td_dtype wide)
{
    return (narrow == TD_FLOAT32 && wide == TD_FLOAT64) ||
           (narrow == TD_FLOAT16 && wide == TD_FLOAT32);
}

/* The action that applies the instruction to a chain's first operand; or NONE. */
static int action_of(const td_instruction *instruction)
{
    if (instruction->fn == TD_FN_CAST && is_half_of(instruction->dtype, instruction->operand_dtype))
        return TD_LINK_STORE;
    if (instruction->dtype != TD_FLOAT32 && instruction->dtype != TD_FLOAT64)
        return NONE;
    switch (instruction->fn) {
    case TD_FN_ADD: return TD_LINK_ADD;
    case TD_FN_SUB: return TD_LINK_SUB;
    case TD_FN_MUL: return TD_LINK_MUL;
    case TD_FN_DIV: return TD_LINK_DIV;
    case TD_FN_SQRT: return TD_LINK_SQRT;
    case TD_FN_NEG: return TD_LINK_NEG;
    case TD_FN_ABS: return TD_LINK_ABS;
    default: return NONE;
    }
}

static void find_uses(expression_decoder *decoder, int count)
{
    uint8_t in_register[TD_MAX_REGISTERS] = {0};
    for (int i = 0; i < count; i++) {
        const td_instruction *instruction = &decoder->instructions[i];
        value_facts *facts = &decoder->facts[i];
        *facts = (value_facts){.block = NONE};
        for (int o = 0; o < td_operand_count(instruction->fn); o++) {
            facts->operands[o] = in_register[instruction->operands[o]];
            value_facts *operand = &decoder->facts[facts->operands[o]];
            operand->uses += operand->last_use != i;
            operand->last_use = i;
            operand->needs_elements |= action_of(instruction) == NONE;
        }
        in_register[instruction->result] = (uint8_t)i;
    }
}

static void *take_block(expression_decoder *decoder, int value)
{
    int block = __builtin_ctzll(~decoder->busy_blocks);
    decoder->busy_blocks |= UINT64_C(1) << block;
    decoder->facts[value].block = block;
    return decoder->interpreter->values[value] = decoder->interpreter->blocks[block];
}

/*
 * A block that is filled once must be one that no earlier operation writes, so these are taken from
 * the far end. The last of all is where the pieces of a result are joined.
 */
static void *keep_block(expression_decoder *decoder, int value)
{
    int block = 63 - __builtin_clzll(~decoder->busy_blocks &
                                     ((UINT64_C(1) << TD_CPU_MOST_INSTRUCTIONS) - 1));
    decoder->busy_blocks |= UINT64_C(1) << block;
    return decoder->interpreter->values[value] = decoder->interpreter->blocks[block];
}

static void free_blocks(expression_decoder *decoder, int last_run)
{
    for (value_facts *facts = decoder->facts; facts <= &decoder->facts[last_run]; facts++) {
        if (facts->block != NONE && facts->last_use <= last_run) {
            decoder->busy_blocks &= ~(UINT64_C(1) << facts->block);
            facts->block = NONE;
        }
    }
}

static td_operation *add_operation(expression_decoder *decoder, td_operation_kind kind, int value)
{
    td_interpreter *interpreter = decoder->interpreter;
    td_operation *operation = &interpreter->operations[interpreter->operation_count++];
    *operation = (td_operation){kind, &decoder->instructions[value], (uint8_t)value};
    return operation;
}

/* Chains. */

static void add_link(expression_decoder *decoder, td_link_action action, int value)
{
    const value_facts *facts = &decoder->facts[value];
    bool is_narrow = action == TD_LINK_STORE
                         ? decoder->instructions[value].dtype != decoder->chain_dtype
                         : facts->is_widened;
    td_operand_form form = action > TD_LINK_STORE ? TD_VARYING
                           : is_narrow            ? TD_NARROW
                           : facts->is_uniform    ? TD_UNIFORM
                                                  : TD_VARYING;
    *decoder->next_link++ = (td_chain_link){
        TD_LINK_CODE(action, form), facts->is_widened ? facts->operands[0] : (uint8_t)value};
}

/* Stores the held value, unless `user` is the only instruction that needs it. */
static void let_go(expression_decoder *decoder, int user)
{
    int held = decoder->held;
    if (held == NONE || (decoder->facts[held].uses == 1 && decoder->facts[held].last_use == user))
        return;
    take_block(decoder, held);
    add_link(decoder, TD_LINK_STORE, held);
}

static void close_chain(expression_decoder *decoder)
{
    let_go(decoder, NONE);
    if (decoder->next_link == decoder->first_link)
        return;
    decoder->next_link[-1].is_last = true;
    td_operation *operation = add_operation(decoder, TD_CHAIN, decoder->last_linked);
    operation->chain = decoder->interpreter->kernels->chain[decoder->chain_dtype];
    operation->links = decoder->first_link;
    decoder->first_link = decoder->next_link;
    decoder->held = NONE;
    free_blocks(decoder, decoder->last_linked);
}

static void decode_arithmetic(expression_decoder *decoder, int value)
{
    const td_instruction *instruction = &decoder->instructions[value];
    td_link_action action = (td_link_action)action_of(instruction);
    bool is_binary = action < TD_LINK_STORE;
    int first = decoder->facts[value].operands[0],
        second = decoder->facts[value].operands[is_binary];
    if (instruction->operand_dtype != decoder->chain_dtype)
        close_chain(decoder);
    decoder->chain_dtype = instruction->operand_dtype;
    decoder->last_linked = value;

    bool is_twice = is_binary && first == second, is_square = is_twice && action == TD_LINK_MUL;
    bool holds_one = decoder->held == first || decoder->held == second;
    let_go(decoder, holds_one && is_twice == is_square ? value : NONE);
    if (!holds_one)
        add_link(decoder, TD_LINK_SET, decoder->held = first);
    if (action == TD_LINK_STORE) {
        take_block(decoder, value);
        add_link(decoder, action, value);
    } else if (decoder->held == first) {
        add_link(decoder, is_square ? TD_LINK_SQUARE : action, second);
    } else {
        add_link(decoder,
                 action == TD_LINK_SUB   ? TD_LINK_SUB_FROM
                 : action == TD_LINK_DIV ? TD_LINK_DIV_INTO
                                         : action,
                 first);
    }
    decoder->held = action == TD_LINK_STORE ? NONE : value;
}

/* The other instructions. Loads have no operands, so they go ahead of the open chain. */

static void fill(const expression_decoder *decoder, int value, const void *from, int64_t step,
                 td_extent extent)
{
    const td_interpreter *interpreter = decoder->interpreter;
    interpreter->kernels->move[decoder->instructions[value].dtype].copy(
        interpreter->values[value], (td_steps){extent.columns, 1}, from, (td_steps){0, step},
        extent);
}

static int64_t longest_read(const td_interpreter *interpreter)
{
    return td_min(interpreter->block, interpreter->expression->count);
}

static void decode_uniform(expression_decoder *decoder, int value, const void *element)
{
    decoder->facts[value].is_uniform = !decoder->facts[value].needs_elements;
    decoder->interpreter->values[value] = (void *)element;
    if (decoder->facts[value].is_uniform)
        return;
    keep_block(decoder, value);
    fill(decoder, value, element, 0, (td_extent){1, longest_read(decoder->interpreter)});
}

/* The processor prefetches a gathered row by itself only if that is longer still. */
static bool is_read_in_place(const td_source *source)
{
    const td_layout *layout = &source->view.layout;
    int last = layout->shape.rank - 1;
    int64_t length = layout->shape.dims[last], stride = layout->strides[last];
    if (source->offsets.data)
        return stride == 1 && source->offsets.layout.strides[last] == 0 &&
               length * td_dtype_size(source->view.dtype) > 2 * TD_STRIP_BYTES;
    return (stride == 0 || stride == 1) && (last == 0 || length >= TD_SHORTEST_ROW_IN_PLACE);
}

static void decode_load(expression_decoder *decoder, int value)
{
    td_interpreter *interpreter = decoder->interpreter;
    const td_source *source =
        &interpreter->expression->sources[decoder->instructions[value].operands[0]];
    const td_layout *layout = &source->view.layout;
    int last = layout->shape.rank - 1;
    int64_t length = layout->shape.dims[last], stride = layout->strides[last];
    const void *start = td_element_at(source->view.data, source->view.dtype, layout->offset);
    if (!source->offsets.data && last == 0 && stride == 0) {
        decode_uniform(decoder, value, start);
        return;
    }

    td_operation *operation = add_operation(decoder, TD_COLLECT, value);
    operation->source = source;
    operation->step = td_dtype_size(source->view.dtype);
    if (is_read_in_place(source)) {
        bool spreads = stride == 0 && decoder->facts[value].needs_elements;
        operation->kind = spreads ? TD_SPREAD : TD_POINT;
        operation->block = spreads ? keep_block(decoder, value) : NULL;
        operation->step *= stride;
        decoder->facts[value].is_uniform = stride == 0 && !spreads;
        if (last == 0 && !source->offsets.data) {
            operation->row = start;
            operation->row_end = length;
        } else {
            interpreter->rows[interpreter->row_count++] = operation;
        }
    } else if (!source->offsets.data && last == 1 && layout->strides[0] == 0 &&
               length < TD_SHORTEST_ROW_IN_PLACE) {
        operation->kind = TD_ROTATE;
        operation->block = keep_block(decoder, value);
        operation->row_end = length;
        int64_t rows = (longest_read(interpreter) + length - 1) / length;
        fill(decoder, value, start, stride, (td_extent){rows + 1, length});
    } else {
        operation->block = take_block(decoder, value);
    }
}

static void decode_instruction(expression_decoder *decoder, int value)
{
    const td_instruction *instruction = &decoder->instructions[value];
    const td_kernels *kernels = decoder->interpreter->kernels;
    value_facts *facts = &decoder->facts[value], *first = &decoder->facts[facts->operands[0]];
    if (instruction->fn == TD_FN_CONSTANT) {
        decode_uniform(decoder, value, &instruction->constant);
    } else if (instruction->fn == TD_FN_LOAD) {
        decode_load(decoder, value);
    } else if (action_of(instruction) != NONE) {
        decode_arithmetic(decoder, value);
    } else if (instruction->fn == TD_FN_CAST &&
               is_half_of(instruction->operand_dtype, instruction->dtype) &&
               !facts->needs_elements) {
        facts->is_widened = true;
        first->last_use = (int)td_max(first->last_use, facts->last_use);
    } else {
        close_chain(decoder);
        td_operation *operation =
            add_operation(decoder, instruction->fn == TD_FN_IOTA ? TD_NUMBER : TD_APPLY, value);
        memcpy(operation->operands, facts->operands, sizeof facts->operands);
        operation->kernel = instruction->fn == TD_FN_CAST
                                ? kernels->cast[instruction->operand_dtype][instruction->dtype]
                                : kernels->map[instruction->fn][instruction->operand_dtype];
        take_block(decoder, value);
        free_blocks(decoder, value);
    }
}

/* The interpreter. */

static void choose_strips(td_interpreter *interpreter)
{
    const td_expression *expression = interpreter->expression;
    int64_t widest = 1;
    for (int i = 0; i < expression->instruction_count; i++)
        widest = td_max(widest, td_dtype_size(expression->instructions[i].dtype));
    interpreter->block = interpreter->strip = TD_BLOCK_BYTES / widest;
    interpreter->stream_bits = 0;

    int streams = 0;
    for (int s = 0; s < expression->source_count; s++) {
        const td_source *source = &expression->sources[s];
        const td_layout *layout = &source->view.layout;
        int64_t size = td_dtype_size(source->view.dtype);
        if (source->view.is_uncached && layout->strides[layout->shape.rank - 1] == 1) {
            interpreter->strip = td_min(interpreter->strip, TD_STRIP_BYTES / size);
            streams += !source->offsets.data || is_read_in_place(source);
        }
    }
    if (streams > 0)
        interpreter->stream_bits = td_max(TD_STREAM_BITS + 1 - streams, 0);
}

static void decode(td_interpreter *interpreter, const td_kernels *kernels,
                   const td_expression *expression, bool skips_last)
{
    interpreter->kernels = kernels;
    interpreter->expression = expression;
    interpreter->operation_count = interpreter->row_count = 0;
    memset(interpreter->values, 0, sizeof interpreter->values);
    choose_strips(interpreter);

    expression_decoder decoder;
    decoder.interpreter = interpreter;
    decoder.instructions = expression->instructions;
    decoder.busy_blocks = 0;
    decoder.first_link = decoder.next_link = interpreter->links;
    decoder.chain_dtype = TD_FLOAT32;
    decoder.held = NONE;
    int last = expression->instruction_count - 1;
    find_uses(&decoder, last + 1);
    int result = skips_last ? decoder.facts[last].operands[0] : last;
    decoder.facts[result].needs_elements = true;
    decoder.facts[result].last_use = TD_CPU_MOST_INSTRUCTIONS;
    for (int i = 0; i <= last - skips_last; i++)
        decode_instruction(&decoder, i);
    close_chain(&decoder);

    td_fn fn = expression->instructions[result].fn;
    interpreter->result = result;
    interpreter->dtype = expression->instructions[result].dtype;
    interpreter->computes_result = fn != TD_FN_CONSTANT && fn != TD_FN_LOAD;
}

void td_interpreter_init(td_interpreter *interpreter, const td_kernels *kernels,
                         const td_expression *expression)
{
    decode(interpreter, kernels, expression, false);
}

void td_interpreter_init_before_last(td_interpreter *interpreter, const td_kernels *kernels,
                                     const td_expression *expression)
{
    decode(interpreter, kernels, expression, true);
}
