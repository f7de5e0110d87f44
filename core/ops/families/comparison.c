/* Ops that compare elements, or choose between them. */
#include "core/ops/families/family.h"

static td_ref lower_compare(td_call *call)
{
    return td_compare((td_fn)call->op->variant, td_input_arg(call), td_tensor_arg(call, "other"));
}

static td_ref lower_compare_swapped(td_call *call)
{
    td_ref operands[] = {td_input_arg(call), td_tensor_arg(call, "other")};
    (void)td_joint_shape(operands, 2); /* so that an error lists the shapes in the given order */
    return td_compare((td_fn)call->op->variant, operands[1], operands[0]);
}

static td_ref lower_equal(td_call *call)
{
    td_ref a = td_input_arg(call);
    td_ref b = td_tensor_arg(call, "other");
    if (!td_shape_equal(&a->shape, &b->shape))
        return td_constant(call->graph, TD_BOOL, 0);
    return td_drop_dims(td_not(td_any(td_compare(TD_FN_NE, a, b), TD_ALL_DIMS)), TD_ALL_DIMS);
}

static td_ref lower_isclose(td_call *call)
{
    td_ref a = td_input_arg(call), b = td_tensor_arg(call, "other");
    td_number relative = td_number_arg(call, "rtol"), absolute = td_number_arg(call, "atol");
    if (!(relative >= 0 && absolute >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, relative >= 0 ? "atol" : "rtol",
                  "a tolerance must be 0 or more");
    td_dtype dtype = td_comparison_dtype(a, b);
    td_ref x = td_comparand(a, dtype), y = td_comparand(b, dtype), gap = NULL;
    if (td_dtype_is_float(dtype)) {
        gap = td_unary(TD_FN_ABS, td_binary(TD_FN_SUB, x, y));
    } else { /* the difference of two integers is exact in uint64 */
        gap = td_binary(TD_FN_SUB, td_cast(td_binary(TD_FN_MAXIMUM, x, y), TD_UINT64),
                        td_cast(td_binary(TD_FN_MINIMUM, x, y), TD_UINT64));
        gap = td_cast(gap, TD_FLOAT64);
    }
    td_ref allowed = td_with(TD_FN_MUL, td_unary(TD_FN_ABS, td_cast(y, gap->dtype)), relative);
    td_ref is_near = td_binary(TD_FN_AND, td_is_finite(gap),
                               td_binary(TD_FN_LE, gap, td_with(TD_FN_ADD, allowed, absolute)));
    td_ref is_close = td_binary(TD_FN_OR, is_near, td_binary(TD_FN_EQ, x, y));
    if (!td_bool_arg(call, "equal_nan") || !td_dtype_is_float(dtype))
        return is_close;
    return td_binary(TD_FN_OR, is_close,
                     td_binary(TD_FN_AND, td_unary(TD_FN_IS_NAN, x), td_unary(TD_FN_IS_NAN, y)));
}

static td_ref lower_logical(td_call *call)
{
    return td_binary((td_fn)call->op->variant, td_truth(td_input_arg(call)),
                     td_truth(td_tensor_arg(call, "other")));
}

static td_ref choice_arg(const td_call *call, const char *param, td_dtype dtype)
{
    td_ref value = td_tensor_arg(call, param);
    return value->untyped ? td_convert(value, dtype, param) : td_cast(value, dtype);
}

static td_ref lower_where(td_call *call)
{
    td_ref condition = td_mask(td_tensor_arg(call, "condition"), "condition");
    td_dtype dtype = td_common_dtype(call, td_input_arg(call), td_tensor_arg(call, "other"), NULL);
    td_ref if_true = choice_arg(call, "input", dtype);
    return td_where(condition, if_true, choice_arg(call, "other", dtype));
}

static td_ref lower_masked_fill(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref mask = td_mask(td_tensor_arg(call, "mask"), "mask");
    return td_where(mask, td_filler_for(td_tensor_arg(call, "value"), input->dtype, "value"),
                    input);
}

/* Unlike `maximum`, keeps an element that equals its bound, whatever the sign of a zero. */
static td_ref bound_by(td_fn fn, td_ref value, td_ref bound)
{
    td_ref bounded = td_binary(fn, value, bound);
    if (!td_dtype_is_float(value->dtype))
        return bounded;
    return td_where(td_binary(TD_FN_EQ, value, bound), value, bounded);
}

static td_ref lower_clamp(td_call *call)
{
    td_ref lowest = td_tensor_arg(call, "min");
    td_ref highest = td_tensor_arg(call, "max");
    if (!lowest && !highest)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "min", "clamp needs min, max or both");
    td_dtype dtype = td_common_dtype(call, td_input_arg(call), lowest, highest);
    td_ref value = td_operand(td_input_arg(call), dtype, "input");
    if (lowest)
        value = bound_by(TD_FN_MAXIMUM, value, td_operand(lowest, dtype, "min"));
    if (highest)
        value = bound_by(TD_FN_MINIMUM, value, td_operand(highest, dtype, "max"));
    return td_cast(value, dtype);
}

static td_ref replacement(const td_call *call, const char *param, td_number if_null)
{
    td_ref input = td_input_arg(call);
    return td_given(call, param) ? td_convert(td_tensor_arg(call, param), input->dtype, param)
                                 : td_like(input, if_null);
}

static td_ref lower_nan_to_num(td_call *call)
{
    td_ref result = td_input_arg(call);
    if (!td_dtype_is_float(result->dtype))
        return result;
    td_ref x = td_widen(result);
    td_number highest = td_element_highest(result->dtype);
    result = td_where(td_unary(TD_FN_IS_NAN, x), replacement(call, "nan", 0), result);
    result = td_where(td_with(TD_FN_EQ, x, INFINITY), replacement(call, "posinf", highest), result);
    return td_where(td_with(TD_FN_EQ, x, -INFINITY), replacement(call, "neginf", -highest), result);
}

/* clang-format off */
#define PAIR TD_JSON({"input": [0, 2, 3], "other": 2})
#define PREDICATE(name, text, how, fn)                                                             \
    {name, NULL, text, TD_PARAMS(TD_INPUT, TD_OTHER), TD_IN_PLACE, .example = PAIR,                \
     .lower = (how), .variant = (fn)}

static const td_op ops[] = {
    PREDICATE("eq", "Whether input = other.", lower_compare, TD_FN_EQ),
    PREDICATE("ne", "Whether input ≠ other.", lower_compare, TD_FN_NE),
    PREDICATE("lt", "Whether input < other.", lower_compare, TD_FN_LT),
    PREDICATE("le", "Whether input ≤ other.", lower_compare, TD_FN_LE),
    PREDICATE("gt", "Whether input > other.", lower_compare_swapped, TD_FN_LT),
    PREDICATE("ge", "Whether input ≥ other.", lower_compare_swapped, TD_FN_LE),
    PREDICATE("logical_and", "Whether both are non-zero.", lower_logical, TD_FN_AND),
    PREDICATE("logical_or", "Whether either is non-zero.", lower_logical, TD_FN_OR),
    PREDICATE("logical_xor", "Whether just one is non-zero.", lower_logical, TD_FN_XOR),
    {"equal", .summary = "Whether two tensors have the same shape and equal elements.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER),
     .example = TD_JSON({"input": [1, 2], "other": [1, 2]}), .lower = lower_equal},
    {"isclose", .summary = "Whether input is within atol + rtol × abs(other) of other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"rtol", TD_PARAM_NUMBER, "1e-5"}, {"atol", TD_PARAM_NUMBER, "1e-8"},
                         {"equal_nan", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [1.0, 1.1], "other": 1.000001}), .lower = lower_isclose},
    {"where", .summary = "input where the condition holds, and other elsewhere.",
     .params = TD_PARAMS({"condition", TD_PARAM_TENSOR}, TD_INPUT, TD_OTHER),
     .example = TD_JSON({"condition": [true, false], "input": [1, 2], "other": 0}),
     .lower = lower_where},
    {"masked_fill", .summary = "One value where the mask is true, and input elsewhere.",
     .params = TD_PARAMS(TD_INPUT, {"mask", TD_PARAM_TENSOR}, {"value", TD_PARAM_TENSOR}),
     .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [1, 2], "mask": [true, false], "value": 0}),
     .lower = lower_masked_fill},
    {"clamp", .summary = "Limits each element to [min, max].",
     .params = TD_PARAMS(TD_INPUT, {"min", TD_PARAM_TENSOR, "null"}, {"max", TD_PARAM_TENSOR, "null"}),
     .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [-5, 2, 9], "min": 0, "max": 5}), .lower = lower_clamp},
    {"nan_to_num", .summary = "Replaces NaN and the infinities, by default with the finite extremes.",
     .params = TD_PARAMS(TD_INPUT, {"nan", TD_PARAM_NUMBER, "0"}, {"posinf", TD_PARAM_NUMBER, "null"},
                         {"neginf", TD_PARAM_NUMBER, "null"}),
     .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [1.5, "NaN"]}), .lower = lower_nan_to_num},
};
/* clang-format on */

const td_family td_comparison_ops = {"pairwise", ops, TD_COUNT_OF(ops)};
