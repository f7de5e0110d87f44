/*
 * The inner loops. The sources in this folder are compiled once for each CPU level, and each build
 * fills a table. Every level gives the same bits, but for products and the transcendentals.
 */
#pragma once

#include "core/backend/tiling.h"

/* All arrays are contiguous. `out` may equal an operand, but may not partly overlap one. */
typedef void td_map_kernel(void *out, const void *a, const void *b, const void *c, int64_t count);

/* What a link of a chain does to the value that is held. Those before STORE read an operand. */
typedef enum td_link_action {
    TD_LINK_SET,
    TD_LINK_ADD,
    TD_LINK_SUB,
    TD_LINK_SUB_FROM,
    TD_LINK_MUL,
    TD_LINK_DIV,
    TD_LINK_DIV_INTO,
    TD_LINK_STORE,
    TD_LINK_SQUARE,
    TD_LINK_SQRT,
    TD_LINK_NEG,
    TD_LINK_ABS,
} td_link_action;

typedef enum td_operand_form {
    TD_VARYING,
    TD_UNIFORM, /* one element for all */
    TD_NARROW,  /* float32 in a chain of float64, or float16 in a chain of float32 */
} td_operand_form;

#define TD_LINK_CODE(action, form) ((uint8_t)(3 * (action) + (form)))

typedef struct td_chain_link {
    uint8_t code;
    uint8_t operand; /* an index into the chain's `values` */
    bool is_last;
} td_chain_link;

/* Unless `count` is a multiple of TD_CHAIN_GRAIN, some elements may be computed twice. */
typedef void td_chain_kernel(const td_chain_link *links, void *const *values, int64_t count);

enum { TD_CHAIN_GRAIN = 128 };

/* Strides, in elements, over a rectangle. */
typedef struct td_steps {
    int64_t row;
    int64_t column;
} td_steps;

typedef struct td_extent {
    int64_t rows;
    int64_t columns;
} td_extent;

/*
 * Which of `count` pieces to read at step `i`, so as to read 2^bits sequential streams at once. The
 * processor prefetches each stream separately, and one alone leaves the memory half idle.
 */
static inline int64_t td_interleaved(int64_t i, int64_t count, int bits)
{
    int64_t each = count >> bits;
    return i >> bits < each ? (i & ((1 << bits) - 1)) * each + (i >> bits) : i;
}

enum { TD_STREAM_BITS = 2, TD_STREAMS = 1 << TD_STREAM_BITS };

/* Moving elements, which needs only their width. */
typedef struct td_move_kernels {
    void (*copy)(void *out, td_steps out_steps, const void *in, td_steps in_steps,
                 td_extent extent);

    /* Writes row-major `out`. Prefetching may read ahead in `offsets`, up to `rows_known` rows. */
    void (*gather)(void *out, const void *in, td_steps in_steps, const int64_t *offsets,
                   td_steps offset_steps, td_extent extent, int64_t rows_known);
} td_move_kernels;

/*
 * A run of at most TD_RUN floats is summed in TD_LANES interleaved float64 lanes, which are then
 * added half onto half; what is left after the last whole round of lanes follows in order. A run
 * shorter than TD_FEWEST_IN_LANES is summed sequentially.
 */
enum { TD_LANES = 16, TD_FEWEST_IN_LANES = 48, TD_ROWS_SIDE_BY_SIDE = 8 };

/* Accumulators. A partial result has a value and, for some reducers, an extra. */
typedef union td_accumulator {
    double real;
    int64_t whole;
} td_accumulator;

typedef struct td_partials {
    td_accumulator *values;
    td_accumulator *extras;
} td_partials;

/* `position` is the index along the reduced axis of the first element, or the first row. */
typedef struct td_reduce_kernels {
    td_accumulator first_value;
    td_accumulator first_extra;
    td_dtype dtype; /* of the finished values */

    /* Sets one partial for each row. */
    void (*rows)(td_partials out, const void *in, td_extent extent, int64_t position);

    /* Accumulates each column into its partial. */
    void (*columns)(td_partials into, const void *in, int64_t row_step, td_extent extent,
                    int64_t position);

    /* `later` covers the elements that follow those of `into`. */
    void (*merge)(td_partials into, td_partials later, int64_t count);

    /* NULL where the values are already the results. */
    void (*finish)(td_partials partials, int64_t count, int64_t length);

    bool has_extras;

    /* If the kernels raise one of these fenv.h exceptions, the reduction is redone by `scaled`. */
    int retry_on;
    const struct td_reduce_kernels *scaled;
} td_reduce_kernels;

/* One contiguous run of each slab of a scatter. */
typedef struct td_runs {
    void *target;
    const void *values;
    td_steps value_steps; /* from slab to slab, and along the run */
    const int64_t *offsets;
    int64_t length;
    const td_job *job; /* a kernel may return early if it is stopped */
} td_runs;

/* Applies the slabs in order. Sums of floats below 64 bits need equal offsets to be adjacent. */
typedef void td_scatter_kernel(const td_runs *runs, const int64_t *slabs, int64_t count);

/* Applies the first `count` slabs to a cached target. That is float64 for sums of float32. */
typedef void td_scatter_all_kernel(const td_runs *runs, int64_t count);

typedef struct td_matrix {
    const void *data;
    td_dtype dtype;
    td_extent extent;
    td_steps steps;
} td_matrix;

/* Dot products with a vector, by the matrix's dtype. Each chunk's sum is added to `out`. */
typedef void td_dot_kernel(void *out, const void *matrix, int64_t row_step, td_extent extent,
                           const void *vector);

typedef struct td_dot_kernels {
    td_dtype dtype; /* of the vector and the sums */
    td_dot_kernel *rows;
    td_dot_kernel *columns;
    td_dot_kernel *distances; /* floats only: the squared distance to each row */
} td_dot_kernels;

/*
 * Pairs each of `rows` with `columns` rows of a packed matrix. That is a series of panels, each of
 * which holds `panel_width` of its rows, column by column, with zeros past its last row.
 */
typedef struct td_gemm_block {
    void *out;
    int64_t out_step;
    td_matrix rows;
    const void *panels;
    int64_t panel_depth; /* the columns in a panel, which may be more than `rows` has */
    int64_t columns;
    bool is_distance;
    bool accumulates; /* the first chunk's sums are added to `out` too */

    /* Results [i, j] with j < i + diagonal may be left out. */
    int64_t diagonal;
} td_gemm_block;

typedef struct td_gemm_kernels {
    int64_t panel_width;
    void (*multiply)(const td_gemm_block *block);

    /* Packs the whole panels of a column-major matrix. */
    void (*pack_columns)(void *panels, const td_matrix *matrix);

    /*
     * Puts squared distances in their final form, stopping at the first that is infinite or below
     * `least`, where zero counts only with `doubts_zero`. Returns how many it finished.
     */
    int64_t (*finish_distances)(void *squares, int64_t count, double least, bool doubts_zero,
                                td_distance_form form);
} td_gemm_kernels;

/*
 * A product whose right operand's rows lie anywhere: out[i][p] = bias[i] + the sum over k of
 * weights[i][k] × elements[offsets[k] + p]. It reads whole vectors, so it passes the
 * last position by up to TD_ALIGNMENT bytes.
 */
typedef struct td_taps_block {
    void *out;
    int64_t out_step;
    const void *weights; /* row-major */
    const void *bias;
    int64_t rows;
    int64_t depth;
    const void *elements;
    const int32_t *offsets;
    int64_t positions;
} td_taps_block;

/* A 4 × 4 patch of an image, or its 2 × 2 results, becomes 16 points; see winograd.c. */
enum { TD_WINOGRAD_POINTS = 16 };

/* Each pixel and each point is `count` adjacent floats, one for each channel. */
typedef struct td_winograd_patch {
    float *pixels;
    td_steps steps; /* between pixels */
    float *points;
    int64_t point_step;
    int64_t count;
} td_winograd_patch;

typedef struct td_winograd_kernels {
    void (*to_points)(const td_winograd_patch *patch);

    /* It adds the bias, and returns whether every result is finite. */
    bool (*to_results)(const td_winograd_patch *patch, const float *bias);
} td_winograd_kernels;

/* A vector's sign is that of its first element whose square is this share of the largest. */
#define TD_ABOUT_THE_LARGEST 0.998

enum { TD_SMALL_GROUP = 16, TD_LARGEST_SMALL_MATRIX = 32 /* in its rows or its columns */ };

/*
 * Adjacent matrices of a batch, for any td_linalg_method but EIG. None has an orthogonal factor
 * that must be completed, or fewer equations than unknowns.
 */
typedef struct td_small_group {
    td_linalg_options options;
    int m, n, r;
    int count;
    const void *operands[2][TD_SMALL_GROUP];
    td_steps steps[2];
    void *results[3]; /* of the first matrix; NULL if not wanted */
    void *workspace;  /* max(m, n) × (2 × min(m, n) + max(m, n, r) + 1) vectors of TD_ALIGNMENT */
} td_small_group;

/*
 * Sets `out` to `before` plus picked rows of a table, in order. The table's extent counts those
 * rows, which are at most TD_PICKS_AHEAD. Prefetching may read `known` of the picks.
 */
enum { TD_PICKS_AHEAD = 32 };
typedef void td_add_picked_kernel(double *out, const double *before, const td_matrix *table,
                                  const int64_t *picks, int64_t known);

enum { TD_DEEPEST_QUANTIZED = 4096 };

/* What bounds need besides a row's integers. See ../quantized.h. */
typedef struct td_quantized_row {
    float scale;
    float error;  /* the norm of what rounding lost; in a panel, the margin for a query of norm 1 */
    float square; /* of its norm */
} td_quantized_row;

/* Bounds on the dot products, or the squared distances, of queries and whole panels of a table. */
typedef struct td_bounds_block {
    float *lower, *upper;
    int64_t step; /* from query to query in those */
    const void *panels;
    int64_t columns;
    int64_t depth;
    const td_quantized_row *queries;
    const int16_t *elements; /* of the queries, each padded to an even count */
    int64_t query_count;
    bool is_distance;
    float rounding; /* the share of the squared norms that a distance's margin adds */
} td_bounds_block;

/* All zero at a level that has none. */
typedef struct td_quantized_kernels {
    int64_t panel_width;
    int64_t (*bytes_of_panel)(int64_t depth);

    /* The error is the norm of what rounding lost; or infinite, if the row is out of range. */
    td_quantized_row (*quantize)(int16_t *out, const float *row, int64_t depth, int highest);
    void (*put_row)(void *panel, int64_t number, const int16_t *elements, int64_t depth,
                    td_quantized_row row);
    void (*bound)(const td_bounds_block *block);
} td_quantized_kernels;

/* A key, made unsigned, and its position. int32 keys use the narrow item. */
typedef struct td_narrow_item {
    uint32_t key;
    uint32_t position;
} td_narrow_item;

typedef struct td_wide_item {
    uint64_t key;
    uint64_t position;
} td_wide_item;

/* A closed range of signed keys. */
typedef struct td_bracket {
    int64_t lowest;
    int64_t highest;
} td_bracket;

typedef struct td_tally {
    int64_t below;
    int64_t inside;
    td_bracket seen; /* holds every key that was inside */
} td_tally;

/* Which bits of a key choose its bucket: (key − base) >> shift. */
typedef struct td_digit {
    uint64_t base;
    int shift;
} td_digit;

enum { TD_DIGIT_BITS = 11, TD_BUCKETS = 1 << TD_DIGIT_BITS, TD_LONGEST_COUNTED_ROW = 32 };

/* How many items are sorted between checks of the deadline. */
enum { TD_SORTED_AT_ONCE = 1 << 19 };

typedef struct td_sort_kernels {
    int64_t item_size;

    /* `tally` counts keys against a bracket. `collect` makes items of those inside it. */
    void (*tally)(td_tally *tally, const void *keys, int64_t count, td_bracket bracket);
    int64_t (*collect)(void *items, const void *keys, int64_t count, td_bracket bracket,
                       int64_t position);

    /* A tight bracket around ranks [first, first + wanted). Makes `first` relative to it. */
    td_bracket (*bracket)(const void *keys, int64_t count, int64_t *first, int64_t wanted);

    /* Stable. `spare` is as long as `items`. This and `argsort` return early if the job stops. */
    void (*sort)(const td_job *job, void *items, void *spare, int64_t count);

    /* The two halves of one radix pass, for sorting in parallel. */
    void (*count_digits)(int64_t *counts, const void *items, int64_t count, td_digit digit);
    void (*distribute)(void *out, int64_t *next, const void *items, int64_t count, td_digit digit);

    td_digit (*top_digit)(td_bracket keys);
    int64_t (*key_at)(const void *items, int64_t number);

    /* Writes the positions of the items of rank [first, first + wanted). Clobbers both arrays. */
    void (*argsort)(const td_job *job, int64_t *out, void *items, void *spare, int64_t count,
                    int64_t first, int64_t wanted);

    /* The same for each row of keys, of length at most TD_LONGEST_COUNTED_ROW. */
    void (*argsort_by_counting)(int64_t *out, const void *keys, td_extent extent, int64_t first,
                                int64_t wanted);
} td_sort_kernels;

typedef struct td_kernels {
    td_map_kernel *map[TD_FN_COUNT][TD_DTYPE_COUNT];     /* by the operands' dtype */
    td_map_kernel *cast[TD_DTYPE_COUNT][TD_DTYPE_COUNT]; /* from, to */
    td_chain_kernel *chain[TD_DTYPE_COUNT];
    void (*iota)(int64_t *out, int64_t first, int64_t count);
    td_move_kernels move[TD_DTYPE_COUNT];
    td_reduce_kernels reduce[TD_REDUCER_COUNT][TD_DTYPE_COUNT];

    /* The element with the largest key: of signed and narrow integers, and of float32. */
    void (*largest[TD_DTYPE_COUNT])(void *out, const void *in, int64_t count);

    td_scatter_kernel *scatter[TD_SCATTER_RESTORE][TD_DTYPE_COUNT];
    td_scatter_all_kernel *scatter_all[TD_SCATTER_RESTORE][TD_DTYPE_COUNT]; /* but 16-bit sums */
    td_dot_kernels dot[TD_DTYPE_COUNT];
    td_gemm_kernels gemm[TD_DTYPE_COUNT];
    void (*multiply_taps[TD_DTYPE_COUNT])(const td_taps_block *block);
    td_winograd_kernels winograd;
    unsigned (*solve_small[TD_DTYPE_COUNT])(const td_small_group *group); /* a bit for each done */
    td_quantized_kernels quantized;
    td_add_picked_kernel *add_picked[TD_DTYPE_COUNT];
    td_sort_kernels narrow_sort;
    td_sort_kernels wide_sort;

    /* The first float above, or below, a threshold. NaN is above all, but as a threshold passes
     * all. */
    int64_t (*find_beyond[TD_DTYPE_COUNT])(const void *in, int64_t count, double threshold,
                                           bool above);

    /* Running sums down each column, carried in `totals`; of int64 or float64. */
    void (*scan[TD_DTYPE_COUNT])(void *out, void *totals, const void *in, td_extent extent);

    /* Running sums along each row, from zero. */
    void (*scan_rows[TD_DTYPE_COUNT])(void *out, const void *in, td_extent extent);

    /* Running sums along part of a row of float32, which go on from `carried`. */
    void (*scan_narrow)(float *out, double *carried, const float *in, int64_t count);

    /* Writes the positions of a mask's trues, and maybe eight more values. Returns the count. */
    int64_t (*find_trues)(int32_t *positions, const uint8_t *mask, int64_t count);

    /* A non-temporal copy. Call `fence` before another thread reads the result. */
    void (*stream)(void *out, const void *in, int64_t bytes);
    void (*fence)(void);
} td_kernels;

void td_load_kernels_baseline(td_kernels *kernels);
void td_load_kernels_avx2(td_kernels *kernels);
void td_load_kernels_avx512(td_kernels *kernels);
