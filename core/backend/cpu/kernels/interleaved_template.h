/* Matrices whose every element is a vector, and what is done to their rows. For one float dtype. */

typedef TD_PASTE(TD_PASTE(int, BITS), _t) MASK __attribute__((vector_size(TD_VECTOR_BYTES)));

INLINE VECTOR KERNEL(select)(MASK where, VECTOR a, VECTOR b)
{
    return (VECTOR)(((MASK)a & where) | ((MASK)b & ~where));
}

INLINE VECTOR KERNEL(size)(VECTOR x)
{
    return (VECTOR)((MASK)x & ~(MASK)ALL(-0.0));
}

/* 1 or −1. */
INLINE VECTOR KERNEL(direction)(VECTOR x)
{
    return (VECTOR)(((MASK)x & (MASK)ALL(-0.0)) | (MASK)ALL(1));
}

INLINE bool KERNEL(any)(MASK flags)
{
    return td_any_lane((td_vector_i32)flags);
}

typedef struct MATRIX {
    VECTOR *elements;
    int rows, columns;
    int64_t row_step, column_step;
} MATRIX;

#define AT(a, row, column) ((a).elements[(row) * (a).row_step + (column) * (a).column_step])

INLINE MATRIX KERNEL(part)(MATRIX a, int row, int column, int rows, int columns)
{
    return (MATRIX){&AT(a, row, column), rows, columns, a.row_step, a.column_step};
}

INLINE MATRIX KERNEL(transposed)(MATRIX a)
{
    return (MATRIX){a.elements, a.columns, a.rows, a.column_step, a.row_step};
}

/* With its rows and its columns in the opposite order. */
INLINE MATRIX KERNEL(reversed)(MATRIX a)
{
    return (MATRIX){&AT(a, a.rows - 1, a.columns - 1), a.rows, a.columns, -a.row_step,
                    -a.column_step};
}

static void KERNEL(set_identity)(MATRIX a)
{
    for (int i = 0; i < a.rows; i++) {
        for (int j = 0; j < a.columns; j++)
            AT(a, i, j) = ALL(i == j);
    }
}

static void KERNEL(clear_below_diagonal)(MATRIX a)
{
    for (int i = 1; i < a.rows; i++) {
        for (int j = 0; j < td_min(i, a.columns); j++)
            AT(a, i, j) = ALL(0);
    }
}

/* The dot product of two rows, from a column on. Two sums halve the wait for each addition. */
INLINE VECTOR KERNEL(dot)(MATRIX a, int p, int q, int first)
{
    VECTOR sums[2] = {ALL(0), ALL(0)};
    int j = first;
    for (; j + 1 < a.columns; j += 2) {
        sums[0] = MULTIPLY_ADD(AT(a, p, j), AT(a, q, j), sums[0]);
        sums[1] = MULTIPLY_ADD(AT(a, p, j + 1), AT(a, q, j + 1), sums[1]);
    }
    return (j < a.columns ? MULTIPLY_ADD(AT(a, p, j), AT(a, q, j), sums[0]) : sums[0]) + sums[1];
}

/* The Frobenius norm. */
static VECTOR KERNEL(norm)(MATRIX a)
{
    VECTOR sum = ALL(0);
    for (int i = 0; i < a.rows; i++)
        sum += KERNEL(dot)(a, i, i, 0);
    return ROOTS(sum);
}

/* Adds `factor` times row q to row p, from a column on. */
INLINE void KERNEL(add_row)(MATRIX a, int p, int q, VECTOR factor, int first)
{
    for (int j = first; j < a.columns; j++)
        AT(a, p, j) = MULTIPLY_ADD(factor, AT(a, q, j), AT(a, p, j));
}

INLINE void KERNEL(divide_row)(MATRIX a, int p, VECTOR divisor, int first)
{
    for (int j = first; j < a.columns; j++)
        AT(a, p, j) = AT(a, p, j) / divisor + 0; /* 0 stays +0 */
}

INLINE void KERNEL(swap_rows)(MATRIX a, int p, int q, MASK where, int first)
{
    for (int j = first; j < a.columns; j++) {
        VECTOR x = AT(a, p, j), y = AT(a, q, j);
        AT(a, p, j) = KERNEL(select)(where, y, x);
        AT(a, q, j) = KERNEL(select)(where, x, y);
    }
}

/* Orders the rows by their first elements, times `sign`. */
static void KERNEL(sort_rows)(MATRIX a, T sign)
{
    for (int p = 0; p < a.rows; p++) {
        for (int q = p + 1; q < a.rows; q++)
            KERNEL(swap_rows)(a, p, q, sign * AT(a, q, 0) < sign * AT(a, p, 0), 0);
    }
}

/* The sign of the first element of a row that is about the largest. */
static VECTOR KERNEL(leading_sign)(MATRIX a, int p)
{
    VECTOR largest = ALL(0), leading = ALL(1);
    for (int j = a.columns - 1; j >= 0; j--) {
        VECTOR square = AT(a, p, j) * AT(a, p, j);
        largest = KERNEL(select)(square > largest, square, largest);
        leading = KERNEL(select)(square >= (T)TD_ABOUT_THE_LARGEST * largest, AT(a, p, j), leading);
    }
    return KERNEL(direction)(leading);
}

/* The tangent of the rotation that makes the symmetric [[a, c], [c, b]] diagonal; or else 0. */
INLINE VECTOR KERNEL(tangent_for)(VECTOR a, VECTOR b, VECTOR c, MASK where)
{
    VECTOR ratio = (b - a) / (2 * c);
    VECTOR tangent = KERNEL(direction)(ratio) / (KERNEL(size)(ratio) + ROOTS(1 + ratio * ratio));
    return KERNEL(select)(where, tangent, ALL(0));
}

/* This form is still orthogonal where the cosine would round to 1. */
INLINE void KERNEL(rotate_rows)(MATRIX a, int p, int q, VECTOR tangent)
{
    VECTOR secant = ROOTS(1 + tangent * tangent), sine = tangent / secant,
           half = tangent / (1 + secant);
    for (int j = 0; j < a.columns; j++) {
        VECTOR x = AT(a, p, j), y = AT(a, q, j);
        AT(a, p, j) = MULTIPLY_ADD(-sine, MULTIPLY_ADD(half, x, y), x);
        AT(a, q, j) = MULTIPLY_ADD(sine, MULTIPLY_ADD(-half, y, x), y);
    }
}
