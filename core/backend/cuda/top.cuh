/* Ranking in one pass, where only the first few of each row are wanted. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/thread.cuh"

inline bool td_wants_only_top(td_argsort_range ranking)
{
    return ranking.first + ranking.count <= TD_WARP;
}

TD_MUST_CHECK td_status td_rank_top(td_queue queue, const td_expression *keys,
                                    td_argsort_range ranking, int64_t *out);
