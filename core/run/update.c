#include "core/run/update.h"

#include "core/run/engines.h"

/* For each slab, as a number of elements. */
enum { SCATTER_COST = 32 };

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
    return (td_view){buffer->block.data, update->dtype, *update->target};
}

static td_status copy(td_evaluator *evaluator, const td_view *from, const td_view *offsets,
                      td_view to)
{
    td_expression expression;
    td_expression_of_view(from, offsets, &expression);
    td_layout_merge(&to.layout, NULL);
    return evaluator->device->map(evaluator->device, evaluator->graph.job, &expression, &to);
}

static td_status scatter(td_evaluator *evaluator, const td_node *update, const td_buffer *target,
                         const td_buffer *offsets, const td_view *values, td_scatter_mode mode)
{
    td_scatter work = {mode,
                       target_of(update, target),
                       *values,
                       offsets->block.data,
                       values->layout.shape.dims[0],
                       update->count};
    return evaluator->device->scatter(evaluator->device, evaluator->graph.job, &work);
}

/* Undoing. */

static td_view saved_view(const undo_record *record)
{
    const td_node *update = record->update;
    return (td_view){record->saved->block.data, update->dtype,
                     td_layout_row_major(&update->inputs[1]->shape)};
}

static td_status save(td_evaluator *evaluator, undo_record *record)
{
    td_view from = target_of(record->update, record->target);
    td_view to = saved_view(record);
    if (!record->offsets)
        return copy(evaluator, &from, NULL, to);

    td_view offsets = {
        record->offsets->block.data, TD_INT64, {.shape = to.layout.shape, .strides = {1}}};
    from.layout = (td_layout){.shape = to.layout.shape, .offset = from.layout.offset};
    for (int d = 1; d < from.layout.shape.rank; d++)
        from.layout.strides[d] = record->update->target->strides[d - 1];
    return copy(evaluator, &from, &offsets, to);
}

static void forget(undo_record *record)
{
    td_buffer_release(record->offsets);
    td_buffer_release(record->saved);
}

static td_status remember(td_evaluator *evaluator, const td_node *update)
{
    undo_record *record = td_job_alloc(evaluator->graph.job, 1, sizeof *record);
    if (!record)
        return TD_OUT_OF_MEMORY;
    *record = (undo_record){.update = update, .target = update->buffer, .older = evaluator->undo};
    TD_TRY(td_allocate(evaluator, update->dtype, td_count(update->inputs[1]), &record->saved));
    if (update->kind == TD_NODE_SCATTER)
        record->offsets = td_buffer_retain(update->inputs[2]->node->buffer);

    td_status status = save(evaluator, record);
    if (status == TD_OK)
        evaluator->undo = record;
    else
        forget(record);
    return status;
}

void td_settle_updates(td_evaluator *evaluator, bool undo)
{
    td_job *job = evaluator->graph.job;
    if (!evaluator->undo)
        return;

    /* Restoring takes no memory and cannot be stopped, so only a lost device makes it fail. */
    bool was_irrevocable = job->irrevocable;
    job->irrevocable = true;
    for (undo_record *record = evaluator->undo; record; record = record->older) {
        td_view saved = saved_view(record);
        if (undo && record->offsets)
            scatter(evaluator, record->update, record->target, record->offsets, &saved,
                    TD_SCATTER_RESTORE);
        else if (undo)
            copy(evaluator, &saved, NULL, target_of(record->update, record->target));
        forget(record);
    }
    job->irrevocable = was_irrevocable;
}

/* Getting a buffer to write in. */

/* Growing by a share of the size keeps the cost of appending in proportion to what is added. */
static int64_t with_room_to_grow(int64_t count)
{
    return count + count / 4;
}

static td_status copy_base(td_evaluator *evaluator, td_node *update, const td_node *base)
{
    TD_TRY(td_spend(evaluator, base->count, 4));
    bool grows = update->count > base->count;
    if (!grows || td_allocate(evaluator, update->dtype, with_room_to_grow(update->count),
                              &update->buffer) != TD_OK)
        TD_TRY(td_allocate(evaluator, update->dtype, update->count, &update->buffer));
    if (base->count == 0)
        return TD_OK;
    td_view from = td_flat_view(base->buffer, base->dtype, base->count);
    return copy(evaluator, &from, NULL, td_flat_view(update->buffer, base->dtype, base->count));
}

static td_status take_base(td_evaluator *evaluator, td_node *update)
{
    td_node *base = update->inputs[0]->node;
    TD_TRY(td_place(evaluator, base));
    size_t element = (size_t)td_dtype_size(update->dtype);
    td_block *block = &base->buffer->block;
    bool fits = (size_t)update->count * element <= block->capacity;

    /* With enough duplicates, a copy is cheaper than undoing, and lets the work be stopped. */
    bool outweighs_copy = base->donated && update->kind == TD_NODE_SCATTER &&
                          td_count(update->inputs[1]) > base->count;
    if (!td_may_overwrite(base, 1) || outweighs_copy || (!fits && base->buffer->space))
        return copy_base(evaluator, update, base);

    td_error *error = &evaluator->graph.job->error;
    if (!fits &&
        td_block_resize(block, (size_t)with_room_to_grow(update->count) * element, error) != TD_OK)
        TD_TRY(td_block_resize(block, (size_t)update->count * element, error));
    td_inherit_buffer(update, base);
    return TD_OK;
}

/* Readies a stored tensor for a write. Elements past its end are no part of it yet. */
static td_status protect(td_evaluator *evaluator, const td_node *update)
{
    if (!update->donated || update->count > update->inputs[0]->node->count)
        return TD_OK;
    if (update != evaluator->final)
        return remember(evaluator, update);
    if (!td_ends_in_time(evaluator)) {
        td_status status = remember(evaluator, update);
        if (status != TD_OUT_OF_MEMORY)
            return status;
    }
    td_job_make_irrevocable(evaluator->graph.job);
    return TD_OK;
}

static td_status run_assign(td_evaluator *evaluator, td_node *update)
{
    td_fused values;
    td_compile_input(update->inputs[1], &values);
    TD_TRY(td_prepare(evaluator, &values));
    TD_TRY(take_base(evaluator, update));
    TD_TRY(protect(evaluator, update));

    td_view target = target_of(update, update->buffer);
    td_layout_merge(&target.layout, NULL);
    return evaluator->device->map(evaluator->device, evaluator->graph.job, &values.expression,
                                  &target);
}

static td_status run_scatter(td_evaluator *evaluator, td_node *update)
{
    td_ref values = update->inputs[1];
    td_node *offsets = update->inputs[2]->node;
    TD_TRY(td_spend(evaluator, td_count(values) + SCATTER_COST * offsets->count, 16));
    TD_TRY(td_place(evaluator, values->node));
    TD_TRY(td_place(evaluator, offsets));
    TD_TRY(take_base(evaluator, update));
    TD_TRY(protect(evaluator, update));

    td_view view = td_view_of(values);
    return scatter(evaluator, update, update->buffer, offsets->buffer, &view, update->mode);
}

td_status td_run_update(td_evaluator *evaluator, td_node *node)
{
    return node->kind == TD_NODE_ASSIGN ? run_assign(evaluator, node)
                                        : run_scatter(evaluator, node);
}
