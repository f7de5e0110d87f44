/* Launching kernels. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/thread.cuh"

/* Whole blocks are launched, so a kernel may run on more threads than this asks for. */
struct td_launch_grid {
    int64_t threads;
    int64_t work_each = 1; /* in passes over an element */
    int block = 256;
    size_t shared_bytes = 0;
};

/* About how many of a grid's blocks run at once, if shared memory or threads are what limits it. */
inline int64_t td_resident_blocks(td_stream stream, td_launch_grid grid)
{
    const size_t reserved_bytes = 1024, most_threads = 1024, most_blocks = 16;
    size_t each = td_lesser(stream.gpu->shared_bytes_each / (grid.shared_bytes + reserved_bytes),
                            td_lesser(most_threads / (size_t)grid.block, most_blocks));
    return (int64_t)each * stream.gpu->multiprocessors;
}

/* The `shared_bytes` of a launch. */
extern __shared__ uint4 td_shared_memory[];

template <typename Element> TD_DEVICE Element *td_shared()
{
    return reinterpret_cast<Element *>(td_shared_memory);
}

/*
 * Splits a long kernel into several launches, so that its job can stop between them. A launch that
 * leaves the GPU partly idle takes as long as one that just fills it, so it counts as that much.
 */
template <typename Launch>
TD_MUST_CHECK td_status td_launch_in_pieces(td_stream stream, td_launch_grid grid, Launch launch)
{
    const int64_t fewest_to_fill_a_gpu = td_ceil_div(TD_MOST_QUEUED_WORK, 1 << 24);
    int64_t work_in_block = td_min(grid.work_each, TD_MOST_QUEUED_WORK) * grid.block;
    int64_t at_once = td_max(TD_MOST_QUEUED_WORK / work_in_block, fewest_to_fill_a_gpu);
    int64_t blocks = td_ceil_div(grid.threads, grid.block);
    for (int64_t first = 0; first < blocks; first += at_once) {
        cudaLaunchConfig_t piece = {};
        piece.gridDim = dim3((unsigned)td_min(at_once, blocks - first));
        piece.blockDim = dim3((unsigned)grid.block);
        piece.dynamicSmemBytes = grid.shared_bytes;
        piece.stream = TD_STREAM;
        TD_TRY(td_limit_queued_work(stream,
                                    td_max(piece.gridDim.x, fewest_to_fill_a_gpu) * work_in_block));
        TD_TRY(td_cuda_status(stream, launch(&piece, first)));
    }
    return TD_OK;
}

/* The kernel takes `arguments`, and then the index of the launch's first block in the grid. */
template <typename Kernel, typename... Arguments>
TD_MUST_CHECK td_status td_launch(td_stream stream, Kernel *kernel, td_launch_grid grid,
                                  const Arguments &...arguments)
{
    return td_launch_in_pieces(stream, grid, [&](const cudaLaunchConfig_t *piece, int64_t first) {
        return cudaLaunchKernelEx(piece, kernel, arguments..., first);
    });
}

template <typename Body> struct td_loop {
    int64_t count;
    Body body;
};

template <typename Body>
__global__ void td_loop_kernel(const __grid_constant__ td_loop<Body> loop, int64_t first_block)
{
    int64_t number = td_thread_number(first_block);
    if (number < loop.count)
        loop.body(number);
}

/* Calls `body(i)` on a thread of its own for each i below `count`. */
template <typename Body>
TD_MUST_CHECK td_status td_for_each(td_stream stream, int64_t count, const Body &body,
                                    int64_t work_each = 1)
{
    return td_launch(stream, td_loop_kernel<Body>, {count, work_each}, td_loop<Body>{count, body});
}

/* The sum of `value` over this lane and the lower ones. The whole warp must call it. */
TD_DEVICE int64_t td_sum_of_lanes_so_far(int64_t value)
{
    for (int distance = 1; distance < TD_WARP; distance *= 2) {
        int64_t lower = __shfl_up_sync(TD_ALL_LANES, value, distance);
        value += td_lane() >= distance ? lower : 0;
    }
    return value;
}

/* How many bits the numbers below `count` need. */
inline int td_bits_below(int64_t count)
{
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}
