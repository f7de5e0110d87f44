/* One float dtype. A loop's tail is padded to a vector, so no result depends on its position. */
#if IS_FLOAT

typedef T KERNEL(vector) __attribute__((vector_size(TD_VECTOR_BYTES)));
typedef T KERNEL(unaligned) __attribute__((vector_size(TD_VECTOR_BYTES), aligned(sizeof(T))));
typedef TD_PASTE(TD_PASTE(int, BITS), _t) KERNEL(mask)
    __attribute__((vector_size(TD_VECTOR_BYTES)));
enum { KERNEL(LANES) = TD_VECTOR_BYTES / sizeof(T) };

static inline KERNEL(vector) KERNEL(fetch)(const T *in, int64_t at, int64_t count)
{
    KERNEL(vector) elements = {0};
    if (count - at >= KERNEL(LANES))
        memcpy(&elements, in + at, sizeof elements);
    else
        memcpy(&elements, in + at, (size_t)(count - at) * sizeof(T));
    return elements;
}

static inline void KERNEL(store)(T *out, int64_t at, int64_t count, KERNEL(vector) elements)
{
    if (count - at >= KERNEL(LANES))
        memcpy(out + at, &elements, sizeof elements);
    else
        memcpy(out + at, &elements, (size_t)(count - at) * sizeof(T));
}

/* SLEEF overflows a little early: log1p of the largest floats, and pow and exp just below them. */
static inline bool KERNEL(overflowed)(KERNEL(vector) results)
{
    KERNEL(mask) infinite = (results == (T)INFINITY) | (results == -(T)INFINITY);
#if TD_VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)infinite, (__m512i)infinite) != 0;
#elif TD_VECTOR_BYTES == 32
    return _mm256_movemask_epi8((__m256i)infinite) != 0;
#else
    uint64_t words[TD_VECTOR_BYTES / 8];
    memcpy(words, &infinite, sizeof words);
    return (words[0] | words[1]) != 0;
#endif
}

/* Near 0, where tanh x rounds to x, SLEEF's result can be off by just over 1 ulp. */
static inline KERNEL(vector) KERNEL(keep_tiny)(KERNEL(vector) x, KERNEL(vector) results)
{
    const T tiny = BITS == 32 ? 0x1p-13 : 0x1p-28;
    KERNEL(mask) is_tiny = (x < tiny) & (x > -tiny);
    return (KERNEL(vector))(((KERNEL(mask))x & is_tiny) | ((KERNEL(mask))results & ~is_tiny));
}

typedef struct KERNEL(function) {
    KERNEL(vector) (*fast)(KERNEL(vector));
    T (*libm)(T);
    bool keeps_tiny;
} KERNEL(function);

INLINE KERNEL(vector) KERNEL(value_at)(KERNEL(function) function, KERNEL(vector) x)
{
    KERNEL(vector) results = function.fast(x);
    if (function.keeps_tiny)
        results = KERNEL(keep_tiny)(x, results);
    for (int lane = 0, some = KERNEL(overflowed)(results); some && lane < KERNEL(LANES); lane++)
        results[lane] = isinf(results[lane]) ? function.libm(x[lane]) : results[lane];
    return results;
}

INLINE void KERNEL(apply)(T *out, const T *in, int64_t count, KERNEL(function) function)
{
    int64_t i = 0;
    for (; i + KERNEL(LANES) <= count; i += KERNEL(LANES))
        *(KERNEL(unaligned) *)(out + i) =
            KERNEL(value_at)(function, *(const KERNEL(unaligned) *)(in + i));
    if (i < count)
        KERNEL(store)(out, i, count, KERNEL(value_at)(function, KERNEL(fetch)(in, i, count)));
}

TD_TRANSCENDENTAL_FUNCTIONS(DEFINE)

static void KERNEL(pow)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)c;
    for (int64_t i = 0; i < count; i += KERNEL(LANES)) {
        KERNEL(vector) x = KERNEL(fetch)(a, i, count);
        KERNEL(vector) y = KERNEL(fetch)(b, i, count);
        KERNEL(vector) results = KERNEL(SLEEF)(pow)(x, y);
        for (int lane = 0, some = KERNEL(overflowed)(results); some && lane < KERNEL(LANES); lane++)
            results[lane] = isinf(results[lane]) ? TD_NAMED(pow)(x[lane], y[lane]) : results[lane];
        KERNEL(store)(out, i, count, results);
    }
}

static void KERNEL(load)(td_kernels *kernels)
{
    TD_TRANSCENDENTAL_FUNCTIONS(LOAD)
    kernels->map[TD_FN_POW][DTYPE] = KERNEL(pow);
}

#endif
