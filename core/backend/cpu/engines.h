/* The CPU's engines, which cut work into tasks for the pool and blocks for the kernels. */
#pragma once

#include "core/backend/cpu/blas.h"
#include "core/backend/cpu/kernels/kernels.h"
#include "core/base/checked.h"
#include "core/base/shared_loops.h"

#include <fenv.h>

typedef struct td_cpu {
    td_device device; /* first, so that a td_device pointer can be cast to td_cpu */
    const char *level;
    td_pool *pool;
    td_shared_loops *shared_loops;
    const td_kernels *kernels;
    struct td_cpu *serial; /* the same on one thread, for the tiles of pipelines */
} td_cpu;

/* Enough to dwarf the cost of taking a task, and few enough to share the work evenly. */
enum { TD_TASK_ELEMENTS = 1 << 16 };

/* A stream from memory takes a while to reach full speed, so a long input has longer tasks. */
static inline int64_t td_task_elements(int64_t count)
{
    return count >= 128 * TD_TASK_ELEMENTS ? 4 * TD_TASK_ELEMENTS : TD_TASK_ELEMENTS;
}

static inline const td_cpu *td_cpu_of(const td_device *device)
{
    return (const td_cpu *)device;
}

static inline void *td_element_at(const void *data, td_dtype dtype, int64_t offset)
{
    return (char *)data + offset * td_dtype_size(dtype);
}

/* Clears this thread's floating-point flags. It tests them first, which is much cheaper. */
static inline void td_clear_exceptions(int exceptions)
{
    if (fetestexcept(exceptions))
        feclearexcept(exceptions);
}

/* The engines of backend.h. */
td_status td_cpu_map(td_device *device, td_job *job, const td_expression *input,
                     const td_view *out);
td_status td_cpu_reduce(td_device *device, td_job *job, const td_expression *input,
                        td_reducer reducer, td_axis axis, const td_view *out);
td_status td_cpu_scan(td_device *device, td_job *job, const td_expression *input, td_axis axis,
                      const td_view *out);
td_status td_cpu_scatter(td_device *device, td_job *job, const td_scatter *scatter);
td_status td_cpu_argsort(td_device *device, td_job *job, const td_expression *keys,
                         td_argsort_range range, int64_t *out);
td_status td_cpu_nonzero(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_product(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_distance(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_bags(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_group_totals(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_convolution(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_winograd(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_linalg(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_lookup(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_running_products(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_running_extremes(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_scattered_products(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_trees(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_top(td_device *device, td_job *job, const td_routine_call *call);
td_status td_cpu_pipeline(td_device *device, td_job *job, const td_pipeline *pipeline,
                          bool *finished);
