/* Arithmetic between two operands, which broadcast. */
#include "core/ops/families/family.h"

typedef struct operands {
    td_dtype dtype; /* of the result */
    td_ref a;
    td_ref b;
} operands;

/* Whether the value is a float64 scalar outside float32's normal range. */
static bool is_beyond_float32(td_ref value)
{
    td_number number = 0;
    if (value->dtype != TD_FLOAT64 || value->shape.rank > 0 || !td_is_constant(value, &number))
        return false;
    return isfinite(number) && number != 0 && (fabsl(number) < FLT_MIN || fabsl(number) > FLT_MAX);
}

/* With such a scalar the result may still be in range, so the op is computed in float64. */
static operands operands_of(td_dtype dtype, td_ref a, td_ref b, const char *b_param)
{
    if (!td_dtype_is_float(dtype) || !(is_beyond_float32(a) || is_beyond_float32(b)))
        return (operands){dtype, td_operand(a, dtype, "input"), td_operand(b, dtype, b_param)};
    a = is_beyond_float32(a) ? a : td_operand(a, dtype, "input");
    b = is_beyond_float32(b) ? b : td_operand(b, dtype, b_param);
    return (operands){dtype, td_cast(a, TD_FLOAT64), td_cast(b, TD_FLOAT64)};
}

static operands operands_as(const td_call *call, td_dtype dtype)
{
    return operands_of(dtype, td_input_arg(call), td_tensor_arg(call, "other"), "other");
}

static td_dtype common_dtype(const td_call *call)
{
    return td_common_dtype(call, td_input_arg(call), td_tensor_arg(call, "other"), NULL);
}

static td_ref apply(td_fn fn, operands x)
{
    if (x.dtype == TD_BOOL && (fn == TD_FN_ADD || fn == TD_FN_MUL))
        fn = fn == TD_FN_ADD ? TD_FN_OR : TD_FN_AND;
    return td_cast(td_binary(fn, x.a, x.b), x.dtype);
}

static td_ref lower_plain(td_call *call)
{
    return apply((td_fn)call->op->variant, operands_as(call, common_dtype(call)));
}

td_ref td_scale_by(const td_call *call, td_ref value, const char *param)
{
    if (td_number_arg(call, param) == 1)
        return value;
    return apply(TD_FN_MUL, operands_of(value->dtype, value, td_tensor_arg(call, param), param));
}

static td_ref lower_scaled(td_call *call)
{
    td_fn fn = (td_fn)call->op->variant;
    bool has_bool =
        td_input_arg(call)->dtype == TD_BOOL || td_tensor_arg(call, "other")->dtype == TD_BOOL;
    if (fn == TD_FN_SUB && has_bool)
        td_refuse(call->graph, TD_INVALID_DTYPE, NULL,
                  "sub does not work on bool; use logical_xor or logical_not");
    operands x = operands_as(call, common_dtype(call));
    x.b = td_scale_by(call, x.b, "alpha");
    return apply(fn, x);
}

static td_ref divide(const td_call *call, td_fn fn)
{
    operands x = operands_as(call, common_dtype(call));
    if (x.dtype == TD_BOOL)
        td_refuse(call->graph, TD_INVALID_DTYPE, NULL, "rounded division does not work on bool");
    td_shape shape = td_joint_shape((td_ref[]){x.a, x.b}, 2);
    if (!td_dtype_is_float(x.dtype) && td_shape_count(&shape) > 0)
        td_require(x.b, (td_rule){-INFINITY, INFINITY, .excludes_zero = true}, TD_DIVISION_BY_ZERO,
                   "other", "and an integer cannot be divided by zero");
    if (fn == TD_FN_DIV && td_dtype_is_float(x.dtype))
        return td_cast(td_unary(TD_FN_TRUNC, td_binary(fn, x.a, x.b)), x.dtype);
    return apply(fn, x);
}

static td_ref lower_div(td_call *call)
{
    enum { TRUNC, FLOOR };
    if (td_given(call, "rounding_mode"))
        return divide(call,
                      td_int_arg(call, "rounding_mode") == TRUNC ? TD_FN_DIV : TD_FN_FLOOR_DIV);
    return apply(TD_FN_DIV, operands_as(call, td_float_dtype(common_dtype(call))));
}

static td_ref lower_rounded_division(td_call *call)
{
    return divide(call, (td_fn)call->op->variant);
}

static td_ref lower_real(td_call *call)
{
    return apply((td_fn)call->op->variant, operands_as(call, td_float_dtype(common_dtype(call))));
}

/* Equal infinities have no difference, but their result is the same as with none. */
static td_ref lower_logaddexp(td_call *call)
{
    operands x = operands_as(call, td_float_dtype(common_dtype(call)));
    td_ref top = td_binary(TD_FN_MAXIMUM, x.a, x.b);
    td_ref gap = td_binary(TD_FN_SUB, td_binary(TD_FN_MINIMUM, x.a, x.b), top);
    gap = td_where(td_binary(TD_FN_EQ, x.a, x.b), td_like(gap, 0), gap);
    return td_cast(td_binary(TD_FN_ADD, top, td_unary(TD_FN_LOG1P, td_unary(TD_FN_EXP, gap))),
                   x.dtype);
}

/* It starts from the nearer end, so both ends are exact. Half the way cannot overflow. */
static td_ref lower_lerp(td_call *call)
{
    td_ref weight = td_tensor_arg(call, "weight");
    td_dtype dtype = td_float_dtype(
        td_common_dtype(call, td_input_arg(call), td_tensor_arg(call, "other"), weight));
    operands x = operands_as(call, dtype);
    weight = td_cast(weight, x.a->dtype);
    td_ref is_early = td_with(TD_FN_LT, td_unary(TD_FN_ABS, weight), 0.5), start = NULL;
    td_number known = 0;
    if (td_is_constant(weight, &known) && weight->shape.rank == 0)
        start = fabsl(known) < 0.5 ? x.a : x.b;
    else
        start = td_where(is_early, x.a, x.b);
    td_ref share = td_where(is_early, weight, td_with(TD_FN_SUB, weight, 1));
    td_ref half_way =
        td_binary(TD_FN_SUB, td_with(TD_FN_MUL, x.b, 0.5), td_with(TD_FN_MUL, x.a, 0.5));
    td_ref step = td_binary(TD_FN_MUL, td_with(TD_FN_MUL, share, 2), half_way);
    return td_cast(td_binary(TD_FN_ADD, start, step), dtype);
}

static td_ref lower_shift(td_call *call)
{
    td_fn fn = (td_fn)call->op->variant;
    td_dtype dtype = common_dtype(call);
    td_ref count = td_tensor_arg(call, "other");
    operands x = {dtype, td_operand(td_input_arg(call), dtype, "input")};

    td_number known = 0;
    if (td_dtype_is_float(dtype) && td_is_constant(count, &known) && count->shape.rank == 0 &&
        fabsl(known) <= 126 && known == truncl(known)) {
        x.b = td_like(x.a, exp2l(fn == TD_FN_SHIFT_LEFT ? known : -known));
        return apply(TD_FN_MUL, x);
    }

    /* Every count outside [0, 64) shifts everything out, and must not wrap into that range. */
    if (!td_dtype_is_float(dtype) && td_dtype_promote(count->dtype, dtype) != dtype) {
        if (td_is_constant(count, &known))
            count = td_full(call->graph, dtype, &count->shape, known < 0 ? 64 : fminl(known, 64));
        else
            count = td_cast(td_with(TD_FN_MINIMUM, td_cast(count, TD_UINT64), 64), dtype);
    }
    x.b = td_dtype_is_float(dtype) ? td_cast(count, x.a->dtype) : td_operand(count, dtype, "other");
    return apply(fn, x);
}

/* Powers. */

td_ref td_power(td_ref base, td_number exponent)
{
    if (exponent == 2 || exponent == 3) {
        td_ref squared = td_binary(TD_FN_MUL, base, base);
        return exponent == 2 ? squared : td_binary(TD_FN_MUL, squared, base);
    }
    if (exponent == 0.5)
        return td_unary(TD_FN_HALF_POWER, base);
    if (exponent == -2)
        return td_unary(TD_FN_INVERSE_SQUARE, base);
    if (exponent == -0.5 || exponent == -1)
        return td_binary(TD_FN_DIV, td_like(base, 1), td_power(base, -exponent));
    return exponent == 1 ? base : td_with(TD_FN_POW, base, exponent);
}

/* pow in float64 for any integer exponent, split into a small part and a multiple of 2,048. */
static td_ref power_in_two_parts(td_ref base, td_ref exponent)
{
    base = td_cast(base, TD_FLOAT64);
    exponent = td_cast(exponent, exponent->dtype == TD_UINT64 ? TD_UINT64 : TD_INT64);
    td_ref low = td_with(TD_FN_FMOD, exponent, 2048);
    td_ref high = td_binary(TD_FN_SUB, exponent, low);
    return td_binary(TD_FN_MUL, td_binary(TD_FN_POW, base, td_cast(high, TD_FLOAT64)),
                     td_binary(TD_FN_POW, base, td_cast(low, TD_FLOAT64)));
}

static td_ref is_larger(td_ref integers, td_number size)
{
    return td_binary(TD_FN_LT, td_like(integers, size), td_unary(TD_FN_ABS, integers));
}

static td_ref power_by_floats(td_ref base, td_ref exponent, td_dtype dtype)
{
    return td_cast(td_binary(TD_FN_POW, base, td_cast(exponent, base->dtype)), dtype);
}

/* A float would round a large integer exponent, and lose the sign that an odd one gives. */
static td_ref power_by_integers(td_ref base, td_ref exponent, td_dtype dtype)
{
    td_number exact_up_to = ldexpl(1, td_element_digits(base->dtype));
    if (td_is_within(exponent, (td_rule){-exact_up_to, exact_up_to}))
        return power_by_floats(base, exponent, dtype);

    td_ref branch = td_begin_branch(is_larger(exponent, exact_up_to));
    td_ref exact = td_cast(power_in_two_parts(base, exponent), dtype);
    td_ref rare = td_end_branch(
        td_where(is_larger(exponent, exact_up_to), exact, power_by_floats(base, exponent, dtype)));
    return td_choose(branch, rare, power_by_floats(base, exponent, dtype));
}

static td_ref lower_pow(td_call *call)
{
    td_ref exponent = td_tensor_arg(call, "other");
    operands x = operands_as(call, common_dtype(call));
    td_number known = 0, given = 0;
    bool is_float = td_dtype_is_float(x.dtype);
    bool is_constant = td_is_constant(x.b, &known) && td_is_constant(exponent, &given);
    if (is_float && exponent->rounded)
        td_require(x.a, (td_rule){0, INFINITY, .spares_non_finite = true}, TD_INVALID_VALUE,
                   "input",
                   "and an exponent of more than 64 bits may be odd or even; write it with a '.'");
    if (is_float && td_dtype_kind(exponent->dtype) == TD_KIND_INTEGER &&
        !(is_constant && known == given))
        return power_by_integers(x.a, exponent, x.dtype);
    if (!exponent->untyped || exponent->shape.rank > 0 || !is_constant)
        return apply(TD_FN_POW, x);
    if (known < 0 && !is_float)
        td_refuse(call->graph, TD_INVALID_VALUE, "other",
                  "other is %Lg, but an integer cannot be raised to a negative power", known);

    /* These round twice. Done in float64, the extra error cannot show in a narrower result. */
    bool rounds_twice = is_float && (known == 3 || known == -2 || known == -0.5);
    return td_cast(td_power(rounds_twice ? td_cast(x.a, TD_FLOAT64) : x.a, known), x.dtype);
}

/* clang-format off */
#define PAIR TD_JSON({"input": [7, -7, 12], "other": 3})
#define BOTH TD_PARAMS(TD_INPUT, TD_OTHER)

static const td_op ops[] = {
    {"add", "add_scaled", "input + alpha × other.", TD_PARAMS(TD_INPUT, TD_OTHER, TD_ALPHA), TD_IN_PLACE | TD_WRAPS,
     .example = PAIR, .lower = lower_scaled, .variant = TD_FN_ADD},
    {"sub", "sub_scaled", "input − alpha × other.", TD_PARAMS(TD_INPUT, TD_OTHER, TD_ALPHA),
     TD_IN_PLACE | TD_NO_BOOL | TD_WRAPS, .example = PAIR, .lower = lower_scaled, .variant = TD_FN_SUB},
    {"mul", NULL, "input × other.", BOTH, TD_IN_PLACE | TD_WRAPS,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_MUL},
    {"div", NULL, "input ÷ other, as a float unless a rounding mode is given.",
     TD_PARAMS(TD_INPUT, TD_OTHER, {"rounding_mode", TD_PARAM_CHOICE, "null", TD_NAMES("trunc", "floor")}),
     TD_IN_PLACE | TD_WRAPS, .example = PAIR, .lower = lower_div},
    {"floor_divide", NULL, "input ÷ other, rounded down.", BOTH, TD_IN_PLACE | TD_NO_BOOL | TD_WRAPS,
     .example = PAIR, .lower = lower_rounded_division, .variant = TD_FN_FLOOR_DIV},
    {"fmod", NULL, "The exact remainder, with the sign of input.", BOTH, TD_IN_PLACE | TD_NO_BOOL,
     .example = PAIR, .lower = lower_rounded_division, .variant = TD_FN_FMOD},
    {"remainder", NULL, "The remainder with the sign of other.", BOTH, TD_IN_PLACE | TD_NO_BOOL,
     .example = PAIR, .lower = lower_rounded_division, .variant = TD_FN_REMAINDER},
    {"pow", NULL, "input to the power of other.",
     TD_PARAMS(TD_INPUT, {"other", TD_PARAM_TENSOR, .alias = "exponent"}),
     TD_IN_PLACE | TD_NO_BOOL | TD_WRAPS, .example = PAIR, .lower = lower_pow},
    {"atan2", NULL, "The angle of the point (other, input), from −π to π.", BOTH, TD_IN_PLACE,
     .example = PAIR, .lower = lower_real, .variant = TD_FN_ATAN2},
    {"hypot", NULL, "The square root of input² + other², with no overflow.", BOTH, TD_IN_PLACE,
     .example = PAIR, .lower = lower_real, .variant = TD_FN_HYPOT},
    {"logaddexp", NULL, "log(exp(input) + exp(other)), with no overflow.", BOTH, TD_IN_PLACE,
     .example = PAIR, .lower = lower_logaddexp},
    {"lerp", NULL, "input + weight × (other − input).",
     TD_PARAMS(TD_INPUT, {"other", TD_PARAM_TENSOR, .alias = "end"}, {"weight", TD_PARAM_TENSOR}), TD_IN_PLACE,
     .example = TD_JSON({"input": [0.0, 4.0], "other": 8, "weight": 0.25}), .lower = lower_lerp},
    {"minimum", NULL, "The smaller of each pair; NaN wins.", BOTH, TD_IN_PLACE,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_MINIMUM},
    {"maximum", NULL, "The larger of each pair; NaN wins.", BOTH, TD_IN_PLACE,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_MAXIMUM},
    {"bitwise_and", "bitand", "The bits set in both.", BOTH, TD_IN_PLACE | TD_NO_FLOAT,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_AND},
    {"bitwise_or", "bitor", "The bits set in either.", BOTH, TD_IN_PLACE | TD_NO_FLOAT,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_OR},
    {"bitwise_xor", "bitxor", "The bits set in just one.", BOTH, TD_IN_PLACE | TD_NO_FLOAT,
     .example = PAIR, .lower = lower_plain, .variant = TD_FN_XOR},
    {"bitwise_left_shift", "lshift", "Shifts left by other; a float is multiplied by 2^other.", BOTH,
     TD_IN_PLACE | TD_NO_BOOL | TD_WRAPS, .example = PAIR, .lower = lower_shift,
     .variant = TD_FN_SHIFT_LEFT},
    {"bitwise_right_shift", "rshift", "Shifts right by other; a float is divided by 2^other.", BOTH,
     TD_IN_PLACE | TD_NO_BOOL, .example = PAIR, .lower = lower_shift, .variant = TD_FN_SHIFT_RIGHT},
};
/* clang-format on */

const td_family td_pairwise_ops = {"pairwise", ops, TD_COUNT_OF(ops)};
