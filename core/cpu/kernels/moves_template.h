/* Moves of one width. */
#if IS_UNSIGNED

static inline void KERNEL(copy_run)(T *restrict out, int64_t out_step, const T *restrict in,
                                    int64_t in_step, int64_t count)
{
    if (count < SHORTEST_CALLED_COPY || out_step != 1 || in_step < -1 || in_step > 1) {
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

/* In squares of whole cache lines, so that each line is used up while it is at hand. */
static void KERNEL(transpose)(T *restrict out, int64_t out_step, const T *restrict in,
                              int64_t in_step, td_extent extent)
{
    enum { SIDE = TD_CACHE_LINE / sizeof(T) };
    for (int64_t column = 0; column < extent.columns; column += SIDE) {
        int64_t columns = td_min(SIDE, extent.columns - column);
        for (int64_t row = 0; row < extent.rows; row += SIDE) {
            int64_t rows = td_min(SIDE, extent.rows - row);
            T square[SIDE][SIDE];
            for (int64_t c = 0; c < columns; c++) {
                const T *line = in + (column + c) * in_step + row;
                __builtin_prefetch(line + SIDE * in_step);
                if (rows == SIDE)
                    memcpy(square[c], line, sizeof square[c]);
                else
                    memcpy(square[c], line, (size_t)rows * sizeof(T));
            }
            for (int64_t r = 0; r < rows; r++) {
                for (int64_t c = 0; c < columns; c++)
                    out[(row + r) * out_step + column + c] = square[c][r];
            }
        }
    }
}

static void KERNEL(copy)(void *out, td_steps out_steps, const void *in, td_steps in_steps,
                         td_extent extent)
{
    if (in_steps.row == 1 && in_steps.column > 1 && out_steps.column == 1 && extent.rows >= 4 &&
        extent.columns >= SHORTEST_CALLED_COPY) {
        KERNEL(transpose)(out, out_steps.row, in, in_steps.column, extent);
        return;
    }
    for (int64_t row = 0; row < extent.rows; row++)
        KERNEL(copy_run)
    ((T *)out + row * out_steps.row, out_steps.column, (const T *)in + row * in_steps.row,
     in_steps.column, extent.columns);
}

static inline void KERNEL(gather_run)(T *restrict out, const T *in, int64_t in_step,
                                      const int64_t *shifts, int64_t shift_step, int64_t count)
{
    int64_t i = 0;
    for (; in_step == 0 && shift_step == 1 && i + ELEMENTS_AHEAD < count; i++) {
        __builtin_prefetch(in + shifts[i + ELEMENTS_AHEAD]);
        out[i] = in[shifts[i]];
    }
    for (; i < count; i++)
        out[i] = in[i * in_step + shifts[i * shift_step]];
}

static void KERNEL(gather)(void *out, const void *in, td_steps in_steps, const int64_t *shifts,
                           td_steps shift_steps, td_extent extent, int64_t rows_known)
{
    int64_t row_bytes = extent.columns * (int64_t)sizeof(T);
    int64_t ahead = 1 + BYTES_AHEAD / td_max(row_bytes, 2 * TD_CACHE_LINE);
    for (int64_t row = 0; row < extent.rows; row++) {
        T *to = (T *)out + row * extent.columns;
        const T *from = (const T *)in + row * in_steps.row;
        const int64_t *shift = shifts + row * shift_steps.row;
        if (shift_steps.column != 0) {
            KERNEL(gather_run)
            (to, from, in_steps.column, shift, shift_steps.column, extent.columns);
            continue;
        }
        if (in_steps.column == 1 && row + ahead < rows_known)
            td_prefetch_bytes(from + ahead * in_steps.row + shift[ahead * shift_steps.row],
                              row_bytes);
        KERNEL(copy_run)(to, 1, from + *shift, in_steps.column, extent.columns);
    }
}

#endif
