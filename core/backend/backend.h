/*
 * What a back end provides: five engines, and routines. Every op is lowered to those.
 *
 * Engines are given checked work. Pointers are in the device's space, indices are in range, and no
 * extent is zero. An engine takes its scratch memory before it writes anything, so it fails either
 * untouched, or because the job was stopped or the device lost. It may return before its work is
 * done; work from one thread runs in order, and `finish` waits for it.
 */
#pragma once

#include "core/backend/scalar/functions.h"
#include "core/graph/primitives.h"
#include "core/tensor/buffer.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

enum { TD_MAX_INSTRUCTIONS = 56, TD_MAX_SOURCES = 12, TD_MAX_REGISTERS = TD_MAX_INSTRUCTIONS };

/* A buffer of this many bytes is assumed to be in no cache. */
enum { TD_SMALLEST_UNCACHED = 12 << 20 };

/* Strided elements. `data` is the start of the buffer; the layout's offset counts from there. */
typedef struct td_view {
    void *data;
    td_dtype dtype;
    td_layout layout;
    td_cache_owner *stored; /* if it views a stored tensor: what may be cached for that; or NULL */
    bool is_uncached;       /* its buffer is too large to be in the processor's cache */
} td_view;

/* The first `count` elements at `data`. */
static inline td_view td_flat_view(void *data, td_dtype dtype, int64_t count)
{
    td_view view = {data, dtype, {{1, {count}}, {1}, 0}};
    view.is_uncached = count * td_dtype_size(dtype) >= TD_SMALLEST_UNCACHED;
    return view;
}

/*
 * What an expression loads. Element i is the view's i-th in row-major order. In a gather it lies
 * further on by the i-th of `offsets`, an int64 view of the same shape. Dims are already merged.
 */
typedef struct td_source {
    td_view view;
    td_view offsets; /* its data is NULL unless this is a gather */
} td_source;

typedef struct td_instruction {
    td_fn fn;
    td_dtype dtype;         /* of the result */
    td_dtype operand_dtype; /* the T of functions.h; for a cast, the dtype converted from */
    uint8_t operands[3];    /* registers; for a load, the first is the number of a source */
    uint8_t result;         /* a register, never one of the operands */
    union {
        uint64_t constant;  /* the element's bits, in the low bytes */
        td_reducer reducer; /* of a TD_FN_REDUCE_ROW */
    };
} td_instruction;

/*
 * A fused chain of elementwise functions over `count` elements, whose value is the result of its
 * last instruction. Constants come first, and keep their registers throughout.
 */
typedef struct td_expression {
    int64_t count;
    int instruction_count;
    int source_count;
    int register_count;
    td_instruction instructions[TD_MAX_INSTRUCTIONS];
    td_source sources[TD_MAX_SOURCES];

    /* 0 unless it has a TD_FN_REDUCE_ROW. Each of those leaves room for one more source. */
    int64_t row_length;

    int64_t origin; /* the first element's TD_FN_IOTA; 0, but for a tile of a pipeline */
} td_expression;

/* These read a view; as a gather, if `offsets` is not NULL. */
void td_set_source(td_source *source, const td_view *view, const td_view *offsets);
void td_expression_of_view(const td_view *view, const td_view *offsets, td_expression *expression);

static inline td_dtype td_expression_dtype(const td_expression *expression)
{
    return expression->instructions[expression->instruction_count - 1].dtype;
}

/*
 * Writes `count` slabs. Slab i of `values`, whose first dim counts them, goes to `target` moved on
 * by offsets[i] elements. Slabs with different offsets do not overlap, and 0 <= offsets[i] <
 * extent.
 */
typedef struct td_scatter {
    td_scatter_mode mode;
    td_view target;
    td_view values;
    const int64_t *offsets;
    int64_t count;
    int64_t extent;
} td_scatter;

/* Each output is row-major, and seen as a vector. At least one has elements. */
typedef struct td_routine_call {
    const td_view *inputs;
    const td_view *outputs;
    td_routine_options options;
} td_routine_call;

/*
 * Pairs every row of `left` [batch…, m, k] with every row of `right` [batch…, n, k], giving
 * row-major [batch…, m, n] of `dtype`: float32, float64 or, for products, int64. The operands have
 * any dtype, and are converted piece by piece.
 */
typedef struct td_matmul {
    td_view left;
    td_view right;
    td_dtype dtype;
    void *out;
    td_distance_form form; /* for distances */
} td_matmul;

static inline td_matmul td_matmul_of(const td_routine_call *call)
{
    td_matmul matmul = {call->inputs[0], call->inputs[1], call->outputs->dtype, call->outputs->data,
                        call->options.distance};
    return matmul;
}

typedef struct td_pipeline td_pipeline; /* see tiling.h */

typedef struct td_device td_device;
struct td_device {
    char name[16];         /* "cpu", "cuda:0" */
    char description[128]; /* for people */
    td_space *space;       /* NULL if it computes in host memory */
    td_device *host; /* runs the calls that this one declines and that have no decomposition */

    /* How many tiles of a pipeline run at once. */
    int threads;

    /* The most in one expression, up to TD_MAX_INSTRUCTIONS. */
    int most_instructions;

    /* The longest row that a map's expression may reduce; or 0. Only maps reduce rows. */
    int64_t longest_fused_row;

    td_slicing slicing;

    /* `out` has merged dims, and overlaps a source only if the two are the same row-major run. */
    td_status (*map)(td_device *device, td_job *job, const td_expression *input,
                     const td_view *out);

    /* `out` is row-major [outer, inner]; accumulators are cast to its dtype. */
    td_status (*reduce)(td_device *device, td_job *job, const td_expression *input,
                        td_reducer reducer, td_axis axis, const td_view *out);

    /* Running sums of int64 or float64, each cast to the dtype of row-major `out`. */
    td_status (*scan)(td_device *device, td_job *job, const td_expression *input, td_axis axis,
                      const td_view *out);

    td_status (*scatter)(td_device *device, td_job *job, const td_scatter *scatter);

    td_status (*argsort)(td_device *device, td_job *job, const td_expression *keys,
                         td_argsort_range range, int64_t *out);

    /*
     * NULL declines a routine.
     *
     *   NONZERO   the coordinates of each true in a row-major mask of rank 1 or more: [trues, rank]
     *   PRODUCT   the dot products of a td_matmul
     *   DISTANCE  its distances, which stay accurate for nearby rows and at any magnitude
     *   TOP       the best few of each row of float32 or float64, in order, and their positions
     *   BAGS      the float64 sum or mean of each bag of a table's rows, rounded once. The table
     *             has contiguous rows of floats below 64 bits. Dense int64 vectors give the rows
     *             that are picked, and where each bag starts among them. An empty bag gives 0.
     *   GROUP_TOTALS  the int64 size of each group, and the float64 sum of its rows in a fixed
     *             order. An output that is not wanted is empty. A dense int32 or int64 vector gives
     *             each row's group, from the end if negative. For sums, a float32 or float64
     *             matrix gives the rows.
     *   CONVOLUTION  images [batch, groups, channels, d, h, w] cross-correlated with dense weights
     *             [groups, filters, channels, d, h, w], plus a dense bias [groups, filters], giving
     *             [batch, groups, filters, d, h, w]. All are float32, or all float64.
     *   WINOGRAD  the same for one group of float32, with 3 × 3 windows of stride and dilation 1,
     *             where an error may be relative to a window's sum of magnitudes times the kernel's
     *   LINALG    a td_linalg_method, of float32 or float64 matrices with equal batch dims. A last
     *             output has a bool for each: whether it failed, which leaves the rest undefined.
     *             Methods that iterate, from LSTSQ on, are given only finite elements.
     *   LOOKUP    for each of a dense int64 tensor of ids, its first position in an int64 vector,
     *             which is the first input; or −1
     *   RUNNING_PRODUCTS  along the middle dim of a dense [outer, length, inner] of float32,
     *             float64 or int64. Floats are multiplied in float64.
     *   RUNNING_EXTREMES  likewise the extreme so far, and its latest position. NaN is extreme.
     *   SCATTERED_PRODUCTS  a dense float64 or int64 base, with each of some dense values
     *             multiplied, in order, into the element at its int64 offset
     *   TREES     for each row of a dense int64 matrix of keys, the float64 tally for each target
     *             of the votes of the leaves that it reaches; an extreme of none is NaN. The other
     *             inputs hold the td_tree_nodes, which have no cycle, the td_tree_votes, and each
     *             tree's int32 root, as a child.
     */
    td_status (*routines[TD_ROUTINE_COUNT])(td_device *device, td_job *job,
                                            const td_routine_call *call);

    /*
     * NULL if the device runs no pipelines. One that meets a rare case or runs short of memory is
     * abandoned, with `finished` false, having written only to its outputs.
     */
    td_status (*pipeline)(td_device *device, td_job *job, const td_pipeline *pipeline,
                          bool *finished);

    td_status (*finish)(td_device *device, td_job *job);

    /* False once the device is lost. May be called from any thread. */
    bool (*healthy)(const td_device *device);
    void (*close)(td_device *device);
};
