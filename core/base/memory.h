/*
 * Accounted host memory.
 *
 * A heap holds all the memory that the process may use. It keeps large freed blocks for reuse,
 * since fresh pages cost more than most arithmetic, and counts them against its limit. A budget is
 * one tenant's share of a heap. Memory is charged before it is allocated, and nobody waits for it,
 * but briefly for the cache: a request that does not fit fails. Everything here is thread-safe.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TD_ALIGNMENT = 64 };

typedef struct td_heap td_heap;
typedef struct td_budget td_budget;
typedef struct td_cache td_cache; /* see cache.h */

/* Aligned to TD_ALIGNMENT, and not cleared: write every byte before showing it to anyone. */
typedef struct td_block {
    void *data;
    size_t capacity; /* at least what was asked for */
    td_budget *budget;
} td_block;

typedef struct td_heap_usage {
    size_t limit;
    size_t live;
    size_t cached;
    size_t idle;
} td_heap_usage;

td_heap *td_heap_new(size_t limit);
void td_heap_free(td_heap *heap);
td_heap_usage td_heap_measure(td_heap *heap);

/* Gives blocks that have been idle for `age_ns` back to the system. */
void td_heap_trim(td_heap *heap, int64_t age_ns);

/*
 * Tries to free memory once the cache is empty, on the allocating thread, and returns whether it
 * freed any. `budget` is the one whose quota is exhausted, or NULL for the heap's limit.
 */
typedef bool td_reclaimer(void *context, const td_budget *budget);

/* Set it, or clear it with NULL, while no other thread uses the heap. */
void td_heap_on_pressure(td_heap *heap, td_reclaimer *reclaim, void *context);

/* A budget must outlive its blocks. A quota of SIZE_MAX leaves only the heap's limit. */
td_budget *td_budget_new(td_heap *heap, size_t quota);
void td_budget_free(td_budget *budget);

/* A quota below what is in use frees nothing, but makes further allocations fail. */
void td_budget_set_quota(td_budget *budget, size_t quota);
size_t td_budget_quota(const td_budget *budget);
size_t td_budget_used(const td_budget *budget);
size_t td_budget_heap_limit(const td_budget *budget);
size_t td_budget_ceiling(const td_budget *budget); /* the lesser of those two limits */
td_cache *td_budget_cache(const td_budget *budget);

/* Whether a quarter of the quota and of the heap would be free after `size` more bytes. */
bool td_budget_can_spare(const td_budget *budget, size_t size);

/* Charges the quota but not the heap, as device memory needs. */
TD_MUST_CHECK td_status td_budget_charge(td_budget *budget, size_t size, td_error *error);
void td_budget_refund(td_budget *budget, size_t size);

TD_MUST_CHECK td_status td_block_new(td_budget *budget, size_t size, td_block *block,
                                     td_error *error);

/* Keeps the contents; a large block is remapped, not copied. On failure the block is unchanged. */
TD_MUST_CHECK td_status td_block_resize(td_block *block, size_t size, td_error *error);

/* Zeroes `block`. Does nothing if it is zeroed already. */
void td_block_free(td_block *block);

/* For tests: fails the allocation after `count` more, once. A negative count disarms it. */
void td_heap_fail_after(td_heap *heap, int64_t count);

/* Whether that injected failure is due now. For allocators that bypass td_block_new. */
bool td_budget_fault_due(td_budget *budget);
