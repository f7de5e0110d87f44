/* For keys of one width. */
#if IS_SIGNED && BITS >= 32

#if BITS == 32
#define ITEM td_narrow_item
#define U uint32_t
#else
#define ITEM td_wide_item
#define U uint64_t
#endif
#define SIGN_BIT ((U)1 << (BITS - 1))

static void KERNEL(sift)(td_tally *tally, const void *keys, int64_t count, td_bracket bracket)
{
    T lowest = (T)bracket.lowest;
    T highest = (T)bracket.highest;
    T least = highest;
    T greatest = lowest;
    T below = 0; /* a count is at most a block */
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
    int64_t at = 0;
    for (; span != (U)-1 && at + SIFT_GROUP <= count; at += SIFT_GROUP) {
        U inside = 0;
        for (int i = 0; i < SIFT_GROUP; i++)
            inside |= (U)((U)(bits[at + i] - lowest) <= span) << i;
        for (; inside; inside &= inside - 1) {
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

static void KERNEL(radix_pass)(ITEM *out, const ITEM *items, int64_t count, td_digit digit,
                               int bits)
{
    int64_t next[TD_BUCKETS];
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    memset(next, 0, (mask + 1) * sizeof *next);
    KERNEL(count_bits)(next, items, count, digit, mask);
    for (int64_t bucket = 0, start = 0; bucket <= (int64_t)mask; bucket++) {
        int64_t size = next[bucket];
        next[bucket] = start;
        start += size;
    }
    KERNEL(distribute_bits)(out, next, items, count, digit, mask);
}

/* Sorts on the top few digits of the keys' range, lowest first; then sorts what those left tied. */
static void KERNEL(sort)(void *items, void *spare, int64_t count)
{
    ITEM *sorted = items;
    if (count <= LONGEST_INSERTION_SORT) {
        KERNEL(insertion_sort)(sorted, count);
        return;
    }
    U least = sorted[0].key;
    U greatest = least;
    for (int64_t i = 0; i < count; i++) {
        least = sorted[i].key < least ? sorted[i].key : least;
        greatest = sorted[i].key > greatest ? sorted[i].key : greatest;
    }
    int range_bits = bits_in(greatest - least);
    int widest = (int)td_min(bits_in((uint64_t)count), TD_DIGIT_BITS);
    int passes = (int)td_min(td_ceil_div(range_bits, widest), MOST_PASSES);
    int bits = passes > 0 ? (int)td_min(widest, td_ceil_div(range_bits, passes)) : 0;
    td_digit digit = {least, (int)td_max(range_bits - passes * bits, 0)};

    ITEM *arrays[] = {items, spare};
    for (int pass = 0; pass < passes; pass++)
        KERNEL(radix_pass)
        (arrays[~pass & 1], arrays[pass & 1], count, (td_digit){least, digit.shift + pass * bits},
         bits);
    if (passes & 1)
        memcpy(items, spare, (size_t)count * sizeof(ITEM));

    for (int64_t first = 0, end = 1; digit.shift > 0 && first < count; first = end++) {
        uint64_t tied = KERNEL(digits_of)(sorted[first], digit);
        while (end < count && KERNEL(digits_of)(sorted[end], digit) == tied)
            end++;
        if (end - first > 1)
            KERNEL(sort)(sorted + first, spare, end - first);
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

static void KERNEL(positions)(int64_t *out, const void *items, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = (int64_t)((const ITEM *)items)[i].position;
}

static const td_sort_kernels KERNEL(table) = {
    sizeof(ITEM),       KERNEL(sift),      KERNEL(collect), KERNEL(sort),     KERNEL(count_digits),
    KERNEL(distribute), KERNEL(top_digit), KERNEL(key_at),  KERNEL(positions)};

#undef SIGN_BIT
#undef U
#undef ITEM
#endif
