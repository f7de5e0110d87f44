#include "core/graph/graph.h"

#include "core/base/checked.h"
#include "core/graph/views.h"

#include <math.h>
#include <string.h>

enum { MOST_KNOWN_ELEMENTS = 256, FEWEST_UNCACHED_ELEMENTS = 1 << 18, FEWEST_TABLE_ENTRIES = 16 };

void td_refuse(td_graph *graph, td_status code, const char *param, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    td_status status = td_vfail(&graph->job->error, code, param, format, arguments);
    va_end(arguments);
    longjmp(graph->escape, (int)status);
}

void td_blame_sizes(td_graph *graph, int64_t a, int64_t b)
{
    if (a != b)
        graph->grounds = (td_grounds){{a, b}};
}

void td_blame_broadcast(td_graph *graph, const td_shape *a, const td_shape *b)
{
    for (int i = a->rank - 1, j = b->rank - 1; i >= 0 && j >= 0; i--, j--) {
        if (a->dims[i] != b->dims[j] && a->dims[i] != 1 && b->dims[j] != 1) {
            td_blame_sizes(graph, a->dims[i], b->dims[j]);
            return;
        }
    }
}

void td_try(td_graph *graph, td_status status)
{
    if (status != TD_OK)
        longjmp(graph->escape, (int)status);
}

td_status td_fail_check(const td_check_failure *failure, td_ref subject, int64_t position,
                        td_number element)
{
    td_job *job = subject->graph->job;
    const char *label = failure->param; /* which may be of an item, as in "indices[1]" */
    const char *param = td_job_copy_text(job, label, strcspn(label, "["));
    const char *name = failure->subject ? failure->subject : label;
    td_short_text place = td_position_text(&subject->shape, position);
    if (failure->omits_element)
        return td_fail_param(&job->error, failure->code, param, "%s%s %s", name, place.text,
                             failure->reason);
    return td_fail_param(&job->error, failure->code, param, "%s%s is %s, %s", name, place.text,
                         td_element_text(element, subject->dtype).text, failure->reason);
}

void *td_graph_alloc(td_graph *graph, size_t count, size_t size)
{
    void *object = td_job_alloc(graph->job, count, size);
    if (!object)
        longjmp(graph->escape, TD_OUT_OF_MEMORY);
    return object;
}

td_status td_node_table_fit(const td_graph *graph, td_node_table *table, size_t entry_size)
{
    if (table->capacity >= graph->node_count)
        return TD_OK;
    int64_t capacity = td_max(2 * graph->node_count, FEWEST_TABLE_ENTRIES);
    void *entries = td_job_alloc(graph->job, (size_t)capacity, entry_size);
    if (!entries)
        return TD_OUT_OF_MEMORY;
    if (table->entries)
        memcpy(entries, table->entries, (size_t)table->capacity * entry_size);
    *table = (td_node_table){entries, capacity};
    return TD_OK;
}

static bool is_stored(const td_node *node)
{
    return node->updates_stored || (node->kind == TD_NODE_TENSOR && !node->tensor.is_literal);
}

td_ref td_add_node(td_graph *graph, td_node node, const td_shape *shape)
{
    td_try(graph, td_shape_check(shape, &graph->job->error));
    struct {
        td_node node;
        td_value value;
        td_ref inputs[];
    } *made = td_graph_alloc(graph, 1, sizeof *made + (size_t)node.input_count * sizeof(td_ref));
    for (int i = 0; i < node.input_count; i++)
        made->inputs[i] = node.inputs[i];
    node.inputs = made->inputs;
    node.count = td_shape_count(shape);
    node.number = graph->node_count;
    node.step = graph->step;
    node.updates_stored = td_is_update(&node) && is_stored(node.inputs[0]->node);
    node.branch = graph->branch;
    made->node = node;
    made->value.graph = graph;
    made->value.node = &made->node;
    made->value.dtype = node.dtype;
    made->value.layout = td_layout_row_major(shape);

    graph->node_count++;
    td_status status = td_node_table_fit(graph, &graph->nodes, sizeof(td_node *));
    graph->node_count -= status != TD_OK;
    td_try(graph, status);
    ((const td_node **)graph->nodes.entries)[node.number] = &made->node;
    return &made->value;
}

/* With up to three inputs. */
static td_ref add_user(td_node node, const td_shape *shape, td_ref first, td_ref second,
                       td_ref third)
{
    node.inputs = (td_ref[]){first, second, third};
    node.input_count = 1 + (second != NULL) + (third != NULL);
    return td_add_node(first->graph, node, shape);
}

/* Leaves. */

static td_ref add_constant(td_graph *graph, td_number number, td_dtype from, td_dtype to)
{
    uint64_t bits = td_element_cast(number, from, to);
    td_node constant = {TD_NODE_CONSTANT, to, .constant = td_element_read(to, &bits)};
    return td_add_node(graph, constant, &(td_shape){0});
}

td_ref td_constant(td_graph *graph, td_dtype dtype, td_number number)
{
    /* An integer that float64 would round must not be rounded twice. */
    bool is_wide_integer = (double)number != number && number == truncl(number);
    bool is_integer = (!td_dtype_is_float(dtype) || is_wide_integer) && number >= INT64_MIN &&
                      number <= UINT64_MAX;
    return add_constant(graph, number, is_integer ? TD_INT64 : TD_FLOAT64, dtype);
}

td_ref td_like(td_ref value, td_number number)
{
    return td_constant(value->graph, value->dtype, number);
}

td_ref td_full(td_graph *graph, td_dtype dtype, const td_shape *shape, td_number number)
{
    return td_expand(td_constant(graph, dtype, number), shape);
}

td_ref td_leaf(td_graph *graph, const td_tensor *tensor, const char *name)
{
    bool is_literal = !name && tensor->buffer;
    if (is_literal && tensor->shape.rank == 0) {
        td_number number = td_element_read(tensor->dtype, td_tensor_data(tensor));
        if (number == number) /* a NaN's payload survives only in memory */
            return add_constant(graph, number, tensor->dtype, tensor->dtype);
    }
    td_node leaf = {TD_NODE_TENSOR, tensor->dtype,
                    .tensor = {tensor->buffer, tensor->backing, name, is_literal}};
    return td_add_node(graph, leaf, &tensor->shape);
}

td_ref td_blank(td_graph *graph, td_dtype dtype, const td_shape *shape)
{
    return td_add_node(graph, (td_node){TD_NODE_BLANK, dtype}, shape);
}

td_ref td_iota(td_graph *graph, int64_t count)
{
    return td_add_node(graph, (td_node){TD_NODE_MAP, TD_INT64, .fn = TD_FN_IOTA},
                       &(td_shape){1, {count}});
}

bool td_is_known(td_ref value)
{
    return (td_literal_of(value->node) || value->node->kind == TD_NODE_CONSTANT) &&
           td_count(value) <= MOST_KNOWN_ELEMENTS;
}

td_number td_known_element(td_ref value, int64_t position)
{
    if (value->node->kind == TD_NODE_CONSTANT)
        return value->node->constant;
    const char *elements = td_literal_of(value->node)->block.data;
    int64_t offset = td_layout_locate(&value->layout, position);
    return td_element_read(value->dtype, elements + offset * td_dtype_size(value->dtype));
}

bool td_is_constant(td_ref value, td_number *number)
{
    if (value->node->kind != TD_NODE_CONSTANT)
        return false;
    *number = value->node->constant;
    return true;
}

/* Maps. */

bool td_is_large_transpose(td_ref value)
{
    if (value->node->count < FEWEST_UNCACHED_ELEMENTS || !td_layout_is_transposed(&value->layout))
        return false;
    return td_count(value) >= FEWEST_UNCACHED_ELEMENTS && td_count(value) <= value->node->count;
}

td_ref td_copy(td_ref value)
{
    return add_user((td_node){TD_NODE_MAP, value->dtype, .fn = TD_FN_CAST}, &value->shape, value,
                    NULL, NULL);
}

/* Gives the planner a node at which to transpose the value, while its elements are narrow. */
static td_ref readable_in_order(td_ref value)
{
    return td_is_large_transpose(value) ? td_copy(value) : value;
}

static td_ref add_map(td_fn fn, td_dtype dtype, td_ref a, td_ref b, td_ref c)
{
    td_ref operands[] = {a, b, c};
    size_t count = c ? 3 : b ? 2 : 1;
    td_shape shape = td_joint_shape(operands, count);
    for (size_t i = 0; i < count; i++) {
        bool widens = td_dtype_size(dtype) > td_dtype_size(operands[i]->dtype);
        operands[i] = td_expand(widens ? readable_in_order(operands[i]) : operands[i], &shape);
    }
    return add_user((td_node){TD_NODE_MAP, dtype, .fn = fn}, &shape, operands[0], operands[1],
                    operands[2]);
}

td_ref td_cast(td_ref value, td_dtype dtype)
{
    td_number number = 0;
    if (value->dtype == dtype)
        return value;
    if (td_is_constant(value, &number))
        return td_expand(add_constant(value->graph, number, value->dtype, dtype), &value->shape);
    return add_map(TD_FN_CAST, dtype, value, NULL, NULL);
}

static td_dtype result_dtype(td_fn fn, td_dtype operand)
{
    bool wide = td_dtype_size(operand) == 8;
    switch (fn) {
    case TD_FN_EQ:
    case TD_FN_NE:
    case TD_FN_LT:
    case TD_FN_LE:
    case TD_FN_IS_NAN: return TD_BOOL;
    case TD_FN_KEY:
    case TD_FN_TIE_KEY: return wide ? TD_INT64 : TD_INT32;
    case TD_FN_UNKEY: return wide ? TD_FLOAT64 : TD_FLOAT32;
    default: return operand;
    }
}

td_ref td_unary(td_fn fn, td_ref a)
{
    return add_map(fn, result_dtype(fn, a->dtype), a, NULL, NULL);
}

td_ref td_binary(td_fn fn, td_ref a, td_ref b)
{
    return add_map(fn, result_dtype(fn, a->dtype), a, b, NULL);
}

td_ref td_with(td_fn fn, td_ref a, td_number b)
{
    bool changes_nothing =
        (fn == TD_FN_MUL && b == 1) || (fn == TD_FN_ADD && b == 0 && !td_dtype_is_float(a->dtype));
    return changes_nothing ? a : td_binary(fn, a, td_like(a, b));
}

td_ref td_where(td_ref condition, td_ref a, td_ref b)
{
    return add_map(TD_FN_WHERE, a->dtype, condition, a, b);
}

/* The other engines. They never see an empty extent, because it is handled here. */

td_ref td_gather(td_ref source, td_ref offsets, int64_t reach)
{
    td_node gather = {TD_NODE_GATHER, source->dtype, .reach = reach < 0 ? TD_MAX_ELEMENTS : reach};
    return add_user(gather, &source->shape, source, td_expand(offsets, &source->shape), NULL);
}

td_ref td_reduce(td_ref input, td_reducer reducer, td_axis axis, td_dtype dtype,
                 const td_shape *shape)
{
    static const td_number of_nothing[TD_REDUCER_COUNT] = {[TD_REDUCE_MEAN] = __builtin_nanl(""),
                                                           [TD_REDUCE_EXCESS] = -1,
                                                           [TD_REDUCE_PROD] = 1,
                                                           [TD_REDUCE_FIRST] = INT64_MAX};
    if (axis.length == 0)
        return td_full(input->graph, dtype, shape, of_nothing[reducer]);

    return add_user((td_node){TD_NODE_REDUCE, dtype, .reducer = reducer, .axis = axis}, shape,
                    input, NULL, NULL);
}

td_ref td_scan(td_ref input, td_axis axis, td_dtype dtype)
{
    return add_user((td_node){TD_NODE_SCAN, dtype, .axis = axis}, &input->shape, input, NULL, NULL);
}

td_ref td_argsort(td_ref keys, int64_t first, int64_t count)
{
    int last = keys->shape.rank - 1;
    td_shape shape = keys->shape;
    td_argsort_range range = {td_shape_span(&shape, 0, last), shape.dims[last], first, count};
    if (range.length > UINT32_MAX)
        keys = td_cast(keys, TD_INT64);
    shape.dims[last] = count;
    return add_user((td_node){TD_NODE_ARGSORT, TD_INT64, .range = range}, &shape,
                    readable_in_order(keys), NULL, NULL);
}

void td_call_routine(const td_call_spec *call, td_ref *outputs)
{
    td_node node = {TD_NODE_CALL, TD_BOOL, .inputs = call->inputs, .input_count = call->input_count,
                    .call = {call->routine, call->options, call->output_count}};
    td_ref made = td_add_node(call->inputs[0]->graph, node, &(td_shape){0});
    for (int i = 0; i < call->output_count; i++) {
        const td_output_spec *output = &call->outputs[i];
        outputs[i] = add_user((td_node){TD_NODE_OUTPUT, output->dtype}, &output->shape, made,
                              output->decomposition, NULL);
    }
}

td_ref td_nonzero(td_ref mask)
{
    mask = td_dense(mask);
    td_axis whole = {1, td_count(mask), 1};
    td_kept_nodes kept = {0, mask->graph->node_count};
    td_number trues =
        td_peek(td_reduce(mask, TD_REDUCE_SUM, whole, TD_INT64, &(td_shape){0}), kept);
    td_output_spec coordinates = {TD_INT64, {2, {(int64_t)trues, mask->shape.rank}}};
    td_ref result = NULL;
    td_call_routine(&(td_call_spec){TD_ROUTINE_NONZERO, .inputs = &mask, 1, &coordinates, 1},
                    &result);
    return result;
}

void td_top(td_ref input, td_top_options options, const td_ref *decomposition, td_ref *outputs)
{
    td_output_spec specs[] = {{input->dtype, decomposition[0]->shape, decomposition[0]},
                              {TD_INT64, decomposition[1]->shape, decomposition[1]}};
    td_call_routine(&(td_call_spec){TD_ROUTINE_TOP, {.top = options}, &input, 1, specs, 2},
                    outputs);
}

td_ref td_before_widening(td_ref value)
{
    const td_node *node = value->node;
    if (node->kind != TD_NODE_MAP || node->fn != TD_FN_CAST || !td_is_dense(node->inputs[0]) ||
        node->number < value->graph->peeked_count)
        return value;
    td_dtype from = node->inputs[0]->dtype, to = node->dtype;
    bool keeps_sign =
        td_dtype_is_signed_integer(to) || (!td_dtype_is_float(from) && td_dtype_lowest(from) == 0);
    bool is_exact = td_dtype_size(from) < td_dtype_size(to) &&
                    (td_dtype_is_float(to) || (!td_dtype_is_float(from) && keeps_sign));
    return is_exact ? td_view_as(node->inputs[0], &value->layout) : value;
}

static td_ref pair_rows(td_routine routine, td_distance_form form, td_ref left, td_ref right,
                        td_dtype dtype)
{
    int last = left->shape.rank - 1;
    td_output_spec pairs = {dtype, left->shape};
    pairs.shape.dims[last] = right->shape.dims[last - 1];
    if (left->shape.dims[last] == 0)
        return td_full(left->graph, dtype, &pairs.shape, 0);
    td_ref result = NULL, operands[] = {td_before_widening(left), td_before_widening(right)};
    td_call_routine(&(td_call_spec){routine, {form}, operands, 2, &pairs, 1}, &result);
    return result;
}

td_ref td_product(td_ref left, td_ref right, td_dtype dtype)
{
    return pair_rows(TD_ROUTINE_PRODUCT, (td_distance_form){0}, left, right, dtype);
}

td_ref td_distance(td_ref left, td_ref right, td_distance_form form, td_dtype dtype)
{
    return pair_rows(TD_ROUTINE_DISTANCE, form, left, right, dtype);
}

static td_ref add_update(const td_shape *shape, const td_layout *target, td_scatter_mode mode,
                         td_ref base, td_ref values, td_ref offsets)
{
    td_layout *kept = td_graph_alloc(base->graph, 1, sizeof *kept);
    *kept = *target;
    td_node update = {offsets ? TD_NODE_SCATTER : TD_NODE_ASSIGN, base->dtype, .target = kept,
                      .mode = mode};
    return add_user(update, shape, base, values, offsets);
}

td_ref td_assign(td_ref base, const td_layout *target, td_ref values)
{
    if (td_shape_count(&target->shape) == 0)
        return base;
    values = td_expand(values, &target->shape);
    return add_update(&base->shape, target, TD_SCATTER_SET, base, values, NULL);
}

td_ref td_append(td_ref base, td_ref rows)
{
    td_shape shape = base->shape;
    shape.dims[0] += rows->shape.dims[0];
    if (td_count(rows) == 0)
        return td_reshape(base, &shape);

    td_layout target = td_layout_row_major(&rows->shape);
    target.offset = td_count(base);
    return add_update(&shape, &target, TD_SCATTER_SET, td_dense(base), rows, NULL);
}

td_ref td_scatter_slabs(td_ref base, const td_layout *target, td_ref offsets, td_ref values,
                        td_scatter_mode mode)
{
    if (td_count(values) == 0)
        return base;
    return add_update(&base->shape, target, mode, base, values, td_dense(offsets));
}

static td_ref first_true(td_ref mask)
{
    return td_reduce(mask, TD_REDUCE_FIRST, (td_axis){1, td_count(mask), 1}, TD_INT64,
                     &(td_shape){0});
}

void td_check(td_ref bad, td_ref subject, td_check_failure failure)
{
    add_user((td_node){TD_NODE_CHECK, TD_BOOL, .failure = failure}, &(td_shape){0}, first_true(bad),
             subject, NULL);
}

td_ref td_begin_branch(td_ref mask)
{
    td_ref branch =
        add_user((td_node){TD_NODE_BRANCH, TD_BOOL}, &(td_shape){0}, first_true(mask), NULL, NULL);
    mask->graph->branch = branch->node;
    return branch;
}

td_ref td_end_branch(td_ref rare)
{
    rare = td_dense(rare);
    rare->graph->branch = rare->graph->branch->branch;
    return rare;
}

td_ref td_choose(td_ref branch, td_ref rare, td_ref usual)
{
    return add_user((td_node){TD_NODE_CHOICE, usual->dtype}, &usual->shape, branch, rare,
                    td_dense(usual));
}

td_number td_peek(td_ref value, td_kept_nodes kept)
{
    td_number number = 0;
    value->graph->peeked_count = value->graph->node_count;
    if (!td_is_constant(value, &number))
        td_try(value->graph, value->graph->peek(value->graph->peek_context, value, kept, &number));
    return number;
}
