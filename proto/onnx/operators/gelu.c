/*
 * Before opset 20, exporters spell GELU out as x × (1 + erf(x ÷ √2)) × 0.5, with its products in
 * any order. The engines have a faster function for the whole, so this finds it among the nodes.
 */
#include "proto/onnx/operators/operator.h"

/* Nodes that have run are left alone, since their inputs may be gone. */
static const td_ref *operands_of(td_ref value, td_fn fn)
{
    const td_node *node = value->node;
    bool matches = node->kind == TD_NODE_MAP && node->fn == fn && td_is_dense(value) &&
                   node->number >= value->graph->peeked_count &&
                   td_shape_equal(&node->inputs[0]->shape, &value->shape);
    return matches ? node->inputs : NULL;
}

/* Within the rounding of a float32. */
static bool is_near(td_ref value, td_number wanted)
{
    td_number number = 0;
    return value->node->count == 1 && td_fold(value, 0, &number) &&
           fabsl(number / wanted - 1) < 0x1p-23;
}

/* The other operand, if the value is `fn` of that and this constant; or NULL. */
static td_ref beside(td_ref value, td_fn fn, td_number constant)
{
    const td_ref *operands = operands_of(value, fn);
    if (operands && is_near(operands[1], constant))
        return operands[0];
    return operands && fn != TD_FN_DIV && is_near(operands[0], constant) ? operands[1] : NULL;
}

/* The x of 1 + erf(x ÷ √2); or NULL. */
static td_ref argument_of_gate(td_ref gate)
{
    td_ref erf = beside(gate, TD_FN_ADD, 1);
    const td_ref *scaled = erf ? operands_of(erf, TD_FN_ERF) : NULL;
    td_ref x = scaled ? beside(*scaled, TD_FN_DIV, M_SQRT2) : NULL;
    return x || !scaled ? x : beside(*scaled, TD_FN_MUL, M_SQRT1_2);
}

static bool is_same(td_ref a, td_ref b)
{
    bool are_same = a->node == b->node && a->layout.offset == b->layout.offset &&
                    td_shape_equal(&a->shape, &b->shape);
    for (int d = 0; are_same && d < a->shape.rank; d++)
        are_same = a->layout.strides[d] == b->layout.strides[d];
    return are_same;
}

static td_ref argument_of_gelu(const td_ref factors[static 3])
{
    for (int i = 0; i < 3; i++) {
        td_ref x = argument_of_gate(factors[i]), a = factors[(i + 1) % 3], b = factors[(i + 2) % 3];
        if (x && ((is_same(a, x) && is_near(b, 0.5)) || (is_same(b, x) && is_near(a, 0.5))))
            return x;
    }
    return NULL;
}

td_ref td_onnx_recognise_gelu(td_ref product)
{
    bool may_match = product->dtype == TD_FLOAT32 && td_count(product) > 0;
    const td_ref *outer = may_match ? operands_of(product, TD_FN_MUL) : NULL;
    for (int side = 0; outer && side < 2; side++) {
        const td_ref *inner = operands_of(outer[side], TD_FN_MUL);
        td_ref x = inner ? argument_of_gelu((td_ref[]){inner[0], inner[1], outer[!side]}) : NULL;
        if (x)
            return td_unary(TD_FN_GELU, x);
    }
    return product;
}
