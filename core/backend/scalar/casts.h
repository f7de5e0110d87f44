/* The casts from one dtype. See scalar.h. */

#if IS_HALF
#define EXACT float
#define exactly TD_PASTE(TD_PASTE(td_, SUFFIX), _to_f32)
#else
#define EXACT T
#define exactly
#endif

TD_SCALAR uint8_t TD_NAMED(to_b8)(T a)
{
    return exactly(a) != 0;
}

TD_SCALAR float TD_NAMED(to_f32)(T a)
{
    return (float)exactly(a);
}

TD_SCALAR double TD_NAMED(to_f64)(T a)
{
    return (double)exactly(a);
}

/* A float32 that rounds to a 16-bit float just as `a` would. */
TD_SCALAR float TD_NAMED(to_odd_f32)(T a)
{
#if BITS <= 16 || (IS_FLOAT && BITS == 32)
    return (float)exactly(a);
#elif IS_FLOAT || BITS == 32
    return td_f64_to_odd_f32((double)a);
#else
    T sticky = (a & ~(T)0x7FF) | ((a & 0x7FF) != 0 ? 0x800 : 0);
    return td_f64_to_odd_f32((double)(fabs((double)a) < 0x1p53 ? a : sticky));
#endif
}

TD_SCALAR uint16_t TD_NAMED(to_f16)(T a)
{
    return td_f32_to_f16(TD_NAMED(to_odd_f32)(a));
}

TD_SCALAR uint16_t TD_NAMED(to_bf16)(T a)
{
    return td_f32_to_bf16(TD_NAMED(to_odd_f32)(a));
}

#if IS_FLOAT || IS_HALF
/* `highest` may round up, to the first float that is out of range. */
#define TO_INTEGER(suffix, type, lowest, highest)                                                  \
    TD_SCALAR type TD_NAMED(to_##suffix)(T a)                                                      \
    {                                                                                              \
        EXACT x = exactly(a);                                                                      \
        type inside = (type)(x > (EXACT)(lowest) && x < (EXACT)(highest) ? x : 0);                 \
        return x >= (EXACT)(highest) ? (highest) : x <= (EXACT)(lowest) ? (lowest) : inside;       \
    }
#else
#define TO_INTEGER(suffix, type, lowest, highest)                                                  \
    TD_SCALAR type TD_NAMED(to_##suffix)(T a)                                                      \
    {                                                                                              \
        return (type)a;                                                                            \
    }
#endif
TD_INTEGER_TYPES(TO_INTEGER)

#undef TO_INTEGER
#undef EXACT
#undef exactly
