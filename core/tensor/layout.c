#include "core/tensor/layout.h"

#include "core/base/checked.h"

#include <stddef.h>

td_layout td_layout_row_major(const td_shape *shape)
{
    td_layout layout = {.shape = *shape};
    int64_t stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        layout.strides[d] = stride;
        stride *= td_max(shape->dims[d], 1);
    }
    return layout;
}

bool td_layout_is_row_major(const td_layout *layout)
{
    int64_t stride = 1;
    for (int d = layout->shape.rank - 1; d >= 0; d--) {
        if (layout->shape.dims[d] != 1 && layout->strides[d] != stride)
            return td_shape_count(&layout->shape) == 0;
        stride *= layout->shape.dims[d];
    }
    return true;
}

bool td_layout_is_transposed(const td_layout *layout)
{
    int last = layout->shape.rank - 1;
    return last > 0 && layout->strides[last - 1] == 1 && layout->strides[last] > 1 &&
           layout->shape.dims[last - 1] > 1 && layout->shape.dims[last] >= 16;
}

td_layout td_layout_broadcast(const td_layout *layout, const td_shape *shape)
{
    td_layout wide = {.shape = *shape, .offset = layout->offset};
    int added = shape->rank - layout->shape.rank;
    for (int d = 0; d < layout->shape.rank; d++)
        wide.strides[added + d] = layout->shape.dims[d] == 1 ? 0 : layout->strides[d];
    return wide;
}

/* A merged dim has one stride, so it can be split into any dims whose product is its size. */
bool td_layout_reshape(const td_layout *layout, const td_shape *shape, td_layout *result)
{
    td_layout reshaped = td_layout_row_major(shape);
    if (td_shape_count(shape) > 0) {
        td_layout merged = *layout;
        td_layout_merge(&merged, NULL);
        int dim = merged.shape.rank - 1;
        int64_t covered = 1;
        for (int d = shape->rank - 1; d >= 0; d--) {
            if (covered == merged.shape.dims[dim] && dim > 0) {
                dim--;
                covered = 1;
            }
            reshaped.strides[d] = merged.strides[dim] * covered;
            covered *= shape->dims[d];
            if (merged.shape.dims[dim] % covered != 0)
                return false;
        }
        reshaped.offset = layout->offset;
    }
    *result = reshaped;
    return true;
}

int64_t td_layout_locate(const td_layout *layout, int64_t position)
{
    int64_t offset = layout->offset;
    for (int d = layout->shape.rank - 1; position > 0 && d > 0; d--) {
        offset += position % layout->shape.dims[d] * layout->strides[d];
        position /= layout->shape.dims[d];
    }
    return offset + position * layout->strides[0];
}

static bool continues(const td_layout *layout, int outer, int inner)
{
    return !layout || layout->strides[outer] == layout->strides[inner] * layout->shape.dims[inner];
}

static void set_dim(td_layout *layout, int dim, int64_t size, int64_t stride)
{
    layout->shape.dims[dim] = size;
    layout->strides[dim] = stride;
}

void td_layout_merge(td_layout *layout, td_layout *other)
{
    int rank = 0;
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t size = layout->shape.dims[d];
        if (size == 1)
            continue;
        if (rank > 0 && continues(layout, rank - 1, d) && continues(other, rank - 1, d))
            size *= layout->shape.dims[--rank];
        set_dim(layout, rank, size, layout->strides[d]);
        if (other)
            set_dim(other, rank, size, other->strides[d]);
        rank++;
    }
    if (rank == 0) {
        set_dim(layout, rank, 1, 1);
        if (other)
            set_dim(other, rank, 1, 0);
        rank++;
    }
    layout->shape.rank = rank;
    if (other)
        other->shape.rank = rank;
}
