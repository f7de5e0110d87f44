/*
 * The BLAS routines that LAPACK spends its time in, on the compute pool and within a deadline.
 *
 * LAPACK calls them by name, and the dynamic linker finds the program's definitions before
 * OpenBLAS's. Each cuts a large call into pieces, by its shape alone, and passes those on. If the
 * job has stopped, it jumps out of LAPACK, which is safe since LAPACK owns no memory and no locks.
 */
#pragma once

#include "core/backend/cpu/linalg/lapack.h"

#include <setjmp.h>

typedef struct td_blas_caller {
    td_pool *pool;
    td_job *job;
    jmp_buf escape;    /* taken with the job's error filled */
    int root_steps[2]; /* secular.c's; 0 at first */
} td_blas_caller;

/* While it is NULL, calls are passed on whole. */
extern _Thread_local td_blas_caller *td_current_blas_caller;

/* Runs tasks on the current caller's pool, perhaps none, and escapes if its job has stopped. */
void td_run_for_lapack(int64_t count, td_task *task, void *context);

#define TD_DECLARE(name, parameters)                                                               \
    void s##name##_ parameters;                                                                    \
    void d##name##_ parameters;
TD_BLAS_ROUTINES(TD_DECLARE)
TD_SECULAR_ROUTINES(TD_DECLARE)
#undef TD_DECLARE
