/* The parameters of the graph's primitives, which are also those of the back ends' engines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Row-major elements seen as three dims, of which the middle one is worked along. */
typedef struct td_axis {
    int64_t outer;
    int64_t length;
    int64_t inner;
} td_axis;

/*
 * Floats accumulate in float64, and integers in int64, wrapping. A float sum, mean or product is
 * out of range only if the exact one is.
 */
typedef enum td_reducer {
    TD_REDUCE_SUM,    /* of bool, int32, int64, float32 or float64 */
    TD_REDUCE_MEAN,   /* of float32 or float64 */
    TD_REDUCE_EXCESS, /* of float32 or float64 from 0 to 1: the sum less 1, with no cancellation */
    TD_REDUCE_SPREAD, /* of float64 centred near 0: the sum of squared distances from the mean */
    TD_REDUCE_PROD,   /* of int64 or float64 */
    TD_REDUCE_MAX,    /* of int32 or int64 */
    TD_REDUCE_ARGMAX, /* of int32 or int64: the first position of the largest */
    TD_REDUCE_FIRST,  /* of bool: the first position of a true, or INT64_MAX */
    TD_REDUCER_COUNT
} td_reducer;

typedef enum td_scatter_mode {
    TD_SCATTER_SET,     /* the last of duplicates wins */
    TD_SCATTER_ADD,     /* in order; floats in float64, rounded once; bools are or-ed */
    TD_SCATTER_MAX,     /* of int32 or int64 */
    TD_SCATTER_RESTORE, /* a SET whose duplicates carry equal values; it takes no memory */
} td_scatter_mode;

/* A scatter's values must be in memory. This says when to compute them a slice at a time. */
typedef struct td_slicing {
    int64_t elements;         /* the most that a slice should have */
    int64_t largest_unsliced; /* the device itself cuts a scatter into this many bytes or fewer */
} td_slicing;

/*
 * Of each row of int32 or int64 keys, the positions that a stable sort ranks [first, first +
 * count). Rows of 2^32 or more have int64 keys.
 */
typedef struct td_argsort_range {
    int64_t rows;
    int64_t length;
    int64_t first;
    int64_t count;
} td_argsort_range;

/* What is given for each pair of rows: their Euclidean distance, or `gain` times its square. */
typedef struct td_distance_form {
    bool is_root;
    double gain;
} td_distance_form;

/* The first `count` of a stable sort, in which NaN is the largest element. */
typedef struct td_top_options {
    int64_t count;
    bool largest;
} td_top_options;

/*
 * Windows that slide along one dim. Window i has the elements at i × stride − padding + t ×
 * dilation, for each tap t below `size`. Those outside the tensor are padding.
 */
typedef struct td_windows {
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t padding; /* before the first element; it may be negative */
    int64_t count;
} td_windows;

enum { TD_SPATIAL_DIMS = 3 };

/* From a window's first tap to its last, and from the first window's to the last one's. */

static inline int64_t td_window_span(td_windows windows)
{
    return (windows.size - 1) * windows.dilation + 1;
}

static inline int64_t td_span_of_windows(td_windows windows)
{
    return (windows.count - 1) * windows.stride + td_window_span(windows);
}

/*
 * What is computed for each matrix A [m, n] of a batch, and B [m, r] where there is one. With k the
 * lesser of m and n, the outputs are as listed. One that is not wanted is empty.
 */
typedef enum td_linalg_method {
    TD_LINALG_SOLVE,      /* X [n, r], where A X = B; it fails if A is singular */
    TD_LINALG_TRIANGULAR, /* the same from A's lower triangle, whose diagonal has no zero */
    TD_LINALG_PIVOTS,     /* [n] factors of the determinant */
    TD_LINALG_CHOLESKY,   /* L [n, n], from A's lower triangle; it fails unless A has one */
    TD_LINALG_QR,         /* Q [m, k or m] and R [k or m, n] */
    TD_LINALG_LSTSQ,      /* X [n, r], and A's int64 rank */
    TD_LINALG_SVD,        /* U [m, k or m], S [k] and Vh [k or n, n] */
    TD_LINALG_EIGH,       /* values [n] and vectors [n, n], from A's lower triangle */
    TD_LINALG_EIG,        /* values [n, 2] and vectors [n, n, 2], in real and imaginary parts */
} td_linalg_method;

typedef struct td_linalg_options {
    td_linalg_method method;
    bool is_full;           /* of QR and SVD: the orthogonal factors are square */
    bool is_upper;          /* of TRIANGULAR: the upper triangle is read instead */
    bool has_unit_diagonal; /* of TRIANGULAR: the diagonal is taken to be ones */
    double rcond;           /* of LSTSQ: the rank leaves a condition number below 1 ÷ this */
} td_linalg_options;

/* LAPACK counts elements, and its workspace, in 32 bits. */
enum { TD_LINALG_LONGEST_DIM = 1 << 25, TD_LINALG_LONGEST_DIAGONAL = 1 << 14 };

/*
 * A node of a decision tree. Its test holds if the feature's key, less `first` and wrapping, is at
 * most `span`, which can express any comparison with or without NaN. A child is a node; or if it is
 * negative, the complement of a leaf's first vote.
 */
typedef struct td_tree_node {
    uint64_t first;
    uint64_t span;
    int64_t feature;
    int32_t children[2]; /* where the test fails, and where it holds */
} td_tree_node;

typedef struct td_tree_vote {
    double weight;
    int32_t target;  /* negative for none */
    int32_t is_last; /* of its leaf */
} td_tree_vote;

typedef enum td_aggregation { TD_AGGREGATE_SUM, TD_AGGREGATE_MIN, TD_AGGREGATE_MAX } td_aggregation;

/* Functions of whole tensors in memory, with any number of outputs. See core/backend/backend.h. */
typedef enum td_routine {
    TD_ROUTINE_NONZERO,
    TD_ROUTINE_PRODUCT,
    TD_ROUTINE_DISTANCE,
    TD_ROUTINE_TOP,
    TD_ROUTINE_BAGS,
    TD_ROUTINE_GROUP_TOTALS,
    TD_ROUTINE_CONVOLUTION,
    TD_ROUTINE_WINOGRAD,
    TD_ROUTINE_LINALG,
    TD_ROUTINE_LOOKUP,
    TD_ROUTINE_RUNNING_PRODUCTS,
    TD_ROUTINE_RUNNING_EXTREMES,
    TD_ROUTINE_SCATTERED_PRODUCTS,
    TD_ROUTINE_TREES,
    TD_ROUTINE_COUNT
} td_routine;

/* The most groups that TD_ROUTINE_GROUP_TOTALS takes: their sums fill a GPU's shared memory. */
enum { TD_MOST_GROUP_TOTALS = 6144 };

typedef union td_routine_options {
    td_distance_form distance;
    td_top_options top;
    bool averages; /* of bags */
    int64_t group_count;
    const td_windows *windows; /* of a convolution: one for each of TD_SPATIAL_DIMS */
    td_linalg_options linalg;
    bool largest;               /* of running extremes */
    td_aggregation aggregation; /* of trees */
} td_routine_options;
