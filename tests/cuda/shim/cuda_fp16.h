/* CUDA's float16 conversions, for the emulator. */
#pragma once

#include "core/tensor/half.h"

inline constexpr auto __half2float = td_f16_to_f32;
inline constexpr auto __float2half_rn = td_f32_to_f16;
inline constexpr auto __half_as_ushort = [](uint16_t bits) { return bits; };
inline constexpr auto __ushort_as_half = __half_as_ushort;
