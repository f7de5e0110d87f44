#include "core/store/log/record.h"

#include "core/base/checked.h"
#include "core/run/frame.h"

/* Estimates: the bytes of a node's description, and the time that replaying takes. */
enum { NODE_BYTES = 24, RECORD_NS = 5000, NODE_NS = 1000, SCATTERED_NS = 30, BYTES_IN_A_NS = 8 };
enum { MOST_ELEMENT_NS = 8 };

#define UNKEEPABLE (INT64_C(1) << 61)

typedef struct td_choice {
    int64_t cost; /* in bytes, inputs included; an input that is used twice counts twice */
    bool by_value;
    bool kept;
    int64_t place; /* among the kept nodes */
    td_blob blob;
} choice;

static int64_t bytes_of(const td_node *node)
{
    return td_min(node->count * td_dtype_size(node->dtype), UNKEEPABLE - 1);
}

/* Choosing. */

static bool has_recipe(const td_node *node)
{
    switch (node->kind) {
    case TD_NODE_TENSOR: return node->entry != NULL;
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

static void choose(const td_node *node, choice *choices, bool has_run)
{
    int64_t as_recipe = has_recipe(node) ? NODE_BYTES : UNKEEPABLE;
    for (int i = 0; i < node->input_count; i++)
        as_recipe = td_min(as_recipe + choices[node->inputs[i]->node->number].cost, UNKEEPABLE);

    /* A node that ran while planning may be gone already; one built on a blank is not whole yet. */
    bool is_leaf = node->input_count == 0 && node->kind != TD_NODE_MAP;
    bool can_hold = node->literal || (!is_leaf && (!has_run || node->buffer));
    int64_t as_value = can_hold ? td_min(NODE_BYTES + bytes_of(node), UNKEEPABLE - 1) : UNKEEPABLE;
    choices[node->number] =
        (choice){td_min(as_recipe, as_value), .by_value = as_value <= as_recipe};
}

/* Whether an update is likely to copy its base, because something else still needs it as it was. */
static bool copies_base(const td_node *update)
{
    const td_node *base = update->inputs[0]->node;
    bool is_kept =
        base->entry && (!base->donated || (base->buffer && td_buffer_references(base->buffer) > 2));
    return is_kept || base->uses > 1;
}

static int64_t replay_ns_of(const td_node *node, bool by_value)
{
    if (by_value)
        return NODE_NS; /* loading it would take as long from a checkpoint */
    if (node->kind == TD_NODE_SCATTER || node->kind == TD_NODE_ASSIGN) {
        int64_t slabs = node->kind == TD_NODE_SCATTER ? td_count(node->inputs[2]) : 0;
        int64_t copied = copies_base(node) ? bytes_of(node) : 0;
        return NODE_NS + slabs * SCATTERED_NS + td_count(node->inputs[1]) + copied / BYTES_IN_A_NS;
    }
    if (node->kind != TD_NODE_MAP && node->kind != TD_NODE_GATHER)
        return NODE_NS;

    /* A function's cost is its worst case, which would call for checkpoints far too often. */
    int64_t cost = node->kind == TD_NODE_MAP ? td_cost_of_function(node->fn, node->dtype) : 0;
    int64_t each_ns = td_min(cost / TD_COST_OF_A_NS, MOST_ELEMENT_NS);
    return NODE_NS +
           td_max(bytes_of(node) / BYTES_IN_A_NS, td_min(node->count, INT32_MAX) * each_ns);
}

static void keep(td_record *record, td_node *node)
{
    const choice *chosen = &record->choices[node->number];
    record->replay_ns += replay_ns_of(node, chosen->by_value);
    if (chosen->by_value && !node->literal)
        td_hold_node(node);
    if (chosen->by_value && bytes_of(node) >= TD_SMALLEST_BLOB)
        record->blob_bytes += bytes_of(node);
    for (int i = 0; !chosen->by_value && i < node->input_count; i++)
        record->choices[node->inputs[i]->node->number].kept = true;
}

/* Encoding. */

static const td_buffer *buffer_of(const td_node *node)
{
    return node->literal ? node->literal : node->buffer;
}

static void put_recipe(const td_record *record, const td_node *node, td_encoder *out)
{
    if (node->kind == TD_NODE_TENSOR) {
        td_put_name(out, node->entry->name);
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
        return td_put_payload(out, record->link->job, buffer_of(node), bytes_of(node),
                              chosen->blob);
    put_recipe(record, node, out);
    return TD_OK;
}

static td_status put_record(const td_record *record, td_execution *execution,
                            const td_outcome *outcome, td_encoder *out)
{
    td_put_number(out, record->node_count);
    for (const td_node *node = td_evaluator_of(execution)->graph.oldest; node; node = node->newer) {
        if (record->choices[node->number].kept)
            TD_TRY(put_node(record, node, out));
    }
    td_put_number(out, (int64_t)outcome->stored_count);
    for (size_t i = 0; i < outcome->stored_count; i++) {
        td_put_name(out, outcome->stored[i].name);
        td_put_number(out, record->choices[td_written_value(execution, i)->node->number].place);
        td_put_shape(out, &outcome->stored[i].shape);
    }
    td_put_number(out, (int64_t)outcome->deleted_count);
    for (size_t i = 0; i < outcome->deleted_count; i++)
        td_put_name(out, outcome->deleted[i]);
    return TD_OK;
}

td_status td_record_plan(td_record *record, td_execution *execution, const td_outcome *outcome)
{
    const td_evaluator *evaluator = td_evaluator_of(execution);
    const td_graph *graph = &evaluator->graph;
    size_t count = graph->newest ? (size_t)graph->newest->number + 1 : 0;
    record->choices = td_job_alloc(graph->job, count, sizeof(choice));
    if (!record->choices)
        return TD_OUT_OF_MEMORY;

    for (const td_node *node = graph->oldest; node; node = node->newer)
        choose(node, record->choices,
               evaluator->last_run && node->number <= evaluator->last_run->number);
    for (size_t i = 0; i < outcome->stored_count; i++)
        record->choices[td_written_value(execution, i)->node->number].kept = true;
    record->replay_ns = RECORD_NS;
    for (td_node *node = graph->newest; node; node = node->older) {
        if (record->choices[node->number].kept)
            keep(record, node);
    }
    for (size_t i = 0; i < count; i++) {
        record->choices[i].place = record->node_count;
        record->node_count += record->choices[i].kept;
    }

    td_encoder counter = {0};
    TD_TRY(put_record(record, execution, outcome, &counter));
    record->size = counter.size;
    return TD_OK;
}

/* Blobs. */

static td_status find_or_save(td_record *record, const td_node *node, td_blob *blob)
{
    td_pending_blob *found = node->literal ? record->staged : NULL;
    while (found && found->buffer != node->literal)
        found = found->next;
    if (found) {
        record->staged = found->next;
    } else {
        TD_TRY(td_blob_save(record->link, record->replica, buffer_of(node), bytes_of(node),
                            record->pending));
        found = *record->pending;
    }
    found->used = true;
    *blob = found->blob;
    return TD_OK;
}

td_status td_record_write(td_record *record, td_execution *execution, const td_outcome *outcome,
                          uint8_t *out, td_blob *blobs)
{
    for (const td_node *node = td_evaluator_of(execution)->graph.oldest; node; node = node->newer) {
        choice *chosen = &record->choices[node->number];
        if (chosen->kept && chosen->by_value && bytes_of(node) >= TD_SMALLEST_BLOB)
            TD_TRY(find_or_save(record, node, &chosen->blob));
        else if (node->entry)
            chosen->blob = ((const td_stored *)node->entry)->blob;
    }
    for (size_t i = 0; i < outcome->stored_count; i++)
        blobs[i] = record->choices[td_written_value(execution, i)->node->number].blob;
    return put_record(record, execution, outcome, &(td_encoder){out});
}
