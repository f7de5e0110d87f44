#include "core/run/stream/part.h"

#include "core/base/checked.h"
#include "core/graph/views.h"

#include <stdlib.h>
#include <string.h>

/* Reading any bytes costs about as much as reading this many, so a shorter gap is read too. */
enum { SHORTEST_READ = 512 << 10 };

enum { MOST_NODES = 1 << 14 };

/* Evenly spaced ranges of a tensor's bytes, to be read into a leaf one after another. */
typedef struct td_window {
    const td_node *leaf;
    td_backing *backing;
    td_range range;
    int64_t stride;
    int64_t count;
    struct td_window *next;
} window;

/* What a view of a node has already been built as, so that a shared node is computed once. */
typedef struct td_known_box {
    const td_node *node;
    td_layout view;
    td_ref value;
    struct td_known_box *next;
} known_box;

static td_ref add_leaf(td_part *part, td_dtype dtype, int64_t count, td_buffer *buffer)
{
    td_node leaf = {TD_NODE_TENSOR, dtype, .tensor.buffer = buffer};
    return td_add_node(&part->graph, leaf, &(td_shape){1, {count}});
}

static td_ref view_in_memory(td_part *part, const td_node *node, const td_layout *view)
{
    if (node->kind == TD_NODE_CONSTANT)
        return td_view_as(td_add_node(&part->graph, *node, &(td_shape){0}), view);
    td_buffer *buffer = td_slot_of(part->whole, node)->buffer;
    return td_view_as(add_leaf(part, node->dtype, node->count, buffer), view);
}

/* Windows. */

static int widest_dim(const td_layout *view)
{
    int widest = -1;
    for (int d = 0; d < view->shape.rank; d++) {
        if (view->shape.dims[d] > 1 &&
            (widest < 0 || llabs(view->strides[d]) > llabs(view->strides[widest])))
            widest = d;
    }
    return widest;
}

/* Reads all that the view spans, or each slice along its widest dim if those lie far apart. */
static td_ref view_of_window(td_part *part, const td_node *tensor, const td_layout *view)
{
    int64_t size = td_dtype_size(tensor->dtype), count = 1, stride = 0;
    int dim = widest_dim(view);
    td_layout slice = *view, within = *view;
    if (dim >= 0)
        slice.shape.dims[dim] = 1;
    td_range hull = td_layout_hull(&slice);
    if (dim >= 0 && (llabs(view->strides[dim]) - hull.count) * size >= SHORTEST_READ) {
        count = view->shape.dims[dim];
        stride = view->strides[dim];
        within.strides[dim] = hull.count;
    } else {
        hull = td_layout_hull(view);
    }
    within.offset -= hull.first;

    td_ref leaf = add_leaf(part, tensor->dtype, count * hull.count, NULL);
    window *added = td_graph_alloc(&part->graph, 1, sizeof *added);
    *added = (window){
        leaf->node, tensor->tensor.backing, {hull.first * size, hull.count * size}, stride * size,
        count,      part->windows};
    part->windows = added;
    part->reads_remotely |= !added->backing->is_local;
    part->window_bytes += td_node_bytes(leaf->node);
    int64_t least =
        count > 1 ? SHORTEST_READ : td_min(SHORTEST_READ, td_window_bytes(part->graph.job) / 4);
    part->read_bytes += count * td_max(hull.count * size, least);
    return td_view_as(leaf, &within);
}

static td_status read_window(td_part *part, const window *self)
{
    td_job *job = part->graph.job;
    td_buffer *host = NULL;
    TD_TRY(td_buffer_new(job, NULL, (size_t)td_node_bytes(self->leaf), &host));
    td_slot *slot = td_slot_of(&part->frame, self->leaf);
    slot->buffer = host;
    for (int64_t i = 0; i < self->count; i++)
        TD_TRY(self->backing->read(self->backing, job, self->range.first + i * self->stride,
                                   self->range.count,
                                   (char *)host->block.data + i * self->range.count));
    td_space *space = part->frame.device->space;
    if (!space)
        return TD_OK;
    slot->buffer = NULL;
    TD_TRY(td_buffer_give_to_job(job, host));
    TD_TRY(td_buffer_new(job, space, (size_t)td_node_bytes(self->leaf), &slot->buffer));
    return td_buffer_write(slot->buffer, job, 0, td_node_bytes(self->leaf), host->block.data);
}

td_status td_part_run(td_part *part)
{
    TD_TRY(td_frame_fit(&part->frame));
    for (const window *each = part->windows; each; each = each->next)
        TD_TRY(read_window(part, each));
    return td_frame_run(&part->frame, false);
}

/* Boxes of nodes. */

static td_ref narrowed(td_ref value, const td_box *box)
{
    td_layout layout = td_layout_narrow(&value->layout, box);
    return td_view_as(value, &layout);
}

/* A gather's offsets lead away from its view, so it needs all the elements within their reach. */
static td_ref source_of_gather(td_part *part, const td_node *node, const td_box *box)
{
    const td_node *source = node->inputs[0]->node;
    td_layout view = td_layout_narrow(&node->inputs[0]->layout, box);
    if (!td_is_streamed(part->whole, source))
        return td_part_of_view(part, source, &view);
    td_range hull = td_layout_hull(&view);
    int64_t count = td_min(hull.count + node->reach, source->count - hull.first);
    view.offset -= hull.first;
    return td_view_as(
        td_dense(td_part_of_view(part, source, &(td_layout){{1, {count}}, {1}, hull.first})),
        &view);
}

static td_ref box_of_map(td_part *part, const td_node *node, const td_box *box)
{
    if (node->kind == TD_NODE_MAP && node->fn == TD_FN_IOTA)
        return td_with(TD_FN_ADD, td_iota(&part->graph, box->extent.dims[0]), box->starts[0]);
    td_ref inputs[3];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->kind == TD_NODE_GATHER && i == 0
                        ? source_of_gather(part, node, box)
                        : td_part_of_value(part, node->inputs[i], box);
    td_node copy = *node;
    copy.inputs = inputs;
    return td_add_node(&part->graph, copy, &box->extent);
}

/* Computes whole rows along the worked dims, and then narrows them to the box. */
static td_ref box_of_rows(td_part *part, const td_node *node, const td_box *box)
{
    td_worked_dims dims;
    td_find_worked_dims(node, &dims);
    td_shape whole = td_shape_for_boxes(part->whole, node), computed = box->extent;
    td_box rows = *box, wanted = {box->extent};
    for (int d = dims.first; d < dims.end; d++) {
        rows.starts[d] = 0;
        rows.extent.dims[d] = node->inputs[0]->shape.dims[d];
        computed.dims[d] = whole.dims[d];
        wanted.starts[d] = box->starts[d];
    }
    td_ref input = td_part_of_value(part, node->inputs[0], &rows);
    td_node copy = *node;
    copy.inputs = &input;
    if (node->kind == TD_NODE_ARGSORT)
        copy.range.rows = td_axis_of(&rows.extent, dims).outer;
    else
        copy.axis = td_axis_of(&rows.extent, dims);
    return narrowed(td_add_node(&part->graph, copy, &computed), &wanted);
}

static td_ref box_of_pairs(td_part *part, const td_node *node, const td_box *box)
{
    const td_node *call = node->inputs[0]->node;
    int last = box->extent.rank - 1;
    td_ref operands[2];
    for (int i = 0; i < 2; i++) {
        td_box rows = *box;
        rows.starts[last - 1] = box->starts[last - 1 + i];
        rows.extent.dims[last - 1] = box->extent.dims[last - 1 + i];
        rows.starts[last] = 0;
        rows.extent.dims[last] = call->inputs[i]->shape.dims[last];
        operands[i] = td_part_of_value(part, call->inputs[i], &rows);
    }
    td_ref pairs = NULL;
    td_call_routine(&(td_call_spec){call->call.routine, call->call.options, operands, 2,
                                    &(td_output_spec){node->dtype, box->extent}, 1},
                    &pairs);
    return pairs;
}

td_ref td_part_of_node(td_part *part, const td_node *node, const td_box *box)
{
    td_range range = {box->starts[0], box->extent.dims[0]};
    if (part->graph.node_count > MOST_NODES)
        td_refuse(&part->graph, TD_OUT_OF_MEMORY, NULL,
                  "the program is too long to run on tensors that do not fit in memory");
    switch (node->kind) {
    case TD_NODE_BLANK: return td_blank(&part->graph, node->dtype, &box->extent);
    case TD_NODE_MAP:
    case TD_NODE_GATHER: return box_of_map(part, node, box);
    case TD_NODE_ASSIGN: return td_part_of_assignment(part, node, range);
    case TD_NODE_SCATTER: return td_part_of_scatter(part, node, range);
    case TD_NODE_CHOICE: {
        bool is_taken = td_slot_of(part->whole, node->inputs[0]->node)->is_taken;
        return td_part_of_value(part, node->inputs[is_taken ? 1 : 2], box);
    }
    case TD_NODE_OUTPUT:
        return td_is_decomposed(part->whole, node) ? td_part_of_value(part, node->inputs[1], box)
                                                   : box_of_pairs(part, node, box);
    default: return box_of_rows(part, node, box);
    }
}

/* Views of nodes. */

/* A range of a node's elements may take several boxes, which are then joined. */
static td_ref range_of_node(td_part *part, const td_node *node, const td_shape *shape,
                            td_range range)
{
    td_ref joined = td_blank(&part->graph, node->dtype, &(td_shape){1, {range.count}});
    for (int64_t done = 0; done < range.count;) {
        td_box box = td_first_box(shape, (td_range){range.first + done, range.count - done});
        td_ref piece = td_part_of_node(part, node, &box);
        if (td_count(piece) == range.count)
            return td_dense(piece);
        td_layout target = td_layout_row_major(&box.extent);
        target.offset = done;
        joined = td_assign(joined, &target, piece);
        done += td_count(piece);
    }
    return joined;
}

static td_ref view_of_streamed(td_part *part, const td_node *node, const td_layout *view)
{
    if (node->kind == TD_NODE_TENSOR)
        return view_of_window(part, node, view);
    td_shape shape = td_shape_for_boxes(part->whole, node);
    td_layout within;
    td_box box;
    if (td_bounding_box(&shape, view, &box, &within))
        return td_view_as(td_dense(td_part_of_node(part, node, &box)), &within);

    td_range hull = td_layout_hull(view);
    within = *view;
    within.offset -= hull.first;
    return td_view_as(range_of_node(part, node, &shape, hull), &within);
}

static bool is_same_view(const td_layout *a, const td_layout *b)
{
    return a->offset == b->offset && td_shape_equal(&a->shape, &b->shape) &&
           memcmp(a->strides, b->strides, (size_t)a->shape.rank * sizeof *a->strides) == 0;
}

td_ref td_part_of_view(td_part *part, const td_node *node, const td_layout *view)
{
    if (!td_is_streamed(part->whole, node))
        return view_in_memory(part, node, view);
    for (const known_box *known = part->known; known; known = known->next) {
        if (known->node == node && is_same_view(&known->view, view))
            return known->value;
    }
    td_ref value = view_of_streamed(part, node, view);
    known_box *added = td_graph_alloc(&part->graph, 1, sizeof *added);
    *added = (known_box){node, *view, value, part->known};
    part->known = added;
    return value;
}

td_ref td_part_of_value(td_part *part, td_ref value, const td_box *box)
{
    td_layout view = td_layout_narrow(&value->layout, box);
    return td_part_of_view(part, value->node, &view);
}
