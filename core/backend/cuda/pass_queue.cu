/*
 * A pass takes all of the memory bandwidth, so nothing is lost by running one at a time. A thread
 * that finds none running launches its own, and continues without waiting. The others queue. The
 * first of them leads: once the running pass ends, it launches the next, for itself and for the
 * followers that want the same table.
 *
 * Streams are ordered by waits on the host. A thread waits for its own work before it queues, and a
 * leader waits for the pass before it releases its followers.
 */
#include "core/backend/cuda/pass_queue.cuh"

#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

namespace
{

/* Reading a smaller table takes about as long as waking a thread. */
constexpr int64_t FEWEST_SHARED_ELEMENTS = TD_MOST_QUEUED_WORK >> 9;

/* A queued pass. It lives on the stack of the thread that waits for it. */
struct request {
    const td_pass &pass;
    enum { WAITING, DONE, ABANDONED } state = WAITING;
    request *next = nullptr;
};

} // namespace

struct td_pass_queue {
    std::mutex lock;
    std::condition_variable changed;
    request *waiting; /* oldest first */
    bool has_leader;
    cudaEvent_t last_pass;
    std::thread::id last_leader;
};

namespace
{

using held_lock = std::unique_lock<std::mutex>;

bool can_join(const td_pass &pass, const td_pass &other)
{
    const td_matrices &a = pass.table, &b = other.table;
    return pass.term == other.term && a.data == b.data && a.dtype == b.dtype && a.rows == b.rows &&
           a.columns == b.columns && a.row_step == b.row_step &&
           pass.query_count + other.query_count <= TD_MOST_QUERIES;
}

/* Dequeues and returns the requests that can join `pass`, and adds their queries to it. */
request *take_followers(td_pass_queue &passes, td_pass *pass)
{
    request *followers = nullptr;
    for (request **link = &passes.waiting; *link;) {
        request *candidate = *link;
        if (!can_join(*pass, candidate->pass)) {
            link = &candidate->next;
            continue;
        }
        for (int q = 0; q < candidate->pass.query_count; q++)
            pass->queries[pass->query_count++] = candidate->pass.queries[q];
        *link = candidate->next;
        candidate->next = followers;
        followers = candidate;
    }
    return followers;
}

/* The lock is held on entry and on return, but never while waiting for the GPU. */
td_status lead(td_stream stream, td_pass pass, bool must_wait, held_lock &held)
{
    td_pass_queue &passes = *stream.gpu->passes;
    passes.has_leader = true;
    held.unlock();
    td_status status = must_wait ? td_wait_for(stream, passes.last_pass) : TD_OK;

    held.lock();
    request *followers = take_followers(passes, &pass);
    held.unlock();
    if (status == TD_OK)
        status = td_run_pass(stream, pass);
    (void)cudaEventRecord(passes.last_pass, TD_STREAM); /* fails only on a lost GPU */

    held.lock();
    passes.has_leader = false;
    passes.last_leader = std::this_thread::get_id();
    passes.changed.notify_all();
    if (!followers)
        return status;

    /* Wait even after a failure: any part that was launched writes to the followers' memory. */
    held.unlock();
    td_status waited = td_wait(stream);
    status = status == TD_OK ? waited : status;
    held.lock();
    for (; followers; followers = followers->next)
        followers->state = status == TD_OK ? request::DONE : request::ABANDONED;
    passes.changed.notify_all();
    return status;
}

bool is_busy(const td_pass_queue &passes)
{
    return passes.has_leader || passes.waiting ||
           (passes.last_leader != std::this_thread::get_id() &&
            td_is_pending(cudaEventQuery(passes.last_pass)));
}

} // namespace

td_status td_share_pass(td_stream stream, const td_pass &pass)
{
    if (pass.table.rows * pass.table.columns < FEWEST_SHARED_ELEMENTS)
        return td_run_pass(stream, pass);
    td_pass_queue &passes = *stream.gpu->passes;
    held_lock held(passes.lock);
    if (!is_busy(passes))
        return lead(stream, pass, false, held);

    held.unlock();
    TD_TRY(td_wait(stream));
    held.lock();
    request own = {pass};
    request **end = &passes.waiting;
    while (*end)
        end = &(*end)->next;
    *end = &own;
    passes.changed.wait(held, [&] {
        return own.state != request::WAITING || (passes.waiting == &own && !passes.has_leader);
    });
    if (own.state == request::WAITING) {
        passes.waiting = own.next;
        return lead(stream, pass, true, held);
    }
    held.unlock();
    return own.state == request::DONE ? TD_OK : td_run_pass(stream, pass);
}

td_status td_pass_queue_open(td_stream stream)
{
    td_pass_queue *passes = stream.gpu->passes = new (std::nothrow) td_pass_queue{};
    if (!passes)
        return td_cuda_status(stream, cudaErrorMemoryAllocation);
    return td_cuda_status(stream, cudaEventCreateWithFlags(&passes->last_pass, TD_EVENT_FLAGS));
}

void td_pass_queue_close(td_gpu *gpu)
{
    if (gpu->passes && gpu->passes->last_pass)
        (void)cudaEventDestroy(gpu->passes->last_pass);
    delete gpu->passes;
}
