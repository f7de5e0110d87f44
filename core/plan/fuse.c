#include "core/plan/fuse.h"

#include "core/graph/views.h"

#include <string.h>

/* Choosing. */

static bool reads_expression(const td_node *user, int input)
{
    switch (user->kind) {
    case TD_NODE_MAP:
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT: return true;
    /* Fused values that read the base would force a copy of it, which a small write cannot afford.
     */
    case TD_NODE_ASSIGN: return input == 1 && td_count(user->inputs[1]) >= user->count / 2;
    default: return false;
    }
}

/* At most how many instructions and sources a node's inputs add to an expression. */
static int instructions_for_inputs(const td_node *node)
{
    return node->kind == TD_NODE_GATHER ? 0 : node->input_count;
}

static int sources_for_inputs(const td_node *node)
{
    if (node->kind == TD_NODE_GATHER)
        return 1;
    int sources = 0;
    for (int i = 0; i < node->input_count; i++)
        sources += node->inputs[i]->node->kind != TD_NODE_CONSTANT;
    return sources;
}

static bool can_join(const td_node *node, const td_node *root)
{
    if ((node->kind != TD_NODE_MAP && node->kind != TD_NODE_GATHER) || node->shared || node->holds)
        return false;

    /* Delayed past an update, it would keep the old elements alive, and force a copy of them all.
     */
    return node->epoch == root->epoch &&
           root->instruction_count + instructions_for_inputs(node) <= TD_MAX_INSTRUCTIONS &&
           root->source_count + sources_for_inputs(node) - 1 <= TD_MAX_SOURCES;
}

void td_fuse(td_node *node)
{
    node->fused = node->root && can_join(node, node->root);
    if (!node->fused) {
        node->root = node;
        node->instruction_count = node->source_count = 1;
    }
    td_node *root = node->root;
    root->instruction_count += instructions_for_inputs(node);
    root->source_count += sources_for_inputs(node) - 1;

    for (int i = 0; i < node->input_count; i++) {
        td_node *input = node->inputs[i]->node;
        if (!reads_expression(node, i) || !td_is_dense(node->inputs[i]) ||
            (input->root && input->root != root))
            input->shared = true;
        input->root = root;
    }
}

/* Compiling. Until registers are assigned, an instruction's operands are instruction numbers. */

typedef struct compiler {
    td_fused *fused;
    int count;
    td_instruction code[TD_MAX_INSTRUCTIONS];
    const td_node *made_by[TD_MAX_INSTRUCTIONS];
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
    td_load *loads = c->fused->loads;
    int *count = &c->fused->expression.source_count;
    for (int s = 0; s < *count && !offsets; s++) {
        if (!loads[s].offsets && same_elements(loads[s].value, value)) {
            loads[s].uses++;
            return c->load_instruction[s];
        }
    }
    uint8_t source = (uint8_t)(*count)++;
    loads[source] = (td_load){value, offsets, 1};
    td_instruction load = {TD_FN_LOAD, value->dtype, value->dtype, .operands = {source}};
    return c->load_instruction[source] = emit(c, load, NULL);
}

static uint8_t emit_node(compiler *c, const td_node *node);

static uint8_t emit_value(compiler *c, td_ref value)
{
    bool inline_it = value->node->fused || value->node->kind == TD_NODE_CONSTANT;
    return inline_it ? emit_node(c, value->node) : emit_load(c, value, NULL);
}

static uint8_t emit_node(compiler *c, const td_node *node)
{
    for (int i = 0; i < c->count; i++) {
        if (c->made_by[i] == node)
            return (uint8_t)i;
    }
    if (node->kind == TD_NODE_GATHER) {
        uint8_t load = emit_load(c, node->inputs[0], node->inputs[1]);
        c->made_by[load] = node;
        return load;
    }
    td_instruction instruction = {TD_FN_CONSTANT, node->dtype, node->dtype};
    if (node->kind == TD_NODE_CONSTANT) {
        instruction.constant = td_element_cast(node->constant, node->dtype, node->dtype);
        return emit(c, instruction, node);
    }
    instruction.fn = node->fn;
    for (int i = 0; i < node->input_count; i++) {
        instruction.operands[i] = emit_value(c, node->inputs[i]);
        instruction.operand_dtype = node->inputs[i]->dtype;
    }
    return emit(c, instruction, node);
}

/* A copy is its operand. Eliding it here, not in emit_node, keeps each node's inputs counted once.
 */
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

static void assign_registers(compiler *c)
{
    uint8_t value_of[TD_MAX_INSTRUCTIONS] = {0};
    uint8_t register_of[TD_MAX_INSTRUCTIONS] = {0};
    int last_use[TD_MAX_INSTRUCTIONS] = {0};
    elide_copies(c, value_of);
    for (int i = 0; i < c->count; i++) {
        for (int o = 0; value_of[i] == i && o < td_operand_count(c->code[i].fn); o++)
            last_use[c->code[i].operands[o]] = i;
    }

    td_expression *expression = &c->fused->expression;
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
            if (instruction.result >= expression->register_count)
                expression->register_count = instruction.result + 1;
            expression->instructions[expression->instruction_count++] = instruction;
        }
    }
}

static void start(compiler *c, td_fused *fused, int64_t count)
{
    c->fused = fused;
    c->count = 0;
    td_expression *expression = &fused->expression;
    expression->count = count;
    expression->instruction_count = expression->source_count = expression->register_count = 0;
}

void td_compile_node(const td_node *node, td_fused *fused)
{
    compiler c;
    start(&c, fused, node->count);
    emit_node(&c, node);
    assign_registers(&c);
}

void td_compile_input(td_ref input, td_fused *fused)
{
    compiler c;
    start(&c, fused, td_count(input));
    emit_value(&c, input);
    assign_registers(&c);
}

void td_fused_bind(td_fused *fused)
{
    for (int s = 0; s < fused->expression.source_count; s++) {
        const td_load *load = &fused->loads[s];
        td_view view = td_view_of(load->value);
        td_view offsets = load->offsets ? td_view_of(load->offsets) : view;
        td_set_source(&fused->expression.sources[s], &view, load->offsets ? &offsets : NULL);
    }
}
