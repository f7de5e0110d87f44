/* What CUDA adds to C++. One block runs at a time, so its threads can share any static variable. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __shared__ thread_local
#define __builtin_assume(fact) emulator::insist(fact, "a kernel assumed " #fact)

struct dim3 {
    unsigned x;
    explicit constexpr dim3(unsigned size) : x(size)
    {
    }
    dim3() = default;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

/* Kernels that are compiled at run time link to these. */
#pragma GCC visibility push(default)

extern dim3 threadIdx, blockIdx, blockDim;

namespace emulator
{

void insist(bool fact, const char *what);

/* Waits for the whole warp, and returns the value that each lane passed. */
const uint64_t *exchange(unsigned mask, uint64_t offered);

/* A lane that does not exist gives the caller its own value. */
template <typename Value> Value from_lane(unsigned mask, Value value, unsigned lane)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    const uint64_t *offers = exchange(mask, bits);
    if (lane < 32)
        memcpy(&value, &offers[lane], sizeof value);
    return value;
}

/* A kernel that was compiled at run time, and the sizes of its arguments. */
struct compiled_kernel {
    size_t sizes[3];
    void (*call)(void *const *arguments);
};

template <auto kernel, typename A, typename B, typename C>
constexpr compiled_kernel describe(void (*)(A, B, C))
{
    return {{sizeof(A), sizeof(B), sizeof(C)}, [](void *const *arguments) {
                kernel(*(A *)arguments[0], *(B *)arguments[1], *(C *)arguments[2]);
            }};
}

} // namespace emulator

void __syncthreads();
bool __isGlobal(const void *pointer);

#pragma GCC visibility pop

inline void __syncwarp()
{
    emulator::exchange(~0U, 0);
}

template <typename Value> Value __shfl_sync(unsigned mask, Value value, int lane)
{
    return emulator::from_lane(mask, value, lane);
}

template <typename Value> Value __shfl_up_sync(unsigned mask, Value value, unsigned distance)
{
    return emulator::from_lane(mask, value, threadIdx.x % 32 - distance);
}

template <typename Value> Value __shfl_xor_sync(unsigned mask, Value value, int flipped)
{
    return emulator::from_lane(mask, value, threadIdx.x % 32 ^ flipped);
}

inline unsigned __ballot_sync(unsigned mask, bool vote)
{
    const uint64_t *votes = emulator::exchange(mask, vote);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++)
        ballot |= (unsigned)votes[lane] << lane;
    return ballot;
}

template <typename Value> Value __ldg(const Value *pointer)
{
    __builtin_assume(__isGlobal(pointer));
    return *pointer;
}

inline void __trap()
{
    emulator::insist(false, "a kernel trapped");
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

inline uint32_t __umulhi(uint32_t a, uint32_t b)
{
    return (uint32_t)((uint64_t)a * b >> 32);
}

inline uint64_t __umul64hi(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* Threads yield only at barriers, so plain operations are atomic. */
template <typename Value> Value atomicAdd(Value *total, Value value)
{
    *total += value;
    return *total - value;
}

template <typename Value> void atomicMax(Value *largest, Value value)
{
    *largest = value > *largest ? value : *largest;
}
