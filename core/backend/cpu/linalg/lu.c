/*
 * LU factors, and the systems that they solve. What is factored is the operand as it lies, which to
 * LAPACK is its transpose.
 *
 * OpenBLAS has its own getrf, which calls no BLAS routine by name, so it can be neither threaded
 * nor stopped. It is given only narrow blocks, between which the matrix is halved.
 */
#include "core/backend/cpu/linalg/solver.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct lu_factors {
    td_columns lu;
    int *pivots;

    /* If `is_scaled`, the factors are of the matrix times these powers of two. */
    bool is_scaled;
    double *row_scales, *column_scales;
} lu_factors;

static void swap_rows(td_solver *self, td_columns matrix, int first, int end, const int *pivots,
                      int direction)
{
    self->lapack->laswp(&matrix.columns, matrix.data, &matrix.step, &(int){first + 1}, &end, pivots,
                        &direction);
}

/* As getrf, for a matrix with no fewer rows than columns. */
static void factor_lu(td_solver *self, td_columns a, int *pivots)
{
    if (a.columns <= TD_WIDEST_PANEL || a.rows <= TD_WIDEST_WHOLE) {
        self->lapack->getrf(&a.rows, &a.columns, a.data, &a.step, pivots, &(int){0});
        return;
    }
    int half = td_half_of(a.columns);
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

/* Scaling. */

/* Raises each of `sizes` to its element's size. Returns the largest of those. */
#define DEFINE_MEASURE(name, type, size_of)                                                        \
    static double name(void *sizes, const void *elements, int count)                               \
    {                                                                                              \
        type *raised = sizes, largest = 0; /* NOLINT(bugprone-macro-parentheses) */                \
        _Pragma("omp simd reduction(max : largest)") for (int i = 0; i < count; i++)               \
        {                                                                                          \
            type size = size_of(((const type *)elements)[i]);                                      \
            raised[i] = size > raised[i] ? size : raised[i];                                       \
            largest = size > largest ? size : largest;                                             \
        }                                                                                          \
        return largest;                                                                            \
    }
DEFINE_MEASURE(measure_floats, float, fabsf)
DEFINE_MEASURE(measure_doubles, double, fabs)

/* The power of two that brings `size` near `goal`. */
static double scale_for(double size, double goal)
{
    if (!(size > 0 && isfinite(size) && isfinite(goal)))
        return 1;
    return ldexp(1, (int)td_min(ilogb(goal) - ilogb(size), DBL_MAX_EXP - 1));
}

/*
 * Pivoting suffers from rows in different units, and OpenBLAS's reciprocals from extreme sizes. If
 * either may be, this sets the scales that bring each column up to the largest, and returns true.
 */
static bool scale_columns(td_solver *self, const lu_factors *factors)
{
    const double widest_ratio = 16, extreme = self->dtype == TD_FLOAT32 ? 0x1p60 : 0x1p500;
    double lowest_row = INFINITY, lowest_column = INFINITY, highest = 0,
           *columns = factors->column_scales;
    void *row_sizes = memset(factors->row_scales, 0, (size_t)self->n * sizeof(double));
    for (int j = 0; j < self->n; j++) {
        columns[j] = (self->dtype == TD_FLOAT32 ? measure_floats : measure_doubles)(
            row_sizes, td_at(self, factors->lu, 0, j), self->n);
        lowest_column = fmin(lowest_column, columns[j]);
        highest = fmax(highest, columns[j]);
    }
    for (int i = 0; i < self->n; i++)
        lowest_row = fmin(lowest_row, td_get(self, row_sizes, i));
    if (highest <= widest_ratio * lowest_row && highest <= extreme && lowest_column >= 1 / extreme)
        return false;
    for (int j = 0; j < self->n; j++)
        columns[j] = scale_for(columns[j], highest);
    return true;
}

static void multiply_rows(const td_solver *self, td_columns a, const double *scales)
{
    for (int j = 0; j < a.columns; j++) {
        void *column = td_at(self, a, 0, j);
        for (int i = 0; i < a.rows; i++)
            td_put(self, column, i, td_get(self, column, i) * scales[i]);
    }
}

/* Brings the largest element of each row near 1, once the columns' units do not count. */
static void scale_rows(const td_solver *self, const lu_factors *factors)
{
    double *rows = memset(factors->row_scales, 0, (size_t)self->n * sizeof *rows);
    for (int j = 0; j < self->n; j++) {
        void *column = td_at(self, factors->lu, 0, j);
        for (int i = 0; i < self->n; i++) {
            double scaled = td_get(self, column, i) * factors->column_scales[j];
            td_put(self, column, i, scaled);
            rows[i] = fabs(scaled) > rows[i] ? fabs(scaled) : rows[i];
        }
    }
    for (int i = 0; i < self->n; i++)
        rows[i] = scale_for(rows[i], 1);
    multiply_rows(self, factors->lu, rows);
}

static lu_factors factor_operand(td_solver *self)
{
    lu_factors factors = {td_take_copy(self, td_transposed(td_operand_of(self, 0)))};
    factors.pivots = td_take(self, self->n, sizeof(int));
    factors.row_scales = td_take(self, self->n, sizeof(double));
    factors.column_scales = td_take(self, self->n, sizeof(double));
    factors.is_scaled = scale_columns(self, &factors);
    if (factors.is_scaled)
        scale_rows(self, &factors);
    factor_lu(self, factors.lu, factors.pivots);
    return factors;
}

/* Overwrites the right-hand sides with the solutions. */
static void solve_with(td_solver *self, const lu_factors *factors, td_columns x)
{
    if (factors->is_scaled)
        multiply_rows(self, x, factors->column_scales);
    td_substitute(self, "U", "T", "N", factors->lu, x);
    td_substitute(self, "L", "T", "U", factors->lu, x);
    swap_rows(self, x, 0, self->n, factors->pivots, -1);
    if (factors->is_scaled)
        multiply_rows(self, x, factors->row_scales);
}

/* Singularity. */

/* The least ratio of a pivot to the sizes above it, which are what cancelled to leave it. */
static double weakest_pivot(const td_solver *self, td_columns lu)
{
    double weakest = 1;
    for (int k = 0; k < lu.columns; k++) {
        const void *column = td_at(self, lu, 0, k);
        double pivot = fabs(td_get(self, column, k)), above = 0;
#pragma omp simd reduction(+ : above)
        for (int j = 0; j < k; j++)
            above += fabs(td_get(self, column, j));
        weakest = pivot == 0 ? 0 : isfinite(above) ? fmin(weakest, pivot / above) : weakest;
    }
    return weakest;
}

/* In the units of the factors. */
static double size_of_solution(const td_solver *self, const lu_factors *factors, const void *x)
{
    double size = 0;
    for (int i = 0; i < self->n; i++)
        size += fabs(td_get(self, x, i)) / (factors->is_scaled ? factors->row_scales[i] : 1);
    return size;
}

/*
 * Solves a trial system, and finds the solution's error from its residual in higher precision. If
 * the matrix is singular, that error is as large as the solution.
 */
static bool solves_wrongly(td_solver *self, const lu_factors *factors, td_columns trial)
{
    td_matrix a = td_operand_of(self, 0);
    void *x = td_at(self, trial, 0, 0), *error = td_at(self, trial, 0, 1);
    for (int i = 0; i < self->n; i++) {
        double side =
            (1 + sin(i * (i + 1.0))) / (factors->is_scaled ? factors->column_scales[i] : 1);
        td_put(self, x, i, side);
        td_put(self, error, i, side);
    }
    solve_with(self, factors, td_block_of(self, trial, 0, 0, self->n, 1));
    for (int i = 0; i < self->n; i++) {
        const void *row = td_element_at(a.data, a.dtype, i * a.steps.row);
        long double residual = td_get(self, error, i);
        for (int j = 0; j < self->n; j++)
            residual -= (long double)td_get(self, row, j * a.steps.column) * td_get(self, x, j);
        td_put(self, error, i, (double)residual);
    }
    solve_with(self, factors, td_block_of(self, trial, 0, 1, self->n, 1));
    return size_of_solution(self, factors, error) > size_of_solution(self, factors, x) / 4;
}

/* The trial is slow, so it is made only if some pivot may be no more than rounding error. */
static bool is_singular(td_solver *self, const lu_factors *factors)
{
    td_columns trial = td_take_columns(self, self->n, 2);
    double weakest = weakest_pivot(self, factors->lu);
    return weakest == 0 || (weakest < (self->dtype == TD_FLOAT32 ? 0x1p-11 : 0x1p-30) &&
                            solves_wrongly(self, factors, trial));
}

bool td_solve(td_solver *self)
{
    lu_factors factors = factor_operand(self);
    if (is_singular(self, &factors))
        return false;
    td_columns x = td_take_copy(self, td_operand_of(self, 1));
    solve_with(self, &factors, x);
    td_set_result(self, 0, x);
    return true;
}

bool td_find_pivots(td_solver *self)
{
    lu_factors factors = factor_operand(self);
    void *result = td_result_of(self, 0);
    for (int i = 0; i < self->n; i++) {
        int row = factors.pivots[i] - 1;
        double pivot = td_get(self, td_at(self, factors.lu, i, i), 0);
        if (factors.is_scaled) { /* the scales are swapped as their rows were */
            pivot = ldexp(pivot, -ilogb(factors.column_scales[i]) - ilogb(factors.row_scales[row]));
            factors.row_scales[row] = factors.row_scales[i];
        }
        td_put(self, result, i, row == i ? pivot : -pivot);
    }
    return true;
}
