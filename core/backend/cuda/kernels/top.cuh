/*
 * The top-k kernel: finds the least keys of each segment of a row, in one pass. A warp keeps the
 * best keys so far in sorted order, one in each lane. Most spans add nothing to them.
 */
#pragma once

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

struct td_top_work {
    int64_t rows;
    int64_t length;
    int segment_length;
    td_radix segments;        /* in a row */
    const int64_t *positions; /* to report for each key; if null, its index in its row */

    /* The ranks [first, end) go to [row][segment][rank]. A short segment is padded at its end. */
    int first, end;
    int64_t *found_positions;
    int64_t *found_keys; /* or null */
};

TD_DEVICE int32_t td_least_in_warp(int32_t number)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(TD_ALL_LANES, number);
#else
#pragma unroll
    for (int bit = 1; bit < TD_WARP; bit *= 2)
        number = td_lesser(number, __shfl_xor_sync(TD_ALL_LANES, number, bit));
    return number;
#endif
}

TD_DEVICE int64_t td_least_in_warp(int64_t number)
{
    auto high = (int32_t)(number >> 32);
    int32_t least_high = td_least_in_warp(high);
    int32_t low = high == least_high ? (int32_t)number ^ INT32_MIN : INT32_MAX;
    return (int64_t)((uint64_t)least_high << 32 | (uint32_t)(td_least_in_warp(low) ^ INT32_MIN));
}

/* A key and its index. Ties go to the lower index. */
template <typename Key> struct td_ranked_key {
    Key key;
    int place; /* in the segment */

    static TD_DEVICE td_ranked_key none()
    {
        return {(Key)~td_lowest<Key>(), ~td_lowest<int>()};
    }

    TD_DEVICE bool operator<(const td_ranked_key &other) const
    {
        return key < other.key || (key == other.key && place < other.place);
    }

    TD_DEVICE td_ranked_key of_lane(int lane) const
    {
        return {__shfl_sync(TD_ALL_LANES, key, lane), __shfl_sync(TD_ALL_LANES, place, lane)};
    }

    TD_DEVICE td_ranked_key least_in_warp() const
    {
        Key least = td_least_in_warp(key);
        return {least, td_least_in_warp(key == least ? place : none().place)};
    }
};

/* The least of a thread's keys that comes after `passed`. */
template <typename Keys, typename Entry>
TD_DEVICE Entry td_least_after(Entry passed, const Keys &keys, int first_place)
{
    Entry least = Entry::none();
#pragma unroll
    for (int i = Keys::COUNT - 1; i >= 0; i--) {
        Entry entry = {keys.at[i],
                       first_place + i / Keys::WIDTH * Keys::WIDTH * TD_WARP + i % Keys::WIDTH};
        least = passed < entry && entry.key <= least.key ? entry : least;
    }
    return least;
}

/* Inserts the warp's keys in ascending order, so it never makes more than `wanted` insertions. */
template <typename Keys, typename Entry>
TD_DEVICE void td_insert_keys(const Keys &keys, int first_place, int wanted, Entry *held)
{
    auto lowest = keys.at[0];
#pragma unroll
    for (auto key : keys.at)
        lowest = td_lesser(lowest, key);
    Entry worst = held->of_lane(wanted - 1);
    if (!__ballot_sync(TD_ALL_LANES, Entry{lowest, first_place} < worst))
        return;

    Entry next = {td_lowest<decltype(lowest)>(), -1};
    for (;;) {
        next = td_least_after(next, keys, first_place).least_in_warp();
        if (!(next < worst))
            return;
        Entry before = held->of_lane(td_greater(td_lane() - 1, 0));
        if (next < *held)
            *held = td_lane() > 0 && next < before ? before : next;
        worst = held->of_lane(wanted - 1);
    }
}

template <typename Reader>
TD_DEVICE void td_find_top(const td_top_work &work, const Reader &reader, int64_t first_block)
{
    constexpr int STEP = Reader::WIDTH * TD_WARP;
    int64_t warp = td_thread_number(first_block) / TD_WARP, row = warp;
    int64_t start = work.segments.split(&row) * work.segment_length;
    if (row >= work.rows)
        return;
    int count = (int)td_lesser<int64_t>(work.length - start, work.segment_length);
    int64_t first = row * work.length + start;

    using Keys = decltype(Reader::template as_numbers<false>(reader.read(td_span())));
    using Entry = td_ranked_key<typename Keys::type>;
    Entry held = Entry::none();
#pragma unroll 1
    for (int done = 0; done < count; done += STEP * Reader::DEPTH) {
        int place = done + td_lane() * Reader::WIDTH;
        Keys keys;
        td_with_span<Reader>({first + place, STEP, first + count, Reader::WIDTH},
                             [&](const td_span &span) {
                                 keys = Reader::template as_numbers<false>(reader.read(span));
                                 keys.fill_absent(span, Entry::none().key);
                             });
        td_insert_keys(keys, place, work.end, &held);
    }

    if (td_lane() < work.first || td_lane() >= work.end)
        return;
    int64_t at = warp * (work.end - work.first) + td_lane() - work.first;
    int place = td_lesser(held.place, count - 1);
    td_global(work.found_positions)[at] =
        work.positions ? td_global(work.positions)[first + place] : start + place;
    if (work.found_keys)
        td_global(work.found_keys)[at] = held.key;
}

struct td_compiled_top {
    using work = td_top_work;

    template <typename Reader>
    static TD_DEVICE void run(const work &given, const Reader &reader, int64_t first_block)
    {
        td_find_top(given, reader, first_block);
    }
};
