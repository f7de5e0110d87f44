/* Writing runs of elements to scattered places. */
#include "core/backend/cpu/kernels/level.h"

enum {
    MOST_BYTES_PREFETCHED = 512, /* of a run; the hardware prefetches the rest of a longer one */
    SLABS_AHEAD = 20,
    RUNS_AHEAD = 5,
    SUMS_AT_ONCE = 256,
    SLABS_BETWEEN_CHECKS = 256, /* of the deadline, within a group of duplicates */
};

#define TD_TEMPLATE "core/backend/cpu/kernels/scatters_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_scatters)(td_kernels *kernels)
{
    td_scatter_kernel *const set_by_size[] = {
        [1] = set_u8, [2] = set_u16, [4] = set_u32, [8] = set_u64};
    td_scatter_kernel *const add_by_size[] = {
        [1] = add_u8, [2] = add_u16, [4] = add_u32, [8] = add_u64};
    td_scatter_kernel **add = kernels->scatter[TD_SCATTER_ADD];
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        kernels->scatter[TD_SCATTER_SET][dtype] = set_by_size[td_dtype_size(dtype)];
        add[dtype] = add_by_size[td_dtype_size(dtype)];
    }
    add[TD_BOOL] = max_b8;
    add[TD_FLOAT16] = add_f16;
    add[TD_BFLOAT16] = add_bf16;
    add[TD_FLOAT32] = add_f32;
    add[TD_FLOAT64] = add_f64;
    kernels->scatter[TD_SCATTER_MAX][TD_INT32] = max_i32;
    kernels->scatter[TD_SCATTER_MAX][TD_INT64] = max_i64;
}
