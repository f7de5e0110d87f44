/* SIMD vectors of this level's width, for the loops that the compiler cannot vectorise well. */
#pragma once

#include "core/backend/cpu/kernels/level.h"

typedef float td_vector_f32 __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef double td_vector_f64 __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef uint64_t td_vector_u64 __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef int32_t td_vector_i32 __attribute__((vector_size(TD_VECTOR_BYTES)));

/* Subtracting zero changes no bit, so the compiler drops it. Adding zero would change −0. */
#define TD_BROADCAST(vector, element) ((element) - (vector){0})

#if TD_VECTOR_BYTES == 64
#define TD_X86(name) _mm512_##name
#define TD_LOAD_HALF_VECTOR(from) _mm256_loadu_si256((const void *)(from))
#define TD_LOAD_QUARTER_VECTOR(from) _mm_loadu_si128((const void *)(from))
#elif TD_VECTOR_BYTES == 32
#define TD_X86(name) _mm256_##name
#define TD_LOAD_HALF_VECTOR(from) _mm_loadu_si128((const void *)(from))
#define TD_LOAD_QUARTER_VECTOR(from) _mm_loadl_epi64((const void *)(from))
#endif

/* a × b + c, rounded once at the levels that have an instruction for it. */

INLINE td_vector_f32 td_multiply_add_f32(td_vector_f32 a, td_vector_f32 b, td_vector_f32 c)
{
#if defined(TD_X86)
    return TD_X86(fmadd_ps)(a, b, c);
#elif defined(FP_FAST_FMAF)
    return (td_vector_f32){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                           fmaf(a[3], b[3], c[3])};
#else
    return a * b + c;
#endif
}

INLINE td_vector_f64 td_multiply_add_f64(td_vector_f64 a, td_vector_f64 b, td_vector_f64 c)
{
#if defined(TD_X86)
    return TD_X86(fmadd_pd)(a, b, c);
#elif defined(FP_FAST_FMA)
    return (td_vector_f64){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#else
    return a * b + c;
#endif
}

INLINE td_vector_u64 td_multiply_add_u64(td_vector_u64 a, td_vector_u64 b, td_vector_u64 c)
{
    return a * b + c;
}

/*
 * Ones that the compiler cannot see through. Adding by way of a multiply-add gives the same bits,
 * and leaves the adders free for conversions.
 */
INLINE td_vector_f64 td_opaque_one(void)
{
    td_vector_f64 one = TD_BROADCAST(td_vector_f64, 1.0);
#ifdef TD_X86
    __asm__("" : "+v"(one));
#endif
    return one;
}

/* Loads and stores need no alignment. */

#define TD_DEFINE_MOVES(suffix, type)                                                              \
    typedef type td_unaligned_##suffix                                                             \
        __attribute__((vector_size(TD_VECTOR_BYTES), aligned(sizeof(type))));                      \
    INLINE td_vector_##suffix td_load_##suffix(const type *from)                                   \
    {                                                                                              \
        return *(const td_unaligned_##suffix *)from;                                               \
    }                                                                                              \
    INLINE void td_store_##suffix(type *to, td_vector_##suffix elements)                           \
    {                                                                                              \
        *(td_unaligned_##suffix *)to = elements;                                                   \
    }
TD_DEFINE_MOVES(f32, float)
TD_DEFINE_MOVES(f64, double)
TD_DEFINE_MOVES(u64, uint64_t)
TD_DEFINE_MOVES(i32, int32_t)

/* Stores from 1 to all of the lanes. */

#if TD_VECTOR_BYTES == 64
#define TD_STORE_FIRST(kind, to, elements, count)                                                  \
    _mm512_mask_storeu_##kind(to, (1U << (count)) - 1, elements)
#else
#define TD_STORE_FIRST(kind, to, elements, count)                                                  \
    ((count) * sizeof *(to) == TD_VECTOR_BYTES ? memcpy(to, &(elements), TD_VECTOR_BYTES)          \
                                               : memcpy(to, &(elements), (count) * sizeof *(to)))
#endif

INLINE void td_store_first_f32(float *to, td_vector_f32 elements, unsigned count)
{
    TD_STORE_FIRST(ps, to, elements, count);
}

INLINE void td_store_first_f64(double *to, td_vector_f64 elements, unsigned count)
{
    TD_STORE_FIRST(pd, to, elements, count);
}

/* Narrow elements are widened to float32 as they are loaded. */

#ifdef TD_X86
#define TD_DEFINE_WIDENING_LOAD(suffix, type, on_x86)                                              \
    INLINE td_vector_f32 td_load_##suffix(const type *from)                                        \
    {                                                                                              \
        return (td_vector_f32)(on_x86);                                                            \
    }
#else
#define TD_DEFINE_WIDENING_LOAD(suffix, type, on_x86)                                              \
    INLINE td_vector_f32 td_load_##suffix(const type *from)                                        \
    {                                                                                              \
        float widened[4];                                                                          \
        for (int i = 0; i < 4; i++)                                                                \
            widened[i] = td_to_f32_##suffix(from[i]);                                              \
        return td_load_f32(widened);                                                               \
    }
#endif
/* clang-format off */
TD_DEFINE_WIDENING_LOAD(f16, uint16_t, TD_X86(cvtph_ps)(TD_LOAD_HALF_VECTOR(from)))
TD_DEFINE_WIDENING_LOAD(bf16, uint16_t, TD_X86(slli_epi32)(TD_X86(cvtepu16_epi32)(TD_LOAD_HALF_VECTOR(from)), 16))
TD_DEFINE_WIDENING_LOAD(i8, int8_t, TD_X86(cvtepi32_ps)(TD_X86(cvtepi8_epi32)(TD_LOAD_QUARTER_VECTOR(from))))
TD_DEFINE_WIDENING_LOAD(u8, uint8_t, TD_X86(cvtepi32_ps)(TD_X86(cvtepu8_epi32)(TD_LOAD_QUARTER_VECTOR(from))))
/* clang-format on */

/* A float64 vector, from and to as many float32. */

INLINE td_vector_f64 td_load_widened(const float *from)
{
#if TD_VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif TD_VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (td_vector_f64){from[0], from[1]};
#endif
}

INLINE void td_store_narrowed(float *to, td_vector_f64 elements)
{
    typedef float half __attribute__((vector_size(TD_VECTOR_BYTES / 2), aligned(sizeof(float))));
    *(half *)to = __builtin_convertvector(elements, half);
}

INLINE void td_store_f16(uint16_t *to, td_vector_f32 elements)
{
#ifdef TD_X86
    __auto_type halves = TD_X86(cvtps_ph)(elements, _MM_FROUND_TO_NEAREST_INT);
    memcpy(to, &halves, sizeof halves);
#else
    for (int i = 0; i < 4; i++)
        to[i] = td_to_f16_f32(elements[i]);
#endif
}

INLINE td_vector_f32 td_roots_f32(td_vector_f32 x)
{
#ifdef TD_X86
    return TD_X86(sqrt_ps)(x);
#else
    return (td_vector_f32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

INLINE td_vector_f64 td_roots_f64(td_vector_f64 x)
{
#ifdef TD_X86
    return TD_X86(sqrt_pd)(x);
#else
    return (td_vector_f64){sqrt(x[0]), sqrt(x[1])};
#endif
}

/* Whether any lane of a comparison's result is true. */
INLINE bool td_any_lane(td_vector_i32 mask)
{
#if TD_VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif TD_VECTOR_BYTES == 32
    return _mm256_movemask_ps((__m256)mask) != 0;
#else
    uint64_t words[2];
    memcpy(words, &mask, sizeof words);
    return (words[0] | words[1]) != 0;
#endif
}
