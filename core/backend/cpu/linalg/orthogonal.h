/* A QR factorisation, with Q kept as blocks of Householder reflectors. */
#pragma once

#include "core/backend/cpu/linalg/solver.h"

typedef struct td_reflectors {
    td_columns vectors; /* below the diagonal; R is the rest */
    td_columns blocks;  /* geqrt's T */
    void *work;
} td_reflectors;

/* In place. Q can then be applied to up to `widest` columns. */
td_reflectors td_factor_qr(td_solver *self, td_columns a, int widest);

/* Multiplies by Q from the left. `is_identity` says that `c` is zero off its diagonal. */
void td_apply_q(td_solver *self, const td_reflectors *q, td_columns c, bool is_identity);

void td_set_identity(const td_solver *self, td_columns matrix);
