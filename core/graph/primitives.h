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

/* Functions of whole tensors in memory, with any number of outputs. See core/backend/backend.h. */
typedef enum td_routine {
    TD_ROUTINE_NONZERO,
    TD_ROUTINE_PRODUCT,
    TD_ROUTINE_DISTANCE,
    TD_ROUTINE_TOP,
    TD_ROUTINE_BAGS,
    TD_ROUTINE_GROUP_TOTALS,
    TD_ROUTINE_COUNT
} td_routine;

/* The most groups that TD_ROUTINE_GROUP_TOTALS takes: their sums fill a GPU's shared memory. */
enum { TD_MOST_GROUP_TOTALS = 6144 };

typedef union td_routine_options {
    td_distance_form distance;
    td_top_options top;
    bool averages; /* of bags */
    int64_t group_count;
} td_routine_options;
