#include "core/plan/cost.h"

#include <math.h>
#include <stdlib.h>

/* The costs of a plan item, a sorted element, a result, a matrix, and a scattered element. */
enum { ITEM = 2048, SORTED = 128, RESULT = 16, MATRIX = 1024, SCATTERED = 16 };

/* A slab costs as much as this many of its elements. */
enum { ELEMENTS_FOR_A_SLAB = 32 };

int64_t td_cost_of_function(td_fn fn, td_dtype dtype)
{
    bool is_float = td_dtype_is_float(dtype);
    switch (fn) {
    case TD_FN_CONSTANT: return 0;
    case TD_FN_INVERSE_SQUARE:
    case TD_FN_SIGMOID_FROM_EXP:
    case TD_FN_DIV: return is_float ? 4 : 32;
    case TD_FN_FLOOR_DIV:
    case TD_FN_FMOD:
    case TD_FN_REMAINDER: return is_float ? 512 : 32; /* for a huge quotient */
    case TD_FN_POW: return 256;
    case TD_FN_GELU: return dtype == TD_FLOAT64 ? 256 : 32;
    case TD_FN_SHIFT_LEFT:
    case TD_FN_SHIFT_RIGHT: return 32;
    default: return fn < TD_FN_EXP ? 1 : dtype == TD_FLOAT64 ? 64 : 32;
    }
}

static int64_t cost_of_load(const td_load *load)
{
    td_layout layout = load->value->layout, offsets;
    if (load->offsets)
        offsets = load->offsets->layout;
    td_layout_merge(&layout, load->offsets ? &offsets : NULL);
    int last = layout.shape.rank - 1;
    bool in_runs = (last == 0 || layout.shape.dims[last] >= 32) && llabs(layout.strides[last]) <= 1;
    bool gathers_elements = load->offsets && offsets.strides[last] != 0;
    return in_runs && !gathers_elements ? 2 : 64;
}

static double cost_of_expression(const td_fused *fused)
{
    int64_t each = 1;
    for (int i = 0; i < fused->instruction_count; i++) {
        const td_instruction *instruction = &fused->instructions[i];
        each += instruction->fn == TD_FN_LOAD
                    ? cost_of_load(&fused->loads[instruction->operands[0]])
                    : td_cost_of_function(instruction->fn, instruction->dtype);
    }
    return (double)fused->count * (double)each;
}

/* A new buffer may have to fault in its pages. */
static double cost_of_buffer(const td_node *node)
{
    return (double)node->count * (double)td_dtype_size(node->dtype) / 4;
}

/* Small matrices take far longer than their multiplications, most of all if a method iterates. */
static double cost_of_linalg(const td_node *call)
{
    const td_shape *shape = &call->inputs[0]->shape;
    double m = (double)shape->dims[shape->rank - 2], n = (double)shape->dims[shape->rank - 1];
    double longest = call->call.options.linalg.is_full ? fmax(m, n) : fmin(m, n);
    double columns =
        call->input_count > 1 ? (double)call->inputs[1]->shape.dims[shape->rank - 1] : 0;
    double each = 8 * MATRIX + m * n * (longest + columns + 64);
    bool iterates = call->call.options.linalg.method >= TD_LINALG_SVD;
    return (double)td_shape_span(shape, 0, shape->rank - 2) * each * (iterates ? 16 : 2);
}

/* Besides reading its inputs and writing its results, of which the first has `count` elements. */
static double cost_of_routine(const td_node *call, double count)
{
    const td_shape *first = &call->inputs[0]->shape;
    switch (call->call.routine) {
    case TD_ROUTINE_BAGS:
        return (double)td_count(call->inputs[1]) * (64 + 2 * (double)first->dims[1]);
    case TD_ROUTINE_TOP: return 16 * SORTED * count;
    case TD_ROUTINE_PRODUCT:
    case TD_ROUTINE_DISTANCE:
        return count * (double)first->dims[first->rank - 1] +
               MATRIX * (double)td_shape_span(first, 0, first->rank - 2);
    case TD_ROUTINE_WINOGRAD:
    case TD_ROUTINE_CONVOLUTION: {
        const td_shape *weights = &call->inputs[1]->shape;
        return fmax(count, 16 * (double)(weights->dims[0] * weights->dims[1])) *
               (double)td_shape_span(weights, 2, weights->rank);
    }
    case TD_ROUTINE_LINALG: return cost_of_linalg(call);
    case TD_ROUTINE_LOOKUP: return SORTED * (count + (double)first->dims[0]);
    case TD_ROUTINE_SCATTERED_PRODUCTS: return SCATTERED * (double)td_count(call->inputs[1]);
    case TD_ROUTINE_TREES:
        return (double)td_count(call->inputs[3]) * (MATRIX + SORTED * (double)first->dims[0]);
    default: return 0;
    }
}

static double cost_of_call(const td_graph *graph, const td_node *call)
{
    double cost = cost_of_routine(call, (double)td_output_of(graph, call, 0)->count);
    int end = call->call.routine == TD_ROUTINE_TREES ? 1 : call->input_count;
    for (int i = call->call.routine == TD_ROUTINE_BAGS; i < end; i++) /* not the tables */
        cost += 2 * (double)td_count(call->inputs[i]);
    for (int i = 0; i < call->call.output_count; i++) {
        const td_node *output = td_output_of(graph, call, i);
        cost += cost_of_buffer(output) + (double)output->count * RESULT;
    }
    return cost;
}

static double cost_of_engine(const td_graph *graph, const td_node *node)
{
    switch (node->kind) {
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN: return RESULT * (double)node->count;
    case TD_NODE_ARGSORT: return SORTED * (double)td_count(node->inputs[0]);
    case TD_NODE_CALL: return cost_of_call(graph, node);
    case TD_NODE_SCATTER:
        return SCATTERED * ((double)td_count(node->inputs[1]) +
                            ELEMENTS_FOR_A_SLAB * (double)td_count(node->inputs[2]));
    default: return 0;
    }
}

double td_cost_of_item(const td_graph *graph, const td_plan_item *item, bool in_place)
{
    const td_node *node = item->node;
    double cost = ITEM + cost_of_expression(&item->fused) + cost_of_engine(graph, node);
    if (in_place)
        return cost;
    double copied = td_is_update(node) ? (double)node->inputs[0]->node->count : 0;
    return cost + cost_of_buffer(node) + 4 * copied;
}
