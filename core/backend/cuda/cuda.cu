/* Opening a GPU, and keeping track of its work and its health. */
#include "core/backend/cuda/blas.cuh"
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/kernel_cache.cuh"
#include "core/backend/cuda/pass_queue.cuh"
#include "core/backend/cuda/sweep.cuh"
#include "core/backend/cuda/transfer.cuh"

#include <new>
#include <stdio.h>

/* What this thread has queued since it last waited. A job uses one GPU, and ends by waiting. */
static thread_local struct {
    const td_gpu *gpu;
    int64_t work;
} queued;

td_stream td_stream_on(td_device *device, td_job *job)
{
    auto *gpu = reinterpret_cast<td_gpu *>(device);
    (void)cudaSetDevice(gpu->number); /* if this fails, so does the next call */
    return {gpu, job, gpu->kernels != nullptr};
}

td_status td_cuda_status(td_stream stream, cudaError_t result)
{
    if (result == cudaSuccess)
        return TD_OK;
    (void)cudaGetLastError(); /* clear the error, or CUB would report it again */

    /* An error that has corrupted the context is sticky: every later call returns it. */
    if (cudaStreamSynchronize(TD_STREAM) != cudaSuccess)
        stream.gpu->lost = true;
    const char *name = stream.gpu->device.name;
    if (result == cudaErrorMemoryAllocation && !stream.gpu->lost)
        return td_fail(&stream.job->error, TD_OUT_OF_MEMORY, "%s has run out of memory", name);
    return td_fail(&stream.job->error, TD_DEVICE_FAILED, "%s has failed: %s", name,
                   cudaGetErrorString(result));
}

bool td_is_pending(cudaError_t answer)
{
    if (answer == cudaErrorNotReady)
        (void)cudaGetLastError(); /* clear it, or CUB would treat it as a failure */
    return answer == cudaErrorNotReady;
}

/*
 * Waits sleep, since more workers may be waiting than there are CPUs. But waking can take 0.3 ms,
 * so each polls first: briefly, or for longer if no other thread is waiting.
 */
template <typename Query, typename Sleep>
static td_status poll_then_sleep(td_stream stream, Query query, Sleep sleep)
{
    const int64_t brief_ns = 50000, long_ns = 4000000;
    std::atomic<int> &waiters = stream.gpu->waiters;
    int64_t began_ns = td_now_ns();
    waiters++;
    cudaError_t answer = query();
    while (td_is_pending(answer))
        answer = td_now_ns() - began_ns < (waiters == 1 ? long_ns : brief_ns) ? query() : sleep();
    waiters--;
    return td_cuda_status(stream, answer);
}

td_status td_wait(td_stream stream)
{
    td_return_kept_blocks();
    queued = {};
    return poll_then_sleep(
        stream, [] { return cudaStreamQuery(TD_STREAM); },
        [] { return cudaStreamSynchronize(TD_STREAM); });
}

td_status td_wait_for(td_stream stream, cudaEvent_t event)
{
    return poll_then_sleep(
        stream, [=] { return cudaEventQuery(event); }, [=] { return cudaEventSynchronize(event); });
}

td_status td_limit_queued_work(td_stream stream, int64_t work)
{
    if (queued.work >= TD_MOST_QUEUED_WORK) {
        TD_TRY(td_wait(stream));
        TD_TRY(td_job_check(stream.job));
    }
    queued = {stream.gpu, queued.work + work};
    return TD_OK;
}

bool td_has_queued_work(const td_gpu *gpu)
{
    return queued.gpu == gpu;
}

namespace
{

/* Adapts an engine to the signature in td_device. */
template <auto engine, typename... Arguments>
td_status entry(td_device *device, td_job *job, Arguments... arguments)
{
    return engine(td_stream_on(device, job), arguments...);
}

bool healthy(const td_device *device)
{
    return !reinterpret_cast<const td_gpu *>(device)->lost;
}

void close_gpu(td_device *device)
{
    td_gpu *gpu = td_stream_on(device, nullptr).gpu;
    (void)cudaDeviceSynchronize();
    td_kernel_cache_close(gpu);
    td_pass_queue_close(gpu);
    td_blas_close(gpu->blas);
    td_staging_close(gpu);
    td_memory_close(gpu);
    delete gpu;
}

void fill_table(td_device *device)
{
    device->most_instructions = TD_MAX_INSTRUCTIONS;
    device->longest_fused_row = TD_LONGEST_SINGLE_SEGMENT;
    device->slicing.elements = 1 << 26;
    device->map = entry<td_cuda_map>;
    device->reduce = entry<td_cuda_reduce>;
    device->scan = entry<td_cuda_scan>;
    device->scatter = entry<td_cuda_scatter>;
    device->argsort = entry<td_cuda_argsort>;
    device->routines[TD_ROUTINE_NONZERO] = entry<td_cuda_nonzero>;
    device->routines[TD_ROUTINE_PRODUCT] = entry<td_cuda_product>;
    device->routines[TD_ROUTINE_DISTANCE] = entry<td_cuda_distance>;
    device->routines[TD_ROUTINE_BAGS] = entry<td_cuda_bags>;
    device->routines[TD_ROUTINE_GROUP_TOTALS] = entry<td_cuda_group_totals>;
    device->finish = entry<td_wait>;
    device->healthy = healthy;
    device->close = close_gpu;
}

td_status start(td_stream stream, const td_module_options *options, td_module_report *report)
{
    td_gpu *gpu = stream.gpu;
    cudaDeviceProp properties;
    TD_TRY(td_cuda_status(stream, cudaGetDeviceProperties(&properties, gpu->number)));
    TD_TRY(td_cuda_status(stream, cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)));
    gpu->multiprocessors = properties.multiProcessorCount;
    gpu->shared_bytes_each = properties.sharedMemPerMultiprocessor;
    size_t limit =
        options->memory_limit ? options->memory_limit : properties.totalGlobalMem / 4 * 3;
    TD_TRY(td_memory_open(stream, limit));
    TD_TRY(td_staging_open(stream));
    TD_TRY(td_pass_queue_open(stream));
    (void)td_blas_open(properties.major, &gpu->blas, &report->blas);
    (void)td_kernel_cache_open(gpu, properties, *options, &report->compiler);
    snprintf(gpu->device.description, sizeof gpu->device.description,
             "%.64s, up to %zu of %zu MiB%s", properties.name, limit >> 20,
             properties.totalGlobalMem >> 20, gpu->blas ? "" : ", no cuBLAS");
    return TD_OK;
}

} // namespace

__attribute__((visibility("default"))) td_status
td_module_open(int number, const td_module_options *options, td_device **device,
               td_module_report *report, td_error *error)
{
    int count = 0;
    cudaError_t counted = cudaGetDeviceCount(&count);
    if (counted == cudaErrorInsufficientDriver)
        return td_fail(error, TD_DEVICE_NOT_FOUND, "there is no NVIDIA driver for CUDA %d or later",
                       CUDART_VERSION / 1000);
    if (counted != cudaSuccess || number >= count)
        return td_fail(error, TD_DEVICE_NOT_FOUND, "%s",
                       cudaGetErrorString(counted == cudaSuccess ? cudaErrorNoDevice : counted));

    auto *gpu = new (std::nothrow) td_gpu{};
    if (!gpu)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory to open a GPU with");
    gpu->number = number;
    snprintf(gpu->device.name, sizeof gpu->device.name, "cuda:%u", (uint8_t)number);
    fill_table(&gpu->device);

    td_job job;
    td_job_init(&job, nullptr, nullptr);
    td_status status = start(td_stream_on(&gpu->device, &job), options, report);
    *error = job.error;
    if (status == TD_OK)
        *device = &gpu->device;
    else
        close_gpu(&gpu->device);
    return status;
}
