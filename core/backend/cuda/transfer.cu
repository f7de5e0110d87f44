/*
 * Only a wait shows that CUDA has finished an asynchronous copy of pageable memory. So transfers go
 * through pinned buffers, and an upload can return once its data is in one.
 */
#include "core/backend/cuda/transfer.cuh"

#include <algorithm>
#include <mutex>
#include <new>

namespace
{

constexpr size_t SMALL_PIECE = 64 << 10, LARGE_PIECE = 2 << 20;
constexpr int SMALL_STAGES = 32, LARGE_STAGES = 4;

/* Pinned memory for one transfer: the host copies one piece while the GPU copies the other. */
struct stage {
    std::mutex lock; /* held by the transfer until it returns */
    size_t piece_bytes;
    char *pieces[2];
    cudaEvent_t copied[2]; /* the GPU uses a piece until its event completes */
};

struct transfer {
    td_stream stream;
    char *to;
    const char *from;
    size_t size;
    cudaMemcpyKind direction;
    stage &via;

    size_t piece_count() const
    {
        return (size + via.piece_bytes - 1) / via.piece_bytes;
    }

    size_t start_of(size_t piece) const
    {
        return piece * via.piece_bytes;
    }

    size_t bytes_in(size_t piece) const
    {
        return std::min(via.piece_bytes, size - start_of(piece));
    }
};

td_status queue_piece(const transfer &work, size_t piece, void *to, const void *from)
{
    if (piece > 0)
        TD_TRY(td_job_check(work.stream.job));
    TD_TRY(td_cuda_status(
        work.stream, cudaMemcpyAsync(to, from, work.bytes_in(piece), work.direction, TD_STREAM)));
    return td_cuda_status(work.stream, cudaEventRecord(work.via.copied[piece % 2], TD_STREAM));
}

td_status upload(const transfer &work)
{
    for (size_t piece = 0; piece < work.piece_count(); piece++) {
        char *pinned = work.via.pieces[piece % 2];
        if (piece >= 2)
            TD_TRY(td_wait_for(work.stream, work.via.copied[piece % 2]));
        memcpy(pinned, work.from + work.start_of(piece), work.bytes_in(piece));
        TD_TRY(queue_piece(work, piece, work.to + work.start_of(piece), pinned));
    }
    return TD_OK;
}

td_status download(const transfer &work)
{
    for (size_t next = 0; next <= work.piece_count(); next++) {
        if (next < work.piece_count())
            TD_TRY(queue_piece(work, next, work.via.pieces[next % 2],
                               work.from + work.start_of(next)));
        if (next == 0)
            continue;
        size_t piece = next - 1;
        TD_TRY(next == work.piece_count() ? td_wait(work.stream)
                                          : td_wait_for(work.stream, work.via.copied[piece % 2]));
        memcpy(work.to + work.start_of(piece), work.via.pieces[piece % 2], work.bytes_in(piece));
    }
    return TD_OK;
}

/* It needs no event: even a failure waits for the stream, and so leaves the piece idle. */
td_status download_together(td_stream stream, const td_download *parts, size_t count, char *pinned)
{
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size)
        TD_TRY(td_cuda_status(stream, cudaMemcpyAsync(pinned + at, parts[i].from, parts[i].size,
                                                      cudaMemcpyDeviceToHost, TD_STREAM)));
    TD_TRY(td_wait(stream));
    for (size_t i = 0; i < count; pinned += parts[i++].size)
        std::copy_n(pinned, parts[i].size, static_cast<char *>(parts[i].host));
    return TD_OK;
}

bool is_idle(const stage &candidate)
{
    return !td_is_pending(cudaEventQuery(candidate.copied[0])) &&
           !td_is_pending(cudaEventQuery(candidate.copied[1]));
}

} // namespace

struct td_staging {
    char *pinned; /* all the stages' pieces */
    stage stages[SMALL_STAGES + LARGE_STAGES];
};

/* Returns a stage that is locked and idle, or null. */
static stage *take_stage(td_gpu *gpu, size_t piece_bytes, std::unique_lock<std::mutex> *held)
{
    for (stage &candidate : gpu->staging->stages) {
        if (candidate.piece_bytes != piece_bytes)
            continue;
        std::unique_lock<std::mutex> attempt(candidate.lock, std::try_to_lock);
        if (attempt && is_idle(candidate)) {
            *held = std::move(attempt);
            return &candidate;
        }
    }
    return nullptr;
}

static td_status copy(td_stream stream, void *to, const void *from, size_t size,
                      cudaMemcpyKind direction)
{
    if (size == 0)
        return TD_OK;
    std::unique_lock<std::mutex> held;
    if (stage *via =
            take_stage(stream.gpu, size <= 2 * SMALL_PIECE ? SMALL_PIECE : LARGE_PIECE, &held)) {
        transfer work = {stream, (char *)to, (const char *)from, size, direction, *via};
        return direction == cudaMemcpyHostToDevice ? upload(work) : download(work);
    }

    /*
     * A busy stage may be queued behind another worker's long kernel, so do not wait for one. The
     * driver stages these pieces itself; after each wait, it has finished with the host memory.
     */
    const size_t unstaged_piece = 64 << 20;
    for (size_t done = 0; done < size; done += unstaged_piece) {
        if (done > 0)
            TD_TRY(td_job_check(stream.job));
        TD_TRY(td_cuda_status(stream, cudaMemcpyAsync((char *)to + done, (const char *)from + done,
                                                      std::min(unstaged_piece, size - done),
                                                      direction, TD_STREAM)));
        TD_TRY(td_wait(stream));
    }
    return TD_OK;
}

td_status td_upload(td_stream stream, void *to, const void *host, size_t size)
{
    return copy(stream, to, host, size, cudaMemcpyHostToDevice);
}

td_status td_download_all(td_stream stream, const td_download *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    std::unique_lock<std::mutex> held;
    if (stage *via = size <= SMALL_PIECE ? take_stage(stream.gpu, SMALL_PIECE, &held) : nullptr)
        return download_together(stream, parts, count, via->pieces[0]);
    for (size_t i = 0; i < count; i++)
        TD_TRY(copy(stream, parts[i].host, parts[i].from, parts[i].size, cudaMemcpyDeviceToHost));
    return TD_OK;
}

td_status td_staging_open(td_stream stream)
{
    td_staging *staging = stream.gpu->staging = new (std::nothrow) td_staging{};
    if (!staging)
        return td_cuda_status(stream, cudaErrorMemoryAllocation);
    const size_t bytes = 2 * (SMALL_STAGES * SMALL_PIECE + LARGE_STAGES * LARGE_PIECE);
    TD_TRY(td_cuda_status(stream, cudaMallocHost((void **)&staging->pinned, bytes)));

    char *next = staging->pinned;
    for (int i = 0; i < SMALL_STAGES + LARGE_STAGES; i++) {
        stage &made = staging->stages[i];
        made.piece_bytes = i < SMALL_STAGES ? SMALL_PIECE : LARGE_PIECE;
        for (int piece = 0; piece < 2; piece++, next += made.piece_bytes) {
            made.pieces[piece] = next;
            TD_TRY(td_cuda_status(stream,
                                  cudaEventCreateWithFlags(&made.copied[piece], TD_EVENT_FLAGS)));
        }
    }
    return TD_OK;
}

void td_staging_close(td_gpu *gpu)
{
    td_staging *staging = gpu->staging;
    if (!staging)
        return;
    for (stage &each : staging->stages) {
        for (cudaEvent_t event : each.copied) {
            if (event)
                (void)cudaEventDestroy(event);
        }
    }
    (void)cudaFreeHost(staging->pinned);
    delete staging;
}
