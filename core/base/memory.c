#include "core/base/memory.h"

#include "core/base/cache.h"
#include "core/base/job.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum {
    SMALLEST_MAPPED = 128 << 10, /* smaller blocks come from malloc */
    MAPPED_STEP = 16 << 10,
    HUGE_PAGE = 2 << 20,
    MOST_IDLE_BLOCKS = 256,
    MOST_RETAINED = 16 << 20, /* how far malloc's free pages may take us past the limit */
};

typedef struct idle_block {
    void *data;
    size_t capacity;
    int64_t since_ns;
} idle_block;

struct td_heap {
    size_t limit;
    atomic_size_t charged;  /* bytes of live and idle blocks */
    atomic_size_t retained; /* upper bound on the freed bytes that malloc still holds */
    _Atomic int64_t allocations_to_fault;
    td_cache *cache;
    td_reclaimer *reclaim;
    void *reclaim_context;

    pthread_mutex_t lock; /* guards the rest */
    size_t idle_bytes;
    int idle_count;
    idle_block idle[MOST_IDLE_BLOCKS]; /* oldest first */
};

struct td_budget {
    td_heap *heap;
    atomic_size_t quota;
    atomic_size_t charged;
};

td_heap *td_heap_new(size_t limit)
{
    td_heap *heap = calloc(1, sizeof *heap);
    if (!heap || !(heap->cache = td_cache_new())) {
        free(heap);
        return NULL;
    }
    heap->limit = limit;
    heap->allocations_to_fault = -1;
    pthread_mutex_init(&heap->lock, NULL);
    return heap;
}

void td_heap_free(td_heap *heap)
{
    if (!heap)
        return;
    td_heap_trim(heap, 0);
    td_cache_free(heap->cache);
    pthread_mutex_destroy(&heap->lock);
    free(heap);
}

td_heap_usage td_heap_measure(td_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    size_t idle = heap->idle_bytes, in_use = heap->charged - idle;
    pthread_mutex_unlock(&heap->lock);
    size_t cached = td_cache_bytes(heap->cache);
    return (td_heap_usage){heap->limit, in_use > cached ? in_use - cached : 0, cached, idle};
}

void td_heap_on_pressure(td_heap *heap, td_reclaimer *reclaim, void *context)
{
    heap->reclaim = reclaim;
    heap->reclaim_context = context;
}

td_budget *td_budget_new(td_heap *heap, size_t quota)
{
    td_budget *budget = calloc(1, sizeof *budget);
    if (budget) {
        budget->heap = heap;
        budget->quota = quota;
    }
    return budget;
}

void td_budget_free(td_budget *budget)
{
    free(budget);
}

void td_budget_set_quota(td_budget *budget, size_t quota)
{
    budget->quota = quota;
}

size_t td_budget_heap_limit(const td_budget *budget)
{
    return budget->heap->limit;
}

size_t td_budget_ceiling(const td_budget *budget)
{
    size_t quota = budget->quota;
    return quota < budget->heap->limit ? quota : budget->heap->limit;
}

td_cache *td_budget_cache(const td_budget *budget)
{
    return budget->heap->cache;
}

bool td_budget_can_spare(const td_budget *budget, size_t size)
{
    td_heap_usage heap = td_heap_measure(budget->heap);
    return budget->charged + size <= budget->quota / 4 * 3 &&
           heap.live + heap.cached + size <= heap.limit / 4 * 3;
}

size_t td_budget_quota(const td_budget *budget)
{
    return budget->quota;
}

size_t td_budget_used(const td_budget *budget)
{
    return budget->charged;
}

void td_heap_fail_after(td_heap *heap, int64_t count)
{
    heap->allocations_to_fault = count;
}

bool td_budget_fault_due(td_budget *budget)
{
    _Atomic int64_t *countdown = &budget->heap->allocations_to_fault;
    return *countdown >= 0 && atomic_fetch_sub(countdown, 1) == 0;
}

/* The idle list. */

static idle_block remove_idle(td_heap *heap, int position)
{
    idle_block removed = heap->idle[position];
    heap->idle_bytes -= removed.capacity;
    heap->idle_count--;
    memmove(&heap->idle[position], &heap->idle[position + 1],
            (size_t)(heap->idle_count - position) * sizeof removed);
    return removed;
}

static void unmap(td_heap *heap, void *data, size_t capacity)
{
    ASAN_UNPOISON_MEMORY_REGION(data, capacity);
    munmap(data, capacity);
    heap->charged -= capacity;
}

static bool evict_oldest(td_heap *heap, int64_t idle_by_ns)
{
    pthread_mutex_lock(&heap->lock);
    bool found = heap->idle_count > 0 && heap->idle[0].since_ns <= idle_by_ns;
    idle_block oldest = found ? remove_idle(heap, 0) : (idle_block){0};
    pthread_mutex_unlock(&heap->lock);
    if (found)
        unmap(heap, oldest.data, oldest.capacity);
    return found;
}

void td_heap_trim(td_heap *heap, int64_t age_ns)
{
    int64_t idle_by_ns = td_now_ns() - age_ns;
    while (evict_oldest(heap, idle_by_ns)) {
    }
}

static void keep_idle(td_heap *heap, void *data, size_t capacity)
{
    ASAN_POISON_MEMORY_REGION(data, capacity);
    pthread_mutex_lock(&heap->lock);
    idle_block oldest =
        heap->idle_count == MOST_IDLE_BLOCKS ? remove_idle(heap, 0) : (idle_block){0};
    heap->idle[heap->idle_count++] = (idle_block){data, capacity, td_now_ns()};
    heap->idle_bytes += capacity;
    pthread_mutex_unlock(&heap->lock);
    if (oldest.data)
        unmap(heap, oldest.data, oldest.capacity);
}

/* Best fit, wasting at most an eighth. Ties go to the newest block, which may still be cached. */
static idle_block take_idle(td_heap *heap, size_t capacity)
{
    int best = -1;
    size_t largest = capacity + capacity / 8;
    pthread_mutex_lock(&heap->lock);
    for (int i = 0; i < heap->idle_count; i++) {
        if (heap->idle[i].capacity >= capacity && heap->idle[i].capacity <= largest) {
            best = i;
            largest = heap->idle[i].capacity;
        }
    }
    idle_block taken = best >= 0 ? remove_idle(heap, best) : (idle_block){0};
    pthread_mutex_unlock(&heap->lock);
    return taken;
}

/* Charging. */

static bool add_within(atomic_size_t *total, size_t size, size_t limit)
{
    size_t before = *total;
    do {
        if (before > limit || size > limit - before)
            return false;
    } while (!atomic_compare_exchange_weak(total, &before, before + size));
    return true;
}

static bool reclaim(td_heap *heap, const td_budget *budget)
{
    return td_cache_evict(heap->cache, budget) ||
           (heap->reclaim && heap->reclaim(heap->reclaim_context, budget));
}

td_status td_budget_charge(td_budget *budget, size_t size, td_error *error)
{
    size_t quota = budget->quota;
    while (!add_within(&budget->charged, size, quota)) {
        if (size > quota || !reclaim(budget->heap, budget))
            return td_fail(error, TD_OUT_OF_MEMORY,
                           "%zu more bytes would pass the tenant's memory quota, which is %zu",
                           size, quota);
    }
    return TD_OK;
}

void td_budget_refund(td_budget *budget, size_t size)
{
    budget->charged -= size;
}

static bool make_room(td_heap *heap)
{
    return evict_oldest(heap, INT64_MAX) || reclaim(heap, NULL);
}

/* Near the limit, returns malloc's free pages, which other threads and mmap cannot reuse. */
static void trim_if_short(td_heap *heap)
{
    size_t retained = heap->retained;
    if (retained > MOST_RETAINED && heap->charged + retained - MOST_RETAINED > heap->limit &&
        atomic_compare_exchange_strong(&heap->retained, &retained, 0))
        malloc_trim(0);
}

static td_status charge(td_budget *budget, size_t size, td_error *error)
{
    td_heap *heap = budget->heap;
    TD_TRY(td_budget_charge(budget, size, error));
    while (!add_within(&heap->charged, size, heap->limit)) {
        if (size > heap->limit || !make_room(heap)) {
            td_budget_refund(budget, size);
            return td_fail(error, TD_OUT_OF_MEMORY,
                           "%zu more bytes would pass --max-memory, which is %zu", size,
                           heap->limit);
        }
    }
    trim_if_short(heap);
    return TD_OK;
}

static void refund(td_budget *budget, size_t size)
{
    td_budget_refund(budget, size);
    budget->heap->charged -= size;
}

static td_status system_refused(size_t size, td_error *error)
{
    return td_fail(error, TD_OUT_OF_MEMORY, "the system refused %zu bytes of memory", size);
}

/* Blocks. */

static size_t capacity_for(size_t size)
{
    if (size > SIZE_MAX / 2)
        return size;
    size_t step = size < SMALLEST_MAPPED ? TD_ALIGNMENT : MAPPED_STEP;
    return size == 0 ? step : (size + step - 1) / step * step;
}

static void *map_pages(size_t capacity)
{
    size_t slack = capacity >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (slack == 0)
        return start;

    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead > 0)
        munmap(start, lead);
    munmap(start + lead + capacity, slack - lead);
    madvise(start + lead, capacity, MADV_HUGEPAGE);
    return start + lead;
}

/* Aligns by hand, as aligned_alloc is several times slower. Byte −1 records the padding. */
static void *allocate_small(size_t capacity)
{
    uint8_t *start = malloc(capacity + TD_ALIGNMENT);
    if (!start)
        return NULL;
    size_t lead = TD_ALIGNMENT - (uintptr_t)start % TD_ALIGNMENT;
    start[lead - 1] = (uint8_t)lead;
    ASAN_POISON_MEMORY_REGION(start, lead);
    ASAN_POISON_MEMORY_REGION(start + lead + capacity, TD_ALIGNMENT - lead);
    return start + lead;
}

static void free_small(uint8_t *data)
{
    ASAN_UNPOISON_MEMORY_REGION(data - 1, 1);
    free(data - data[-1]);
}

td_status td_block_new(td_budget *budget, size_t size, td_block *block, td_error *error)
{
    if (td_budget_fault_due(budget))
        return system_refused(size, error);

    size_t capacity = capacity_for(size);
    bool mapped = capacity >= SMALLEST_MAPPED;
    idle_block reused = mapped ? take_idle(budget->heap, capacity) : (idle_block){0};
    if (reused.data) {
        if (add_within(&budget->charged, reused.capacity, budget->quota)) {
            ASAN_UNPOISON_MEMORY_REGION(reused.data, reused.capacity);
            *block = (td_block){reused.data, reused.capacity, budget};
            return TD_OK;
        }
        keep_idle(budget->heap, reused.data, reused.capacity);
    }

    TD_TRY(charge(budget, capacity, error));
    void *data = mapped ? map_pages(capacity) : allocate_small(capacity);
    if (!data) {
        refund(budget, capacity);
        return system_refused(size, error);
    }
    *block = (td_block){data, capacity, budget};
    return TD_OK;
}

static td_status remap(td_block *block, size_t capacity, td_error *error)
{
    size_t growth = capacity > block->capacity ? capacity - block->capacity : 0;
    if (growth > 0 && td_budget_fault_due(block->budget))
        return system_refused(capacity, error);
    TD_TRY(charge(block->budget, growth, error));

    void *data = mremap(block->data, block->capacity, capacity, MREMAP_MAYMOVE);
    if (data == MAP_FAILED) {
        refund(block->budget, growth);
        return system_refused(capacity, error);
    }
    madvise(data, capacity, MADV_HUGEPAGE);
    refund(block->budget, block->capacity + growth - capacity);
    block->data = data;
    block->capacity = capacity;
    return TD_OK;
}

td_status td_block_resize(td_block *block, size_t size, td_error *error)
{
    size_t capacity = capacity_for(size);
    if (capacity == block->capacity)
        return TD_OK;
    if (capacity >= SMALLEST_MAPPED && block->capacity >= SMALLEST_MAPPED)
        return remap(block, capacity, error);

    td_block moved = {0};
    TD_TRY(td_block_new(block->budget, size, &moved, error));
    memcpy(moved.data, block->data, size < block->capacity ? size : block->capacity);
    td_block_free(block);
    *block = moved;
    return TD_OK;
}

void td_block_free(td_block *block)
{
    td_block freed = *block; /* `*block` may be stored inside the memory that it describes */
    *block = (td_block){0};
    if (freed.capacity >= SMALLEST_MAPPED) {
        td_budget_refund(freed.budget, freed.capacity);
        keep_idle(freed.budget->heap, freed.data, freed.capacity);
    } else if (freed.data) {
        free_small(freed.data);
        freed.budget->heap->retained += freed.capacity + TD_ALIGNMENT;
        refund(freed.budget, freed.capacity);
    }
}
