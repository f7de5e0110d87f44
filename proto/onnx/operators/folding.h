/*
 * Reads, while a model is lowered, the elements that decide its shapes.
 *
 * Arithmetic on shapes is lowered to nodes like any other. Folding evaluates such nodes on the
 * spot, from literals and small stored tensors, so nothing runs, and the planner then drops them.
 */
#pragma once

#include "core/ops/call.h"

/* False if the element needs computing. */
bool td_fold(td_ref value, int64_t position, td_number *number);

/* A constant in the value's shape, if it has one element that folds; or else the value. */
td_ref td_fold_if_scalar(td_ref value);

/* Where folding fails, the rest run the graph so far, and fail by escaping. */

td_number td_fold_element(td_ref value, int64_t position);

/* An argument of one element. */
td_number td_fold_number(const td_call *call, const char *param);
int64_t td_fold_integer(const td_call *call, const char *param);

/* An argument of up to TD_MAX_RANK integers, which has none if it is left out. */
td_shape td_fold_integers(const td_call *call, const char *param);
