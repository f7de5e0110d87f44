/* The bits of floats, and the 16-bit formats, for C and CUDA. All rounding is to nearest even. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define TD_SCALAR static inline __host__ __device__
#else
#define TD_SCALAR static inline
#endif

TD_SCALAR uint32_t td_bits_f32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TD_SCALAR uint64_t td_bits_f64(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TD_SCALAR float td_from_bits_f32(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TD_SCALAR double td_from_bits_f64(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A GPU has instructions for these conversions. They differ only in a NaN's sign and payload. */

TD_SCALAR float td_f16_to_f32(uint16_t half)
{
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
#else
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t subnormal = td_bits_f32((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t rebias = magnitude >= 0x7C00U ? (255U - 31U) << 23 : (127U - 15U) << 23;
    return td_from_bits_f32(sign | (magnitude < 0x400U ? subnormal : (magnitude << 13) + rebias));
#endif
}

TD_SCALAR uint16_t td_f32_to_f16(float value)
{
#ifdef __CUDA_ARCH__
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    uint32_t sign = (td_bits_f32(value) >> 16) & 0x8000U;
    uint32_t magnitude = td_bits_f32(value) & 0x7FFFFFFFU;

    /* One ulp of 0.5 is 2^-24, so adding 0.5 rounds to a whole number of subnormal steps. */
    uint32_t subnormal = td_bits_f32(fabsf(value) + 0.5F) - td_bits_f32(0.5F);
    uint32_t normal = (magnitude - ((127U - 15U) << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    uint32_t finite = magnitude < td_bits_f32(0x1p-14F) ? subnormal : normal;
    uint32_t beyond = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
    return (uint16_t)(sign | (magnitude >= td_bits_f32(0x1p16F) ? beyond : finite));
#endif
}

TD_SCALAR float td_bf16_to_f32(uint16_t half)
{
    return td_from_bits_f32((uint32_t)half << 16);
}

TD_SCALAR uint16_t td_f32_to_bf16(float value)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint16_t half;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    uint32_t bits = td_bits_f32(value);
    uint32_t rounded = bits + 0x7FFFU + ((bits >> 16) & 1U);
    return (uint16_t)((value != value ? bits | 0x400000U : rounded) >> 16);
#endif
}

/* Rounds to odd: a second rounding, to a 16-bit float, then equals one direct rounding. */
TD_SCALAR float td_f64_to_odd_f32(double value)
{
    float nearest = (float)value;
    uint32_t toward_zero = td_bits_f32(nearest) - (fabs((double)nearest) > fabs(value));
    return td_from_bits_f32(toward_zero | ((double)nearest != value));
}

TD_SCALAR uint16_t td_f64_to_f16(double value)
{
    return td_f32_to_f16(td_f64_to_odd_f32(value));
}

TD_SCALAR uint16_t td_f64_to_bf16(double value)
{
    return td_f32_to_bf16(td_f64_to_odd_f32(value));
}
