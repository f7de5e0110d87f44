/*
 * Evaluates an expression a block at a time, with every intermediate in the first-level cache. An
 * interpreter lives on the stack of one task. decode.c turns the instructions into its operations.
 *
 * A source whose rows are long is read where it lies, so a block is evaluated in pieces that end
 * where such rows do. A value that is the same all along a piece is uniform, and is one element.
 */
#pragma once

#include "core/backend/cpu/engines.h"

#include <stdalign.h>

enum { TD_BLOCK_BYTES = 4096, TD_SMALLEST_BLOCK = TD_BLOCK_BYTES / 8, TD_STRIP_BYTES = 1024 };

/* Shorter rows are copied into a block, which costs less than a piece for each. */
enum { TD_SHORTEST_ROW_IN_PLACE = 256 };

typedef enum td_operation_kind {
    TD_APPLY,   /* a map kernel */
    TD_CHAIN,   /* a chain kernel */
    TD_NUMBER,  /* TD_FN_IOTA */
    TD_POINT,   /* to the current row of a source */
    TD_SPREAD,  /* the current row's one element over a block */
    TD_ROTATE,  /* through a block that holds a short row many times */
    TD_COLLECT, /* a source's elements into a block */
} td_operation_kind;

/* Values are numbered as the instructions that give them. */
typedef struct td_operation {
    td_operation_kind kind;
    const td_instruction *instruction; /* for a chain, its last */
    uint8_t result;
    uint8_t operands[3];
    union {
        td_map_kernel *kernel;
        struct {
            td_chain_kernel *chain;
            const td_chain_link *links;
        };
        struct {
            const td_source *source;
            char *block;
            const char *row; /* the source's elements [row_start, row_end), `step` bytes apart */
            int64_t row_start, row_end, step;
            int64_t spread; /* how many copies of that row's element the block holds */
        };
    };
} td_operation;

/* Each may need a block, and those should fit in the processor's cache. */
enum { TD_CPU_MOST_INSTRUCTIONS = 32 };

typedef struct td_interpreter {
    const td_kernels *kernels;
    const td_expression *expression;
    int64_t block; /* the most elements of one read; a multiple of TD_SMALLEST_BLOCK */

    /* The fastest read order: strips of this many elements, interleaved by td_interleaved. */
    int64_t strip; /* divides a block */
    int stream_bits;

    int operation_count;
    td_operation operations[TD_CPU_MOST_INSTRUCTIONS];
    td_chain_link links[3 * TD_CPU_MOST_INSTRUCTIONS];
    int row_count;
    td_operation *rows[TD_MAX_SOURCES]; /* those that have a current row */

    int result;
    td_dtype dtype;
    bool computes_result; /* so that it can go anywhere */
    void *values[TD_CPU_MOST_INSTRUCTIONS];

    /* An odd number of cache lines each keeps them from mapping to the same cache sets. */
    alignas(
        TD_ALIGNMENT) char blocks[TD_CPU_MOST_INSTRUCTIONS + 1]
                                 [TD_BLOCK_BYTES + 16 * TD_SHORTEST_ROW_IN_PLACE + TD_ALIGNMENT];
} td_interpreter;

void td_interpreter_init(td_interpreter *interpreter, const td_kernels *kernels,
                         const td_expression *expression);

/* The same, but it gives the operand of the last instruction, which must have only one. */
void td_interpreter_init_before_last(td_interpreter *interpreter, const td_kernels *kernels,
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

/* From now on, a strided source's elements from `first` on are read from `elements`. */
void td_interpreter_substitute(td_interpreter *interpreter, int source, const void *elements,
                               int64_t first);

/* Writes row-major elements to [first, first + count) of a view with merged dims. */
void td_write_elements(const td_kernels *kernels, const td_view *view, int64_t first, int64_t count,
                       const void *elements);
