/* One GPU, and what its engines share: a stream for each thread, errors, and scratch memory. */
#pragma once

#include "core/backend/scalar/scalar.h"

extern "C" {
#include "core/backend/module.h"
#include "core/base/checked.h"
}

#include <atomic>
#include <cuda_runtime.h>

struct td_device_memory;
struct td_staging;
struct td_blas;
struct td_kernel_cache;
struct td_pass_queue;

struct td_gpu {
    td_device device; /* first, so that a td_device * casts to a td_gpu * */
    int number;
    int multiprocessors;
    size_t shared_bytes_each;
    td_device_memory *memory;
    td_staging *staging;
    td_blas *blas;            /* null if cuBLAS could not be loaded */
    td_kernel_cache *kernels; /* null if none are compiled */
    td_pass_queue *passes;
    std::atomic<int> waiters; /* the threads that are waiting for this GPU */
    std::atomic<bool> lost;
};

/* The calling thread's stream on one GPU, and the job that it works for. */
struct td_stream {
    td_gpu *gpu;
    td_job *job;
    bool compiles; /* whether its expressions may have compiled kernels */
};

/* The runtime creates each thread's stream on first use, and destroys it with the thread. */
#define TD_STREAM cudaStreamPerThread

/* Makes the GPU the thread's current one. Every call from the core starts here. */
td_stream td_stream_on(td_device *device, td_job *job);

/* Maps a CUDA error to TD_OUT_OF_MEMORY or TD_DEVICE_FAILED, and may mark the GPU as lost. */
TD_MUST_CHECK td_status td_cuda_status(td_stream stream, cudaError_t result);

constexpr unsigned TD_EVENT_FLAGS = cudaEventBlockingSync | cudaEventDisableTiming;

/* Wait for the whole stream, or for an event that was created with TD_EVENT_FLAGS. */
TD_MUST_CHECK td_status td_wait(td_stream stream);
TD_MUST_CHECK td_status td_wait_for(td_stream stream, cudaEvent_t event);

/* Whether a query of a stream or an event found work still to do. */
bool td_is_pending(cudaError_t answer);

/* In passes over an element: tens of milliseconds. The slower emulator sets its own limit. */
#ifndef TD_MOST_QUEUED_WORK
#define TD_MOST_QUEUED_WORK (INT64_C(1) << 34)
#endif

/*
 * Call before queueing `work`. Queued work cannot be cancelled, so once TD_MOST_QUEUED_WORK is
 * queued, this waits for it and checks the job's deadline.
 */
TD_MUST_CHECK td_status td_limit_queued_work(td_stream stream, int64_t work);

/* Whether this thread has queued work for the GPU since its last td_wait. */
bool td_has_queued_work(const td_gpu *gpu);

/* Sets up the GPU's `space`. Call td_memory_close even if this fails. */
TD_MUST_CHECK td_status td_memory_open(td_stream stream, size_t limit);
void td_memory_close(td_gpu *gpu);

/* Memory that is charged to no budget. */
cudaError_t td_take_from_pool(td_gpu *gpu, size_t size, void **data);
void td_return_to_pool(td_gpu *gpu, void *data, size_t size);

/* Frees the blocks that this thread has kept for its queued work. */
void td_return_kept_blocks();

/* Temporary device memory, valid for the work that is queued during this object's life. */
class td_scratch
{
  public:
    explicit td_scratch(td_stream owner) : space(owner.gpu->device.space), job(owner.job)
    {
    }
    td_scratch(const td_scratch &) = delete;

    ~td_scratch()
    {
        while (taken > 0)
            space->release(space, &blocks[--taken]);
    }

    template <typename Element> TD_MUST_CHECK td_status take(int64_t count, Element **elements)
    {
        TD_TRY(space->allocate(space, job, (size_t)count * sizeof(Element), &blocks[taken]));
        *elements = static_cast<Element *>(blocks[taken++].data);
        return TD_OK;
    }

  private:
    td_space *space;
    td_job *job;
    td_block blocks[4]; /* the most that any caller takes */
    int taken = 0;
};
