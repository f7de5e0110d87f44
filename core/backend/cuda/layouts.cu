#include "core/backend/cuda/layouts.cuh"

#include "core/backend/cuda/kernels/span.cuh"
#include "core/backend/cuda/launch.cuh"

static_assert(td_walk::MOST_DIMS == TD_MAX_RANK);

td_divisor::td_divisor(int64_t divisor) : shift(td_bits_below(divisor))
{
    unsigned __int128 excess = (UINT64_C(1) << shift) - (uint64_t)divisor;
    auto fraction = (uint64_t)((excess << 64) / (uint64_t)divisor);
    multiplier = fraction + 1;
    narrow_multiplier = (uint32_t)(fraction >> 32) + 1;
}

td_walk td_walk_of(const td_layout &layout, const td_layout &other)
{
    td_walk walk;
    walk.rank = layout.shape.rank;
    walk.row_length = layout.shape.dims[walk.rank - 1];
    int64_t size = 1;
    uint64_t passed[2] = {0, 0};
    for (int i = 0, d = walk.rank - 1; d >= 0; i++, d--) {
        uint64_t strides[2] = {(uint64_t)layout.strides[d], (uint64_t)other.strides[d]};
        walk.dims[i] = {td_divisor(size), {strides[0] - passed[0], strides[1] - passed[1]}};
        size = layout.shape.dims[d];
        passed[0] = strides[0] * (uint64_t)size;
        passed[1] = strides[1] * (uint64_t)size;
    }
    return walk;
}

td_form td_form_of(const td_source &source, int width)
{
    const td_layout &layout = source.view.layout;
    int last = layout.shape.rank - 1;
    bool stays_in_row = last == 0 || layout.shape.dims[last] % width == 0;
    if (!stays_in_row || (source.offsets.data && source.offsets.layout.strides[last] != 0))
        return TD_FORM_SCATTERED;
    int64_t stride = layout.strides[last];
    return stride == 1 ? TD_FORM_CONTIGUOUS : stride == 0 ? TD_FORM_REPEATED : TD_FORM_SCATTERED;
}

td_access td_access_to(const td_source &source)
{
    const td_view &view = source.view;
    bool gathers = source.offsets.data;
    return {td_start_of(view),
            gathers ? reinterpret_cast<const int64_t *>(td_start_of(source.offsets)) : nullptr,
            (uint8_t)td_dtype_size(view.dtype),
            td_sign_shift_of(view.dtype),
            td_form_of(source, TD_QUAD),
            td_is_flat(source),
            td_walk_of(view.layout, gathers ? source.offsets.layout : view.layout)};
}
