#include "core/backend/cuda/expression.cuh"

td_expression td_expression_of(td_view view)
{
    td_layout_merge(&view.layout, nullptr);
    return {td_shape_count(&view.layout.shape),     1,       1, 1,
            {{TD_FN_LOAD, view.dtype, view.dtype}}, {{view}}};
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
