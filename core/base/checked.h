/* Arithmetic on sizes. The checked forms return false on overflow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool td_checked_add(int64_t a, int64_t b, int64_t *sum)
{
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool td_checked_mul(int64_t a, int64_t b, int64_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

static inline int64_t td_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t td_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t td_gcd(int64_t a, int64_t b)
{
    return b == 0 ? a : td_gcd(b, a % b);
}

/* For count >= 0 and size > 0. */
static inline int64_t td_ceil_div(int64_t count, int64_t size)
{
    return count / size + (count % size != 0);
}
