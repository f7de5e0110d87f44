/* SLEEF's 1-ulp functions, at this level's vector width. */
#include "core/backend/cpu/kernels/level.h"

#include <sleef.h>

#if defined(__AVX512F__)
#define SLEEF_f32(name) Sleef_##name##f16_u10avx512f
#define SLEEF_f64(name) Sleef_##name##d8_u10avx512f
#elif defined(__AVX2__)
#define SLEEF_f32(name) Sleef_##name##f8_u10avx2
#define SLEEF_f64(name) Sleef_##name##d4_u10avx2
#else
#define SLEEF_f32(name) Sleef_##name##f4_u10
#define SLEEF_f64(name) Sleef_##name##d2_u10
#endif

/* On Arm, SLEEF's vector types convert to ours, but pointers to its functions do not. */
#define DEFINE(enumerator, name, form)                                                             \
    static inline KERNEL(vector) KERNEL(fast_##name)(KERNEL(vector) x)                             \
    {                                                                                              \
        return KERNEL(SLEEF)(name)(x);                                                             \
    }                                                                                              \
    static void KERNEL(name)(void *out, const void *a, const void *b, const void *c,               \
                             int64_t count)                                                        \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        KERNEL(function)                                                                           \
        function = {KERNEL(fast_##name), KERNEL(LIBM)(name), (enumerator) == TD_FN_TANH};          \
        KERNEL(apply)(out, a, count, function);                                                    \
    }
#define LOAD(enumerator, name, form) kernels->map[enumerator][DTYPE] = KERNEL(name);

#define TD_TEMPLATE "core/backend/cpu/kernels/transcendentals_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_transcendentals)(td_kernels *kernels)
{
    load_f32(kernels);
    load_f64(kernels);
}
