#include "core/backend/cpu/cpu.h"

#include "core/backend/cpu/engines.h"
#include "core/backend/cpu/interpreter.h"
#include "core/backend/cpu/linalg/lapack.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct level {
    const char *name;
    void (*load_kernels)(td_kernels *kernels);
    const char *blas_core; /* OpenBLAS's name for it, or NULL to let OpenBLAS choose */
} levels[] = {
    {"baseline", td_load_kernels_baseline, NULL},
#ifdef TD_X86_LEVELS
    {"avx2", td_load_kernels_avx2, "Haswell"},
    {"avx512", td_load_kernels_avx512, "SkylakeX"},
#endif
};

static int levels_supported(void)
{
#ifdef TD_X86_LEVELS
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return 1;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    return avx512 ? 3 : 2;
#else
    return 1;
#endif
}

/* By default OpenBLAS mistakes QEMU's processor for an Opteron, and uses 3DNow! on it. */
static const char *blas_core_for(const struct level *level)
{
#ifdef TD_X86_LEVELS
    if (!__builtin_cpu_supports("avx"))
        return "Prescott";
#endif
    return level->blas_core;
}

const char *td_cpu_level_at(int number)
{
    return number < levels_supported() ? levels[number].name : NULL;
}

const char *td_cpu_level(const td_device *device)
{
    return td_cpu_of(device)->level;
}

td_pool *td_cpu_pool(const td_device *device)
{
    return td_cpu_of(device)->pool;
}

static td_status finish(td_device *device, td_job *job)
{
    (void)device, (void)job;
    return TD_OK;
}

static bool healthy(const td_device *device)
{
    (void)device;
    return true;
}

/* What td_cpu_open allocates. */
typedef struct opened_cpu {
    td_cpu cpu;
    td_cpu serial;
    td_kernels kernels;
} opened_cpu;

static void close_cpu(td_device *device)
{
    opened_cpu *opened = (opened_cpu *)device;
    td_shared_loops_free(opened->cpu.shared_loops);
    td_pool_free(opened->cpu.pool);
    td_pool_free(opened->serial.pool);
    free(opened);
}

static td_cpu cpu_of(opened_cpu *opened, const char *level, int threads)
{
    td_cpu cpu = {{.name = "cpu",
                   .threads = threads,
                   .most_instructions = TD_CPU_MOST_INSTRUCTIONS,
                   .slicing = {1 << 20, TD_LARGEST_SINK_TARGET},
                   .map = td_cpu_map,
                   .reduce = td_cpu_reduce,
                   .scan = td_cpu_scan,
                   .scatter = td_cpu_scatter,
                   .argsort = td_cpu_argsort,
                   .routines = {[TD_ROUTINE_NONZERO] = td_cpu_nonzero,
                                [TD_ROUTINE_PRODUCT] = td_cpu_product,
                                [TD_ROUTINE_DISTANCE] = td_cpu_distance,
                                [TD_ROUTINE_TOP] = td_cpu_top,
                                [TD_ROUTINE_BAGS] = td_cpu_bags,
                                [TD_ROUTINE_GROUP_TOTALS] = td_cpu_group_totals,
                                [TD_ROUTINE_CONVOLUTION] = td_cpu_convolution,
                                [TD_ROUTINE_WINOGRAD] = td_cpu_winograd,
                                [TD_ROUTINE_LINALG] = td_cpu_linalg,
                                [TD_ROUTINE_LOOKUP] = td_cpu_lookup,
                                [TD_ROUTINE_RUNNING_PRODUCTS] = td_cpu_running_products,
                                [TD_ROUTINE_RUNNING_EXTREMES] = td_cpu_running_extremes,
                                [TD_ROUTINE_SCATTERED_PRODUCTS] = td_cpu_scattered_products,
                                [TD_ROUTINE_TREES] = td_cpu_trees},
                   .pipeline = td_cpu_pipeline,
                   .finish = finish,
                   .healthy = healthy,
                   .close = close_cpu},
                  level,
                  td_pool_new(threads),
                  .kernels = &opened->kernels,
                  &opened->serial};
    (void)snprintf(cpu.device.description, sizeof cpu.device.description, "%s, %d thread%s", level,
                   threads, threads == 1 ? "" : "s");
    return cpu;
}

td_status td_cpu_open(int threads, const char *level, td_device **device, td_error *error)
{
    const struct level *best = &levels[levels_supported() - 1];
    const struct level *chosen = best;
    while (level && chosen > levels && strcmp(chosen->name, level) != 0)
        chosen--;
    if (level && strcmp(chosen->name, level) != 0)
        return td_fail(error, TD_INVALID_PARAMETER,
                       "there is no CPU level '%.32s' here; the levels go from %s to %s", level,
                       levels->name, best->name);

    TD_TRY(td_blas_load(threads, blas_core_for(chosen), error));
    TD_TRY(td_lapack_load(error));
    opened_cpu *opened = calloc(1, sizeof *opened);
    if (!opened)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the CPU back end");
    opened->cpu = cpu_of(opened, chosen->name, threads);
    opened->serial = cpu_of(opened, chosen->name, 1);
    opened->cpu.shared_loops = td_shared_loops_new(opened->cpu.pool);
    if (!opened->cpu.pool || !opened->serial.pool || !opened->cpu.shared_loops) {
        close_cpu(&opened->cpu.device);
        return td_fail(error, TD_OUT_OF_MEMORY, "cannot start %d compute threads", threads);
    }
    chosen->load_kernels(&opened->kernels);
    *device = &opened->cpu.device;
    return TD_OK;
}
