/*
 * LU and Cholesky factors, and the systems that they solve.
 *
 * OpenBLAS has its own getrf and potrf, which call no BLAS routine by name, so they can be neither
 * threaded nor stopped. They are given only narrow blocks, between which the matrix is halved.
 */
#include "core/backend/cpu/linalg/solver.h"

#include <float.h>
#include <math.h>

enum { WIDEST_WHOLE = 192, WIDEST_PANEL = 32 };

static int half_of(int size)
{
    return (int)td_ceil_div(size / 2, WIDEST_PANEL) * WIDEST_PANEL;
}

static void swap_rows(td_solver *self, td_columns matrix, int first, int end, const int *pivots,
                      int direction)
{
    self->lapack->laswp(&matrix.columns, matrix.data, &matrix.step, &(int){first + 1}, &end, pivots,
                        &direction);
}

/* As getrf, for a matrix with no fewer rows than columns. */
static void factor_lu(td_solver *self, td_columns a, int *pivots)
{
    if (a.columns <= WIDEST_PANEL || a.rows <= WIDEST_WHOLE) {
        self->lapack->getrf(&a.rows, &a.columns, a.data, &a.step, pivots, &(int){0});
        return;
    }
    int half = half_of(a.columns);
    td_columns left = td_block_of(self, a, 0, 0, a.rows, half);
    td_columns right = td_block_of(self, a, 0, half, a.rows, a.columns - half);
    td_columns rest = td_block_of(self, a, half, half, a.rows - half, right.columns);
    factor_lu(self, left, pivots);
    swap_rows(self, right, 0, half, pivots, 1);
    td_substitute(self, "L", "N", "U", left, td_block_of(self, right, 0, 0, half, right.columns));
    self->lapack->gemm("N", "N", &rest.rows, &rest.columns, &half, TD_SCALAR(self, -1),
                       td_at(self, a, half, 0), &a.step, right.data, &a.step, TD_SCALAR(self, 1),
                       rest.data, &a.step);
    factor_lu(self, rest, pivots + half);
    for (int i = half; i < a.columns; i++)
        pivots[i] += half;
    swap_rows(self, left, half, a.columns, pivots, 1);
}

/* Factors the transpose, which is the operand as it lies. */
static td_columns lu_of_transpose(td_solver *self, int **pivots)
{
    td_columns lu = td_take_copy(self, td_transposed(td_operand_of(self, 0)));
    *pivots = td_take(self, self->n, sizeof **pivots);
    factor_lu(self, lu, *pivots);
    return lu;
}

/*
 * Whether a pivot is zero, or no larger than the rounding errors of the terms that cancelled to
 * leave it. Unlike a condition number, that does not depend on how rows and columns are scaled.
 */
static bool is_singular(const td_solver *self, td_columns lu)
{
    double noise = self->dtype == TD_FLOAT32 ? 2 * FLT_EPSILON : 2 * DBL_EPSILON;
    for (int k = 0; k < lu.columns; k++) {
        const void *column = td_at(self, lu, 0, k), *row = td_at(self, lu, k, 0);
        double pivot = fabs(td_get(self, column, k)), bound = 0, terms = 0;
#pragma omp simd reduction(+ : bound)
        for (int j = 0; j < k; j++) /* no element of L exceeds 1, and its rows are slow to read */
            bound += fabs(td_get(self, column, j));
        for (int j = 0; j < k && pivot <= noise * bound; j++)
            terms +=
                noise * fabs(td_get(self, row, (int64_t)j * lu.step) * td_get(self, column, j));
        if (pivot <= terms && isfinite(terms))
            return true;
    }
    return false;
}

bool td_solve(td_solver *self)
{
    int *pivots = NULL;
    td_columns lu = lu_of_transpose(self, &pivots);
    if (is_singular(self, lu))
        return false;
    td_columns x = td_take_copy(self, td_operand_of(self, 1));
    td_substitute(self, "U", "T", "N", lu, x);
    td_substitute(self, "L", "T", "U", lu, x);
    swap_rows(self, x, 0, self->n, pivots, -1);
    td_set_result(self, 0, x);
    return true;
}

bool td_find_pivots(td_solver *self)
{
    int *pivots = NULL;
    td_columns lu = lu_of_transpose(self, &pivots);
    void *factors = td_result_of(self, 0);
    for (int i = 0; i < self->n; i++) {
        double pivot = td_get(self, td_at(self, lu, i, i), 0);
        td_put(self, factors, i, pivots[i] == i + 1 ? pivot : -pivot);
    }
    return true;
}

bool td_solve_triangular(td_solver *self)
{
    td_matrix given = td_operand_of(self, 0);
    td_columns transpose = {(void *)given.data, self->n, self->n, (int)given.steps.row};
    if (!td_blas_takes_rows(&given))
        transpose = td_take_copy(self, td_transposed(given));
    td_columns x = td_take_copy(self, td_operand_of(self, 1));
    td_substitute(self, self->options.is_upper ? "L" : "U", "T",
                  self->options.has_unit_diagonal ? "U" : "N", transpose, x);
    td_set_result(self, 0, x);
    return true;
}

/* As potrf, of the lower triangle. */
static bool factor_cholesky(td_solver *self, td_columns a)
{
    int info = 0;
    if (a.rows <= WIDEST_WHOLE / 2) {
        self->lapack->potrf("L", &a.rows, a.data, &a.step, &info, 1);
        for (int i = 0; i < a.rows; i++) /* OpenBLAS lets NaN through */
            info |= isnan(td_get(self, td_at(self, a, i, i), 0));
        return info == 0;
    }
    int half = half_of(a.rows);
    td_columns below = td_block_of(self, a, half, 0, a.rows - half, half);
    td_columns rest = td_block_of(self, a, half, half, below.rows, below.rows);
    if (!factor_cholesky(self, td_block_of(self, a, 0, 0, half, half)))
        return false;
    self->lapack->trsm("R", "L", "T", "N", &below.rows, &half, TD_SCALAR(self, 1), a.data, &a.step,
                       below.data, &a.step);
    self->lapack->syrk("L", "N", &rest.rows, &half, TD_SCALAR(self, -1), below.data, &a.step,
                       TD_SCALAR(self, 1), rest.data, &a.step);
    return factor_cholesky(self, rest);
}

bool td_cholesky(td_solver *self)
{
    td_columns a = td_take_copy(self, td_operand_of(self, 0));
    if (!factor_cholesky(self, a))
        return false;
    td_set_result(self, 0, a);
    td_clear_below_diagonal(self, td_transposed_result(self, 0, self->n, self->n));
    return true;
}
