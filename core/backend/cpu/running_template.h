/* The strip functions of one dtype. An unsigned product wraps. */
#if IS_FLOAT || (BITS == 64 && !IS_UNSIGNED)

#if IS_FLOAT
#define PRODUCT double
#define IS_NAN isnan
#else
#define PRODUCT uint64_t
#define IS_NAN(element) false
#endif

/* Each step waits for the last, so a few series take theirs together. */
static void TD_NAMED(multiply_rows)(const td_routine_call *call, series_strip part, void *products)
{
    const T *in = (const T *)call->inputs->data + part.first;
    T *out = (T *)call->outputs->data + part.first;
    PRODUCT held[ROWS_AT_ONCE];
    int64_t starts[ROWS_AT_ONCE];
    for (int j = 0; j < ROWS_AT_ONCE; j++) {
        held[j] = part.begin > 0 ? ((PRODUCT *)products)[j] : 1;
        starts[j] = td_min(j, part.width - 1) * part.step;
    }
    for (int64_t i = part.begin; i < part.end; i++) {
#pragma GCC unroll 8
        for (int j = 0; j < ROWS_AT_ONCE; j++)
            out[starts[j] + i] = (T)(held[j] *= (PRODUCT)in[starts[j] + i]);
    }
    memcpy(products, held, sizeof held);
}

static void TD_NAMED(multiply_columns)(const td_routine_call *call, series_strip part,
                                       void *products)
{
    const T *in = (const T *)call->inputs->data + part.first;
    T *out = (T *)call->outputs->data + part.first;
    PRODUCT *held = products;
    for (int64_t j = 0; part.begin == 0 && j < part.width; j++)
        held[j] = 1;
    for (int64_t at = part.begin * part.step; at < part.end * part.step; at += part.step) {
        for (int64_t j = 0; j < part.width; j++)
            out[at + j] = (T)(held[j] *= (PRODUCT)in[at + j]);
    }
}

static inline bool TD_NAMED(replaces)(T next, T best, bool largest)
{
    return (largest ? next >= best : next <= best) || IS_NAN(next);
}

/* The inner loop passes the elements that change nothing, which are nearly all. */
static void TD_NAMED(compare_rows)(const td_routine_call *call, series_strip part, void *unused)
{
    (void)unused;
    const bool largest = call->options.largest;
    for (int64_t start = part.first; start < part.first + part.width * part.step;
         start += part.step) {
        const T *in = (const T *)call->inputs->data + start;
        T *out = (T *)call->outputs[0].data + start;
        int64_t *places = (int64_t *)call->outputs[1].data + start;
        int64_t place = part.begin > 0 ? places[part.begin - 1] : 0;
        for (int64_t i = part.begin; i < part.end; place = i) {
            T best = in[place];
            for (; i < part.end && (i == place || !TD_NAMED(replaces)(in[i], best, largest)); i++)
                out[i] = best, places[i] = place;
        }
    }
}

static void TD_NAMED(compare_columns)(const td_routine_call *call, series_strip part, void *unused)
{
    (void)unused;
    const T *in = (const T *)call->inputs->data + part.first;
    T *out = (T *)call->outputs[0].data + part.first;
    int64_t *places = (int64_t *)call->outputs[1].data + part.first;
    const bool largest = call->options.largest;
    for (int64_t i = part.begin; i < part.end; i++) {
        for (int64_t at = i * part.step; at < i * part.step + part.width; at++) {
            bool is_new = i == 0 || TD_NAMED(replaces)(in[at], out[at - part.step], largest);
            out[at] = is_new ? in[at] : out[at - part.step];
            places[at] = is_new ? i : places[at - part.step];
        }
    }
}

#undef IS_NAN
#undef PRODUCT
#endif
