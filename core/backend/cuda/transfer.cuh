/* Copies between a GPU and the host's ordinary, pageable memory. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* Gives the GPU its `staging`. Close it whether or not this fails. */
TD_MUST_CHECK td_status td_staging_open(td_stream stream);
void td_staging_close(td_gpu *gpu);

/* It is done with the host's memory when it returns. An upload may still be queued then. */
TD_MUST_CHECK td_status td_transfer(td_stream stream, void *to, const void *from, size_t size,
                                    cudaMemcpyKind direction);
