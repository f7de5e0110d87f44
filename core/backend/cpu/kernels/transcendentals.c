/* Vector functions from SLEEF and from glibc's libmvec, at this level's width. */
#include "core/backend/cpu/kernels/level.h"

#include <sleef.h>

#if defined(__AVX512F__)
#define SLEEF_f32(name) Sleef_##name##f16_u10avx512f
#define SLEEF_f64(name) Sleef_##name##d8_u10avx512f
#define VECTOR_ABI_f32 "_ZGVeN16"
#define VECTOR_ABI_f64 "_ZGVeN8"
#elif defined(__AVX2__)
#define SLEEF_f32(name) Sleef_##name##f8_u10avx2
#define SLEEF_f64(name) Sleef_##name##d4_u10avx2
#define VECTOR_ABI_f32 "_ZGVdN8"
#define VECTOR_ABI_f64 "_ZGVdN4"
#else
#define SLEEF_f32(name) Sleef_##name##f4_u10
#define SLEEF_f64(name) Sleef_##name##d2_u10
#define VECTOR_ABI_f32 "_ZGVbN4"
#define VECTOR_ABI_f64 "_ZGVbN2"
#endif

/* The C library's lgamma writes the sign to a global. */
#define lgamma(x) lgamma_r(x, &(int){0})
#define lgammaf(x) lgammaf_r(x, &(int){0})

/* On Arm, SLEEF's vector types convert to ours, but pointers to its functions do not. */
#define DEFINE(enumerator, name, form, vector_function)                                            \
    static inline KERNEL(vector) KERNEL(fast_##name)(KERNEL(vector) x, KERNEL(vector) y)           \
    {                                                                                              \
        (void)y;                                                                                   \
        return vector_function(TD_OPERANDS_##form(x, y));                                          \
    }                                                                                              \
    static T KERNEL(scalar_##name)(T x, T y)                                                       \
    {                                                                                              \
        (void)y;                                                                                   \
        return KERNEL(LIBM)(name)(TD_OPERANDS_##form(x, y));                                       \
    }                                                                                              \
    static void KERNEL(name)(void *out, const void *a, const void *b, const void *c,               \
                             int64_t count)                                                        \
    {                                                                                              \
        (void)c;                                                                                   \
        KERNEL(function)                                                                           \
        function = {KERNEL(fast_##name), KERNEL(scalar_##name), (enumerator) == TD_FN_TANH};       \
        KERNEL(apply)(out, a, td_operand_count(enumerator) == 2 ? b : a, count, function);         \
    }
#define FROM_SLEEF(enumerator, name, form) DEFINE(enumerator, name, form, KERNEL(SLEEF)(name))

#ifdef __x86_64__
/* No header declares libmvec's functions. The vector ABI gives their symbols. */
#define SYMBOL_UNARY(name) KERNEL(VECTOR_ABI) "v_" #name KERNEL(SYMBOL_END)
#define SYMBOL_BINARY(name) KERNEL(VECTOR_ABI) "vv_" #name KERNEL(SYMBOL_END)
#define SYMBOL_END_f32 "f"
#define SYMBOL_END_f64 ""
#define PARAMETERS(form) TD_OPERANDS_##form(KERNEL(vector), KERNEL(vector))
#define FROM_FASTEST(enumerator, name, form)                                                       \
    extern KERNEL(vector) KERNEL(libmvec_##name)(PARAMETERS(form)) __asm__(SYMBOL_##form(name));   \
    DEFINE(enumerator, name, form, KERNEL(libmvec_##name))
#else
/* Elsewhere libmvec is too recent to rely on. SLEEF has two of its functions at other bounds. */
#define FROM_FASTEST FROM_SLEEF
#define Sleef_erfcf4_u10 Sleef_erfcf4_u15
#define Sleef_erfcd2_u10 Sleef_erfcd2_u15
#define Sleef_hypotf4_u10 Sleef_hypotf4_u05
#define Sleef_hypotd2_u10 Sleef_hypotd2_u05
#endif

#define LOAD(enumerator, name, form) kernels->map[enumerator][DTYPE] = KERNEL(name);

#define TD_TEMPLATE "core/backend/cpu/kernels/transcendentals_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_transcendentals)(td_kernels *kernels)
{
    load_f32(kernels);
    load_f64(kernels);
}
