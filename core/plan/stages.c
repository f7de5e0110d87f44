/* Turns a draft into the back end's pipeline, and lays out each thread's scratch memory. */
#include "core/base/checked.h"
#include "core/plan/draft.h"

enum { MOST_RESULTS = 2 * TD_MOST_MEMBERS };

/* What a stage computes. */
typedef struct stage_result {
    const td_node *node;
    int reads;       /* by the members */
    int last_reader; /* of those, or −1 */
    int64_t scratch; /* as in td_tiled_view */
    int64_t end;     /* of the scratch memory that it holds */
} stage_result;

typedef struct stage_builder {
    const td_pipeline_draft *draft;
    td_planned_pipeline *planned;
    stage_result results[MOST_RESULTS];
    int result_count;
} stage_builder;

static const stage_result *result_of(const stage_builder *builder, const td_node *node)
{
    for (int i = 0; i < builder->result_count; i++) {
        if (builder->results[i].node == node)
            return &builder->results[i];
    }
    return NULL;
}

/* The lowest place that is clear of every result which member `number` or a later one reads. */
static int64_t find_room(const stage_builder *builder, int number, int64_t bytes)
{
    int64_t start = 0;
    for (int i = 0; i < builder->result_count; i++) {
        const stage_result *other = &builder->results[i];
        if (other->scratch >= 0 && other->last_reader >= number && other->scratch < start + bytes &&
            start < other->end) {
            start = other->end;
            i = -1;
        }
    }
    return start;
}

/* A result that nothing else needs lives only in scratch memory. */
static void add_result(stage_builder *builder, int number, const td_node *node)
{
    const td_pipeline_draft *draft = builder->draft;
    stage_result result = {node, .last_reader = number, .scratch = -1};
    for (int later = number + 1; later < draft->member_count; later++) {
        const td_plan_item *reader = &draft->members[later].item;
        for (int i = 0; i < reader->read_count; i++) {
            result.reads += reader->reads[i] == node;
            result.last_reader = reader->reads[i] == node ? later : result.last_reader;
        }
    }
    const td_planned *planned = td_planned_of(draft->planner, node);
    if (!td_is_sink(draft->members[number].kind) && !planned->role.is_output &&
        result.reads == planned->read_count) {
        td_pipeline *pipeline = &builder->planned->pipeline;
        int64_t bytes =
            td_node_bytes(node) / td_cell_count(&pipeline->grid) * td_cell_count(&pipeline->tile);

        /* An odd number of cache lines keeps neighbours from mapping to the same cache sets. */
        bytes = (td_ceil_div(bytes, TD_ALIGNMENT) | 1) * TD_ALIGNMENT;
        result.scratch = find_room(builder, number, bytes);
        result.end = result.scratch + bytes;
        pipeline->scratch_bytes = td_max(pipeline->scratch_bytes, result.end);
    }
    builder->results[builder->result_count++] = result;
}

static bool is_read_before(const stage_builder *builder, const td_tiled_view *first,
                           const td_node *node)
{
    const td_planned_pipeline *planned = builder->planned;
    for (int i = 0; &planned->views[i] < first; i++) {
        if (planned->nodes[i] == node)
            return true;
    }
    return false;
}

static void add_view(stage_builder *builder, const td_stage *stage, int number,
                     const td_node_access *access)
{
    td_planned_pipeline *planned = builder->planned;
    const stage_result *result = result_of(builder, access->node);
    td_tiled_view *view = &planned->views[planned->view_count];
    planned->nodes[planned->view_count++] = access->node;
    *view = td_tile_view(access, &planned->pipeline.grid);
    view->scratch = result ? result->scratch : -1;
    view->is_complete = !result;

    /* A tile stays cached from the first stage that touches it to the last. */
    bool is_shared = is_read_before(builder, stage->inputs, access->node) ||
                     (result && result->last_reader > number);
    view->whole.is_uncached =
        !is_shared && view->scratch < 0 && td_is_uncached(access->node, &access->layout);
}

static void copy_parameters(const td_plan_item *item, td_stage *stage)
{
    const td_node *node = item->node;
    stage->cost = item->cost;
    stage->count = item->fused.count;
    stage->instructions = item->fused.instructions;
    stage->instruction_count = item->fused.instruction_count;
    stage->register_count = item->fused.register_count;
    for (int s = 0; s < item->fused.load_count; s++)
        stage->gathers |= (uint32_t)(item->fused.loads[s].offsets != NULL) << s;
    if (node->kind == TD_NODE_REDUCE || node->kind == TD_NODE_SCAN) {
        stage->reducer = node->reducer;
        stage->axis = node->axis;
    } else if (node->kind == TD_NODE_ARGSORT) {
        stage->range = node->range;
    } else if (node->kind == TD_NODE_CALL) {
        stage->routine = node->call.routine;
        stage->options = node->call.options;
    } else if (node->kind == TD_NODE_SCATTER) {
        stage->target = node->target;
        stage->mode = node->mode;
    }
}

static void add_stage(stage_builder *builder, int number)
{
    const td_pipeline_member *member = &builder->draft->members[number];
    td_planned_pipeline *planned = builder->planned;
    td_stage *stage = &planned->pipeline.stages[planned->pipeline.stage_count++];
    *stage = (td_stage){member->kind, &planned->views[planned->view_count],
                        .input_count = td_input_count(&member->item, member->kind),
                        .output_count = td_output_count(&member->item, member->kind)};
    stage->outputs = stage->inputs + stage->input_count;
    copy_parameters(&member->item, stage);
    for (int i = 0; i < stage->input_count; i++) {
        td_node_access input = td_input_access(&member->item, member->kind, member->cuts_rows, i);
        add_view(builder, stage, number, &input);
    }
    for (int i = 0; i < stage->output_count; i++) {
        td_node_access output =
            td_output_access(builder->draft->planner->graph, &member->item, member->kind, i);
        add_result(builder, number, output.node);
        add_view(builder, stage, number, &output);
    }
}

td_status td_make_pipeline(const td_pipeline_draft *draft, td_plan_item *first)
{
    size_t views = 0;
    for (const td_pipeline_member *member = draft->members;
         member < draft->members + draft->member_count; member++) {
        if (member->has_stage)
            views += (size_t)td_input_count(&member->item, member->kind) +
                     (size_t)td_output_count(&member->item, member->kind);
    }
    td_job *job = draft->planner->job;
    td_planned_pipeline *planned = td_job_alloc(job, 1, sizeof *planned);
    if (!planned)
        return TD_OUT_OF_MEMORY;
    *planned =
        (td_planned_pipeline){{draft->demands.grid, draft->demands.tile,
                               td_job_alloc(job, (size_t)draft->member_count, sizeof(td_stage))},
                              draft->member_count,
                              td_job_alloc(job, views, sizeof(td_tiled_view)),
                              td_job_alloc(job, views, sizeof(td_node *))};
    if (!planned->pipeline.stages || !planned->views || !planned->nodes)
        return TD_OUT_OF_MEMORY;

    stage_builder builder;
    builder.draft = draft;
    builder.planned = planned;
    builder.result_count = 0;
    for (int number = 0; number < draft->member_count; number++) {
        if (draft->members[number].has_stage)
            add_stage(&builder, number);
    }
    first->pipeline = planned;
    return TD_OK;
}
