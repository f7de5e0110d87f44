/*
 * What a method of TD_ROUTINE_LINALG works with. A solver belongs to one thread, and takes one
 * matrix of the batch at a time. Nothing here returns failure: it fills the job's error and jumps
 * to the solver's `caller.escape`, and the solver owns all the memory.
 */
#pragma once

#include "core/backend/cpu/linalg/threaded_blas.h"
#include "core/backend/cpu/matrix.h"

enum { TD_MOST_SOLVER_BLOCKS = 13 };

typedef struct td_solver {
    const td_cpu *cpu;
    const td_lapack *lapack;
    const td_routine_call *call;
    td_linalg_options options;
    td_dtype dtype;
    int m, n, r;    /* as in td_linalg_method */
    int64_t number; /* of the matrix, in the batch */
    td_blas_caller caller;

    /* Private. */
    int64_t batch_count;
    td_block blocks[TD_MOST_SOLVER_BLOCKS];
    int work_sizes[TD_MOST_SOLVER_BLOCKS];
    int blocks_taken;
} td_solver;

/* Column-major, as LAPACK has them. */
typedef struct td_columns {
    void *data;
    int rows;
    int columns;
    int step;
} td_columns;

/* Returns false if the matrix fails. */
typedef bool td_solver_method(td_solver *self);

td_solver_method td_solve, td_solve_triangular, td_find_pivots, td_cholesky;
td_solver_method td_qr, td_least_squares;
td_solver_method td_svd, td_eigh, td_eig;

/* Memory, which lasts until the next matrix. It is not cleared. */

void *td_take(td_solver *self, int64_t count, size_t size);
td_columns td_take_columns(td_solver *self, int rows, int columns);

/*
 * LAPACK's workspace. Call the routine, with `data` and `size`, for as long as td_needs_call says:
 * first perhaps as a query, and then to do the work. Start with this zeroed.
 */
typedef struct td_workspace {
    void *data;
    int size;
    double answer;
} td_workspace;

bool td_needs_call(td_solver *self, td_workspace *work);

/* Operands and results. */

td_matrix td_operand_of(const td_solver *self, int input);

/* This matrix's part of an output; or NULL, if that is not wanted. */
void *td_result_of(const td_solver *self, int output);

/* A row-major result is its own transpose in column-major order. */
td_columns td_transposed_result(const td_solver *self, int output, int rows, int columns);

td_matrix td_as_matrix(const td_solver *self, td_columns columns);

/* Copies into the top left corner. */
void td_copy_into(td_solver *self, td_columns to, td_matrix from);
td_columns td_take_copy(td_solver *self, td_matrix from);
void td_set_result(td_solver *self, int output, td_columns from);

/* Elements. */

static inline void *td_at(const td_solver *self, td_columns matrix, int64_t row, int64_t column)
{
    return td_element_at(matrix.data, self->dtype, row + column * matrix.step);
}

static inline td_columns td_block_of(const td_solver *self, td_columns matrix, int row, int column,
                                     int rows, int columns)
{
    return (td_columns){td_at(self, matrix, row, column), rows, columns, matrix.step};
}

static inline double td_get(const td_solver *self, const void *elements, int64_t i)
{
    return self->dtype == TD_FLOAT32 ? ((const float *)elements)[i] : ((const double *)elements)[i];
}

static inline void td_put(const td_solver *self, void *elements, int64_t i, double value)
{
    if (self->dtype == TD_FLOAT32)
        ((float *)elements)[i] = (float)value;
    else
        ((double *)elements)[i] = value;
}

/* A number in the solver's dtype, which lasts to the end of the block. */
#define TD_SCALAR(self, value)                                                                     \
    ((self)->dtype == TD_FLOAT32 ? (void *)&(float){(float)(value)} : (void *)&(double){value})

void td_negate(const td_solver *self, void *elements, int64_t count, int64_t step);
void td_clear(const td_solver *self, td_columns matrix);
void td_clear_below_diagonal(const td_solver *self, td_columns matrix);

/* The largest square, and the widest tall block, that OpenBLAS factors by itself. */
enum { TD_WIDEST_WHOLE = 192, TD_WIDEST_PANEL = 32 };

static inline int td_half_of(int size)
{
    return (int)td_ceil_div(size / 2, TD_WIDEST_PANEL) * TD_WIDEST_PANEL;
}

/* Overwrites `b` with the solution. The flags are trsm's. */
void td_substitute(td_solver *self, const char *uplo, const char *trans, const char *diag,
                   td_columns a, td_columns b);
