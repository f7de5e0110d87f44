/* The rows of one dtype. */
#if IS_HALF || (IS_FLOAT && BITS == 32)

/* The last group of columns overlaps the one before it. */
INLINE void KERNEL(add_in_groups)(int vectors, double *out, const double *before,
                                  const td_matrix *table, const int64_t *picks, int64_t known)
{
    const int64_t step = table->steps.row, count = table->extent.rows, size = vectors * WIDTH;
    const td_vector_f64 one = td_opaque_one();
    rows_ahead ahead = {table->data, step * (int64_t)sizeof(T),
                        table->extent.columns * (int64_t)sizeof(T),
                        picks + td_min(TD_PICKS_AHEAD, known), picks + known};
    for (int64_t next = 0; next < table->extent.columns; next += size) {
        int64_t column = td_min(next, table->extent.columns - size);
        const T *start = (const T *)table->data + column;
        td_vector_f64 sums[2 * MOST_VECTORS];
        TD_UNROLLED
        for (int v = 0; v < 2 * vectors; v++)
            sums[v] = td_load_f64(before + column + v * WIDTH / 2);
        for (int64_t i = 0; i < count; i++) {
            prefetch_next(&ahead, size * (int64_t)sizeof(T));
            const T *row = start + picks[i] * step;
            TD_UNROLLED
            for (int v = 0; v < 2 * vectors; v++) {
#if IS_HALF
                float widened[WIDTH];
                td_store_f32(widened, TD_NAMED(load)(row + v / 2 * WIDTH));
                td_vector_f64 terms = td_load_widened(widened + v % 2 * WIDTH / 2);
#else
                td_vector_f64 terms = td_load_widened(row + v * WIDTH / 2);
#endif
                sums[v] = td_multiply_add_f64(terms, one, sums[v]);
            }
        }
        TD_UNROLLED
        for (int v = 0; v < 2 * vectors; v++)
            td_store_f64(out + column + v * WIDTH / 2, sums[v]);
    }
}

static void KERNEL(add_picked)(double *out, const double *before, const td_matrix *table,
                               const int64_t *picks, int64_t known)
{
    int64_t width = table->extent.columns;
    if (width >= MOST_VECTORS * WIDTH) {
        KERNEL(add_in_groups)(MOST_VECTORS, out, before, table, picks, known);
    } else if (width >= WIDTH) {
        KERNEL(add_in_groups)(1, out, before, table, picks, known);
    } else {
        memcpy(out, before, (size_t)width * sizeof *out);
        for (int64_t i = 0; i < table->extent.rows; i++) {
            for (int64_t column = 0; column < width; column++)
                out[column] += TD_NAMED(to_f64)(
                    ((const T *)table->data)[picks[i] * table->steps.row + column]);
        }
    }
}

#endif
