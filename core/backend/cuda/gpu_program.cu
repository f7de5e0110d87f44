#include "core/backend/cuda/gpu_program.cuh"

#include "core/backend/cuda/expression.cuh"
#include "core/backend/cuda/layouts.cuh"

#include <utility>

namespace
{

bool is_narrow_integer(td_dtype dtype)
{
    return td_dtype_size(dtype) < 4 && !td_dtype_is_float(dtype);
}

/* The dtype in which `dtype` is computed. */
td_dtype stand_in_for(td_dtype dtype)
{
    return is_narrow_integer(dtype) ? TD_INT32 : dtype;
}

/* Whether `fn`, computed in int32, may overflow a narrower integer. */
bool may_overflow(td_fn fn)
{
    return fn >= TD_FN_ADD && fn <= TD_FN_ABS;
}

bool is_commutative(td_fn fn)
{
    return fn == TD_FN_ADD || fn == TD_FN_MUL || fn == TD_FN_AND || fn == TD_FN_OR;
}

/* A value is identified by the index of the instruction that computes it. */
class translator
{
  public:
    translator(const td_expression *input, td_gpu_program *out) : expression(input), program(out)
    {
        int made_by[TD_MAX_REGISTERS] = {};
        for (int i = 0; i < expression->instruction_count; i++) {
            const td_instruction &instruction = expression->instructions[i];
            for (int o = 0; o < td_operand_count(instruction.fn); o++) {
                operands[i][o] = made_by[instruction.operands[o]];
                last_use[operands[i][o]] = i;
            }
            made_by[instruction.result] = i;
        }
    }

    void translate(td_dtype dtype)
    {
        for (current = 0; current < expression->instruction_count; current++)
            translate_current();
        hold(current - 1);
        cast(td_expression_dtype(expression), dtype);
    }

  private:
    static constexpr int NOTHING = -1;

    const td_expression *expression;
    td_gpu_program *program;
    int operands[TD_MAX_INSTRUCTIONS][3] = {};
    int last_use[TD_MAX_INSTRUCTIONS] = {};
    td_operand homes[TD_MAX_INSTRUCTIONS] = {}; /* TD_FROM_NOWHERE if it is only held */
    int current = 0;
    int held = NOTHING;

    td_gpu_instruction &emit(td_action action, td_operand operand = {})
    {
        return program->instructions[program->instruction_count++] = {action, operand, 0,
                                                                      0,      0,       TD_NO_SLOT};
    }

    td_operand find(int value) const
    {
        return value == held ? td_operand{TD_FROM_HELD, 0} : homes[value];
    }

    uint8_t free_slot() const
    {
        uint32_t busy = 0;
        for (int value = 0; value < current; value++) {
            if (homes[value].origin == TD_FROM_SLOT && last_use[value] >= current)
                busy |= 1U << homes[value].number;
        }
        return (uint8_t)__builtin_ctz(~busy);
    }

    /* Makes the last instruction save the held value to a slot, unless it already has a home. */
    void keep_held()
    {
        if (homes[held].origin != TD_FROM_NOWHERE)
            return;
        if (program->instructions[program->instruction_count - 1].slot != TD_NO_SLOT)
            emit(TD_ACTION_TAKE, find(held)); /* a no-op cast left no instruction to save with */
        uint8_t slot = free_slot();
        program->instructions[program->instruction_count - 1].slot = slot;
        program->slot_count = (int)td_max(program->slot_count, slot + 1);
        homes[held] = {TD_FROM_SLOT, slot};
    }

    void hold(int value)
    {
        if (value != held)
            emit(TD_ACTION_TAKE, homes[value]);
        held = value;
    }

    td_gpu_instruction &combine(td_action action, int left, int right)
    {
        if (right != NOTHING && right == held && left != held)
            keep_held();
        hold(left);
        return emit(action, right == NOTHING ? td_operand{} : find(right));
    }

    static void set_function(td_gpu_instruction &emitted, td_fn fn, td_dtype dtype, td_dtype result)
    {
        emitted.fn = (uint8_t)fn;
        emitted.dtype = (uint8_t)dtype;
        emitted.result_dtype = (uint8_t)result;
    }

    void cast(td_dtype from, td_dtype to)
    {
        if (from != to && td_dtype_is_half(from)) {
            set_function(emit(TD_ACTION_APPLY), TD_FN_CAST, from, TD_FLOAT32);
            from = TD_FLOAT32;
        }
        if (from != to && stand_in_for(from) != to)
            set_function(emit(TD_ACTION_APPLY), TD_FN_CAST, stand_in_for(from), to);
    }

    void apply(const td_instruction &instruction)
    {
        td_fn fn = instruction.fn;
        int left = operands[current][0];
        int right = td_operand_count(fn) == 2 ? operands[current][1] : NOTHING;
        if (is_commutative(fn) && right == held)
            std::swap(left, right);
        td_dtype dtype = fn == TD_FN_UNKEY ? instruction.dtype : instruction.operand_dtype;
        td_gpu_instruction &emitted = combine(TD_ACTION_APPLY, left, right);
        set_function(emitted, fn, stand_in_for(dtype), instruction.dtype);
        if (is_narrow_integer(dtype) && may_overflow(fn))
            cast(TD_INT32, dtype);
    }

    td_operand home_of_leaf(const td_instruction &leaf)
    {
        if (leaf.fn == TD_FN_LOAD)
            return {TD_FROM_SOURCE, leaf.operands[0]};
        if (leaf.fn == TD_FN_IOTA)
            return {TD_FROM_POSITION, 0};
        int shift = td_sign_shift_of(leaf.dtype);
        program->constants[current] =
            shift ? (uint32_t)((int32_t)((uint32_t)leaf.constant << shift) >> shift)
                  : leaf.constant;
        return {TD_FROM_CONSTANT, (uint8_t)current};
    }

    void translate_current()
    {
        const td_instruction &instruction = expression->instructions[current];
        const int *inputs = operands[current];
        if (td_operand_count(instruction.fn) == 0) {
            homes[current] = home_of_leaf(instruction);
            return;
        }
        if (held != NOTHING && last_use[held] > current)
            keep_held();
        if (instruction.fn == TD_FN_CAST) {
            hold(inputs[0]);
            cast(instruction.operand_dtype, instruction.dtype);
        } else if (instruction.fn == TD_FN_WHERE) {
            emit(TD_ACTION_TEST, find(inputs[0]));
            combine(TD_ACTION_CHOOSE, inputs[1], inputs[2]);
        } else {
            apply(instruction);
        }
        held = current;
    }
};

} // namespace

void td_translate(const td_expression *expression, td_dtype dtype, td_gpu_program *program)
{
    program->wide = td_is_wide(expression) || td_dtype_size(dtype) == 8;
    program->slot_count = program->instruction_count = 0;
    program->source_count = expression->source_count;
    for (int s = 0; s < expression->source_count; s++)
        program->sources[s] = td_access_to(expression->sources[s]);
    translator(expression, program).translate(dtype);
}

static size_t slot_bytes_of(const td_gpu_program &program)
{
    return (size_t)program.slot_count * sizeof(td_words<uint32_t>);
}

/* Fusion counts 2.5 instructions or more for a slot, so there are at most 22: a warp's fit. */
int td_block_for(const td_gpu_program &program)
{
    const size_t most_shared_bytes = 44 << 10; /* of 48 KiB; kernels also have static arrays */
    int block = TD_INTERPRETER_BLOCK;
    while (block * slot_bytes_of(program) > most_shared_bytes)
        block /= 2;
    return block;
}

size_t td_shared_bytes_for(const td_gpu_program &program)
{
    return td_block_for(program) * slot_bytes_of(program);
}
