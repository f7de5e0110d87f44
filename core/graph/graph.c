#include "core/graph/graph.h"

#include "core/graph/views.h"

#include <math.h>
#include <string.h>

enum { MOST_KNOWN_ELEMENTS = 256, FEWEST_UNCACHED_ELEMENTS = 1 << 18 };

void td_refuse(td_graph *graph, td_status code, const char *param, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    td_status status = td_vfail(&graph->job->error, code, param, format, arguments);
    va_end(arguments);
    longjmp(graph->escape, (int)status);
}

void td_insist(td_graph *graph, td_status status)
{
    if (status != TD_OK)
        longjmp(graph->escape, (int)status);
}

td_status td_complain(const td_complaint *complaint, td_ref subject, int64_t position,
                      td_number element)
{
    td_job *job = subject->graph->job;
    const char *label = complaint->param; /* which may be of an item, as in "indices[1]" */
    const char *param = td_job_copy_text(job, label, strcspn(label, "["));
    return td_fail_param(&job->error, complaint->code, param, "%s%s is %s, %s",
                         complaint->subject ? complaint->subject : label,
                         td_position_text(&subject->shape, position).text,
                         td_element_text(element, subject->dtype).text, complaint->reason);
}

void *td_graph_alloc(td_graph *graph, size_t count, size_t size)
{
    void *object = td_job_alloc(graph->job, count, size);
    if (!object)
        longjmp(graph->escape, TD_OUT_OF_MEMORY);
    return object;
}

td_ref td_add_node(td_graph *graph, td_node_kind kind, td_dtype dtype, const td_shape *shape,
                   const td_ref *inputs, int input_count)
{
    td_insist(graph, td_shape_check(shape, &graph->job->error));
    struct {
        td_node node;
        td_value value;
    } *made = td_graph_alloc(graph, 1, sizeof *made);

    td_node *node = &made->node;
    node->kind = kind;
    node->dtype = dtype;
    node->count = td_shape_count(shape);
    node->input_count = input_count;
    for (int i = 0; i < input_count; i++) {
        node->inputs[i] = inputs[i];
        inputs[i]->node->uses++;
    }
    node->number = graph->newest ? graph->newest->number + 1 : 0;
    node->step = graph->step;
    node->epoch = graph->epoch;
    node->branch = graph->branch;
    node->older = graph->newest;
    *(graph->newest ? &graph->newest->newer : &graph->oldest) = node;
    graph->newest = node;

    made->value.graph = graph;
    made->value.node = node;
    made->value.dtype = dtype;
    made->value.layout = td_layout_row_major(shape);
    return &made->value;
}

static td_ref add_node(td_graph *graph, td_node_kind kind, td_dtype dtype, const td_shape *shape)
{
    return td_add_node(graph, kind, dtype, shape, NULL, 0);
}

static td_ref add_user(td_node_kind kind, td_dtype dtype, const td_shape *shape, td_ref first,
                       td_ref second, td_ref third)
{
    return td_add_node(first->graph, kind, dtype, shape, (td_ref[]){first, second, third},
                       third    ? 3
                       : second ? 2
                                : 1);
}

/* Leaves. */

static td_ref add_constant(td_graph *graph, td_number number, td_dtype from, td_dtype to)
{
    uint64_t bits = td_element_cast(number, from, to);
    td_ref constant = add_node(graph, TD_NODE_CONSTANT, to, &(td_shape){0});
    constant->node->constant = td_element_read(to, &bits);
    return constant;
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

td_ref td_leaf(td_graph *graph, const td_tensor *tensor, bool is_literal)
{
    if (is_literal && tensor->shape.rank == 0) {
        td_number number = td_element_read(tensor->dtype, td_tensor_data(tensor));
        if (number == number) /* a NaN's payload survives only in memory */
            return add_constant(graph, number, tensor->dtype, tensor->dtype);
    }
    td_ref leaf = add_node(graph, TD_NODE_TENSOR, tensor->dtype, &tensor->shape);
    leaf->node->literal = is_literal ? tensor->buffer : NULL;
    leaf->node->buffer = td_buffer_retain(tensor->buffer);
    return leaf;
}

td_ref td_blank(td_graph *graph, td_dtype dtype, const td_shape *shape)
{
    return add_node(graph, TD_NODE_BLANK, dtype, shape);
}

td_ref td_iota(td_graph *graph, int64_t count)
{
    td_ref iota = add_node(graph, TD_NODE_MAP, TD_INT64, &(td_shape){1, {count}});
    iota->node->fn = TD_FN_IOTA;
    return iota;
}

bool td_is_known(td_ref value)
{
    const td_node *node = value->node;
    return (node->literal || node->kind == TD_NODE_CONSTANT) &&
           td_count(value) <= MOST_KNOWN_ELEMENTS;
}

td_number td_known_element(td_ref value, int64_t position)
{
    if (value->node->kind == TD_NODE_CONSTANT)
        return value->node->constant;
    const char *elements = value->node->literal->block.data;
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

/* A map reads one in tiles, far more quickly than an engine that it joined would in order. */
static bool is_large_transpose(td_ref value)
{
    int64_t count = td_count(value);
    return count >= FEWEST_UNCACHED_ELEMENTS && count <= value->node->count &&
           td_layout_is_transposed(&value->layout);
}

td_ref td_copy(td_ref value)
{
    td_ref copy = add_user(TD_NODE_MAP, value->dtype, &value->shape, value, NULL, NULL);
    copy->node->fn = TD_FN_CAST;
    copy->node->shared = is_large_transpose(value);
    return copy;
}

static td_ref readable_in_order(td_ref value)
{
    return is_large_transpose(value) ? td_copy(value) : value;
}

static td_ref add_map(td_fn fn, td_dtype dtype, td_ref a, td_ref b, td_ref c)
{
    td_ref operands[] = {a, b, c};
    size_t count = c ? 3 : b ? 2 : 1;
    td_shape shape = td_joint_shape(operands, count);
    bool in_tiles = false;
    for (size_t i = 0; i < count; i++) {
        bool widens = td_dtype_size(dtype) > td_dtype_size(operands[i]->dtype);
        operands[i] = td_expand(widens ? readable_in_order(operands[i]) : operands[i], &shape);
        in_tiles |= is_large_transpose(operands[i]);
    }
    td_ref result = add_user(TD_NODE_MAP, dtype, &shape, operands[0], operands[1], operands[2]);
    result->node->fn = fn;
    result->node->shared = in_tiles;
    return result;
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

/* The other engines. Engines see no empty extent, so such work is settled here. */

td_ref td_gather(td_ref source, td_ref offsets)
{
    offsets = td_expand(offsets, &source->shape);
    return add_user(TD_NODE_GATHER, source->dtype, &source->shape, source, offsets, NULL);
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

    td_ref result = add_user(TD_NODE_REDUCE, dtype, shape, input, NULL, NULL);
    result->node->reducer = reducer;
    result->node->axis = axis;
    return result;
}

td_ref td_scan(td_ref input, td_axis axis, td_dtype dtype)
{
    td_ref result = add_user(TD_NODE_SCAN, dtype, &input->shape, input, NULL, NULL);
    result->node->axis = axis;
    return result;
}

td_ref td_argsort(td_ref keys, int64_t first, int64_t count)
{
    int last = keys->shape.rank - 1;
    td_shape shape = keys->shape;
    if (shape.dims[last] > UINT32_MAX)
        keys = td_cast(keys, TD_INT64);
    shape.dims[last] = count;
    td_ref result =
        add_user(TD_NODE_ARGSORT, TD_INT64, &shape, readable_in_order(keys), NULL, NULL);
    result->node->ranking =
        (td_argsort_range){td_shape_span(&shape, 0, last), keys->shape.dims[last], first, count};
    return result;
}

td_ref td_nonzero(td_ref mask)
{
    mask = td_dense(mask);
    td_axis whole = {1, td_count(mask), 1};
    const td_node *last_kept = mask->graph->newest;
    td_number trues =
        td_peek(td_reduce(mask, TD_REDUCE_SUM, whole, TD_INT64, &(td_shape){0}), last_kept);
    td_shape shape = {2, {(int64_t)trues, mask->shape.rank}};
    return add_user(TD_NODE_NONZERO, TD_INT64, &shape, mask, NULL, NULL);
}

static td_ref add_pairing(td_node_kind kind, td_ref left, td_ref right, td_dtype dtype)
{
    int last = left->shape.rank - 1;
    td_shape shape = left->shape;
    shape.dims[last] = right->shape.dims[last - 1];
    if (left->shape.dims[last] == 0)
        return td_full(left->graph, dtype, &shape, 0);
    return add_user(kind, dtype, &shape, left, right, NULL);
}

td_ref td_product(td_ref left, td_ref right, td_dtype dtype)
{
    return add_pairing(TD_NODE_PRODUCT, left, right, dtype);
}

td_ref td_distance(td_ref left, td_ref right, td_distance_form form, td_dtype dtype)
{
    td_ref result = add_pairing(TD_NODE_DISTANCE, left, right, dtype);
    if (result->node->kind == TD_NODE_DISTANCE)
        result->node->distance = form;
    return result;
}

td_ref td_add_update(td_node_kind kind, const td_shape *shape, const td_layout *target,
                     const td_ref *inputs, td_scatter_mode mode)
{
    td_graph *graph = inputs[0]->graph;
    td_layout *kept = td_graph_alloc(graph, 1, sizeof *kept);
    *kept = *target;
    td_ref result =
        td_add_node(graph, kind, inputs[0]->dtype, shape, inputs, kind == TD_NODE_SCATTER ? 3 : 2);
    result->node->target = kept;
    result->node->mode = mode;

    const td_node *base = inputs[0]->node;
    result->node->updates_stored =
        base->updates_stored || (base->kind == TD_NODE_TENSOR && !base->literal);
    graph->epoch += result->node->updates_stored;
    return result;
}

td_ref td_assign(td_ref base, const td_layout *target, td_ref values)
{
    if (td_shape_count(&target->shape) == 0)
        return base;
    values = td_expand(values, &target->shape);
    return td_add_update(TD_NODE_ASSIGN, &base->shape, target, (td_ref[]){base, values},
                         TD_SCATTER_SET);
}

td_ref td_append(td_ref base, td_ref rows)
{
    td_shape shape = base->shape;
    shape.dims[0] += rows->shape.dims[0];
    if (td_count(rows) == 0)
        return td_reshape(base, &shape);

    td_layout target = td_layout_row_major(&rows->shape);
    target.offset = td_count(base);
    return td_add_update(TD_NODE_ASSIGN, &shape, &target, (td_ref[]){td_dense(base), rows},
                         TD_SCATTER_SET);
}

td_ref td_scatter_slabs(td_ref base, const td_layout *target, td_ref offsets, td_ref values,
                        td_scatter_mode mode)
{
    if (td_count(values) == 0)
        return base;
    return td_add_update(TD_NODE_SCATTER, &base->shape, target,
                         (td_ref[]){base, values, td_dense(offsets)}, mode);
}

static td_ref first_true(td_ref mask)
{
    return td_reduce(mask, TD_REDUCE_FIRST, (td_axis){1, td_count(mask), 1}, TD_INT64,
                     &(td_shape){0});
}

void td_check(td_ref bad, td_ref subject, td_complaint complaint)
{
    td_ref check = add_user(TD_NODE_CHECK, TD_BOOL, &(td_shape){0}, first_true(bad), subject, NULL);
    check->node->complaint = complaint;
}

td_ref td_begin_branch(td_ref mask)
{
    td_ref branch = add_user(TD_NODE_BRANCH, TD_BOOL, &(td_shape){0}, first_true(mask), NULL, NULL);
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
    return add_user(TD_NODE_CHOICE, usual->dtype, &usual->shape, branch, rare, td_dense(usual));
}

td_number td_peek(td_ref value, const td_node *last_kept)
{
    td_number number = 0;
    if (!td_is_constant(value, &number))
        td_insist(value->graph, value->graph->peek(value->graph, value, last_kept, &number));
    return number;
}
