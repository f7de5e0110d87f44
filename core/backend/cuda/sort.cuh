/* Sorting, by CUB. The emulator has a stand-in for sort.cu, and for no other file here. */
#pragma once

#include "core/backend/cuda/gpu.cuh"

/*
 * Keys, each with a position, and as much room again to sort them in. `Key` is int32_t or int64_t
 * and holds `count`: each further kind of sort would add many seconds to the build.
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

/* A stable sort. Keys are in [0, 2^bits), unless that is all their bits. It may swap the spares in.
 */
template <typename Key>
TD_MUST_CHECK td_status td_sort_pairs(td_stream stream, td_pairs<Key> *pairs, int bits);
