/* OpenBLAS, as a single-threaded GEMM that any number of our threads may call at once. */
#pragma once

#include "core/backend/cpu/kernels/kernels.h"

/*
 * Call before other threads start, as it sets environment variables. `threads` is the size of
 * the compute pool. `core` may be NULL.
 */
TD_MUST_CHECK td_status td_blas_load(int threads, const char *core, td_error *error);

/* A function of the library; or NULL. */
void *td_blas_symbol(const char *name);

/* A thread calls into the library only while it holds a permit; blas.c says why. */
typedef enum td_blas_permit {
    TD_PERMIT_BRIEF,  /* for microseconds, so that a thread that must not block can wait for one */
    TD_PERMIT_TILE,   /* for one tile of a product */
    TD_PERMIT_LAPACK, /* for a factorisation, whose holder may take a TD_PERMIT_TILE too */
    TD_PERMIT_KINDS
} td_blas_permit;

/* False if the job, which may be NULL, is stopped first. */
bool td_blas_enter(td_blas_permit kind, const td_job *job);
void td_blas_leave(td_blas_permit kind);

/* Whether GEMM can read the matrix in place, as row-major. */
bool td_blas_takes_rows(const td_matrix *matrix);

/*
 * out[i][j] = left row i · right row j, or += with `accumulate`. Both are float32 or both float64,
 * and each, or its transpose, must pass td_blas_takes_rows. `out_step` must fit an int.
 */
void td_blas_multiply(const td_matrix *left, const td_matrix *right, void *out, int64_t out_step,
                      bool accumulate);
