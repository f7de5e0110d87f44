#include "core/backend/cuda/expression.cuh"

td_expression td_expression_up_to(const td_expression *whole, int last)
{
    bool needed[TD_MAX_INSTRUCTIONS] = {}, awaited[TD_MAX_REGISTERS] = {};
    awaited[whole->instructions[last].result] = true;
    for (int i = last; i >= 0; i--) {
        const td_instruction &instruction = whole->instructions[i];
        needed[i] = awaited[instruction.result];
        awaited[instruction.result] = false;
        for (int o = 0; needed[i] && o < td_operand_count(instruction.fn); o++)
            awaited[instruction.operands[o]] = true;
    }

    td_expression part = {whole->count, 0, 0, whole->register_count};
    for (int i = 0; i <= last; i++) {
        td_instruction instruction = whole->instructions[i];
        if (!needed[i])
            continue;
        if (instruction.fn == TD_FN_LOAD) {
            part.sources[part.source_count] = whole->sources[instruction.operands[0]];
            instruction.operands[0] = (uint8_t)part.source_count++;
        }
        if (instruction.fn == TD_FN_REDUCE_ROW)
            part.row_length = whole->row_length;
        part.instructions[part.instruction_count++] = instruction;
    }
    return part;
}

bool td_is_wide(const td_expression *expression)
{
    bool wide = false;
    for (int i = 0; i < expression->instruction_count; i++)
        wide |= td_dtype_size(expression->instructions[i].dtype) == 8;
    return wide;
}

/* A float remainder or an integer power runs a loop whose length depends on its operands. */
static int cost_of(td_fn fn, td_dtype dtype)
{
    if (!td_is_long(fn, dtype))
        return fn != TD_FN_CONSTANT;
    bool takes_remainder = fn == TD_FN_FMOD || fn == TD_FN_REMAINDER || fn == TD_FN_FLOOR_DIV;
    bool loops = td_dtype_is_float(dtype) ? takes_remainder : fn == TD_FN_POW;
    return loops ? 256 : 8;
}

int td_cost_of(const td_expression *expression)
{
    int cost = 0;
    for (int i = 0; i < expression->instruction_count; i++)
        cost += cost_of(expression->instructions[i].fn, expression->instructions[i].dtype);
    return (int)td_max(cost, 1);
}
