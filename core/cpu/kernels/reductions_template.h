/* The reductions of one dtype. */
#define IS_KEY (IS_SIGNED && BITS >= 32)

#if IS_FLOAT
#define TOTAL double
#define accumulate accumulate_real

INLINE double KERNEL(total_of_run)(total kind, const T *run, int64_t count)
{
    double result = kind == PRODUCT;
    int64_t at = 0;
    if (count >= TD_LANES) {
        double lanes[TD_LANES];
        for (int lane = 0; lane < TD_LANES; lane++)
            lanes[lane] = result;
        for (; at + TD_LANES <= count; at += TD_LANES) {
            TD_VECTOR_LOOP
            for (int lane = 0; lane < TD_LANES; lane++)
                lanes[lane] = accumulate_real(kind, lanes[lane], run[at + lane]);
        }
        for (int half = TD_LANES / 2; half > 0; half /= 2) {
            for (int lane = 0; lane < half; lane++)
                lanes[lane] = combine_real(kind, lanes[lane], lanes[lane + half]);
        }
        result = lanes[0];
    }
    for (; at < count; at++)
        result = accumulate_real(kind, result, run[at]);
    return result;
}

#elif IS_KEY || IS_BOOL
#define TOTAL int64_t
#define accumulate combine_whole

INLINE int64_t KERNEL(total_of_run)(total kind, const T *run, int64_t count)
{
#if IS_BOOL
    uint16_t result = 0; /* a run is at most a block, and narrow sums fill wider vectors */
#else
    uint64_t result = kind == PRODUCT;
#endif
    for (int64_t i = 0; i < count; i++)
        result = kind == PRODUCT ? result * run[i] : result + run[i];
    return (int64_t)result;
}
#endif

#ifdef TOTAL
INLINE void KERNEL(total_rows)(total kind, td_slot *out, const T *in, td_extent extent)
{
    for (int64_t row = 0; row < extent.rows; row++)
        ((TOTAL *)out)[row] = KERNEL(total_of_run)(kind, in + row * extent.columns, extent.columns);
}

INLINE void KERNEL(total_columns)(total kind, td_slot *into, const T *in, td_extent extent)
{
    TOTAL *totals = (TOTAL *)into;
    for (int64_t row = 0; row < extent.rows; row++, in += extent.columns) {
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

static void KERNEL(sum_columns)(td_partials into, const void *in, td_extent extent,
                                int64_t position)
{
    (void)position;
    KERNEL(total_columns)(SUM, into.values, in, extent);
}

#if BITS == 64
static void KERNEL(product_rows)(td_partials out, const void *in, td_extent extent,
                                 int64_t position)
{
    (void)position;
    KERNEL(total_rows)(PRODUCT, out.values, in, extent);
}

static void KERNEL(product_columns)(td_partials into, const void *in, td_extent extent,
                                    int64_t position)
{
    (void)position;
    KERNEL(total_columns)(PRODUCT, into.values, in, extent);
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

#if IS_KEY
INLINE T KERNEL(max_of_run)(const T *run, int64_t count)
{
    T largest = run[0];
    for (int64_t i = 0; i < count; i++)
        largest = run[i] > largest ? run[i] : largest;
    return largest;
}

static void KERNEL(max_rows)(td_partials out, const void *in, td_extent extent, int64_t position)
{
    (void)position;
    for (int64_t row = 0; row < extent.rows; row++)
        out.values[row].whole =
            KERNEL(max_of_run)((const T *)in + row * extent.columns, extent.columns);
}

static void KERNEL(max_columns)(td_partials into, const void *in, td_extent extent,
                                int64_t position)
{
    (void)position;
    int64_t *largest = &into.values->whole;
    for (int64_t row = 0; row < extent.rows; row++) {
        const T *run = (const T *)in + row * extent.columns;
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++)
            largest[i] = td_max(largest[i], run[i]);
    }
}

/* The value is the position, and the extra is the key there. */
static void KERNEL(argmax_rows)(td_partials out, const void *in, td_extent extent, int64_t position)
{
    T count = (T)extent.columns; /* at most a block */
    for (int64_t row = 0; row < extent.rows; row++) {
        const T *run = (const T *)in + row * count;
        T largest = KERNEL(max_of_run)(run, count);
        T from_end = 0;
        for (T i = 0; i < count; i++)
            from_end = TD_NAMED(maximum)(from_end, (count - i) & -(T)(run[i] == largest));
        out.values[row].whole = position + count - from_end;
        out.extras[row].whole = largest;
    }
}

static void KERNEL(argmax_columns)(td_partials into, const void *in, td_extent extent,
                                   int64_t position)
{
    int64_t *places = &into.values->whole;
    int64_t *largest = &into.extras->whole;
    for (int64_t row = 0; row < extent.rows; row++) {
        const T *run = (const T *)in + row * extent.columns;
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++) {
            int64_t larger = -(int64_t)(run[i] > largest[i]);
            places[i] ^= (places[i] ^ (position + row)) & larger;
            largest[i] ^= (largest[i] ^ run[i]) & larger;
        }
    }
}
#endif

#undef IS_KEY
