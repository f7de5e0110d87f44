/* Describing views to kernels. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

/* The first element of a view. */
inline char *td_start_of(const td_view &view)
{
    return static_cast<char *>(view.data) + view.layout.offset * td_dtype_size(view.dtype);
}

td_walk td_walk_of(const td_layout &layout, const td_layout &other);

/* For a source whose dims are merged. This does not look at its alignment. */
td_form td_form_of(const td_source &source, int width);

td_access td_access_to(const td_source &source);

/* Whether it comes to some elements more than once. */
inline bool td_repeats(const td_layout &layout)
{
    bool repeats = false;
    for (int d = 0; d < layout.shape.rank; d++)
        repeats |= layout.strides[d] == 0;
    return repeats;
}

/* How far to shift an element up and down, to extend its sign to 32 bits. */
inline uint8_t td_sign_shift_of(td_dtype dtype)
{
    return dtype == TD_INT8 ? 24 : dtype == TD_INT16 ? 16 : 0;
}
