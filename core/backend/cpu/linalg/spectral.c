/* Singular values and eigenvalues, with their vectors. */
#include "core/backend/cpu/linalg/orthogonal.h"

#include <math.h>

/* The first element that is about the largest, so that rounding errors do not decide a tie. */
static int64_t leading_place(const td_solver *self, const void *real, const void *imaginary,
                             int count, int64_t step)
{
    double largest = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < count * step; i += step) {
            double x = td_get(self, real, i), y = imaginary ? td_get(self, imaginary, i) : 0;
            double square = x * x + y * y;
            if (pass == 1 && square >= TD_ABOUT_THE_LARGEST * largest)
                return i;
            largest = square > largest ? square : largest;
        }
    }
    return 0;
}

/* Makes a vector's leading element positive. Returns whether that negated it. */
static bool fix_sign(const td_solver *self, void *vector, int count, int64_t step)
{
    bool is_negative = td_get(self, vector, leading_place(self, vector, NULL, count, step)) < 0;
    if (is_negative)
        td_negate(self, vector, count, step);
    return is_negative;
}

/* Singular values. */

/* For no fewer rows than columns. `u` has as many columns as are wanted, or no data. */
static bool decompose(td_solver *self, td_columns a, td_columns u, td_columns vt)
{
    const char *job = !u.data ? "N" : u.columns > a.columns ? "A" : "S";
    int *integers = td_take(self, 8 * (int64_t)a.columns, sizeof *integers), info = 0;
    for (td_workspace work = {0}; td_needs_call(self, &work);)
        self->lapack->gesdd(job, &a.rows, &a.columns, a.data, &a.step, td_result_of(self, 1),
                            u.data, &u.step, vt.data, &vt.step, work.data, &work.size, integers,
                            &info, 1);
    return info == 0;
}

/* gesdd would start from a QR factorisation too, but from a slower one. */
static bool decompose_tall(td_solver *self, td_columns a, td_columns u, td_columns vt)
{
    int n = a.columns;
    td_reflectors q = td_factor_qr(self, a, u.columns);
    td_columns r = td_take_copy(self, td_as_matrix(self, td_block_of(self, a, 0, 0, n, n)));
    td_clear_below_diagonal(self, r);
    if (!u.data)
        return decompose(self, r, u, vt);
    td_set_identity(self, u);
    if (!decompose(self, r, td_block_of(self, u, 0, 0, n, n), vt))
        return false;
    td_apply_q(self, &q, u, false);
    return true;
}

static void fix_signs(const td_solver *self, td_columns u, td_columns vt, bool is_transposed)
{
    int n = vt.rows;
    for (int i = 0; i < u.columns; i++) {
        void *left = td_at(self, u, 0, i);
        if (i >= n)
            fix_sign(self, left, u.rows, 1);
        else if (is_transposed && fix_sign(self, left, u.rows, 1))
            td_negate(self, td_at(self, vt, i, 0), n, vt.step);
        else if (!is_transposed && fix_sign(self, td_at(self, vt, i, 0), n, vt.step))
            td_negate(self, left, u.rows, 1);
    }
}

/* A wide matrix is transposed, which swaps its factors. Those then lie as the results should. */
bool td_svd(td_solver *self)
{
    bool is_transposed = self->m <= self->n;
    td_matrix given = td_operand_of(self, 0);
    td_columns a = td_take_copy(self, is_transposed ? td_transposed(given) : given);
    td_columns u = {.step = 1}, vt = {.step = 1};
    int count = self->options.is_full ? a.rows : a.columns;
    if (td_result_of(self, 0)) {
        u = is_transposed ? td_transposed_result(self, 2, count, a.rows)
                          : td_take_columns(self, a.rows, count);
        vt = is_transposed ? td_transposed_result(self, 0, a.columns, a.columns)
                           : td_take_columns(self, a.columns, a.columns);
    }
    bool is_tall = 2 * (int64_t)a.rows >= 3 * (int64_t)a.columns && a.rows > 32;
    if (!(is_tall ? decompose_tall : decompose)(self, a, u, vt))
        return false;
    fix_signs(self, u, vt, is_transposed);
    if (u.data && !is_transposed) {
        td_set_result(self, 0, u);
        td_set_result(self, 2, vt);
    }
    return true;
}

/* Eigenvalues. */

bool td_eigh(td_solver *self)
{
    bool has_vectors = td_result_of(self, 1);
    td_columns a = td_take_copy(self, td_operand_of(self, 0));
    int count = 3 + 5 * self->n, *integers = td_take(self, count, sizeof *integers), info = 0;
    for (td_workspace work = {0}; td_needs_call(self, &work);)
        self->lapack->syevd(has_vectors ? "V" : "N", "L", &a.rows, a.data, &a.step,
                            td_result_of(self, 0), work.data, &work.size, integers, &count, &info,
                            1, 1);
    for (int i = 0; has_vectors && i < self->n; i++)
        fix_sign(self, td_at(self, a, 0, i), self->n, 1);
    if (has_vectors)
        td_set_result(self, 1, a);
    return info == 0;
}

/* Writes a column of the result, times the unit number that makes its leading element positive. */
static void put_eigenvector(const td_solver *self, int column, const void *real,
                            const void *imaginary, double sign)
{
    int64_t n = self->n, place = leading_place(self, real, imaginary, self->n, 1);
    double cosine = td_get(self, real, place),
           sine = imaginary ? td_get(self, imaginary, place) : 0;
    double size = hypot(cosine, sine);
    void *out = td_result_of(self, 1);
    for (int64_t i = 0; i < n; i++) {
        double x = td_get(self, real, i), y = imaginary ? td_get(self, imaginary, i) : 0;
        td_put(self, out, 2 * (i * n + column), (x * cosine + y * sine) / size);
        td_put(self, out, 2 * (i * n + column) + 1, 0 + sign * (y * cosine - x * sine) / size);
    }
}

/* geev gives a conjugate pair of vectors as two columns: the first one's two parts. */
bool td_eig(td_solver *self)
{
    int n = self->n, info = 0;
    bool has_vectors = td_result_of(self, 1);
    td_columns a = td_take_copy(self, td_operand_of(self, 0)), values = td_take_columns(self, n, 2);
    td_columns vectors = td_take_columns(self, n, has_vectors ? n : 0);
    for (td_workspace work = {0}; td_needs_call(self, &work);)
        self->lapack->geev("N", has_vectors ? "V" : "N", &n, a.data, &a.step, values.data,
                           td_at(self, values, 0, 1), NULL, &(int){1}, vectors.data, &vectors.step,
                           work.data, &work.size, &info, 1, 1);
    td_set_result(self, 0, values);
    for (int i = 0; info == 0 && has_vectors && i < n; i++) {
        double imaginary = td_get(self, td_at(self, values, i, 1), 0);
        int first = imaginary < 0 ? i - 1 : i;
        put_eigenvector(self, i, td_at(self, vectors, 0, first),
                        imaginary != 0 ? td_at(self, vectors, 0, first + 1) : NULL,
                        imaginary < 0 ? -1 : 1);
    }
    return info == 0;
}
