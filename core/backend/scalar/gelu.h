/*
 * gelu: x × Φ(x), where Φ is the normal distribution function. See scalar.h.
 *
 * The usual (1 + erf) ÷ 2 cancels below zero, so these start from the tail Φ(−|x|). That falls so
 * steeply that rounding its argument would cost x² units in the last place.
 */
#pragma once

#include "core/tensor/half.h"

/* Every GPU has a fused multiply-add, but not every CPU. */
#ifdef __CUDA_ARCH__
#define TD_MULTIPLY_ADD(a, b, c) fma(a, b, c)
#else
#define TD_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

TD_SCALAR double td_quadratic(double x, const double *terms)
{
    return TD_MULTIPLY_ADD(TD_MULTIPLY_ADD(terms[2], x, terms[1]), x, terms[0]);
}

/* For a normal `x`. A GPU's division has a branch, which keeps elements from being interleaved. */
TD_SCALAR double td_four_over(double x)
{
#ifdef __CUDA_ARCH__
    double rough;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
    double error = fma(-x, rough, 1.0);
    return 4 * fma(rough, fma(error, error, error), rough);
#else
    return 4 / x;
#endif
}

/* 2^y to 9 digits, for y from −1000 to 0. */
TD_SCALAR double td_rough_exp2(double y)
{
    const double terms[] = {1,
                            0.6931472067028326,
                            0.24022650922288757,
                            5.550327226670302e-2,
                            9.618056678524637e-3,
                            1.3400428177615838e-3,
                            1.546144469856913e-4};
    double shifted = y + 0x1.8p52; /* whose low bits are y, rounded to an integer */
    double r = y - (shifted - 0x1.8p52), cube = r * r * r;
    double p = TD_MULTIPLY_ADD(terms[6], cube, td_quadratic(r, terms + 3));
    p = TD_MULTIPLY_ADD(p, cube, td_quadratic(r, terms));
    return td_from_bits_f64(td_bits_f64(p) + (td_bits_f64(shifted) << 52));
}

/*
 * In float64, which has digits to spare. Φ(−z) is exp(−z² ÷ 2) × t × p(t), with t = 4 ÷ (4 + z) and
 * p a Chebyshev fit that is within 2.2e-8 for z up to 15. Past that, the tail is too small to show.
 */
TD_SCALAR float td_gelu_f32(float x)
{
    const double terms[] = {9.974801271436115e-2, 9.948556837798002e-2, 9.56115754464568e-2,
                            7.13885711862733e-2,  8.885935963727733e-2, 7.8662033366182e-3,
                            3.507515429852541e-2, 4.61199372332225e-2,  -6.0225852864002616e-2,
                            1.607147335708878e-2};
    double z = fabsf(x) > 15 ? 15 : fabsf(x);
    double t = td_four_over(4 + z), cube = t * t * t;
    double p = TD_MULTIPLY_ADD(terms[9], cube, td_quadratic(t, terms + 6));
    p = TD_MULTIPLY_ADD(p, cube, td_quadratic(t, terms + 3));
    p = TD_MULTIPLY_ADD(p, cube, td_quadratic(t, terms));
    double tail = td_rough_exp2(z * z * (-M_LOG2E / 2)) * (t * p);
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
