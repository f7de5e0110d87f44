#include "core/run/engines.h"

#include "core/graph/views.h"
#include "core/plan/cost.h"

#include <string.h>

/* Buffers. */

static td_cache_owner *cache_owner_of(const td_frame *frame, const td_node *node)
{
    bool is_stored = node->kind == TD_NODE_TENSOR && node->tensor.name;
    return is_stored ? &td_slot_of(frame, node)->buffer->cached : NULL;
}

td_view td_view_of(const td_frame *frame, td_ref value)
{
    const td_node *node = value->node;
    return (td_view){td_slot_of(frame, node)->buffer->block.data, value->dtype, value->layout,
                     cache_owner_of(frame, node), td_is_uncached(node, &value->layout)};
}

td_status td_allocate(td_frame *frame, td_dtype dtype, int64_t count, td_buffer **buffer)
{
    return td_buffer_new(frame->job, frame->device->space, (size_t)(count * td_dtype_size(dtype)),
                         buffer);
}

static td_status allocate_result(td_frame *frame, const td_node *node, td_view *out)
{
    td_buffer **buffer = &td_slot_of(frame, node)->buffer;
    TD_TRY(td_allocate(frame, node->dtype, node->count, buffer));
    *out = td_flat_view((*buffer)->block.data, node->dtype, node->count);
    return TD_OK;
}

bool td_take_for_writing(td_frame *frame, const td_slot *slot, bool may_wait)
{
    enum { BYTES_COPIED_IN_A_NS = 2 };
    if (slot->uses != 1)
        return false;
    if (!slot->entry || !slot->is_donated)
        return td_buffer_references(slot->buffer) == 1 + slot->is_donated;
    int64_t copy_ns = td_tensor_bytes(&slot->entry->tensor) / BYTES_COPIED_IN_A_NS;
    return frame->catalog->claim(frame->catalog, slot->entry,
                                 may_wait && !frame->job->nonblocking ? copy_ns : 0);
}

void td_move_buffer(td_slot *to, td_slot *from, bool only_grows)
{
    (only_grows ? td_cache_drop_for_append : td_cache_drop)(&from->buffer->cached);
    to->buffer = from->buffer;
    to->is_donated = from->is_donated;
    from->buffer = NULL;
}

bool td_ends_in_time(const td_frame *frame, const td_plan_item *item)
{
    return item->cost / TD_COST_OF_A_NS < (double)(frame->job->deadline_ns - td_now_ns());
}

/* Expressions. */

td_status td_bind(td_frame *frame, const td_fused *fused, td_expression *expression)
{
    expression->count = fused->count;
    expression->instruction_count = fused->instruction_count;
    expression->source_count = fused->load_count;
    expression->register_count = fused->register_count;
    expression->row_length = fused->row_length;
    expression->origin = 0;
    memcpy(expression->instructions, fused->instructions,
           (size_t)fused->instruction_count * sizeof *fused->instructions);
    for (int s = 0; s < fused->load_count; s++) {
        const td_load *load = &fused->loads[s];
        TD_TRY(td_frame_place(frame, load->value->node));
        td_view view = td_view_of(frame, load->value), offsets;
        if (td_count(load->value) != fused->count) /* it has one element for each row */
            td_layout_append(&view.layout, fused->count / td_count(load->value), 0);
        if (load->offsets) {
            TD_TRY(td_frame_place(frame, load->offsets->node));
            offsets = td_view_of(frame, load->offsets);
        }
        td_set_source(&expression->sources[s], &view, load->offsets ? &offsets : NULL);
    }
    return TD_OK;
}

td_status td_run_constant(td_frame *frame, const td_node *constant)
{
    td_instruction fill = td_instruction_for(constant);
    td_expression expression;
    td_view out;
    TD_TRY(td_bind(frame, &(td_fused){1, &fill, .instruction_count = 1, .register_count = 1},
                   &expression));
    TD_TRY(allocate_result(frame, constant, &out));
    return frame->device->map(frame->device, frame->job, &expression, &out);
}

/* An input that the result can overwrite, element by element, as it is read. */
static td_slot *find_donor(td_frame *frame, const td_plan_item *item)
{
    for (int s = 0; s < item->fused.load_count; s++) {
        const td_load *load = &item->fused.loads[s];
        td_slot *input = td_slot_of(frame, load->value->node);
        if (!load->offsets && td_is_dense(load->value) &&
            load->value->node->count == item->node->count &&
            td_node_bytes(load->value->node) == td_node_bytes(item->node) &&
            (!input->is_donated || item == frame->final_item) &&
            td_take_for_writing(frame, input, false))
            return input;
    }
    return NULL;
}

static td_status run_map(td_frame *frame, const td_plan_item *item)
{
    const td_node *node = item->node;
    td_slot *slot = td_slot_of(frame, node);
    td_expression expression;
    TD_TRY(td_bind(frame, &item->fused, &expression));

    /* A write over a stored tensor cannot be stopped, so long work prefers new memory. */
    td_slot *donor = find_donor(frame, item);
    if (!donor || (donor->is_donated && !td_ends_in_time(frame, item))) {
        td_status status = td_allocate(frame, node->dtype, node->count, &slot->buffer);
        if (status != TD_OK && !(donor && status == TD_OUT_OF_MEMORY))
            return status;
    }
    if (donor && !slot->buffer)
        td_move_buffer(slot, donor, false);
    if (slot->is_donated)
        td_job_set_irrevocable(frame->job, true);

    td_view out = td_flat_view(slot->buffer->block.data, node->dtype, node->count);
    return frame->device->map(frame->device, frame->job, &expression, &out);
}

static td_status run_on_expression(td_frame *frame, const td_plan_item *item)
{
    const td_node *node = item->node;
    td_device *device = frame->device;
    td_expression input;
    td_view out;
    TD_TRY(td_bind(frame, &item->fused, &input));
    TD_TRY(allocate_result(frame, node, &out));
    if (node->kind == TD_NODE_REDUCE)
        return device->reduce(device, frame->job, &input, node->reducer, node->axis, &out);
    if (node->kind == TD_NODE_SCAN)
        return device->scan(device, frame->job, &input, node->axis, &out);
    return device->argsort(device, frame->job, &input, node->range, out.data);
}

/* Calls. */

/* A host copy of a device buffer, for a call that the device declined. */
typedef struct host_copy {
    td_buffer *buffer;
    void *on_device;
    size_t size;
} host_copy;

static td_status call_with_copies(td_frame *frame, const td_plan_item *item,
                                  const td_routine_call *call, td_view *views, host_copy *copies)
{
    const td_node *node = item->node;
    td_space *space = frame->device->space;
    int inputs = node->input_count, count = inputs + node->call.output_count;
    for (int i = 0; i < count; i++) {
        const td_node *owner =
            i < inputs ? node->inputs[i]->node : td_output_of(frame->graph, node, i - inputs);
        copies[i] = (host_copy){NULL, views[i].data, (size_t)td_node_bytes(owner)};
        TD_TRY(td_buffer_new(frame->job, NULL, copies[i].size, &copies[i].buffer));
        views[i].data = copies[i].buffer->block.data;
        if (i < inputs)
            TD_TRY(space->download(
                space, frame->job,
                &(td_download){views[i].data, copies[i].on_device, copies[i].size}, 1));
    }
    TD_TRY(item->device->routines[node->call.routine](item->device, frame->job, call));
    for (int i = inputs; i < count; i++)
        TD_TRY(
            space->upload(space, frame->job, copies[i].on_device, views[i].data, copies[i].size));
    return TD_OK;
}

static td_status call_on_host(td_frame *frame, const td_plan_item *item,
                              const td_routine_call *call, td_view *views, size_t count)
{
    host_copy *copies = td_job_alloc(frame->job, count, sizeof *copies);
    if (!copies)
        return TD_OUT_OF_MEMORY;
    td_status status = call_with_copies(frame, item, call, views, copies);
    for (size_t i = 0; i < count; i++)
        td_buffer_release(copies[i].buffer);
    return status;
}

static td_status run_call(td_frame *frame, const td_plan_item *item)
{
    const td_node *node = item->node;
    size_t count = (size_t)node->input_count + (size_t)node->call.output_count;
    td_view *views = td_job_alloc(frame->job, count, sizeof *views);
    if (!views)
        return TD_OUT_OF_MEMORY;
    td_view *outputs = views + node->input_count;
    bool has_results = false;
    for (int i = 0; i < node->call.output_count; i++) {
        const td_node *output = td_output_of(frame->graph, node, i);
        TD_TRY(allocate_result(frame, output, &outputs[i]));
        has_results |= output->count > 0;
    }
    if (!has_results)
        return TD_OK;
    for (int i = 0; i < node->input_count; i++) {
        TD_TRY(td_frame_place(frame, node->inputs[i]->node));
        views[i] = td_view_of(frame, node->inputs[i]);
    }

    td_routine_call call = {views, outputs, node->call.options};
    if (item->device->space != frame->device->space)
        return call_on_host(frame, item, &call, views, count);
    return item->device->routines[node->call.routine](item->device, frame->job, &call);
}

/* Pipelines. */

static td_status bind_pipeline(td_frame *frame, td_planned_pipeline *planned)
{
    for (int i = 0; i < planned->view_count; i++) {
        td_tiled_view *view = &planned->views[i];
        const td_node *node = planned->nodes[i];
        td_buffer **buffer = &td_slot_of(frame, node)->buffer;
        if (view->scratch >= 0)
            continue;
        if (view->is_complete)
            TD_TRY(td_frame_place(frame, node));
        else if (!*buffer)
            TD_TRY(td_allocate(frame, node->dtype, node->count, buffer));
        view->whole.data = (*buffer)->block.data;
        view->whole.stored = cache_owner_of(frame, node);
    }
    return TD_OK;
}

/* Short of memory, the items may still fit one by one, as each frees or overwrites its inputs. */
td_status td_run_pipeline(td_frame *frame, td_planned_pipeline *planned, bool *finished)
{
    *finished = false;
    if (bind_pipeline(frame, planned) == TD_OK)
        TD_TRY(frame->device->pipeline(frame->device, frame->job, &planned->pipeline, finished));
    for (int i = 0; !*finished && i < planned->view_count; i++) {
        td_buffer **buffer = &td_slot_of(frame, planned->nodes[i])->buffer;
        if (!planned->views[i].is_complete) {
            td_buffer_release(*buffer);
            *buffer = NULL;
        }
    }
    return TD_OK;
}

/* Checks and branches. */

static td_status run_check(td_frame *frame, const td_node *node)
{
    td_number position = 0;
    TD_TRY(td_frame_read(frame, node->inputs[0], 0, &position));
    if (position == INT64_MAX)
        return TD_OK;
    td_number element = 0;
    TD_TRY(td_frame_place(frame, node->inputs[1]->node));
    TD_TRY(td_frame_read(frame, node->inputs[1], (int64_t)position, &element));
    return td_fail_check(&node->failure, node->inputs[1], (int64_t)position, element);
}

static td_status run_branch(td_frame *frame, const td_node *node)
{
    td_number position = 0;
    TD_TRY(td_frame_read(frame, node->inputs[0], 0, &position));
    td_slot_of(frame, node)->is_taken = position != INT64_MAX;
    return TD_OK;
}

static td_status run_choice(td_frame *frame, const td_node *node)
{
    bool is_taken = td_slot_of(frame, node->inputs[0]->node)->is_taken;
    const td_node *chosen = node->inputs[is_taken ? 1 : 2]->node;
    TD_TRY(td_frame_place(frame, chosen));
    td_slot_of(frame, node)->buffer = td_buffer_retain(td_slot_of(frame, chosen)->buffer);
    return TD_OK;
}

td_status td_run_engine(td_frame *frame, const td_plan_item *item)
{
    const td_node *node = item->node;
    if (node->count == 0 || node->kind == TD_NODE_BLANK)
        return td_allocate(frame, node->dtype, node->count, &td_slot_of(frame, node)->buffer);
    switch (node->kind) {
    case TD_NODE_CHECK: return run_check(frame, node);
    case TD_NODE_BRANCH: return run_branch(frame, node);
    case TD_NODE_CHOICE: return run_choice(frame, node);
    case TD_NODE_CALL: return run_call(frame, item);
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT: return run_on_expression(frame, item);
    default: return run_map(frame, item);
    }
}
