/*
 * Evaluates an expression a block at a time, with every intermediate in the first-level cache. An
 * interpreter lives on the stack of one task.
 */
#pragma once

#include "core/backend/cpu/engines.h"

#include <stdalign.h>

enum { TD_BLOCK_BYTES = 4096, TD_SMALLEST_BLOCK = TD_BLOCK_BYTES / 8, TD_STRIP_BYTES = 1024 };

/* A decoded instruction. */
typedef struct td_operation {
    td_map_kernel *kernel; /* or NULL, if it has no operands */
    const char *elements;  /* or NULL; a source's elements from `first` on, `step` bytes apart */
    int64_t first;
    int64_t step;
    const td_instruction *instruction;
} td_operation;

typedef struct td_interpreter {
    const td_kernels *kernels;
    const td_expression *expression;
    int64_t block; /* the most elements of one read; a multiple of TD_SMALLEST_BLOCK */

    /* The fastest read order: strips of this many elements, interleaved by td_interleaved. */
    int64_t strip; /* divides a block */
    int stream_bits;

    int stage_count;
    td_operation stages[TD_MAX_INSTRUCTIONS];
    const void *registers[TD_MAX_REGISTERS];

    /* Padding each register by a cache line keeps them from mapping to the same cache sets. */
    alignas(TD_ALIGNMENT) char storage[TD_MAX_REGISTERS][TD_BLOCK_BYTES + TD_ALIGNMENT];
} td_interpreter;

void td_interpreter_init(td_interpreter *interpreter, const td_kernels *kernels,
                         const td_expression *expression);

/*
 * Returns elements [first, first + count), valid until the next read. They are computed into
 * `suggested` if that is not NULL, unless they are already in memory elsewhere.
 */
const void *td_interpreter_read(td_interpreter *interpreter, int64_t first, int64_t count,
                                void *suggested);

/* The same, but always into `place`. */
void td_interpreter_read_into(td_interpreter *interpreter, int64_t first, int64_t count,
                              void *place);

/* The source's elements, if the expression only loads one contiguous source; otherwise NULL. */
const void *td_interpreter_elements(const td_interpreter *interpreter);

/* From now on, a source's elements from `first` on are read from `elements`. */
void td_interpreter_substitute(td_interpreter *interpreter, int source, const void *elements,
                               int64_t first);

/* Writes row-major elements to [first, first + count) of a view with merged dims. */
void td_write_elements(const td_kernels *kernels, const td_view *view, int64_t first, int64_t count,
                       const void *elements);
