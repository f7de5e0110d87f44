/* Choosing a sweep. Its chains depend only on the shape, never on the GPU or on fusion. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/sweep.cuh"

/* Up to this length, a total has one segment, and a chain has at most eight turns. */
constexpr int64_t TD_LONGEST_SINGLE_SEGMENT = 1 << 14;

/*
 * With a `width` of four, a turn is four positions, and the chains and segments depend only on the
 * axis's length. Chains are merged as one binary tree, whatever the size of a `block`. So the same
 * numbers give the same bits in a column as in a row. Only rows of integers, whose order does not
 * matter, may have another width.
 */
td_sweep td_sweep_for_totals(td_axis axis, int width, int block);

/* A turn is one quad. A team is a whole segment within one warp, so it can shuffle its sums. */
td_sweep td_sweep_for_scans(td_axis axis);

/* Writes the sum of each team's share of an int64 or float64 input, as [team][result]. */
TD_MUST_CHECK td_status td_sum_by_teams(td_stream stream, const td_expression *input,
                                        const td_sweep &sweep, uint64_t *sums);
