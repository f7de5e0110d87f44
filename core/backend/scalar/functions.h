/*
 * The elementwise functions that back ends provide, listed by the dtypes they take.
 *
 * An entry is X(enumerator, name, form). For dtype suffix `f32`, function `add` is the scalar
 * `td_add_f32` of scalar/scalar.h. No function takes a 16-bit float: the graph widens those first.
 * With T the operands' dtype and K the signed integer of T's size, the forms are:
 *
 *   UNARY  T → T        TEST     T → bool        KEY    T → K
 *   BINARY T, T → T     COMPARE  T, T → bool     UNKEY  K → T
 */
#pragma once

/* Bools, integers and floats. */
#define TD_COMMON_FUNCTIONS(X)                                                                     \
    X(TD_FN_EQ, eq, COMPARE)                                                                       \
    X(TD_FN_NE, ne, COMPARE)                                                                       \
    X(TD_FN_LT, lt, COMPARE)                                                                       \
    X(TD_FN_LE, le, COMPARE)                                                                       \
    X(TD_FN_MINIMUM, minimum, BINARY)                                                              \
    X(TD_FN_MAXIMUM, maximum, BINARY)

/* Integers and floats. */
#define TD_NUMBER_FUNCTIONS(X)                                                                     \
    X(TD_FN_ADD, add, BINARY)                                                                      \
    X(TD_FN_SUB, sub, BINARY)                                                                      \
    X(TD_FN_MUL, mul, BINARY)                                                                      \
    X(TD_FN_DIV, div, BINARY)                                                                      \
    X(TD_FN_FLOOR_DIV, floor_div, BINARY)                                                          \
    X(TD_FN_FMOD, fmod, BINARY)                                                                    \
    X(TD_FN_REMAINDER, remainder, BINARY)                                                          \
    X(TD_FN_POW, pow, BINARY)                                                                      \
    X(TD_FN_SHIFT_LEFT, shift_left, BINARY)                                                        \
    X(TD_FN_SHIFT_RIGHT, shift_right, BINARY)                                                      \
    X(TD_FN_NEG, neg, UNARY)                                                                       \
    X(TD_FN_ABS, abs, UNARY)                                                                       \
    X(TD_FN_SIGN, sign, UNARY)

/* Bools and integers. */
#define TD_BIT_FUNCTIONS(X)                                                                        \
    X(TD_FN_AND, bit_and, BINARY)                                                                  \
    X(TD_FN_OR, bit_or, BINARY)                                                                    \
    X(TD_FN_XOR, bit_xor, BINARY)

/* Floats; made of exactly rounded steps, so the same on every device. */
#define TD_FLOAT_FUNCTIONS(X)                                                                      \
    X(TD_FN_SQRT, sqrt, UNARY)                                                                     \
    X(TD_FN_HALF_POWER, half_power, UNARY)                                                         \
    X(TD_FN_INVERSE_SQUARE, inverse_square, UNARY)                                                 \
    X(TD_FN_SIGMOID_FROM_EXP, sigmoid_from_exp, BINARY)                                            \
    X(TD_FN_FLOOR, floor, UNARY)                                                                   \
    X(TD_FN_CEIL, ceil, UNARY)                                                                     \
    X(TD_FN_ROUND, round, UNARY)                                                                   \
    X(TD_FN_ROUND_TO_FRACTION, round_to_fraction, BINARY)                                          \
    X(TD_FN_ROUND_TO_MULTIPLE, round_to_multiple, BINARY)                                          \
    X(TD_FN_TRUNC, trunc, UNARY)                                                                   \
    X(TD_FN_IS_NAN, is_nan, TEST)                                                                  \
    X(TD_FN_KEY, key, KEY)                                                                         \
    X(TD_FN_TIE_KEY, tie_key, KEY)                                                                 \
    X(TD_FN_UNKEY, unkey, UNKEY)

/* Floats; within a few units in the last place. */
#define TD_ACTIVATION_FUNCTIONS(X) X(TD_FN_GELU, gelu, UNARY)

/* Floats; within 1 unit in the last place on the CPU. */
#define TD_PRECISE_LIBRARY_FUNCTIONS(X)                                                            \
    X(TD_FN_EXP, exp, UNARY)                                                                       \
    X(TD_FN_EXPM1, expm1, UNARY)                                                                   \
    X(TD_FN_LOG, log, UNARY)                                                                       \
    X(TD_FN_LOG1P, log1p, UNARY)                                                                   \
    X(TD_FN_LOG2, log2, UNARY)                                                                     \
    X(TD_FN_LOG10, log10, UNARY)                                                                   \
    X(TD_FN_SIN, sin, UNARY)                                                                       \
    X(TD_FN_COS, cos, UNARY)                                                                       \
    X(TD_FN_TANH, tanh, UNARY)                                                                     \
    X(TD_FN_ERF, erf, UNARY)                                                                       \
    X(TD_FN_LGAMMA, lgamma, UNARY)

/* Floats; within 4 units in the last place on the CPU, where 1 would take three times as long. */
#define TD_FAST_LIBRARY_FUNCTIONS(X)                                                               \
    X(TD_FN_ERFC, erfc, UNARY)                                                                     \
    X(TD_FN_TAN, tan, UNARY)                                                                       \
    X(TD_FN_ASIN, asin, UNARY)                                                                     \
    X(TD_FN_ACOS, acos, UNARY)                                                                     \
    X(TD_FN_ATAN, atan, UNARY)                                                                     \
    X(TD_FN_SINH, sinh, UNARY)                                                                     \
    X(TD_FN_COSH, cosh, UNARY)                                                                     \
    X(TD_FN_ASINH, asinh, UNARY)                                                                   \
    X(TD_FN_ACOSH, acosh, UNARY)                                                                   \
    X(TD_FN_ATANH, atanh, UNARY)                                                                   \
    X(TD_FN_ATAN2, atan2, BINARY)                                                                  \
    X(TD_FN_HYPOT, hypot, BINARY)

/* Each back end takes these from its own maths library, under the C library's names. */
#define TD_TRANSCENDENTAL_FUNCTIONS(X) TD_PRECISE_LIBRARY_FUNCTIONS(X) TD_FAST_LIBRARY_FUNCTIONS(X)

/* A function's parameters or arguments by its form, as in `TD_OPERANDS_##form(a, b)`. */
#define TD_OPERANDS_UNARY(a, b) a
#define TD_OPERANDS_BINARY(a, b) a, b

/* uint64 alone. */
#define TD_RANDOM_FUNCTIONS(X)                                                                     \
    X(TD_FN_RANDOM, random, BINARY)                                                                \
    X(TD_FN_MUL_HIGH, mul_high, BINARY)

#define TD_FUNCTIONS(X)                                                                            \
    TD_COMMON_FUNCTIONS(X)                                                                         \
    TD_NUMBER_FUNCTIONS(X)                                                                         \
    TD_BIT_FUNCTIONS(X)                                                                            \
    TD_FLOAT_FUNCTIONS(X)                                                                          \
    TD_ACTIVATION_FUNCTIONS(X)                                                                     \
    TD_TRANSCENDENTAL_FUNCTIONS(X)                                                                 \
    TD_RANDOM_FUNCTIONS(X)

#define TD_FUNCTION_ENUMERATOR(enumerator, name, form) enumerator,
typedef enum td_fn {
    /* These five take every dtype, and need no scalar function of their own. */
    TD_FN_LOAD,     /* the elements of a source */
    TD_FN_CONSTANT, /* one value everywhere */
    TD_FN_IOTA,     /* each element's row-major position, as int64 */
    TD_FN_CAST,     /* `td_to_f32_i8` and its like */
    TD_FN_WHERE,    /* bool, T, T → T */

    /* What the reduce engine gives for the element's row. Only fusion makes this. */
    TD_FN_REDUCE_ROW,

    /* clang-format off */
    TD_FUNCTIONS(TD_FUNCTION_ENUMERATOR)
    TD_FN_COUNT
    /* clang-format on */
} td_fn;
#undef TD_FUNCTION_ENUMERATOR

/* How many registers the function reads. */
static inline int td_operand_count(td_fn fn)
{
    enum { UNARY = 1, TEST = 1, KEY = 1, UNKEY = 1, BINARY = 2, COMPARE = 2 };
#define TD_FUNCTION_FORM(enumerator, name, form) form,
    /* clang-format off */
    static const signed char counts[TD_FN_COUNT] = {
        0, 0, 0, 1, 3, 1, TD_FUNCTIONS(TD_FUNCTION_FORM)
    };
    /* clang-format on */
#undef TD_FUNCTION_FORM
    return counts[fn];
}
