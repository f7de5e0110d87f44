/* Moves of one width. */
#if IS_UNSIGNED

static inline void KERNEL(copy_run)(T *restrict out, int64_t out_step, const T *restrict in,
                                    int64_t in_step, int64_t count)
{
    if (count >= SHORTEST_CALLED_COPY && out_step == 1 && in_step > 1 && in_step <= MOST_CHANNELS) {
        TD_FOR_CONSTANT(step, in_step, 2, MOST_CHANNELS)
        for (int64_t i = 0; i < count; i++)
            out[i] = in[i * step];
    } else if (count < SHORTEST_CALLED_COPY || out_step != 1 || in_step < -1 || in_step > 1) {
        for (int64_t i = 0; i < count; i++)
            out[i * out_step] = in[i * in_step];
    } else if (in_step == 1) {
        memcpy(out, in, (size_t)count * sizeof(T));
    } else if (in_step == 0) {
        for (int64_t i = 0; i < count; i++)
            out[i] = *in;
    } else {
        for (int64_t i = 0; i < count; i++)
            out[i] = in[-i];
    }
}

#if BITS == 32 && TD_VECTOR_BYTES >= 32
#define SQUARE_COLUMNS 8

/* Four elements of each of eight columns. Each half of a vector is shuffled as a square. */
INLINE void KERNEL(transpose_square)(T *out, int64_t out_step, const T *in, int64_t in_step)
{
    __m256 pairs[4];
    TD_UNROLLED
    for (int i = 0; i < 4; i++)
        pairs[i] = _mm256_loadu2_m128((const float *)(in + (i + 4) * in_step),
                                      (const float *)(in + i * in_step));
    __m256 low[] = {_mm256_unpacklo_ps(pairs[0], pairs[1]), _mm256_unpacklo_ps(pairs[2], pairs[3])};
    __m256 high[] = {_mm256_unpackhi_ps(pairs[0], pairs[1]),
                     _mm256_unpackhi_ps(pairs[2], pairs[3])};
    _mm256_storeu_ps((float *)out, _mm256_shuffle_ps(low[0], low[1], 0x44));
    _mm256_storeu_ps((float *)(out + out_step), _mm256_shuffle_ps(low[0], low[1], 0xEE));
    _mm256_storeu_ps((float *)(out + 2 * out_step), _mm256_shuffle_ps(high[0], high[1], 0x44));
    _mm256_storeu_ps((float *)(out + 3 * out_step), _mm256_shuffle_ps(high[0], high[1], 0xEE));
}
#else
#define SQUARE_COLUMNS 4

typedef T KERNEL(quad) __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T))));

INLINE void KERNEL(transpose_square)(T *out, int64_t out_step, const T *in, int64_t in_step)
{
    typedef KERNEL(quad) quad;
    quad a = *(const quad *)in;
    quad b = *(const quad *)(in + in_step);
    quad c = *(const quad *)(in + 2 * in_step);
    quad d = *(const quad *)(in + 3 * in_step);
    quad low[] = {{a[0], b[0], a[1], b[1]}, {c[0], d[0], c[1], d[1]}};
    quad high[] = {{a[2], b[2], a[3], b[3]}, {c[2], d[2], c[3], d[3]}};
    *(quad *)out = (quad){low[0][0], low[0][1], low[1][0], low[1][1]};
    *(quad *)(out + out_step) = (quad){low[0][2], low[0][3], low[1][2], low[1][3]};
    *(quad *)(out + 2 * out_step) = (quad){high[0][0], high[0][1], high[1][0], high[1][1]};
    *(quad *)(out + 3 * out_step) = (quad){high[0][2], high[0][3], high[1][2], high[1][3]};
}
#endif

/* Works in bands of a few output columns, each of which is contiguous in `in`. */
static void KERNEL(transpose)(T *restrict out, int64_t out_step, const T *restrict in,
                              int64_t in_step, td_extent extent)
{
    enum { COLUMNS_AHEAD = 12 };
    if (extent.columns <= MOST_CHANNELS && extent.columns == out_step) {
        TD_FOR_CONSTANT(width, extent.columns, 1, MOST_CHANNELS)
        for (int64_t row = 0; row < extent.rows; row++) {
            TD_UNROLLED
            for (int i = 0; i < width; i++)
                out[row * width + i] = in[i * in_step + row];
        }
        return;
    }
    td_extent squared = {extent.rows / 4 * 4, extent.columns / SQUARE_COLUMNS * SQUARE_COLUMNS};
    for (int64_t column = 0; column < squared.columns; column += SQUARE_COLUMNS) {
        for (int i = COLUMNS_AHEAD; i < COLUMNS_AHEAD + SQUARE_COLUMNS && in_step > extent.rows;
             i++)
            td_prefetch_bytes(in + (column + i) * in_step, (extent.rows + 8) * (int64_t)sizeof(T));
        for (int64_t row = 0; row < squared.rows; row += 4)
            KERNEL(transpose_square)
        (out + row * out_step + column, out_step, in + column * in_step + row, in_step);
    }
    for (int64_t row = 0; row < extent.rows; row++) {
        for (int64_t i = row < squared.rows ? squared.columns : 0; i < extent.columns; i++)
            out[row * out_step + i] = in[i * in_step + row];
    }
}

#undef SQUARE_COLUMNS

/* Fills rows with one element each, by vectors that spill into later rows. Returns rows done. */
static int64_t KERNEL(broadcast_column)(T *restrict out, const T *restrict in, int64_t in_step,
                                        td_extent extent)
{
    typedef T vector __attribute__((vector_size(32), aligned(sizeof(T))));
    const int64_t lanes = sizeof(vector) / sizeof(T);
    if (in_step == 1 && extent.columns <= MOST_CHANNELS && extent.columns > 1) {
        TD_FOR_CONSTANT(copies, extent.columns, 2, MOST_CHANNELS)
        for (int64_t row = 0; row < extent.rows; row++) {
            TD_UNROLLED
            for (int i = 0; i < copies; i++)
                out[row * copies + i] = in[row];
        }
        return extent.rows;
    }
    int64_t rows = td_max(extent.rows - td_ceil_div(lanes, extent.columns), 0);
    for (int64_t row = 0; row < rows; row++) {
        vector spread = (vector){0} + in[row * in_step];
        for (int64_t i = 0; i < extent.columns; i += lanes)
            *(vector *)(out + row * extent.columns + i) = spread;
    }
    return rows;
}

/* Every row is the same, so this writes one, then keeps doubling what is written. */
static void KERNEL(repeat_row)(T *out, const T *in, int64_t in_step, td_extent extent)
{
    KERNEL(copy_run)(out, 1, in, in_step, extent.columns);
    for (int64_t done = extent.columns, all = extent.rows * done; done < all; done *= 2)
        memcpy(out + done, out, (size_t)td_min(done, all - done) * sizeof(T));
}

static void KERNEL(copy)(void *out, td_steps out_steps, const void *in, td_steps in_steps,
                         td_extent extent)
{
    if (in_steps.row == 1 && in_steps.column > MOST_CHANNELS && out_steps.column == 1 &&
        extent.rows >= 4) {
        KERNEL(transpose)(out, out_steps.row, in, in_steps.column, extent);
        return;
    }
    bool is_dense = out_steps.column == 1 && out_steps.row == extent.columns && extent.rows > 1;
    if (is_dense && in_steps.row == 0) {
        KERNEL(repeat_row)(out, in, in_steps.column, extent);
        return;
    }
    int64_t row = is_dense && in_steps.column == 0
                      ? KERNEL(broadcast_column)(out, in, in_steps.row, extent)
                      : 0;
    for (; row < extent.rows; row++) {
        T *to = (T *)out + row * out_steps.row;
        const T *from = (const T *)in + row * in_steps.row;
        KERNEL(copy_run)(to, out_steps.column, from, in_steps.column, extent.columns);
    }
}

static inline void KERNEL(gather_run)(T *restrict out, const T *in, int64_t in_step,
                                      const int64_t *offsets, int64_t offset_step, int64_t count)
{
    int64_t i = 0;
    for (; in_step == 0 && offset_step == 1 && i + ELEMENTS_AHEAD < count; i++) {
        __builtin_prefetch(in + offsets[i + ELEMENTS_AHEAD]);
        out[i] = in[offsets[i]];
    }
    for (; i < count; i++)
        out[i] = in[i * in_step + offsets[i * offset_step]];
}

static void KERNEL(gather)(void *out, const void *in, td_steps in_steps, const int64_t *offsets,
                           td_steps offset_steps, td_extent extent, int64_t rows_known)
{
    int64_t row_bytes = extent.columns * (int64_t)sizeof(T);
    int64_t ahead = 1 + BYTES_AHEAD / td_max(row_bytes, 2 * TD_CACHE_LINE);
    for (int64_t row = 0; row < extent.rows; row++) {
        T *to = (T *)out + row * extent.columns;
        const T *from = (const T *)in + row * in_steps.row;
        const int64_t *offset = offsets + row * offset_steps.row;
        if (offset_steps.column != 0) {
            KERNEL(gather_run)
            (to, from, in_steps.column, offset, offset_steps.column, extent.columns);
            continue;
        }
        /* Prefetch a row's first line earlier: prefetches are dropped during its TLB miss. */
        if (row + 4 * ahead < rows_known)
            __builtin_prefetch(from + 4 * ahead * in_steps.row +
                               offset[4 * ahead * offset_steps.row]);
        if (in_steps.column == 1 && row + ahead < rows_known)
            td_prefetch_bytes(from + ahead * in_steps.row + offset[ahead * offset_steps.row],
                              row_bytes);
        KERNEL(copy_run)(to, 1, from + *offset, in_steps.column, extent.columns);
    }
}

#endif
