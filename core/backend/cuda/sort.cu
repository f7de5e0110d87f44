#include "core/backend/cuda/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

template <typename Key> td_status td_sort_pairs(td_stream stream, td_pairs<Key> *pairs, int bits)
{
    cub::DoubleBuffer<Key> keys(pairs->keys, pairs->spare_keys);
    cub::DoubleBuffer<Key> positions(pairs->positions, pairs->spare_positions);
    char *workspace = nullptr;
    size_t bytes = 0;
    auto sort = [&] {
        return td_cuda_status(stream, cub::DeviceRadixSort::SortPairs(workspace, bytes, keys,
                                                                      positions, (Key)pairs->count,
                                                                      0, bits, TD_STREAM));
    };
    td_scratch scratch(stream);
    TD_TRY(sort()); /* with a null workspace, CUB only sets `bytes` */
    TD_TRY(scratch.take((int64_t)bytes, &workspace));
    TD_TRY(td_limit_queued_work(stream, pairs->count * bits));
    TD_TRY(sort());
    *pairs = {pairs->count, keys.Current(), positions.Current(), keys.Alternate(),
              positions.Alternate()};
    return TD_OK;
}

template td_status td_sort_pairs(td_stream, td_pairs<int32_t> *, int);
template td_status td_sort_pairs(td_stream, td_pairs<int64_t> *, int);
