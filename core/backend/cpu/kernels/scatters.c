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

static void add_all_f32(const td_runs *given, int64_t count)
{
    const td_runs runs = *given;
    for (int64_t slab = 0; slab < count; slab++) {
        double *restrict sums = (double *)runs.target + runs.offsets[slab];
        const float *restrict values = value_run_f32(&runs, slab);
        if (runs.length == 1) {
            *sums += *values;
        } else if (runs.value_steps.column == 1) {
            for (int64_t i = 0; i < runs.length; i++)
                sums[i] += values[i];
        } else {
            for (int64_t i = 0; i < runs.length; i++)
                sums[i] += values[i * runs.value_steps.column];
        }
    }
}

void TD_AT_LEVEL(td_load_scatters)(td_kernels *kernels)
{
#define LOAD(mode, dtype, name, suffix)                                                            \
    (kernels->scatter[TD_SCATTER_##mode][dtype] = name##_##suffix,                                 \
     kernels->scatter_all[TD_SCATTER_##mode][dtype] = name##_all_##suffix)
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        switch (td_dtype_size(dtype)) {
        case 1: LOAD(SET, dtype, set, u8), LOAD(ADD, dtype, add, u8); break;
        case 2: LOAD(SET, dtype, set, u16), LOAD(ADD, dtype, add, u16); break;
        case 4: LOAD(SET, dtype, set, u32), LOAD(ADD, dtype, add, u32); break;
        default: LOAD(SET, dtype, set, u64), LOAD(ADD, dtype, add, u64); break;
        }
    }
    LOAD(ADD, TD_BOOL, max, b8);
    LOAD(ADD, TD_FLOAT32, add, f32);
    LOAD(ADD, TD_FLOAT64, add, f64);
    LOAD(MAX, TD_INT32, max, i32);
    LOAD(MAX, TD_INT64, max, i64);
#undef LOAD
    kernels->scatter[TD_SCATTER_ADD][TD_FLOAT16] = add_f16;
    kernels->scatter[TD_SCATTER_ADD][TD_BFLOAT16] = add_bf16;
    kernels->scatter_all[TD_SCATTER_ADD][TD_FLOAT16] = NULL;
    kernels->scatter_all[TD_SCATTER_ADD][TD_BFLOAT16] = NULL;
}
