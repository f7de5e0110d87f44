/*
 * Streams, events and waits. Each thread has a stream on each GPU, whose work is done only when
 * something waits or keeps polling for it, and only as far as that requires. So code that leaves
 * out a wait sees stale data here every time, where a real GPU would seldom show it.
 */
#include "cuda_runtime.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <vector>

using emulator::device_lock;

namespace
{

struct stream {
    int gpu;
    uint64_t done; /* how many tasks have left the queue */
    std::deque<std::function<void()>> tasks;
};

/* A position in a stream. One with no stream counts as reached. */
struct position {
    std::shared_ptr<stream> owner;
    uint64_t tasks;

    bool is_reached() const
    {
        return !owner || owner->done >= tasks;
    }
};

std::set<std::shared_ptr<stream>> all_streams; /* guarded by the device lock */
std::atomic<bool> streams_block;               /* whether their waits sleep, or spin */

/* A job waits for its work before it ends, so a thread that exits with work queued is a bug. */
thread_local struct thread_streams {
    std::map<int, std::shared_ptr<stream>> by_gpu;

    ~thread_streams()
    {
        std::lock_guard<std::mutex> held(device_lock);
        for (auto &[gpu, own] : by_gpu) {
            emulator::insist(own->tasks.empty(), "a thread never waited for its work");
            all_streams.erase(own);
        }
    }
} own_streams;

position end_of(const std::shared_ptr<stream> &owner)
{
    return {owner, owner->done + owner->tasks.size()};
}

position end_of_own_stream()
{
    std::lock_guard<std::mutex> held(device_lock);
    std::shared_ptr<stream> &own = own_streams.by_gpu[emulator::current_gpu];
    if (!own) {
        own = std::make_shared<stream>(stream{emulator::current_gpu});
        all_streams.insert(own);
    }
    return end_of(own);
}

cudaError_t query(const position &place)
{
    std::lock_guard<std::mutex> held(device_lock);
    cudaError_t health = emulator::status();
    return health == cudaSuccess && !place.is_reached() ? cudaErrorNotReady : health;
}

const std::chrono::milliseconds latency(emulator::setting("EMULATOR_LATENCY_MS", 0));

void pass_latency(bool sleeps)
{
    auto until = std::chrono::steady_clock::now() + latency;
    if (sleeps)
        std::this_thread::sleep_until(until);
    while (std::chrono::steady_clock::now() < until)
        std::this_thread::yield();
}

cudaError_t wait_for(const position &place, bool sleeps)
{
    if (query(place) == cudaErrorNotReady) {
        emulator::trace("wait\n");
        pass_latency(sleeps);
    }
    std::lock_guard<std::mutex> held(device_lock);
    for (; !place.is_reached(); place.owner->done++) {
        place.owner->tasks.front()();
        place.owner->tasks.pop_front();
    }
    return emulator::status();
}

/*
 * A thread that keeps asking about one position is waiting for it, and would spin for milliseconds.
 * So it gets its work done, but for one time in 32, when it must give up polling and sleep.
 */
cudaError_t poll(const position &place)
{
    constexpr unsigned QUERIES_IN_A_WAIT = 16, WAITS_PER_SLEEP = 32;
    thread_local std::pair<const stream *, uint64_t> last;
    thread_local unsigned queries, waits;
    decltype(last) asked = {place.owner.get(), place.tasks};
    queries = asked == last ? queries + 1 : 1;
    last = asked;
    if (queries == QUERIES_IN_A_WAIT && latency.count() == 0 && ++waits % WAITS_PER_SLEEP != 0)
        return wait_for(place, false);
    return query(place);
}

} // namespace

struct emulated_event {
    bool blocks;
    position place;
};

cudaError_t emulator::enqueue(std::function<void()> work)
{
    cudaError_t health = status();
    if (health != cudaSuccess)
        return health;
    position end = end_of_own_stream();
    std::lock_guard<std::mutex> held(device_lock);
    end.owner->tasks.emplace_back([work = std::move(work)] {
        if (status() == cudaSuccess)
            with_memory(work);
    });
    return cudaSuccess;
}

void emulator::after_queued_work(std::function<void()> action)
{
    position end = end_of_own_stream();
    std::lock_guard<std::mutex> held(device_lock);
    if (end.is_reached())
        action();
    else
        end.owner->tasks.push_back(std::move(action));
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    streams_block = flags & cudaDeviceScheduleBlockingSync;
    return emulator::status();
}

cudaError_t cudaDeviceSynchronize()
{
    std::vector<position> ends;
    {
        std::lock_guard<std::mutex> held(device_lock);
        for (const auto &each : all_streams) {
            if (each->gpu == emulator::current_gpu)
                ends.push_back(end_of(each));
        }
    }
    for (const position &end : ends)
        wait_for(end, streams_block);
    return emulator::status();
}

cudaError_t cudaStreamQuery(cudaStream_t)
{
    return poll(end_of_own_stream());
}

cudaError_t cudaStreamSynchronize(cudaStream_t)
{
    return wait_for(end_of_own_stream(), streams_block);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    *event = new emulated_event{(flags & cudaEventBlockingSync) != 0};
    return emulator::status();
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    delete event;
    return emulator::status();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t)
{
    event->place = end_of_own_stream();
    return emulator::status();
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return poll(event->place);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return wait_for(event->place, event->blocks);
}
