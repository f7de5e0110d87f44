/*
 * The scalar functions of functions.h and the casts, written once for C and CUDA.
 *
 * The templates here are ordinary C, included once for each dtype with T as its storage type and
 * TD_NAMED(add) as `td_add_f32`. They prefer selects to branches, so that loops over them
 * vectorise.
 *
 * The cast `td_to_f32_i8` makes a float32 of an int8. Casts round once, to nearest even. A float
 * becomes an integer by truncating and saturating, with NaN as 0. Integers wrap. Non-zero is true.
 */
#pragma once

#include "core/backend/scalar/exponent.h"
#include "core/backend/scalar/gelu.h"
#include "core/tensor/half.h"

#include <stdbool.h>

#define TD_PASTE_EXPANDED(a, b) a##b
#define TD_PASTE(a, b) TD_PASTE_EXPANDED(a, b)
#define TD_NAMED(name) TD_PASTE(td_##name##_, SUFFIX)

/* X(suffix, type, lowest, highest). */
#define TD_INTEGER_TYPES(X)                                                                        \
    X(u8, uint8_t, 0, UINT8_MAX)                                                                   \
    X(u16, uint16_t, 0, UINT16_MAX)                                                                \
    X(u32, uint32_t, 0, UINT32_MAX)                                                                \
    X(u64, uint64_t, 0, UINT64_MAX)                                                                \
    X(i8, int8_t, INT8_MIN, INT8_MAX)                                                              \
    X(i16, int16_t, INT16_MIN, INT16_MAX)                                                          \
    X(i32, int32_t, INT32_MIN, INT32_MAX)                                                          \
    X(i64, int64_t, INT64_MIN, INT64_MAX)

#define TD_TEMPLATE "core/backend/scalar/template.h"
#include "core/backend/scalar/each_dtype.h"

TD_SCALAR uint64_t td_mul_high_u64(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* A float64 sum that overflows is replaced by a sum of the terms times this, which cannot. */
#define TD_SUM_SCALE 0x1p-64

TD_SCALAR double td_wide_quotient(double sum, double scaled_sum, double divisor)
{
    return isfinite(sum) ? sum / divisor : scaled_sum / divisor / TD_SUM_SCALE;
}

/*
 * Rounds a small float64, or a vector of them, to an integer. TD_REDUCE_EXCESS sums whole parts and
 * fractions separately, so that subtracting 1 is exact.
 */
#define TD_WHOLE_PART(x) ((x) + 0x1p52 - 0x1p52)

/* The sum of squared deviations from the mean, given the sum and the sum of squares. */
TD_SCALAR double td_spread(double sum, double squares, double count)
{
    double spread = squares - sum * (sum / count);
    return squares == INFINITY && sum - sum == 0 ? squares : spread < 0 ? 0 : spread;
}

/* SplitMix64's finaliser: a bijection in which every output bit depends on every input bit. */
TD_SCALAR uint64_t td_scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

/* The generator's output at `counter`. Under one key, no two counters give the same bits. */
TD_SCALAR uint64_t td_random_u64(uint64_t counter, uint64_t key)
{
    return td_scramble(td_scramble(counter * UINT64_C(0x9E3779B97F4A7C15) + key) ^ key);
}
