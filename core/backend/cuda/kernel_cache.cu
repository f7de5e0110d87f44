/*
 * Compiling takes a large part of a second, so no request waits for it. Each use of an expression
 * adds to its demand, and one thread compiles whichever is most in demand. Until then, or if that
 * fails, the interpreter gives the same bits.
 */
#include "core/backend/cuda/kernel_cache.cuh"

#include "core/backend/cuda/nvrtc.cuh"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

struct td_kernel {
    cudaLibrary_t library = nullptr;
    cudaKernel_t function = nullptr;

    /* Any stream may still hold a launch of it. */
    ~td_kernel()
    {
        if (!library)
            return;
        (void)cudaDeviceSynchronize();
        (void)cudaLibraryUnload(library);
    }
};

namespace
{

constexpr size_t MOST_ENTRIES = 2048;

/* Demand is counted in elements. One large use triggers a compile, as do 32 small ones. */
constexpr int64_t ENOUGH_DEMAND = 1 << 21, LEAST_DEMAND_OF_A_USE = ENOUGH_DEMAND / 32;

struct cache_entry {
    td_kernel_handle kernel;
    bool was_tried;
    int64_t demand;
    uint64_t last_use;

    int64_t priority() const
    {
        return was_tried || demand < ENOUGH_DEMAND ? 0 : demand;
    }
};

struct by_bytes {
    bool operator()(const td_kernel_key &a, const td_kernel_key &b) const
    {
        return memcmp(&a, &b, sizeof a) < 0;
    }
};

} // namespace

struct td_kernel_cache {
    td_nvrtc nvrtc;
    td_module_options options;
    std::thread compiler;

    std::mutex lock; /* guards the rest */
    std::condition_variable has_work;
    std::map<td_kernel_key, cache_entry, by_bytes> entries;
    uint64_t uses;
    bool closing;
};

namespace
{

using held_lock = std::unique_lock<std::mutex>;

/* The standard library reports a lack of memory or of threads by throwing. */
template <typename Action> td_status catching(td_error *error, Action action)
{
    try {
        return action();
    } catch (const std::exception &failure) {
        return td_fail(error, TD_OUT_OF_MEMORY, "cannot compile kernels: %s", failure.what());
    }
}

td_status build(td_stream stream, const td_kernel_key &key, td_kernel_handle *built)
{
    return catching(&stream.job->error, [&] {
        std::string cubin;
        TD_TRY(stream.gpu->kernels->nvrtc.compile(td_generate(key), &cubin, &stream.job->error));
        auto kernel = std::make_shared<td_kernel>();
        TD_TRY(td_cuda_status(stream, cudaLibraryLoadData(&kernel->library, cubin.data(), nullptr,
                                                          nullptr, 0, nullptr, nullptr, 0)));
        TD_TRY(td_cuda_status(stream,
                              cudaLibraryGetKernel(&kernel->function, kernel->library, "kernel")));

        /* This query loads the kernel now, and not in the first request that launches it. */
        cudaFuncAttributes attributes;
        TD_TRY(td_cuda_status(stream, cudaFuncGetAttributes(&attributes, kernel->function)));
        *built = kernel;
        return TD_OK;
    });
}

/* Releases the lock while it compiles, so the entry may be evicted meanwhile. */
td_status build_entry(td_stream stream, td_kernel_key key, held_lock &held, td_kernel_handle *built)
{
    auto &entries = stream.gpu->kernels->entries;
    held.unlock();
    td_status status = build(stream, key, built);
    held.lock();
    auto found = entries.find(key);
    if (found != entries.end() && !found->second.kernel)
        found->second.kernel = *built;
    return status;
}

void compile_until_closed(td_gpu *gpu)
{
    td_kernel_cache &cache = *gpu->kernels;
    td_job job;
    td_job_init(&job, nullptr, nullptr);
    td_stream stream = td_stream_on(&gpu->device, &job);
    for (;;) {
        td_kernel_handle built; /* released after the lock */
        held_lock held(cache.lock);
        if (cache.closing)
            return;
        auto next = std::max_element(
            cache.entries.begin(), cache.entries.end(),
            [](const auto &a, const auto &b) { return a.second.priority() < b.second.priority(); });
        if (next == cache.entries.end() || next->second.priority() == 0) {
            cache.has_work.wait(held);
            continue;
        }
        next->second.was_tried = true;
        td_status status = build_entry(stream, next->first, held, &built);
        held.unlock();
        if (status != TD_OK)
            cache.options.report_failed_compile(gpu->device.name, job.error.detail);
    }
}

/* Returns the kernel of the entry that it removes, for release after the lock. */
td_kernel_handle make_room(td_kernel_cache &cache)
{
    if (cache.entries.size() <= MOST_ENTRIES)
        return nullptr;
    auto oldest = std::min_element(
        cache.entries.begin(), cache.entries.end(),
        [](const auto &a, const auto &b) { return a.second.last_use < b.second.last_use; });
    return std::move(cache.entries.extract(oldest).mapped().kernel);
}

} // namespace

td_status td_find_kernel(td_stream stream, const td_kernel_key &key, int64_t elements,
                         td_kernel_handle *kernel)
{
    td_kernel_cache &cache = *stream.gpu->kernels;
    return catching(&stream.job->error, [&] {
        td_kernel_handle evicted;
        held_lock held(cache.lock);
        cache_entry &used = cache.entries[key];
        used.last_use = ++cache.uses;
        if ((*kernel = used.kernel))
            return TD_OK;
        evicted = make_room(cache);
        if (cache.options.compile == TD_COMPILE_ALWAYS)
            return build_entry(stream, key, held, kernel);
        used.demand =
            td_min(used.demand + td_max(elements, LEAST_DEMAND_OF_A_USE), TD_MAX_ELEMENTS);
        if (used.priority() > 0)
            cache.has_work.notify_one();
        return TD_OK;
    });
}

td_status td_launch_compiled(td_stream stream, const td_kernel &kernel, td_launch_grid grid,
                             const void *work, const void *operands)
{
    return td_launch_in_pieces(stream, grid, [&](const cudaLaunchConfig_t *piece, int64_t first) {
        void *arguments[] = {const_cast<void *>(work), const_cast<void *>(operands), &first};
        return cudaLaunchKernelExC(piece, kernel.function, arguments);
    });
}

td_status td_kernel_cache_open(td_gpu *gpu, const cudaDeviceProp &properties,
                               const td_module_options &options, td_error *error)
{
    if (options.compile == TD_COMPILE_NEVER)
        return td_fail(error, TD_DEVICE_FAILED, "--gpu-compile is never");
    td_status status = catching(error, [&] {
        td_kernel_cache *cache = gpu->kernels = new td_kernel_cache{};
        TD_TRY(cache->nvrtc.open(properties.major, properties.minor, error));
        cache->options = options;
        cache->compiler = std::thread(compile_until_closed, gpu);
        return TD_OK;
    });
    if (status != TD_OK)
        td_kernel_cache_close(gpu);
    return status;
}

void td_kernel_cache_close(td_gpu *gpu)
{
    td_kernel_cache *cache = gpu->kernels;
    if (cache && cache->compiler.joinable()) {
        held_lock held(cache->lock);
        cache->closing = true;
        cache->has_work.notify_one();
        held.unlock();
        cache->compiler.join();
    }
    delete cache;
    gpu->kernels = nullptr;
}
