/* One float dtype. A loop's tail is padded to a vector, so that no result depends on its position.
 */
#if IS_FLOAT

typedef T KERNEL(vector) __attribute__((vector_size(VECTOR_BYTES)));
enum { KERNEL(LANES) = VECTOR_BYTES / sizeof(T) };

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

TD_TRANSCENDENTAL_FUNCTIONS(DEFINE)

static void KERNEL(pow)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)c;
    for (int64_t i = 0; i < count; i += KERNEL(LANES)) {
        KERNEL(vector) base = KERNEL(fetch)(a, i, count);
        KERNEL(store)(out, i, count, KERNEL(SLEEF)(pow)(base, KERNEL(fetch)(b, i, count)));
    }
}

static void KERNEL(load)(td_kernels *kernels)
{
    TD_TRANSCENDENTAL_FUNCTIONS(LOAD)
    kernels->map[TD_FN_POW][DTYPE] = KERNEL(pow);
}

#endif
