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
    jmp_buf escape; /* taken with the job's error filled */
} td_blas_caller;

/* For the calling thread. With NULL, calls are passed on whole. Returns the caller it replaces. */
td_blas_caller *td_set_blas_caller(td_blas_caller *caller);

#define TD_DECLARE(name, parameters)                                                               \
    void s##name##_ parameters;                                                                    \
    void d##name##_ parameters;
TD_BLAS_ROUTINES(TD_DECLARE)
#undef TD_DECLARE
