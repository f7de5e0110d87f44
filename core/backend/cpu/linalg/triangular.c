/* Triangular systems, and Cholesky's factor, which is found in halves for the reason in lu.c. */
#include "core/backend/cpu/linalg/solver.h"

#include <math.h>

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
    if (a.rows <= TD_WIDEST_WHOLE / 2) {
        self->lapack->potrf("L", &a.rows, a.data, &a.step, &info, 1);
        for (int i = 0; i < a.rows; i++) /* OpenBLAS lets NaN through */
            info |= isnan(td_get(self, td_at(self, a, i, i), 0));
        return info == 0;
    }
    int half = td_half_of(a.rows);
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
