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

/* Whether the last dim leaps over cache lines that the one before it runs along. */
bool td_layout_is_transposed(const td_layout *layout);

/* For a `shape` that the layout's own broadcasts to. */
td_layout td_layout_broadcast(const td_layout *layout, const td_shape *shape);

/* For a `shape` of the same count. False if no strides describe it, so that it needs a copy. */
bool td_layout_reshape(const td_layout *layout, const td_shape *shape, td_layout *result);

/* Where row-major element `position` lies. */
int64_t td_layout_locate(const td_layout *layout, int64_t position);

void td_layout_append(td_layout *layout, int64_t size, int64_t stride);

/*
 * The same walk in the fewest dims, and at least one. `other`, if not NULL, has the same shape, and
 * is merged in step with it.
 */
void td_layout_merge(td_layout *layout, td_layout *other);
