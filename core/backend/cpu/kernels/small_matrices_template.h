/* One float dtype. Each method returns the lanes whose results it has written and can vouch for. */
#if IS_FLOAT

#define VECTOR TD_NAMED(vector)
#define MASK KERNEL(mask)
#define MATRIX KERNEL(matrix)
#define LANES ((int)(TD_VECTOR_BYTES / sizeof(T)))
#define ALL(number) TD_BROADCAST(VECTOR, (T)(number))
#define MULTIPLY_ADD TD_NAMED(multiply_add)
#define ROOTS TD_NAMED(roots)
#define EPSILON ((T)(BITS == 32 ? FLT_EPSILON : DBL_EPSILON))

#include "core/backend/cpu/kernels/interleaved_template.h"

/* The matrices of a group that are in the lanes. Lanes past the last repeat it. */
typedef struct KERNEL(lanes) {
    const td_small_group *group;
    int first, count;
} KERNEL(lanes);
#define LANES_IN_USE KERNEL(lanes)

INLINE MATRIX KERNEL(workspace)(LANES_IN_USE lanes, int rows, int columns)
{
    return (MATRIX){lanes.group->workspace, rows, columns, columns, 1};
}

static void KERNEL(read)(LANES_IN_USE lanes, int input, MATRIX to)
{
    td_steps steps = lanes.group->steps[input];
    const T *from[LANES];
    for (int lane = 0; lane < LANES; lane++)
        from[lane] = lanes.group->operands[input][lanes.first + td_min(lane, lanes.count - 1)];
    for (int i = 0; i < to.rows; i++) {
        for (int j = 0; j < to.columns; j++) {
            TD_UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                ((T *)&AT(to, i, j))[lane] = from[lane][i * steps.row + j * steps.column];
        }
    }
}

static void KERNEL(write)(LANES_IN_USE lanes, int output, MATRIX from)
{
    int64_t count = (int64_t)from.rows * from.columns;
    if (!lanes.group->results[output])
        return;
    T *to = (T *)lanes.group->results[output] + lanes.first * count;
    for (int i = 0; i < from.rows; i++) {
        for (int j = 0; j < from.columns; j++, to++) {
            for (int lane = 0; lane < lanes.count; lane++)
                to[lane * count] = ((const T *)&AT(from, i, j))[lane];
        }
    }
}

/* So that no square that matters overflows or underflows. */
INLINE MASK KERNEL(is_moderate)(VECTOR norm)
{
    const T most = BITS == 32 ? 0x1p30 : 0x1p300;
    return (norm < most) & (norm > 1 / most);
}

/* Factorisations. Each takes A with more columns beside it, which it changes alike. */

/* For an upper triangle, leaves the solutions in place of the other columns. */
static void KERNEL(substitute)(MATRIX both)
{
    for (int i = both.rows - 1; i >= 0; i--) {
        for (int j = i + 1; j < both.rows; j++)
            KERNEL(add_row)(both, i, j, -AT(both, i, j), both.rows);
        KERNEL(divide_row)(both, i, AT(both, i, i), both.rows);
    }
}

/* Divides each row by a power of two near the norm of its first `n` elements, and notes that. */
static MASK KERNEL(scale_rows)(MATRIX a, int n, VECTOR *divisors)
{
    MASK is_sound = ~(MASK){0};
    for (int i = 0; i < a.rows; i++) {
        VECTOR norm = KERNEL(norm)(KERNEL(part)(a, i, 0, 1, n));
        is_sound &= KERNEL(is_moderate)(norm);
        divisors[i] = (VECTOR)((MASK)norm & (MASK)ALL(INFINITY));
        VECTOR factor = 1 / divisors[i];
        for (int j = 0; j < a.columns; j++)
            AT(a, i, j) *= factor;
    }
    return is_sound;
}

typedef struct KERNEL(units) {
    VECTOR columns[TD_LARGEST_SMALL_MATRIX], rows[TD_LARGEST_SMALL_MATRIX];
} KERNEL(units);

/* Gaussian elimination, after scaling. A row that moves is negated, which keeps the determinant. */
static MASK KERNEL(eliminate)(MATRIX both, KERNEL(units) * units)
{
    const T least_pivot = BITS == 32 ? 0x1p-9 : 0x1p-26;
    int n = both.rows;
    MASK is_sound =
        KERNEL(scale_rows)(KERNEL(transposed)(KERNEL(part)(both, 0, 0, n, n)), n, units->columns);
    is_sound &= KERNEL(scale_rows)(both, n, units->rows);
    for (int k = 0; k < both.rows; k++) {
        for (int i = k + 1; i < both.rows; i++) {
            MASK is_larger = KERNEL(size)(AT(both, i, k)) > KERNEL(size)(AT(both, k, k));
            for (int j = k; j < both.columns; j++) {
                VECTOR x = AT(both, k, j), y = AT(both, i, j);
                AT(both, k, j) = KERNEL(select)(is_larger, y, x);
                AT(both, i, j) = KERNEL(select)(is_larger, -x, y);
            }
        }
        is_sound &= KERNEL(size)(AT(both, k, k)) > least_pivot;
        for (int i = k + 1; i < both.rows; i++)
            KERNEL(add_row)(both, i, k, -AT(both, i, k) / AT(both, k, k), k + 1);
    }
    return is_sound;
}

/* Householder's reflections make the first `n` columns R. This takes the columns as rows. */
static MASK KERNEL(reflect)(MATRIX columns, int n)
{
    VECTOR norm = KERNEL(norm)(KERNEL(part)(columns, 0, 0, n, columns.columns));
    MASK is_sound = KERNEL(is_moderate)(norm);
    for (int k = 0; k < td_min(n, columns.columns); k++) {
        VECTOR length = ROOTS(KERNEL(dot)(columns, k, k, k));
        VECTOR diagonal = -KERNEL(direction)(AT(columns, k, k)) * length;
        is_sound &= length > 16 * EPSILON * norm;
        AT(columns, k, k) -= diagonal;
        VECTOR scale = 1 / (diagonal * AT(columns, k, k));
        for (int j = k + 1; j < columns.rows; j++)
            KERNEL(add_row)(columns, j, k, KERNEL(dot)(columns, j, k, k) * scale, k);
        AT(columns, k, k) = diagonal;
    }
    KERNEL(clear_below_diagonal)
    (KERNEL(transposed)(KERNEL(part)(columns, 0, 0, n, columns.columns)));
    return is_sound;
}

/* The methods. */

static MASK KERNEL(solve)(LANES_IN_USE lanes)
{
    int n = lanes.group->n, r = lanes.group->r;
    MATRIX both = KERNEL(workspace)(lanes, n, n + r), x = KERNEL(part)(both, 0, n, n, r);
    KERNEL(read)(lanes, 0, KERNEL(part)(both, 0, 0, n, n));
    KERNEL(read)(lanes, 1, x);
    KERNEL(units) units;
    MASK is_sound = KERNEL(eliminate)(both, &units);
    KERNEL(substitute)(both);
    for (int i = 0; i < n; i++)
        KERNEL(divide_row)(x, i, units.columns[i], 0);
    KERNEL(write)(lanes, 0, x);
    return is_sound;
}

/* A lower triangle in the opposite order is an upper one. */
static MASK KERNEL(solve_triangular)(LANES_IN_USE lanes)
{
    int n = lanes.group->n, r = lanes.group->r;
    td_linalg_options options = lanes.group->options;
    MATRIX both = KERNEL(workspace)(lanes, n, n + r);
    MATRIX a = KERNEL(part)(both, 0, 0, n, n), x = KERNEL(part)(both, 0, n, n, r);
    x = options.is_upper ? x : KERNEL(reversed)(x);
    KERNEL(read)(lanes, 0, options.is_upper ? a : KERNEL(reversed)(a));
    KERNEL(read)(lanes, 1, x);
    for (int i = 0; options.has_unit_diagonal && i < n; i++)
        AT(a, i, i) = ALL(1);
    KERNEL(substitute)(both);
    KERNEL(write)(lanes, 0, x);
    return ~(MASK){0};
}

static MASK KERNEL(find_pivots)(LANES_IN_USE lanes)
{
    int n = lanes.group->n;
    MATRIX a = KERNEL(workspace)(lanes, n, n);
    KERNEL(read)(lanes, 0, a);
    KERNEL(units) units;
    MASK is_sound = KERNEL(eliminate)(a, &units);
    for (int i = 0; i < n; i++)
        AT(a, i, 0) = AT(a, i, i) * units.columns[i] * units.rows[i];
    KERNEL(write)(lanes, 0, KERNEL(part)(a, 0, 0, n, 1));
    return is_sound;
}

static MASK KERNEL(cholesky)(LANES_IN_USE lanes)
{
    int n = lanes.group->n;
    MATRIX a = KERNEL(workspace)(lanes, n, n);
    KERNEL(read)(lanes, 0, KERNEL(transposed)(a));
    MASK is_sound = ~(MASK){0};
    for (int k = 0; k < n; k++) {
        VECTOR root = ROOTS(AT(a, k, k));
        is_sound &= KERNEL(is_moderate)(root);
        AT(a, k, k) = root;
        KERNEL(divide_row)(a, k, root, k + 1);
        for (int i = k + 1; i < n; i++)
            KERNEL(add_row)(a, i, k, -AT(a, k, i), i);
    }
    KERNEL(clear_below_diagonal)(a);
    KERNEL(write)(lanes, 0, KERNEL(transposed)(a));
    return is_sound;
}

/* The reflections turn an identity into the transpose of Q. */
static MASK KERNEL(qr)(LANES_IN_USE lanes)
{
    int m = lanes.group->m, n = lanes.group->n;
    int count = (int)td_min(m, n), more = lanes.group->results[0] ? m : 0;
    MATRIX columns = KERNEL(workspace)(lanes, n + more, m), both = KERNEL(transposed)(columns);
    KERNEL(read)(lanes, 0, KERNEL(part)(both, 0, 0, m, n));
    KERNEL(set_identity)(KERNEL(part)(columns, n, 0, more, m));
    MASK is_sound = KERNEL(reflect)(columns, n);
    for (int i = 0; i < count; i++)
        KERNEL(divide_row)(both, i, KERNEL(direction)(AT(both, i, i)), i);
    KERNEL(write)(lanes, 0, KERNEL(part)(columns, n, 0, more, count));
    KERNEL(write)(lanes, 1, KERNEL(part)(both, 0, 0, count, n));
    return is_sound;
}

/* R's inverse is found too, since the product of their norms bounds the condition number. */
static MASK KERNEL(least_squares)(LANES_IN_USE lanes)
{
    int m = lanes.group->m, n = lanes.group->n, r = lanes.group->r;
    MATRIX all = KERNEL(transposed)(KERNEL(workspace)(lanes, 2 * n + r, m));
    MATRIX inverse = KERNEL(part)(all, 0, n + r, n, n);
    KERNEL(read)(lanes, 0, KERNEL(part)(all, 0, 0, m, n));
    KERNEL(read)(lanes, 1, KERNEL(part)(all, 0, n, m, r));
    MASK is_sound = KERNEL(reflect)(KERNEL(workspace)(lanes, n + r, m), n);
    KERNEL(set_identity)(inverse);
    KERNEL(substitute)(KERNEL(part)(all, 0, 0, n, all.columns));
    KERNEL(write)(lanes, 0, KERNEL(part)(all, 0, n, n, r));
    for (int lane = 0; lane < lanes.count; lane++)
        ((int64_t *)lanes.group->results[1])[lanes.first + lane] = n;
    VECTOR condition = KERNEL(norm)(KERNEL(part)(all, 0, 0, n, n)) * KERNEL(norm)(inverse);
    return is_sound & (condition * (T)lanes.group->options.rcond < (T)0.5);
}

/* One of Jacobi's sweeps, which makes each pair of rows of `a` orthogonal. Returns where it had to.
 */
static MASK KERNEL(sweep_rows)(MATRIX a, MATRIX both, VECTOR *squares)
{
    const T tolerance = EPSILON * (T)sqrt(a.columns);
    MASK has_turned = {0};
    for (int p = 0; p < a.rows; p++)
        squares[p] = KERNEL(dot)(a, p, p, 0);
    for (int p = 0; p < a.rows; p++) {
        for (int q = p + 1; q < a.rows; q++) {
            VECTOR product = KERNEL(dot)(a, p, q, 0);
            MASK turns = KERNEL(size)(product) > tolerance * ROOTS(squares[p]) * ROOTS(squares[q]);
            if (!KERNEL(any)(turns))
                continue;
            VECTOR tangent = KERNEL(tangent_for)(squares[p], squares[q], product, turns);
            KERNEL(rotate_rows)(both, p, q, tangent);
            squares[p] -= tangent * product;
            squares[q] += tangent * product;
            has_turned |= turns;
        }
    }
    return has_turned;
}

/* A row holds a singular value, the longer of its vectors, and the shorter if that is wanted. */
static MASK KERNEL(svd)(LANES_IN_USE lanes)
{
    int m = lanes.group->m, n = lanes.group->n;
    int count = (int)td_min(m, n), length = (int)td_max(m, n),
        more = lanes.group->results[0] ? count : 0;
    MATRIX all = KERNEL(workspace)(lanes, count, 1 + length + more);
    MATRIX both = KERNEL(part)(all, 0, 1, count, length + more);
    MATRIX longer = KERNEL(part)(all, 0, 1, count, length),
           shorter = KERNEL(part)(all, 0, 1 + length, count, more);
    KERNEL(read)(lanes, 0, m <= n ? longer : KERNEL(transposed)(longer));
    KERNEL(set_identity)(shorter);
    VECTOR norm = KERNEL(norm)(longer), squares[TD_LARGEST_SMALL_MATRIX];
    MASK is_sound = KERNEL(is_moderate)(norm), has_turned = is_sound;
    for (int sweep = 0; sweep < MOST_SWEEPS && KERNEL(any)(has_turned & is_sound); sweep++)
        has_turned = KERNEL(sweep_rows)(longer, both, squares);

    for (int i = 0; i < count; i++) {
        AT(all, i, 0) = ROOTS(KERNEL(dot)(longer, i, i, 0));
        is_sound &= AT(all, i, 0) > 16 * EPSILON * norm;
        KERNEL(divide_row)(longer, i, AT(all, i, 0), 0);
        KERNEL(divide_row)(both, i, KERNEL(leading_sign)(m <= n ? longer : shorter, i), 0);
    }
    KERNEL(sort_rows)(all, -1);
    KERNEL(write)(lanes, 0, KERNEL(transposed)(m <= n ? shorter : longer));
    KERNEL(write)(lanes, 1, KERNEL(part)(all, 0, 0, count, 1));
    KERNEL(write)(lanes, 2, m <= n ? longer : shorter);
    return is_sound & ~has_turned;
}

/* One of Jacobi's sweeps, which clears each element off a symmetric matrix's diagonal. */
static MASK KERNEL(sweep_symmetric)(MATRIX both, VECTOR negligible)
{
    MASK has_turned = {0};
    for (int p = 0; p < both.rows; p++) {
        for (int q = p + 1; q < both.rows; q++) {
            VECTOR a = AT(both, p, p), b = AT(both, q, q), c = AT(both, p, q);
            MASK turns = KERNEL(size)(c) > negligible;
            if (!KERNEL(any)(turns))
                continue;
            VECTOR tangent = KERNEL(tangent_for)(a, b, c, turns);
            KERNEL(rotate_rows)(both, p, q, tangent);
            AT(both, p, p) = a - tangent * c;
            AT(both, q, q) = b + tangent * c;
            AT(both, p, q) = AT(both, q, p) = KERNEL(select)(turns, ALL(0), c);
            for (int i = 0; i < both.rows; i++) {
                AT(both, i, p) = AT(both, p, i);
                AT(both, i, q) = AT(both, q, i);
            }
            has_turned |= turns;
        }
    }
    return has_turned;
}

static MASK KERNEL(eigh)(LANES_IN_USE lanes)
{
    int n = lanes.group->n;
    int more = lanes.group->results[1] ? n : 0;
    MATRIX both = KERNEL(workspace)(lanes, n, n + more);
    MATRIX a = KERNEL(part)(both, 0, 0, n, n), vectors = KERNEL(part)(both, 0, n, n, more);
    KERNEL(read)(lanes, 0, a);
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i; j++)
            AT(a, j, i) = AT(a, i, j);
    }
    KERNEL(set_identity)(vectors);
    VECTOR norm = KERNEL(norm)(a);
    MASK is_sound = KERNEL(is_moderate)(norm), has_turned = is_sound;
    for (int sweep = 0; sweep < MOST_SWEEPS && KERNEL(any)(has_turned & is_sound); sweep++)
        has_turned = KERNEL(sweep_symmetric)(both, norm * EPSILON / (T)(2 * n));

    MATRIX pairs = KERNEL(part)(both, 0, n - 1, n, 1 + more);
    for (int i = 0; i < n; i++) {
        AT(pairs, i, 0) = AT(a, i, i);
        KERNEL(divide_row)(vectors, i, KERNEL(leading_sign)(vectors, i), 0);
    }
    KERNEL(sort_rows)(pairs, 1);
    KERNEL(write)(lanes, 0, KERNEL(part)(pairs, 0, 0, n, 1));
    KERNEL(write)(lanes, 1, KERNEL(transposed)(vectors));
    return is_sound & ~has_turned;
}

static unsigned KERNEL(solve_group)(const td_small_group *group)
{
    static MASK (*const methods[])(LANES_IN_USE) = {
        [TD_LINALG_SOLVE] = KERNEL(solve),
        [TD_LINALG_TRIANGULAR] = KERNEL(solve_triangular),
        [TD_LINALG_PIVOTS] = KERNEL(find_pivots),
        [TD_LINALG_CHOLESKY] = KERNEL(cholesky),
        [TD_LINALG_QR] = KERNEL(qr),
        [TD_LINALG_LSTSQ] = KERNEL(least_squares),
        [TD_LINALG_SVD] = KERNEL(svd),
        [TD_LINALG_EIGH] = KERNEL(eigh),
    };
    unsigned solved = 0;
    for (int first = 0; first < group->count; first += LANES) {
        LANES_IN_USE lanes = {group, first, (int)td_min(LANES, group->count - first)};
        MASK is_sound = methods[group->options.method](lanes);
        for (int lane = 0; lane < lanes.count; lane++)
            solved |= (unsigned)(is_sound[lane] != 0) << (first + lane);
    }
    return solved;
}

#undef AT
#undef LANES_IN_USE
#undef EPSILON
#undef ROOTS
#undef MULTIPLY_ADD
#undef ALL
#undef LANES
#undef MATRIX
#undef MASK
#undef VECTOR
#endif
