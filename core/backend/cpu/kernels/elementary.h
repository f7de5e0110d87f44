/*
 * The commonest transcendentals, for the x86-64 levels with a fused multiply-add. They replace
 * SLEEF's, which take several times as long.
 *
 * Each is one long chain of dependent steps, so a group of vectors takes each step together. The
 * polynomials are near-minimax fits, with the lowest power first.
 */
#pragma once

#include "core/backend/cpu/kernels/vectors.h"

typedef td_vector_f32 floats;
typedef td_vector_f64 doubles;

enum { VECTORS = 4 };

#define EACH                                                                                       \
    TD_UNROLLED                                                                                    \
    for (int i = 0; i < VECTORS; i++)

#define DEFINE_POLYNOMIAL(suffix, vector, type)                                                    \
    INLINE void polynomial_##suffix(vector *out, const vector *x, const type *terms, int count)    \
    {                                                                                              \
        EACH out[i] = TD_BROADCAST(vector, terms[count - 1]);                                      \
        TD_UNROLLED                                                                                \
        for (int power = count - 2; power >= 0; power--)                                           \
            EACH out[i] =                                                                          \
                td_multiply_add_##suffix(out[i], x[i], TD_BROADCAST(vector, terms[power]));        \
    }
DEFINE_POLYNOMIAL(f32, floats, float)
DEFINE_POLYNOMIAL(f64, doubles, double)

#define POLYNOMIAL(out, x, ...)                                                                    \
    polynomial_f32(out, x, (const float[]){__VA_ARGS__}, TD_COUNT_OF(((float[]){__VA_ARGS__})))
#define WIDE_POLYNOMIAL(out, x, ...)                                                               \
    polynomial_f64(out, x, (const double[]){__VA_ARGS__}, TD_COUNT_OF(((double[]){__VA_ARGS__})))
