/*
 * Argsort. The first few ranks of a row take one pass (top.cu). Otherwise, if few ranks of long
 * rows are wanted, their keys are selected first. The remaining keys of all rows are sorted
 * together, and then stably by row.
 */
#include "core/backend/cuda/engines.cuh"
#include "core/backend/cuda/launch.cuh"
#include "core/backend/cuda/select.cuh"
#include "core/backend/cuda/top.cuh"

namespace
{

/* A shorter row takes less memory than the state of its radix selection. */
constexpr int64_t SHORTEST_SELECTED = 1024;

template <typename Key>
td_status write_keys(td_stream stream, const td_expression *input, Key *keys)
{
    td_view out = td_flat_view(keys, TD_DTYPE_OF<Key>, input->count);
    return td_cuda_map(stream, input, &out);
}

template <typename Key>
td_status select_pairs(td_stream stream, const td_expression *input, td_argsort_range range,
                       const td_pairs<Key> &pairs)
{
    td_scratch scratch(stream);
    Key *keys = nullptr;
    TD_TRY(scratch.take(input->count, &keys));
    TD_TRY(write_keys(stream, input, keys));
    return td_select(stream, keys, range, pairs);
}

template <typename Key>
td_status list_pairs(td_stream stream, const td_expression *input, const td_pairs<Key> &pairs)
{
    td_expression positions = {input->count, 1, 0, 1, {{TD_FN_IOTA, TD_INT64, TD_INT64}}};
    TD_TRY(write_keys(stream, &positions, pairs.positions));
    return write_keys(stream, input, pairs.keys);
}

template <typename Key>
td_status sort_rows(td_stream stream, td_argsort_range range, td_pairs<Key> *pairs)
{
    if (pairs->count == range.rows)
        return TD_OK;
    TD_TRY(td_sort_pairs(stream, pairs, 8 * sizeof(Key)));
    if (range.rows == 1)
        return TD_OK;
    td_pairs<Key> sorted = *pairs;
    td_divisor length(range.length);
    TD_TRY(td_for_each(stream, sorted.count, [=] __device__(int64_t i) {
        sorted.keys[i] = (Key)length.into(sorted.positions[i]);
    }));
    return td_sort_pairs(stream, pairs, td_bits_below(range.rows));
}

template <typename Key>
td_status rank(td_stream stream, const td_expression *input, td_argsort_range range, int64_t *out)
{
    bool selects = range.length >= SHORTEST_SELECTED && range.count <= range.length / 4;
    int64_t sorted_in_row = selects ? range.count : range.length;
    td_scratch scratch(stream);
    td_pairs<Key> pairs;
    TD_TRY(pairs.take(scratch, range.rows * sorted_in_row));
    TD_TRY(selects ? select_pairs(stream, input, range, pairs) : list_pairs(stream, input, pairs));
    TD_TRY(sort_rows(stream, range, &pairs));

    const Key *wanted = pairs.positions + (selects ? 0 : range.first);
    td_radix columns(range.count);
    return td_for_each(stream, range.rows * range.count, [=] __device__(int64_t i) {
        int64_t row = i;
        int64_t column = columns.split(&row);
        td_global(out)[i] = wanted[row * sorted_in_row + column] - row * range.length;
    });
}

} // namespace

td_status td_cuda_argsort(td_stream stream, const td_expression *keys, td_argsort_range range,
                          int64_t *out)
{
    if (td_wants_only_top(range))
        return td_rank_top(stream, keys, range, out);
    bool narrow = td_expression_dtype(keys) == TD_INT32 && keys->count <= INT32_MAX;
    return (narrow ? rank<int32_t> : rank<int64_t>)(stream, keys, range, out);
}
