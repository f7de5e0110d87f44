/* QR factors, and least squares. */
#include "core/backend/cpu/linalg/orthogonal.h"

#include <math.h>
#include <string.h>

enum { MOST_REFLECTORS_IN_A_BLOCK = 64 };

static int block_size_for(td_columns a)
{
    int count = (int)td_min(a.rows, a.columns);
    return (int)td_min(count, count > 512 ? MOST_REFLECTORS_IN_A_BLOCK : count > 128 ? 32 : 16);
}

td_reflectors td_factor_qr(td_solver *self, td_columns a, int widest)
{
    int size = block_size_for(a);
    td_reflectors q = {a, td_take_columns(self, size, (int)td_min(a.rows, a.columns)),
                       td_take_columns(self, size, (int)td_max(a.columns, widest)).data};
    self->lapack->geqrt(&a.rows, &a.columns, &size, a.data, &a.step, q.blocks.data, &q.blocks.step,
                        q.work, &(int){0});
    return q;
}

/* Applies the blocks last first. One changes no column of an identity that comes before its own. */
void td_apply_q(td_solver *self, const td_reflectors *q, td_columns c, bool is_identity)
{
    int size = q->blocks.rows;
    for (int first = (q->blocks.columns - 1) / size * size; first >= 0; first -= size) {
        int count = (int)td_min(size, q->blocks.columns - first), skipped = is_identity ? first : 0;
        td_columns part = td_block_of(self, c, first, skipped, c.rows - first, c.columns - skipped);
        self->lapack->gemqrt("L", "N", &part.rows, &part.columns, &count, &count,
                             td_at(self, q->vectors, first, first), &q->vectors.step,
                             td_at(self, q->blocks, 0, first), &q->blocks.step, part.data,
                             &part.step, q->work, &(int){0}, 1, 1);
    }
}

void td_set_identity(const td_solver *self, td_columns matrix)
{
    td_clear(self, matrix);
    for (int i = 0; i < td_min(matrix.rows, matrix.columns); i++)
        td_put(self, td_at(self, matrix, i, i), 0, 1);
}

/* R's diagonal is made non-negative. */
bool td_qr(td_solver *self)
{
    int m = self->m, count = (int)td_min(m, self->n), inner = self->options.is_full ? m : count;
    td_columns a = td_take_copy(self, td_operand_of(self, 0)), q = {0};
    td_reflectors reflectors = td_factor_qr(self, a, inner);
    if (td_result_of(self, 0)) {
        q = td_take_columns(self, m, inner);
        td_set_identity(self, q);
        for (int i = 0; i < count; i++)
            td_put(self, td_at(self, q, i, i), 0,
                   td_get(self, td_at(self, a, i, i), 0) < 0 ? -1 : 1);
        td_apply_q(self, &reflectors, q, true);
        td_set_result(self, 0, q);
    }
    td_columns r = td_block_of(self, a, 0, 0, inner, self->n);
    td_clear_below_diagonal(self, r);
    td_set_result(self, 1, r);
    td_columns rows = td_transposed_result(self, 1, inner, self->n);
    for (int i = 0; i < count; i++) {
        if (td_get(self, td_at(self, rows, i, i), 0) < 0)
            td_negate(self, td_at(self, rows, i, i), self->n - i, 1);
    }
    return true;
}

/* Least squares. Any orthogonal change of the rows of [A B] leaves the solution as it was. */

/* Bands of rows that fit in a cache are each reduced to their R, on all the threads. */
typedef struct band_work {
    const td_solver *solver;
    td_matrix parts[2]; /* side by side */
    int band_rows;
    td_columns scratch; /* for each thread: a band, its blocks, and a workspace, side by side */
    td_columns stacked; /* the first n rows of each R */
} band_work;

static void band_task(void *context, int64_t number, int thread_index)
{
    const band_work *work = context;
    const td_solver *self = work->solver;
    int width = self->n + self->r, column = 0;
    td_columns band = td_block_of(self, work->scratch, 0, 3 * width * thread_index, 0, width);
    for (int i = 0; i < 2; i++) {
        td_matrix part = td_transposed(td_submatrix(work->parts[i], number * work->band_rows, 0,
                                                    (td_extent){work->band_rows, width}));
        self->cpu->kernels->move[self->dtype].copy(td_at(self, band, 0, column),
                                                   (td_steps){band.step, 1}, part.data, part.steps,
                                                   part.extent);
        column += (int)part.extent.rows;
        band.rows = (int)part.extent.columns;
    }
    td_blas_caller *caller = td_current_blas_caller;
    td_current_blas_caller = NULL;
    td_blas_enter(TD_PERMIT_TILE, NULL);
    self->lapack->geqrt(&band.rows, &width, &(int){block_size_for(band)}, band.data, &band.step,
                        td_at(self, band, 0, width), &band.step,
                        td_at(self, band, 0, 2 * (int64_t)width), &(int){0});
    td_blas_leave(TD_PERMIT_TILE);
    td_current_blas_caller = caller;

    td_columns r = td_block_of(self, work->stacked, (int)number * self->n, 0, self->n, width);
    td_clear(self, r);
    self->cpu->kernels->move[self->dtype].copy(r.data, (td_steps){r.step, 1}, band.data,
                                               (td_steps){band.step, 1},
                                               (td_extent){width, td_min(band.rows, self->n)});
    td_clear_below_diagonal(self, r);
}

/* [A B], or a shorter matrix with the same solution. */
static td_columns equations_of(td_solver *self)
{
    enum { FEWEST_ROWS_FOR_A_COLUMN = 8, WIDEST_BAND = 512 };
    int width = self->n + self->r;
    band_work work = {self, {td_operand_of(self, 0), td_operand_of(self, 1)}};
    work.band_rows = (int)td_max(TD_CACHED_BYTES / td_dtype_size(self->dtype) / width,
                                 (int64_t)FEWEST_ROWS_FOR_A_COLUMN * width);
    int bands = (int)td_ceil_div(self->m, work.band_rows);
    if (bands < 2 || width > WIDEST_BAND) {
        td_columns both = td_take_columns(self, self->m, width);
        td_copy_into(self, both, work.parts[0]);
        td_copy_into(self, td_block_of(self, both, 0, self->n, self->m, self->r), work.parts[1]);
        return both;
    }
    work.band_rows = (int)td_ceil_div(self->m, bands);
    work.scratch = td_take_columns(self, work.band_rows,
                                   3 * width * td_pool_threads_for(self->caller.pool, bands));
    work.stacked = td_take_columns(self, bands * self->n, width);
    td_run_for_lapack(bands, band_task, &work);
    return work.stacked;
}

/* The condition number is at most the geometric mean of those in the 1-norm and the ∞-norm. */
static bool surely_has_full_rank(td_solver *self, td_columns r)
{
    enum { MARGIN = 4 }; /* LAPACK's estimates may be low by about that */
    void *work = td_take_columns(self, self->n, 3).data, *estimate = TD_SCALAR(self, 0);
    int *integers = td_take(self, self->n, sizeof *integers);
    double least = fmax(MARGIN * self->options.rcond, 0x1p-100);
    self->lapack->trcon("1", "U", "N", &self->n, r.data, &r.step, estimate, work, integers,
                        &(int){0}, 1, 1, 1);
    double first = td_get(self, estimate, 0);
    if (first > least * self->n) /* the two differ by at most n² */
        return true;
    self->lapack->trcon("I", "U", "N", &self->n, r.data, &r.step, estimate, work, integers,
                        &(int){0}, 1, 1, 1);
    return first * td_get(self, estimate, 0) > least * least;
}

bool td_least_squares(td_solver *self)
{
    td_columns both = equations_of(self);
    int n = self->n, rank = n, rows = (int)td_min(both.rows, n);
    td_columns a = td_block_of(self, both, 0, 0, rows, n),
               b = td_block_of(self, both, 0, n, n, self->r);
    if (both.rows >= n) {
        td_reflectors q = td_factor_qr(self, td_block_of(self, both, 0, 0, both.rows, n), self->r);
        self->lapack->gemqrt("L", "T", &both.rows, &b.columns, &n, &q.blocks.rows, a.data, &a.step,
                             q.blocks.data, &q.blocks.step, b.data, &b.step, q.work, &(int){0}, 1,
                             1);
        td_clear_below_diagonal(self, a);
    } else { /* the solution takes B's place, and has more rows */
        b = td_take_columns(self, n, self->r);
        td_copy_into(self, b, td_operand_of(self, 1));
    }
    if (rows == n && surely_has_full_rank(self, a)) {
        td_substitute(self, "U", "N", "N", a, b);
    } else {
        int *order = td_take(self, n, sizeof *order);
        memset(order, 0, (size_t)n * sizeof *order);
        for (td_workspace work = {0}; td_needs_call(self, &work);)
            self->lapack->gelsy(&rows, &n, &b.columns, a.data, &a.step, b.data, &b.step, order,
                                TD_SCALAR(self, self->options.rcond), &rank, work.data, &work.size,
                                &(int){0});
    }
    td_set_result(self, 0, b);
    *(int64_t *)td_result_of(self, 1) = rank;
    return true;
}
