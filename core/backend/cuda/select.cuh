/* Finding the keys of some ranks without sorting. */
#pragma once

#include "core/backend/cuda/sort.cuh"

/*
 * Fills `found` with each row's keys of the wanted ranks, and their positions in all of `keys`.
 * They are unsorted within a row, but equal keys keep their order.
 */
template <typename Key>
TD_MUST_CHECK td_status td_select(td_stream stream, const Key *keys, td_argsort_range range,
                                  const td_pairs<Key> &found);
