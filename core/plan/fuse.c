/*
 * Fusion. A map or a gather whose users all belong to one root is not kept in memory: it becomes
 * part of the expression that the root's engine evaluates, block by block. The instructions are the
 * ones that would have run apart, so the bits are the same.
 */
#include "core/graph/views.h"
#include "core/plan/planner.h"

static bool evaluates_input(const td_node *user, int input)
{
    switch (user->kind) {
    case TD_NODE_MAP:
    case TD_NODE_REDUCE:
    case TD_NODE_SCAN:
    case TD_NODE_ARGSORT: return true;
    /* Fused values that read the base would force a copy of it, too costly for a small write. */
    case TD_NODE_ASSIGN: return input == 1 && td_count(user->inputs[1]) >= user->count / 2;
    default: return false;
    }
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

static bool can_join(const td_planned *planned, const td_planned *root)
{
    const td_node *node = planned->node;
    bool is_fusible = node->kind == TD_NODE_MAP ? !needs_tiles(node) : node->kind == TD_NODE_GATHER;
    if (!is_fusible || planned->needs_memory || planned->role.is_output)
        return false;

    /* Delayed past an update, it would keep the old elements alive, and so force a copy. */
    return planned->epoch == root->epoch &&
           root->instruction_count + instructions_for_inputs(node) <= TD_MAX_INSTRUCTIONS &&
           root->source_count + sources_for_inputs(node) - 1 <= TD_MAX_SOURCES;
}

void td_fuse(td_planner *planner, td_planned *planned)
{
    const td_node *node = planned->node;
    planned->is_fused = planned->root && can_join(planned, planned->root);
    if (!planned->is_fused) {
        planned->root = planned;
        planned->instruction_count = planned->source_count = 1;
    }
    td_planned *root = planned->root;
    root->instruction_count += instructions_for_inputs(node);
    root->source_count += sources_for_inputs(node) - 1;

    for (int i = 0; i < node->input_count; i++) {
        td_planned *input = td_planned_of(planner, node->inputs[i]->node);
        input->needs_memory |= !evaluates_input(node, i) || !td_is_dense(node->inputs[i]) ||
                               (input->root && input->root != root);
        input->root = root;
        input->is_live = true;
    }
}
