/*
 * A block's threads, as fibers. Each runs until it meets a barrier or ends, and then the next takes
 * over. A missing barrier may show in only one of the two orders, so the tests run in both.
 */
#include "cuda_runtime.h"

#include <cstdio>
#include <cstdlib>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

constexpr unsigned WARP = 32, MOST_THREADS = 512;
constexpr size_t MOST_SHARED_BYTES = 48 << 10;

dim3 threadIdx, blockIdx, blockDim;

/* The back end's dynamic shared memory. */
thread_local uint4 td_shared_memory[MOST_SHARED_BYTES / sizeof(uint4)];

namespace
{

/* For __builtin_setjmp, since swapcontext would make a system call at every switch. */
using resume_point = void *[5];

struct fiber {
    resume_point point;
    bool started;
    bool running;
    const unsigned *awaited; /* it sleeps until this count is no longer `seen` */
    unsigned seen;
    alignas(16) char stack[256 << 10];
};

struct barrier {
    unsigned arrived;
    unsigned passed;
};

struct warp {
    barrier meeting;
    uint64_t offers[2][WARP]; /* a lane can be at most one exchange ahead of another */
};

fiber fibers[MOST_THREADS];
warp warps[MOST_THREADS / WARP];
barrier block_meeting;
resume_point scheduler;
const std::function<void()> *kernel;

/* These three never abandon a stack frame, so the sanitizers need not track their jumps. */
#define SWITCHES __attribute__((noipa, no_sanitize("address", "undefined")))

SWITCHES void jump_to(resume_point point)
{
    __builtin_longjmp(point, 1);
}

SWITCHES void give_way()
{
    if (__builtin_setjmp(fibers[threadIdx.x].point) == 0)
        jump_to(scheduler);
}

void run_threads_forever()
{
    for (;;) {
        (*kernel)();
        fibers[threadIdx.x].running = false;
        give_way();
    }
}

SWITCHES void resume(fiber &thread)
{
    if (__builtin_setjmp(scheduler) != 0)
        return;
    if (thread.started)
        jump_to(thread.point);
    static ucontext_t context;
    thread.started = true;
    getcontext(&context);
    context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    makecontext(&context, run_threads_forever, 0);
    setcontext(&context);
}

void meet(barrier &meeting, unsigned threads)
{
    fiber &self = fibers[threadIdx.x];
    self.awaited = &meeting.passed;
    self.seen = meeting.passed;
    if (++meeting.arrived == threads)
        meeting = {0, meeting.passed + 1};
    give_way(); /* even the last to arrive yields, to keep the order after the barrier */
    self.awaited = nullptr;
}

unsigned in_order(unsigned turn, unsigned count)
{
    static const char *const order = getenv("EMULATOR_ORDER");
    static const bool reverse = order && strcmp(order, "reverse") == 0;
    return reverse ? count - 1 - turn : turn;
}

void run_block()
{
    for (unsigned i = 0; i < blockDim.x; i++)
        fibers[i].running = true;
    for (unsigned left = blockDim.x; left > 0;) {
        bool any_ran = false;
        for (unsigned turn = 0; turn < blockDim.x; turn++) {
            threadIdx.x = in_order(turn, blockDim.x);
            fiber &thread = fibers[threadIdx.x];
            if (!thread.running || (thread.awaited && *thread.awaited == thread.seen))
                continue;
            resume(thread);
            any_ran = true;
            left -= !thread.running;
        }
        emulator::insist(any_ran, "some threads never came to a barrier");
    }
}

} // namespace

void __syncthreads()
{
    meet(block_meeting, blockDim.x);
}

const uint64_t *emulator::exchange(unsigned mask, uint64_t offered)
{
    insist(mask == ~0U, "only whole warps exchange values");
    warp &own = warps[threadIdx.x / WARP];
    uint64_t *offers = own.offers[own.meeting.passed % 2];
    offers[threadIdx.x % WARP] = offered;
    meet(own.meeting, WARP);
    return offers;
}

void emulator::insist(bool fact, const char *what)
{
    if (fact)
        return;
    fprintf(stderr, "emulator: %s\n", what);
    abort();
}

void emulator::run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &thread)
{
    size_t shared = config.dynamicSmemBytes;
    insist(config.gridDim.x > 0 && config.blockDim.x <= MOST_THREADS &&
               config.blockDim.x % WARP == 0 && shared <= MOST_SHARED_BYTES,
           "a launch has an impossible shape");
    char *unasked = reinterpret_cast<char *>(td_shared_memory) + shared;
    ASAN_POISON_MEMORY_REGION(unasked, MOST_SHARED_BYTES - shared);
    kernel = &thread;
    blockDim = config.blockDim;
    for (unsigned turn = 0; turn < config.gridDim.x; turn++) {
        blockIdx.x = in_order(turn, config.gridDim.x);
        run_block();
    }
    ASAN_UNPOISON_MEMORY_REGION(unasked, MOST_SHARED_BYTES - shared);
}
