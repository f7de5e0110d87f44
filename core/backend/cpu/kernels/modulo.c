/*
 * Exact float remainders without the C library's bit-by-bit division.
 *
 * Where the quotient is small enough to be found exactly, a − quotient × b is too: by a fused
 * multiply-add, or for float32 without one, in float64. Any other block takes the plain loop.
 */
#include "core/backend/cpu/kernels/level.h"

#if defined(__FMA__) || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#define TD_TEMPLATE "core/backend/cpu/kernels/modulo_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_modulo)(td_kernels *kernels)
{
    load_f32(kernels);
    load_f64(kernels);
}
