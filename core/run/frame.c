#include "core/run/frame.h"

#include "core/base/checked.h"
#include "core/plan/fuse.h"
#include "core/run/engines.h"
#include "core/run/update.h"

/* In additions of cached elements: a few times what handing over to a worker costs. */
enum { MOST_NONBLOCKING_WORK = 1 << 21, NODE_COST = 2048 };

/* Lifetimes. */

static void drop_use(td_node *node);

static void drop_inputs(td_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        drop_use(node->inputs[i]->node);
}

/* Recurses only through the members of one expression. */
static void drop_use(td_node *node)
{
    if (--node->uses > 0)
        return;
    if (node->fused)
        drop_inputs(node);
    td_buffer_release(node->buffer);
    node->buffer = NULL;
}

void td_hold_node(td_node *node)
{
    node->holds++;
    node->uses++;
}

static void let_go_of_node(td_node *node)
{
    node->holds--;
    drop_use(node);
}

void td_hold(td_ref value)
{
    td_hold_node(value->node);
}

void td_let_go(td_ref value)
{
    let_go_of_node(value->node);
}

bool td_may_overwrite(const td_node *node, int uses)
{
    return node->uses == uses && td_buffer_references(node->buffer) == 1 + node->donated;
}

void td_inherit_buffer(td_node *heir, td_node *node)
{
    heir->buffer = node->buffer;
    heir->donated = node->donated;
    node->buffer = NULL;
}

/* Memory and work. */

td_status td_allocate(td_evaluator *evaluator, td_dtype dtype, int64_t count, td_buffer **buffer)
{
    int64_t size = count * td_dtype_size(dtype);
    TD_TRY(td_spend(evaluator, size / 4, 1)); /* its pages may be fresh */
    return td_buffer_new(evaluator->graph.job, evaluator->device->space, (size_t)size, buffer);
}

td_view td_flat_view(const td_buffer *buffer, td_dtype dtype, int64_t count)
{
    return (td_view){buffer->block.data, dtype, {.shape = {1, {count}}, .strides = {1}}};
}

td_status td_spend(td_evaluator *evaluator, int64_t elements, int64_t cost_each)
{
    td_job *job = evaluator->graph.job;
    evaluator->work += (double)elements * (double)cost_each;
    if (!job->nonblocking || evaluator->work < MOST_NONBLOCKING_WORK)
        return TD_OK;
    return td_fail(&job->error, TD_WOULD_BLOCK, "the request needs a worker");
}

bool td_ends_in_time(const td_evaluator *evaluator)
{
    double ns = (evaluator->work - evaluator->work_before_node) / TD_COST_OF_A_NS;
    return ns < (double)(evaluator->graph.job->deadline_ns - td_now_ns());
}

static td_status upload(td_evaluator *evaluator, td_node *node)
{
    td_space *space = evaluator->device->space;
    td_buffer *host = node->buffer;
    td_buffer *copy = NULL;
    TD_TRY(td_allocate(evaluator, node->dtype, node->count, &copy));
    node->buffer = copy;
    td_status status =
        space->upload(space, evaluator->graph.job, copy->block.data, host->block.data,
                      (size_t)(node->count * td_dtype_size(node->dtype)));
    td_buffer_release(host);
    return status;
}

td_status td_place(td_evaluator *evaluator, td_node *node)
{
    if (node->kind == TD_NODE_CONSTANT && !node->buffer)
        return td_run_engine(evaluator, node);
    if (node->kind == TD_NODE_TENSOR && node->buffer->space != evaluator->device->space)
        return upload(evaluator, node);
    return TD_OK;
}

/* Running. */

static td_node *first_pending(const td_evaluator *evaluator)
{
    return evaluator->last_run ? evaluator->last_run->newer : evaluator->graph.oldest;
}

static bool is_live(const td_node *node)
{
    return node->uses > 0 || node->kind == TD_NODE_CHECK;
}

static bool needs_running(const td_node *node)
{
    return is_live(node) && !node->fused && node->kind != TD_NODE_TENSOR &&
           node->kind != TD_NODE_CONSTANT;
}

/* Drops the nodes that nobody needs, fuses the rest, and returns the last that will run. */
static td_node *schedule(td_evaluator *evaluator)
{
    td_node *last = NULL;
    for (td_node *node = evaluator->graph.newest; node != evaluator->last_run; node = node->older) {
        if (is_live(node))
            td_fuse(node);
        else
            drop_inputs(node);
        if (!last && needs_running(node))
            last = node;
    }
    return last;
}

static td_status run_node(td_evaluator *evaluator, td_node *node)
{
    if (!node->branch || node->branch->taken) {
        evaluator->work_before_node = evaluator->work;
        TD_TRY(td_job_check(evaluator->graph.job));
        TD_TRY(td_spend(evaluator, 1, NODE_COST));
        bool is_update = node->kind == TD_NODE_ASSIGN || node->kind == TD_NODE_SCATTER;
        TD_TRY(is_update ? td_run_update(evaluator, node) : td_run_engine(evaluator, node));
    }
    drop_inputs(node);
    return TD_OK;
}

static td_status run_pending(td_evaluator *evaluator)
{
    for (td_node *node = first_pending(evaluator); node; node = node->newer) {
        evaluator->last_run = node;
        td_status status = needs_running(node) ? run_node(evaluator, node) : TD_OK;
        if (status != TD_OK) {
            evaluator->graph.job->error.step = node->step;
            return status;
        }
    }
    return TD_OK;
}

td_status td_evaluate_to_end(td_evaluator *evaluator)
{
    evaluator->final = schedule(evaluator);
    return run_pending(evaluator);
}

void td_evaluator_end_step(td_evaluator *evaluator)
{
    td_graph *graph = &evaluator->graph;
    for (td_node *node = graph->newest; node && node->step == graph->step; node = node->older) {
        if (node->pinned)
            let_go_of_node(node);
        node->pinned = false;
    }
}

static td_status peek(td_graph *graph, td_ref value, const td_node *last_kept, td_number *number)
{
    td_evaluator *evaluator = (td_evaluator *)graph;
    for (td_node *node = graph->newest; node != evaluator->last_run && node->step == graph->step;
         node = node->older) {
        node->pinned = node->number <= last_kept->number || node == value->node;
        if (node->pinned)
            td_hold_node(node);
    }
    schedule(evaluator);
    TD_TRY(run_pending(evaluator));
    return td_read_element(evaluator, value, 0, number);
}

void td_evaluator_init(td_evaluator *evaluator, td_job *job, td_device *device)
{
    *evaluator = (td_evaluator){
        .graph = {.job = job, .slice_elements = device->slice_elements, .peek = peek},
        .device = device};
}

void td_evaluator_finish(td_evaluator *evaluator, bool undo)
{
    td_settle_updates(evaluator, undo);
    for (td_node *node = evaluator->graph.oldest; node; node = node->newer)
        td_buffer_release(node->buffer);
}
