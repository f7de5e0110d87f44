/*
 * Radix selection. The keys at the first and last wanted ranks are found a byte at a time, from the
 * top, by counting the next byte of the keys that match so far. The keys between are then picked.
 */
#include "core/backend/cuda/select.cuh"

#include "core/backend/cuda/compact.cuh"

#include <type_traits>

namespace
{

constexpr int DIGIT_BITS = 8;
constexpr int DIGITS = 1 << DIGIT_BITS; /* also the threads of a block */
constexpr int KEYS_IN_BLOCK = 64 * DIGITS;
enum { LOW, HIGH, BOUNDS };

using tally = unsigned long long; /* the type that atomicAdd takes */

/* Flipping the sign bit makes the unsigned bits sort in the keys' order. */
template <typename Key> TD_DEVICE auto ordered_bits(Key key)
{
    using Bits = std::make_unsigned_t<Key>;
    return (Bits)key ^ (Bits)1 << (8 * sizeof key - 1);
}

/* One row's search. It starts zeroed. */
struct row_search {
    uint64_t prefixes[BOUNDS];    /* the bits found so far, in their places */
    int64_t below[BOUNDS];        /* how many keys are less than any with that prefix */
    tally counts[BOUNDS][DIGITS]; /* while the prefixes are equal, only LOW's are used */
};

template <typename Key> struct selection {
    const Key *keys;
    td_argsort_range range;
    row_search *searches;
    td_radix blocks; /* in a row */
    int shift;       /* of the digit that is being found */
};

template <typename Key>
__global__ void __launch_bounds__(DIGITS)
    count_digits(const __grid_constant__ selection<Key> work, int64_t first_block)
{
    using Bits = std::make_unsigned_t<Key>;
    __shared__ unsigned counts[BOUNDS][DIGITS];
    counts[LOW][threadIdx.x] = counts[HIGH][threadIdx.x] = 0;
    __syncthreads();

    int64_t row = first_block + blockIdx.x;
    int64_t first = work.blocks.split(&row) * KEYS_IN_BLOCK;
    int count = (int)td_lesser<int64_t>(work.range.length - first, KEYS_IN_BLOCK);
    const Key *keys = td_global(work.keys) + row * work.range.length + first;
    row_search &state = td_global(work.searches)[row];
    Bits low = (Bits)state.prefixes[LOW], high = (Bits)state.prefixes[HIGH];
    Bits known = (Bits) ~(Bits)(DIGITS - 1) << work.shift;

    constexpr int IN_FLIGHT = 8;
    for (int at = (int)threadIdx.x; at < count; at += IN_FLIGHT * DIGITS) {
        Bits bits[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            bits[i] = ordered_bits(keys[td_lesser(at + i * DIGITS, count - 1)]);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            Bits prefix = bits[i] & known;
            if (at + i * DIGITS < count && (prefix == low || prefix == high))
                atomicAdd(&counts[prefix == low ? LOW : HIGH][bits[i] >> work.shift & (DIGITS - 1)],
                          1U);
        }
    }
    __syncthreads();
    for (int bound = LOW; bound < BOUNDS; bound++) {
        if (counts[bound][threadIdx.x] > 0)
            atomicAdd(&state.counts[bound][threadIdx.x], (tally)counts[bound][threadIdx.x]);
    }
}

/* A warp extends both of a row's prefixes, and clears its counts for the next digit. */
template <typename Key> TD_DEVICE void choose_digits(const selection<Key> &work, row_search &state)
{
    constexpr int EACH = DIGITS / TD_WARP;
    int first_digit = td_lane() * EACH;
    bool parted = state.prefixes[LOW] != state.prefixes[HIGH];
    for (int bound = LOW; bound < BOUNDS; bound++) {
        const tally *counts = &state.counts[parted ? bound : LOW][first_digit];
        int64_t rank = work.range.first + (bound == HIGH ? work.range.count - 1 : 0);
        int64_t own = 0;
        for (int i = 0; i < EACH; i++)
            own += (int64_t)counts[i];
        int64_t below = state.below[bound] - own;
        below += td_sum_of_lanes_so_far(own);
        __syncwarp(); /* every lane has read the state */
        for (int i = 0; i < EACH; below += (int64_t)counts[i++]) {
            if (below <= rank && rank < below + (int64_t)counts[i]) {
                state.prefixes[bound] |= (uint64_t)(first_digit + i) << work.shift;
                state.below[bound] = below;
            }
        }
    }
    for (int i = 0; i < EACH; i++)
        state.counts[LOW][first_digit + i] = state.counts[HIGH][first_digit + i] = 0;
}

/* Picks ties with the low key, then the keys between, then ties with the high key. */
template <typename Key> struct range_picker {
    static constexpr int CLASSES = 3;

    selection<Key> work;
    td_pairs<Key> found;

    TD_DEVICE int classify(int64_t row, int64_t position) const
    {
        auto bits = ordered_bits(__ldg(&work.keys[row * work.range.length + position]));
        auto low = (decltype(bits))__ldg(&work.searches[row].prefixes[LOW]);
        auto high = (decltype(bits))__ldg(&work.searches[row].prefixes[HIGH]);
        return bits < low || bits > high ? TD_NOT_PICKED : bits == low ? 0 : bits < high ? 1 : 2;
    }

    TD_DEVICE void keep(int64_t row, int64_t position, int64_t place) const
    {
        place += work.searches[row].below[LOW] - work.range.first;
        if (place < 0 || place >= work.range.count)
            return;
        position += row * work.range.length;
        td_global(found.keys)[row * work.range.count + place] = work.keys[position];
        td_global(found.positions)[row * work.range.count + place] = (Key)position;
    }
};

template <typename Key> td_status find_digit(td_stream stream, const selection<Key> &work)
{
    int64_t rows = work.range.rows;
    td_launch_grid grid = {rows * work.blocks.size * DIGITS, KEYS_IN_BLOCK / DIGITS, DIGITS};
    TD_TRY(td_launch(stream, count_digits<Key>, grid, work));
    return td_for_each(stream, rows * TD_WARP, [=] __device__(int64_t thread) {
        choose_digits(work, work.searches[thread / TD_WARP]);
    });
}

} // namespace

template <typename Key>
td_status td_select(td_stream stream, const Key *keys, td_argsort_range range,
                    const td_pairs<Key> &found)
{
    selection<Key> work = {keys, range, nullptr,
                           td_radix(td_ceil_div(range.length, KEYS_IN_BLOCK))};
    td_scratch scratch(stream);
    TD_TRY(scratch.take(range.rows, &work.searches));
    size_t bytes = (size_t)range.rows * sizeof(row_search);
    TD_TRY(td_cuda_status(stream, cudaMemsetAsync(work.searches, 0, bytes, TD_STREAM)));
    for (work.shift = 8 * sizeof(Key) - DIGIT_BITS; work.shift >= 0; work.shift -= DIGIT_BITS)
        TD_TRY(find_digit(stream, work));
    return td_compact(stream, range.rows, range.length, range_picker<Key>{work, found});
}

template td_status td_select(td_stream, const int32_t *, td_argsort_range,
                             const td_pairs<int32_t> &);
template td_status td_select(td_stream, const int64_t *, td_argsort_range,
                             const td_pairs<int64_t> &);
