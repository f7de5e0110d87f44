/* What the sources of one CPU level share. The build defines TD_LEVEL. */
#pragma once

#include "core/backend/cpu/kernels/kernels.h"
#include "core/backend/scalar/scalar.h"
#include "core/base/checked.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define TD_AT_LEVEL(name) TD_PASTE(name##_, TD_LEVEL)

/* A kernel of the dtype that a template is being included for. */
#define KERNEL(name) TD_PASTE(name##_, SUFFIX)

/* KERNEL(LIBM)(exp) is the C library's function for that dtype. */
#define LIBM_f32(name) name##f
#define LIBM_f64(name) name

/* Promises that no iteration depends on another. */
#define TD_VECTOR_LOOP _Pragma("omp simd")

#define TD_UNROLLED _Pragma("GCC unroll 32")

/* Runs the next statement with `name` a constant that equals `value`, so that it vectorises. */
#define TD_FOR_CONSTANT(name, value, lowest, highest)                                              \
    TD_UNROLLED                                                                                    \
    for (int name = (lowest); name <= (highest); name++)                                           \
        if (name == (value))

/* A last dim this short, as of coordinates or colours, gets loops of its own. */
enum { MOST_CHANNELS = 4 };

#define INLINE static inline __attribute__((always_inline))

#if defined(__AVX512F__)
#define TD_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define TD_VECTOR_BYTES 32
#else
#define TD_VECTOR_BYTES 16
#endif

enum { TD_CACHE_LINE = 64 };

/* Call in this order: the later ones replace some of the plain maps. */
void TD_AT_LEVEL(td_load_maps)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_casts)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_division)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_modulo)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_transcendentals)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_elementary_f32)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_elementary_f64)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_gelu)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_chains)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_moves)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_reductions)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_scatters)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_dots)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_gemm)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_taps)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_winograd)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_small_matrices)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_quantized)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_bags)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_sorts)(td_kernels *kernels);

/* Calls a template's `load` for every dtype. */
#define TD_LOAD_DTYPE(enumerator, suffix, type, name, kind) load_##suffix(kernels);

/* Packs eight bytes of 0 or 1 into bits. The multiplier gathers them in the top byte. */
static inline unsigned td_eight_flags(const uint8_t *flags)
{
    uint64_t word = 0;
    memcpy(&word, flags, sizeof word);
    return (unsigned)(word * UINT64_C(0x0102040810204080) >> 56);
}

/* GCC deletes a loop that does nothing but prefetch, unless it holds a volatile statement. */
INLINE void td_prefetch_bytes(const void *start, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += TD_CACHE_LINE) {
        __builtin_prefetch((const char *)start + at);
        __asm__ volatile("");
    }
}
