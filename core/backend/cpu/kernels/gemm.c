/*
 * Products and squared distances of matrices. A few rows of one operand meet one panel of the
 * other, with all their sums in registers. Each sum is one chain over a chunk of TD_CHUNK terms, so
 * its bits do not depend on where it lies in a block, or on which operand was packed.
 */
#include "core/backend/cpu/kernels/vectors.h"
#include "core/backend/distance.h"

/* A panel is two vectors wide, so these leave a few of the 16 or 32 registers for operands. */
enum { MOST_ROWS = TD_VECTOR_BYTES == 64 ? 8 : 6 };

/* These many rows of a chunk stay in the second-level cache while the panels pass. */
enum { CACHED_ROWS = 144, CHECKED_AT_ONCE = 64 };

/* Memory that is needed next, which is prefetched `step` bytes for each term. */
typedef struct lookahead {
    const char *next;
    int64_t step;
} lookahead;

#define TD_TEMPLATE "core/backend/cpu/kernels/gemm_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_gemm)(td_kernels *kernels)
{
    kernels->gemm[TD_FLOAT32] = table_f32;
    kernels->gemm[TD_FLOAT64] = table_f64;
}
