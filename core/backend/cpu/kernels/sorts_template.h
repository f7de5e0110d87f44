/* The sort kernels for keys of one width, and the selection kernel for floats. */
#if IS_FLOAT

INLINE int64_t KERNEL(skip_within)(bool above, const T *elements, int64_t count, T limit)
{
    enum { WIDTH = TD_VECTOR_BYTES / sizeof(T) };
    int64_t at = 0;
    for (int vectors = 4; vectors > 0; vectors /= 4) {
        for (; at + vectors * WIDTH <= count; at += vectors * WIDTH) {
            td_vector_i32 beyond = {0};
            for (int v = 0; v < vectors; v++) {
                TD_NAMED(vector) next = TD_NAMED(load)(elements + at + v * WIDTH);
                beyond |= (td_vector_i32)(above ? ~(next <= limit) : next < limit);
            }
            if (td_any_lane(beyond))
                break;
        }
    }
    while (at < count && (above ? elements[at] <= limit : !(elements[at] < limit)))
        at++;
    return at;
}

static int64_t KERNEL(find_beyond)(const void *in, int64_t count, double threshold, bool above)
{
    if (isnan(threshold))
        return 0;
    return above ? KERNEL(skip_within)(true, in, count, (T)threshold)
                 : KERNEL(skip_within)(false, in, count, (T)threshold);
}

#elif IS_SIGNED && BITS >= 32

#if BITS == 32
#define ITEM td_narrow_item
#define U uint32_t
#else
#define ITEM td_wide_item
#define U uint64_t
#endif
#define SIGN_BIT ((U)1 << (BITS - 1))

static void KERNEL(tally)(td_tally *tally, const void *keys, int64_t count, td_bracket bracket)
{
    T lowest = (T)bracket.lowest;
    T highest = (T)bracket.highest;
    T least = highest;
    T greatest = lowest;
    T below = 0; /* `count` is at most a short row's length, so T holds it */
    T above = 0;
    for (int64_t i = 0; i < count; i++) {
        T key = ((const T *)keys)[i];
        below += key < lowest;
        above += key > highest;
        least = TD_NAMED(minimum)(least, key);
        greatest = TD_NAMED(maximum)(greatest, key);
    }
    tally->below += below;
    tally->inside += count - below - above;
    tally->seen.lowest = td_min(tally->seen.lowest, td_max(least, lowest));
    tally->seen.highest = td_max(tally->seen.highest, td_min(greatest, highest));
}

static int64_t KERNEL(collect)(void *items, const void *keys, int64_t count, td_bracket bracket,
                               int64_t position)
{
    const U *bits = keys;
    U lowest = (U)bracket.lowest;
    U span = (U)bracket.highest - lowest;
    ITEM *next = items;
    if (span == (U)-1) {
        for (int64_t i = 0; i < count; i++)
            next[i] = (ITEM){bits[i] ^ SIGN_BIT, (U)(position + i)};
        return count;
    }
    int64_t at = 0;
    for (; at + FILTER_GROUP <= count; at += FILTER_GROUP) {
        uint8_t flags[FILTER_GROUP];
        for (int i = 0; i < FILTER_GROUP; i++)
            flags[i] = (U)(bits[at + i] - lowest) <= span;
        for (uint64_t inside = flags_as_bits(flags); inside; inside &= inside - 1) {
            int64_t i = at + __builtin_ctzll(inside);
            *next++ = (ITEM){bits[i] ^ SIGN_BIT, (U)(position + i)};
        }
    }
    for (; at < count; at++) {
        if ((U)(bits[at] - lowest) <= span)
            *next++ = (ITEM){bits[at] ^ SIGN_BIT, (U)(position + at)};
    }
    return next - (ITEM *)items;
}

/* Bisects the range of keys, by counting, until it holds little more than ranks [first, last]. */
static rank_window KERNEL(bisect)(const T *keys, int64_t count, rank_window now, int64_t first,
                                  int64_t last)
{
    while (now.through - now.below > last - first + LONGEST_INSERTION_SORT / 2 &&
           now.keys.lowest < now.keys.highest) {
        T middle = (T)((U)now.keys.lowest + ((U)now.keys.highest - (U)now.keys.lowest) / 2);
        T above = 0;
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            above += keys[i] > middle;
        rank_window lower = {{now.keys.lowest, middle}, now.below, count - above};
        rank_window upper = {{middle + 1, now.keys.highest}, count - above, now.through};
        if (first < lower.through && lower.through <= last) {
            lower = KERNEL(bisect)(keys, count, lower, first, first);
            upper = KERNEL(bisect)(keys, count, upper, last, last);
            return (rank_window){
                {lower.keys.lowest, upper.keys.highest}, lower.below, upper.through};
        }
        now = last < lower.through ? lower : upper;
    }
    return now;
}

static td_bracket KERNEL(bracket)(const void *keys, int64_t count, int64_t *first, int64_t wanted)
{
    td_tally all = {.seen = {INT64_MAX, INT64_MIN}};
    KERNEL(tally)(&all, keys, count, (td_bracket){(T)SIGN_BIT, (T)~SIGN_BIT});
    rank_window found =
        KERNEL(bisect)(keys, count, (rank_window){all.seen, 0, count}, *first, *first + wanted - 1);
    *first -= found.below;
    return found.keys;
}

static void KERNEL(insertion_sort)(ITEM *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        ITEM moving = items[i];
        int64_t place = i;
        for (; place > 0 && items[place - 1].key > moving.key; place--)
            items[place] = items[place - 1];
        items[place] = moving;
    }
}

static inline uint64_t KERNEL(digits_of)(ITEM item, td_digit digit)
{
    return (U)(item.key - (U)digit.base) >> digit.shift;
}

static inline void KERNEL(count_bits)(int64_t *counts, const ITEM *items, int64_t count,
                                      td_digit digit, uint64_t mask)
{
    for (int64_t i = 0; i < count; i++)
        counts[KERNEL(digits_of)(items[i], digit) & mask]++;
}

static inline void KERNEL(distribute_bits)(ITEM *restrict out, int64_t *restrict next,
                                           const ITEM *restrict items, int64_t count,
                                           td_digit digit, uint64_t mask)
{
    for (int64_t i = 0; i < count; i++)
        out[next[KERNEL(digits_of)(items[i], digit) & mask]++] = items[i];
}

/* Returns false if the job was stopped before the pass was complete. */
static bool KERNEL(radix_pass)(const td_job *job, ITEM *out, const ITEM *items, int64_t count,
                               td_digit digit, int bits)
{
    int64_t next[TD_BUCKETS];
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    memset(next, 0, (mask + 1) * sizeof *next);
    int64_t at = 0;
    for (; should_continue(job, at, count); at += TD_SORTED_AT_ONCE)
        KERNEL(count_bits)(next, items + at, td_min(TD_SORTED_AT_ONCE, count - at), digit, mask);
    if (at < count)
        return false;
    for (int64_t bucket = 0, start = 0; bucket <= (int64_t)mask; bucket++) {
        int64_t size = next[bucket];
        next[bucket] = start;
        start += size;
    }
    for (at = 0; should_continue(job, at, count); at += TD_SORTED_AT_ONCE) {
        int64_t some = td_min(TD_SORTED_AT_ONCE, count - at);
        KERNEL(distribute_bits)(out, next, items + at, some, digit, mask);
    }
    return at >= count;
}

static inline int KERNEL(range_bits)(const ITEM *items, int64_t count, U *base)
{
    U least = items[0].key;
    U greatest = least;
    for (int64_t i = 0; i < count; i++) {
        least = items[i].key < least ? items[i].key : least;
        greatest = items[i].key > greatest ? items[i].key : greatest;
    }
    *base = least;
    return bits_in(greatest - least);
}

/* LSD radix sort on the top few digits of the keys' range, then recursion on runs still tied. */
static void KERNEL(sort)(const td_job *job, void *items, void *spare, int64_t count)
{
    ITEM *sorted = items;
    if (count <= LONGEST_INSERTION_SORT) {
        KERNEL(insertion_sort)(sorted, count);
        return;
    }
    U least = 0;
    int range_bits = KERNEL(range_bits)(sorted, count, &least);
    int widest = (int)td_min(bits_in((uint64_t)count) + 1, TD_DIGIT_BITS);
    int useful_bits = bits_in((uint64_t)count) + SPARE_BITS; /* enough to leave few ties */
    int passes = (int)td_min(td_ceil_div(td_min(range_bits, useful_bits), widest), MOST_PASSES);
    int bits = passes > 0 ? (int)td_min(widest, td_ceil_div(range_bits, passes)) : 0;
    td_digit digit = {least, (int)td_max(range_bits - passes * bits, 0)};

    ITEM *arrays[] = {items, spare};
    for (int pass = 0; pass < passes; pass++) {
        td_digit next = {least, digit.shift + pass * bits};
        if (!KERNEL(radix_pass)(job, arrays[~pass & 1], arrays[pass & 1], count, next, bits))
            return;
    }
    if (passes & 1)
        memcpy(items, spare, (size_t)count * sizeof(ITEM));

    for (int64_t first = 0, end = 1; digit.shift > 0 && first < count; first = end++) {
        uint64_t tied = KERNEL(digits_of)(sorted[first], digit);
        while (end < count && KERNEL(digits_of)(sorted[end], digit) == tied)
            end++;
        if (end - first > 1)
            KERNEL(sort)(job, sorted + first, spare, end - first);
        if (first / TD_SORTED_AT_ONCE < end / TD_SORTED_AT_ONCE && td_job_should_stop(job))
            return;
    }
}

/* Radix select: repeatedly keeps only the buckets that hold wanted ranks. Returns the new count. */
static int64_t KERNEL(select)(void *items, int64_t count, int64_t *first, int64_t wanted)
{
    ITEM *kept = items;
    for (int64_t before = INT64_MAX;
         count < before && count > 2 * wanted + LONGEST_INSERTION_SORT;) {
        U least = 0;
        int bits = (int)td_min(bits_in((uint64_t)count) - 3, TD_DIGIT_BITS);
        td_digit digit = {.shift = (int)td_max(KERNEL(range_bits)(kept, count, &least) - bits, 0)};
        digit.base = least;
        int64_t counts[TD_BUCKETS];
        memset(counts, 0, sizeof *counts << bits);
        KERNEL(count_bits)(counts, kept, count, digit, TD_BUCKETS - 1);

        uint64_t lowest = 0;
        uint64_t span = 0;
        for (; *first >= counts[lowest]; lowest++)
            *first -= counts[lowest];
        for (int64_t held = counts[lowest]; held < *first + wanted;)
            held += counts[lowest + ++span];

        before = count;
        count = 0;
        for (int64_t i = 0; i < before; i++) {
            ITEM item = kept[i];
            kept[count] = item;
            count += KERNEL(digits_of)(item, digit) - lowest <= span;
        }
    }
    return count;
}

static void KERNEL(argsort)(const td_job *job, int64_t *out, void *items, void *spare,
                            int64_t count, int64_t first, int64_t wanted)
{
    count = KERNEL(select)(items, count, &first, wanted);
    KERNEL(sort)(job, items, spare, count);
    for (int64_t at = 0; should_continue(job, at, wanted); at += TD_SORTED_AT_ONCE) {
        for (int64_t i = at; i < td_min(at + TD_SORTED_AT_ONCE, wanted); i++)
            out[i] = (int64_t)((const ITEM *)items)[first + i].position;
    }
}

/* A key's rank is the number of keys that sort before it, which can be counted without branches. */
static void KERNEL(argsort_by_counting)(int64_t *out, const void *keys, td_extent extent,
                                        int64_t first, int64_t wanted)
{
    int length = (int)extent.columns;
    for (int64_t row = 0; row < extent.rows; row++, out += wanted) {
        const T *key = (const T *)keys + row * length;
        int order[TD_LONGEST_COUNTED_ROW];
        for (int i = 0; i < length; i++) {
            int rank = 0;
            for (int j = 0; j < length; j++)
                rank += (key[j] < key[i]) | ((key[j] == key[i]) & (j < i));
            order[rank] = i;
        }
        for (int64_t i = 0; i < wanted; i++)
            out[i] = order[first + i];
    }
}

static void KERNEL(count_digits)(int64_t *counts, const void *items, int64_t count, td_digit digit)
{
    KERNEL(count_bits)(counts, items, count, digit, TD_BUCKETS - 1);
}

static void KERNEL(distribute)(void *out, int64_t *next, const void *items, int64_t count,
                               td_digit digit)
{
    KERNEL(distribute_bits)(out, next, items, count, digit, TD_BUCKETS - 1);
}

static td_digit KERNEL(top_digit)(td_bracket keys)
{
    int range_bits = bits_in((U)((U)keys.highest - (U)keys.lowest));
    return (td_digit){(U)keys.lowest ^ SIGN_BIT, (int)td_max(range_bits - TD_DIGIT_BITS, 0)};
}

static int64_t KERNEL(key_at)(const void *items, int64_t number)
{
    return (T)(((const ITEM *)items)[number].key ^ SIGN_BIT);
}

static const td_sort_kernels KERNEL(table) = {
    .item_size = sizeof(ITEM),
    .tally = KERNEL(tally),
    .collect = KERNEL(collect),
    .bracket = KERNEL(bracket),
    .sort = KERNEL(sort),
    .count_digits = KERNEL(count_digits),
    .distribute = KERNEL(distribute),
    .top_digit = KERNEL(top_digit),
    .key_at = KERNEL(key_at),
    .argsort = KERNEL(argsort),
    .argsort_by_counting = KERNEL(argsort_by_counting),
};

#undef SIGN_BIT
#undef U
#undef ITEM
#endif
