/* The partial results of reductions: how each kind starts, merges and finishes. */
#pragma once

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/scalar/scalar.h"
#include "core/graph/primitives.h"
#include "core/tensor/dtype.h"

enum td_fold {
    TD_FOLD_REAL_SUM,
    TD_FOLD_WIDE_SUM,     /* extra: a second sum, scaled so that it cannot overflow */
    TD_FOLD_SPREAD,       /* extra: the sum of the squares */
    TD_FOLD_EXCESS,       /* extra: the sum of the whole parts; value: the sum of the rest */
    TD_FOLD_REAL_PRODUCT, /* value: the product of the mantissas; extra: the sum of the exponents */
    TD_FOLD_WHOLE_SUM,
    TD_FOLD_WHOLE_PRODUCT,
    TD_FOLD_MAX,
    TD_FOLD_ARGMAX, /* extra: the largest element's position in the whole input */
};

/* Each field holds the bits of a float64 or an int64. */
struct td_partial {
    uint64_t value;
    uint64_t extra;
};

__host__ __device__ constexpr bool td_is_real(td_fold fold)
{
    return fold <= TD_FOLD_REAL_PRODUCT;
}

inline td_fold td_fold_for(td_reducer reducer, td_dtype dtype)
{
    bool real = td_dtype_is_float(dtype);
    switch (reducer) {
    case TD_REDUCE_SUM:
    case TD_REDUCE_MEAN:
        return dtype == TD_FLOAT64 ? TD_FOLD_WIDE_SUM : real ? TD_FOLD_REAL_SUM : TD_FOLD_WHOLE_SUM;
    case TD_REDUCE_EXCESS: return TD_FOLD_EXCESS;
    case TD_REDUCE_SPREAD: return TD_FOLD_SPREAD;
    case TD_REDUCE_PROD: return real ? TD_FOLD_REAL_PRODUCT : TD_FOLD_WHOLE_PRODUCT;
    case TD_REDUCE_MAX: return TD_FOLD_MAX;
    default: return TD_FOLD_ARGMAX;
    }
}

__host__ __device__ constexpr bool td_has_extra(td_fold fold)
{
    return (fold > TD_FOLD_REAL_SUM && fold <= TD_FOLD_REAL_PRODUCT) || fold == TD_FOLD_ARGMAX;
}

TD_DEVICE td_partial td_partial_of_parts(td_parts parts)
{
    return {td_bits_f64(parts.mantissa), td_bits_f64(parts.exponent)};
}

TD_DEVICE td_parts td_parts_of(td_partial partial)
{
    return {td_from_bits_f64(partial.value), td_from_bits_f64(partial.extra)};
}

TD_DEVICE td_partial td_partial_of_nothing(td_fold fold)
{
    switch (fold) {
    case TD_FOLD_REAL_PRODUCT: return {td_bits_f64(1), 0};
    case TD_FOLD_WHOLE_PRODUCT: return {1, 0};
    case TD_FOLD_MAX:
    case TD_FOLD_ARGMAX: return {(uint64_t)INT64_MIN, 0};
    default: return {0, 0};
    }
}

TD_DEVICE td_partial td_partial_of_real(td_fold fold, double real)
{
    if (fold == TD_FOLD_REAL_PRODUCT)
        return td_partial_of_parts(td_split(real));
    if (fold == TD_FOLD_EXCESS)
        return {td_bits_f64(real - TD_WHOLE_PART(real)), td_bits_f64(TD_WHOLE_PART(real))};
    return {td_bits_f64(real), td_bits_f64(real * (fold == TD_FOLD_SPREAD ? real : TD_SUM_SCALE))};
}

TD_DEVICE uint64_t td_add_bits(uint64_t a, uint64_t b)
{
    return td_bits_f64(td_from_bits_f64(a) + td_from_bits_f64(b));
}

/* Commutative, so lanes that exchange their partials all get the same result. */
TD_DEVICE td_partial td_merge(td_fold fold, td_partial a, td_partial b)
{
    switch (fold) {
    case TD_FOLD_REAL_SUM: return {td_add_bits(a.value, b.value), a.extra};
    case TD_FOLD_WIDE_SUM:
    case TD_FOLD_SPREAD:
    case TD_FOLD_EXCESS: return {td_add_bits(a.value, b.value), td_add_bits(a.extra, b.extra)};
    case TD_FOLD_REAL_PRODUCT:
        return td_partial_of_parts(td_multiply_parts(td_parts_of(a), td_parts_of(b)));
    case TD_FOLD_WHOLE_SUM: return {a.value + b.value, a.extra};
    case TD_FOLD_WHOLE_PRODUCT: return {a.value * b.value, a.extra};
    case TD_FOLD_MAX:
        return {(uint64_t)td_maximum_i64((int64_t)a.value, (int64_t)b.value), a.extra};
    default:
        bool b_wins =
            (int64_t)b.value > (int64_t)a.value || (b.value == a.value && b.extra < a.extra);
        return {b_wins ? b.value : a.value, b_wins ? b.extra : a.extra};
    }
}

/* Calls `loop(fold)` with `fold` as a compile-time constant, to keep the switch out of the loop. */
template <typename Loop> TD_DEVICE void td_with_constant(td_fold fold, Loop loop)
{
    switch (fold) {
    case TD_FOLD_REAL_SUM: return loop(td_known<TD_FOLD_REAL_SUM>());
    case TD_FOLD_WIDE_SUM: return loop(td_known<TD_FOLD_WIDE_SUM>());
    case TD_FOLD_EXCESS: return loop(td_known<TD_FOLD_EXCESS>());
    case TD_FOLD_SPREAD: return loop(td_known<TD_FOLD_SPREAD>());
    case TD_FOLD_REAL_PRODUCT: return loop(td_known<TD_FOLD_REAL_PRODUCT>());
    case TD_FOLD_WHOLE_SUM: return loop(td_known<TD_FOLD_WHOLE_SUM>());
    case TD_FOLD_WHOLE_PRODUCT: return loop(td_known<TD_FOLD_WHOLE_PRODUCT>());
    case TD_FOLD_MAX: return loop(td_known<TD_FOLD_MAX>());
    default: return loop(td_known<TD_FOLD_ARGMAX>());
    }
}

template <td_fold FOLD, typename Loop>
TD_DEVICE void td_with_constant(td_known<FOLD> fold, Loop loop)
{
    loop(fold);
}

/* Folds every COLUMNS-th integer from `column` on, in 32 bits where that cannot overflow. */
template <td_fold FOLD, int COLUMNS, typename Values>
TD_DEVICE td_partial td_partial_of_integers(const td_span &span, const Values &values, int column)
{
    using Element = typename Values::type;
    constexpr bool COMPARES = FOLD == TD_FOLD_MAX || FOLD == TD_FOLD_ARGMAX;
    constexpr size_t LARGEST_NARROW = COMPARES ? 4 : FOLD == TD_FOLD_WHOLE_SUM ? 2 : 0;
    using Total = td_either<sizeof(Element) <= LARGEST_NARROW, int32_t,
                            td_either<COMPARES, int64_t, uint64_t>>;
    Total total = values.at[column];
    int best = column;
#pragma unroll
    for (int i = column + COLUMNS; i < Values::COUNT; i += COLUMNS) {
        Total next = values.at[i];
        best = next > total ? i : best;
        total = COMPARES                    ? td_greater(total, next)
                : FOLD == TD_FOLD_WHOLE_SUM ? total + next
                                            : total * next;
    }
    return {(uint64_t)total, (uint64_t)(span.start(best / Values::WIDTH) + best % Values::WIDTH)};
}

/* Adds the values in order: all to one partial, or each of a vector's COLUMNS to its own. */
template <td_fold FOLD, int COLUMNS, typename Values>
TD_DEVICE void td_accumulate(const td_span &span, Values values, td_partial *totals)
{
    using Element = typename Values::type;
    if constexpr (FOLD == TD_FOLD_MAX || FOLD == TD_FOLD_ARGMAX)
        values.fill_absent(span, td_lowest<Element>());
    else
        values.fill_absent(span, FOLD == TD_FOLD_REAL_PRODUCT || FOLD == TD_FOLD_WHOLE_PRODUCT);
#pragma unroll
    for (int i = 0; i < (td_is_real(FOLD) ? Values::COUNT : COLUMNS); i++) {
        td_partial &total = totals[i % COLUMNS];
        if constexpr (td_is_real(FOLD))
            total = td_merge(FOLD, total, td_partial_of_real(FOLD, values.at[i]));
        else
            total = td_merge(FOLD, total, td_partial_of_integers<FOLD, COLUMNS>(span, values, i));
    }
}

TD_DEVICE td_partial td_merge_lanes(td_fold fold, td_partial own, int first_bit, int end_bit)
{
    for (int bit = first_bit; bit < end_bit; bit++) {
        td_partial other = {__shfl_xor_sync(TD_ALL_LANES, own.value, 1 << bit)};
        if (td_has_extra(fold))
            other.extra = __shfl_xor_sync(TD_ALL_LANES, own.extra, 1 << bit);
        own = td_merge(fold, own, other);
    }
    return own;
}

/*
 * Merges, as a binary tree, the partials of the threads whose numbers differ only in `bits` bits
 * from `first_bit` up. The whole block must call it, and has at most THREADS.
 */
template <int THREADS>
TD_DEVICE td_partial td_merge_team(td_fold fold, td_partial own, int first_bit, int bits)
{
    __shared__ td_partial offers[THREADS];
    int end_bit = first_bit + bits;
    own = td_merge_lanes(fold, own, first_bit, td_lesser(end_bit, TD_WARP_BITS));
    if (first_bit == 0 && end_bit > TD_WARP_BITS) {
        /* Every warp merges the totals of its team's warps, holding one in each lane. */
        unsigned warp = threadIdx.x / TD_WARP, in_team = (1U << (end_bit - TD_WARP_BITS)) - 1;
        if (td_lane() == 0)
            offers[warp] = own;
        __syncthreads();
        own = offers[(warp & ~in_team) | (threadIdx.x & in_team)];
        __syncthreads();
        return td_merge_lanes(fold, own, 0, end_bit - TD_WARP_BITS);
    }
    for (int bit = td_greater(first_bit, TD_WARP_BITS); bit < end_bit; bit++) {
        offers[threadIdx.x] = own;
        __syncthreads();
        own = td_merge(fold, own, offers[threadIdx.x ^ 1 << bit]);
        __syncthreads();
    }
    return own;
}

/* Returns the bits of the float64 or int64 result. TD_REDUCE_FIRST is an argmax of bools. */
TD_DEVICE uint64_t td_finish(td_reducer reducer, td_fold fold, td_partial partial, td_axis axis)
{
    if (reducer == TD_REDUCE_FIRST && partial.value == 0)
        return INT64_MAX;
    if (fold == TD_FOLD_ARGMAX)
        return partial.extra / (uint64_t)axis.inner % (uint64_t)axis.length;
    double value = td_from_bits_f64(partial.value), extra = td_from_bits_f64(partial.extra);
    bool divides = reducer == TD_REDUCE_MEAN;
    double divisor = divides ? (double)axis.length : 1;
    switch (fold) {
    case TD_FOLD_REAL_SUM: return td_bits_f64(divides ? value / divisor : value);
    case TD_FOLD_WIDE_SUM: return td_bits_f64(td_wide_quotient(value, extra, divisor));
    case TD_FOLD_SPREAD: return td_bits_f64(td_spread(value, extra, (double)axis.length));
    case TD_FOLD_EXCESS: return td_bits_f64(value + (extra - 1));
    case TD_FOLD_REAL_PRODUCT: return td_bits_f64(td_unsplit(td_parts_of(partial)));
    default: return partial.value;
    }
}

/* Writes a finished result, cast to `dtype`. */
TD_DEVICE void td_write_result(td_fold fold, uint64_t result, td_dtype dtype, void *out,
                               int64_t index)
{
#define CASE(enumerator, suffix, type, name, kind)                                                 \
    case enumerator:                                                                               \
        static_cast<type *>(out)[index] = td_is_real(fold)                                         \
                                              ? td_to_##suffix##_f64(td_from_bits_f64(result))     \
                                              : td_to_##suffix##_i64((int64_t)result);             \
        break;
    switch (dtype) {
        TD_DTYPES(CASE)
    default: break;
    }
#undef CASE
}
