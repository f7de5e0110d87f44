/*
 * Keeping sums of squares in range.
 *
 * They are computed in float64, where only the squares of float64 elements can leave the range. If
 * that may have happened in any row, a branch does the work again with such rows scaled by a power
 * of two. The other rows come out with the same bits.
 */
#pragma once

#include "core/ops/families/family.h"

/* `scale` may be NULL. */
td_ref td_scaled(td_ref value, td_ref scale);

/* In float64; td_spread_about explains `origin`. */
td_ref td_variance_about(td_ref value, td_ref origin, td_dims dims, td_number correction);

/* Each row's scale: a power of two that brings it toward 1, or 1 if it is in range. */
td_ref td_scale_for_variance(td_ref variance, td_ref mean, bool check_underflow);

/* The float64 Euclidean norm of `value` times `scale`, which this sets, perhaps to NULL. */
td_ref td_scaled_norm(td_ref value, td_dims dims, td_ref *scale);
