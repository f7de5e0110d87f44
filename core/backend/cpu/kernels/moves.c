/* Copies, gathers, and the search for a mask's trues. */
#include "core/backend/cpu/kernels/level.h"

enum {
    ELEMENTS_AHEAD = 20,     /* a gather prefetches this far */
    BYTES_AHEAD = 1536,      /* or, when it gathers rows, about this far */
    SHORTEST_CALLED_COPY = 8 /* memcpy is not worth calling for fewer elements */
};

#define TD_TEMPLATE "core/backend/cpu/kernels/moves_template.h"
#include "core/backend/scalar/each_dtype.h"

#ifdef __x86_64__
static inline void stream_line(char *out, const char *in)
{
#if defined(__AVX2__)
    for (int at = 0; at < TD_CACHE_LINE; at += 32)
        _mm256_stream_si256((void *)(out + at), _mm256_loadu_si256((const void *)(in + at)));
#else
    for (int at = 0; at < TD_CACHE_LINE; at += 16)
        _mm_stream_si128((void *)(out + at), _mm_loadu_si128((const void *)(in + at)));
#endif
}

static void fence(void)
{
    _mm_sfence();
}
#else
static inline void stream_line(char *out, const char *in)
{
    memcpy(out, in, TD_CACHE_LINE);
}

static void fence(void)
{
}
#endif

static void stream(void *out, const void *in, int64_t bytes)
{
    char *to = out;
    const char *from = in;
    int64_t at = td_min(bytes, (int64_t)(-(uintptr_t)out % TD_CACHE_LINE));
    if (at > 0)
        memcpy(to, from, (size_t)at);
    for (; at + TD_CACHE_LINE <= bytes; at += TD_CACHE_LINE)
        stream_line(to + at, from + at);
    if (at < bytes)
        memcpy(to + at, from + at, (size_t)(bytes - at));
}

/* For each byte value, the indices of its set bits, in ascending order. */
static uint8_t set_bit_indices[256][8];

static void init_set_bit_indices(void)
{
    for (int bits = 0; bits < 256; bits++) {
        for (int rest = bits, found = 0; rest; rest &= rest - 1)
            set_bit_indices[bits][found++] = (uint8_t)__builtin_ctz((unsigned)rest);
    }
}

/* Branch-free: writes eight positions for eight flags, then advances by the number of trues. */
static int64_t find_trues(int32_t *positions, const uint8_t *mask, int64_t count)
{
    int64_t found = 0;
    int32_t at = 0;
    for (; at + 8 <= count; at += 8) {
        unsigned bits = td_eight_flags(mask + at);
        TD_VECTOR_LOOP
        for (int i = 0; i < 8; i++)
            positions[found + i] = at + set_bit_indices[bits][i];
        found += __builtin_popcount(bits);
    }
    for (; at < count; at++) {
        positions[found] = at;
        found += mask[at];
    }
    return found;
}

void TD_AT_LEVEL(td_load_moves)(td_kernels *kernels)
{
    const td_move_kernels by_size[] = {[1] = {copy_u8, gather_u8},
                                       [2] = {copy_u16, gather_u16},
                                       [4] = {copy_u32, gather_u32},
                                       [8] = {copy_u64, gather_u64}};
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        kernels->move[dtype] = by_size[td_dtype_size(dtype)];
    init_set_bit_indices();
    kernels->find_trues = find_trues;
    kernels->stream = stream;
    kernels->fence = fence;
}
