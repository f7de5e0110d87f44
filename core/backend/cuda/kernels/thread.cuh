/*
 * Helpers for every kernel. The headers in this folder are compiled by nvcc, and also by NVRTC at
 * run time, so they include no host headers.
 */
#pragma once

#include <stdint.h>

#define TD_DEVICE __device__ __forceinline__

constexpr int TD_WARP_BITS = 5;
constexpr int TD_WARP = 1 << TD_WARP_BITS;
constexpr unsigned TD_ALL_LANES = ~0U;

TD_DEVICE int64_t td_thread_number(int64_t first_block)
{
    return (first_block + blockIdx.x) * blockDim.x + threadIdx.x;
}

TD_DEVICE int td_lane()
{
    return (int)(threadIdx.x % TD_WARP);
}

/* Marks a pointer as one to device memory. The compiler assumes it; the emulator checks it. */
template <typename Element> TD_DEVICE Element *td_global(Element *pointer)
{
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

template <typename Number> __host__ __device__ constexpr Number td_lesser(Number a, Number b)
{
    return a < b ? a : b;
}

template <typename Number> __host__ __device__ constexpr Number td_greater(Number a, Number b)
{
    return a < b ? b : a;
}

/* NVRTC has no standard library, so these replace std::conditional_t and integral_constant. */

template <bool CONDITION, typename IfTrue, typename IfFalse> struct td_type_choice {
    using type = IfTrue;
};

template <typename IfTrue, typename IfFalse> struct td_type_choice<false, IfTrue, IfFalse> {
    using type = IfFalse;
};

template <bool CONDITION, typename IfTrue, typename IfFalse>
using td_either = typename td_type_choice<CONDITION, IfTrue, IfFalse>::type;

template <auto VALUE> struct td_known {
    static constexpr auto value = VALUE;

    __host__ __device__ constexpr operator decltype(VALUE)() const
    {
        return VALUE;
    }
};
