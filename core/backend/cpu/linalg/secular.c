/*
 * The roots of the secular equations of syevd and gesdd, on the compute pool.
 *
 * laed3 and lasd3 find them in a loop of calls to laed4 and lasd4, with each root's vectors in the
 * next column of a matrix. LAPACK's calls of all four come here, as threaded_blas.h explains. The
 * outer two note those matrices' steps. The first inner call then finds every root, and the rest
 * have nothing to do.
 */
#include "core/backend/cpu/linalg/threaded_blas.h"

#include <stdatomic.h>

enum { FEWEST_ROOTS = 96, ROOTS_IN_A_TASK = 16 };

/* The arguments for the first root. `sums` is NULL for laed4. */
typedef struct root_call {
    td_dtype dtype;
    const int *n;
    const void *d, *z, *rho;
    void *delta, *root, *sums;
    const int *steps; /* of `delta` and `sums` */
    atomic_int info;
} root_call;

/* `column` says where its results go. */
static void find_root(root_call *call, int number, int64_t column)
{
    const td_lapack *lapack = td_lapack_for(call->dtype);
    void *delta = td_element_at(call->delta, call->dtype, column * call->steps[0]);
    void *root = td_element_at(call->root, call->dtype, column);
    int info = 0;
    if (call->sums)
        lapack->lasd4(call->n, &number, call->d, call->z, delta, call->rho, root,
                      td_element_at(call->sums, call->dtype, column * call->steps[1]), &info);
    else
        lapack->laed4(call->n, &number, call->d, call->z, delta, call->rho, root, &info);
    if (info != 0)
        call->info = info;
}

static void roots_task(void *context, int64_t task, int thread_index)
{
    (void)thread_index;
    root_call *call = context;
    for (int64_t i = task * ROOTS_IN_A_TASK; i < td_min((task + 1) * ROOTS_IN_A_TASK, *call->n);
         i++)
        find_root(call, (int)i + 1, i);
}

/* Returns LAPACK's `info`. */
static int find_roots(root_call *call, int number)
{
    call->steps = td_current_blas_caller->root_steps;
    if (call->steps[0] == 0 || *call->n < FEWEST_ROOTS)
        find_root(call, number, 0);
    else if (number == 1)
        td_run_for_lapack(td_ceil_div(*call->n, ROOTS_IN_A_TASK), roots_task, call);
    return call->info;
}

static void note_steps(int of_delta, int of_sums)
{
    td_current_blas_caller->root_steps[0] = of_delta;
    td_current_blas_caller->root_steps[1] = of_sums;
}

#define DEFINE(prefix, dtype)                                                                      \
    void prefix##laed3_ TD_LAED3_PARAMETERS                                                        \
    {                                                                                              \
        note_steps(*ldq, 0);                                                                       \
        td_lapack_for(dtype)->laed3(k, n, n1, d, q, ldq, rho, poles, q2, indx, ctot, w, s, info);  \
        note_steps(0, 0);                                                                          \
    }                                                                                              \
    void prefix##lasd3_ TD_LASD3_PARAMETERS                                                        \
    {                                                                                              \
        note_steps(*ldu, *ldvt);                                                                   \
        td_lapack_for(dtype)->lasd3(nl, nr, sqre, k, d, q, ldq, poles, u, ldu, u2, ldu2, vt, ldvt, \
                                    vt2, ldvt2, idxc, ctot, z, info);                              \
        note_steps(0, 0);                                                                          \
    }                                                                                              \
    void prefix##laed4_ TD_LAED4_PARAMETERS                                                        \
    {                                                                                              \
        *info = find_roots(&(root_call){dtype, n, d, z, rho, delta, root}, *i);                    \
    }                                                                                              \
    void prefix##lasd4_ TD_LASD4_PARAMETERS                                                        \
    {                                                                                              \
        *info = find_roots(&(root_call){dtype, n, d, z, rho, delta, root, sums}, *i);              \
    }

DEFINE(s, TD_FLOAT32)
DEFINE(d, TD_FLOAT64)
