/*
 * A GPU's memory.
 *
 * Blocks come from a stream-ordered pool, and are first charged to their tenant and to
 * --max-device-memory. A block is freed in the releasing thread's stream, after any of that
 * thread's work that uses it. No other thread's work can be using it, since a job waits for its
 * work before it unlocks its session.
 *
 * A call to the pool costs about as much as a launch. So a thread that has work queued keeps the
 * small blocks that it frees, for the rest of that work, and returns them when it next waits.
 */
#include "core/backend/cuda/kernels/vector.cuh"
#include "core/backend/cuda/transfer.cuh"

#include <algorithm>
#include <new>

struct td_device_memory {
    td_space space; /* first, so that a td_space * casts to this struct */
    td_gpu *gpu;
    cudaMemPool_t pool;
    size_t limit;
    std::atomic<size_t> charged;
};

namespace
{

constexpr size_t POOL_STEP = 512; /* what the pool rounds a size up to */

constexpr size_t LARGEST_KEPT = 32 << 20;

thread_local struct {
    struct {
        void *data;
        size_t size;
    } blocks[16]; /* oldest first */
    int count;

    void *remove(int place)
    {
        void *data = blocks[place].data;
        std::copy(blocks + place + 1, blocks + count--, blocks + place);
        return data;
    }
} kept;

td_device_memory *memory_of(td_space *space)
{
    return reinterpret_cast<td_device_memory *>(space);
}

td_stream stream_of(td_space *space, td_job *job)
{
    return td_stream_on(&memory_of(space)->gpu->device, job);
}

size_t charge_for(size_t size)
{
    return size > SIZE_MAX / 2 ? size : size + -size % POOL_STEP;
}

bool try_charge(td_device_memory *memory, size_t size)
{
    size_t before = memory->charged;
    do {
        if (size > memory->limit - before)
            return false;
    } while (!memory->charged.compare_exchange_weak(before, before + size));
    return true;
}

void refund(td_device_memory *memory, const td_block *block)
{
    memory->charged -= charge_for(block->capacity);
    td_budget_refund(block->budget, charge_for(block->capacity));
}

td_status allocate(td_space *space, td_job *job, size_t size, td_block *block)
{
    td_device_memory *memory = memory_of(space);
    td_stream stream = stream_of(space, job);
    if (td_budget_fault_due(job->budget))
        return td_cuda_status(stream, cudaErrorMemoryAllocation);

    *block = {nullptr, std::max<size_t>(size, 1), job->budget};
    size_t charge = charge_for(block->capacity);
    TD_TRY(td_budget_charge(job->budget, charge, &job->error));
    if (!try_charge(memory, charge)) {
        td_budget_refund(job->budget, charge);
        return td_fail(&job->error, TD_OUT_OF_MEMORY,
                       "%zu more bytes on %s would pass --max-device-memory, which is %zu", size,
                       memory->gpu->device.name, memory->limit);
    }
    cudaError_t result = td_take_from_pool(stream.gpu, block->capacity, &block->data);
    if (result != cudaSuccess)
        refund(memory, block);
    return td_cuda_status(stream, result);
}

void release(td_space *space, td_block *block)
{
    td_return_to_pool(stream_of(space, nullptr).gpu, block->data, block->capacity);
    refund(memory_of(space), block);
    *block = {};
}

td_status upload(td_space *space, td_job *job, void *to, const void *host, size_t size)
{
    return td_upload(stream_of(space, job), to, host, size);
}

td_status download(td_space *space, td_job *job, const td_download *parts, size_t count)
{
    return td_download_all(stream_of(space, job), parts, count);
}

td_status open_pool(td_stream stream, td_device_memory *memory)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = stream.gpu->number;
    TD_TRY(td_cuda_status(stream, cudaMemPoolCreate(&memory->pool, &properties)));

    /* By default a pool releases its idle memory at every wait, and mapping it again is slow. */
    uint64_t threshold = memory->limit;
    return td_cuda_status(
        stream, cudaMemPoolSetAttribute(memory->pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

} // namespace

cudaError_t td_take_from_pool(td_gpu *gpu, size_t size, void **data)
{
    for (int i = kept.count - 1; i >= 0 && td_has_queued_work(gpu); i--) {
        if (kept.blocks[i].size == size) {
            *data = kept.remove(i);
            return cudaSuccess;
        }
    }
    cudaMemPool_t pool = gpu->memory->pool;
    size += -size % TD_LARGEST_VECTOR_BYTES;
    cudaError_t result = cudaMallocFromPoolAsync(data, size, pool, TD_STREAM);
    if (result != cudaErrorMemoryAllocation)
        return result;

    /* Memory that other streams have freed may still be in use, or be fragmented. */
    (void)cudaGetLastError();
    td_return_kept_blocks();
    (void)cudaDeviceSynchronize();
    (void)cudaMemPoolTrimTo(pool, 0);
    return cudaMallocFromPoolAsync(data, size, pool, TD_STREAM);
}

/* Freeing fails only on a lost GPU. */
void td_return_to_pool(td_gpu *gpu, void *data, size_t size)
{
    if (size > LARGEST_KEPT || !td_has_queued_work(gpu)) {
        (void)cudaFreeAsync(data, TD_STREAM);
        return;
    }
    if (kept.count == (int)std::size(kept.blocks))
        (void)cudaFreeAsync(kept.remove(0), TD_STREAM);
    kept.blocks[kept.count++] = {data, size};
}

void td_return_kept_blocks()
{
    while (kept.count > 0)
        (void)cudaFreeAsync(kept.blocks[--kept.count].data, TD_STREAM);
}

td_status td_memory_open(td_stream stream, size_t limit)
{
    auto *memory = new (std::nothrow) td_device_memory{};
    if (!memory)
        return td_cuda_status(stream, cudaErrorMemoryAllocation);
    memory->space = {allocate, release, upload, download};
    memory->gpu = stream.gpu;
    memory->limit = limit;
    stream.gpu->memory = memory;
    stream.gpu->device.space = &memory->space;
    return open_pool(stream, memory);
}

void td_memory_close(td_gpu *gpu)
{
    td_device_memory *memory = gpu->memory;
    if (!memory)
        return;
    if (memory->pool)
        (void)cudaMemPoolDestroy(memory->pool);
    delete memory;
}
