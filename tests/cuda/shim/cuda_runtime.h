/*
 * As much of CUDA as the back end uses, for tests on a machine with no GPU. Queued work is done as
 * late as CUDA allows: see streams.cpp. Tests steer the emulator with these variables:
 *
 *   EMULATOR_ORDER=reverse   runs blocks and threads from last to first
 *   EMULATOR_GPUS=N          how many GPUs there are (default: 1)
 *   EMULATOR_MAJOR=N         their major compute capability (default: 7)
 *   EMULATOR_NO_CUBLAS=1     cuBLAS is not installed
 *   EMULATOR_KERNELS=PATH    NVRTC is installed, and keeps what it compiles in that folder
 *   EMULATOR_BAD_NVRTC=1     NVRTC fails to compile every kernel
 *   EMULATOR_IDLE_GPU=N      that GPU's kernels do nothing
 *   EMULATOR_FAULT=PATH      once that file exists, the context is lost
 *   EMULATOR_LATENCY_MS=N    a wait for queued work takes that much longer
 *   EMULATOR_TRACE=PATH      a line is added to that file for each launch, copy, product and wait
 */
#pragma once

#include "language.h"

#include <functional>
#include <mutex>

/* No system has this release. */
#define CUDART_VERSION 0

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation,
    cudaErrorInsufficientDriver,
    cudaErrorNoDevice,
    cudaErrorIllegalAddress,
    cudaErrorNotReady,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaStream_t { cudaStreamPerThread };
enum { cudaDeviceScheduleYield = 2, cudaDeviceScheduleBlockingSync = 4 };
enum { cudaEventBlockingSync = 1, cudaEventDisableTiming = 2 };
enum { cudaMemAllocationTypePinned, cudaMemLocationTypeDevice, cudaMemPoolAttrReleaseThreshold };
using cudaEvent_t = struct emulated_event *;
using cudaMemPool_t = void *;
using cudaLibrary_t = struct emulated_library *;
using cudaKernel_t = const emulator::compiled_kernel *;

struct cudaFuncAttributes {
};

struct cudaDeviceProp {
    const char *name;
    size_t totalGlobalMem;
    int major, minor;
    int multiProcessorCount = 2;
    size_t sharedMemPerMultiprocessor = 64 << 10;
};

struct cudaMemPoolProps {
    int allocType;
    struct {
        int type, id;
    } location;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

namespace emulator
{

/* Held while a GPU works, and while its streams or its memory change. */
extern std::mutex device_lock;

extern thread_local int current_gpu;

long setting(const char *name, long fallback);
__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);

/* What a call with nothing else to do returns: success, unless the context is lost. */
cudaError_t status();

/* Queues `work` in the calling thread's stream. Device memory is accessible while it runs. */
cudaError_t enqueue(std::function<void()> work);

/* The same for a kernel, which an idle GPU drops. */
cudaError_t enqueue_kernel(std::function<void()> work);

/* Calls `action` once the stream has run the work now queued, even if the context is lost. */
void after_queued_work(std::function<void()> action);

/* These two need the device lock. */
void with_memory(const std::function<void()> &work);
void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread);

cudaError_t launch(const cudaLaunchConfig_t &config, std::function<void()> thread);

} // namespace emulator

const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int number);
cudaError_t cudaSetDevice(int number);

cudaError_t cudaMallocFromPoolAsync(void **data, size_t size, cudaMemPool_t, cudaStream_t);
cudaError_t cudaFreeAsync(void *data, cudaStream_t);
cudaError_t cudaMallocHost(void **data, size_t size);
cudaError_t cudaFreeHost(void *data);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind, cudaStream_t);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t);

cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaStreamQuery(cudaStream_t);
cudaError_t cudaStreamSynchronize(cudaStream_t);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, void *, void *, int,
                                void *, void *, int);
cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name);
cudaError_t cudaLibraryUnload(cudaLibrary_t library);
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, cudaKernel_t kernel,
                                void **arguments);

/* As on a GPU, the arguments are copied at the launch. */
template <typename Kernel, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, Kernel kernel,
                               const Arguments &...arguments)
{
    return emulator::launch(*config, [=] { kernel(arguments...); });
}

inline constexpr auto only_status = [](auto...) { return emulator::status(); };
inline constexpr auto cudaGetLastError = only_status, cudaMemPoolCreate = only_status,
                      cudaMemPoolDestroy = only_status, cudaMemPoolSetAttribute = only_status,
                      cudaMemPoolTrimTo = only_status, cudaFuncGetAttributes = only_status;
