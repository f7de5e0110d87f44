/*
 * Quantized tables and queries, which bound a float32 dot product from both sides.
 *
 * A table's row t is s × (int8 elements) + e, and a query q is likewise int16 elements plus f. So
 * q · t differs from the product of the quantized forms by at most |q| |e| + |f| (|t| + |e|). The
 * rounding of the float32 sums, ours and the exact product's, adds at most a known share of |q|
 * |t|. As |f| is at most a known share of |q|, the whole margin is |q| times one number for each
 * row.
 */
#pragma once

#include "core/backend/cpu/matrix.h"

/* The panels of a stored table with contiguous rows, once it has been searched a few times. */
td_cache_entry *td_quantized_table(const td_cpu *cpu, td_job *job, const td_view *table);

/*
 * Fills a td_bounds_block's `elements` and `queries`. False if a query is zero, is not finite, or
 * is of so extreme a size that the bounds would not hold.
 */
bool td_quantize_queries(const td_kernels *kernels, td_matrix queries, int16_t *elements,
                         td_quantized_row *rows);

/* More than the relative error of any float32 sum of `depth` terms, with a few steps after it. */
static inline float td_rounding_share(int64_t depth)
{
    return (float)(depth + 16) * 0x1p-23F;
}
