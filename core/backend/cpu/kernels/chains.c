/*
 * Chains of float arithmetic. A group of elements stays in registers while every link is applied
 * to it, so a step's result goes to memory only if something else needs it.
 */
#include "core/backend/cpu/kernels/vectors.h"

/* Enough vectors to repay the choice of a link, and few enough to leave registers for operands. */
enum { GROUP_VECTORS = 8 };

#define TD_TEMPLATE "core/backend/cpu/kernels/chains_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_chains)(td_kernels *kernels)
{
    kernels->chain[TD_FLOAT32] = chain_f32;
    kernels->chain[TD_FLOAT64] = chain_f64;
}
