/* Copying a transposed view, which a map would read one element to a cache line. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* Whether another dim than the last runs along memory, and both are long enough for tiles. */
bool td_is_worth_transposing(const td_source &source);

/* Writes such a view's elements in row-major order. It takes no memory. */
TD_MUST_CHECK td_status td_transpose(td_stream stream, const td_view &from, void *to);
