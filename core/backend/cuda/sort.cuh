/* Sorting, by CUB. The emulator has a stand-in for sort.cu, and for no other file here. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/*
 * Keys with their positions, and spare arrays to sort them in. `Key` is int32_t or int64_t, and
 * must fit `count`. Positions share that type, since each further sort adds seconds to the build.
 */
template <typename Key> struct td_pairs {
    int64_t count;
    Key *keys;
    Key *positions;
    Key *spare_keys;
    Key *spare_positions;

    TD_MUST_CHECK td_status take(td_scratch &scratch, int64_t pair_count)
    {
        count = pair_count;
        TD_TRY(scratch.take(count, &keys));
        TD_TRY(scratch.take(count, &positions));
        TD_TRY(scratch.take(count, &spare_keys));
        return scratch.take(count, &spare_positions);
    }
};

template <typename Key> constexpr td_dtype TD_DTYPE_OF = sizeof(Key) == 4 ? TD_INT32 : TD_INT64;

/* A stable sort. Keys are in [0, 2^bits), unless `bits` is all of them. May swap in the spares. */
template <typename Key>
TD_MUST_CHECK td_status td_sort_pairs(td_stream stream, td_pairs<Key> *pairs, int bits);
