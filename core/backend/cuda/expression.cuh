/* Cutting and measuring expressions. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* The part of an expression that gives the value of instruction `last`. */
td_expression td_expression_up_to(const td_expression *whole, int last);

/* Whether any of its values has 64 bits. */
bool td_is_wide(const td_expression *expression);

/* The worst-case cost of one element, in simple instructions. */
int td_cost_of(const td_expression *expression);

/* Whether a function takes more than a few dozen instructions. */
__host__ __device__ constexpr bool td_is_long(td_fn fn, td_dtype dtype)
{
    switch (fn) {
    case TD_FN_FLOOR_DIV:
    case TD_FN_FMOD:
    case TD_FN_REMAINDER:
    case TD_FN_POW:
    case TD_FN_ROUND_TO_FRACTION:
    case TD_FN_ROUND_TO_MULTIPLE:
    case TD_FN_HALF_POWER:
    case TD_FN_INVERSE_SQUARE:
    case TD_FN_SIGMOID_FROM_EXP:
    case TD_FN_GELU:
    case TD_FN_SIN:
    case TD_FN_COS:
    case TD_FN_RANDOM: return true;
    case TD_FN_DIV: return dtype != TD_FLOAT32;
    case TD_FN_SHIFT_LEFT:
    case TD_FN_SHIFT_RIGHT: return dtype >= TD_FLOAT32;
    default:
        return (fn >= TD_FN_LGAMMA && fn <= TD_FN_HYPOT) ||
               (dtype == TD_FLOAT64 && (fn == TD_FN_SQRT || fn >= TD_FN_EXP));
    }
}
