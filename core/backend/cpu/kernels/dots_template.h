/* The dot products of one dtype. Integers are multiplied as unsigned ones, which wrap. */
#if IS_FLOAT || (IS_UNSIGNED && BITS == 64)

/* A vector type, since the compiler would keep a plain array of lanes in memory. */
typedef T KERNEL(vector) __attribute__((vector_size(TD_VECTOR_BYTES)));
enum { KERNEL(WIDTH) = TD_VECTOR_BYTES / sizeof(T), KERNEL(PARTS) = LANES / KERNEL(WIDTH) };

/* Terms past the last whole round of lanes are added in order, after the fold. */
INLINE T KERNEL(sum_of_terms)(bool distance, const T *a, const T *b, int64_t count)
{
    T sum = 0;
    int64_t at = 0;
    if (count >= LANES) {
        KERNEL(vector) parts[KERNEL(PARTS)];
        TD_UNROLLED
        for (int part = 0; part < KERNEL(PARTS); part++)
            parts[part] = (KERNEL(vector)){0};
        for (; at + LANES <= count; at += LANES) {
            TD_UNROLLED
            for (int part = 0; part < KERNEL(PARTS); part++) {
                KERNEL(vector) x, y;
                memcpy(&x, a + at + part * KERNEL(WIDTH), sizeof x);
                memcpy(&y, b + at + part * KERNEL(WIDTH), sizeof y);
                parts[part] += TERM(distance, x, y);
            }
        }
        TD_UNROLLED
        for (int half = KERNEL(PARTS) / 2; half > 0; half /= 2) {
            TD_UNROLLED
            for (int part = 0; part < half; part++)
                parts[part] += parts[part + half];
        }
        T lanes[KERNEL(WIDTH)];
        memcpy(lanes, parts, sizeof lanes);
        TD_UNROLLED
        for (int half = KERNEL(WIDTH) / 2; half > 0; half /= 2) {
            TD_UNROLLED
            for (int lane = 0; lane < half; lane++)
                lanes[lane] += lanes[lane + half];
        }
        sum = lanes[0];
    }
    for (; at < count; at++)
        sum += TERM(distance, a[at], b[at]);
    return sum;
}

INLINE void KERNEL(sums_of_rows)(bool distance, T *out, const T *matrix, int64_t row_step,
                                 td_extent extent, const T *vector)
{
    for (int64_t visit = 0; visit < extent.rows; visit++) {
        int64_t row = td_interleaved(visit, extent.rows, TD_STREAM_BITS);
        out[row] += KERNEL(sum_of_terms)(distance, matrix + row * row_step, vector, extent.columns);
    }
}

static void KERNEL(rows)(void *out, const void *matrix, int64_t row_step, td_extent extent,
                         const void *vector)
{
    KERNEL(sums_of_rows)(false, out, matrix, row_step, extent, vector);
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
    KERNEL(sums_of_rows)(true, out, matrix, row_step, extent, vector);
}

/* Recomputes a distance directly after cancellation, an overflow or a NaN. */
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

static int64_t KERNEL(finish_distances)(void *squares, int64_t count, double least,
                                        td_distance_form form)
{
    T *sums = squares;
    int64_t reliable = 0;
    for (; reliable + CHECKED_AT_ONCE <= count; reliable += CHECKED_AT_ONCE) {
        TD_PASTE(TD_PASTE(int, BITS), _t) unreliable = 0;
        for (int64_t i = reliable; i < reliable + CHECKED_AT_ONCE; i++)
            unreliable += TD_IS_UNRELIABLE(sums[i], (T)least);
        if (unreliable > 0)
            break;
    }
    while (reliable < count && !TD_IS_UNRELIABLE(sums[reliable], (T)least))
        reliable++;

    for (int64_t i = 0; form.is_root && i < reliable; i++)
        sums[i] = TD_NAMED(sqrt)(sums[i]);
    for (int64_t i = 0; !form.is_root && form.gain != 1 && i < reliable; i++)
        sums[i] = (T)(sums[i] * form.gain);
    return reliable;
}
#endif

#endif
