/* The functions and casts of one dtype. See arithmetic.cuh. */
#if BITS >= 32

/* Casts `a` to another dtype. */
template <typename Word> TD_DEVICE void TD_NAMED(cast)(td_dtype to, td_words<Word> &a)
{
#define CASE(enumerator, suffix, type, name, kind)                                                 \
    case enumerator:                                                                               \
        if constexpr (sizeof(type) <= sizeof(Word) && enumerator != DTYPE)                         \
            return td_apply<TD_NAMED(to_##suffix)>(a, a);                                          \
        break;
    switch (to) {
        TD_DTYPES(CASE)
    default: break;
    }
#undef CASE
    __trap();
}

/* `to` is the dtype of the result, which only a cast needs. */
template <typename Word>
TD_DEVICE void TD_NAMED(apply)(td_fn fn, td_dtype to, td_words<Word> &a, td_words<Word> &b)
{
#define CASE(enumerator, name, form)                                                               \
    case enumerator: return td_apply<TD_NAMED(name), td_is_long(enumerator, DTYPE)>(a, b);
    if constexpr (sizeof(T) <= sizeof(Word)) {
        switch (fn) {
            DTYPE_FUNCTIONS(CASE)
#if IS_FLOAT
            TD_TRANSCENDENTAL_FUNCTIONS(CASE)
#endif
        default: return TD_NAMED(cast)(to, a);
        }
    }
#undef CASE
    __trap();
}

#endif
