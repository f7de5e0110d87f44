#include "core/tensor/shape.h"

#include "core/base/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

td_status td_shape_check(const td_shape *shape, td_error *error)
{
    int64_t product = 1;
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] < 0)
            return td_fail(error, TD_INVALID_SHAPE, "shape %s has a negative dim",
                           td_shape_text(shape).text);
        if (!td_checked_mul(product, td_max(shape->dims[d], 1), &product) ||
            product > TD_MAX_ELEMENTS)
            return td_fail(error, TD_INVALID_SHAPE,
                           "shape %s is too large: its dims multiply to more than 2^59",
                           td_shape_text(shape).text);
    }
    return TD_OK;
}

int64_t td_shape_span(const td_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int d = first; d < end; d++)
        product *= shape->dims[d];
    return product;
}

int64_t td_shape_count(const td_shape *shape)
{
    return td_shape_span(shape, 0, shape->rank);
}

bool td_shape_equal(const td_shape *a, const td_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool td_shape_broadcast(const td_shape *a, const td_shape *b, td_shape *result)
{
    const td_shape *shorter = a->rank < b->rank ? a : b;
    td_shape joint = a->rank < b->rank ? *b : *a;
    int64_t *aligned = joint.dims + (joint.rank - shorter->rank);
    for (int d = 0; d < shorter->rank; d++) {
        if (aligned[d] == 1)
            aligned[d] = shorter->dims[d];
        else if (shorter->dims[d] != 1 && shorter->dims[d] != aligned[d])
            return false;
    }
    *result = joint;
    return true;
}

/* td_short_text has room for every dim at its longest. */
static td_short_text join(const td_shape *numbers, const char *separator)
{
    td_short_text joined = {"["};
    size_t length = 1;
    for (int d = 0; d < numbers->rank; d++)
        length += (size_t)snprintf(joined.text + length, sizeof joined.text - length, "%s%" PRId64,
                                   d > 0 ? separator : "", numbers->dims[d]);
    joined.text[length] = ']';
    return joined;
}

td_short_text td_shape_text(const td_shape *shape)
{
    return join(shape, ", ");
}

td_short_text td_position_text(const td_shape *shape, int64_t position)
{
    td_shape coordinates = {.rank = shape->rank};
    for (int d = shape->rank - 1; d >= 0; d--) {
        int64_t size = td_max(shape->dims[d], 1);
        coordinates.dims[d] = position % size;
        position /= size;
    }
    return shape->rank > 0 ? join(&coordinates, "][") : (td_short_text){""};
}
