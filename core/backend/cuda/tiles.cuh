/* Tiled kernels for distances, for int64 products, and for any product if cuBLAS is missing. */
#pragma once

#include "core/backend/cuda/blas.cuh"
#include "core/backend/cuda/kernels/thread.cuh"

#include <type_traits>

enum td_term { TD_TERM_PRODUCT, TD_TERM_SQUARED_DIFFERENCE };

template <td_term TERM, typename Number>
TD_DEVICE Number td_add_term(Number sum, Number a, Number b)
{
    if constexpr (std::is_integral_v<Number>)
        return sum + a * b;
    else
        return TERM == TD_TERM_PRODUCT ? fma(a, b, sum) : fma(a - b, a - b, sum);
}

/* For a sum of squares that is reliable, as core/backend/distance.h defines that. */
template <typename Number> TD_DEVICE Number td_distance_of(Number sum, td_distance_form form)
{
    return form.is_root ? sqrt(sum) : (Number)(sum * form.gain);
}

/*
 * The operands have the dtype of `out`, and any steps. Only products may be int64. Given a `form`,
 * the tile must hold whole rows, and their sums of squares are written as distances.
 */
TD_MUST_CHECK td_status td_matmul_tile(td_stream stream, td_term term, const td_blas_tile &tile,
                                       const td_distance_form *form);
