#include "core/tensor/box.h"

#include "core/base/checked.h"

#include <stdlib.h>

td_layout td_layout_narrow(const td_layout *layout, const td_box *box)
{
    td_layout part = *layout;
    part.shape = box->extent;
    for (int d = 0; d < box->extent.rank; d++)
        part.offset += box->starts[d] * layout->strides[d];
    return part;
}

td_range td_layout_hull(const td_layout *layout)
{
    td_range hull = {layout->offset, 1};
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t reach = (layout->shape.dims[d] - 1) * layout->strides[d];
        hull.first += td_min(reach, 0);
        hull.count += llabs(reach);
    }
    return hull;
}

static void unravel(const td_shape *shape, int64_t position, int64_t *indices)
{
    for (int d = shape->rank - 1; d >= 0; d--) {
        indices[d] = d > 0 ? position % shape->dims[d] : position;
        position /= shape->dims[d];
    }
}

td_box td_first_box(const td_shape *shape, td_range positions)
{
    td_box box = {.extent.rank = shape->rank};
    unravel(shape, positions.first, box.starts);
    int64_t fitting =
        positions.count; /* whole slices along the dim, once the later dims are full */
    for (int d = shape->rank - 1; d >= 0; d--) {
        box.extent.dims[d] = td_max(td_min(fitting, shape->dims[d] - box.starts[d]), 1);
        fitting = box.extent.dims[d] == shape->dims[d] ? fitting / shape->dims[d] : 0;
    }
    return box;
}

/* How the indices of `shape` change for one step along a dim of the view. */
static void steps_of(const td_shape *shape, const td_layout *view, int dim, int64_t *steps)
{
    unravel(shape, view->shape.dims[dim] > 1 ? llabs(view->strides[dim]) : 0, steps);
    for (int d = 0; view->strides[dim] < 0 && d < shape->rank; d++)
        steps[d] = -steps[d];
}

bool td_bounding_box(const td_shape *shape, const td_layout *view, td_box *box, td_layout *within)
{
    int64_t origin[TD_MAX_RANK], steps[TD_MAX_RANK][TD_MAX_RANK];
    unravel(shape, view->offset, origin);
    for (int v = 0; v < view->shape.rank; v++)
        steps_of(shape, view, v, steps[v]);

    *box = (td_box){.extent.rank = shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        td_layout along = {view->shape, .offset = origin[d]};
        for (int v = 0; v < view->shape.rank; v++)
            along.strides[v] = steps[v][d];
        td_range indices = td_layout_hull(&along);
        if (indices.first < 0 || td_range_end(indices) > shape->dims[d])
            return false;
        box->starts[d] = indices.first;
        box->extent.dims[d] = indices.count;
    }

    td_layout dense = td_layout_row_major(&box->extent);
    *within = (td_layout){view->shape};
    for (int d = 0; d < shape->rank; d++) {
        within->offset += (origin[d] - box->starts[d]) * dense.strides[d];
        for (int v = 0; v < view->shape.rank; v++)
            within->strides[v] += steps[v][d] * dense.strides[d];
    }
    return true;
}

static void flip(td_layout *layout, int dim)
{
    layout->offset += (layout->shape.dims[dim] - 1) * layout->strides[dim];
    layout->strides[dim] = -layout->strides[dim];
}

static void swap_with_previous(td_layout *layout, int dim)
{
    int64_t size = layout->shape.dims[dim], stride = layout->strides[dim];
    layout->shape.dims[dim] = layout->shape.dims[dim - 1];
    layout->strides[dim] = layout->strides[dim - 1];
    layout->shape.dims[dim - 1] = size;
    layout->strides[dim - 1] = stride;
}

bool td_layout_sort(td_layout *layout, td_layout *other)
{
    td_layout unused = *layout;
    other = other ? other : &unused;
    for (int d = 0; d < layout->shape.rank; d++) {
        if (layout->strides[d] < 0) {
            flip(layout, d);
            flip(other, d);
        }
        for (int at = d; at > 0 && layout->strides[at] > layout->strides[at - 1]; at--) {
            swap_with_previous(layout, at);
            swap_with_previous(other, at);
        }
    }
    int64_t reach = 0;
    for (int d = layout->shape.rank - 1; d >= 0; d--) {
        if (layout->shape.dims[d] > 1 && layout->strides[d] <= reach)
            return false;
        reach += (layout->shape.dims[d] - 1) * layout->strides[d];
    }
    return true;
}
