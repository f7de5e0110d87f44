/* Arithmetic on a float64 as a mantissa and a power of two. See scalar.h. */
#pragma once

#include "core/tensor/half.h"

#include <float.h>
#include <stdbool.h>

/* Zeros, infinities and NaN are their own mantissas, with an exponent of 0. */
typedef struct td_parts {
    double mantissa; /* otherwise in [1, 2) in magnitude, and signed */
    double exponent;
} td_parts;

TD_SCALAR td_parts td_split(double x)
{
    const uint64_t exponent_bits = UINT64_C(0x7FF) << 52;
    bool is_subnormal = fabs(x) < DBL_MIN;
    uint64_t bits = td_bits_f64(is_subnormal ? x * 0x1p64 : x);
    double mantissa = td_from_bits_f64((bits & ~exponent_bits) | td_bits_f64(1));

    /* Putting the field in the low bits of 2^52 avoids a conversion, so loops vectorise. */
    double field = td_from_bits_f64((bits & exponent_bits) >> 52 | td_bits_f64(0x1p52)) - 0x1p52;
    double exponent = field - (is_subnormal ? 1023 + 64 : 1023);
    bool splits = (x != 0) & (fabs(x) <= DBL_MAX);
    td_parts parts = {splits ? mantissa : x, splits ? exponent : 0};
    return parts;
}

/* A product that neither overflows nor underflows. */
TD_SCALAR td_parts td_multiply_parts(td_parts a, td_parts b)
{
    td_parts product = td_split(a.mantissa * b.mantissa);
    product.exponent += a.exponent + b.exponent;
    return product;
}

/* Beyond the clamp, every finite result is 0 or infinite. */
TD_SCALAR double td_unsplit(td_parts parts)
{
    double exponent = parts.exponent < -4096  ? -4096
                      : parts.exponent > 4096 ? 4096
                                              : parts.exponent;
    return ldexp(parts.mantissa, (int)exponent);
}

TD_SCALAR uint64_t td_multiply_modulo(uint64_t a, uint64_t b, uint64_t modulus)
{
    return (uint64_t)((unsigned __int128)a * b % modulus);
}

/*
 * C's fmod, which some libraries compute one quotient bit at a time. With integer mantissas, it is
 * a × 2^gap modulo b, and that power takes at most six squarings.
 */
TD_SCALAR double td_exact_fmod(double a, double b)
{
    if (!(fabs(a) <= DBL_MAX && fabs(b) > 0))
        return NAN;
    if (fabs(a) < fabs(b))
        return a;
    td_parts dividend = td_split(fabs(a));
    td_parts divisor = td_split(fabs(b));
    uint64_t modulus = (uint64_t)(divisor.mantissa * 0x1p52);
    unsigned gap = (unsigned)(dividend.exponent - divisor.exponent);

    int squarings = 0;
    while (gap >> squarings >= 64)
        squarings++;
    uint64_t power = UINT64_C(1) << (gap >> squarings);
    while (squarings-- > 0)
        power = td_multiply_modulo(power, power, modulus) << (gap >> squarings & 1);
    uint64_t rest = td_multiply_modulo((uint64_t)(dividend.mantissa * 0x1p52), power, modulus);
    return copysign(ldexp((double)rest, (int)divisor.exponent - 52), a);
}
