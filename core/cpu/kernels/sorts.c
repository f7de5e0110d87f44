/* Sifting and stable radix sorting of keys that carry their positions. */
#include "core/cpu/kernels/level.h"

enum { LONGEST_INSERTION_SORT = 32, MOST_PASSES = 3, SIFT_GROUP = 64 };

static inline int bits_in(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

static inline uint64_t flags_as_bits(const uint8_t *flags)
{
    uint64_t bits = 0;
    for (int at = 0; at < SIFT_GROUP; at += 8)
        bits |= (uint64_t)td_eight_flags(flags + at) << at;
    return bits;
}

#define TD_TEMPLATE "core/cpu/kernels/sorts_template.h"
#include "core/ops/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_sorts)(td_kernels *kernels)
{
    kernels->narrow_sort = table_i32;
    kernels->wide_sort = table_i64;
}
