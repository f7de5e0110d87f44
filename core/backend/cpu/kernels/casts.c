/* A loop for every pair of dtypes. */
#include "core/backend/cpu/kernels/loops.h"

#define DEFINE(enumerator, suffix, type, name, kind)                                               \
    TD_UNARY_LOOP(KERNEL(to_##suffix), type, T, TD_NAMED(to_##suffix))
#define LOAD(enumerator, suffix, type, name, kind)                                                 \
    kernels->cast[DTYPE][enumerator] = KERNEL(to_##suffix);

#define TD_TEMPLATE "core/backend/cpu/kernels/casts_template.h"
#include "core/backend/scalar/each_dtype.h"

#ifdef __F16C__
static void widen_f16(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    const uint16_t *halves = a;
    float *floats = out;
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(floats + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
    to_f32_f16(floats + i, halves + i, b, c, count - i);
}

static void narrow_to_f16(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    const float *floats = a;
    uint16_t *halves = out;
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(halves + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
    to_f16_f32(halves + i, floats + i, b, c, count - i);
}
#endif

void TD_AT_LEVEL(td_load_casts)(td_kernels *kernels)
{
    TD_DTYPES(TD_LOAD_DTYPE)
#ifdef __F16C__
    kernels->cast[TD_FLOAT16][TD_FLOAT32] = widen_f16;
    kernels->cast[TD_FLOAT32][TD_FLOAT16] = narrow_to_f16;
#endif
}
