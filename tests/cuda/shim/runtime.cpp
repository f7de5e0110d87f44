/*
 * The emulated GPUs and their memory. That is one mapping, which can be touched only during a
 * launch or a copy, so host code that reads a device pointer crashes. A kernel that is given a host
 * pointer stops at td_global. New blocks hold rubbish, and all around them is poisoned.
 */
#include "cuda_runtime.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

namespace
{

constexpr size_t MEMORY_SIZE = size_t{8} << 30;
constexpr size_t ALIGNMENT = 256;
constexpr size_t HUGE_PAGE = 2 << 20;

long setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : fallback;
}

/* Protection changes at every launch, and costs by the page. */
char *map_huge_pages()
{
    auto *start = static_cast<char *>(mmap(nullptr, MEMORY_SIZE + HUGE_PAGE, PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    start += -(uintptr_t)start % HUGE_PAGE;
    madvise(start, MEMORY_SIZE, MADV_HUGEPAGE);
    return start;
}

char *const memory = map_huge_pages();

thread_local int current_gpu;

std::mutex device_lock;               /* guards the rest, and is held while the device works */
size_t used;                          /* how much of the mapping has ever been handed out */
std::map<void *, size_t> blocks;      /* their sizes */
std::multimap<size_t, void *> vacant; /* by their room */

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

void with_memory(const std::function<void()> &work)
{
    size_t reach = used + -used % HUGE_PAGE;
    mprotect(memory, reach, PROT_READ | PROT_WRITE);
    work();
    mprotect(memory, reach, PROT_NONE);
}

} // namespace

bool __isGlobal(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)memory < MEMORY_SIZE;
}

cudaError_t emulator::status()
{
    static const char *const fault = getenv("EMULATOR_FAULT");
    return fault && access(fault, F_OK) == 0 ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t emulator::on_device(const std::function<void()> &work)
{
    std::lock_guard<std::mutex> held(device_lock);
    cudaError_t health = status();
    if (health == cudaSuccess)
        with_memory(work);
    return health;
}

cudaError_t emulator::launch(const cudaLaunchConfig_t &config, const std::function<void()> &thread)
{
    static const long idle_gpu = setting("EMULATOR_IDLE_GPU", -1);
    return current_gpu == idle_gpu ? status() : on_device([&] { run_grid(config, thread); });
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "an emulated fault";
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = (int)setting("EMULATOR_GPUS", 1);
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    *properties = {"emulator", MEMORY_SIZE};
    return emulator::status();
}

cudaError_t cudaSetDevice(int number)
{
    current_gpu = number;
    return emulator::status();
}

cudaError_t cudaMallocFromPoolAsync(void **data, size_t size, cudaMemPool_t, cudaStream_t)
{
    std::lock_guard<std::mutex> held(device_lock);
    if (emulator::status() != cudaSuccess)
        return emulator::status();
    *data = find_room(room_for(size));
    if (!*data)
        return cudaErrorMemoryAllocation;
    blocks[*data] = size;
    ASAN_POISON_MEMORY_REGION(*data, room_for(size));
    ASAN_UNPOISON_MEMORY_REGION(*data, size);
    with_memory([&] { memset(*data, 0xA5, size); });
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *data, cudaStream_t)
{
    std::lock_guard<std::mutex> held(device_lock);
    auto block = blocks.find(data);
    emulator::insist(block != blocks.end(), "what is freed is no block");
    ASAN_POISON_MEMORY_REGION(data, block->second);
    vacant.emplace(room_for(block->second), data);
    blocks.erase(block);
    return emulator::status();
}

cudaError_t cudaMallocHost(void **data, size_t size)
{
    *data = malloc(size);
    return *data ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *data)
{
    free(data);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind direction,
                            cudaStream_t)
{
    bool uploads = direction == cudaMemcpyHostToDevice;
    emulator::insist(__isGlobal(to) == uploads && __isGlobal(from) != uploads,
                     "a copy does not go the way that it says");
    return emulator::on_device([&] { memcpy(to, from, size); });
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t)
{
    emulator::insist(__isGlobal(to), "host memory is set as the device's");
    return emulator::on_device([&] { memset(to, byte, size); });
}

/* LeakSanitizer does not see these blocks. */
static struct leak_check {
    ~leak_check()
    {
        emulator::insist(blocks.empty(), "device memory was never freed");
    }
} at_exit;
