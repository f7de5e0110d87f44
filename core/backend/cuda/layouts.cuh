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

/* The source's dims must be merged. This ignores alignment. */
td_form td_form_of(const td_source &source, int width);

td_access td_access_to(const td_source &source);

/* Whether an element's offset is its position. The source's dims must be merged. */
inline bool td_is_flat(const td_source &source)
{
    const td_layout &layout = source.view.layout;
    return !source.offsets.data && layout.shape.rank == 1 && layout.strides[0] == 1;
}

/* Whether the layout broadcasts, that is, has a stride of 0. */
inline bool td_repeats(const td_layout &layout)
{
    bool repeats = false;
    for (int d = 0; d < layout.shape.rank; d++)
        repeats |= layout.strides[d] == 0;
    return repeats;
}

/* How far to shift an element left and then right to sign-extend it to 32 bits. */
inline uint8_t td_sign_shift_of(td_dtype dtype)
{
    return dtype == TD_INT8 ? 24 : dtype == TD_INT16 ? 16 : 0;
}
