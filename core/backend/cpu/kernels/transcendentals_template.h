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

/* A function of one operand ignores its second. */
typedef struct KERNEL(function) {
    KERNEL(vector) (*fast)(KERNEL(vector), KERNEL(vector));
    T (*scalar)(T, T);
    bool keeps_tiny;
} KERNEL(function);

INLINE KERNEL(vector)
    KERNEL(value_at)(KERNEL(function) function, KERNEL(vector) x, KERNEL(vector) y)
{
    KERNEL(vector) results = function.fast(x, y);
    if (function.keeps_tiny)
        results = KERNEL(keep_tiny)(x, results);
    for (int lane = 0, some = KERNEL(overflowed)(results); some && lane < KERNEL(LANES); lane++)
        results[lane] = isinf(results[lane]) ? function.scalar(x[lane], y[lane]) : results[lane];
    return results;
}

INLINE void KERNEL(apply)(T *out, const T *a, const T *b, int64_t count, KERNEL(function) function)
{
    int64_t i = 0;
    for (; i + KERNEL(LANES) <= count; i += KERNEL(LANES))
        *(KERNEL(unaligned) *)(out + i) = KERNEL(value_at)(
            function, *(const KERNEL(unaligned) *)(a + i), *(const KERNEL(unaligned) *)(b + i));
    if (i == count)
        return;
    KERNEL(vector) x = KERNEL(fetch)(a, i, count), y = KERNEL(fetch)(b, i, count);
    KERNEL(store)(out, i, count, KERNEL(value_at)(function, x, y));
}

TD_PRECISE_LIBRARY_FUNCTIONS(FROM_SLEEF)
TD_FAST_LIBRARY_FUNCTIONS(FROM_FASTEST)
FROM_SLEEF(TD_FN_POW, pow, BINARY)

static void KERNEL(load)(td_kernels *kernels)
{
    TD_TRANSCENDENTAL_FUNCTIONS(LOAD)
    LOAD(TD_FN_POW, pow, BINARY)
}

#endif
