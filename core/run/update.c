#include "core/run/update.h"

#include "core/run/engines.h"

/* What an update overwrote in a stored tensor. */
typedef struct td_undo {
    const td_node *update;
    td_buffer *target;  /* kept alive by the session; a reference here would make it look shared */
    td_buffer *offsets; /* NULL for an assignment */
    td_buffer *saved;
    struct td_undo *older;
} undo_record;

static td_view target_of(const td_node *update, const td_buffer *buffer)
{
    int64_t bytes = td_shape_count(&update->target->shape) * td_dtype_size(update->dtype);
    return (td_view){buffer->block.data, update->dtype, *update->target,
                     .is_uncached = bytes >= TD_SMALLEST_UNCACHED};
}

static td_status copy(td_frame *frame, const td_view *from, const td_view *offsets, td_view to)
{
    td_expression expression;
    td_expression_of_view(from, offsets, &expression);
    td_layout_merge(&to.layout, NULL);
    return frame->device->map(frame->device, frame->job, &expression, &to);
}

static td_status scatter(td_frame *frame, const td_node *update, const td_buffer *target,
                         const td_buffer *offsets, const td_view *values, td_scatter_mode mode)
{
    td_scatter work = {mode,
                       target_of(update, target),
                       *values,
                       offsets->block.data,
                       values->layout.shape.dims[0],
                       update->count};
    return frame->device->scatter(frame->device, frame->job, &work);
}

/* Undoing. */

static td_view saved_view(const undo_record *record)
{
    const td_node *update = record->update;
    return (td_view){record->saved->block.data, update->dtype,
                     td_layout_row_major(&update->inputs[1]->shape)};
}

static td_status save(td_frame *frame, undo_record *record)
{
    td_view from = target_of(record->update, record->target);
    td_view to = saved_view(record);
    if (!record->offsets)
        return copy(frame, &from, NULL, to);

    td_view offsets = {
        record->offsets->block.data, TD_INT64, {.shape = to.layout.shape, .strides = {1}}};
    from.layout = (td_layout){.shape = to.layout.shape, .offset = from.layout.offset};
    for (int d = 1; d < from.layout.shape.rank; d++)
        from.layout.strides[d] = record->update->target->strides[d - 1];
    return copy(frame, &from, &offsets, to);
}

static void forget(undo_record *record)
{
    td_buffer_release(record->offsets);
    td_buffer_release(record->saved);
}

static td_status remember(td_frame *frame, const td_node *update)
{
    undo_record *record = td_job_alloc(frame->job, 1, sizeof *record);
    if (!record)
        return TD_OUT_OF_MEMORY;
    *record = (undo_record){
        .update = update, .target = td_slot_of(frame, update)->buffer, .older = frame->undo};
    TD_TRY(td_allocate(frame, update->dtype, td_count(update->inputs[1]), &record->saved));
    if (update->kind == TD_NODE_SCATTER)
        record->offsets = td_buffer_retain(td_slot_of(frame, update->inputs[2]->node)->buffer);

    td_status status = save(frame, record);
    if (status == TD_OK)
        frame->undo = record;
    else
        forget(record);
    return status;
}

void td_settle_updates(td_frame *frame, bool undo)
{
    td_job *job = frame->job;
    if (!frame->undo)
        return;

    /* Restoring takes no memory and cannot be stopped, so only a lost device makes it fail. */
    bool was_irrevocable = job->irrevocable;
    td_job_set_irrevocable(job, true);
    for (undo_record *record = frame->undo; record; record = record->older) {
        td_view saved = saved_view(record);
        if (undo && record->offsets)
            scatter(frame, record->update, record->target, record->offsets, &saved,
                    TD_SCATTER_RESTORE);
        else if (undo)
            copy(frame, &saved, NULL, target_of(record->update, record->target));
        forget(record);
    }
    frame->undo = NULL;
    td_job_set_irrevocable(job, was_irrevocable);
}

/* Getting a buffer to write in. */

/* Geometric growth makes the amortised cost of an append proportional to what it adds. */
static int64_t with_room_to_grow(int64_t count)
{
    return count + count / 4;
}

static td_status copy_base(td_frame *frame, const td_node *update)
{
    const td_node *base = update->inputs[0]->node;
    td_buffer **buffer = &td_slot_of(frame, update)->buffer;
    bool grows = update->count > base->count;
    if (!grows ||
        td_allocate(frame, update->dtype, with_room_to_grow(update->count), buffer) != TD_OK)
        TD_TRY(td_allocate(frame, update->dtype, update->count, buffer));
    if (base->count == 0)
        return TD_OK;
    td_view from =
        td_flat_view(td_slot_of(frame, base)->buffer->block.data, base->dtype, base->count);
    return copy(frame, &from, NULL, td_flat_view((*buffer)->block.data, base->dtype, base->count));
}

/* An append changes no old element, so it can share a buffer with those who read them. */
static bool shares_base(td_frame *frame, const td_node *update)
{
    const td_node *base = update->inputs[0]->node;
    td_buffer *buffer = td_slot_of(frame, base)->buffer;
    if (update->count == base->count ||
        !td_buffer_extend(buffer, td_node_bytes(base), td_node_bytes(update)))
        return false;
    td_slot_of(frame, update)->buffer = td_buffer_retain(buffer);
    return true;
}

static td_status move_base(td_frame *frame, const td_node *update)
{
    td_slot *slot = td_slot_of(frame, update->inputs[0]->node);
    size_t element = (size_t)td_dtype_size(update->dtype);
    td_block *block = &slot->buffer->block;
    td_error *error = &frame->job->error;
    if ((size_t)td_node_bytes(update) > block->capacity &&
        td_block_resize(block, (size_t)with_room_to_grow(update->count) * element, error) != TD_OK)
        TD_TRY(td_block_resize(block, (size_t)update->count * element, error));

    /* If an append was undone, this one overwrites elements that cached data may describe. */
    const td_node *base = update->inputs[0]->node;
    td_move_buffer(td_slot_of(frame, update), slot,
                   update->count > base->count && slot->buffer->end == td_node_bytes(base));
    return TD_OK;
}

static td_status take_base(td_frame *frame, const td_node *update)
{
    const td_node *base = update->inputs[0]->node;
    TD_TRY(td_frame_place(frame, base));
    const td_slot *slot = td_slot_of(frame, base);
    bool fits = (size_t)td_node_bytes(update) <= slot->buffer->block.capacity;

    /* With enough duplicates, a copy is cheaper than undoing, and lets the work be stopped. */
    bool outweighs_copy = slot->is_donated && update->kind == TD_NODE_SCATTER &&
                          td_count(update->inputs[1]) > base->count;
    bool may_move = !outweighs_copy && (fits || !slot->buffer->space);
    bool moves = may_move && td_take_for_writing(frame, slot, false);
    if (!moves && shares_base(frame, update))
        return TD_OK;
    moves = moves || (may_move && td_take_for_writing(frame, slot, true));
    TD_TRY(moves ? move_base(frame, update) : copy_base(frame, update));
    if (update->count > base->count)
        td_slot_of(frame, update)->buffer->end = td_node_bytes(update);
    return TD_OK;
}

/* Readies a stored tensor for a write. An append needs no undo, as it changes no old element. */
static td_status protect(td_frame *frame, const td_plan_item *item)
{
    const td_node *update = item->node;
    if (!td_slot_of(frame, update)->is_donated || update->count > update->inputs[0]->node->count)
        return TD_OK;
    if (item != frame->final_item)
        return remember(frame, update);
    if (!td_ends_in_time(frame, item)) {
        td_status status = remember(frame, update);
        if (status != TD_OUT_OF_MEMORY)
            return status;
    }
    td_job_set_irrevocable(frame->job, true);
    return TD_OK;
}

static td_status run_assign(td_frame *frame, const td_plan_item *item)
{
    td_expression values;
    TD_TRY(td_bind(frame, &item->fused, &values));
    TD_TRY(take_base(frame, item->node));
    TD_TRY(protect(frame, item));

    td_view target = target_of(item->node, td_slot_of(frame, item->node)->buffer);
    td_layout_merge(&target.layout, NULL);
    return frame->device->map(frame->device, frame->job, &values, &target);
}

static td_status run_scatter(td_frame *frame, const td_plan_item *item)
{
    const td_node *update = item->node, *offsets = update->inputs[2]->node;
    TD_TRY(td_frame_place(frame, update->inputs[1]->node));
    TD_TRY(td_frame_place(frame, offsets));
    TD_TRY(take_base(frame, update));
    TD_TRY(protect(frame, item));

    td_view values = td_view_of(frame, update->inputs[1]);
    return scatter(frame, update, td_slot_of(frame, update)->buffer,
                   td_slot_of(frame, offsets)->buffer, &values, update->mode);
}

td_status td_run_update(td_frame *frame, const td_plan_item *item)
{
    return item->node->kind == TD_NODE_ASSIGN ? run_assign(frame, item) : run_scatter(frame, item);
}
