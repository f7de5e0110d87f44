/*
 * Fusion. A map or a gather whose users all belong to one root is not kept in memory: it becomes
 * part of the expression that the root's engine evaluates, block by block. The instructions are the
 * ones that would have run apart, so the bits are the same.
 *
 * If the device allows, a map's expression also takes in the reductions of its own rows, and the
 * maps between those and the broadcast that spreads their results along the rows again.
 */
#include "core/graph/views.h"
#include "core/plan/planner.h"

int td_evaluated_input(const td_node *node)
{
    switch (node->kind) {
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT: return 0;
    case TD_NODE_ASSIGN: return 1;
    default: return -1;
    }
}

static bool can_fuse_input(const td_node *user, int input)
{
    /* Fused values that read the base would force a copy of it, too costly for a small write. */
    if (user->kind == TD_NODE_ASSIGN && td_count(user->inputs[1]) < user->count / 2)
        return false;
    return user->kind == TD_NODE_MAP || input == td_evaluated_input(user);
}

/* At most how many instructions and sources a node's inputs add to an expression. */
static int instructions_for_inputs(const td_node *node)
{
    return node->kind == TD_NODE_GATHER ? 0 : node->input_count;
}

static int sources_for_inputs(const td_node *node)
{
    if (node->kind == TD_NODE_GATHER)
        return 1;
    int sources = 0;
    for (int i = 0; i < node->input_count; i++)
        sources += node->inputs[i]->node->kind != TD_NODE_CONSTANT;
    return sources;
}

/* The map engine reads a transposed operand in tiles, far more quickly than the others would. */
static bool needs_tiles(const td_node *map)
{
    bool any = false;
    for (int i = 0; i < map->input_count; i++)
        any |= td_is_large_transpose(map->inputs[i]);
    return any;
}

/* On its own, it may join the pipeline that computes its source, which then needs no memory. */
static bool picks_few_of_many(const td_planner *planner, const td_node *gather)
{
    const td_node *source = gather->inputs[0]->node;
    return planner->device->pipeline && source->kind != TD_NODE_TENSOR &&
           td_node_bytes(source) > TD_CACHED_BYTES && gather->count <= source->count / 16;
}

static bool can_join(const td_planner *planner, const td_planned *planned, const td_planned *root)
{
    const td_node *node = planned->node;
    bool reduces_row = node->kind == TD_NODE_REDUCE && root->fused_row_length > 0 &&
                       node->count != root->node->count;
    bool is_fusible = node->kind == TD_NODE_MAP
                          ? !needs_tiles(node)
                          : node->kind == TD_NODE_GATHER && !picks_few_of_many(planner, node);
    if (!(is_fusible || reduces_row) || planned->needs_memory || planned->role.is_output)
        return false;

    /* Delayed past an update, it would keep the old elements alive, and so force a copy. */
    return planned->epoch == root->epoch &&
           root->instruction_count + instructions_for_inputs(node) <=
               planner->device->most_instructions &&
           root->source_count + sources_for_inputs(node) - 1 + reduces_row <= TD_MAX_SOURCES;
}

void td_find_row_length(td_planner *planner, const td_node *node)
{
    int64_t *length = &td_planned_of(planner, node)->row_length;
    if (node->kind == TD_NODE_REDUCE && node->axis.inner == 1)
        *length = node->axis.length;
    for (int i = 0; node->kind == TD_NODE_MAP && i < node->input_count && !*length; i++) {
        td_ref operand = node->inputs[i];

        /* Fused along rows, the operands would be read through one more dim. */
        if (operand->shape.rank < TD_MAX_RANK && td_is_dense(operand))
            *length = td_planned_of(planner, operand->node)->row_length;
    }
}

/* Whether the value repeats each element of its node `length` times, in order. */
static bool spreads_along_rows(td_ref value, int64_t length)
{
    if (length < 2 || td_count(value) != value->node->count * length)
        return false;
    td_layout layout = value->layout;
    td_layout_merge(&layout, NULL);
    int last = layout.shape.rank - 1;
    return layout.shape.dims[last] == length && layout.strides[last] == 0 &&
           (last == 0 || (last == 1 && layout.strides[0] == 1));
}

/* Whether the root's expression could compute the value in the order in which it is read. */
static bool lines_up(td_planner *planner, td_ref value, td_planned *root)
{
    int64_t length = td_planned_of(planner, value->node)->row_length;
    if (root->fused_row_length > 0 && td_count(value) != root->node->count)
        return td_is_dense(value) && length == root->fused_row_length;
    if (td_is_dense(value))
        return true;
    if (root->node->kind != TD_NODE_MAP || length > planner->device->longest_fused_row ||
        !spreads_along_rows(value, length))
        return false;
    if (root->fused_row_length == 0)
        root->fused_row_length = length;
    return root->fused_row_length == length;
}

void td_fuse(td_planner *planner, td_planned *planned)
{
    const td_node *node = planned->node;
    planned->is_fused = planned->root && can_join(planner, planned, planned->root);
    if (!planned->is_fused) {
        planned->root = planned;
        planned->instruction_count = planned->source_count = 1;
    }
    td_planned *root = planned->root;
    root->instruction_count += instructions_for_inputs(node);
    root->source_count +=
        sources_for_inputs(node) - 1 + (planned->is_fused && node->kind == TD_NODE_REDUCE);

    for (int i = 0; i < node->input_count; i++) {
        td_planned *input = td_planned_of(planner, node->inputs[i]->node);
        input->needs_memory |= !can_fuse_input(node, i) ||
                               !lines_up(planner, node->inputs[i], root) ||
                               (input->root && input->root != root);
        input->root = root;
        input->is_live = true;
    }
}
