/* A plain loop for every elementwise function. */
#include "core/backend/cpu/kernels/loops.h"

#define KEY_TYPE TD_PASTE(TD_PASTE(int, BITS), _t)

#define LOOP_UNARY(kernel, function) TD_UNARY_LOOP(kernel, T, T, function)
#define LOOP_TEST(kernel, function) TD_UNARY_LOOP(kernel, uint8_t, T, function)
#define LOOP_KEY(kernel, function) TD_UNARY_LOOP(kernel, KEY_TYPE, T, function)
#define LOOP_UNKEY(kernel, function) TD_UNARY_LOOP(kernel, T, KEY_TYPE, function)
#define LOOP_BINARY(kernel, function) TD_BINARY_LOOP(kernel, T, T, function)
#define LOOP_COMPARE(kernel, function) TD_BINARY_LOOP(kernel, uint8_t, T, function)

#define DEFINE(enumerator, name, form) LOOP_##form(KERNEL(name), TD_NAMED(name))
#define LOAD(enumerator, name, form) kernels->map[enumerator][DTYPE] = KERNEL(name);

#define TD_TEMPLATE "core/backend/cpu/kernels/maps_template.h"
#include "core/backend/scalar/each_dtype.h"

static void iota(int64_t *out, int64_t first, int64_t count)
{
    TD_VECTOR_LOOP
    for (int64_t i = 0; i < count; i++)
        out[i] = first + i;
}

void TD_AT_LEVEL(td_load_maps)(td_kernels *kernels)
{
    TD_DTYPES(TD_LOAD_DTYPE)
    kernels->map[TD_FN_UNKEY][TD_INT32] = unkey_f32;
    kernels->map[TD_FN_UNKEY][TD_INT64] = unkey_f64;
    kernels->iota = iota;
}
