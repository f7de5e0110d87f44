/* Ranking in one pass, where only the first few of each row are wanted. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/thread.cuh"

inline bool td_wants_only_top(td_argsort_range range)
{
    return range.first + range.count <= TD_WARP;
}

TD_MUST_CHECK td_status td_rank_top(td_stream stream, const td_expression *keys,
                                    td_argsort_range range, int64_t *out);
