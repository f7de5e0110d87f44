/* What the ops that sum products share. */
#pragma once

#include "core/ops/families/family.h"

/* The dtype of such an op's result. `c`, which may be NULL, is only added to it. */
td_dtype td_product_dtype(const td_call *call, td_ref a, td_ref b, td_ref c);

/* float32, float64 or int64. */
td_dtype td_accumulator_of(td_dtype dtype);

/* An operand. A typed one stays as it is, for the engine to convert tile by tile. */
td_ref td_factor(td_ref value, td_dtype dtype, const char *param);

/* td_product, in any accumulator. */
td_ref td_pair_rows(td_ref left, td_ref right, td_dtype accumulator);

/* `matmul` of operands of rank 1 or more, in the accumulator's dtype. */
td_ref td_multiply(const td_call *call, td_ref a, td_ref b, td_dtype accumulator);

/* The dims before the last two; and matrices broadcast to such dims. */
td_shape td_batch_of(td_ref matrices);
td_ref td_with_batch(td_ref matrices, td_shape batch);

_Noreturn void td_refuse_shapes(const td_call *call, td_ref a, td_ref b, const char *why);
