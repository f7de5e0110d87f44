/* Sums of picked rows, in float64. The sums of several vectors of columns stay in registers. */
#include "core/backend/cpu/kernels/vectors.h"

enum { WIDTH = TD_VECTOR_BYTES / sizeof(float), MOST_VECTORS = 4 };

/* Whole rows are prefetched in order, at the rate at which parts of earlier ones are added. */
typedef struct rows_ahead {
    const char *table;
    int64_t step, row_bytes;
    const int64_t *pick, *end;
    int64_t done; /* of that row */
} rows_ahead;

INLINE void prefetch_next(rows_ahead *ahead, int64_t bytes)
{
    if (ahead->pick == ahead->end)
        return;
    const char *next = ahead->table + *ahead->pick * ahead->step + ahead->done;
    td_prefetch_bytes(next, bytes);
    ahead->done += bytes;
    if (ahead->done >= ahead->row_bytes) {
        __builtin_prefetch(next + bytes - (ahead->done - ahead->row_bytes) - 1);
        ahead->done = 0;
        ahead->pick++;
    }
}

#define TD_TEMPLATE "core/backend/cpu/kernels/bags_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_bags)(td_kernels *kernels)
{
    kernels->add_picked[TD_FLOAT16] = add_picked_f16;
    kernels->add_picked[TD_BFLOAT16] = add_picked_bf16;
    kernels->add_picked[TD_FLOAT32] = add_picked_f32;
}
