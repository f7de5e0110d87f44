/*
 * OpenBLAS reads its settings as it loads, and by default then starts threads that spin and ignore
 * cgroups. So it is loaded here, after they are set, and not by the dynamic linker.
 *
 * Each call takes one of a fixed number of work buffers, and OpenBLAS crashes some time after they
 * run out. So callers first take a permit, of which there are fewer. That also bounds the memory
 * that the buffers touch. Each kind of work has permits of its own, so that brief work never
 * waits for long work.
 */
#include "core/backend/cpu/blas.h"

#include "core/base/checked.h"

#include <cblas.h>
#include <dlfcn.h>
#include <limits.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LIBRARY "libopenblas.so.0"

enum { BRIEF_PERMITS = 16, LARGEST_SMALL_PRODUCT = 1 << 21 /* multiplications */ };

/* Global, as the library's buffers are. */
static struct {
    __typeof__(&cblas_sgemm) sgemm;
    __typeof__(&cblas_dgemm) dgemm;
    void *library;
    sem_t permits[TD_PERMIT_KINDS];
} blas;

void *td_blas_symbol(const char *name)
{
    return dlsym(blas.library, name);
}

bool td_blas_enter(td_blas_permit kind, const td_job *job)
{
    enum { NS_BETWEEN_CHECKS = 10000000 };
    bool is_taken = sem_trywait(&blas.permits[kind]) == 0;
    while (!is_taken && !(job && td_job_should_stop(job))) {
        int64_t until_ns = td_now_ns() + NS_BETWEEN_CHECKS;
        struct timespec until = {until_ns / TD_SECOND_NS, until_ns % TD_SECOND_NS};
        is_taken = sem_clockwait(&blas.permits[kind], CLOCK_MONOTONIC, &until) == 0;
    }
    return is_taken;
}

void td_blas_leave(td_blas_permit kind)
{
    sem_post(&blas.permits[kind]);
}

bool td_blas_takes_rows(const td_matrix *matrix)
{
    return matrix->steps.column == 1 && matrix->steps.row >= matrix->extent.columns &&
           matrix->steps.row <= INT_MAX;
}

void td_blas_multiply(const td_matrix *left, const td_matrix *right, void *out, int64_t out_step,
                      bool accumulate)
{
    bool left_by_rows = td_blas_takes_rows(left);
    bool right_by_rows = td_blas_takes_rows(right);
    CBLAS_TRANSPOSE left_form = left_by_rows ? CblasNoTrans : CblasTrans;
    CBLAS_TRANSPOSE right_form = right_by_rows ? CblasTrans : CblasNoTrans;
    int left_step = (int)(left_by_rows ? left->steps.row : left->steps.column);
    int right_step = (int)(right_by_rows ? right->steps.row : right->steps.column);
    int m = (int)left->extent.rows;
    int n = (int)right->extent.rows;
    int k = (int)left->extent.columns;

    bool is_small = (int64_t)m * n * k <= LARGEST_SMALL_PRODUCT;
    td_blas_permit permit = is_small ? TD_PERMIT_BRIEF : TD_PERMIT_TILE;
    td_blas_enter(permit, NULL);
    if (left->dtype == TD_FLOAT32)
        blas.sgemm(CblasRowMajor, left_form, right_form, m, n, k, 1, left->data, left_step,
                   right->data, right_step, accumulate, out, (int)out_step);
    else
        blas.dgemm(CblasRowMajor, left_form, right_form, m, n, k, 1, left->data, left_step,
                   right->data, right_step, accumulate, out, (int)out_step);
    td_blas_leave(permit);
}

/* A build has two buffers for each thread that it was made for, and never fewer than 50. */
static int64_t buffer_count(const char *configuration)
{
    const char *setting = strstr(configuration, "MAX_THREADS=");
    return td_max(setting ? 2 * strtol(setting + strlen("MAX_THREADS="), NULL, 10) : 0, 50);
}

/* Old builds miscompute on some newer processors. Small integers make the right answer exact. */
static bool passes_self_test(void)
{
    enum { SIDE = 37 };
    float narrow[2][SIDE][SIDE];
    double wide[2][SIDE][SIDE];
    for (int i = 0; i < SIDE; i++) {
        for (int k = 0; k < SIDE; k++)
            wide[0][i][k] = narrow[0][i][k] = (float)((i * 7 + k * k) % 11 - 5);
    }
    td_matrix floats = {narrow[0], TD_FLOAT32, {SIDE, SIDE}, {SIDE, 1}};
    td_matrix doubles = {wide[0], TD_FLOAT64, {SIDE, SIDE}, {SIDE, 1}};
    td_blas_multiply(&floats, &floats, narrow[1], SIDE, false);
    td_blas_multiply(&doubles, &doubles, wide[1], SIDE, false);

    bool right = true;
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            double expected = 0;
            for (int k = 0; k < SIDE; k++)
                expected += wide[0][i][k] * wide[0][j][k];
            right &= narrow[1][i][j] == expected && wide[1][i][j] == expected;
        }
    }
    return right;
}

td_status td_blas_load(int threads, const char *core, td_error *error)
{
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    if (core) /* otherwise OpenBLAS mistakes a processor newer than itself for a very old one */
        setenv("OPENBLAS_CORETYPE", core, false);
    void *library = blas.library = dlopen(LIBRARY, RTLD_NOW);
    if (!library)
        return td_fail(error, TD_DEVICE_FAILED, "cannot load OpenBLAS: %s", dlerror());

    int (*threading)(void) = (int (*)(void))dlsym(library, "openblas_get_parallel");
    char *(*configuration)(void) = (char *(*)(void))dlsym(library, "openblas_get_config");
    blas.sgemm = (__typeof__(blas.sgemm))dlsym(library, "cblas_sgemm");
    blas.dgemm = (__typeof__(blas.dgemm))dlsym(library, "cblas_dgemm");
    if (!threading || !configuration || !blas.sgemm || !blas.dgemm ||
        threading() != OPENBLAS_THREAD)
        return td_fail(error, TD_DEVICE_FAILED,
                       LIBRARY
                       " is not the pthread build of OpenBLAS, the only one that is safe to "
                       "call from several threads; install libopenblas0-pthread");

    /* Twice the threads, so that a caller that is descheduled leaves no processor idle. */
    int64_t spare_buffers = buffer_count(configuration()) - BRIEF_PERMITS;
    int64_t for_tiles = td_min(2 * (int64_t)threads, spare_buffers / 2);
    sem_init(&blas.permits[TD_PERMIT_BRIEF], false, BRIEF_PERMITS);
    sem_init(&blas.permits[TD_PERMIT_TILE], false, (unsigned)for_tiles);
    sem_init(&blas.permits[TD_PERMIT_LAPACK], false, (unsigned)(spare_buffers - for_tiles));
    if (!passes_self_test())
        return td_fail(error, TD_DEVICE_FAILED,
                       "OpenBLAS computes wrong products on this processor; upgrade it, or set "
                       "OPENBLAS_CORETYPE");
    return TD_OK;
}
