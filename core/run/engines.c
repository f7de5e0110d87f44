#include "core/run/engines.h"

#include "core/graph/views.h"

#include <stdlib.h>

/* Roughly, in additions of cached elements. */
enum { ARGSORT_COST = 128, RESULT_COST = 16, MATRIX_COST = 1024 };

static int64_t cost_of_load(const td_source *source)
{
    const td_layout *layout = &source->view.layout;
    int last = layout->shape.rank - 1;
    bool runs = (last == 0 || layout->shape.dims[last] >= 32) && llabs(layout->strides[last]) <= 1;
    bool picks = source->offsets.data && source->offsets.layout.strides[last] != 0;
    return runs && !picks ? 2 : 64;
}

int64_t td_cost_of_function(td_fn fn, td_dtype dtype)
{
    bool is_float = td_dtype_is_float(dtype);
    switch (fn) {
    case TD_FN_CONSTANT: return 0;
    case TD_FN_INVERSE_SQUARE:
    case TD_FN_SIGMOID_FROM_EXP:
    case TD_FN_DIV: return is_float ? 4 : 32;
    case TD_FN_FLOOR_DIV:
    case TD_FN_FMOD:
    case TD_FN_REMAINDER: return is_float ? 512 : 32; /* for a huge quotient */
    case TD_FN_POW: return 256;
    case TD_FN_GELU: return dtype == TD_FLOAT64 ? 256 : 32;
    case TD_FN_SHIFT_LEFT:
    case TD_FN_SHIFT_RIGHT: return 32;
    default: return fn < TD_FN_EXP ? 1 : dtype == TD_FLOAT64 ? 64 : 32;
    }
}

static int64_t cost_of(const td_expression *expression, const td_instruction *instruction)
{
    if (instruction->fn == TD_FN_LOAD)
        return cost_of_load(&expression->sources[instruction->operands[0]]);
    return td_cost_of_function(instruction->fn, instruction->dtype);
}

td_status td_read_element(td_evaluator *evaluator, td_ref value, int64_t position,
                          td_number *number)
{
    if (td_is_constant(value, number))
        return TD_OK;
    const td_buffer *buffer = value->node->buffer;
    int64_t size = td_dtype_size(value->dtype);
    const void *element =
        (const char *)buffer->block.data + td_layout_locate(&value->layout, position) * size;

    uint64_t copy = 0;
    if (buffer->space) {
        TD_TRY(buffer->space->download(buffer->space, evaluator->graph.job, &copy, element,
                                       (size_t)size));
        element = &copy;
    }
    *number = td_element_read(value->dtype, element);
    return TD_OK;
}

static td_status run_check(td_evaluator *evaluator, const td_node *node)
{
    td_number position = 0;
    TD_TRY(td_read_element(evaluator, node->inputs[0], 0, &position));
    if (position == INT64_MAX)
        return TD_OK;
    td_number element = 0;
    TD_TRY(td_read_element(evaluator, node->inputs[1], (int64_t)position, &element));
    return td_complain(&node->complaint, node->inputs[1], (int64_t)position, element);
}

static td_status run_branch(td_evaluator *evaluator, td_node *node)
{
    td_number position = 0;
    TD_TRY(td_read_element(evaluator, node->inputs[0], 0, &position));
    node->taken = position != INT64_MAX;
    return TD_OK;
}

static td_status run_choice(td_evaluator *evaluator, td_node *node)
{
    td_node *chosen = node->inputs[node->inputs[0]->node->taken ? 1 : 2]->node;
    TD_TRY(td_place(evaluator, chosen));
    node->buffer = td_buffer_retain(chosen->buffer);
    return TD_OK;
}

td_status td_prepare(td_evaluator *evaluator, td_fused *fused)
{
    const td_expression *expression = &fused->expression;
    for (int s = 0; s < expression->source_count; s++) {
        TD_TRY(td_place(evaluator, fused->loads[s].value->node));
        if (fused->loads[s].offsets)
            TD_TRY(td_place(evaluator, fused->loads[s].offsets->node));
    }
    td_fused_bind(fused);

    int64_t cost = 1;
    for (int i = 0; i < expression->instruction_count; i++)
        cost += cost_of(expression, &expression->instructions[i]);
    return td_spend(evaluator, expression->count, cost);
}

/* An input whose elements each make way, just as they are read, for the result's. */
static td_node *find_donor(const td_evaluator *evaluator, const td_node *node,
                           const td_fused *fused)
{
    for (int s = 0; s < fused->expression.source_count; s++) {
        const td_load *load = &fused->loads[s];
        td_node *input = load->value->node;
        if (!load->offsets && td_is_dense(load->value) &&
            td_dtype_size(input->dtype) == td_dtype_size(node->dtype) &&
            td_may_overwrite(input, load->uses) && (!input->donated || node == evaluator->final))
            return input;
    }
    return NULL;
}

static td_status run_map(td_evaluator *evaluator, td_node *node)
{
    td_job *job = evaluator->graph.job;
    td_fused fused;
    td_compile_node(node, &fused);
    TD_TRY(td_prepare(evaluator, &fused));

    /* Writing over a stored tensor cannot be stopped, so long work takes new memory if there is
     * any. */
    td_node *donor = find_donor(evaluator, node, &fused);
    if (!donor || (donor->donated && !td_ends_in_time(evaluator))) {
        td_status status = td_allocate(evaluator, node->dtype, node->count, &node->buffer);
        if (status != TD_OK && !(donor && status == TD_OUT_OF_MEMORY))
            return status;
    }
    if (!node->buffer)
        td_inherit_buffer(node, donor);
    if (node->donated)
        td_job_make_irrevocable(job);

    td_view out = td_flat_view(node->buffer, node->dtype, node->count);
    return evaluator->device->map(evaluator->device, job, &fused.expression, &out);
}

static td_status run_on_expression(td_evaluator *evaluator, td_node *node)
{
    td_device *device = evaluator->device;
    td_job *job = evaluator->graph.job;
    td_fused fused;
    td_compile_input(node->inputs[0], &fused);
    const td_expression *input = &fused.expression;
    TD_TRY(td_prepare(evaluator, &fused));
    TD_TRY(node->kind == TD_NODE_ARGSORT ? td_spend(evaluator, input->count, ARGSORT_COST)
                                         : td_spend(evaluator, node->count, RESULT_COST));
    TD_TRY(td_allocate(evaluator, node->dtype, node->count, &node->buffer));

    td_view out = td_flat_view(node->buffer, node->dtype, node->count);
    if (node->kind == TD_NODE_REDUCE)
        return device->reduce(device, job, input, node->reducer, node->axis, &out);
    if (node->kind == TD_NODE_SCAN)
        return device->scan(device, job, input, node->axis, &out);
    return device->argsort(device, job, input, node->ranking, out.data);
}

static td_status run_on_memory(td_evaluator *evaluator, td_node *node)
{
    td_device *device = evaluator->device;
    td_job *job = evaluator->graph.job;
    for (int i = 0; i < node->input_count; i++) {
        TD_TRY(td_spend(evaluator, td_count(node->inputs[i]), 2));
        TD_TRY(td_place(evaluator, node->inputs[i]->node));
    }
    td_view first = td_view_of(node->inputs[0]);
    const td_shape *shape = &first.layout.shape;
    bool is_nonzero = node->kind == TD_NODE_NONZERO;
    TD_TRY(td_spend(evaluator, node->count,
                    RESULT_COST + (is_nonzero ? 0 : shape->dims[shape->rank - 1])));
    if (!is_nonzero)
        TD_TRY(td_spend(evaluator, td_shape_span(shape, 0, shape->rank - 2), MATRIX_COST));
    TD_TRY(td_allocate(evaluator, node->dtype, node->count, &node->buffer));

    void *out = node->buffer->block.data;
    if (is_nonzero)
        return device->nonzero(device, job, first.data, shape, out);
    td_matmul pairing = {first, td_view_of(node->inputs[1]), node->dtype, out};
    if (node->kind == TD_NODE_PRODUCT)
        return device->product(device, job, &pairing);
    pairing.form = node->distance;
    return device->distance(device, job, &pairing);
}

td_status td_run_engine(td_evaluator *evaluator, td_node *node)
{
    if (node->count == 0 || node->kind == TD_NODE_BLANK)
        return td_allocate(evaluator, node->dtype, node->count, &node->buffer);
    switch (node->kind) {
    case TD_NODE_CHECK: return run_check(evaluator, node);
    case TD_NODE_BRANCH: return run_branch(evaluator, node);
    case TD_NODE_CHOICE: return run_choice(evaluator, node);
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT: return run_on_expression(evaluator, node);
    case TD_NODE_NONZERO:
    case TD_NODE_PRODUCT:
    case TD_NODE_DISTANCE: return run_on_memory(evaluator, node);
    default: return run_map(evaluator, node);
    }
}
