/* The scalar functions, with those that the back end takes from CUDA's maths library. */
#pragma once

#include "core/backend/cuda/kernels/thread.cuh"
#include "core/backend/scalar/functions.h"
#include "core/backend/scalar/scalar.h"

#define TD_FROM_LIBRARY(enumerator, name, form)                                                    \
    TD_DEVICE float td_##name##_f32(TD_OPERANDS_##form(float a, float b))                          \
    {                                                                                              \
        return name##f(TD_OPERANDS_##form(a, b));                                                  \
    }                                                                                              \
    TD_DEVICE double td_##name##_f64(TD_OPERANDS_##form(double a, double b))                       \
    {                                                                                              \
        return name(TD_OPERANDS_##form(a, b));                                                     \
    }
TD_TRANSCENDENTAL_FUNCTIONS(TD_FROM_LIBRARY)
#undef TD_FROM_LIBRARY

template <typename Element> TD_DEVICE Element td_where(uint8_t condition, Element a, Element b)
{
    return condition ? a : b;
}

/* An element lies in the low bits of a word. */
template <typename Element> TD_DEVICE Element td_from_word(uint64_t word)
{
    return (Element)word;
}

template <> TD_DEVICE float td_from_word(uint64_t word)
{
    return td_from_bits_f32((uint32_t)word);
}

template <> TD_DEVICE double td_from_word(uint64_t word)
{
    return td_from_bits_f64(word);
}
