/* int32 division. A block with a single divisor multiplies by its reciprocal instead. */
#include "core/backend/cpu/kernels/level.h"

/* Keeps exact quotients from rounding down. Others lie a relative 2^−31 or more below the next. */
#define NUDGE (1 + 0x1p-50)

INLINE int32_t from_quotient(td_fn fn, int32_t a, int32_t b, int32_t quotient)
{
    int32_t rest = td_sub_i32(a, td_mul_i32(quotient, b));
    int32_t too_high = -(int32_t)td_rounded_up_i32(rest, b);
    return fn == TD_FN_DIV         ? quotient
           : fn == TD_FN_FLOOR_DIV ? td_add_i32(quotient, too_high)
           : fn == TD_FN_FMOD      ? rest
                                   : td_add_i32(rest, b & too_high);
}

INLINE void divide(td_fn fn, int32_t *out, const int32_t *a, const int32_t *b, int64_t count)
{
    int32_t divisor = b[0];
    int32_t differences = 0;
    for (int64_t i = 0; i < count; i++)
        differences |= b[i] ^ divisor;
    if (differences != 0 || divisor == -1) {
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < count; i++)
            out[i] = from_quotient(fn, a[i], b[i], td_div_i32(a[i], b[i]));
        return;
    }
    double reciprocal = NUDGE / divisor;
    TD_VECTOR_LOOP
    for (int64_t i = 0; i < count; i++)
        out[i] = from_quotient(fn, a[i], divisor, (int32_t)(a[i] * reciprocal));
}

#define DEFINE(enumerator, name)                                                                   \
    static void name(void *out, const void *a, const void *b, const void *c, int64_t count)        \
    {                                                                                              \
        (void)c;                                                                                   \
        divide(enumerator, out, a, b, count);                                                      \
    }
DEFINE(TD_FN_DIV, div_i32)
DEFINE(TD_FN_FLOOR_DIV, floor_div_i32)
DEFINE(TD_FN_FMOD, fmod_i32)
DEFINE(TD_FN_REMAINDER, remainder_i32)

void TD_AT_LEVEL(td_load_division)(td_kernels *kernels)
{
    kernels->map[TD_FN_DIV][TD_INT32] = div_i32;
    kernels->map[TD_FN_FLOOR_DIV][TD_INT32] = floor_div_i32;
    kernels->map[TD_FN_FMOD][TD_INT32] = fmod_i32;
    kernels->map[TD_FN_REMAINDER][TD_INT32] = remainder_i32;
}
