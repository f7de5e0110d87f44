/* Functions of float64, within 1 ulp. See elementary.h. */
#include "core/backend/cpu/kernels/elementary.h"

#ifdef TD_X86

enum { WIDTH = TD_VECTOR_BYTES / sizeof(double), GROUP = VECTORS * WIDTH };

typedef td_vector_u64 words;

#define FMA(a, b, c)                                                                               \
    td_multiply_add_f64(TD_BROADCAST(doubles, a), TD_BROADCAST(doubles, b),                        \
                        TD_BROADCAST(doubles, c))

/* Adding this rounds a float64 to an integer, which its low bits then hold. */
#define ROUNDER 0x1.8p52

/* ln 2, in two parts. The first is short enough that its product with any exponent is exact. */
#define LN2_HIGH 0x1.62e42fefa2p-1
#define LN2_LOW 0x1.9ef35793c7673p-41

INLINE doubles where(words mask, doubles a, doubles b)
{
    return (doubles)((mask & (words)a) | (~mask & (words)b));
}

INLINE doubles magnitude(doubles x)
{
    return (doubles)((words)x & INT64_MAX);
}

/* The power is applied in two halves, so that the result can overflow or be subnormal. */
INLINE void fast_exp(doubles *out, const doubles *x)
{
    doubles power[VECTORS], high[VECTORS], low[VECTORS], r[VECTORS];
    EACH high[i] = TD_X86(max_pd)(TD_BROADCAST(doubles, -746.0),
                                  TD_X86(min_pd)(TD_BROADCAST(doubles, 710.0), x[i]));
    EACH power[i] = FMA(high[i], M_LOG2E, ROUNDER);
    EACH high[i] = FMA(power[i] - ROUNDER, -LN2_HIGH, high[i]);
    EACH low[i] = (power[i] - ROUNDER) * -LN2_LOW;
    EACH r[i] = high[i] + low[i];
    WIDE_POLYNOMIAL(out, r, 0.5000000000000001, 0.16666666666666669, 0.041666666666624066,
                    0.008333333333330056, 0.0013888888917245787, 0.0001984126986307828,
                    2.4801521246131495e-05, 2.7557268421682613e-06, 2.7620112139572367e-07,
                    2.510040371657669e-08);
    EACH out[i] = 1 + (high[i] + FMA(r[i] * r[i], out[i], low[i]));
    EACH
    {
        words twice = ((words)power[i] + 2046) << 51, half = twice & UINT64_C(0x7FF) << 52;
        out[i] = out[i] * (doubles)(twice + twice - half) * (doubles)(half & (words)(x[i] > -746));
    }
}

/*
 * x is (1 + f) × 2^e, with 1 + f between √½ and √2. Its logarithm is an odd series in
 * s = f ÷ (2 + f), arranged so that the largest terms, f and f² ÷ 2, do not pass through s.
 */
INLINE void fast_log(doubles *out, const doubles *x)
{
    doubles f[VECTORS], e[VECTORS], s[VECTORS], square[VECTORS];
    EACH
    {
        words is_subnormal = (words)(x[i] < DBL_MIN);
        words bits = (words)where(is_subnormal, x[i] * 0x1p64, x[i]);
        words biased = (bits + (td_bits_f64(1) - td_bits_f64(M_SQRT1_2))) >> 52;
        f[i] = (doubles)(bits + td_bits_f64(1) - (biased << 52)) - 1;
        e[i] = (doubles)(biased - (is_subnormal & 64) + td_bits_f64(ROUNDER)) - (ROUNDER + 1023);
    }
    EACH s[i] = f[i] / (2 + f[i]);
    EACH square[i] = s[i] * s[i];
    WIDE_POLYNOMIAL(out, square, 0.666666666666667, 0.3999999999989889, 0.28571428626253836,
                    0.22222211089379496, 0.1818289243253687, 0.15331611722055008,
                    0.14617807153417325);
    EACH
    {
        doubles half = f[i] * 0.5;
        doubles small = FMA(s[i], FMA(out[i], square[i], half * f[i]), e[i] * LN2_LOW);
        doubles log = FMA(e[i], LN2_HIGH, f[i] - FMA(half, f[i], -small));
        log = where((words)(x[i] < INFINITY), log, x[i]);
        log = where((words)(x[i] == 0), TD_BROADCAST(doubles, (double)-INFINITY), log);
        out[i] = (doubles)((words)log | (words)(x[i] < 0)); /* all ones is NaN */
    }
}

/* Up to here, three float64s hold enough of π. */
#define LARGEST_ANGLE 0x1p20

/* The sine of |x| + quarters × π ÷ 2. The angle past a whole quarter turn is `high` + `low`. */
INLINE void shifted_sine(doubles *out, const doubles *x, uint64_t quarters)
{
    doubles turns[VECTORS], high[VECTORS], low[VECTORS], square[VECTORS], cosine[VECTORS];
    EACH turns[i] = FMA(magnitude(x[i]), M_2_PI, ROUNDER);
    EACH
    {
        doubles n = ROUNDER - turns[i], rough = FMA(n, M_PI_2, magnitude(x[i]));
        doubles rest = n * 0x1.1a62633145c07p-54;
        high[i] = rough + rest;
        low[i] = rough - high[i] + rest +
                 FMA(n, -0x1.f1976b7ed8fbcp-110, FMA(n, 0x1.1a62633145c07p-54, -rest));
        square[i] = high[i] * high[i];
    }
    WIDE_POLYNOMIAL(out, square, -0.16666666666666666, 0.008333333333330925,
                    -0.00019841269836722418, 2.755731608381636e-06, -2.5051127944014184e-08,
                    1.5917848524808034e-10);
    WIDE_POLYNOMIAL(cosine, square, 0.041666666666666664, -0.0013888888888887382,
                    2.480158729874307e-05, -2.7557317260008837e-07, 2.087614382799313e-09,
                    -1.1382456778061164e-11);
    EACH
    {
        doubles half = high[i] * -0.5, near = FMA(half, high[i], 1.0);
        doubles lost = FMA(-high[i], low[i], FMA(half, high[i], 1 - near));
        words quarter = (words)turns[i] + quarters;
        out[i] = where(-(quarter & 1), near + FMA(square[i] * square[i], cosine[i], lost),
                       high[i] + FMA(square[i] * high[i], out[i], low[i] * near));
        out[i] = (doubles)((words)out[i] ^ (quarter & 2) << 62);
    }
}

static td_map_kernel *sin_of_any, *cos_of_any;

INLINE void mend_large_angles(doubles *out, const doubles *x, td_map_kernel *of_any)
{
    words is_large = {0};
    EACH is_large |= (words)(magnitude(x[i]) > LARGEST_ANGLE);
    if (!td_any_lane((td_vector_i32)is_large))
        return;
    doubles any[VECTORS];
    EACH any[i] = x[i];
    of_any(any, any, NULL, NULL, GROUP);
    EACH out[i] = where((words)(magnitude(x[i]) > LARGEST_ANGLE), any[i], out[i]);
}

INLINE void fast_sin(doubles *out, const doubles *x)
{
    shifted_sine(out, x, 0);
    EACH out[i] = (doubles)((words)out[i] ^ ((words)x[i] & UINT64_C(1) << 63));
    mend_large_angles(out, x, sin_of_any);
}

INLINE void fast_cos(doubles *out, const doubles *x)
{
    shifted_sine(out, x, 1);
    mend_large_angles(out, x, cos_of_any);
}

INLINE void apply(void (*function)(doubles *, const doubles *), double *out, const double *in,
                  int64_t count)
{
    double padded[GROUP];
    int64_t whole = count / GROUP * GROUP;
    size_t rest = (size_t)(count - whole) * sizeof *in;
    if (rest > 0)
        memcpy(memset(padded, 0, sizeof padded), in + whole, rest);
    for (int64_t at = 0; at < count; at += GROUP) {
        doubles x[VECTORS], results[VECTORS];
        EACH x[i] = td_load_f64((at < whole ? in + at : padded) + i * WIDTH);
        function(results, x);
        EACH td_store_f64((at < whole ? out + at : padded) + i * WIDTH, results[i]);
    }
    if (rest > 0)
        memcpy(out + whole, padded, rest);
}

#define DEFINE(name)                                                                               \
    static void name##_f64(void *out, const void *a, const void *b, const void *c, int64_t count)  \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        apply(fast_##name, out, a, count);                                                         \
    }
DEFINE(exp)
DEFINE(log)
DEFINE(sin)
DEFINE(cos)

void TD_AT_LEVEL(td_load_elementary_f64)(td_kernels *kernels)
{
    sin_of_any = kernels->map[TD_FN_SIN][TD_FLOAT64];
    cos_of_any = kernels->map[TD_FN_COS][TD_FLOAT64];
    kernels->map[TD_FN_SIN][TD_FLOAT64] = sin_f64;
    kernels->map[TD_FN_COS][TD_FLOAT64] = cos_f64;
    kernels->map[TD_FN_EXP][TD_FLOAT64] = exp_f64;
    kernels->map[TD_FN_LOG][TD_FLOAT64] = log_f64;
}

#else
void TD_AT_LEVEL(td_load_elementary_f64)(td_kernels *kernels)
{
    (void)kernels;
}
#endif
