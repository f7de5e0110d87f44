/* What a file of op rows needs. To add an op, add its row and its lowering to one of them. */
#pragma once

#include "core/base/checked.h"
#include "core/graph/convert.h"
#include "core/graph/indexing.h"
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
    X(reduction)                                                                                   \
    X(statistics)                                                                                  \
    X(order)                                                                                       \
    X(groups)                                                                                      \
    X(pairwise)                                                                                    \
    X(comparison)                                                                                  \
    X(unary)                                                                                       \
    X(construction)                                                                                \
    X(random)                                                                                      \
    X(shape)                                                                                       \
    X(blas)                                                                                        \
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

/* Concatenates one or more values of one dtype, whose other dims agree. */
td_ref td_join(const td_ref *parts, size_t count, int dim);
