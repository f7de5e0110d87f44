/* Copies a transposed view, of which a map would use only one element per cache line. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* Whether a dim other than the last is contiguous, and both are long enough for tiles. */
bool td_is_worth_transposing(const td_source &source);

/* Writes such a view's elements in row-major order. Allocates nothing. */
TD_MUST_CHECK td_status td_transpose(td_stream stream, const td_view &from, void *to);
