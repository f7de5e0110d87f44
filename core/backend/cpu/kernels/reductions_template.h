/* The reductions of one dtype. */
#define IS_KEY (IS_SIGNED && BITS >= 32)

#if IS_FLOAT
#define TOTAL double
#define accumulate accumulate_real

INLINE double KERNEL(total_of_run)(total kind, const T *run, int64_t count)
{
    double result = kind == PRODUCT;
    int64_t at = 0;
    if (count >= TD_FEWEST_IN_LANES) {
        quad lanes[QUADS];
        TD_UNROLLED
        for (int q = 0; q < QUADS; q++)
            lanes[q] = (quad){result, result, result, result};
        for (; at + TD_LANES <= count; at += TD_LANES) {
            TD_UNROLLED
            for (int q = 0; q < QUADS; q++) {
                const T *four = run + at + 4 * q;
                quad elements = {four[0], four[1], four[2], four[3]};
#if TD_VECTOR_BYTES == 32 && BITS == 32
                if (kind == SUM) {
                    lanes[q] = td_multiply_add_f64(elements, td_opaque_one(), lanes[q]);
                    continue;
                }
#endif
                lanes[q] = ACCUMULATE(kind, lanes[q], elements);
            }
        }
        quad last =
            COMBINE(kind, COMBINE(kind, lanes[0], lanes[2]), COMBINE(kind, lanes[1], lanes[3]));
        result = COMBINE(kind, COMBINE(kind, last[0], last[2]), COMBINE(kind, last[1], last[3]));
    }
    for (; at < count; at++)
        result = accumulate(kind, result, run[at]);
    return result;
}

#elif IS_KEY || IS_BOOL
#define TOTAL int64_t
#define accumulate combine_whole

INLINE int64_t KERNEL(total_of_run)(total kind, const T *run, int64_t count)
{
#if IS_BOOL
    uint16_t result = 0; /* a run is at most a block long, and narrow sums vectorise better */
#else
    uint64_t result = kind == PRODUCT;
#endif
    for (int64_t i = 0; i < count; i++)
        result = kind == PRODUCT ? result * run[i] : result + run[i];
    return (int64_t)result;
}
#endif

#ifdef TOTAL
INLINE void KERNEL(total_rows)(total kind, td_accumulator *out, const T *in, td_extent extent)
{
    int64_t row = 0;
#if IS_FLOAT
    if (kind == SUM && extent.columns > 1 && extent.columns <= MOST_CHANNELS) {
        TD_FOR_CONSTANT(n, extent.columns, 2, MOST_CHANNELS)
        for (; row < extent.rows; row++) {
            double sum = 0;
            TD_UNROLLED
            for (int i = 0; i < n; i++)
                sum += in[row * n + i];
            ((double *restrict)out)[row] = sum;
        }
    }

    /* A short row is one dependent chain of additions, so eight rows run side by side. */
    for (int64_t n = extent.columns;
         n < TD_FEWEST_IN_LANES && row + TD_ROWS_SIDE_BY_SIDE <= extent.rows;
         row += TD_ROWS_SIDE_BY_SIDE) {
        double start = kind == PRODUCT;
        quad low = {start, start, start, start};
        quad high = low;
        for (const T *at = in + row * n, *end = at + n; at < end; at++) {
            low = ACCUMULATE(kind, low, ((quad){at[0], at[n], at[2 * n], at[3 * n]}));
            high = ACCUMULATE(kind, high, ((quad){at[4 * n], at[5 * n], at[6 * n], at[7 * n]}));
        }
        TD_UNROLLED
        for (int i = 0; i < 4; i++) {
            out[row + i].real = low[i];
            out[row + 4 + i].real = high[i];
        }
    }
#endif
    for (; row < extent.rows; row++)
        ((TOTAL *)out)[row] = KERNEL(total_of_run)(kind, in + row * extent.columns, extent.columns);
}

INLINE void KERNEL(total_columns)(total kind, td_accumulator *into, const T *in, int64_t step,
                                  td_extent extent)
{
    TOTAL *totals = (TOTAL *)into;
    int64_t row = 0;
    for (; row + TD_STREAMS <= extent.rows; row += TD_STREAMS, in += TD_STREAMS * step) {
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++) {
            TOTAL so_far = totals[i];
            TD_UNROLLED
            for (int stream = 0; stream < TD_STREAMS; stream++)
                so_far = accumulate(kind, so_far, in[stream * step + i]);
            totals[i] = so_far;
        }
    }
    for (; row < extent.rows; row++, in += step) {
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++)
            totals[i] = accumulate(kind, totals[i], in[i]);
    }
}

static void KERNEL(sum_rows)(td_partials out, const void *in, td_extent extent, int64_t position)
{
    (void)position;
    KERNEL(total_rows)(SUM, out.values, in, extent);
}

static void KERNEL(sum_columns)(td_partials into, const void *in, int64_t step, td_extent extent,
                                int64_t position)
{
    (void)position;
    KERNEL(total_columns)(SUM, into.values, in, step, extent);
}

#if BITS == 64
static void KERNEL(product_rows)(td_partials out, const void *in, td_extent extent,
                                 int64_t position)
{
    (void)position;
    KERNEL(total_rows)(PRODUCT, out.values, in, extent);
}

static void KERNEL(product_columns)(td_partials into, const void *in, int64_t step,
                                    td_extent extent, int64_t position)
{
    (void)position;
    KERNEL(total_columns)(PRODUCT, into.values, in, step, extent);
}

static void KERNEL(scan_rows)(void *out, const void *in, td_extent extent)
{
    for (int64_t at = 0; at < extent.rows * extent.columns;) {
        T sum = 0;
        for (int64_t end = at + extent.columns; at < end; at++)
            ((T *)out)[at] = sum = TD_NAMED(add)(sum, ((const T *)in)[at]);
    }
}

static void KERNEL(scan)(void *out, void *totals, const void *in, td_extent extent)
{
    T *sums = out;
    const T *elements = in;
    if (extent.columns == 1) {
        T sum = *(T *)totals;
        for (int64_t i = 0; i < extent.rows; i++)
            sums[i] = sum = TD_NAMED(add)(sum, elements[i]);
        *(T *)totals = sum;
        return;
    }
    for (int64_t row = 0; row < extent.rows; row++) {
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++)
            sums[i] = ((T *)totals)[i] = TD_NAMED(add)(((T *)totals)[i], elements[i]);
        sums += extent.columns;
        elements += extent.columns;
    }
}
#endif
#undef TOTAL
#undef accumulate
#endif

#if IS_SIGNED || (IS_UNSIGNED && BITS < 32)
INLINE T KERNEL(max_of_run)(const T *run, int64_t count)
{
    T largest = run[0];
    for (int64_t i = 0; i < count; i++)
        largest = run[i] > largest ? run[i] : largest;
    return largest;
}

static void KERNEL(largest)(void *out, const void *in, int64_t count)
{
    *(T *)out = KERNEL(max_of_run)(in, count);
}
#endif

#if IS_KEY
static void KERNEL(max_rows)(td_partials out, const void *in, td_extent extent, int64_t position)
{
    (void)position;
    for (int64_t row = 0; row < extent.rows; row++)
        out.values[row].whole =
            KERNEL(max_of_run)((const T *)in + row * extent.columns, extent.columns);
}

/* Compares TD_STREAMS rows in their own width before widening. The last row pads a short group. */
INLINE void KERNEL(best_of_columns)(bool with_places, td_partials into, const T *in, int64_t step,
                                    td_extent extent, int64_t position)
{
    int64_t *largest = with_places ? &into.extras->whole : &into.values->whole;
    int64_t *places = &into.values->whole;
    for (int64_t row = 0; row < extent.rows; row += TD_STREAMS) {
        const T *runs[TD_STREAMS];
        for (int stream = 0; stream < TD_STREAMS; stream++)
            runs[stream] = in + td_min(row + stream, extent.rows - 1) * step;
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++) {
            T best = runs[0][i];
            T which = 0;
            TD_UNROLLED
            for (T stream = 1; stream < TD_STREAMS; stream++) {
                which = TD_NAMED(maximum)(which, stream & -(T)(runs[stream][i] > best));
                best = TD_NAMED(maximum)(best, runs[stream][i]);
            }
            int64_t larger = -(int64_t)(best > largest[i]);
            if (with_places)
                places[i] ^= (places[i] ^ (position + row + which)) & larger;
            largest[i] ^= (largest[i] ^ best) & larger;
        }
    }
}

static void KERNEL(max_columns)(td_partials into, const void *in, int64_t step, td_extent extent,
                                int64_t position)
{
    KERNEL(best_of_columns)(false, into, in, step, extent, position);
}

/* Of a run of at least GROUP keys. The last group overlaps the one before it. */
INLINE T KERNEL(place_of_largest)(const T *run, T count, T *largest)
{
    enum { GROUP = 32 / sizeof(T) };
    typedef T group __attribute__((vector_size(32), aligned(sizeof(T))));
    group best = *(const group *)run, starts = {0};
    for (T next = GROUP; next < count; next += GROUP) {
        T at = TD_NAMED(minimum)(next, count - GROUP);
        group keys = *(const group *)(run + at), is_better = keys > best;
        best ^= (best ^ keys) & is_better;
        starts ^= (starts ^ at) & is_better;
    }
    T lanes[GROUP], places[GROUP], first = count;
    memcpy(lanes, &best, sizeof lanes);
    memcpy(places, &starts, sizeof places);
    T top = *largest = KERNEL(max_of_run)(lanes, GROUP);
#pragma omp simd reduction(min : first)
    for (T i = 0; i < GROUP; i++)
        first = TD_NAMED(minimum)(first, lanes[i] == top ? places[i] + i : count);
    return first;
}

/* The value is the position, and the extra is the key there. */
static void KERNEL(argmax_rows)(td_partials out, const void *in, td_extent extent, int64_t position)
{
    T count = (T)extent.columns; /* at most a block */
    for (int64_t row = 0; row < extent.rows; row++) {
        const T *run = (const T *)in + row * count;
        T largest = run[0], place = 0;
        if (count >= (T)(64 / sizeof(T))) {
            place = KERNEL(place_of_largest)(run, count, &largest);
        } else {
            for (T i = 1; i < count; i++) {
                place = run[i] > largest ? i : place;
                largest = TD_NAMED(maximum)(largest, run[i]);
            }
        }
        out.values[row].whole = position + place;
        out.extras[row].whole = largest;
    }
}

static void KERNEL(argmax_columns)(td_partials into, const void *in, int64_t step, td_extent extent,
                                   int64_t position)
{
    KERNEL(best_of_columns)(true, into, in, step, extent, position);
}
#endif

#undef IS_KEY
