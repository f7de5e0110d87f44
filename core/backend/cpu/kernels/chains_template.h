/* The chains of one float dtype. */
#if IS_FLOAT

#define VECTOR TD_NAMED(vector)
#define WIDTH ((int)(TD_VECTOR_BYTES / sizeof(T)))

#if BITS == 64
#define NARROW float
#define WIDEN(element) ((T)(element))
#define TO_NARROW(element) ((float)(element))
#define LOAD_NARROW td_load_widened
#define STORE_NARROW td_store_narrowed
#else
#define NARROW uint16_t
#define WIDEN td_to_f32_f16
#define TO_NARROW td_to_f16_f32
#define LOAD_NARROW td_load_f16
#define STORE_NARROW td_store_f16
#endif

/* With `is_single`, every lane is the one element. */
INLINE VECTOR KERNEL(fetch)(td_operand_form form, bool is_single, const void *operand, int64_t at)
{
    if (form == TD_UNIFORM)
        return TD_BROADCAST(VECTOR, *(const T *)operand);
    if (form == TD_NARROW)
        return is_single ? TD_BROADCAST(VECTOR, WIDEN(((const NARROW *)operand)[at]))
                         : LOAD_NARROW((const NARROW *)operand + at);
    return is_single ? TD_BROADCAST(VECTOR, ((const T *)operand)[at])
                     : TD_NAMED(load)((const T *)operand + at);
}

INLINE void KERNEL(put)(td_operand_form form, bool is_single, void *out, int64_t at, VECTOR value)
{
    if (form == TD_NARROW && is_single)
        ((NARROW *)out)[at] = TO_NARROW(value[0]);
    else if (form == TD_NARROW)
        STORE_NARROW((NARROW *)out + at, value);
    else if (is_single)
        ((T *)out)[at] = value[0];
    else
        TD_NAMED(store)((T *)out + at, value);
}

INLINE void KERNEL(apply)(td_link_action action, td_operand_form form, int vectors, VECTOR *held,
                          void *operand, int64_t at)
{
    TD_UNROLLED
    for (int i = 0; i < (vectors > 0 ? vectors : 1); i++, at += WIDTH) {
        VECTOR x =
            action < TD_LINK_STORE ? KERNEL(fetch)(form, vectors == 0, operand, at) : held[i];
        switch (action) {
        case TD_LINK_SET: held[i] = x; break;
        case TD_LINK_ADD: held[i] += x; break;
        case TD_LINK_SUB: held[i] -= x; break;
        case TD_LINK_SUB_FROM: held[i] = x - held[i]; break;
        case TD_LINK_MUL: held[i] *= x; break;
        case TD_LINK_DIV: held[i] /= x; break;
        case TD_LINK_DIV_INTO: held[i] = x / held[i]; break;
        case TD_LINK_STORE: KERNEL(put)(form, vectors == 0, operand, at, x); break;
        case TD_LINK_SQUARE: held[i] = x * x; break;
        case TD_LINK_SQRT: held[i] = TD_NAMED(roots)(x); break;
        case TD_LINK_NEG: held[i] = -x; break;
        default: held[i] = (VECTOR)((td_vector_u64)x & ~(td_vector_u64)(-(VECTOR){0})); break;
        }
    }
}

#define CASE(action, form)                                                                         \
    case TD_LINK_CODE(TD_LINK_##action, form):                                                     \
        KERNEL(apply)(TD_LINK_##action, form, vectors, held, values[link->operand], at);           \
        break;
#define CASES(action) CASE(action, TD_VARYING) CASE(action, TD_UNIFORM) CASE(action, TD_NARROW)

/* On `vectors` of elements; or if that is 0, on one element. */
INLINE void KERNEL(run_links)(int vectors, const td_chain_link *link, void *const *values,
                              int64_t at)
{
    VECTOR held[GROUP_VECTORS] = {0};
    for (;; link++) {
        switch (link->code) {
            /* clang-format off */
        CASES(SET) CASES(ADD) CASES(SUB) CASES(SUB_FROM) CASES(MUL) CASES(DIV) CASES(DIV_INTO)
        CASE(STORE, TD_VARYING) CASE(STORE, TD_NARROW)
        CASE(SQUARE, TD_VARYING) CASE(SQRT, TD_VARYING) CASE(NEG, TD_VARYING) CASE(ABS, TD_VARYING)
                /* clang-format on */
                default : __builtin_unreachable();
        }
        if (link->is_last)
            return;
    }
}

/* The last group overlaps the one before it, which is quicker than a tail of smaller ones. */
INLINE void KERNEL(run_groups)(int vectors, const td_chain_link *links, void *const *values,
                               int64_t count)
{
    int64_t size = vectors > 0 ? vectors * WIDTH : 1;
    for (int64_t at = 0; at < count; at += size)
        KERNEL(run_links)(vectors, links, values, td_min(at, count - size));
}

static void KERNEL(chain)(const td_chain_link *links, void *const *values, int64_t count)
{
    if (count >= GROUP_VECTORS * WIDTH)
        KERNEL(run_groups)(GROUP_VECTORS, links, values, count);
    else if (count >= WIDTH)
        KERNEL(run_groups)(1, links, values, count);
    else
        KERNEL(run_groups)(0, links, values, count);
}

#undef CASES
#undef CASE
#undef STORE_NARROW
#undef LOAD_NARROW
#undef TO_NARROW
#undef WIDEN
#undef NARROW
#undef WIDTH
#undef VECTOR
#endif
