/*
 * Reducing along an axis too long for a window. Each box is reduced by the usual engine, and the
 * host combines those results, in more precision and range than float64 has.
 */
#include "core/base/checked.h"
#include "core/run/engines.h"
#include "core/run/stream/traversal.h"

#include <math.h>
#include <string.h>

/* One element of the result, so far. */
typedef struct running_total {
    td_number value; /* a sum, a product, a maximum or a spread */
    td_number mean;  /* for a spread */
    int64_t position;
    int64_t count;
} running_total;

typedef struct long_reduction {
    td_traversal traversal; /* first, so that it casts to this struct */
    const td_node *node;
    td_worked_dims dims;
    bool is_real;
    bool averages_boxes; /* a box's mean cannot overflow, where its sum may */
    running_total *totals;
} long_reduction;

static void build_box(td_traversal *traversal, td_part *part, const td_box *box, td_ref *outputs)
{
    const long_reduction *self = (long_reduction *)traversal;
    td_ref input = td_part_of_value(part, self->node->inputs[0], box);
    td_axis axis = td_axis_of(&box->extent, self->dims);
    td_shape shape = {1, {axis.outer * axis.inner}};
    td_reducer reducer = self->node->reducer;
    if (reducer == TD_REDUCE_SUM || reducer == TD_REDUCE_MEAN)
        reducer = self->averages_boxes ? TD_REDUCE_MEAN : TD_REDUCE_SUM;
    outputs[0] = td_reduce(input, reducer, axis, self->is_real ? TD_FLOAT64 : TD_INT64, &shape);
    if (reducer == TD_REDUCE_ARGMAX)
        outputs[1] = td_reduce(input, TD_REDUCE_MAX, axis, TD_INT64, &shape);
    if (reducer == TD_REDUCE_SPREAD)
        outputs[1] = td_reduce(input, TD_REDUCE_MEAN, axis, TD_FLOAT64, &shape);
}

static void add_reals(const long_reduction *self, running_total *total, double value, double mean,
                      int64_t count)
{
    td_number added = count, before = total->count;
    if (self->node->reducer == TD_REDUCE_SPREAD) {
        td_number gap = mean - total->mean;
        total->value += value + gap * gap * before * added / (before + added);
        total->mean += gap * added / (before + added);
    } else {
        total->value += self->averages_boxes ? value * added : value;
    }
}

/* `position` is along the whole axis. Sums and products wrap. */
static void add_integers(td_reducer reducer, running_total *total, int64_t value, int64_t position)
{
    uint64_t before = (uint64_t)(int64_t)total->value;
    bool is_first = total->count == 0;
    if (reducer == TD_REDUCE_SUM) {
        total->value = (int64_t)(before + (uint64_t)value);
    } else if (reducer == TD_REDUCE_PROD) {
        total->value = is_first ? value : (int64_t)(before * (uint64_t)value);
    } else if (is_first || value > total->value ||
               (value == total->value && position < total->position)) {
        total->value = value;
        total->position = position;
    }
}

static bool gives_position(td_reducer reducer)
{
    return reducer == TD_REDUCE_ARGMAX || reducer == TD_REDUCE_FIRST;
}

/* Two layouts of a box: one gives each result's total, the other each position along the axis. */
static void locate_box(const long_reduction *self, const td_box *box, td_layout *totals,
                       td_layout *positions)
{
    td_shape kept = self->node->inputs[0]->shape, worked = kept;
    td_box in_kept = *box, in_worked = *box;
    for (int d = 0; d < kept.rank; d++) {
        bool is_worked = d >= self->dims.first && d < self->dims.end;
        td_box *without = is_worked ? &in_kept : &in_worked;
        (is_worked ? &kept : &worked)->dims[d] = without->extent.dims[d] = 1;
        without->starts[d] = 0;
    }
    *totals = td_layout_row_major(&kept);
    *totals = td_layout_narrow(totals, &in_kept);
    *positions = td_layout_row_major(&worked);
    *positions = td_layout_narrow(positions, &in_worked);
}

static td_status add_box(td_traversal *traversal, const td_box *box, const td_view *outputs)
{
    const long_reduction *self = (long_reduction *)traversal;
    td_reducer reducer = self->node->reducer;
    td_layout totals, positions;
    locate_box(self, box, &totals, &positions);
    int64_t length = td_shape_count(&positions.shape), count = td_shape_count(&totals.shape);
    const void *second = outputs[outputs[1].data ? 1 : 0].data;
    for (int64_t i = 0; i < count; i++) {
        running_total *total = &self->totals[td_layout_locate(&totals, i)];
        if (self->is_real) {
            add_reals(self, total, ((const double *)outputs[0].data)[i],
                      ((const double *)second)[i], length);
        } else {
            int64_t found = ((const int64_t *)outputs[0].data)[i];
            bool has_position = gives_position(reducer) && found != INT64_MAX;
            add_integers(reducer, total,
                         reducer == TD_REDUCE_FIRST ? has_position : ((const int64_t *)second)[i],
                         has_position ? td_layout_locate(&positions, found) : INT64_MAX);
        }
        total->count += length;
    }
    return TD_OK;
}

static td_status write_result(const long_reduction *self)
{
    td_frame *frame = self->traversal.frame;
    const td_node *node = self->node;
    size_t size = (size_t)td_dtype_size(node->dtype);
    char *elements = td_job_alloc(frame->job, (size_t)node->count, size);
    if (!elements)
        return TD_OUT_OF_MEMORY;
    for (int64_t i = 0; i < node->count; i++) {
        const running_total *total = &self->totals[i];
        td_number value = gives_position(node->reducer)     ? total->position
                          : node->reducer == TD_REDUCE_MEAN ? total->value / total->count
                                                            : total->value;
        uint64_t bits = self->is_real ? td_element_cast((double)value, TD_FLOAT64, node->dtype)
                                      : td_element_cast(value, TD_INT64, node->dtype);
        memcpy(elements + (size_t)i * size, &bits, size);
    }
    td_buffer **buffer = &td_slot_of(frame, node)->buffer;
    TD_TRY(td_allocate(frame, node->dtype, node->count, buffer));
    return td_buffer_write(*buffer, frame->job, 0, td_node_bytes(node), elements);
}

static bool may_have_overflowed(const long_reduction *self)
{
    bool any = false;
    for (int64_t i = 0; i < self->node->count; i++)
        any |= !isfinite(self->totals[i].value);
    return any && self->node->inputs[0]->dtype == TD_FLOAT64 &&
           self->node->reducer != TD_REDUCE_SPREAD;
}

static td_status reduce(long_reduction *self, const td_box *whole)
{
    size_t count = (size_t)self->node->count;
    self->totals = td_job_alloc(self->traversal.frame->job, count, sizeof *self->totals);
    if (!self->totals)
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_traverse(&self->traversal, whole));
    if (may_have_overflowed(self)) {
        self->averages_boxes = true;
        memset(self->totals, 0, count * sizeof *self->totals);
        TD_TRY(td_traverse(&self->traversal, whole));
    }
    return write_result(self);
}

td_status td_stream_reduction(td_frame *frame, const td_node *node, bool *done)
{
    long_reduction self = {{frame, build_box, add_box, .consumes_on_host = true},
                           node,
                           .is_real = td_dtype_is_float(node->inputs[0]->dtype)};
    td_box whole = {node->inputs[0]->shape};

    /* These two would lose their range or their precision in the result for each box. */
    bool is_inexact =
        node->reducer == TD_REDUCE_EXCESS || (node->reducer == TD_REDUCE_PROD && self.is_real);
    *done = false;
    if (!is_inexact && td_find_worked_dims(node, &self.dims))
        TD_TRY(td_can_traverse(&self.traversal, &whole, done));
    if (!*done)
        return TD_OK;
    td_arena outer = td_job_nest_arena(frame->job);
    td_status status = reduce(&self, &whole);
    td_job_restore_arena(frame->job, outer);
    return status;
}
