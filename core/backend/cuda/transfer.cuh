/* Copies between a GPU and the host's ordinary, pageable memory. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/* Sets up the GPU's `staging`. Call td_staging_close even if this fails. */
TD_MUST_CHECK td_status td_staging_open(td_stream stream);
void td_staging_close(td_gpu *gpu);

/* The host memory may be reused once this returns, though the upload may still be queued. */
TD_MUST_CHECK td_status td_upload(td_stream stream, void *to, const void *host, size_t size);

/* Small parts share one wait. */
TD_MUST_CHECK td_status td_download_all(td_stream stream, const td_download *parts, size_t count);
