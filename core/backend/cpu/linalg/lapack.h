/*
 * The Fortran routines of OpenBLAS, for float32 and float64. Matrices are column-major, every
 * argument is a pointer, and the length of each string follows the last of them.
 */
#pragma once

#include "core/backend/cpu/engines.h"

#define TD_WORK void *work, const int *lwork
#define TD_MATRIX(name) void *name, const int *ld##name
#define TD_INPUT_MATRIX(name) const void *name, const int *ld##name

/* X(name, parameters) */
#define TD_BLAS_ROUTINES(X)                                                                        \
    X(gemm,                                                                                        \
      (const char *transa, const char *transb, const int *m, const int *n, const int *k,           \
       const void *alpha, TD_INPUT_MATRIX(a), TD_INPUT_MATRIX(b), const void *beta, TD_MATRIX(c))) \
    X(gemv, (const char *trans, const int *m, const int *n, const void *alpha, TD_INPUT_MATRIX(a), \
             const void *x, const int *incx, const void *beta, void *y, const int *incy))          \
    X(symv, (const char *uplo, const int *n, const void *alpha, TD_INPUT_MATRIX(a), const void *x, \
             const int *incx, const void *beta, void *y, const int *incy))                         \
    X(syrk, (const char *uplo, const char *trans, const int *n, const int *k, const void *alpha,   \
             TD_INPUT_MATRIX(a), const void *beta, TD_MATRIX(c)))                                  \
    X(syr2k, (const char *uplo, const char *trans, const int *n, const int *k, const void *alpha,  \
              TD_INPUT_MATRIX(a), TD_INPUT_MATRIX(b), const void *beta, TD_MATRIX(c)))             \
    X(trmm, TD_TRIANGULAR_PARAMETERS)                                                              \
    X(trsm, TD_TRIANGULAR_PARAMETERS)                                                              \
    X(swap, (const int *n, void *x, const int *incx, void *y, const int *incy))                    \
    X(laswp, (const int *n, TD_MATRIX(a), const int *k1, const int *k2, const int *ipiv,           \
              const int *incx))

#define TD_TRIANGULAR_PARAMETERS                                                                   \
    (const char *side, const char *uplo, const char *trans, const char *diag, const int *m,        \
     const int *n, const void *alpha, TD_INPUT_MATRIX(a), TD_MATRIX(b))

/* The steps of divide and conquer that secular.c stands in for. */
#define TD_SECULAR_ROUTINES(X)                                                                     \
    X(laed3, TD_LAED3_PARAMETERS)                                                                  \
    X(laed4, TD_LAED4_PARAMETERS) X(lasd3, TD_LASD3_PARAMETERS) X(lasd4, TD_LASD4_PARAMETERS)

#define TD_LAED3_PARAMETERS                                                                        \
    (const int *k, const int *n, const int *n1, void *d, TD_MATRIX(q), const void *rho,            \
     void *poles, const void *q2, const int *indx, const int *ctot, void *w, void *s, int *info)
#define TD_LAED4_PARAMETERS                                                                        \
    (const int *n, const int *i, const void *d, const void *z, void *delta, const void *rho,       \
     void *root, int *info)
#define TD_LASD3_PARAMETERS                                                                        \
    (const int *nl, const int *nr, const int *sqre, const int *k, void *d, TD_MATRIX(q),           \
     void *poles, TD_MATRIX(u), TD_MATRIX(u2), TD_MATRIX(vt), TD_MATRIX(vt2), const int *idxc,     \
     const int *ctot, void *z, int *info)
#define TD_LASD4_PARAMETERS                                                                        \
    (const int *n, const int *i, const void *d, const void *z, void *delta, const void *rho,       \
     void *root, void *sums, int *info)

#define TD_LAPACK_ROUTINES(X)                                                                      \
    X(trsv, (const char *uplo, const char *trans, const char *diag, const int *n,                  \
             TD_INPUT_MATRIX(a), void *x, const int *incx))                                        \
    X(getrf, (const int *m, const int *n, TD_MATRIX(a), int *ipiv, int *info))                     \
    X(potrf, (const char *uplo, const int *n, TD_MATRIX(a), int *info, size_t))                    \
    X(trcon,                                                                                       \
      (const char *norm, const char *uplo, const char *diag, const int *n, TD_INPUT_MATRIX(a),     \
       void *rcond, void *work, int *iwork, int *info, size_t, size_t, size_t))                    \
    X(geqrt, (const int *m, const int *n, const int *nb, TD_MATRIX(a), TD_MATRIX(t), void *work,   \
              int *info))                                                                          \
    X(gemqrt, (const char *side, const char *trans, const int *m, const int *n, const int *k,      \
               const int *nb, TD_INPUT_MATRIX(v), TD_INPUT_MATRIX(t), TD_MATRIX(c), void *work,    \
               int *info, size_t, size_t))                                                         \
    X(gelsy, (const int *m, const int *n, const int *nrhs, TD_MATRIX(a), TD_MATRIX(b), int *jpvt,  \
              const void *rcond, int *rank, TD_WORK, int *info))                                   \
    X(gesdd, (const char *jobz, const int *m, const int *n, TD_MATRIX(a), void *s, TD_MATRIX(u),   \
              TD_MATRIX(vt), TD_WORK, int *iwork, int *info, size_t))                              \
    X(syevd, (const char *jobz, const char *uplo, const int *n, TD_MATRIX(a), void *w, TD_WORK,    \
              int *iwork, const int *liwork, int *info, size_t, size_t))                           \
    X(geev, (const char *jobvl, const char *jobvr, const int *n, TD_MATRIX(a), void *wr, void *wi, \
             TD_MATRIX(vl), TD_MATRIX(vr), TD_WORK, int *info, size_t, size_t))

typedef struct td_lapack {
#define TD_POINTER(name, parameters)                                                               \
    void(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    TD_BLAS_ROUTINES(TD_POINTER)
    TD_SECULAR_ROUTINES(TD_POINTER)
    TD_LAPACK_ROUTINES(TD_POINTER)
#undef TD_POINTER
} td_lapack;

/* Call once, after td_blas_load. */
TD_MUST_CHECK td_status td_lapack_load(td_error *error);

/* The library's own routines. */
const td_lapack *td_lapack_for(td_dtype dtype);

/* The same, but with the BLAS routines of threaded_blas.c. */
const td_lapack *td_threaded_lapack_for(td_dtype dtype);
