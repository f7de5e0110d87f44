/*
 * gelu of float32, within 2 ulps, for the x86-64 levels with a fused multiply-add. A table holds a
 * cubic for Φ around each multiple of 1 ÷ STEPS, so no element needs an exponential or float64.
 */
#include "core/backend/cpu/kernels/vectors.h"

#ifdef TD_X86

#include <sleef.h>

/* Below LOWEST, Φ is too steep for a cubic. From HIGHEST up, it rounds to 1. */
enum { STEPS = 128, LOWEST = -10, HIGHEST = 6, WIDTH = 8, AT_ONCE = 32 * WIDTH };

static __m128 cubics[(HIGHEST - LOWEST) * STEPS + 1]; /* lowest power first */
static td_map_kernel *gelu_of_any;

/* Taylor's terms, with t⁴ replaced by 0.83 reach² t², its nearest square within the reach. */
static void fill_table(void)
{
    const double reach = 0.5 / STEPS;
    for (size_t i = 0; i < TD_COUNT_OF(cubics); i++) {
        double x = LOWEST + (double)i / STEPS;
        double slope = Sleef_exp_u10(-x * x / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2);
        double fourth = slope * x * (3 - x * x) / 24;
        cubics[i] = _mm_setr_ps((float)(Sleef_erfc_u15(-x * M_SQRT1_2) / 2), (float)slope,
                                (float)(slope * -x / 2 + 0.83 * reach * reach * fourth),
                                (float)(slope * (x * x - 1) / 6));
    }
}

/* Sets each element's place in the table, and its offset from there. Says if all are in range. */
INLINE bool look_up(int32_t *restrict places, float *restrict offsets, const float *in, int count)
{
    const float rounder = 0x1.8p23F / STEPS; /* adding it leaves whole steps in the low bits */
    int32_t is_outside = 0;
    for (int i = 0; i < count; i++) {
        is_outside |= -!(in[i] >= LOWEST && in[i] < INFINITY);
        float x = in[i] > LOWEST ? in[i] : LOWEST;
        x = x < HIGHEST ? x : HIGHEST;
        places[i] = (int32_t)(td_bits_f32(x + rounder) - td_bits_f32(LOWEST + rounder)) *
                    (int32_t)sizeof *cubics;
        offsets[i] = x - (x + rounder - rounder);
    }
    return !is_outside;
}

/* Loading whole entries and transposing them is quicker than gathering each term. */
INLINE __m256 gelu_of_vector(__m256 x, const int32_t *places, __m256 offsets)
{
    __m256 pairs[4];
    TD_UNROLLED
    for (int i = 0; i < 4; i++)
        pairs[i] = _mm256_loadu2_m128((const void *)((const char *)cubics + places[i + 4]),
                                      (const void *)((const char *)cubics + places[i]));
    __m256 low[] = {_mm256_unpacklo_ps(pairs[0], pairs[1]), _mm256_unpacklo_ps(pairs[2], pairs[3])};
    __m256 high[] = {_mm256_unpackhi_ps(pairs[0], pairs[1]),
                     _mm256_unpackhi_ps(pairs[2], pairs[3])};
    __m256 rise = _mm256_fmadd_ps(_mm256_shuffle_ps(high[0], high[1], 0xEE), offsets,
                                  _mm256_shuffle_ps(high[0], high[1], 0x44));
    rise = _mm256_fmadd_ps(rise, offsets, _mm256_shuffle_ps(low[0], low[1], 0xEE)) * offsets;
    __m256 result = _mm256_fmadd_ps(x, _mm256_shuffle_ps(low[0], low[1], 0x44), x * rise);
    return _mm256_or_ps(result, _mm256_and_ps(x, _mm256_set1_ps(-0.0F))); /* for the sign of 0 */
}

INLINE void gelu_of_block(float *out, const float *in, int count)
{
    int32_t places[AT_ONCE];
    float offsets[AT_ONCE];
    bool is_in_range = look_up(places, offsets, in, count);
    for (int at = 0; at < count; at += WIDTH) {
        __m256 x = _mm256_loadu_ps(in + at);
        __m256 result = gelu_of_vector(x, places + at, _mm256_loadu_ps(offsets + at));
        if (!is_in_range) {
            __m256 is_usual = (__m256)((x >= LOWEST) & (x < INFINITY)), rare = x;
            if (_mm256_movemask_ps(is_usual) != 0xFF)
                gelu_of_any(&rare, in + at, NULL, NULL, WIDTH);
            result = _mm256_blendv_ps(rare, result, is_usual);
        }
        _mm256_storeu_ps(out + at, result);
    }
}

static void gelu(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)b, (void)c;
    int64_t whole = count / WIDTH * WIDTH;
    for (int64_t at = 0; at < whole; at += AT_ONCE)
        gelu_of_block((float *)out + at, (const float *)a + at, (int)td_min(AT_ONCE, whole - at));
    if (whole == count)
        return;
    float padded[WIDTH] = {0};
    memcpy(padded, (const float *)a + whole, (size_t)(count - whole) * sizeof(float));
    gelu_of_block(padded, padded, WIDTH);
    memcpy((float *)out + whole, padded, (size_t)(count - whole) * sizeof(float));
}

void TD_AT_LEVEL(td_load_gelu)(td_kernels *kernels)
{
    fill_table();
    gelu_of_any = kernels->map[TD_FN_GELU][TD_FLOAT32];
    kernels->map[TD_FN_GELU][TD_FLOAT32] = gelu;
}

#else
void TD_AT_LEVEL(td_load_gelu)(td_kernels *kernels)
{
    (void)kernels;
}
#endif
