/* What a file of op rows needs. To add an op, add its row and its lowering to one of them. */
#pragma once

#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/graph/indexing.h"
#include "core/graph/joins.h"
#include "core/graph/reductions.h"
#include "core/graph/views.h"
#include "core/ops/call.h"

#include <inttypes.h>
#include <math.h>

typedef struct td_family {
    const char *name;
    const td_op *ops;
    size_t count;
} td_family;

/* X(file), in the order that they are listed to users. Each defines `td_<file>_ops`. */
#define TD_FAMILIES(X)                                                                             \
    X(indexing)                                                                                    \
    X(scatters)                                                                                    \
    X(reduction)                                                                                   \
    X(statistics)                                                                                  \
    X(series)                                                                                      \
    X(distributions)                                                                               \
    X(order)                                                                                       \
    X(quantiles)                                                                                   \
    X(sets)                                                                                        \
    X(groups)                                                                                      \
    X(pairwise)                                                                                    \
    X(comparison)                                                                                  \
    X(unary)                                                                                       \
    X(construction)                                                                                \
    X(random)                                                                                      \
    X(shape)                                                                                       \
    X(repeats)                                                                                     \
    X(blas)                                                                                        \
    X(einsum)                                                                                      \
    X(linalg)                                                                                      \
    X(convolution)                                                                                 \
    X(pooling)                                                                                     \
    X(resizing)                                                                                    \
    X(normalization)                                                                               \
    X(attention)                                                                                   \
    X(stored)

#define TD_DECLARE_FAMILY(file) extern const td_family td_##file##_ops;
TD_FAMILIES(TD_DECLARE_FAMILY)
#undef TD_DECLARE_FAMILY

#define TD_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TD_PARAMS(...) ((const td_param[]){__VA_ARGS__, {0}})

/* Parameters that many rows share. */
/* clang-format off */
#define TD_INPUT {"input", TD_PARAM_TENSOR}
#define TD_OTHER {"other", TD_PARAM_TENSOR}
#define TD_INDEX {"index", TD_PARAM_TENSOR, .is_index = true}
#define TD_SHAPE {"shape", TD_PARAM_INTS, .alias = "size"}
#define TD_DIM(default_json) {"dim", TD_PARAM_INT, default_json}
#define TD_NORM(default_json) {"p", TD_PARAM_NUMBER, default_json, .named_number = {"fro", 2}}
#define TD_DIMS {"dim", TD_PARAM_INTS, "null"}
#define TD_KEEPDIM {"keepdim", TD_PARAM_BOOL, "false"}
#define TD_DTYPE {"dtype", TD_PARAM_DTYPE, "null"}
#define TD_ALPHA {"alpha", TD_PARAM_NUMBER, "1"}
/* clang-format on */

/* Lowerings that more than one family builds on. */

/* `value` times the argument `param`, in the value's dtype, which must not be a 16-bit float. */
td_ref td_scale_by(const td_call *call, td_ref value, const char *param);

/* A float raised to a known exponent. */
td_ref td_power(td_ref base, td_number exponent);

/* The float64 p-norm of `a`, or of `a − b`, over `dims`. */
td_ref td_norm(td_ref a, td_ref b, td_number p, td_dims dims);

/* The argument `q`: float64 quantiles, checked to be from 0 to 1, of rank 0 or 1. */
td_ref td_quantiles_arg(const td_call *call);

static inline td_ref td_as_double(td_ref value)
{
    return td_cast(value, TD_FLOAT64);
}

/* Unit vectors in float64: `value` over its p-norm along `dims`, or over `least` if larger. */
td_ref td_normalize(td_ref value, td_number p, td_dims dims, td_number least);

/* With TD_FN_MAXIMUM, the maximum of each window along a dim; with TD_FN_ADD, its float64 sum. */
td_ref td_fold_windows(td_ref value, int dim, td_windows windows, td_fn fn);

/* Repeats the whole of a dim, or with `is_interleaved` each of its slices. */
td_ref td_repeat_along(td_ref value, int dim, int64_t times, bool is_interleaved);

/* Sets the results of a reduction that picks one element along a dim: it, and its index. */
td_ref td_value_and_index(td_call *call, td_ref from, int dim, td_ref indices);

/* What `dim` and `index` select of the input, as index_select does; `from` has its elements. */
td_selection td_slices_arg(const td_call *call, td_ref from);

/* What they select of it as gather does, for writing. Narrows `source` to the index's shape. */
td_selection td_elements_arg(const td_call *call, td_ref *source);

/* Ones on the main diagonal of a matrix. */
td_ref td_identity(td_graph *graph, td_dtype dtype, int64_t rows, int64_t columns);

/* Whether each place of a matrix is on or above a diagonal; or on or below it. */
td_ref td_triangle(td_graph *graph, int64_t rows, int64_t columns, int64_t diagonal, bool is_upper);

/* How many of a vector of int32 or int64 are each number below `size`; or their weights' sum. */
td_ref td_bincount(const td_call *call, td_ref bins, td_ref weights, int64_t size);

/* The largest or smallest so far along a dim, and then its latest position. */
void td_running_extremes(td_ref value, int dim, td_end end, td_ref results[static 2]);

/* For each position of a vector of `size`, how many of the int64 `marks` are at or before it. */
td_ref td_count_up_to(td_ref marks, int64_t size);
