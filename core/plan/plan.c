#include "core/base/checked.h"
#include "core/plan/cost.h"
#include "core/plan/planner.h"

/* The output of a call that the device declines is a copy of its decomposition, if it has one. */
static td_status resolve(const td_planner *planner, const td_node *node, td_planned *planned)
{
    planned->node = node;
    if (node->kind != TD_NODE_OUTPUT || node->input_count < 2)
        return TD_OK;
    td_node *resolved = td_job_alloc(planner->job, 1, sizeof *resolved);
    if (!resolved)
        return TD_OUT_OF_MEMORY;
    *resolved = *node;
    resolved->input_count = 1;
    if (!planner->device->routines[node->inputs[0]->node->call.routine]) {
        resolved->kind = TD_NODE_MAP;
        resolved->fn = TD_FN_CAST;
        resolved->inputs++;
    }
    planned->node = resolved;
    return TD_OK;
}

/* Leaves are put in memory when they are first read, and a call fills its outputs. */
static bool needs_item(const td_planned *planned)
{
    td_node_kind kind = planned->node->kind;
    return planned->is_live && !planned->is_fused && kind != TD_NODE_TENSOR &&
           kind != TD_NODE_CONSTANT && kind != TD_NODE_OUTPUT;
}

/* Finds the live nodes and fuses them, and counts the items. */
static td_status choose_items(td_planner *planner, int64_t end, const td_node_role *roles,
                              td_plan *plan)
{
    const td_graph *graph = planner->graph;
    if (planner->device->longest_fused_row > 0) {
        for (int64_t i = planner->first; i < end; i++)
            td_find_row_length(planner, td_node_at(graph, i));
    }
    for (int64_t i = end - planner->first, epoch = 0; i-- > 0;) {
        td_planned *planned = &planner->nodes[i];
        TD_TRY(resolve(planner, td_node_at(graph, planner->first + i), planned));
        planned->role = roles[i];
        planned->epoch = epoch += planned->node->updates_stored;
        planned->is_live |= roles[i].is_output || planned->node->kind == TD_NODE_CHECK;
        if (planned->is_live)
            td_fuse(planner, planned);
        plan->item_count += needs_item(planned);
    }
    return TD_OK;
}

static td_status make_item(td_planner *planner, const td_node *node, td_plan_item *item)
{
    td_device *device = planner->device;
    bool is_declined = node->kind == TD_NODE_CALL && !device->routines[node->call.routine];
    *item = (td_plan_item){node, is_declined ? device->host : device};

    bool is_expression = node->kind == TD_NODE_MAP || node->kind == TD_NODE_GATHER;
    int evaluated = td_evaluated_input(node);
    const td_fused *fused = &item->fused;
    if (is_expression || evaluated >= 0)
        TD_TRY(td_compile(planner, node, is_expression ? NULL : node->inputs[evaluated],
                          &item->fused));

    size_t most_reads = 2 * (size_t)fused->load_count + (size_t)node->input_count;
    if (!(item->reads = td_job_alloc(planner->job, most_reads, sizeof(td_node *))))
        return TD_OUT_OF_MEMORY;
    for (int i = 0; i < fused->load_count; i++) {
        const td_load *load = &fused->loads[i];
        item->reads[item->read_count++] = load->value->node;
        if (load->offsets)
            item->reads[item->read_count++] = load->offsets->node;
    }
    for (int i = 0; i < node->input_count && !is_expression; i++) {
        if (i != evaluated)
            item->reads[item->read_count++] = node->inputs[i]->node;
    }
    return TD_OK;
}

/* Whether nothing but an update will need its base as it was. */
static bool updates_in_place(td_planner *planner, const td_plan_item *item)
{
    if (!td_is_update(item->node))
        return false;
    const td_node *base = item->node->inputs[0]->node;
    int reads = 0;
    for (int i = 0; i < item->read_count; i++)
        reads += item->reads[i] == base;
    const td_planned *planned = td_planned_of(planner, base);
    return reads == 1 && planned != &planner->earlier && planned->read_count == 0 &&
           !planned->role.is_output && (base->kind != TD_NODE_TENSOR || planned->role.is_writable);
}

/* Whether the last item is a map that could write over a stored tensor that it reads. */
static bool overwrites_stored(td_planner *planner, const td_plan_item *item)
{
    bool any = false;
    for (int i = 0; item->node->kind == TD_NODE_MAP && i < item->read_count; i++)
        any |= td_planned_of(planner, item->reads[i])->role.is_writable &&
               td_node_bytes(item->reads[i]) == td_node_bytes(item->node);
    return any;
}

static bool needs_whole(const td_plan_item *item, const td_node *input)
{
    const td_node *node = item->node;
    bool any =
        node->kind == TD_NODE_CALL && node->input_count == 2 && node->inputs[1]->node == input;
    for (int s = 0; s < item->fused.load_count; s++)
        any |= item->fused.loads[s].offsets && item->fused.loads[s].value->node == input;
    return any;
}

static void note_reads(td_planner *planner, const td_plan_item *item)
{
    td_planned *own = td_planned_of(planner, item->node);
    const td_planned *result = own + (item->node->kind == TD_NODE_CALL);
    own->is_needed_whole = result->is_needed_whole && !result->is_needed_in_parts;
    for (int i = 0; i < item->read_count; i++) {
        td_planned *input = td_planned_of(planner, item->reads[i]);
        bool is_whole = own->is_needed_whole || needs_whole(item, item->reads[i]);
        input->is_needed_whole |= is_whole;
        input->is_needed_in_parts |= !is_whole;
        if (input->read_count++ == 0)
            input->last_reader = item->node;
    }
}

bool td_is_uncached(const td_node *node, const td_layout *layout)
{
    int64_t count = td_min(node->count, td_shape_count(&layout->shape));
    return count * td_dtype_size(node->dtype) >= TD_SMALLEST_UNCACHED;
}

td_status td_make_plan(const td_graph *graph, int64_t first, int64_t end, const td_node_role *roles,
                       td_device *device, td_plan *plan)
{
    int64_t count = end - first;
    td_planner planner = {graph, graph->job, device, first,
                          td_job_alloc(graph->job, (size_t)count, sizeof(td_planned))};
    if (!planner.nodes)
        return TD_OUT_OF_MEMORY;
    *plan = (td_plan){0};
    TD_TRY(choose_items(&planner, end, roles, plan));
    if (!(plan->items = td_job_alloc(graph->job, (size_t)plan->item_count, sizeof *plan->items)))
        return TD_OUT_OF_MEMORY;

    td_plan_item *item = plan->items + plan->item_count;
    for (int64_t i = count; i-- > 0;) {
        if (!needs_item(&planner.nodes[i]))
            continue;
        TD_TRY(make_item(&planner, planner.nodes[i].node, --item));
        plan->cost += item->cost = td_cost_of_item(graph, item, updates_in_place(&planner, item));
        item->overwrites_stored =
            item == &plan->items[plan->item_count - 1] && overwrites_stored(&planner, item);
        note_reads(&planner, item);
    }
    if (device->pipeline)
        TD_TRY(td_find_pipelines(&planner, plan->items, plan->item_count));
    return TD_OK;
}
