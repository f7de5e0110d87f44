/*
 * Finding the first few of rows too long for a window, for a top-k call or a partial argsort. Each
 * box is ranked by the usual engine, and the host merges its best with the best so far.
 */
#include "core/base/checked.h"
#include "core/graph/indexing.h"
#include "core/graph/views.h"
#include "core/run/engines.h"
#include "core/run/stream/traversal.h"

#include <string.h>

typedef struct ranked_element {
    uint64_t bits;
    int64_t position;
} ranked_element;

typedef struct long_ranking {
    td_traversal traversal; /* first, so that it casts to this struct */
    const td_node *node;
    td_ref input;
    int64_t count; /* kept for each row */
    bool largest;
    ranked_element *best;   /* `count` for each row, of which as many as it has seen are filled */
    ranked_element *merged; /* room for one row */
} long_ranking;

static void build_box(td_traversal *traversal, td_part *part, const td_box *box, td_ref *outputs)
{
    const long_ranking *self = (long_ranking *)traversal;
    td_ref rows = td_part_of_value(part, self->input, box);
    int last = rows->shape.rank - 1;
    td_shape shape = rows->shape;
    shape.dims[last] = td_min(self->count, shape.dims[last]);
    if (self->node->kind == TD_NODE_ARGSORT) {
        outputs[1] = td_argsort(rows, 0, shape.dims[last]);
        outputs[0] = td_take_along(rows, last, outputs[1]);
        return;
    }
    td_output_spec specs[] = {{rows->dtype, shape}, {TD_INT64, shape}};
    td_routine_options options = {.top = {shape.dims[last], self->largest}};
    td_call_routine(&(td_call_spec){TD_ROUTINE_TOP, options, &rows, 1, specs, 2}, outputs);
}

/* NaN is the largest element. */
static bool comes_before(const long_ranking *self, ranked_element a, ranked_element b)
{
    td_number low = td_element_read(self->input->dtype, self->largest ? &b.bits : &a.bits);
    td_number high = td_element_read(self->input->dtype, self->largest ? &a.bits : &b.bits);
    return low < high || (high != high && low == low);
}

/* What is kept already came earlier in the row, so it wins ties. */
static void merge_row(const long_ranking *self, ranked_element *best, int64_t seen,
                      const td_view *outputs, td_range found)
{
    size_t size = (size_t)td_dtype_size(self->input->dtype);
    int64_t old = 0, old_end = td_min(seen, self->count), next = found.first, count = 0;
    while (count < self->count && (old < old_end || next < td_range_end(found))) {
        ranked_element offered = {0};
        bool has_offer = next < td_range_end(found);
        if (has_offer) {
            memcpy(&offered.bits, (const char *)outputs[0].data + (size_t)next * size, size);
            offered.position = seen + ((const int64_t *)outputs[1].data)[next];
        }
        bool takes_offer = has_offer && (old == old_end || comes_before(self, offered, best[old]));
        self->merged[count++] = takes_offer ? offered : best[old++];
        next += takes_offer;
    }
    memcpy(best, self->merged, (size_t)count * sizeof *best);
}

static td_status merge_box(td_traversal *traversal, const td_box *box, const td_view *outputs)
{
    const long_ranking *self = (long_ranking *)traversal;
    int last = box->extent.rank - 1;
    td_shape all = self->input->shape;
    td_box rows = *box;
    all.rank = rows.extent.rank = last;
    td_layout numbers = td_layout_row_major(&all);
    numbers = td_layout_narrow(&numbers, &rows);
    int64_t found = td_min(self->count, box->extent.dims[last]);
    for (int64_t i = 0, count = td_shape_count(&rows.extent); i < count; i++)
        merge_row(self, self->best + td_layout_locate(&numbers, i) * self->count, box->starts[last],
                  outputs, (td_range){i * found, found});
    return TD_OK;
}

/* Writes the last of each row's best, as many as the output has. */
static td_status write_output(const long_ranking *self, const td_node *output, int64_t rows,
                              bool takes_positions)
{
    td_frame *frame = self->traversal.frame;
    size_t size = (size_t)td_dtype_size(output->dtype);
    int64_t each = output->count / rows;
    char *elements = td_job_alloc(frame->job, (size_t)output->count, size);
    if (!elements)
        return TD_OUT_OF_MEMORY;
    for (int64_t i = 0; i < output->count; i++) {
        const ranked_element *kept = &self->best[(i / each + 1) * self->count - each + i % each];
        memcpy(elements + (size_t)i * size,
               takes_positions ? (const void *)&kept->position : &kept->bits, size);
    }
    td_buffer **buffer = &td_slot_of(frame, output)->buffer;
    TD_TRY(td_allocate(frame, output->dtype, output->count, buffer));
    return td_buffer_write(*buffer, frame->job, 0, td_node_bytes(output), elements);
}

static td_status rank(long_ranking *self, const td_box *whole)
{
    td_frame *frame = self->traversal.frame;
    int64_t rows = td_shape_span(&whole->extent, 0, whole->extent.rank - 1);
    self->best = td_job_alloc(frame->job, (size_t)((rows + 1) * self->count), sizeof *self->best);
    if (!self->best)
        return TD_OUT_OF_MEMORY;
    self->merged = self->best + rows * self->count;
    TD_TRY(td_traverse(&self->traversal, whole));
    if (self->node->kind == TD_NODE_ARGSORT)
        return write_output(self, self->node, rows, true);
    TD_TRY(write_output(self, td_output_of(frame->graph, self->node, 0), rows, false));
    return write_output(self, td_output_of(frame->graph, self->node, 1), rows, true);
}

td_status td_stream_ranking(td_frame *frame, const td_node *node, bool *done)
{
    bool sorts = node->kind == TD_NODE_ARGSORT;
    long_ranking self = {{frame, build_box, merge_box, .consumes_on_host = true},
                         node,
                         node->inputs[0],
                         sorts ? node->range.first + node->range.count
                               : node->call.options.top.count,
                         !sorts && node->call.options.top.largest};
    td_box whole = {self.input->shape};
    *done = false;
    if (self.count * (int64_t)sizeof(ranked_element) <= td_window_bytes(frame->job))
        TD_TRY(td_can_traverse(&self.traversal, &whole, done));
    if (!*done)
        return TD_OK;
    td_arena outer = td_job_nest_arena(frame->job);
    td_status status = rank(&self, &whole);
    td_job_restore_arena(frame->job, outer);
    return status;
}
