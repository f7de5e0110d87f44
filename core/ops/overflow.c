#include "core/ops/overflow.h"

#include "core/graph/convert.h"
#include "core/graph/views.h"

#include <math.h>

static bool is_inferred(td_ref value)
{
    return !value || value->inferred || value->dtype == TD_BOOL;
}

bool td_call_is_inferred(const td_call *call)
{
    bool inferred = !td_given(call, "dtype");
    for (int i = 0; inferred && i < td_op_param_count(call->op); i++) {
        const td_argument *argument = &call->arguments[i];
        if (call->op->params[i].is_index)
            continue;
        inferred = is_inferred(argument->value);
        for (size_t item = 0; inferred && item < argument->item_count; item++)
            inferred = is_inferred(argument->items[item]);
    }
    return inferred;
}

/* An int64 node's bound is at least the magnitude that any element would have without wrapping. */

static double bound_on(const td_bounds *bounds, td_ref value)
{
    return value->dtype == TD_INT64
               ? ((const double *)bounds->of_nodes.entries)[value->node->number]
               : (double)td_element_highest(value->dtype) + (value->dtype != TD_BOOL);
}

static double largest_in_literal(const td_node *node)
{
    const int64_t *elements = td_literal_of(node)->block.data;
    uint64_t bits = 0;
    for (int64_t i = 0; i < node->count; i++)
        bits |= (uint64_t)(elements[i] < 0 ? ~elements[i] : elements[i]);
    return (double)bits + 1;
}

static double bound_of_map(const td_node *node, const double *inputs)
{
    switch (node->fn) {
    case TD_FN_IOTA: return (double)node->count;
    case TD_FN_ADD:
    case TD_FN_SUB: return inputs[0] + inputs[1];
    case TD_FN_MUL: return inputs[0] * inputs[1];
    case TD_FN_POW: return pow(fmax(inputs[0], 1), inputs[1]);
    case TD_FN_SHIFT_LEFT: return inputs[0] * exp2(inputs[1]);
    case TD_FN_AND:
    case TD_FN_OR:
    case TD_FN_XOR: return 2 * fmax(inputs[0], inputs[1]);
    default: return fmax(fmax(inputs[0], inputs[1]), inputs[2]);
    }
}

static double bound_of_reduction(const td_node *node, double input)
{
    double length = (double)node->axis.length;
    switch (node->reducer) {
    case TD_REDUCE_SUM: return input * length;
    case TD_REDUCE_PROD: return pow(fmax(input, 1), length);
    case TD_REDUCE_ARGMAX: return length;
    case TD_REDUCE_MAX: return input;
    default: return INFINITY;
    }
}

static double bound_of_output(const td_bounds *bounds, const td_node *call)
{
    td_ref first = call->inputs[0];
    switch (call->call.routine) {
    case TD_ROUTINE_TOP:
    case TD_ROUTINE_NONZERO: return (double)td_count(first);
    case TD_ROUTINE_PRODUCT:
        return bound_on(bounds, first) * bound_on(bounds, call->inputs[1]) *
               (double)first->shape.dims[first->shape.rank - 1];
    default: return INFINITY;
    }
}

static double bound_of(const td_bounds *bounds, const td_node *node)
{
    double inputs[3] = {0};
    for (int i = 0; i < node->input_count && i < (int)TD_COUNT_OF(inputs); i++)
        inputs[i] = bound_on(bounds, node->inputs[i]);

    switch (node->kind) {
    case TD_NODE_CONSTANT: return fabs((double)node->constant);
    case TD_NODE_TENSOR: return td_literal_of(node) ? largest_in_literal(node) : INFINITY;
    case TD_NODE_BLANK: return 0;
    case TD_NODE_MAP: return bound_of_map(node, inputs);
    case TD_NODE_GATHER: return inputs[0];
    case TD_NODE_REDUCE: return bound_of_reduction(node, inputs[0]);
    case TD_NODE_SCAN: return inputs[0] * (double)node->axis.length;
    case TD_NODE_ARGSORT: return (double)td_count(node->inputs[0]);
    case TD_NODE_OUTPUT: return bound_of_output(bounds, node->inputs[0]->node);
    case TD_NODE_ASSIGN: return fmax(inputs[0], inputs[1]);
    case TD_NODE_SCATTER: return inputs[0] + inputs[1] * (double)td_count(node->inputs[2]);
    default: return INFINITY;
    }
}

static void bound_new_nodes(td_graph *graph, td_bounds *bounds)
{
    td_try(graph, td_node_table_fit(graph, &bounds->of_nodes, sizeof(double)));
    double *of_nodes = bounds->of_nodes.entries;
    for (; bounds->count < graph->node_count; bounds->count++) {
        const td_node *node = td_node_at(graph, bounds->count);
        if (node->dtype == TD_INT64) /* each is kept finite, since 0 × ∞ is NaN */
            of_nodes[node->number] = fmin(bound_of(bounds, node), DBL_MAX);
    }
}

/* Checking. */

static td_ref as_floats(td_ref operand, bool absolute)
{
    td_ref floats = td_derive(td_cast(operand, TD_FLOAT64));
    return absolute ? td_unary(TD_FN_ABS, floats) : floats;
}

/* The same op on float64 operands, or on their absolute values. */
static td_ref lower_as_floats(const td_call *call, bool absolute)
{
    td_call twin = *call;
    int count = td_op_param_count(call->op);
    twin.arguments = td_graph_alloc(call->graph, (size_t)count, sizeof *twin.arguments);
    for (int i = 0; i < count; i++) {
        twin.arguments[i] = call->arguments[i];
        const td_param *param = &call->op->params[i];
        td_argument *argument = &twin.arguments[i];
        if (argument->value && param->type == TD_PARAM_TENSOR && !param->is_index)
            argument->value = as_floats(argument->value, absolute);
        if (param->type != TD_PARAM_TENSORS)
            continue;
        argument->items = td_graph_alloc(call->graph, argument->item_count, sizeof(td_ref));
        for (size_t item = 0; item < argument->item_count; item++)
            argument->items[item] = as_floats(call->arguments[i].items[item], absolute);
    }
    return td_cast(call->op->lower(&twin), TD_FLOAT64);
}

/* Whether each element is NaN, or has an absolute value of at least `size`. */
static td_ref reaches(td_ref value, td_number size)
{
    return td_not(td_with(TD_FN_LT, td_unary(TD_FN_ABS, value), size));
}

#define REASON(dtype)                                                                              \
    "which overflows " dtype ", as inferred from the JSON; state a dtype, such as float64"

void td_check_overflow(const td_call *call, td_bounds *bounds)
{
    td_ref result = call->results[0];
    bool sums_products = call->op->traits & TD_SUMS_PRODUCTS;
    if (!(sums_products || call->op->traits & TD_WRAPS) ||
        (result->dtype != TD_INT64 && result->dtype != TD_UINT64))
        return;
    bound_new_nodes(call->graph, bounds);
    if (bound_on(bounds, result) < 0x1p62) /* with room for the rounding of the bounds */
        return;

    /* Wrapping is off by a multiple of 2^64, which float64 detects unless the terms are huge. */
    td_check_failure failure = {TD_INVALID_VALUE, "input",
                                result->dtype == TD_INT64 ? REASON("int64") : REASON("uint64"),
                                "result"};
    td_ref estimate = lower_as_floats(call, false);
    td_ref gap = td_binary(TD_FN_SUB, estimate, td_cast(result, TD_FLOAT64));
    td_check(reaches(gap, 0x1p63), estimate, failure);
    if (sums_products) {
        td_ref terms = lower_as_floats(call, true);
        failure.subject = "the size of the terms of result";
        td_check(reaches(terms, 0x1p100), terms, failure);
    }
}
