/* The coordinates of a mask's true elements. */
#include "core/backend/cuda/compact.cuh"

struct td_true_picker {
    static constexpr int CLASSES = 1;

    const uint8_t *mask;
    int64_t *out;
    int rank;
    td_radix dims[TD_MAX_RANK];

    TD_DEVICE int classify(int64_t, int64_t position) const
    {
        return td_global(mask)[position] ? 0 : TD_NOT_PICKED;
    }

    TD_DEVICE void keep(int64_t, int64_t position, int64_t place) const
    {
        int64_t *coordinates = td_global(out) + place * rank;
#pragma unroll 1
        for (int d = rank - 1; d > 0; d--)
            coordinates[d] = dims[d].split(&position);
        coordinates[0] = position;
    }
};

td_status td_cuda_nonzero(td_stream stream, const td_routine_call *call)
{
    const td_shape *shape = &call->inputs->layout.shape;
    td_true_picker picker = {static_cast<const uint8_t *>(call->inputs->data),
                             static_cast<int64_t *>(call->outputs->data), shape->rank};
    for (int d = 0; d < shape->rank; d++)
        picker.dims[d] = td_radix(shape->dims[d]);
    return td_compact(stream, 1, td_shape_count(shape), picker);
}
