/*
 * The best few of each row, found in one pass. Each thread keeps a heap for each row, with the
 * worst at its root, and the heaps are merged at the end. Elements are ordered by value and then by
 * position, so it does not matter which thread saw which.
 */
#pragma once

#include "core/backend/cpu/matrix.h"

typedef struct td_ranked {
    int64_t key; /* higher is better */
    int64_t position;
    double value;
} td_ranked;

typedef struct td_heap_of_best {
    int64_t count;
    td_ranked best[];
} td_heap_of_best;

typedef struct td_selector {
    const td_kernels *kernels;
    td_top_options options;
    int64_t rows;
    int threads;
    char *heaps;
} td_selector;

int64_t td_selector_bytes(const td_selector *selector);

/* Empties the heaps, which lie in `memory`. */
void td_selector_start(td_selector *selector, void *memory);

/* The worst in the thread's heap, or NaN until that is full. */
double td_selector_threshold(const td_selector *selector, int thread_index, int64_t row);

/* Offers the matrix whose first element is at [row, position]. */
void td_selector_offer(const td_selector *selector, int thread_index, int64_t row, int64_t position,
                       td_matrix elements);

/* Writes the values and the positions of these rows, to a TD_ROUTINE_TOP's outputs from `first`. */
TD_MUST_CHECK td_status td_selector_finish(const td_selector *selector, const td_cpu *cpu,
                                           td_job *job, const td_view *outputs, int64_t first);
