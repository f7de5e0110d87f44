/*
 * Exact float remainders without the C library's bit-by-bit division.
 *
 * Where the quotient is small enough to be found exactly, a − quotient × b is too: in float64 for
 * float32 operands, and by a fused multiply-add for float64. Any other block takes the plain loop.
 */
#include "core/cpu/kernels/level.h"

/* Below 2^28, a quotient of two float32 that is not whole cannot round to a whole float64. */
static inline bool is_easy_f32(float a, float b)
{
    return (fabsf(a) < fabsf(b) * 0x1p28F) & (fabsf(b) < INFINITY);
}

static inline float easy_fmod_f32(float a, float b)
{
    return copysignf((float)(a - (double)(int32_t)((double)a / b) * b), a);
}

static inline bool is_easy_f64(double a, double b)
{
#if defined(__FMA__) || defined(__aarch64__)
    return (fabs(a) < fabs(b) * 0x1p52) & (fabs(b) < INFINITY);
#else
    (void)a, (void)b;
    return false;
#endif
}

/* The rounded quotient may be one too high, which leaves a negative rest. */
static inline double easy_fmod_f64(double a, double b)
{
    double rest = fma(-trunc(fabs(a) / fabs(b)), fabs(b), fabs(a));
    return copysign(rest < 0 ? rest + fabs(b) : rest, a);
}

#define TD_TEMPLATE "core/cpu/kernels/modulo_template.h"
#include "core/ops/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_modulo)(td_kernels *kernels)
{
    load_f32(kernels);
    load_f64(kernels);
}
