#include "core/graph/joins.h"

#include "core/base/checked.h"
#include "core/graph/views.h"

td_ref td_join(const td_ref *parts, size_t count, int dim)
{
    td_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++) {
        if (!td_checked_add(shape.dims[dim], parts[i]->shape.dims[dim], &shape.dims[dim]))
            shape.dims[dim] = INT64_MAX; /* which td_blank refuses */
    }
    td_ref joined = td_blank(parts[0]->graph, parts[0]->dtype, &shape);
    for (size_t i = 0, filled = 0; i < count; filled += (size_t)parts[i++]->shape.dims[dim]) {
        td_ref place = td_narrow(joined, dim, (int64_t)filled, parts[i]->shape.dims[dim]);
        joined = td_assign(joined, &place->layout, parts[i]);
    }
    return joined;
}

void td_fit_margins(td_margins *margins, int dim, int64_t size, td_windows windows)
{
    margins->before[dim] = windows.padding;
    margins->after[dim] = td_span_of_windows(windows) - windows.padding - size;
}

td_ref td_crop(td_ref value, const td_margins *margins)
{
    for (int d = 0; d < value->shape.rank; d++) {
        int64_t size = value->shape.dims[d], first = td_min(td_max(-margins->before[d], 0), size);
        int64_t count = td_max(size + td_min(margins->after[d], 0) - first, 0);
        value = count < size ? td_narrow(value, d, first, count) : value;
    }
    return value;
}

td_ref td_pad(td_ref value, const td_margins *margins, td_ref filler)
{
    td_shape shape = value->shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] += margins->before[d] + margins->after[d];
    td_ref kept = td_crop(value, margins);
    if (td_shape_equal(&kept->shape, &shape))
        return kept;
    if (td_count(kept) == 0)
        return td_expand(filler, &shape);

    /* Each dim's margins are filled only where those of the dims before it were not. */
    td_ref padded = td_blank(value->graph, value->dtype, &shape), inside = padded;
    for (int d = 0; d < shape.rank; d++) {
        int64_t first = td_max(margins->before[d], 0), end = first + kept->shape.dims[d];
        if (kept->shape.dims[d] == shape.dims[d])
            continue;
        padded = td_assign(padded, &td_narrow(inside, d, 0, first)->layout, filler);
        padded = td_assign(padded, &td_narrow(inside, d, end, shape.dims[d] - end)->layout, filler);
        inside = td_narrow(inside, d, first, end - first);
    }
    return td_assign(padded, &inside->layout, kept);
}
