/*
 * Turns a root and the nodes that were fused into it into a register program. Until registers are
 * assigned, an instruction's operands are instruction numbers.
 */
#include "core/plan/planner.h"

#include <string.h>

typedef struct compiler {
    td_planner *planner;
    int count;
    td_instruction code[TD_MAX_INSTRUCTIONS];
    const td_node *made_by[TD_MAX_INSTRUCTIONS];
    int64_t row_length;
    int load_count;
    td_load loads[TD_MAX_SOURCES];
    uint8_t load_instruction[TD_MAX_SOURCES];
} compiler;

static uint8_t emit(compiler *c, td_instruction instruction, const td_node *node)
{
    c->code[c->count] = instruction;
    c->made_by[c->count] = node;
    return (uint8_t)c->count++;
}

static bool same_elements(td_ref a, td_ref b)
{
    size_t stride_bytes = (size_t)a->shape.rank * sizeof *a->layout.strides;
    return a->node == b->node && a->layout.offset == b->layout.offset &&
           td_shape_equal(&a->shape, &b->shape) &&
           memcmp(a->layout.strides, b->layout.strides, stride_bytes) == 0;
}

static uint8_t emit_load(compiler *c, td_ref value, td_ref offsets)
{
    for (int s = 0; s < c->load_count && !offsets; s++) {
        if (!c->loads[s].offsets && same_elements(c->loads[s].value, value))
            return c->load_instruction[s];
    }
    uint8_t source = (uint8_t)c->load_count++;
    c->loads[source] = (td_load){value, offsets};
    td_instruction load = {TD_FN_LOAD, value->dtype, value->dtype, .operands = {source}};
    return c->load_instruction[source] = emit(c, load, NULL);
}

td_instruction td_instruction_for(const td_node *node)
{
    if (node->kind == TD_NODE_REDUCE)
        return (td_instruction){TD_FN_REDUCE_ROW, node->dtype, .reducer = node->reducer};
    if (node->kind != TD_NODE_CONSTANT)
        return (td_instruction){node->fn, node->dtype, node->dtype};
    return (td_instruction){TD_FN_CONSTANT, node->dtype, node->dtype,
                            .constant = td_element_cast(node->constant, node->dtype, node->dtype)};
}

static uint8_t emit_node(compiler *c, const td_node *node);

static uint8_t emit_value(compiler *c, td_ref value)
{
    const td_planned *planned = td_planned_of(c->planner, value->node);
    if (planned->is_fused)
        return emit_node(c, planned->node);
    bool is_constant = value->node->kind == TD_NODE_CONSTANT;
    return is_constant ? emit_node(c, value->node) : emit_load(c, value, NULL);
}

static uint8_t emit_node(compiler *c, const td_node *node)
{
    for (int i = 0; i < c->count; i++) {
        if (c->made_by[i] == node)
            return (uint8_t)i;
    }
    if (node->kind == TD_NODE_GATHER) {
        uint8_t load = emit_load(c, node->inputs[0], node->inputs[1]);
        c->loads[c->load_count - 1].reach = node->reach;
        c->made_by[load] = node;
        return load;
    }
    if (node->kind == TD_NODE_REDUCE)
        c->row_length = node->axis.length;
    td_instruction instruction = td_instruction_for(node);
    for (int i = 0; i < node->input_count; i++) {
        instruction.operands[i] = emit_value(c, node->inputs[i]);
        instruction.operand_dtype = node->inputs[i]->dtype;
    }
    return emit(c, instruction, node);
}

/* Finds the instruction that gives each one's value: its own, or for a copy, its operand's. */
static void elide_copies(compiler *c, uint8_t *value_of)
{
    for (int i = 0; i < c->count; i++) {
        td_instruction *instruction = &c->code[i];
        for (int o = 0; o < td_operand_count(instruction->fn); o++)
            instruction->operands[o] = value_of[instruction->operands[o]];
        bool is_copy =
            instruction->fn == TD_FN_CAST && instruction->dtype == instruction->operand_dtype;
        value_of[i] = is_copy ? instruction->operands[0] : (uint8_t)i;
    }
}

static void assign_registers(compiler *c, td_instruction *out, td_fused *fused)
{
    uint8_t value_of[TD_MAX_INSTRUCTIONS] = {0};
    uint8_t register_of[TD_MAX_INSTRUCTIONS] = {0};
    int last_use[TD_MAX_INSTRUCTIONS] = {0};
    elide_copies(c, value_of);
    for (int i = 0; i < c->count; i++) {
        for (int o = 0; value_of[i] == i && o < td_operand_count(c->code[i].fn); o++)
            last_use[c->code[i].operands[o]] = i;
    }

    uint64_t busy = 0;
    for (int constants = 1; constants >= 0; constants--) {
        for (int i = 0; i < c->count; i++) {
            td_instruction instruction = c->code[i];
            if (value_of[i] != i || (instruction.fn == TD_FN_CONSTANT) != constants)
                continue;
            instruction.result = register_of[i] = (uint8_t)__builtin_ctzll(~busy);
            busy |= UINT64_C(1) << instruction.result;
            for (int o = 0; o < td_operand_count(instruction.fn); o++) {
                uint8_t operand = instruction.operands[o];
                instruction.operands[o] = register_of[operand];
                if (last_use[operand] == i && c->code[operand].fn != TD_FN_CONSTANT)
                    busy &= ~(UINT64_C(1) << register_of[operand]);
            }
            if (instruction.result >= fused->register_count)
                fused->register_count = instruction.result + 1;
            out[fused->instruction_count++] = instruction;
        }
    }
}

td_status td_compile(td_planner *planner, const td_node *node, td_ref input, td_fused *fused)
{
    compiler c;
    c.planner = planner;
    c.count = c.load_count = 0;
    c.row_length = 0;
    (void)(input ? emit_value(&c, input) : emit_node(&c, node));

    td_instruction *instructions =
        td_job_alloc(planner->job, (size_t)c.count, sizeof *instructions);
    td_load *loads = td_job_alloc(planner->job, (size_t)c.load_count, sizeof *loads);
    if (!instructions || !loads)
        return TD_OUT_OF_MEMORY;
    memcpy(loads, c.loads, (size_t)c.load_count * sizeof *loads);
    *fused = (td_fused){input ? td_count(input) : node->count, instructions, loads,
                        .load_count = c.load_count, .row_length = c.row_length};
    assign_registers(&c, instructions, fused);
    return TD_OK;
}
