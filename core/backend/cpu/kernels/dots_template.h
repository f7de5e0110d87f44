/*
 * The dot products of a matrix of one dtype. The vector and the sums have type SUM. Integers are
 * multiplied as unsigned ones, which wrap.
 */
#if IS_FLOAT || (IS_UNSIGNED && BITS == 64)
#define SUM T
#define OF_SUMS(name) TD_NAMED(name)
#elif IS_HALF || (BITS == 8 && !IS_BOOL)
#define SUM float
#define OF_SUMS(name) td_##name##_f32
#endif

#ifdef SUM
#define VECTOR OF_SUMS(vector)
#define WIDTH ((int)(TD_VECTOR_BYTES / sizeof(SUM)))

/* Reads a whole vector, but nothing from `end` on. */
INLINE VECTOR KERNEL(load_before)(const T *from, const T *end)
{
    if (end - from >= WIDTH)
        return TD_NAMED(load)(from);
    T padded[WIDTH] = {0};
    memcpy(padded, from, (size_t)(end - from) * sizeof(T));
    return TD_NAMED(load)(padded);
}

INLINE const T *KERNEL(end_of)(const T *matrix, int64_t row_step, td_extent extent)
{
    return matrix + td_max((extent.rows - 1) * row_step, 0) + extent.columns;
}

INLINE VECTOR KERNEL(add_terms)(bool distance, VECTOR sums, VECTOR a, VECTOR b)
{
    return distance ? OF_SUMS(multiply_add)(a - b, a - b, sums) : OF_SUMS(multiply_add)(a, b, sums);
}

INLINE SUM KERNEL(fold)(VECTOR lanes)
{
    typedef SUM part __attribute__((vector_size(16)));
    union {
        VECTOR whole;
        part parts[TD_VECTOR_BYTES / 16];
    } split = {lanes};
    TD_UNROLLED
    for (int half = TD_VECTOR_BYTES / 32; half > 0; half /= 2) {
        TD_UNROLLED
        for (int i = 0; i < half; i++)
            split.parts[i] += split.parts[i + half];
    }
    part last = split.parts[0];
#if BITS == 64
    return last[0] + last[1];
#else
    last += (part){last[2], last[3], last[2], last[3]};
    return last[0] + last[1];
#endif
}

/* What every row of a matrix shares. */
typedef struct KERNEL(factor) {
    const SUM *elements;
    int64_t count;
    VECTOR tail;           /* the elements after the last whole vector, then zeros */
    td_vector_i32 in_tail; /* all ones in the lanes of those elements */
    const T *matrix_end;
} KERNEL(factor);

/* Works on `streams` rows that lie `gap` apart, since a row is a chain of dependent additions. */
INLINE void KERNEL(sum_rows)(bool distance, int streams, SUM *out, int64_t gap, const T *row,
                             int64_t row_gap, const KERNEL(factor) * vector)
{
    for (int64_t at = 0; at < vector->count;) {
        VECTOR sums[TD_STREAMS] = {0};
        int64_t end = td_min(at + TD_CHUNK, vector->count);
        for (; at + WIDTH <= end; at += WIDTH) {
            VECTOR factors = OF_SUMS(load)(vector->elements + at);
            TD_UNROLLED
            for (int s = 0; s < streams; s++) {
                const T *from = row + s * row_gap + at;
                __builtin_prefetch((const char *)from + BYTES_AHEAD);
                sums[s] = KERNEL(add_terms)(distance, sums[s], TD_NAMED(load)(from), factors);
            }
        }
        TD_UNROLLED
        for (int s = 0; s < streams; s++) {
            if (at < end) {
                VECTOR last = KERNEL(load_before)(row + s * row_gap + at, vector->matrix_end);
                last = (VECTOR)((td_vector_i32)last & vector->in_tail);
                sums[s] = KERNEL(add_terms)(distance, sums[s], last, vector->tail);
            }
            out[s * gap] += KERNEL(fold)(sums[s]);
        }
        at = end;
    }
}

INLINE void KERNEL(sums_of_rows)(bool distance, SUM *out, const T *matrix, int64_t row_step,
                                 td_extent extent, const SUM *elements)
{
    KERNEL(factor)
    vector = {elements, extent.columns, .matrix_end = KERNEL(end_of)(matrix, row_step, extent)};
    int64_t rest = extent.columns % WIDTH;
    memcpy(&vector.tail, elements + extent.columns - rest, (size_t)rest * sizeof(SUM));
    memset(&vector.in_tail, 0xFF, (size_t)rest * sizeof(SUM));

    int64_t gap = extent.rows / TD_STREAMS;
    for (int64_t i = 0; i < gap; i++)
        KERNEL(sum_rows)
    (distance, TD_STREAMS, out + i, gap, matrix + i * row_step, gap * row_step, &vector);
    for (int64_t i = gap * TD_STREAMS; i < extent.rows; i++)
        KERNEL(sum_rows)(distance, 1, out + i, 0, matrix + i * row_step, 0, &vector);
}

static void KERNEL(rows)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                         const void *vector)
{
    KERNEL(sums_of_rows)(false, out, matrix, row_step, extent, vector);
}

#if !(IS_UNSIGNED && BITS == 64)
static void KERNEL(distances)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                              const void *vector)
{
    KERNEL(sums_of_rows)(true, out, matrix, row_step, extent, vector);
}
#endif

/* Adds the next `streams` rows of one lane, each times its factor, to that lane's sums. */
INLINE void KERNEL(add_rows)(int streams, VECTOR *sums, const T *row, int64_t row_step,
                             int64_t width, const SUM *factors, const T *end)
{
    VECTOR spread[TD_STREAMS];
    TD_UNROLLED
    for (int s = 0; s < streams; s++)
        spread[s] = TD_BROADCAST(VECTOR, factors[s * WIDTH]);
    bool is_inside = row_step >= 0 && end - row >= (streams - 1) * WIDTH * row_step + width + WIDTH;
    for (int64_t at = 0; at < width; at += WIDTH, sums++) {
        VECTOR sum = *sums;
        TD_UNROLLED
        for (int s = 0; s < streams; s++) {
            const T *from = row + s * WIDTH * row_step + at;
            VECTOR elements = is_inside ? TD_NAMED(load)(from) : KERNEL(load_before)(from, end);
            sum = OF_SUMS(multiply_add)(elements, spread[s], sum);
        }
        *sums = sum;
    }
}

/* For one chunk of rows, and at most COLUMNS_AT_ONCE columns. */
static void KERNEL(sum_columns)(SUM *out, const T *matrix, int64_t row_step, td_extent extent,
                                const SUM *vector, const T *end)
{
    VECTOR lanes[COLUMNS_AT_ONCE];
    int64_t pitch = td_ceil_div(extent.columns, WIDTH), row = 0;
    memset(lanes, 0, (size_t)(WIDTH * pitch) * sizeof *lanes);
    for (; row + TD_STREAMS * WIDTH <= extent.rows; row += TD_STREAMS * WIDTH) {
        for (int64_t i = row; i < row + WIDTH; i++)
            KERNEL(add_rows)
        (TD_STREAMS, lanes + (i - row) * pitch, matrix + i * row_step, row_step, extent.columns,
         vector + i, end);
    }
    for (; row < extent.rows; row++)
        KERNEL(add_rows)
    (1, lanes + row % WIDTH * pitch, matrix + row * row_step, row_step, extent.columns,
     vector + row, end);
    for (int64_t half = WIDTH / 2 * pitch; half >= pitch; half /= 2) {
        for (int64_t i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    }
    for (int64_t i = 0; i < extent.columns; i++)
        out[i] += ((const SUM *)lanes)[i];
}

static void KERNEL(columns)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                            const void *vector)
{
    const T *end = KERNEL(end_of)(matrix, row_step, extent);
    for (int64_t row = 0; row < extent.rows; row += TD_CHUNK) {
        for (int64_t column = 0; column < extent.columns; column += COLUMNS_AT_ONCE) {
            td_extent part = {td_min(TD_CHUNK, extent.rows - row),
                              td_min(COLUMNS_AT_ONCE, extent.columns - column)};
            const T *corner = (const T *)matrix + row * row_step + column;
            const SUM *factors = (const SUM *)vector + row;
            KERNEL(sum_columns)((SUM *)out + column, corner, row_step, part, factors, end);
        }
    }
}

#undef WIDTH
#undef VECTOR
#undef OF_SUMS
#undef SUM
#endif
