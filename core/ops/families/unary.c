/* Functions of one element. */
#include "core/ops/families/family.h"

static td_ref checked_input(const td_call *call)
{
    td_ref input = td_input_arg(call);
    (void)td_common_dtype(call, input, NULL, NULL);
    return input;
}

/* Ops that only make sense on floats read other kinds as float64. */
static td_ref real_input(const td_call *call)
{
    td_ref input = td_input_arg(call);
    return td_cast(input, td_dtype_compute(td_float_dtype(input->dtype)));
}

static td_ref real_result(const td_call *call, td_ref value)
{
    return td_cast(value, td_float_dtype(td_input_arg(call)->dtype));
}

static td_ref reciprocal(td_ref value)
{
    return td_binary(TD_FN_DIV, td_like(value, 1), value);
}

static td_ref lower_real(td_call *call)
{
    return real_result(call, td_unary((td_fn)call->op->variant, real_input(call)));
}

static td_ref lower_same_dtype(td_call *call)
{
    td_ref input = checked_input(call);
    if (input->dtype == TD_BOOL)
        return input;
    return td_cast(td_unary((td_fn)call->op->variant, td_widen(input)), input->dtype);
}

/* Powers of ten are exact up to 10^10 in float32, and 10^22 in float64. */
static td_ref round_to_decimals(td_ref input, int64_t decimals)
{
    enum { MOST_IN_FLOAT32 = 10, MOST_IN_FLOAT64 = 308, MOST_THAT_MATTER = 330 };
    td_number places = fminl(fabsl((td_number)decimals), MOST_THAT_MATTER);
    td_ref x = places <= MOST_IN_FLOAT32 ? td_widen(input) : td_cast(input, TD_FLOAT64);
    td_fn fn = decimals > 0 ? TD_FN_ROUND_TO_FRACTION : TD_FN_ROUND_TO_MULTIPLE;

    /* If the power of ten exceeds float64's range, a factor of 2^128 is applied separately. */
    td_number factor = places <= MOST_IN_FLOAT64 ? 1 : decimals > 0 ? 0x1p128 : 0x1p-128;
    td_number power = powl(10, places);
    td_ref scaled = td_with(TD_FN_MUL, x, factor);
    td_ref rounded = td_with(fn, scaled, factor == 1 ? power : power * 0x1p-128);
    rounded = td_with(TD_FN_MUL, rounded, 1 / factor);

    /* The largest floats may round up out of range, and the nearest result is then the largest. */
    td_number highest = td_element_highest(input->dtype);
    bool may_overflow = decimals < 0 && nearbyintl(highest / power) * power > highest;
    if (may_overflow)
        rounded = td_with(TD_FN_MAXIMUM, td_with(TD_FN_MINIMUM, rounded, highest), -highest);
    return may_overflow || factor != 1 ? td_where(td_is_finite(scaled), rounded, x) : rounded;
}

static td_ref lower_rounding(td_call *call)
{
    td_ref input = checked_input(call);
    int64_t decimals = td_int_arg(call, "decimals");
    if (decimals == 0)
        return td_dtype_is_float(input->dtype) ? lower_real(call) : input;
    if (!td_dtype_is_float(input->dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "decimals", "decimals needs a float, not %s",
                  td_dtype_name(input->dtype));
    return real_result(call, round_to_decimals(input, decimals));
}

static td_ref lower_rsqrt(td_call *call)
{
    return real_result(call, reciprocal(td_unary(TD_FN_SQRT, real_input(call))));
}

static td_ref lower_reciprocal(td_call *call)
{
    return real_result(call, reciprocal(real_input(call)));
}

static td_ref lower_square(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dtype dtype = input->dtype == TD_BOOL ? TD_INT64 : input->dtype;
    td_ref x = td_cast(input, td_dtype_compute(dtype));
    return td_cast(td_binary(TD_FN_MUL, x, x), dtype);
}

static td_ref sigmoid(td_ref x)
{
    td_ref small = td_unary(TD_FN_EXP, td_unary(TD_FN_NEG, td_unary(TD_FN_ABS, x)));
    return td_binary(TD_FN_SIGMOID_FROM_EXP, x, small);
}

static td_ref lower_sigmoid(td_call *call)
{
    return real_result(call, sigmoid(real_input(call)));
}

static td_ref lower_relu(td_call *call)
{
    td_ref input = checked_input(call);
    return td_where(td_with(TD_FN_LT, td_widen(input), 0), td_like(input, 0), input);
}

/* Below −1000 every result is −0, which −∞ × 0 is not. */
static td_ref lower_silu(td_call *call)
{
    td_ref x = td_with(TD_FN_MAXIMUM, real_input(call), -1000);
    return real_result(call, td_binary(TD_FN_MUL, x, sigmoid(x)));
}

static td_ref lower_softplus(td_call *call)
{
    td_number beta = td_number_arg(call, "beta");
    td_ref x = real_input(call), z = td_with(TD_FN_MUL, x, beta);
    td_ref small = td_unary(TD_FN_EXP, td_unary(TD_FN_NEG, td_unary(TD_FN_ABS, z)));
    td_ref soft = td_binary(TD_FN_ADD, td_with(TD_FN_MAXIMUM, z, 0), td_unary(TD_FN_LOG1P, small));
    td_ref is_linear = td_binary(TD_FN_LT, td_like(z, td_number_arg(call, "threshold")), z);
    return real_result(call,
                       td_where(is_linear, x, beta == 1 ? soft : td_with(TD_FN_DIV, soft, beta)));
}

/* `variant` is true for elu. The second parameter scales what is below zero. */
static td_ref lower_leaky(td_call *call)
{
    td_ref x = real_input(call),
           below = call->op->variant ? td_unary(TD_FN_EXPM1, td_with(TD_FN_MINIMUM, x, 0)) : x;
    below = td_with(TD_FN_MUL, below, td_number_arg(call, call->op->params[1].name));
    return real_result(call, td_where(td_with(TD_FN_LT, x, 0), below, x));
}

/*
 * (1 + tanh u) ÷ 2 cancels below zero, but equals sigmoid(2u). That magnifies the rounding of u,
 * which is therefore found in float64. Below −40 every result is −0.
 */
static td_ref tanh_gelu(td_ref x)
{
    const td_number slope = -2 * M_2_SQRTPIl * M_SQRT1_2l;
    td_ref wide = td_cast(td_with(TD_FN_MAXIMUM, x, -40), TD_FLOAT64);
    td_ref bend = td_with(TD_FN_MUL, td_binary(TD_FN_MUL, wide, wide), slope * 0.044715L);
    td_ref exponent = td_binary(TD_FN_MUL, wide, td_with(TD_FN_ADD, bend, slope)); /* −2u */
    if (x->dtype == TD_FLOAT64)
        return td_binary(TD_FN_MUL, wide, sigmoid(td_unary(TD_FN_NEG, exponent)));

    /* Where this exponential overflows, the result rounds to 0 in a narrower dtype. */
    return td_binary(TD_FN_DIV, wide, td_with(TD_FN_ADD, td_unary(TD_FN_EXP, exponent), 1));
}

static td_ref lower_gelu(td_call *call)
{
    enum { EXACT, TANH };
    td_ref x = real_input(call);
    return real_result(call, td_int_arg(call, "approximate") == EXACT ? td_unary(TD_FN_GELU, x)
                                                                      : tanh_gelu(x));
}

enum { IS_NAN, IS_INFINITE, IS_FINITE };

static td_ref lower_classify(td_call *call)
{
    td_ref x = td_widen(td_input_arg(call));
    int question = call->op->variant;
    if (!td_dtype_is_float(x->dtype))
        return td_full(call->graph, TD_BOOL, &x->shape, question == IS_FINITE);
    if (question == IS_INFINITE)
        return td_with(TD_FN_EQ, td_unary(TD_FN_ABS, x), INFINITY);
    return question == IS_NAN ? td_unary(TD_FN_IS_NAN, x) : td_is_finite(x);
}

static td_ref lower_logical_not(td_call *call)
{
    return td_not(td_truth(td_input_arg(call)));
}

static td_ref lower_bitwise_not(td_call *call)
{
    return td_with(TD_FN_XOR, checked_input(call), -1);
}

/* clang-format off */
#define REALS TD_JSON({"input": [0.25, 1.5, 4.0]})
#define SIGNED TD_JSON({"input": [-2.0, 0.5]})
#define UNARY(name, text, traits, how, which)                                                      \
    {name, NULL, text, TD_PARAMS(TD_INPUT), TD_IN_PLACE | (traits), .example = REALS,              \
     .lower = (how), .variant = (which)}
#define CLASSIFY(name, text, question)                                                             \
    {name, NULL, text, TD_PARAMS(TD_INPUT), .example = TD_JSON({"input": [1.0, "NaN", "Infinity"]}), \
     .lower = lower_classify, .variant = (question)}

static const td_op ops[] = {
    UNARY("abs", "The absolute value.", TD_NO_BOOL | TD_WRAPS, lower_same_dtype, TD_FN_ABS),
    UNARY("neg", "−input.", TD_NO_BOOL | TD_WRAPS, lower_same_dtype, TD_FN_NEG),
    UNARY("sign", "−1, 0 or 1; 0 for NaN.", 0, lower_same_dtype, TD_FN_SIGN),
    UNARY("sqrt", "The square root.", 0, lower_real, TD_FN_SQRT),
    UNARY("rsqrt", "1 ÷ the square root.", 0, lower_rsqrt, 0),
    UNARY("reciprocal", "1 ÷ input.", 0, lower_reciprocal, 0),
    UNARY("square", "input × input.", TD_WRAPS, lower_square, 0),
    UNARY("exp", "e to the power of input.", 0, lower_real, TD_FN_EXP),
    UNARY("expm1", "exp(input) − 1, accurate near 0.", 0, lower_real, TD_FN_EXPM1),
    UNARY("log", "The natural logarithm.", 0, lower_real, TD_FN_LOG),
    UNARY("log1p", "log(1 + input), accurate near 0.", 0, lower_real, TD_FN_LOG1P),
    UNARY("log2", "The logarithm to base 2.", 0, lower_real, TD_FN_LOG2),
    UNARY("log10", "The logarithm to base 10.", 0, lower_real, TD_FN_LOG10),
    UNARY("sin", "The sine, of radians.", 0, lower_real, TD_FN_SIN),
    UNARY("cos", "The cosine, of radians.", 0, lower_real, TD_FN_COS),
    UNARY("tan", "The tangent, of radians.", 0, lower_real, TD_FN_TAN),
    UNARY("asin", "The inverse sine.", 0, lower_real, TD_FN_ASIN),
    UNARY("acos", "The inverse cosine.", 0, lower_real, TD_FN_ACOS),
    UNARY("atan", "The inverse tangent.", 0, lower_real, TD_FN_ATAN),
    UNARY("sinh", "The hyperbolic sine.", 0, lower_real, TD_FN_SINH),
    UNARY("cosh", "The hyperbolic cosine.", 0, lower_real, TD_FN_COSH),
    UNARY("tanh", "The hyperbolic tangent.", 0, lower_real, TD_FN_TANH),
    UNARY("asinh", "The inverse hyperbolic sine.", 0, lower_real, TD_FN_ASINH),
    UNARY("acosh", "The inverse hyperbolic cosine.", 0, lower_real, TD_FN_ACOSH),
    UNARY("atanh", "The inverse hyperbolic tangent.", 0, lower_real, TD_FN_ATANH),
    UNARY("erf", "The error function.", 0, lower_real, TD_FN_ERF),
    UNARY("erfc", "1 − erf(input), accurate where that is small.", 0, lower_real, TD_FN_ERFC),
    UNARY("lgamma", "The logarithm of the absolute value of the gamma function.", 0, lower_real, TD_FN_LGAMMA),
    UNARY("sigmoid", "1 ÷ (1 + exp(−input)).", 0, lower_sigmoid, 0),
    UNARY("relu", "0 in place of negative elements.", TD_NO_BOOL, lower_relu, 0),
    {"leaky_relu", .summary = "Negative elements times negative_slope, and the others as they are.",
     .params = TD_PARAMS(TD_INPUT, {"negative_slope", TD_PARAM_NUMBER, "0.01"}), .traits = TD_IN_PLACE,
     .example = SIGNED, .lower = lower_leaky, .variant = false},
    {"elu", .summary = "alpha × expm1 of negative elements, and the others as they are.",
     .params = TD_PARAMS(TD_INPUT, TD_ALPHA), .traits = TD_IN_PLACE,
     .example = SIGNED, .lower = lower_leaky, .variant = true},
    UNARY("silu", "input × sigmoid(input).", 0, lower_silu, 0),
    {"softplus", .summary = "log(1 + exp(beta × input)) ÷ beta; or input, where beta × input passes threshold.",
     .params = TD_PARAMS(TD_INPUT, {"beta", TD_PARAM_NUMBER, "1"}, {"threshold", TD_PARAM_NUMBER, "20"}),
     .traits = TD_IN_PLACE, .example = SIGNED, .lower = lower_softplus},
    {"gelu", .summary = "input × the normal distribution function of input.",
     .params = TD_PARAMS(TD_INPUT, {"approximate", TD_PARAM_CHOICE, "\"none\"", TD_NAMES("none", "tanh")}),
     .traits = TD_IN_PLACE, .example = REALS, .lower = lower_gelu},
    UNARY("floor", "Rounds down.", TD_NO_BOOL, lower_rounding, TD_FN_FLOOR),
    UNARY("ceil", "Rounds up.", TD_NO_BOOL, lower_rounding, TD_FN_CEIL),
    UNARY("trunc", "Rounds toward zero.", TD_NO_BOOL, lower_rounding, TD_FN_TRUNC),
    {"round", .summary = "Rounds to the nearest, and halves to even.",
     .params = TD_PARAMS(TD_INPUT, {"decimals", TD_PARAM_INT, "0"}), .traits = TD_IN_PLACE | TD_NO_BOOL,
     .example = REALS, .lower = lower_rounding, .variant = TD_FN_ROUND},
    CLASSIFY("isnan", "Whether each element is NaN.", IS_NAN),
    CLASSIFY("isinf", "Whether each element is infinite.", IS_INFINITE),
    CLASSIFY("isfinite", "Whether each element is neither NaN nor infinite.", IS_FINITE),
    UNARY("logical_not", "Whether each element is zero.", 0, lower_logical_not, 0),
    {"bitwise_not", .summary = "Flips every bit.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_IN_PLACE | TD_NO_FLOAT,
     .example = TD_JSON({"input": [0, 5]}), .lower = lower_bitwise_not},
};
/* clang-format on */

const td_family td_unary_ops = {"unary", ops, TD_COUNT_OF(ops)};
