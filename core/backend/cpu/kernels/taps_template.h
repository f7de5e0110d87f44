/* One float dtype. */
#if IS_FLOAT

#define VECTOR TD_NAMED(vector)
#define WIDTH ((int)(TD_VECTOR_BYTES / sizeof(T)))

INLINE void KERNEL(sum_patch)(int rows, int vectors, const td_taps_block *block, int64_t row,
                              int64_t position)
{
    const int64_t depth = block->depth, out_step = block->out_step;
    const T *weights = (const T *)block->weights + row * depth,
            *elements = (const T *)block->elements + position;
    const T *bias = (const T *)block->bias + row;
    const int32_t *offsets = block->offsets;
    const int in_last = (int)td_min(WIDTH, block->positions - position - (vectors - 1) * WIDTH);
    T *out = (T *)block->out + row * out_step + position;
    VECTOR totals[MOST_ROWS * MOST_VECTORS];
    for (int64_t first = 0;; first += TD_CHUNK) {
        VECTOR sums[MOST_ROWS][VECTORS_OF_A_ROW];
        TD_UNROLLED
        for (int i = 0; i < rows * vectors; i++)
            sums[i / vectors][i % vectors] = (VECTOR){0};
        for (int64_t k = first, end = td_min(first + TD_CHUNK, depth); k < end; k++) {
            VECTOR theirs[VECTORS_OF_A_ROW];
            TD_UNROLLED
            for (int v = 0; v < vectors; v++)
                theirs[v] = TD_NAMED(load)(elements + offsets[k] + v * WIDTH);
            TD_UNROLLED
            for (int i = 0; i < rows; i++) {
                VECTOR own = TD_BROADCAST(VECTOR, weights[i * depth + k]);
                TD_UNROLLED
                for (int v = 0; v < vectors; v++)
                    sums[i][v] = TD_NAMED(multiply_add)(own, theirs[v], sums[i][v]);
            }
        }
        TD_UNROLLED
        for (int i = 0; i < rows * vectors; i++)
            totals[i] = sums[i / vectors][i % vectors] +
                        (first > 0 ? totals[i] : TD_BROADCAST(VECTOR, bias[i / vectors]));
        if (first + TD_CHUNK >= depth)
            break;
    }
    TD_UNROLLED
    for (int i = 0; i < rows * vectors; i++) {
        T *to = out + i / vectors * out_step + i % vectors * WIDTH;
        if (i % vectors < vectors - 1)
            TD_NAMED(store)(to, totals[i]);
        else
            TD_NAMED(store_first)(to, totals[i], in_last);
    }
}

/* One vector alone would wait for its loads, so the last four are two pairs. */
static void KERNEL(sum_rows)(const td_taps_block *block, int64_t row)
{
    for (int64_t done = 0, left = td_ceil_div(block->positions, WIDTH); left > 0;) {
        int64_t count = left == MOST_VECTORS + 1 ? 2 : td_min(left, MOST_VECTORS);
        TD_FOR_CONSTANT(vectors, count, 1, MOST_VECTORS)
        KERNEL(sum_patch)(MOST_ROWS, vectors, block, row, done * WIDTH);
        done += count;
        left -= count;
    }
}

static void KERNEL(sum_row)(const td_taps_block *block, int64_t row)
{
    int64_t done = 0, count = td_ceil_div(block->positions, WIDTH);
    TD_UNROLLED
    for (int vectors = VECTORS_OF_A_ROW; vectors > 0; vectors /= 2) {
        for (; done + vectors <= count; done += vectors)
            KERNEL(sum_patch)(1, vectors, block, row, done * WIDTH);
    }
}

static void KERNEL(multiply)(const td_taps_block *block)
{
    int64_t row = 0;
    for (; row + MOST_ROWS <= block->rows; row += MOST_ROWS)
        KERNEL(sum_rows)(block, row);
    for (; row < block->rows; row++)
        KERNEL(sum_row)(block, row);
}

#undef WIDTH
#undef VECTOR
#endif
