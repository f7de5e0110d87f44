/* Boxes: a range of indices along each dim of a shape. No box or layout here is empty. */
#pragma once

#include "core/tensor/layout.h"

typedef struct td_box {
    td_shape extent;
    int64_t starts[TD_MAX_RANK];
} td_box;

/* [first, first + count). */
typedef struct td_range {
    int64_t first;
    int64_t count;
} td_range;

static inline int64_t td_range_end(td_range range)
{
    return range.first + range.count;
}

/* The box's part of a layout of the same rank. */
td_layout td_layout_narrow(const td_layout *layout, const td_box *box);

/* From the lowest offset that the layout reaches to the highest. */
td_range td_layout_hull(const td_layout *layout);

/*
 * The largest box that holds the first of a range of row-major positions, and no position outside
 * it. Its own positions are consecutive, so repeating this covers the range.
 */
td_box td_first_box(const td_shape *shape, td_range positions);

/*
 * For a view of row-major elements of `shape`: finds the box that bounds it, and the same view of
 * that box's own row-major elements. False if the view runs from one row of `shape` into the next.
 */
bool td_bounding_box(const td_shape *shape, const td_layout *view, td_box *box, td_layout *within);

/*
 * Flips and permutes the dims of `layout` so that its offsets rise in row-major order, and does the
 * same to `other`, which may be NULL. False if its dims interleave, so that no order does that.
 */
bool td_layout_sort(td_layout *layout, td_layout *other);
