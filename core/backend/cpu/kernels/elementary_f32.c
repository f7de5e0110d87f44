/* Functions of float32, within 2 ulps for every element. See elementary.h. */
#include "core/backend/cpu/kernels/elementary.h"

#ifdef TD_X86

typedef td_vector_i32 ints;
typedef uint32_t words __attribute__((vector_size(TD_VECTOR_BYTES)));

enum { WIDTH = TD_VECTOR_BYTES / sizeof(float), GROUP = VECTORS * WIDTH };

#define FMA(a, b, c)                                                                               \
    td_multiply_add_f32(TD_BROADCAST(floats, a), TD_BROADCAST(floats, b), TD_BROADCAST(floats, c))

/* Adding this rounds a float to an integer, which its low bits then hold. */
#define ROUNDER 0x1.8p23F

/* These two let NaN through. */

INLINE floats at_most(floats x, float limit)
{
    return TD_X86(min_ps)(TD_BROADCAST(floats, limit), x);
}

INLINE floats at_least(floats x, float limit)
{
    return TD_X86(max_ps)(TD_BROADCAST(floats, limit), x);
}

INLINE floats where(ints mask, floats a, floats b)
{
#if TD_VECTOR_BYTES == 32
    return _mm256_blendv_ps(b, a, (floats)mask);
#else
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
#endif
}

INLINE floats magnitude(floats x)
{
    return (floats)((ints)x & INT32_MAX);
}

INLINE floats with_sign_of(floats x, floats size)
{
    return (floats)((ints)size | ((ints)x & INT32_MIN));
}

/* x × 2^n, if both it and x are normal. ROUNDER has been added to n. */
INLINE floats scaled(floats x, floats n)
{
    return (floats)((words)x + ((words)n << 23));
}

/* Splits e^x into a number near 1 and a power of two, which ROUNDER is added to. */
INLINE void split_exp(floats *near_one, floats *power, const floats *x)
{
    floats r[VECTORS];
    EACH power[i] = FMA(x[i], (float)M_LOG2E, ROUNDER);
    EACH r[i] = FMA(power[i] - ROUNDER, -0x1.62e43p-1F, x[i]);
    EACH r[i] = FMA(power[i] - ROUNDER, 0x1.05c61p-29F, r[i]);
    POLYNOMIAL(near_one, r, 1, 1, 0.49999994F, 0.16666521F, 0.041668262F, 0.008368673F,
               0.0013821025F);
}

/* Where the result may overflow or be subnormal, the power is applied in two halves. */
INLINE void fast_exp(floats *out, const floats *x)
{
    floats within[VECTORS], power[VECTORS];
    ints is_extreme = {0};
    EACH is_extreme |= (ints)magnitude(x[i]) > (int32_t)td_bits_f32(86);
    if (!td_any_lane(is_extreme)) {
        split_exp(out, power, x);
        EACH out[i] = scaled(out[i], power[i]);
        return;
    }
    EACH within[i] = at_least(at_most(x[i], 89), -104);
    split_exp(out, power, within);
    EACH
    {
        words twice = ((words)power[i] + 254) << 22, half = twice & 0x7F800000;

        /* A factor of 0 spares masked scores an underflow, which some processors are slow at. */
        out[i] = out[i] * (floats)(twice + twice - half) * (floats)((ints)half & (x[i] > -104));
    }
}

/* With e^x = 2^n × e^r, this is the sum of 2^n − 1, 2^n × r and a tail, halved to stay in range. */
INLINE void fast_expm1(floats *out, const floats *x)
{
    floats power[VECTORS], head[VECTORS], rest[VECTORS], r[VECTORS];
    EACH
    {
        floats within = at_least(at_most(x[i], 89), -20);
        power[i] = FMA(within, (float)M_LOG2E, ROUNDER);
        head[i] = FMA(power[i] - ROUNDER, -0x1.62e4p-1F, within); /* exact */
        rest[i] = (power[i] - ROUNDER) * -0x1.7f7d1cp-20F;
        r[i] = head[i] + rest[i];
    }
    POLYNOMIAL(out, r, 1 / 2.0F, 1 / 6.0F, 1 / 24.0F, 1 / 120.0F, 1 / 720.0F, 1 / 5040.0F,
               1 / 40320.0F);
    EACH
    {
        floats scale = scaled(TD_BROADCAST(floats, 0.5F), power[i]), base = scale - 0.5F;
        floats sum = FMA(scale, head[i], base);
        floats lost = FMA(scale, head[i], base - sum) + (scale - base - 0.5F);
        floats half = sum + FMA(scale, FMA(r[i] * r[i], out[i], rest[i]), lost);
        out[i] = where(magnitude(x[i]) > 0x1p-25F, half + half, x[i]);
    }
}

/* The e for which x is m × 2^e, with m between √½ and √2. */
INLINE ints exponent_of(floats x)
{
    return (ints)((words)x - td_bits_f32((float)M_SQRT1_2)) >> 23;
}

/* With f = m − 1, log m is f + f² × this. */
INLINE void log_series(floats *out, const floats *f)
{
    POLYNOMIAL(out, f, -0.49999988F, 0.33333325F, -0.2500161F, 0.20002013F, -0.1660843F,
               0.14180596F, -0.132475F, 0.12914729F, -0.0762317F);
}

/* The logarithm of x, given what it is if x is positive and finite. */
INLINE floats log_or_limit(floats log, floats x)
{
    log = where(x == 0, TD_BROADCAST(floats, -INFINITY), where(x < INFINITY, log, x));
    return (floats)((ints)log | (x < 0)); /* all ones is NaN */
}

INLINE void fast_log(floats *out, const floats *x)
{
    floats f[VECTORS], e[VECTORS];
    EACH
    {
        ints is_subnormal = x[i] < FLT_MIN;
        floats normal = where(is_subnormal, x[i] * 0x1p32F, x[i]);
        ints exponent = exponent_of(normal);
        f[i] = (floats)((words)normal - ((words)exponent << 23)) - 1;
        e[i] = __builtin_convertvector(exponent - (is_subnormal & 32), floats);
    }
    log_series(out, f);
    EACH out[i] = log_or_limit(FMA(e[i], (float)M_LN2, FMA(f[i] * f[i], out[i], f[i])), x[i]);
}

/* What is lost in rounding 1 + x is added back, times the logarithm's slope. */
INLINE void fast_log1p(floats *out, const floats *x)
{
    floats f[VECTORS], e[VECTORS], tail[VECTORS];
    EACH
    {
        floats sum = 1 + x[i];
        ints exponent = exponent_of(sum);
        f[i] = where(exponent == 0, x[i], (floats)((words)sum - ((words)exponent << 23)) - 1);
        e[i] = __builtin_convertvector(exponent, floats);
        tail[i] = where(exponent == 0, (floats){0}, (x[i] - (sum - 1)) / sum);
    }
    log_series(out, f);
    EACH
    {
        floats head = FMA(e[i], 0x1.62e4p-1F, f[i]), lost = FMA(e[i], 0x1.62e4p-1F, -head) + f[i];
        floats log = head + FMA(f[i] * f[i], out[i], FMA(e[i], 0x1.7f7d1cp-20F, tail[i] + lost));
        out[i] = where(x[i] == 0, x[i], log_or_limit(log, 1 + x[i]));
    }
}

/* Away from 0, this is 1 − 2^y, with y a fit of the logarithm of erfc. */
INLINE void fast_erf(floats *out, const floats *x)
{
    floats z[VECTORS], y[VECTORS], power[VECTORS], near[VECTORS];
    EACH z[i] = at_most(magnitude(x[i]), 4);
    POLYNOMIAL(y, z, -0.00025607095F, -1.6269987F, -0.91908306F, -0.15009406F, 0.03213899F,
               -0.0044083023F, 0.00028447373F);
    EACH power[i] = y[i] + ROUNDER;
    EACH y[i] -= power[i] - ROUNDER;
    POLYNOMIAL(out, y, 1, 0.693147F, 0.24022247F, 0.055507112F, 0.009671294F, 0.0013269406F);
    EACH out[i] = 1 - scaled(out[i], power[i]);
    EACH y[i] = z[i] * z[i];
    POLYNOMIAL(near, y, 0.12837915F, -0.37612507F, 0.11281961F, -0.026772095F, 0.0050014905F,
               -0.0006034459F);
    EACH out[i] = with_sign_of(x[i], where(z[i] > 0.9F, out[i], FMA(near[i], z[i], z[i])));
}

INLINE void fast_tanh(floats *out, const floats *x)
{
    floats y[VECTORS], power[VECTORS], near[VECTORS];
    EACH y[i] = at_most(magnitude(x[i] + x[i]), 20);
    split_exp(out, power, y);
    EACH out[i] = 1 - 2 / (scaled(out[i], power[i]) + 1);
    EACH y[i] = x[i] * x[i];
    POLYNOMIAL(near, y, -0.33333284F, 0.13331485F, -0.053742997F, 0.020649062F, -0.005715443F);
    EACH
    {
        floats z = magnitude(x[i]);
        out[i] = with_sign_of(x[i], where(z > 0.625F, out[i], FMA(near[i] * y[i], z, z)));
    }
}

/* Up to here, three floats hold enough of π. */
#define LARGEST_ANGLE 65536

/* The sine of |x| + phase × π. */
INLINE void shifted_sine(floats *out, const floats *x, float phase)
{
    floats turns[VECTORS], r[VECTORS], square[VECTORS];
    EACH turns[i] = FMA(magnitude(x[i]), (float)M_1_PI, phase) + ROUNDER;
    EACH square[i] = turns[i] - ROUNDER - phase;
    EACH r[i] = FMA(square[i], -0x1.921fb6p+1F, magnitude(x[i]));
    EACH r[i] = FMA(square[i], 0x1.777a5cp-24F, r[i]);
    EACH r[i] = FMA(square[i], 0x1.ee59dap-49F, r[i]);
    EACH square[i] = r[i] * r[i];
    POLYNOMIAL(out, square, -0.16666666F, 0.008333348F, -0.00019843207F, 2.7626145e-06F,
               -2.5557956e-08F);
    EACH out[i] = (floats)((words)FMA(out[i] * square[i], r[i], r[i]) ^ (words)turns[i] << 31);
}

INLINE void fast_sin(floats *out, const floats *x)
{
    shifted_sine(out, x, 0);
    EACH out[i] = (floats)((ints)out[i] ^ ((ints)x[i] & INT32_MIN));
}

/* Near 0 the shift would round away a bit, so the cosine has a polynomial of its own there. */
INLINE void fast_cos(floats *out, const floats *x)
{
    floats square[VECTORS], near[VECTORS];
    shifted_sine(out, x, 0.5F);
    EACH square[i] = x[i] * x[i];
    POLYNOMIAL(near, square, 1, -0.5F, 1 / 24.0F, -1 / 720.0F);
    EACH out[i] = where(square[i] < 0.0625F, near[i], out[i]);
}

/* Loops. A block is a whole number of groups, and at most eight. */

typedef void block_function(float *out, const float *in, int64_t count);

INLINE void apply_to_groups(void (*function)(floats *, const floats *), float *out, const float *in,
                            int64_t count)
{
    for (int64_t at = 0; at < count; at += GROUP) {
        floats x[VECTORS], results[VECTORS];
        EACH x[i] = td_load_f32(in + at + i * WIDTH);
        function(results, x);
        EACH td_store_f32(out + at + i * WIDTH, results[i]);
    }
}

static td_map_kernel *sin_of_any, *cos_of_any;

INLINE void apply_to_angles(void (*function)(floats *, const floats *), td_map_kernel *of_any,
                            float *out, const float *in, int64_t count)
{
    ints is_large = {0};
    for (int64_t at = 0; at < count; at += WIDTH)
        is_large |= magnitude(td_load_f32(in + at)) > LARGEST_ANGLE;
    float small[8 * GROUP], any[8 * GROUP];
    apply_to_groups(function, td_any_lane(is_large) ? small : out, in, count);
    if (!td_any_lane(is_large))
        return;
    of_any(any, in, NULL, NULL, count);
    for (int64_t at = 0; at < count; at++)
        out[at] = fabsf(in[at]) > LARGEST_ANGLE ? any[at] : small[at];
}

static void apply_to_blocks(block_function *function, float *out, const float *in, int64_t count)
{
    int64_t whole = count / GROUP * GROUP;
    for (int64_t at = 0; at < whole; at += 8 * GROUP)
        function(out + at, in + at, td_min(8 * GROUP, whole - at));
    if (whole == count)
        return;
    float padded[GROUP] = {0};
    memcpy(padded, in + whole, (size_t)(count - whole) * sizeof *in);
    function(padded, padded, GROUP);
    memcpy(out + whole, padded, (size_t)(count - whole) * sizeof *in);
}

#define DEFINE(name, apply, ...)                                                                   \
    static void name##_of_block(float *out, const float *in, int64_t count)                        \
    {                                                                                              \
        apply(__VA_ARGS__, out, in, count);                                                        \
    }                                                                                              \
    static void name##_f32(void *out, const void *a, const void *b, const void *c, int64_t count)  \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        apply_to_blocks(name##_of_block, out, a, count);                                           \
    }

DEFINE(exp, apply_to_groups, fast_exp)
DEFINE(expm1, apply_to_groups, fast_expm1)
DEFINE(log, apply_to_groups, fast_log)
DEFINE(log1p, apply_to_groups, fast_log1p)
DEFINE(erf, apply_to_groups, fast_erf)
DEFINE(tanh, apply_to_groups, fast_tanh)
DEFINE(sin, apply_to_angles, fast_sin, sin_of_any)
DEFINE(cos, apply_to_angles, fast_cos, cos_of_any)

void TD_AT_LEVEL(td_load_elementary_f32)(td_kernels *kernels)
{
    sin_of_any = kernels->map[TD_FN_SIN][TD_FLOAT32];
    cos_of_any = kernels->map[TD_FN_COS][TD_FLOAT32];
    kernels->map[TD_FN_EXP][TD_FLOAT32] = exp_f32;
    kernels->map[TD_FN_EXPM1][TD_FLOAT32] = expm1_f32;
    kernels->map[TD_FN_LOG][TD_FLOAT32] = log_f32;
    kernels->map[TD_FN_LOG1P][TD_FLOAT32] = log1p_f32;
    kernels->map[TD_FN_ERF][TD_FLOAT32] = erf_f32;
    kernels->map[TD_FN_TANH][TD_FLOAT32] = tanh_f32;
    kernels->map[TD_FN_SIN][TD_FLOAT32] = sin_f32;
    kernels->map[TD_FN_COS][TD_FLOAT32] = cos_f32;
}

#else
void TD_AT_LEVEL(td_load_elementary_f32)(td_kernels *kernels)
{
    (void)kernels;
}
#endif
