/* The matrix kernels of one float dtype. */
#if IS_FLOAT

#define VECTOR TD_NAMED(vector)
#define WIDTH ((int)(TD_VECTOR_BYTES / sizeof(T)))
#define PANEL (2 * WIDTH)

/* The part of a block that is summed in registers. */
typedef struct KERNEL(patch) {
    T *out;
    const T *rows;
    const T *panel;
    int64_t columns;
    int64_t depth;
    bool accumulates;
    lookahead ahead;
} KERNEL(patch);

/* Stores or adds the first `count` lanes, if there are that many. */
INLINE void KERNEL(put)(T *out, VECTOR sums, int64_t count, bool accumulates)
{
    if (count >= WIDTH) {
        TD_NAMED(store)(out, accumulates ? TD_NAMED(load)(out) + sums : sums);
        return;
    }
    T lanes[WIDTH];
    TD_NAMED(store)(lanes, sums);
    TD_UNROLLED
    for (int piece = WIDTH / 2, at = 0; piece > 0; at += count & piece, piece /= 2) {
        for (int i = at; count & piece && accumulates && i < at + piece; i++)
            lanes[i] += out[i];
        if (count & piece)
            memcpy(out + at, lanes + at, (size_t)piece * sizeof(T));
    }
}

INLINE void KERNEL(sum_patch)(bool distance, int rows, int vectors, const td_gemm_block *block,
                              const KERNEL(patch) * patch)
{
    VECTOR sums[MOST_ROWS][2];
    const int64_t out_step = block->out_step;
    const td_steps steps = block->rows.steps;
    TD_UNROLLED
    for (int i = 0; i < rows; i++) {
        sums[i][0] = sums[i][1] = (VECTOR){0};
        __builtin_prefetch(patch->out + i * out_step + PANEL - 1);
    }
    const T *column = patch->rows, *panel = patch->panel, *end = panel + patch->depth * PANEL;
    lookahead ahead = patch->ahead;
#pragma GCC unroll 4
    for (; panel < end; panel += PANEL, column += steps.column, ahead.next += ahead.step) {
        __builtin_prefetch(ahead.next, 0, 2);
        VECTOR theirs[] = {TD_NAMED(load)(panel), TD_NAMED(load)(panel + WIDTH)};
        TD_UNROLLED
        for (int i = 0; i < rows; i++) {
            VECTOR own = TD_BROADCAST(VECTOR, column[i * steps.row]);
            TD_UNROLLED
            for (int v = 0; v < vectors; v++) {
                VECTOR gap = own - theirs[v];
                sums[i][v] = distance ? TD_NAMED(multiply_add)(gap, gap, sums[i][v])
                                      : TD_NAMED(multiply_add)(own, theirs[v], sums[i][v]);
            }
        }
    }
    T *out = patch->out;
    const int64_t columns = patch->columns;
    const bool accumulates = patch->accumulates;
    TD_UNROLLED
    for (int i = 0; i < rows; i++) {
        if (vectors == 2)
            KERNEL(put)(out + i * out_step, sums[i][0], WIDTH, accumulates);
        int skipped = (vectors - 1) * WIDTH;
        KERNEL(put)
        (out + i * out_step + skipped, sums[i][vectors - 1], columns - skipped, accumulates);
    }
}

/* Each case is compiled with its counts as constants, which keeps the sums in registers. */
INLINE void KERNEL(sum_rows_of_patch)(bool distance, int64_t rows, int vectors,
                                      const td_gemm_block *block, const KERNEL(patch) * patch)
{
    TD_UNROLLED
    for (int count = MOST_ROWS; count > 0; count--) {
        if (rows == count)
            KERNEL(sum_patch)(distance, count, vectors, block, patch);
    }
}

static void KERNEL(run_patch)(const td_gemm_block *block, int64_t row, int64_t column,
                              int64_t first, lookahead ahead)
{
    const td_matrix *rows = &block->rows;
    if (column + PANEL <= row + block->diagonal)
        return;
    KERNEL(patch)
    patch = {(T *)block->out + row * block->out_step + column,
             (const T *)rows->data + row * rows->steps.row + first * rows->steps.column,
             (const T *)block->panels + column * block->panel_depth + first * PANEL,
             block->columns - column,
             td_min(TD_CHUNK, rows->extent.columns - first),
             block->accumulates || first > 0,
             ahead};
    int64_t count = td_min(MOST_ROWS, rows->extent.rows - row);
    if (block->is_distance && patch.columns > WIDTH)
        KERNEL(sum_rows_of_patch)(true, count, 2, block, &patch);
    else if (block->is_distance)
        KERNEL(sum_rows_of_patch)(true, count, 1, block, &patch);
    else if (patch.columns > WIDTH)
        KERNEL(sum_rows_of_patch)(false, count, 2, block, &patch);
    else
        KERNEL(sum_rows_of_patch)(false, count, 1, block, &patch);
}

/* The panels stay cached, and each row is read once. The patches share the prefetching. */
static void KERNEL(stream_rows)(const td_gemm_block *block)
{
    td_extent extent = block->rows.extent;
    int64_t row_bytes = block->rows.steps.row * (int64_t)sizeof(T);
    int64_t step = td_ceil_div(MOST_ROWS * sizeof(T), td_ceil_div(block->columns, PANEL));
    for (int64_t row = 0; row < extent.rows; row += MOST_ROWS) {
        lookahead ahead = {(const char *)block->rows.data + (row + 2 * MOST_ROWS) * row_bytes,
                           step};
        for (int64_t first = 0; first < extent.columns; first += TD_CHUNK) {
            for (int64_t column = 0; column < block->columns; column += PANEL) {
                KERNEL(run_patch)(block, row, column, first, ahead);
                ahead.next += step * td_min(TD_CHUNK, extent.columns - first);
            }
        }
    }
}

/* Rows [top, end) stay cached, and each chunk of a panel is read once. */
static void KERNEL(stream_panels)(const td_gemm_block *block, int64_t top, int64_t end)
{
    int64_t depth = block->rows.extent.columns;
    int64_t step = td_ceil_div(PANEL * sizeof(T), td_ceil_div(end - top, MOST_ROWS));
    for (int64_t first = 0; first < depth; first += TD_CHUNK) {
        for (int64_t column = 0; column < block->columns; column += PANEL) {
            int64_t next = column + PANEL < block->columns || first + TD_CHUNK >= depth
                               ? (column + PANEL) * block->panel_depth + first * PANEL
                               : (first + TD_CHUNK) * PANEL;
            lookahead ahead = {(const char *)((const T *)block->panels + next), step};
            for (int64_t row = top; row < end; row += MOST_ROWS) {
                KERNEL(run_patch)(block, row, column, first, ahead);
                ahead.next += step * td_min(TD_CHUNK, depth - first);
            }
        }
    }
}

static void KERNEL(multiply)(const td_gemm_block *block)
{
    int64_t rows = block->rows.extent.rows;
    int64_t panel_bytes = block->columns * block->rows.extent.columns * (int64_t)sizeof(T);
    if (rows > block->columns && panel_bytes <= TD_CACHED_BYTES) {
        KERNEL(stream_rows)(block);
        return;
    }
    for (int64_t top = 0; top < rows; top += CACHED_ROWS)
        KERNEL(stream_panels)(block, top, td_min(top + CACHED_ROWS, rows));
}

/* A matrix whose columns are contiguous needs no transposing, so this is the faster case. */
static void KERNEL(pack_columns)(void *panels, const td_matrix *matrix)
{
    int64_t depth = matrix->extent.columns;
    for (int64_t k = 0; k < depth; k++) {
        const T *from = (const T *)matrix->data + k * matrix->steps.column;
        for (int64_t row = 0; row + PANEL <= matrix->extent.rows; row += PANEL)
            memcpy((T *)panels + row * depth + k * PANEL, from + row, PANEL * sizeof(T));
    }
}

INLINE void KERNEL(put_in_form)(T *sums, int64_t count, td_distance_form form)
{
    for (int64_t i = 0; form.is_root && i < count; i++)
        sums[i] = TD_NAMED(sqrt)(sums[i]);
    for (int64_t i = 0; !form.is_root && form.gain != 1 && i < count; i++)
        sums[i] = (T)(sums[i] * form.gain);
}

/* One group is checked while the roots of the last are still being taken. */
static int64_t KERNEL(finish_distances)(void *squares, int64_t count, double least,
                                        bool doubts_zero, td_distance_form form)
{
    T *sums = squares;
    for (int64_t first = 0; first < count; first += CHECKED_AT_ONCE) {
        int64_t end = td_min(first + CHECKED_AT_ONCE, count);
        TD_PASTE(TD_PASTE(int, BITS), _t) doubtful = end - first < CHECKED_AT_ONCE;
        for (int64_t i = first; end - first == CHECKED_AT_ONCE && i < first + CHECKED_AT_ONCE; i++)
            doubtful |= TD_IS_UNRELIABLE(sums[i], (T)least);
        if (!doubtful) {
            KERNEL(put_in_form)(sums + first, CHECKED_AT_ONCE, form);
            continue;
        }
        int64_t at = first;
        while (at < end &&
               (!TD_IS_UNRELIABLE(sums[at], (T)least) || (sums[at] == 0 && !doubts_zero)))
            at++;
        KERNEL(put_in_form)(sums + first, at - first, form);
        if (at < end)
            return at;
    }
    return count;
}

static const td_gemm_kernels KERNEL(table) = {PANEL, KERNEL(multiply), KERNEL(pack_columns),
                                              KERNEL(finish_distances)};

#undef PANEL
#undef WIDTH
#undef VECTOR
#endif
