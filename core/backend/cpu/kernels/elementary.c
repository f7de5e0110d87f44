/*
 * The commonest float32 transcendentals, for levels with a fused multiply-add. They are within 2
 * ulps for every float32, and several times faster than SLEEF's 1-ulp ones, which they replace.
 * The polynomials are minimax fits, with the lowest power first.
 */
#include "core/backend/cpu/kernels/level.h"

#ifdef FP_FAST_FMAF

/* Adding this rounds a float to an integer, which its low bits then hold. */
#define ROUNDER 0x1.8p23F

#define POLYNOMIAL(x, ...)                                                                         \
    polynomial(x, (const float[]){__VA_ARGS__}, (int)TD_COUNT_OF(((float[]){__VA_ARGS__})))

INLINE float polynomial(float x, const float *coefficients, int count)
{
    float sum = coefficients[count - 1];
    TD_UNROLLED
    for (int i = count - 2; i >= 0; i--)
        sum = fmaf(sum, x, coefficients[i]);
    return sum;
}

/* x × 2^n, if both it and x are normal. Only the low bits of n count. */
INLINE float scaled(float x, uint32_t n)
{
    return td_from_bits_f32(td_bits_f32(x) + (n << 23));
}

/* Splits e^x into a number near 1 and a power of two, which ROUNDER is added to. */
INLINE float split_exp(float x, float *power)
{
    *power = fmaf(x, (float)M_LOG2E, ROUNDER);
    float n = *power - ROUNDER;
    float r = fmaf(n, 0x1.05c61p-29F, fmaf(n, -0x1.62e43p-1F, x));
    return POLYNOMIAL(r, 1, 1, 0.49999994F, 0.16666521F, 0.041668262F, 0.008368673F, 0.0013821025F);
}

/* Comparing bits as integers takes one instruction. NaN counts as beyond either limit. */
INLINE float clamped(float x, float lowest, float highest)
{
    int32_t below_highest = td_minimum_i32((int32_t)td_bits_f32(x), (int32_t)td_bits_f32(highest));
    return td_from_bits_f32(td_minimum_u32((uint32_t)below_highest, td_bits_f32(lowest)));
}

/* The power is applied in two halves, so that the result can overflow or be subnormal. */
INLINE float fast_exp(float x)
{
    float power = 0, near_one = split_exp(clamped(x, -104, 89), &power);
    uint32_t whole = td_bits_f32(power) << 23;
    uint32_t half = td_bits_f32(power) << 22 & ~UINT32_C(0x7FFFFF);
    float factor = td_from_bits_f32(td_bits_f32(1) + half);
    return td_from_bits_f32(td_bits_f32(near_one) + whole - half) * (x >= -104 ? factor
                                                                     : x != x  ? x
                                                                               : 0);
}

/* x is m × 2^e, with m between √½ and √2. */
INLINE float fast_log(float x)
{
    bool is_subnormal = x < FLT_MIN;
    uint32_t bits = td_bits_f32(is_subnormal ? x * 0x1p23F : x);
    int32_t e = (int32_t)(bits - td_bits_f32((float)M_SQRT1_2)) >> 23;
    float f = td_from_bits_f32(bits - ((uint32_t)e << 23)) - 1;
    float rest = POLYNOMIAL(f, -0.49999988F, 0.33333325F, -0.2500161F, 0.20002013F, -0.1660843F,
                            0.14180596F, -0.132475F, 0.12914729F, -0.0762317F);
    float log = fmaf((float)e - (is_subnormal ? 23.0F : 0), (float)M_LN2, fmaf(f * f, rest, f));
    return x > 0 && x < INFINITY ? log : x == 0 ? -INFINITY : x < 0 ? NAN : x;
}

/* Away from 0, this is 1 − 2^y, with y a fit of the logarithm of erfc. */
INLINE float fast_erf(float x)
{
    float z = fabsf(x), within = clamped(z, -4, 4);
    float near = POLYNOMIAL(z * z, 0.12837915F, -0.37612507F, 0.11281961F, -0.026772095F,
                            0.0050014905F, -0.0006034459F);
    float y = POLYNOMIAL(within, -0.00025607095F, -1.6269987F, -0.91908306F, -0.15009406F,
                         0.03213899F, -0.0044083023F, 0.00028447373F);
    float power = y + ROUNDER;
    float tail = POLYNOMIAL(y - (power - ROUNDER), 1, 0.693147F, 0.24022247F, 0.055507112F,
                            0.009671294F, 0.0013269406F);
    return copysignf(z > 0.9F ? 1 - scaled(tail, td_bits_f32(power)) : fmaf(near, z, z), x);
}

INLINE float fast_tanh(float x)
{
    float z = fabsf(x), square = z * z, power = 0;
    float near =
        POLYNOMIAL(square, -0.33333284F, 0.13331485F, -0.053742997F, 0.020649062F, -0.005715443F);
    float near_one = split_exp(clamped(z + z, -20, 20), &power);
    float far = 1 - 2 / (scaled(near_one, td_bits_f32(power)) + 1);
    return copysignf(z > 0.625F ? far : fmaf(near * square, z, z), x);
}

/* Up to here, three floats hold enough of π. */
#define LARGEST_ANGLE 65536

/* The sine of z + phase × π, for z from 0 up, with the sign flipped by the top bit of `flip`. */
INLINE float shifted_sine(float z, float phase, uint32_t flip)
{
    float turns =
        phase == 0 ? fmaf(z, (float)M_1_PI, ROUNDER) : fmaf(z, (float)M_1_PI, phase) + ROUNDER;
    float n = turns - ROUNDER - phase;
    float r = fmaf(n, 0x1.ee59dap-49F, fmaf(n, 0x1.777a5cp-24F, fmaf(n, -0x1.921fb6p+1F, z)));
    float square = r * r;
    float rest = POLYNOMIAL(square, -0.16666667F, 0.0083333505F, -0.00019843095F, 2.7627211e-06F,
                            -2.55069e-08F);
    uint32_t sign = (td_bits_f32(turns) << 31 ^ flip) & UINT32_C(1) << 31;
    return td_from_bits_f32(td_bits_f32(fmaf(rest * square, r, r)) ^ sign);
}

INLINE float fast_sin(float x)
{
    return shifted_sine(fabsf(x), 0, td_bits_f32(x));
}

/* Near 0 the shift would round away a bit, so the cosine has a polynomial of its own there. */
INLINE float fast_cos(float x)
{
    float near = POLYNOMIAL(x * x, 1, -0.5F, 1 / 24.0F, -1 / 720.0F);
    return fabsf(x) < 0.25F ? near : shifted_sine(fabsf(x), 0.5F, 0);
}

/* Loops. Several vectors go side by side, since each is one long chain of dependent steps. */

enum { GROUP = TD_VECTOR_BYTES };

#define DEFINE_LOOP(name, function)                                                                \
    static inline void name##_of_group(float *out, const float *in)                                \
    {                                                                                              \
        _Pragma("omp simd simdlen(TD_VECTOR_BYTES)") for (int i = 0; i < GROUP; i++) out[i] =      \
            function(in[i]);                                                                       \
    }                                                                                              \
    static void name(void *out, const void *a, const void *b, const void *c, int64_t count)        \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        apply_in_groups(name##_of_group, out, a, count);                                           \
    }

INLINE void apply_in_groups(void (*of_group)(float *, const float *), float *out, const float *in,
                            int64_t count)
{
    float padded[GROUP] = {0};
    int64_t whole = count / GROUP * GROUP;
    size_t rest = (size_t)(count - whole) * sizeof *in;
    if (rest > 0)
        memcpy(padded, in + whole, rest);
    for (int64_t at = 0; at < count; at += GROUP)
        of_group(at < whole ? out + at : padded, at < whole ? in + at : padded);
    if (rest > 0)
        memcpy(out + whole, padded, rest);
}

DEFINE_LOOP(exp_f32, fast_exp)
DEFINE_LOOP(log_f32, fast_log)
DEFINE_LOOP(erf_f32, fast_erf)
DEFINE_LOOP(tanh_f32, fast_tanh)
DEFINE_LOOP(gelu_f32, td_gelu_f32)
DEFINE_LOOP(sin_of_small, fast_sin)
DEFINE_LOOP(cos_of_small, fast_cos)

static td_map_kernel *sin_of_any, *cos_of_any;

static void apply_to_angles(td_map_kernel *of_small, td_map_kernel *of_any, float *out,
                            const float *in, int64_t count)
{
    enum { AT_ONCE = 8 * GROUP };
    for (int64_t first = 0; first < count; first += AT_ONCE, in += AT_ONCE, out += AT_ONCE) {
        int64_t some = td_min(AT_ONCE, count - first);
        int32_t is_large = 0;
        for (int64_t i = 0; i < some; i++)
            is_large |= fabsf(in[i]) > LARGEST_ANGLE;
        if (!is_large) {
            of_small(out, in, NULL, NULL, some);
            continue;
        }
        float small[AT_ONCE], any[AT_ONCE];
        of_small(small, in, NULL, NULL, some);
        of_any(any, in, NULL, NULL, some);
        for (int64_t i = 0; i < some; i++)
            out[i] = fabsf(in[i]) > LARGEST_ANGLE ? any[i] : small[i];
    }
}

static void sin_f32(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)b, (void)c;
    apply_to_angles(sin_of_small, sin_of_any, out, a, count);
}

static void cos_f32(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)b, (void)c;
    apply_to_angles(cos_of_small, cos_of_any, out, a, count);
}

void TD_AT_LEVEL(td_load_elementary)(td_kernels *kernels)
{
    sin_of_any = kernels->map[TD_FN_SIN][TD_FLOAT32];
    cos_of_any = kernels->map[TD_FN_COS][TD_FLOAT32];
    kernels->map[TD_FN_EXP][TD_FLOAT32] = exp_f32;
    kernels->map[TD_FN_LOG][TD_FLOAT32] = log_f32;
    kernels->map[TD_FN_ERF][TD_FLOAT32] = erf_f32;
    kernels->map[TD_FN_TANH][TD_FLOAT32] = tanh_f32;
    kernels->map[TD_FN_GELU][TD_FLOAT32] = gelu_f32;
    kernels->map[TD_FN_SIN][TD_FLOAT32] = sin_f32;
    kernels->map[TD_FN_COS][TD_FLOAT32] = cos_f32;
}

#else
void TD_AT_LEVEL(td_load_elementary)(td_kernels *kernels)
{
    (void)kernels;
}
#endif
