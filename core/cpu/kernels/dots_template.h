/* One dtype. Integers are multiplied as unsigned ones, which wrap. */
#if IS_FLOAT || (IS_UNSIGNED && BITS == 64)

INLINE T KERNEL(term)(bool distance, T a, T b)
{
    return distance ? (a - b) * (a - b) : a * b;
}

/* Terms past the last whole round of lanes are added in order, after the fold. */
INLINE T KERNEL(sum_of_terms)(bool distance, const T *a, const T *b, int64_t count)
{
    T sum = 0;
    int64_t at = 0;
    if (count >= LANES) {
        T lanes[LANES] = {0};
        for (; at + LANES <= count; at += LANES) {
            TD_VECTOR_LOOP
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] += KERNEL(term)(distance, a[at + lane], b[at + lane]);
        }
        for (int half = LANES / 2; half > 0; half /= 2) {
            for (int lane = 0; lane < half; lane++)
                lanes[lane] += lanes[lane + half];
        }
        sum = lanes[0];
    }
    for (; at < count; at++)
        sum += KERNEL(term)(distance, a[at], b[at]);
    return sum;
}

static void KERNEL(rows)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                         const void *vector)
{
    for (int64_t row = 0; row < extent.rows; row++)
        ((T *)out)[row] +=
            KERNEL(sum_of_terms)(false, (const T *)matrix + row * row_step, vector, extent.columns);
}

INLINE void KERNEL(add_scaled)(T *restrict sums, const T *restrict run, T factor, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += run[i] * factor;
}

static void KERNEL(columns)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                            const void *vector)
{
    int64_t in_lanes = extent.rows / LANES * LANES;
    for (int64_t first = 0; first < extent.columns; first += COLUMNS_AT_ONCE) {
        int64_t width = td_min(COLUMNS_AT_ONCE, extent.columns - first);
        const T *run = (const T *)matrix + first;
        T lanes[LANES][COLUMNS_AT_ONCE];
        memset(lanes, 0, in_lanes > 0 ? sizeof lanes : sizeof lanes[0]);
        for (int64_t row = 0; row < in_lanes; row++) {
            td_prefetch_bytes(run + (row + 4) * row_step, width * (int64_t)sizeof(T));
            KERNEL(add_scaled)
            (lanes[row % LANES], run + row * row_step, ((const T *)vector)[row], width);
        }
        for (int half = LANES / 2; in_lanes > 0 && half > 0; half /= 2) {
            for (int lane = 0; lane < half; lane++)
                KERNEL(add_scaled)(lanes[lane], lanes[lane + half], 1, width);
        }
        for (int64_t row = in_lanes; row < extent.rows; row++)
            KERNEL(add_scaled)(lanes[0], run + row * row_step, ((const T *)vector)[row], width);
        KERNEL(add_scaled)((T *)out + first, lanes[0], 1, width);
    }
}

#if IS_FLOAT
static void KERNEL(distances)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                              const void *vector)
{
    for (int64_t row = 0; row < extent.rows; row++)
        ((T *)out)[row] +=
            KERNEL(sum_of_terms)(true, (const T *)matrix + row * row_step, vector, extent.columns);
}

/* The test is also false after an overflow, or with a NaN. */
static void KERNEL(from_dots)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                              const void *vector, const void *dots, const void *norms)
{
    T own_norm = KERNEL(sum_of_terms)(false, vector, vector, extent.columns);
    for (int64_t row = 0; row < extent.rows; row++) {
        T both_norms = own_norm + ((const T *)norms)[row];
        T distance = both_norms - 2 * ((const T *)dots)[row];
        if (!(distance > both_norms * LEAST_SHARE_KEPT))
            distance = KERNEL(sum_of_terms)(true, (const T *)matrix + row * row_step, vector,
                                            extent.columns);
        ((T *)out)[row] += distance;
    }
}
#endif

#endif
