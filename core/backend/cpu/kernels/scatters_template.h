/* The scatters of one dtype. Signed integers are set and added as unsigned ones. */

INLINE T *KERNEL(target_run)(const td_runs *runs, int64_t slab)
{
    return (T *)runs->target + runs->offsets[slab];
}

INLINE const T *KERNEL(value_run)(const td_runs *runs, int64_t slab)
{
    return (const T *)runs->values + slab * runs->value_steps.row;
}

/* A run's first line is prefetched earlier, since prefetches are dropped during its TLB miss. */
INLINE void KERNEL(prefetch)(const td_runs *runs, const int64_t *slabs, int64_t left)
{
    int64_t bytes = td_min(runs->length * (int64_t)sizeof(T), MOST_BYTES_PREFETCHED);
    if (2 * SLABS_AHEAD >= left)
        return;
    /* Sorted slabs read their offsets out of order. */
    __builtin_prefetch(&runs->offsets[slabs[2 * SLABS_AHEAD]]);
    __builtin_prefetch(KERNEL(target_run)(runs, slabs[SLABS_AHEAD]));
    __builtin_prefetch(KERNEL(value_run)(runs, slabs[SLABS_AHEAD]));
    if (bytes <= TD_CACHE_LINE)
        return;
    td_prefetch_bytes(KERNEL(target_run)(runs, slabs[RUNS_AHEAD]), bytes);
    if (runs->value_steps.column == 1)
        td_prefetch_bytes(KERNEL(value_run)(runs, slabs[RUNS_AHEAD]), bytes);
}

/* Adding two narrow floats in float64 and rounding is adding them in float32 and rounding. */
INLINE T KERNEL(combine)(td_scatter_mode mode, T old, T value)
{
#if IS_HALF
    (void)mode;
    return TD_PASTE(TD_PASTE(td_to_, SUFFIX),
                    _f32)(TD_NAMED(to_f32)(old) + TD_NAMED(to_f32)(value));
#else
    return mode == TD_SCATTER_SET   ? value
           : mode == TD_SCATTER_ADD ? TD_NAMED(add)(old, value)
                                    : TD_NAMED(maximum)(old, value);
#endif
}

INLINE void KERNEL(apply_one)(td_scatter_mode mode, const td_runs *runs, int64_t slab)
{
    T *restrict target = KERNEL(target_run)(runs, slab);
    const T *restrict values = KERNEL(value_run)(runs, slab);
    int64_t step = runs->value_steps.column;
    if (runs->length == 1) {
        *target = KERNEL(combine)(mode, *target, *values);
    } else if (step == 1) {
        for (int64_t i = 0; i < runs->length; i++)
            target[i] = KERNEL(combine)(mode, target[i], values[i]);
    } else if (step == 0) {
        for (int64_t i = 0; i < runs->length; i++)
            target[i] = KERNEL(combine)(mode, target[i], *values);
    } else {
        for (int64_t i = 0; i < runs->length; i++)
            target[i] = KERNEL(combine)(mode, target[i], values[i * step]);
    }
}

INLINE void KERNEL(apply_all)(td_scatter_mode mode, td_runs runs, const int64_t *slabs,
                              int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        KERNEL(prefetch)(&runs, slabs + i, count - i);
        KERNEL(apply_one)(mode, &runs, slabs[i]);
    }
}

INLINE void KERNEL(apply_first)(td_scatter_mode mode, td_runs runs, int64_t count)
{
    if (runs.length > 1) {
        for (int64_t slab = 0; slab < count; slab++)
            KERNEL(apply_one)(mode, &runs, slab);
        return;
    }
    runs.length = 1; /* as a constant, which makes a much shorter loop */
#pragma GCC unroll 4
    for (int64_t slab = 0; slab < count; slab++)
        KERNEL(apply_one)(mode, &runs, slab);
}

#define DEFINE(name, mode)                                                                         \
    static void KERNEL(name)(const td_runs *runs, const int64_t *slabs, int64_t count)             \
    {                                                                                              \
        KERNEL(apply_all)(mode, *runs, slabs, count);                                              \
    }                                                                                              \
    static void KERNEL(name##_all)(const td_runs *runs, int64_t count)                             \
    {                                                                                              \
        KERNEL(apply_first)(mode, *runs, count);                                                   \
    }

#if IS_UNSIGNED
DEFINE(set, TD_SCATTER_SET)
#endif

#if IS_BOOL || (IS_SIGNED && BITS >= 32)
DEFINE(max, TD_SCATTER_MAX)
#endif

#if IS_UNSIGNED || (IS_FLOAT && BITS == 64)
DEFINE(add, TD_SCATTER_ADD)
#elif IS_FLOAT || IS_HALF
/* Slabs that share an offset are summed in float64, and rounded once. */
static void KERNEL(add_duplicates)(const td_runs *runs, const int64_t *slabs, int64_t count)
{
    int64_t step = runs->value_steps.column;
    for (int64_t first = 0; first < runs->length; first += SUMS_AT_ONCE) {
        int64_t width = td_min(SUMS_AT_ONCE, runs->length - first);
        T *target = KERNEL(target_run)(runs, slabs[0]) + first;
        double sums[SUMS_AT_ONCE];
        for (int64_t i = 0; i < width; i++)
            sums[i] = TD_NAMED(to_f64)(target[i]);
        for (int64_t s = 0; s < count; s++) {
            if ((s + 1) % SLABS_BETWEEN_CHECKS == 0 && td_job_should_stop(runs->job))
                return;
            const T *values = KERNEL(value_run)(runs, slabs[s]) + first * step;
            for (int64_t i = 0; step == 1 && i < width; i++)
                sums[i] += TD_NAMED(to_f64)(values[i]);
            for (int64_t i = 0; step != 1 && i < width; i++)
                sums[i] += TD_NAMED(to_f64)(values[i * step]);
        }
        for (int64_t i = 0; i < width; i++)
            target[i] = TD_PASTE(TD_PASTE(td_to_, SUFFIX), _f64)(sums[i]);
    }
}

static void KERNEL(add)(const td_runs *runs, const int64_t *slabs, int64_t count)
{
    for (int64_t first = 0, end = 0; first < count; first = end) {
        do {
            KERNEL(prefetch)(runs, slabs + end, count - end);
            end++;
        } while (end < count && runs->offsets[slabs[end]] == runs->offsets[slabs[first]]);

        if (end - first == 1)
            KERNEL(apply_one)(TD_SCATTER_ADD, runs, slabs[first]);
        else
            KERNEL(add_duplicates)(runs, slabs + first, end - first);
    }
}
#endif

#undef DEFINE
