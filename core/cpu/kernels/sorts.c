/* Sifting and stable radix sorting of keys that carry their positions. */
#include "core/cpu/kernels/level.h"

enum { LONGEST_INSERTION_SORT = 32, MOST_PASSES = 3, SIFT_GROUP = 16 };

static inline int bits_in(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

#define TD_TEMPLATE "core/cpu/kernels/sorts_template.h"
#include "core/ops/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_sorts)(td_kernels *kernels)
{
    kernels->narrow_sort = table_i32;
    kernels->wide_sort = table_i64;
}
