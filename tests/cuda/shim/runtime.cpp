/*
 * The emulated GPUs and their memory. The memory is one mapping, accessible only during a launch or
 * a copy, so host code that reads a device pointer crashes. A kernel that is given a host pointer
 * aborts in td_global. New blocks hold garbage, and the memory around them is poisoned.
 */
#include "cuda_runtime.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

std::mutex emulator::device_lock;
thread_local int emulator::current_gpu;

namespace
{

constexpr size_t MEMORY_SIZE = size_t{8} << 30;
constexpr size_t ALIGNMENT = 256;
constexpr size_t HUGE_PAGE = 2 << 20;

/* Uses huge pages, since every launch calls mprotect, whose cost grows with the page count. */
char *map_huge_pages()
{
    auto *start = static_cast<char *>(mmap(nullptr, MEMORY_SIZE + HUGE_PAGE, PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    start += -(uintptr_t)start % HUGE_PAGE;
    madvise(start, MEMORY_SIZE, MADV_HUGEPAGE);
    return start;
}

char *const memory = map_huge_pages();

/* The device lock guards these. */
size_t used;                          /* how much of the mapping has ever been handed out */
std::map<void *, size_t> blocks;      /* their sizes */
std::multimap<size_t, void *> vacant; /* free blocks, by room_for their size */
std::map<const char *, size_t> pinned_blocks;

/* A block's size with the poisoned gap that follows it. */
size_t room_for(size_t size)
{
    return size_t{1} << (64 - __builtin_clzl(size + ALIGNMENT - 1));
}

void *find_room(size_t room)
{
    if (auto found = vacant.extract(room))
        return found.mapped();
    if (room > MEMORY_SIZE - used)
        return nullptr;
    used += room;
    return memory + used - room;
}

bool is_pinned(const void *host)
{
    std::lock_guard<std::mutex> held(emulator::device_lock);
    auto block = pinned_blocks.upper_bound(static_cast<const char *>(host));
    if (block == pinned_blocks.begin())
        return false;
    --block;
    return host < block->first + block->second;
}

} // namespace

long emulator::setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : fallback;
}

void emulator::trace(const char *format, ...)
{
    static const char *const path = getenv("EMULATOR_TRACE");
    static FILE *const file = path ? fopen(path, "a") : nullptr;
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fflush(file);
}

void emulator::with_memory(const std::function<void()> &work)
{
    size_t reach = used + -used % HUGE_PAGE;
    mprotect(memory, reach, PROT_READ | PROT_WRITE);
    work();
    mprotect(memory, reach, PROT_NONE);
}

bool __isGlobal(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)memory < MEMORY_SIZE;
}

cudaError_t emulator::status()
{
    static const char *const fault = getenv("EMULATOR_FAULT");
    return fault && access(fault, F_OK) == 0 ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t emulator::enqueue_kernel(std::function<void()> work)
{
    static const long idle_gpu = setting("EMULATOR_IDLE_GPU", -1);
    return current_gpu == idle_gpu ? status() : enqueue(std::move(work));
}

cudaError_t emulator::launch(const cudaLaunchConfig_t &config, std::function<void()> thread)
{
    trace("launch %u\n", config.gridDim.x);
    return enqueue_kernel([config, thread = std::move(thread)] { run_grid(config, thread); });
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "an emulated fault";
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = (int)emulator::setting("EMULATOR_GPUS", 1);
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    *properties = {"emulator", MEMORY_SIZE, (int)emulator::setting("EMULATOR_MAJOR", 7)};
    return emulator::status();
}

cudaError_t cudaSetDevice(int number)
{
    emulator::current_gpu = number;
    return emulator::status();
}

cudaError_t cudaMallocFromPoolAsync(void **data, size_t size, cudaMemPool_t, cudaStream_t)
{
    std::lock_guard<std::mutex> held(emulator::device_lock);
    if (emulator::status() != cudaSuccess)
        return emulator::status();
    *data = find_room(room_for(size));
    if (!*data)
        return cudaErrorMemoryAllocation;
    blocks[*data] = size;
    ASAN_POISON_MEMORY_REGION(*data, room_for(size));
    ASAN_UNPOISON_MEMORY_REGION(*data, size);
    emulator::with_memory([&] { memset(*data, 0xA5, size); });
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *data, cudaStream_t)
{
    emulator::after_queued_work([data] {
        auto block = blocks.find(data);
        emulator::insist(block != blocks.end(), "what is freed is no block");
        ASAN_POISON_MEMORY_REGION(data, block->second);
        vacant.emplace(room_for(block->second), data);
        blocks.erase(block);
    });
    return emulator::status();
}

cudaError_t cudaMallocHost(void **data, size_t size)
{
    std::lock_guard<std::mutex> held(emulator::device_lock);
    *data = malloc(size);
    if (!*data)
        return cudaErrorMemoryAllocation;
    pinned_blocks[static_cast<char *>(*data)] = size;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *data)
{
    std::lock_guard<std::mutex> held(emulator::device_lock);
    pinned_blocks.erase(static_cast<char *>(data));
    free(data);
    return cudaSuccess;
}

/*
 * NVIDIA says only that an asynchronous copy of pageable memory might be synchronous. So here it
 * touches the host's memory as late as a pinned one does.
 */
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind direction,
                            cudaStream_t)
{
    bool uploads = direction == cudaMemcpyHostToDevice;
    emulator::insist(__isGlobal(to) == uploads && __isGlobal(from) != uploads,
                     "a copy does not go the way that it says");
    emulator::trace("copy %s\n", is_pinned(uploads ? from : to) ? "pinned" : "pageable");
    return emulator::enqueue([=] { memcpy(to, from, size); });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t)
{
    emulator::insist(__isGlobal(to), "host memory is set as the device's");
    return emulator::enqueue([=] { memset(to, byte, size); });
}

/* LeakSanitizer does not see these blocks. */
static struct leak_check {
    ~leak_check()
    {
        emulator::insist(blocks.empty(), "device memory was never freed");
    }
} at_exit;
