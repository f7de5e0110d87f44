/* ONNX's elementwise operators. */
#include "proto/onnx/operators/operator.h"

static td_ref lower_mul(td_call *call)
{
    return td_onnx_recognise_gelu(td_onnx_lower_as_target(call));
}

/* A divisor that is known needs no check for zero while the model runs. */
static td_ref divisor_arg(const td_call *call)
{
    td_ref divisor = td_tensor_arg(call, "other");
    return td_dtype_is_float(divisor->dtype) ? divisor : td_fold_if_scalar(divisor);
}

static td_ref lower_div(td_call *call)
{
    td_ref input = td_input_arg(call), divisor = divisor_arg(call);
    if (td_dtype_is_float(input->dtype))
        return td_onnx_apply(call, "div", input, divisor);
    return APPLY(call, "div", {"input", {.value = input}}, {"other", {.value = divisor}},
                 {"rounding_mode", {.text = "trunc"}});
}

static td_ref lower_mod(td_call *call)
{
    return td_onnx_apply(call, td_bool_arg(call, "fmod") ? "fmod" : "remainder", td_input_arg(call),
                         divisor_arg(call));
}

/* The result has the base's dtype, whatever the exponent's. */
static td_ref lower_pow(td_call *call)
{
    td_ref base = td_input_arg(call), exponent = td_fold_if_scalar(td_tensor_arg(call, "other"));
    td_dtype dtype = base->dtype;
    td_number known = 0;
    if (dtype == TD_FLOAT32 && td_is_constant(exponent, &known) && (float)known == known) {
        td_shape shape = td_joint_shape((td_ref[]){base, exponent}, 2);
        return td_expand(td_power(base, known), &shape);
    }
    if (!td_dtype_is_float(dtype) && td_dtype_is_float(exponent->dtype))
        base = td_as_double(base);
    return td_cast(td_onnx_apply(call, "pow", base, exponent), dtype);
}

static td_ref lower_shift(td_call *call)
{
    bool is_left = td_int_arg(call, "direction") == 0;
    return td_onnx_apply(call, is_left ? "bitwise_left_shift" : "bitwise_right_shift",
                         td_input_arg(call), td_tensor_arg(call, "other"));
}

/* `variant` is true for the mean. */
static td_ref lower_variadic(td_call *call)
{
    const td_argument *inputs = td_argument_named(call, "inputs");
    td_ref result = td_widen(inputs->items[0]);
    for (size_t i = 1; i < inputs->item_count; i++)
        result = td_onnx_apply(call, td_onnx_target(call), result, td_widen(inputs->items[i]));
    if (call->op->variant)
        result = td_onnx_apply(call, "div", result, td_like(result, inputs->item_count));
    return td_cast(result, inputs->items[0]->dtype);
}

static td_ref lower_clip(td_call *call)
{
    td_ref value = td_input_arg(call);
    if (td_given(call, "min"))
        value = td_onnx_apply(call, "maximum", value,
                              td_cast(td_onnx_scalar_arg(call, "min"), value->dtype));
    if (td_given(call, "max"))
        value = td_onnx_apply(call, "minimum", value,
                              td_cast(td_onnx_scalar_arg(call, "max"), value->dtype));
    return value;
}

static td_ref lower_sign(td_call *call)
{
    td_ref input = td_input_arg(call);
    return td_where(td_onnx_apply(call, "isnan", input, NULL), input,
                    td_onnx_lower_as_target(call));
}

static td_ref lower_erf(td_call *call)
{
    return td_cast(td_onnx_lower_as_target(call), td_input_arg(call)->dtype);
}

static td_ref lower_is_inf(td_call *call)
{
    td_ref x = td_widen(td_onnx_floats_arg(call, "input"));
    return td_binary(TD_FN_OR,
                     td_with(TD_FN_EQ, x, td_bool_arg(call, "detect_positive") ? INFINITY : NAN),
                     td_with(TD_FN_EQ, x, td_bool_arg(call, "detect_negative") ? -INFINITY : NAN));
}

/* `variant` is true for HardSwish. */
static td_ref lower_hard_sigmoid(td_call *call)
{
    td_ref input = td_onnx_floats_arg(call, "input"), x = td_widen(input);
    bool is_swish = call->op->variant;
    td_ref line = td_with(TD_FN_ADD,
                          td_with(TD_FN_MUL, x, is_swish ? 1.0L / 6 : td_number_arg(call, "alpha")),
                          is_swish ? 0.5 : td_number_arg(call, "beta"));
    td_ref gate = td_with(TD_FN_MINIMUM, td_with(TD_FN_MAXIMUM, line, 0), 1);
    return td_cast(is_swish ? td_binary(TD_FN_MUL, x, gate) : gate, input->dtype);
}

static td_ref lower_prelu(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_ref slope =
        td_cast(td_fit(td_tensor_arg(call, "slope"), &input->shape, "slope"), input->dtype);
    return td_where(td_compare(TD_FN_LT, input, td_like(input, 0)),
                    td_onnx_apply(call, "mul", input, slope), input);
}

static td_ref lower_cast(td_call *call)
{
    td_ref like = td_tensor_arg(call, "other");
    return td_cast(td_input_arg(call), like ? like->dtype : (td_dtype)td_int_arg(call, "to"));
}

/* clang-format off */
#define UNARY(name, target) {OPERATOR(name, td_onnx_lower_as_target, 0, TD_INPUT), target}
#define BINARY(name, target) {OPERATOR(name, td_onnx_lower_as_target, 0, TD_INPUT, TD_OTHER), target}
#define VARIADIC(name, target, is_mean) {OPERATOR(name, lower_variadic, is_mean, {"inputs", TD_PARAM_TENSORS}), target}

/* These matter only to floats of 8 bits. */
#define CAST_OPTIONS INT("saturate", "null"), {"round_mode", TD_PARAM_TEXT, "null"}

static const td_onnx_operator rows[] = {
    BINARY("Add", "add"), BINARY("Sub", "sub"),
    {OPERATOR("Mul", lower_mul, 0, TD_INPUT, TD_OTHER), "mul"},
    {OPERATOR("Div", lower_div, 0, TD_INPUT, TD_OTHER)},
    {OPERATOR("Mod", lower_mod, 0, TD_INPUT, TD_OTHER, INT("fmod", "0"))},
    {OPERATOR("Pow", lower_pow, 0, TD_INPUT, TD_OTHER)},
    VARIADIC("Sum", "add", false), VARIADIC("Mean", "add", true),
    VARIADIC("Min", "minimum", false), VARIADIC("Max", "maximum", false),
    {OPERATOR("Clip", lower_clip, 0, TD_INPUT, OPTIONAL("min"), OPTIONAL("max"))},

    BINARY("Equal", "eq"), BINARY("Less", "lt"), BINARY("LessOrEqual", "le"), BINARY("Greater", "gt"),
    BINARY("GreaterOrEqual", "ge"), UNARY("IsNaN", "isnan"),
    {OPERATOR("IsInf", lower_is_inf, 0, TD_INPUT, INT("detect_negative", "1"), INT("detect_positive", "1"))},
    {OPERATOR("Where", td_onnx_lower_as_target, 0, TENSOR("condition"), TD_INPUT, TD_OTHER), "where"},

    BINARY("And", "logical_and"), BINARY("Or", "logical_or"), BINARY("Xor", "logical_xor"), UNARY("Not", "logical_not"),
    BINARY("BitwiseAnd", "bitwise_and"), BINARY("BitwiseOr", "bitwise_or"), BINARY("BitwiseXor", "bitwise_xor"),
    UNARY("BitwiseNot", "bitwise_not"),
    {OPERATOR("BitShift", lower_shift, 0, TD_INPUT, TD_OTHER, {"direction", TD_PARAM_CHOICE, NULL, TD_NAMES("LEFT", "RIGHT")})},

    UNARY("Abs", "abs"), UNARY("Neg", "neg"), UNARY("Reciprocal", "reciprocal"), UNARY("Sqrt", "sqrt"),
    UNARY("Floor", "floor"), UNARY("Ceil", "ceil"), UNARY("Round", "round"), UNARY("Exp", "exp"), UNARY("Log", "log"),
    UNARY("Sin", "sin"), UNARY("Cos", "cos"), UNARY("Tan", "tan"), UNARY("Asin", "asin"), UNARY("Acos", "acos"),
    UNARY("Atan", "atan"), UNARY("Sinh", "sinh"), UNARY("Cosh", "cosh"), UNARY("Tanh", "tanh"),
    UNARY("Asinh", "asinh"), UNARY("Acosh", "acosh"), UNARY("Atanh", "atanh"),
    {OPERATOR("Sign", lower_sign, 0, TD_INPUT), "sign"},
    {OPERATOR("Erf", lower_erf, 0, TD_INPUT), "erf"},

    UNARY("Relu", "relu"), UNARY("Sigmoid", "sigmoid"),
    {OPERATOR("Elu", td_onnx_lower_as_target, 0, TD_INPUT, FLOAT("alpha", "1.0")), "elu"},
    {OPERATOR("LeakyRelu", td_onnx_lower_as_target, 0, TD_INPUT,
              {"negative_slope", TD_PARAM_NUMBER, "0.009999999776482582", .alias = "alpha"}), "leaky_relu"},
    {OPERATOR("Softplus", td_onnx_lower_as_target, 0, TD_INPUT, FLOAT("threshold", "40")), "softplus"},
    {OPERATOR("Gelu", td_onnx_lower_as_target, 0, TD_INPUT, CHOICE("approximate", "none", "tanh")), "gelu"},
    {OPERATOR("HardSigmoid", lower_hard_sigmoid, false, TD_INPUT, FLOAT("alpha", "0.2"), FLOAT("beta", "0.5"))},
    {OPERATOR("HardSwish", lower_hard_sigmoid, true, TD_INPUT)},
    {OPERATOR("PRelu", lower_prelu, 0, TD_INPUT, TENSOR("slope")), .since = 7},

    {OPERATOR("Cast", lower_cast, 0, TD_INPUT, DATA_TYPE("to", NULL), CAST_OPTIONS)},
    {OPERATOR("CastLike", lower_cast, 0, TD_INPUT, TD_OTHER, CAST_OPTIONS)},
    UNARY("Identity", "clone"),
};
/* clang-format on */

const td_onnx_family td_onnx_elementwise = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
