/* Stands in for core/backend/cuda/sort.cu, and asserts CUB's preconditions. */
#include "core/backend/cuda/sort.cuh"

#include <algorithm>
#include <numeric>
#include <vector>

using emulator::insist;

template <typename Key> td_status td_sort_pairs(td_stream stream, td_pairs<Key> *pairs, int bits)
{
    insist(__isGlobal(pairs->keys) && __isGlobal(pairs->positions), "host memory is sorted");
    insist(bits > 0 && bits <= 8 * (int)sizeof(Key), "a sort has an impossible number of bits");
    auto sort = [bits, work = *pairs] {
        const Key *keys = work.keys;
        std::vector<int64_t> order(work.count);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [=](int64_t a, int64_t b) { return keys[a] < keys[b]; });
        for (int64_t i = 0; i < work.count; i++) {
            insist(bits == 8 * sizeof(Key) || keys[i] >> bits == 0, "a key has too many bits");
            work.spare_keys[i] = keys[order[i]];
            work.spare_positions[i] = work.positions[order[i]];
        }
    };
    TD_TRY(td_cuda_status(stream, emulator::enqueue_kernel(sort)));
    std::swap(pairs->keys, pairs->spare_keys);
    std::swap(pairs->positions, pairs->spare_positions);
    return TD_OK;
}

template td_status td_sort_pairs(td_stream, td_pairs<int32_t> *, int);
template td_status td_sort_pairs(td_stream, td_pairs<int64_t> *, int);
