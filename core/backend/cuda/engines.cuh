/* The engines of backend.h, as called through td_device and by one another. */
#pragma once

#include "core/backend/cuda/expression.cuh"
#include "core/backend/cuda/layouts.cuh"

/* Unlike the map of backend.h, this also casts the value to the dtype of `out`. */
TD_MUST_CHECK td_status td_cuda_map(td_stream stream, const td_expression *input,
                                    const td_view *out);

TD_MUST_CHECK td_status td_cuda_reduce(td_stream stream, const td_expression *input,
                                       td_reducer reducer, td_axis axis, const td_view *out);
TD_MUST_CHECK td_status td_cuda_scan(td_stream stream, const td_expression *input, td_axis axis,
                                     const td_view *out);
TD_MUST_CHECK td_status td_cuda_scatter(td_stream stream, const td_scatter *scatter);
TD_MUST_CHECK td_status td_cuda_argsort(td_stream stream, const td_expression *keys,
                                        td_argsort_range range, int64_t *out);
TD_MUST_CHECK td_status td_cuda_nonzero(td_stream stream, const td_routine_call *call);
TD_MUST_CHECK td_status td_cuda_product(td_stream stream, const td_routine_call *call);
TD_MUST_CHECK td_status td_cuda_distance(td_stream stream, const td_routine_call *call);
TD_MUST_CHECK td_status td_cuda_bags(td_stream stream, const td_routine_call *call);
TD_MUST_CHECK td_status td_cuda_group_totals(td_stream stream, const td_routine_call *call);

/* Writes the elements of `from`, cast to `dtype`, in row-major order. */
TD_MUST_CHECK td_status td_pack(td_stream stream, const td_view &from, td_dtype dtype, void *to);

/* Replaces the row-major int64 or float64 `elements` with their running sums. */
TD_MUST_CHECK td_status td_scan_in_place(td_stream stream, void *elements, td_dtype dtype,
                                         td_axis axis);
