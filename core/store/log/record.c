#include "core/store/log/record.h"

#include "core/base/checked.h"
#include "core/plan/cost.h"

/* Estimates: the bytes of a node's description, and the time that replaying takes. */
enum { NODE_BYTES = 24, RECORD_NS = 5000, NODE_NS = 1000, SCATTERED_NS = 30, BYTES_IN_A_NS = 8 };
enum { MOST_ELEMENT_NS = 8 };

#define UNKEEPABLE (INT64_C(1) << 61)

typedef struct td_record_choice {
    int64_t cost; /* in bytes, inputs included; an input that is used twice counts twice */
    bool by_value;
    bool kept;
    int users;     /* nodes that read it, and names that it is stored under */
    int64_t place; /* its index among the kept nodes */
    td_blob blob;
} choice;

static int64_t bytes_of(const td_node *node)
{
    return td_min(td_node_bytes(node), UNKEEPABLE - 1);
}

static choice *choice_of_write(const td_record *record, size_t number)
{
    return &record->choices[td_written_node(record->execution, number)->number];
}

/* Choosing. */

static bool has_recipe(const td_node *node)
{
    switch (node->kind) {
    case TD_NODE_TENSOR: return node->tensor.name != NULL;
    case TD_NODE_CONSTANT:
    case TD_NODE_BLANK:
    case TD_NODE_GATHER:
    case TD_NODE_ASSIGN:
    case TD_NODE_SCATTER: return true;
    case TD_NODE_MAP: {
        bool is_shift = node->fn == TD_FN_SHIFT_LEFT || node->fn == TD_FN_SHIFT_RIGHT;
        return td_code_of_fn(node->fn) >= 0 && !(is_shift && td_dtype_is_float(node->dtype));
    }
    default: return false;
    }
}

static void choose(const td_node *node, choice *choices, bool can_keep)
{
    int64_t as_recipe = has_recipe(node) ? NODE_BYTES : UNKEEPABLE;
    for (int i = 0; i < node->input_count; i++) {
        choice *input = &choices[node->inputs[i]->node->number];
        as_recipe = td_min(as_recipe + input->cost, UNKEEPABLE);
        input->users++;
    }

    bool has_own_value =
        node->kind == TD_NODE_MAP || (node->input_count > 0 && node->kind != TD_NODE_CALL);
    bool can_hold = td_literal_of(node) || (has_own_value && can_keep);
    int64_t as_value = can_hold ? td_min(NODE_BYTES + bytes_of(node), UNKEEPABLE - 1) : UNKEEPABLE;
    choices[node->number] =
        (choice){td_min(as_recipe, as_value), .by_value = as_value <= as_recipe};
}

/* Whether an update is likely to copy its base, because the old value is still needed. */
static bool copies_base(const td_record *record, const td_node *update)
{
    const td_node *base = update->inputs[0]->node;
    bool stays_stored = base->kind == TD_NODE_TENSOR && base->tensor.name &&
                        (!td_execution_replaces(record->execution, base) ||
                         td_buffer_references(base->tensor.buffer) > 1);
    return stays_stored || record->choices[base->number].users > 1;
}

static int64_t replay_ns_of(const td_record *record, const td_node *node)
{
    if (record->choices[node->number].by_value)
        return NODE_NS; /* loading it would take as long from a checkpoint */
    if (node->kind == TD_NODE_SCATTER || node->kind == TD_NODE_ASSIGN) {
        int64_t slabs = node->kind == TD_NODE_SCATTER ? td_count(node->inputs[2]) : 0;
        int64_t copied = copies_base(record, node) ? bytes_of(node) : 0;
        return NODE_NS + slabs * SCATTERED_NS + td_count(node->inputs[1]) + copied / BYTES_IN_A_NS;
    }
    if (node->kind != TD_NODE_MAP && node->kind != TD_NODE_GATHER)
        return NODE_NS;

    /* A function's cost is its worst case, so cap it, or checkpoints would be far too frequent. */
    int64_t cost = node->kind == TD_NODE_MAP ? td_cost_of_function(node->fn, node->dtype) : 0;
    int64_t each_ns = td_min(cost / TD_COST_OF_A_NS, MOST_ELEMENT_NS);
    return NODE_NS +
           td_max(bytes_of(node) / BYTES_IN_A_NS, td_min(node->count, INT32_MAX) * each_ns);
}

static void keep(td_record *record, const td_node *node)
{
    const choice *chosen = &record->choices[node->number];
    record->replay_ns += replay_ns_of(record, node);
    if (chosen->by_value && !td_literal_of(node))
        td_execution_keep(record->execution, node);
    if (chosen->by_value && bytes_of(node) >= TD_SMALLEST_BLOB)
        record->blob_bytes += bytes_of(node);
    for (int i = 0; !chosen->by_value && i < node->input_count; i++)
        record->choices[node->inputs[i]->node->number].kept = true;
}

/* Encoding. */

static const td_buffer *buffer_of(const td_record *record, const td_node *node)
{
    const td_buffer *literal = td_literal_of(node);
    return literal ? literal : td_execution_buffer(record->execution, node);
}

static void put_recipe(const td_record *record, const td_node *node, td_encoder *out)
{
    if (node->kind == TD_NODE_TENSOR) {
        td_put_name(out, node->tensor.name);
    } else if (node->kind == TD_NODE_CONSTANT) {
        uint64_t bits = td_element_cast(node->constant, node->dtype, node->dtype);
        td_put_bytes(out, &bits, (size_t)td_dtype_size(node->dtype));
    } else if (node->kind == TD_NODE_MAP) {
        td_put_number(out, td_code_of_fn(node->fn));
    } else if (node->kind == TD_NODE_ASSIGN || node->kind == TD_NODE_SCATTER) {
        td_put_layout(out, node->target);
        if (node->kind == TD_NODE_SCATTER)
            td_put_number(out, td_code_of_mode(node->mode));
    }
    for (int i = 0; i < node->input_count; i++) {
        td_put_number(out, record->choices[node->inputs[i]->node->number].place);
        td_put_layout(out, &node->inputs[i]->layout);
    }
}

static td_status put_node(const td_record *record, const td_node *node, td_encoder *out)
{
    static const td_node_tag tags[] = {
        [TD_NODE_TENSOR] = TD_TAG_STORED,  [TD_NODE_CONSTANT] = TD_TAG_CONSTANT,
        [TD_NODE_BLANK] = TD_TAG_BLANK,    [TD_NODE_MAP] = TD_TAG_MAP,
        [TD_NODE_GATHER] = TD_TAG_GATHER,  [TD_NODE_ASSIGN] = TD_TAG_ASSIGN,
        [TD_NODE_SCATTER] = TD_TAG_SCATTER};
    const choice *chosen = &record->choices[node->number];
    td_put_number(out, chosen->by_value ? TD_TAG_VALUE : tags[node->kind]);
    td_put_dtype(out, node->dtype);
    td_put_number(out, node->count);
    if (chosen->by_value)
        return td_put_payload(out, record->handle->job, buffer_of(record, node), bytes_of(node),
                              chosen->blob);
    put_recipe(record, node, out);
    return TD_OK;
}

static td_status put_record(const td_record *record, const td_outcome *outcome, td_encoder *out)
{
    const td_graph *graph = td_execution_graph(record->execution);
    td_put_number(out, record->node_count);
    for (int64_t i = 0; i < graph->node_count; i++) {
        if (record->choices[i].kept)
            TD_TRY(put_node(record, td_node_at(graph, i), out));
    }
    td_put_number(out, (int64_t)outcome->stored_count);
    for (size_t i = 0; i < outcome->stored_count; i++) {
        td_put_name(out, outcome->stored[i].name);
        td_put_number(out, choice_of_write(record, i)->place);
        td_put_shape(out, &outcome->stored[i].shape);
    }
    td_put_number(out, (int64_t)outcome->deleted_count);
    for (size_t i = 0; i < outcome->deleted_count; i++)
        td_put_name(out, outcome->deleted[i]);
    return TD_OK;
}

td_status td_record_plan(td_record *record, td_execution *execution, const td_outcome *outcome)
{
    const td_graph *graph = td_execution_graph(execution);
    record->execution = execution;
    record->choices = td_job_alloc(graph->job, (size_t)graph->node_count, sizeof(choice));
    if (!record->choices)
        return TD_OUT_OF_MEMORY;

    for (int64_t i = 0; i < graph->node_count; i++) {
        const td_node *node = td_node_at(graph, i);
        choose(node, record->choices, td_execution_can_keep(execution, node));
    }
    for (size_t i = 0; i < outcome->stored_count; i++) {
        choice_of_write(record, i)->kept = true;
        choice_of_write(record, i)->users++;
    }
    record->replay_ns = RECORD_NS;
    for (int64_t i = graph->node_count; i-- > 0;) {
        if (record->choices[i].kept)
            keep(record, td_node_at(graph, i));
    }
    for (int64_t i = 0; i < graph->node_count; i++) {
        record->choices[i].place = record->node_count;
        record->node_count += record->choices[i].kept;
    }

    td_encoder counter = {0};
    TD_TRY(put_record(record, outcome, &counter));
    record->size = counter.size;
    return TD_OK;
}

/* Blobs. */

static td_status find_or_save(td_record *record, const td_node *node, td_blob *blob)
{
    td_pending_blob *found = td_literal_of(node) ? record->staged : NULL;
    while (found && found->buffer != td_literal_of(node))
        found = found->next;
    if (found) {
        record->staged = found->next;
    } else {
        TD_TRY(td_blob_save(record->handle, record->replica, buffer_of(record, node),
                            bytes_of(node), record->pending));
        found = *record->pending;
    }
    found->used = true;
    *blob = found->blob;
    return TD_OK;
}

td_status td_record_write(td_record *record, const td_contents *contents, const td_outcome *outcome,
                          uint8_t *out, td_blob *blobs)
{
    const td_graph *graph = td_execution_graph(record->execution);
    for (int64_t i = 0; i < graph->node_count; i++) {
        const td_node *node = td_node_at(graph, i);
        choice *chosen = &record->choices[i];
        if (chosen->kept && chosen->by_value && bytes_of(node) >= TD_SMALLEST_BLOB)
            TD_TRY(find_or_save(record, node, &chosen->blob));
        else if (chosen->kept && !chosen->by_value && node->kind == TD_NODE_TENSOR)
            chosen->blob =
                ((const td_stored *)td_table_find(&contents->tensors, node->tensor.name))->blob;
    }
    for (size_t i = 0; i < outcome->stored_count; i++)
        blobs[i] = choice_of_write(record, i)->blob;
    return put_record(record, outcome, &(td_encoder){out});
}
