#include "core/run/frame.h"

#include "core/run/engines.h"
#include "core/run/profile.h"
#include "core/run/stream/stream.h"
#include "core/run/update.h"

typedef struct td_released {
    const td_node *node;
    struct td_released *next;
} released;

void td_frame_init(td_frame *frame, td_graph *graph, td_device *device, double max_cost)
{
    *frame = (td_frame){graph, graph->job, device, max_cost};
}

void td_frame_finish(td_frame *frame, bool undo)
{
    td_settle_updates(frame, undo);
    for (int64_t i = 0; i < frame->slots.capacity; i++)
        td_buffer_release(((td_slot *)frame->slots.entries)[i].buffer);
    frame->slots.capacity = 0;
}

/* Lifetimes. */

td_status td_frame_fit(td_frame *frame)
{
    return td_node_table_fit(frame->graph, &frame->slots, sizeof(td_slot));
}

void td_frame_hold(td_frame *frame, const td_node *node)
{
    td_try(frame->graph, td_frame_fit(frame));
    td_slot_of(frame, node)->uses++;
}

/* Nodes that are not planned yet may still read it, so the next plan decides. */
void td_frame_release(td_frame *frame, const td_node *node)
{
    td_slot *slot = td_slot_of(frame, node);
    if (--slot->uses > 0 || !slot->buffer)
        return;
    released *entry = td_graph_alloc(frame->graph, 1, sizeof *entry);
    *entry = (released){node, frame->released};
    frame->released = entry;
}

void td_frame_donate(td_frame *frame, const td_node *tensor)
{
    td_try(frame->graph, td_frame_fit(frame));
    td_slot_of(frame, tensor)->is_donated = true;
}

void td_free_if_unused(td_frame *frame, const td_node *node)
{
    td_slot *slot = td_slot_of(frame, node);
    if (slot->uses > 0)
        return;
    td_buffer_release(slot->buffer);
    slot->buffer = NULL;
}

/* Elements. */

td_status td_frame_place(td_frame *frame, const td_node *node)
{
    TD_TRY(td_frame_fit(frame));
    td_slot *slot = td_slot_of(frame, node);
    bool is_leaf = node->kind == TD_NODE_TENSOR || node->kind == TD_NODE_CONSTANT;
    if (slot->buffer || slot->is_streamed || !is_leaf)
        return TD_OK;
    if (node->kind == TD_NODE_CONSTANT)
        return td_run_constant(frame, node);

    td_buffer *given = node->tensor.buffer;
    td_space *space = frame->device->space;
    if (!given) /* it was loaded for an earlier plan, and then let go */
        return td_stream_into_memory(frame, node);
    if (given->space == space) {
        slot->buffer = td_buffer_retain(given);
        return TD_OK;
    }
    TD_TRY(td_allocate(frame, node->dtype, node->count, &slot->buffer));
    return space->upload(space, frame->job, slot->buffer->block.data, given->block.data,
                         (size_t)td_node_bytes(node));
}

td_status td_frame_read(td_frame *frame, td_ref value, int64_t position, td_number *number)
{
    if (td_is_constant(value, number))
        return TD_OK;
    uint64_t element = 0;
    TD_TRY(td_stream_read(frame, value->node,
                          (td_range){td_layout_locate(&value->layout, position), 1}, &element));
    *number = td_element_read(value->dtype, &element);
    return TD_OK;
}

/* Running. */

static bool is_writable(const td_slot *slot, const td_node *leaf)
{
    const td_buffer *buffer = slot->buffer ? slot->buffer : leaf->tensor.buffer;
    return buffer && td_buffer_references(buffer) == 1 + (slot->buffer != NULL);
}

static td_status plan_pending(td_frame *frame, int64_t end, td_plan *plan)
{
    int64_t count = end - frame->first_pending;
    td_node_role *roles = td_job_alloc(frame->job, (size_t)count, sizeof *roles);
    if (!roles)
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_frame_fit(frame));
    for (int64_t i = 0; i < count; i++) {
        const td_node *node = td_node_at(frame->graph, frame->first_pending + i);
        const td_slot *slot = td_slot_of(frame, node);
        roles[i].is_output = slot->uses > 0;
        roles[i].is_writable = slot->is_donated && is_writable(slot, node);
    }
    return td_make_plan(frame->graph, frame->first_pending, end, roles, frame->device, plan);
}

static bool is_skipped(const td_frame *frame, const td_node *node)
{
    return node->branch && !td_slot_of(frame, node->branch)->is_taken;
}

static void end_item(td_frame *frame, const td_plan_item *item)
{
    const td_node *node = item->node;
    for (int i = 0; i < item->read_count; i++) {
        td_slot_of(frame, item->reads[i])->uses--;
        td_free_if_unused(frame, item->reads[i]);
    }
    for (int i = 0; node->kind == TD_NODE_CALL && i < node->call.output_count; i++)
        td_free_if_unused(frame, td_output_of(frame->graph, node, i));
}

/* Runs the item, or the whole pipeline that it starts, and sets how many items that was. */
static td_status run_item(td_frame *frame, const td_plan_item *item, int *count)
{
    *count = 1;
    if (is_skipped(frame, item->node))
        return TD_OK;
    TD_TRY(td_job_check(frame->job));
    td_stopwatch watch = td_start_part(frame);
    bool finished = false;
    if (item->pipeline)
        TD_TRY(td_run_pipeline(frame, item->pipeline, &finished));
    if (finished)
        *count = item->pipeline->item_count;
    else
        TD_TRY(td_is_update(item->node) ? td_run_update(frame, item) : td_run_engine(frame, item));
    return td_record_items(frame, watch, item, *count);
}

td_status td_frame_run(td_frame *frame, bool is_final)
{
    TD_TRY(td_stream_pending(frame));
    return td_frame_run_before(frame, frame->graph->node_count, is_final);
}

td_status td_frame_run_before(td_frame *frame, int64_t end_number, bool is_final)
{
    td_plan plan;
    TD_TRY(plan_pending(frame, end_number, &plan));
    if ((frame->cost_left -= plan.cost) < 0)
        return td_fail(&frame->job->error, TD_WOULD_BLOCK,
                       "the program costs too much to run here");

    const td_plan_item *end = plan.items + plan.item_count;
    for (const td_plan_item *item = plan.items; item < end; item++) {
        for (int i = 0; i < item->read_count; i++)
            td_slot_of(frame, item->reads[i])->uses++;
    }
    for (; frame->released; frame->released = frame->released->next)
        td_free_if_unused(frame, frame->released->node);
    frame->first_pending = end_number;
    frame->final_item = is_final && plan.item_count > 0 ? end - 1 : NULL;

    for (const td_plan_item *item = plan.items; item < end;) {
        int count = 0;
        td_status status = run_item(frame, item, &count);
        if (status != TD_OK) {
            frame->job->error.step = item->node->step;
            return status;
        }
        while (count-- > 0)
            end_item(frame, item++);
    }
    return TD_OK;
}
