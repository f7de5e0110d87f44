/* The remainders of one float dtype. */
#if IS_FLOAT

static inline bool KERNEL(is_easy)(T a, T b)
{
#if HAS_FMA
    return TD_NAMED(has_small_quotient)(a, b);
#else
    /* Below 2^28, a quotient of two float32 that is not whole cannot round to a whole float64. */
    const T most = BITS == 32 ? 0x1p28 : 0;
    return (TD_NAMED(abs)(a) < TD_NAMED(abs)(b) * most) & (TD_NAMED(abs)(b) < INFINITY);
#endif
}

static inline T KERNEL(easy_fmod)(T a, T b)
{
#if HAS_FMA
    return TD_NAMED(fmod_of_small_quotient)(a, b);
#else
    return KERNEL(LIBM)(copysign)((T)(a - (double)(int32_t)((double)a / b) * b), a);
#endif
}

static inline T KERNEL(from_rest)(td_fn fn, T a, T b, T rest)
{
    return fn == TD_FN_FMOD        ? rest
           : fn == TD_FN_REMAINDER ? TD_NAMED(remainder_after)(b, rest)
                                   : TD_NAMED(floor_div_after)(a, b, rest);
}

INLINE void KERNEL(divide)(td_fn fn, T *out, const T *a, const T *b, int64_t count)
{
    TD_PASTE(TD_PASTE(int, BITS), _t) hard = 0;
    for (int64_t i = 0; i < count; i++)
        hard += !KERNEL(is_easy)(a[i], b[i]);

    if (hard == 0) {
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < count; i++)
            out[i] = KERNEL(from_rest)(fn, a[i], b[i], KERNEL(easy_fmod)(a[i], b[i]));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        T rest = KERNEL(is_easy)(a[i], b[i]) ? KERNEL(easy_fmod)(a[i], b[i])
                                             : TD_NAMED(fmod)(a[i], b[i]);
        out[i] = KERNEL(from_rest)(fn, a[i], b[i], rest);
    }
}

static void KERNEL(fmod)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)c;
    KERNEL(divide)(TD_FN_FMOD, out, a, b, count);
}

static void KERNEL(remainder)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)c;
    KERNEL(divide)(TD_FN_REMAINDER, out, a, b, count);
}

static void KERNEL(floor_div)(void *out, const void *a, const void *b, const void *c, int64_t count)
{
    (void)c;
    KERNEL(divide)(TD_FN_FLOOR_DIV, out, a, b, count);
}

static void KERNEL(load)(td_kernels *kernels)
{
    kernels->map[TD_FN_FMOD][DTYPE] = KERNEL(fmod);
    kernels->map[TD_FN_REMAINDER][DTYPE] = KERNEL(remainder);
    kernels->map[TD_FN_FLOOR_DIV][DTYPE] = KERNEL(floor_div);
}

#endif
