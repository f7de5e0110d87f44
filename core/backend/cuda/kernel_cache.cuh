/* The kernels that have been compiled for one GPU, and the choice of which to compile next. */
#pragma once

#include "core/backend/cuda/generate.cuh"
#include "core/backend/cuda/launch.cuh"

#include <memory>

struct td_kernel;
using td_kernel_handle = std::shared_ptr<const td_kernel>;

/* Gives the GPU its `kernels`, unless this fails. Without them it interprets everything. */
td_status td_kernel_cache_open(td_gpu *gpu, const cudaDeviceProp &properties,
                               const td_module_options &options, td_error *error);
void td_kernel_cache_close(td_gpu *gpu);

/* Counts a use on that many elements. Leaves `kernel` null if it has not been compiled yet. */
TD_MUST_CHECK td_status td_find_kernel(td_stream stream, const td_kernel_key &key, int64_t elements,
                                       td_kernel_handle *kernel);

TD_MUST_CHECK td_status td_launch_compiled(td_stream stream, const td_kernel &kernel,
                                           td_launch_grid grid, const void *work,
                                           const void *operands);
