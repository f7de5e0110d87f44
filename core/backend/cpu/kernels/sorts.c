/* Filtering and stable radix sorting of keys that carry their positions. */
#include "core/backend/cpu/kernels/vectors.h"

enum { LONGEST_INSERTION_SORT = 32, MOST_PASSES = 3, SPARE_BITS = 8, FILTER_GROUP = 64 };

static inline int bits_in(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

static inline uint64_t flags_as_bits(const uint8_t *flags)
{
    uint64_t bits = 0;
#ifdef __x86_64__
    for (int at = 0; at < FILTER_GROUP; at += 16) {
        __m128i sixteen = _mm_slli_epi16(_mm_loadu_si128((const void *)(flags + at)), 7);
        bits |= (uint64_t)_mm_movemask_epi8(sixteen) << at;
    }
#else
    for (int at = 0; at < FILTER_GROUP; at += 8)
        bits |= (uint64_t)td_eight_flags(flags + at) << at;
#endif
    return bits;
}

/* The condition of a chunked loop. It checks for a stop, as one bucket may hold most items. */
static inline bool should_continue(const td_job *job, int64_t at, int64_t count)
{
    return at < count && (count <= TD_SORTED_AT_ONCE || !td_job_should_stop(job));
}

/* A bracket of keys, which holds ranks [below, through) of a row. */
typedef struct rank_window {
    td_bracket keys;
    int64_t below;
    int64_t through;
} rank_window;

#define TD_TEMPLATE "core/backend/cpu/kernels/sorts_template.h"
#include "core/backend/scalar/each_dtype.h"

void TD_AT_LEVEL(td_load_sorts)(td_kernels *kernels)
{
    kernels->narrow_sort = table_i32;
    kernels->wide_sort = table_i64;
    kernels->find_beyond[TD_FLOAT32] = find_beyond_f32;
    kernels->find_beyond[TD_FLOAT64] = find_beyond_f64;
}
