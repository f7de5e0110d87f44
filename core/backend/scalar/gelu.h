/*
 * gelu: x × Φ(x), where Φ is the normal distribution function. See scalar.h.
 *
 * The usual (1 + erf) ÷ 2 cancels below zero, so these start from the tail Φ(−|x|). That falls so
 * steeply that rounding its argument would cost x² units in the last place.
 */
#pragma once

#include "core/tensor/half.h"

/* a × b + c, in one step on the processors that have one. */
TD_SCALAR double td_multiply_add(double a, double b, double c)
{
#if defined(FP_FAST_FMA) && !defined(__CUDACC__)
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* c0 + c1 x + … + c4 x^4. */
TD_SCALAR double td_quartic(double x, double c0, double c1, double c2, double c3, double c4)
{
    double high = td_multiply_add(td_multiply_add(c4, x, c3), x, c2);
    return td_multiply_add(td_multiply_add(high, x, c1), x, c0);
}

/* 2^y, to 9 digits, for y from −1000 to 0. */
TD_SCALAR double td_rough_exp2(double y)
{
    double shifted = y + 0x1.8p52; /* whose low bits are y, rounded to an integer */
    double r = y - (shifted - 0x1.8p52);
    double p = td_quartic(r, 0.24022650922288757, 5.550327226670302e-2, 9.618056678524637e-3,
                          1.3400428177615838e-3, 1.546144469856913e-4);
    p = td_multiply_add(td_multiply_add(p, r, 0.6931472067028326), r, 1);
    return td_from_bits_f64(td_bits_f64(p) + (td_bits_f64(shifted) << 52));
}

/*
 * In float64, which has digits to spare. Φ(−z) is exp(−z² ÷ 2) × t × p(t), with t = 4 ÷ (4 + z) and
 * p a Chebyshev fit that is within 2.2e-8 for z up to 15. Past that, the tail is too small to show.
 */
TD_SCALAR float td_gelu_f32(float x)
{
    double z = fabsf(x) > 15 ? 15 : fabsf(x);
    double t = 4 / (4 + z);
    double u = t * t;
    double even = td_quartic(u, 9.974801271436115e-2, 9.56115754464568e-2, 8.885935963727733e-2,
                             3.507515429852541e-2, -6.0225852864002616e-2);
    double odd = td_quartic(u, 9.948556837798002e-2, 7.13885711862733e-2, 7.8662033366182e-3,
                            4.61199372332225e-2, 1.607147335708878e-2);
    double tail = td_rough_exp2(z * z * (-M_LOG2E / 2)) * (t * td_multiply_add(odd, t, even));
    return (float)(x < 0 ? -z * tail : x * (1 - tail));
}

TD_SCALAR double td_gelu_f64(double x)
{
    if (x < -40)
        return -0.0;
    double t = -x * M_SQRT1_2;
    double twice = erfc(t);
    if (!(x < -1))
        return x / 2 * twice;

    /* Corrects for the rounding error in t. Where erfc is small, its slope is −2t times itself. */
    const double rest_of_sqrt1_2 = -4.833646656726457e-17;
    double lost = fma(-x, M_SQRT1_2, -t) - x * rest_of_sqrt1_2;
    return x / 2 * (twice - twice * (2 * t * lost));
}
