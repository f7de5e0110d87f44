/*
 * A GPU's memory, and transfers to and from it.
 *
 * Blocks come from a stream-ordered pool, and are charged to their tenant and to
 * --max-device-memory first. A block is freed in the releasing thread's stream, behind any of that
 * thread's work that uses it. No other thread's work can: a job waits for its own before it lets go
 * of its session.
 */
#include "core/cuda/gpu.cuh"

#include <algorithm>
#include <mutex>
#include <new>

namespace
{

constexpr size_t POOL_STEP = 512;       /* what the pool rounds a size up to */
constexpr size_t PIECE_BYTES = 2 << 20; /* the driver stages a shorter transfer as well as we can */
constexpr int STAGE_COUNT = 4;

/* Pinned memory for one transfer: the host copies one piece while the GPU copies the other. */
struct stage {
    std::mutex lock;
    char *pieces[2];
    cudaEvent_t copied[2];
};

} // namespace

struct td_device_memory {
    td_space space; /* first, so that its functions can find the rest */
    td_gpu *gpu;
    cudaMemPool_t pool;
    size_t limit;
    std::atomic<size_t> charged;
    stage stages[STAGE_COUNT];
};

namespace
{

td_device_memory *memory_of(td_space *space)
{
    return reinterpret_cast<td_device_memory *>(space);
}

td_queue queue_of(td_space *space, td_job *job)
{
    return td_queue_on(&memory_of(space)->gpu->device, job);
}

/* Blocks. */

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

cudaError_t take_from_pool(cudaMemPool_t pool, size_t size, void **data)
{
    cudaError_t result = cudaMallocFromPoolAsync(data, size, pool, TD_STREAM);
    if (result != cudaErrorMemoryAllocation)
        return result;

    /* What other streams have freed may still be in use, or lie in pieces that are too small. */
    (void)cudaGetLastError();
    (void)cudaDeviceSynchronize();
    (void)cudaMemPoolTrimTo(pool, 0);
    return cudaMallocFromPoolAsync(data, size, pool, TD_STREAM);
}

td_status allocate(td_space *space, td_job *job, size_t size, td_block *block)
{
    td_device_memory *memory = memory_of(space);
    td_queue queue = queue_of(space, job);
    if (td_budget_fault_due(job->budget))
        return td_cuda_status(queue, cudaErrorMemoryAllocation);

    *block = {nullptr, std::max<size_t>(size, 1), job->budget};
    size_t charge = charge_for(block->capacity);
    TD_TRY(td_budget_charge(job->budget, charge, &job->error));
    if (!try_charge(memory, charge)) {
        td_budget_refund(job->budget, charge);
        return td_fail(&job->error, TD_OUT_OF_MEMORY,
                       "%zu more bytes on %s would pass --max-device-memory, which is %zu", size,
                       memory->gpu->device.name, memory->limit);
    }
    cudaError_t result = take_from_pool(memory->pool, block->capacity, &block->data);
    if (result != cudaSuccess)
        refund(memory, block);
    return td_cuda_status(queue, result);
}

void release(td_space *space, td_block *block)
{
    (void)queue_of(space, nullptr);
    (void)cudaFreeAsync(block->data, TD_STREAM); /* fails only on a lost GPU */
    refund(memory_of(space), block);
    *block = {};
}

/* Transfers. */

struct transfer {
    td_queue queue;
    char *to;
    const char *from;
    size_t size;

    size_t piece_count() const
    {
        return (size + PIECE_BYTES - 1) / PIECE_BYTES;
    }

    size_t bytes_in(size_t piece) const
    {
        return std::min(PIECE_BYTES, size - piece * PIECE_BYTES);
    }
};

td_status queue_piece(const transfer &work, stage *staging, size_t piece, void *to,
                      const void *from, cudaMemcpyKind direction)
{
    TD_TRY(td_job_check(work.queue.job));
    TD_TRY(td_cuda_status(work.queue,
                          cudaMemcpyAsync(to, from, work.bytes_in(piece), direction, TD_STREAM)));
    return td_cuda_status(work.queue, cudaEventRecord(staging->copied[piece % 2], TD_STREAM));
}

td_status await_piece(const transfer &work, stage *staging, size_t piece)
{
    return td_cuda_status(work.queue, cudaEventSynchronize(staging->copied[piece % 2]));
}

td_status upload_staged(const transfer &work, stage *staging)
{
    for (size_t piece = 0; piece < work.piece_count(); piece++) {
        char *pinned = staging->pieces[piece % 2];
        TD_TRY(await_piece(work, staging, piece));
        memcpy(pinned, work.from + piece * PIECE_BYTES, work.bytes_in(piece));
        TD_TRY(queue_piece(work, staging, piece, work.to + piece * PIECE_BYTES, pinned,
                           cudaMemcpyHostToDevice));
    }
    return TD_OK;
}

td_status download_staged(const transfer &work, stage *staging)
{
    for (size_t next = 0; next <= work.piece_count(); next++) {
        if (next < work.piece_count())
            TD_TRY(queue_piece(work, staging, next, staging->pieces[next % 2],
                               work.from + next * PIECE_BYTES, cudaMemcpyDeviceToHost));
        if (next == 0)
            continue;
        size_t piece = next - 1;
        TD_TRY(await_piece(work, staging, piece));
        memcpy(work.to + piece * PIECE_BYTES, staging->pieces[piece % 2], work.bytes_in(piece));
    }
    return TD_OK;
}

/* With no stage free, the driver stages the transfer itself, so nobody waits for one. */
td_status move(td_space *space, td_job *job, void *to, const void *from, size_t size,
               cudaMemcpyKind direction)
{
    transfer work = {queue_of(space, job), (char *)to, (const char *)from, size};
    bool uploads = direction == cudaMemcpyHostToDevice;
    for (int i = 0; size > PIECE_BYTES && i < STAGE_COUNT; i++) {
        stage *staging = &memory_of(space)->stages[i];
        std::unique_lock<std::mutex> held(staging->lock, std::try_to_lock);
        if (!held)
            continue;
        td_status status = (uploads ? upload_staged : download_staged)(work, staging);
        td_status waited = td_wait(work.queue); /* the stage must be idle before it is unlocked */
        return waited == TD_OK ? status : waited;
    }
    if (size > 0)
        TD_TRY(td_cuda_status(work.queue, cudaMemcpyAsync(to, from, size, direction, TD_STREAM)));

    /* A copy from pageable memory has read it all by the time that it is queued. */
    return uploads ? TD_OK : td_wait(work.queue);
}

td_status upload(td_space *space, td_job *job, void *to, const void *host, size_t size)
{
    return move(space, job, to, host, size, cudaMemcpyHostToDevice);
}

td_status download(td_space *space, td_job *job, void *host, const void *from, size_t size)
{
    return move(space, job, host, from, size, cudaMemcpyDeviceToHost);
}

td_status open_pool(td_queue queue, td_device_memory *memory)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = queue.gpu->number;
    TD_TRY(td_cuda_status(queue, cudaMemPoolCreate(&memory->pool, &properties)));

    /* By default a pool gives all its idle memory back at every wait, and maps it again slowly. */
    uint64_t kept = memory->limit;
    return td_cuda_status(
        queue, cudaMemPoolSetAttribute(memory->pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

} // namespace

td_status td_memory_open(td_queue queue, size_t limit)
{
    auto *memory = new (std::nothrow) td_device_memory{};
    if (!memory)
        return td_cuda_status(queue, cudaErrorMemoryAllocation);
    memory->space = {allocate, release, upload, download};
    memory->gpu = queue.gpu;
    memory->limit = limit;
    queue.gpu->memory = memory;
    queue.gpu->device.space = &memory->space;

    for (stage &staging : memory->stages) {
        for (char *&piece : staging.pieces)
            TD_TRY(td_cuda_status(queue, cudaMallocHost((void **)&piece, PIECE_BYTES)));
        for (cudaEvent_t &event : staging.copied)
            TD_TRY(td_cuda_status(queue, cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
    }
    return open_pool(queue, memory);
}

void td_memory_close(td_gpu *gpu)
{
    td_device_memory *memory = gpu->memory;
    if (!memory)
        return;
    for (stage &staging : memory->stages) {
        for (char *piece : staging.pieces)
            (void)cudaFreeHost(piece);
        for (cudaEvent_t event : staging.copied) {
            if (event)
                (void)cudaEventDestroy(event);
        }
    }
    if (memory->pool)
        (void)cudaMemPoolDestroy(memory->pool);
    delete memory;
}
