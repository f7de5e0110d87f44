/* One call of an op, as its lowering sees it: every argument checked, and defaults filled in. */
#pragma once

#include "core/graph/graph.h"
#include "core/graph/reductions.h"
#include "core/ops/op.h"

/* Which members are set follows from the parameter's type. */
typedef struct td_argument {
    bool is_null;
    td_ref value;  /* a tensor; a number, as an untyped constant */
    td_ref *items; /* tensors, indices */
    size_t item_count;
    td_number number; /* a number, an int, a bool; the position of a choice; a dtype */
    td_shape ints;
    const char *text; /* also a choice that was given in place of ints */
} td_argument;

typedef struct td_call {
    td_graph *graph;
    const td_slicing *slicing; /* the device's */
    const td_op *op;
    td_argument *arguments; /* in the order of the op's parameters */
    bool inferred;          /* no dtype was stated; see core/ops/overflow.h */
    td_ref *results;
    int result_count;        /* 1, unless the lowering says otherwise */
    int target_count;        /* how many results the step names */
    const char *destination; /* a lowering may name the stored tensor that its result becomes */
} td_call;

/* A parameter that the op lacks reads as null, so that related ops can share a lowering. */
const td_argument *td_argument_named(const td_call *call, const char *param);

bool td_given(const td_call *call, const char *param);
td_ref td_tensor_arg(const td_call *call, const char *param); /* NULL for null */
td_number td_number_arg(const td_call *call, const char *param);
td_number td_exact_arg(const td_call *call, const char *param); /* refuses a rounded integer */
int64_t td_int_arg(const td_call *call, const char *param);
bool td_bool_arg(const td_call *call, const char *param);
td_ref td_input_arg(const td_call *call);

/* These refuse a negative size. */
int64_t td_size_arg(const td_call *call, const char *param);
td_shape td_shape_arg(const td_call *call);

/* One integer for each of `count` dims, or one for all, from `lowest` to below 2^31. */
td_shape td_sizes_arg(const td_call *call, const char *param, int count, int64_t lowest);

/* A tensor of a few numbers that the lowering must read, so it cannot be stored or computed. */
td_ref td_known_arg(const td_call *call, const char *param, int highest_rank);

td_dtype td_dtype_arg(const td_call *call, td_dtype if_null);

/* A dim of a tensor of this rank, counted from 0. Rank 0 takes dims as rank 1 does. */
int td_wrap_dim(const td_call *call, const char *param, int64_t dim, int rank);
int td_dim_arg(const td_call *call, const char *param, int rank);

/* One dim or several, each once. Null and the empty list mean all of them. */
td_dims td_dims_arg(const td_call *call, const char *param, int rank);

/* Drops the reduced dims, unless `keepdim` is set. */
td_ref td_finish_reduction(const td_call *call, td_ref reduced, td_dims dims);

/* The promoted dtype of up to three operands, refused if the op's traits rule it out. */
td_dtype td_common_dtype(const td_call *call, td_ref a, td_ref b, td_ref c);

/* Refuses an argument whose rank is outside [lowest, highest]. */
td_ref td_ranked_arg(const td_call *call, const char *param, int lowest, int highest);

/* Refuses a reduction over no elements, for ops that have no answer then. */
void td_require_elements(const td_call *call, td_ref value, td_dims dims);

/* For ops with several results: `return TD_RESULTS(call, values, indices);` */
#define TD_RESULTS(call, ...)                                                                      \
    td_set_results(call, (td_ref[]){__VA_ARGS__}, TD_COUNT_OF(((td_ref[]){__VA_ARGS__})))
td_ref td_set_results(td_call *call, const td_ref *results, size_t count);
