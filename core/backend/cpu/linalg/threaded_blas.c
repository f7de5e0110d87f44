#include "core/backend/cpu/linalg/threaded_blas.h"

#include <ctype.h>

enum {
    LEAST_PIECE_WORK = 1 << 20, /* in multiplications of a product of matrices */
    MOST_PIECE_WORK = 1 << 30,
    READING_WORK = 12, /* of an element that is used only once */
    WIDE_ENOUGH = 384, /* for a piece to repay packing the operand that all pieces share */
    NARROWEST = 16,
    SHORTEST_CHECKED_SWAP = 512, /* geev's search for a permutation makes no other call */
};

_Thread_local td_blas_caller *td_current_blas_caller;

void td_run_for_lapack(int64_t count, td_task *task, void *context)
{
    td_blas_caller *caller = td_current_blas_caller;
    td_status status = count > 0 ? td_pool_run(caller->pool, caller->job, count, task, context)
                                 : td_job_check(caller->job);
    if (status != TD_OK)
        longjmp(caller->escape, (int)status);
}

/* The arguments of any of the routines, under BLAS's names. A vector's step is its `ld`. */
typedef struct blas_call blas_call;
struct blas_call {
    void (*run)(const blas_call *call, int first, int count); /* a piece of `length` */
    td_dtype dtype;
    const char *flags[4];
    int m, n, k;
    const void *alpha, *beta;
    const void *a, *b;
    void *c;
    int lda, ldb, ldc;
    bool solves; /* trsm, and not trmm */
    const int *pivots;
    int pivot_step, first_row, last_row;
    int length;
    int piece;
};

static bool is(const char *flag, char value)
{
    return toupper(*flag) == value;
}

static void *at(const blas_call *call, const void *matrix, int ld, int64_t row, int64_t column)
{
    return td_element_at(matrix, call->dtype, row + column * ld);
}

/* Where a row of a matrix starts, or of its transpose if the flag asks for that. */
static void *row_of(const blas_call *call, const void *matrix, int ld, const char *trans, int row)
{
    return is(trans, 'N') ? at(call, matrix, ld, row, 0) : at(call, matrix, ld, 0, row);
}

static const void *one_of(td_dtype dtype)
{
    static const float narrow = 1;
    static const double wide = 1;
    return dtype == TD_FLOAT32 ? (const void *)&narrow : &wide;
}

static void piece_task(void *context, int64_t number, int thread_index)
{
    (void)thread_index;
    const blas_call *call = context;
    int first = (int)number * call->piece;
    td_blas_enter(TD_PERMIT_TILE, NULL);
    call->run(call, first, (int)td_min(call->piece, call->length - first));
    td_blas_leave(TD_PERMIT_TILE);
}

/* Cuts `length` into a power of two of pieces: at least `fewest`, if there is work enough. */
static void run_in_pieces(blas_call *call, int length, double work, int fewest)
{
    td_blas_caller *caller = td_current_blas_caller;
    int pieces = 1;
    while (
        caller && work / pieces >= 2 * LEAST_PIECE_WORK && length / pieces >= 2 * NARROWEST &&
        (pieces < fewest || length / pieces >= 2 * WIDE_ENOUGH || work / pieces > MOST_PIECE_WORK))
        pieces *= 2;
    call->length = length;
    call->piece = (int)td_ceil_div(td_ceil_div(length, pieces), NARROWEST) * NARROWEST;
    if (pieces > 1) {
        td_run_for_lapack(td_ceil_div(length, call->piece), piece_task, call);
        return;
    }
    call->run(call, 0, length);
    if (caller && work >= LEAST_PIECE_WORK / 16.0)
        td_run_for_lapack(0, NULL, NULL);
}

/* Products of matrices. */

static void gemm_rows(const blas_call *call, int first, int count)
{
    td_lapack_for(call->dtype)
        ->gemm(call->flags[0], call->flags[1], &count, &call->n, &call->k, call->alpha,
               row_of(call, call->a, call->lda, call->flags[0], first), &call->lda, call->b,
               &call->ldb, call->beta, at(call, call->c, call->ldc, first, 0), &call->ldc);
}

static void gemm_columns(const blas_call *call, int first, int count)
{
    const void *b = row_of(call, call->b, call->ldb, is(call->flags[1], 'N') ? "T" : "N", first);
    td_lapack_for(call->dtype)
        ->gemm(call->flags[0], call->flags[1], &call->m, &count, &call->k, call->alpha, call->a,
               &call->lda, b, &call->ldb, call->beta, at(call, call->c, call->ldc, 0, first),
               &call->ldc);
}

static void gemm(blas_call call)
{
    call.run = call.m > call.n ? gemm_rows : gemm_columns;
    double area = (double)call.m * call.n;
    run_in_pieces(&call, (int)td_max(call.m, call.n),
                  area * call.k + 4 * (area + ((double)call.m + call.n) * call.k), 2);
}

/* Some columns of the triangle: a smaller one on the diagonal, and a block above or below it. */
static void rank_update_columns(const blas_call *call, int first, int count)
{
    const td_lapack *blas = td_lapack_for(call->dtype);
    const char *uplo = call->flags[0], *trans = call->flags[1];
    const void *factors[] = {call->a, call->b ? call->b : call->a}, *own[2];
    int lds[] = {call->lda, call->b ? call->ldb : call->lda};
    for (int i = 0; i < 2; i++)
        own[i] = row_of(call, factors[i], lds[i], trans, first);
    void *corner = at(call, call->c, call->ldc, first, first);
    if (call->b)
        blas->syr2k(uplo, trans, &count, &call->k, call->alpha, own[0], &lds[0], own[1], &lds[1],
                    call->beta, corner, &call->ldc);
    else
        blas->syrk(uplo, trans, &count, &call->k, call->alpha, own[0], &lds[0], call->beta, corner,
                   &call->ldc);

    int top = is(uplo, 'U') ? 0 : first + count, rows = is(uplo, 'U') ? first : call->n - top;
    for (int i = 0; rows > 0 && i < (call->b ? 2 : 1); i++)
        blas->gemm(trans, is(trans, 'N') ? "T" : "N", &rows, &count, &call->k, call->alpha,
                   row_of(call, factors[i], lds[i], trans, top), &lds[i], own[1 - i], &lds[1 - i],
                   i == 0 ? call->beta : one_of(call->dtype),
                   at(call, call->c, call->ldc, top, first), &call->ldc);
}

/* The pieces of a triangle are unequal, so there are more of them. */
static void rank_update(blas_call call)
{
    call.run = rank_update_columns;
    run_in_pieces(&call, call.n, (double)call.n * call.n * call.k / (call.b ? 1 : 2), 8);
}

static void triangular_piece(const blas_call *call, int first, int count)
{
    const td_lapack *blas = td_lapack_for(call->dtype);
    bool is_left = is(call->flags[0], 'L');
    (call->solves ? blas->trsm : blas->trmm)(
        call->flags[0], call->flags[1], call->flags[2], call->flags[3], is_left ? &call->m : &count,
        is_left ? &count : &call->n, call->alpha, call->a, &call->lda,
        row_of(call, call->c, call->ldc, is_left ? "T" : "N", first), &call->ldc);
}

static void triangular(blas_call call)
{
    bool is_left = is(call.flags[0], 'L');
    call.run = triangular_piece;
    run_in_pieces(&call, is_left ? call.n : call.m,
                  (double)call.m * call.n * (8 + (is_left ? call.m : call.n)), 2);
}

static void swap_columns(const blas_call *call, int first, int count)
{
    td_lapack_for(call->dtype)
        ->laswp(&count, at(call, call->c, call->ldc, 0, first), &call->ldc, &call->first_row,
                &call->last_row, call->pivots, &call->pivot_step);
}

static void laswp(blas_call call)
{
    call.run = swap_columns;
    run_in_pieces(&call, call.n, 4.0 * READING_WORK * call.n * (call.last_row - call.first_row), 2);
}

/* Products with vectors. */

static void gemv_piece(const blas_call *call, int first, int count)
{
    bool is_plain = is(call->flags[0], 'N');
    td_lapack_for(call->dtype)
        ->gemv(call->flags[0], is_plain ? &count : &call->m, is_plain ? &call->n : &count,
               call->alpha, row_of(call, call->a, call->lda, call->flags[0], first), &call->lda,
               call->b, &call->ldb, call->beta, at(call, call->c, call->ldc, 0, first), &call->ldc);
}

static void gemv(blas_call call)
{
    call.run = gemv_piece;
    double work = call.ldc > 0 ? (double)READING_WORK * call.m * call.n : 0;
    run_in_pieces(&call, is(call.flags[0], 'N') ? call.m : call.n, work, 2);
}

/* Some rows of the result: from a block on the diagonal, and those before and after it. */
static void symv_rows(const blas_call *call, int first, int count)
{
    const td_lapack *blas = td_lapack_for(call->dtype);
    void *y = at(call, call->c, call->ldc, 0, first);
    blas->symv(call->flags[0], &count, call->alpha, at(call, call->a, call->lda, first, first),
               &call->lda, at(call, call->b, call->ldb, 0, first), &call->ldb, call->beta, y,
               &call->ldc);
    for (int is_after = 0; is_after <= 1; is_after++) {
        int start = is_after ? first + count : 0, width = is_after ? call->n - start : first;
        bool is_stored = is(call->flags[0], 'U') == is_after;
        if (width > 0)
            blas->gemv(
                is_stored ? "N" : "T", is_stored ? &count : &width, is_stored ? &width : &count,
                call->alpha,
                at(call, call->a, call->lda, is_stored ? first : start, is_stored ? start : first),
                &call->lda, at(call, call->b, call->ldb, 0, start), &call->ldb, one_of(call->dtype),
                y, &call->ldc);
    }
}

static void symv(blas_call call)
{
    call.run = symv_rows;
    double work = call.ldb > 0 && call.ldc > 0 ? (double)READING_WORK * call.n * call.n / 2 : 0;
    run_in_pieces(&call, call.n, work, 2);
}

/* The entry points. */

#define DEFINE_TRIANGULAR(symbol, dtype, is_trsm)                                                  \
    void symbol TD_TRIANGULAR_PARAMETERS                                                           \
    {                                                                                              \
        triangular((blas_call){NULL,                                                               \
                               dtype,                                                              \
                               {side, uplo, trans, diag},                                          \
                               *m,                                                                 \
                               *n,                                                                 \
                               .alpha = alpha,                                                     \
                               .a = a,                                                             \
                               .c = b,                                                             \
                               .lda = *lda,                                                        \
                               .ldc = *ldb,                                                        \
                               .solves = (is_trsm)});                                              \
    }

#define DEFINE(prefix, dtype)                                                                      \
    void prefix##gemm_(const char *transa, const char *transb, const int *m, const int *n,         \
                       const int *k, const void *alpha, TD_INPUT_MATRIX(a), TD_INPUT_MATRIX(b),    \
                       const void *beta, TD_MATRIX(c))                                             \
    {                                                                                              \
        gemm((blas_call){                                                                          \
            NULL, dtype, {transa, transb}, *m, *n, *k, alpha, beta, a, b, c, *lda, *ldb, *ldc});   \
    }                                                                                              \
    void prefix##gemv_(const char *trans, const int *m, const int *n, const void *alpha,           \
                       TD_INPUT_MATRIX(a), const void *x, const int *incx, const void *beta,       \
                       void *y, const int *incy)                                                   \
    {                                                                                              \
        gemv((blas_call){                                                                          \
            NULL, dtype, {trans}, *m, *n, 0, alpha, beta, a, x, y, *lda, *incx, *incy});           \
    }                                                                                              \
    void prefix##symv_(const char *uplo, const int *n, const void *alpha, TD_INPUT_MATRIX(a),      \
                       const void *x, const int *incx, const void *beta, void *y, const int *incy) \
    {                                                                                              \
        symv((blas_call){                                                                          \
            NULL, dtype, {uplo}, *n, *n, 0, alpha, beta, a, x, y, *lda, *incx, *incy});            \
    }                                                                                              \
    void prefix##syrk_(const char *uplo, const char *trans, const int *n, const int *k,            \
                       const void *alpha, TD_INPUT_MATRIX(a), const void *beta, TD_MATRIX(c))      \
    {                                                                                              \
        rank_update((blas_call){                                                                   \
            NULL, dtype, {uplo, trans}, *n, *n, *k, alpha, beta, a, NULL, c, *lda, 0, *ldc});      \
    }                                                                                              \
    void prefix##syr2k_(const char *uplo, const char *trans, const int *n, const int *k,           \
                        const void *alpha, TD_INPUT_MATRIX(a), TD_INPUT_MATRIX(b),                 \
                        const void *beta, TD_MATRIX(c))                                            \
    {                                                                                              \
        rank_update((blas_call){                                                                   \
            NULL, dtype, {uplo, trans}, *n, *n, *k, alpha, beta, a, b, c, *lda, *ldb, *ldc});      \
    }                                                                                              \
    DEFINE_TRIANGULAR(prefix##trmm_, dtype, false)                                                 \
    DEFINE_TRIANGULAR(prefix##trsm_, dtype, true)                                                  \
    void prefix##swap_(const int *n, void *x, const int *incx, void *y, const int *incy)           \
    {                                                                                              \
        td_lapack_for(dtype)->swap(n, x, incx, y, incy);                                           \
        if (td_current_blas_caller && *n >= SHORTEST_CHECKED_SWAP)                                 \
            td_run_for_lapack(0, NULL, NULL);                                                      \
    }                                                                                              \
    void prefix##laswp_(const int *n, TD_MATRIX(a), const int *k1, const int *k2, const int *ipiv, \
                        const int *incx)                                                           \
    {                                                                                              \
        laswp((blas_call){NULL, dtype, .n = *n, .c = a, .ldc = *lda, .pivots = ipiv, *incx, *k1,   \
                          *k2});                                                                   \
    }

DEFINE(s, TD_FLOAT32)
DEFINE(d, TD_FLOAT64)
