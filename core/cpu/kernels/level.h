/* What the sources of one CPU level share. The build defines TD_LEVEL. */
#pragma once

#include "core/base/checked.h"
#include "core/cpu/kernels/kernels.h"
#include "core/ops/scalar/scalar.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define TD_AT_LEVEL(name) TD_PASTE(name##_, TD_LEVEL)

/* A kernel of the dtype that a template is being included for. */
#define KERNEL(name) TD_PASTE(name##_, SUFFIX)

/* Promises that no iteration depends on another. */
#define TD_VECTOR_LOOP _Pragma("omp simd")

enum { TD_CACHE_LINE = 64 };

/* In this order: the later ones replace some of the plain maps. */
void TD_AT_LEVEL(td_load_maps)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_casts)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_modulo)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_transcendentals)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_moves)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_reductions)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_scatters)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_dots)(td_kernels *kernels);
void TD_AT_LEVEL(td_load_sorts)(td_kernels *kernels);

/* Calls a template's `load` for every dtype. */
#define TD_LOAD_DTYPE(enumerator, suffix, type, name, kind) load_##suffix(kernels);

static inline void td_prefetch_bytes(const void *start, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += TD_CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
}
