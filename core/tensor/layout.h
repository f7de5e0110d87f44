/* Strided views: where each element of a shape lies in a buffer. */
#pragma once

#include "core/tensor/shape.h"

/* Element (i, j, …) lies at offset + i × strides[0] + j × strides[1] + …, counted in elements. */
typedef struct td_layout {
    td_shape shape;
    int64_t strides[TD_MAX_RANK]; /* may be zero or negative */
    int64_t offset;
} td_layout;

td_layout td_layout_row_major(const td_shape *shape);

/* Whether the elements lie one after another in row-major order, from any offset. */
bool td_layout_is_row_major(const td_layout *layout);

/* Whether the next-to-last dim is contiguous, and the last is strided and at least 16 long. */
bool td_layout_is_transposed(const td_layout *layout);

/* The layout's shape must broadcast to `shape`. */
td_layout td_layout_broadcast(const td_layout *layout, const td_shape *shape);

/* `shape` must have as many elements. False if no strides can express it, so it needs a copy. */
bool td_layout_reshape(const td_layout *layout, const td_shape *shape, td_layout *result);

/* The buffer offset of the element at row-major `position`. */
int64_t td_layout_locate(const td_layout *layout, int64_t position);

static inline void td_layout_append(td_layout *layout, int64_t size, int64_t stride)
{
    layout->shape.dims[layout->shape.rank] = size;
    layout->strides[layout->shape.rank++] = stride;
}

/*
 * Merges adjacent dims where the strides allow, keeping the element order and at least one dim.
 * `other`, if not NULL, has the same shape, and the two are merged alike.
 */
void td_layout_merge(td_layout *layout, td_layout *other);
