#include "core/run/execution.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/graph/views.h"
#include "core/run/lowering.h"

#include <limits.h>
#include <string.h>

/* The cost of lowering and planning one step, input or result; see core/plan/cost.h. */
enum { COST_OF_A_NAME = 1 << 16 };

struct td_execution {
    td_lowering lowering;
    td_outcome *outcome;
    td_ref *returned;       /* one for each result; NULL where it was stored instead */
    td_download *downloads; /* room for every result, on a GPU */
    td_ref *written;        /* one for each of outcome->stored */
};

td_descriptor td_describe(const td_entry *entry)
{
    td_descriptor descriptor = {entry->name, entry->tensor.dtype, entry->tensor.shape};
    memcpy(descriptor.version, entry->version, sizeof descriptor.version);
    return descriptor;
}

/* Before lowering. */

static td_status find_entry(const td_table *session, const char *name, const td_entry **entry,
                            td_error *error)
{
    *entry = session ? td_table_find(session, name) : NULL;
    return *entry ? TD_OK : td_check_name("tensor", name, strlen(name), error);
}

static bool names_version(const char *listed, const char *version)
{
    size_t length = strcspn(listed, ".");
    return length == strlen(version) && memcmp(listed, version, length) == 0;
}

static td_status check_condition(const td_table *session, const td_condition *condition,
                                 td_error *error)
{
    const td_entry *entry = NULL;
    TD_TRY(find_entry(session, condition->name, &entry, error));
    bool matches = entry && condition->version_count == 0;
    for (size_t i = 0; entry && i < condition->version_count; i++)
        matches |= names_version(condition->versions[i], entry->version);
    if (matches != condition->negated)
        return TD_OK;
    if (!entry)
        return td_fail(error, TD_PRECONDITION_FAILED, "'%s' was required to exist, but does not",
                       condition->name);
    if (condition->version_count == 0)
        return td_fail(error, TD_PRECONDITION_FAILED, "'%s' was required to be absent, but exists",
                       condition->name);
    return td_fail(error, TD_PRECONDITION_FAILED, "'%s' has version %s, which is %s",
                   condition->name, entry->version,
                   condition->negated ? "one that was ruled out" : "not the one required");
}

static td_status admit(td_job *job, const td_table *session, const td_program *program,
                       double max_cost, td_outcome *outcome)
{
    if (program->step_count > TD_MAX_STEPS)
        return td_fail(&job->error, TD_LIMIT_EXCEEDED,
                       "the program has %zu steps, and the limit is %d", program->step_count,
                       TD_MAX_STEPS);
    size_t names = program->step_count + program->input_count + program->return_count +
                   (program->reply == TD_REPLY_SESSION ? session->count : 0);
    if ((double)td_max((int64_t)names, 1) * COST_OF_A_NAME > max_cost)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the program is too long to plan here");
    if (!session && program->condition_count > 0)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "if",
                             "a call with no session has no stored tensors to test");

    for (size_t i = 0; i < program->condition_count; i++)
        TD_TRY(check_condition(session, &program->conditions[i], &job->error));
    if (program->subject) {
        const td_entry *entry = NULL;
        TD_TRY(find_entry(session, program->subject, &entry, &job->error));
        if (!entry)
            return td_missing_tensor(&(td_scope){.session = session}, program->subject, NULL,
                                     &job->error);
        outcome->subject = td_describe(entry);
        outcome->subject.name = program->subject;
    }
    return td_job_check(job);
}

/* Lowering computes when a shape depends on elements, so a dry run looks for errors first. */
static bool needs_dry_run(const td_program *program)
{
    for (size_t i = 0; program->step_count > 1 && i < program->step_count; i++) {
        if (program->steps[i].op->traits & TD_SHAPED_BY_DATA)
            return true;
    }
    return false;
}

static td_status dry_run(td_job *job, td_device *device, const td_table *session,
                         const td_program *program)
{
    td_lowering lowering;
    td_lowering_init(&lowering, job, device, 0, session, program);
    td_status status = td_lower_steps(&lowering, true);
    td_lowering_finish(&lowering, false);
    return status;
}

/* The outcome. These fail by escaping. */

static void list_writes(td_execution *execution)
{
    td_scope *scope = &execution->lowering.scope;
    td_outcome *outcome = execution->outcome;
    outcome->stored = td_graph_alloc(scope->graph, scope->written_count, sizeof *outcome->stored);
    outcome->deleted = td_graph_alloc(scope->graph, scope->written_count, sizeof *outcome->deleted);
    execution->written = td_graph_alloc(scope->graph, scope->written_count, sizeof(td_ref));
    for (td_binding *binding = scope->first_written; binding; binding = binding->next_written) {
        td_ref value = binding->stored;
        if (value) {
            td_descriptor *descriptor = &outcome->stored[outcome->stored_count];
            *descriptor = (td_descriptor){binding->name, value->dtype, value->shape,
                                          .created = !binding->entry};
            binding->descriptor = descriptor;
            execution->written[outcome->stored_count++] = value;
        } else if (binding->entry) {
            outcome->deleted[outcome->deleted_count++] = binding->name;
        }
    }
}

static void add_result(td_execution *execution, td_result result, td_ref value)
{
    td_outcome *outcome = execution->outcome;
    if (value)
        result.tensor = (td_tensor){value->dtype, value->shape};
    execution->returned[outcome->result_count] = value;
    outcome->results[outcome->result_count++] = result;
}

static void return_name(td_execution *execution, const char *name)
{
    td_scope *scope = &execution->lowering.scope;
    td_ref value = td_dense(td_scope_read(scope, td_binding_of(scope, name, "return"), "return"));
    td_frame_hold(scope->frame, value->node);
    add_result(execution, (td_result){.label = name}, value);
}

/* The job outlives the session's lock, so it needs names of its own. */
static void return_entry(void *entry, void *execution)
{
    td_graph *graph = ((td_execution *)execution)->lowering.scope.graph;
    const char *name = ((const td_entry *)entry)->name;
    size_t size = strlen(name) + 1;
    return_name(execution, memcpy(td_graph_alloc(graph, size, 1), name, size));
}

static void list_results(td_execution *execution)
{
    td_lowering *lowering = &execution->lowering;
    const td_program *program = lowering->program;
    const td_table *everything =
        program->reply == TD_REPLY_SESSION ? lowering->scope.session : NULL;
    size_t count = (everything ? everything->count : 0) + program->return_count +
                   (size_t)lowering->result_count;
    execution->outcome->results = td_graph_alloc(lowering->scope.graph, count, sizeof(td_result));
    execution->returned = td_graph_alloc(lowering->scope.graph, count, sizeof(td_ref));
    if (lowering->frame.device->space)
        execution->downloads = td_graph_alloc(lowering->scope.graph, count, sizeof(td_download));

    if (everything)
        td_table_visit(everything, return_entry, execution);
    for (size_t i = 0; i < program->return_count; i++)
        return_name(execution, program->returns[i]);
    for (size_t i = 0; i < program->return_count; i++)
        td_scope_retire(&lowering->scope,
                        td_binding_of(&lowering->scope, program->returns[i], "return"), INT_MAX);
    for (int i = 0; i < lowering->result_count; i++) {
        const td_step_result *sent = &lowering->results[i];
        const td_descriptor *stored = sent->binding ? sent->binding->descriptor : NULL;
        add_result(execution, (td_result){.label = sent->label, .stored = stored}, sent->value);
    }
}

static td_status list_outcome(td_execution *execution)
{
    td_graph *graph = execution->lowering.scope.graph;
    if (setjmp(graph->escape) != 0)
        return graph->job->error.code;
    list_writes(execution);
    list_results(execution);
    TD_TRY(td_frame_fit(&execution->lowering.frame));
    return td_check_reply_size(graph->job, execution->outcome,
                               execution->lowering.program->most_returned_bytes);
}

/* The stages. */

static td_status reported(const td_program *program, td_job *job, td_status status)
{
    if (status != TD_OK && program->reply == TD_REPLY_STEP)
        job->error.step = TD_NO_STEP;
    return status;
}

td_status td_execution_begin(td_job *job, td_device *device, const td_table *session,
                             const td_program *program, double max_cost, td_outcome *outcome,
                             td_execution **execution)
{
    *outcome = (td_outcome){0};
    job->uses_gpu = device->space != NULL;
    TD_TRY(admit(job, session, program, max_cost, outcome));
    if (needs_dry_run(program))
        TD_TRY(reported(program, job, dry_run(job, device, session, program)));

    td_execution *begun = td_job_alloc(job, 1, sizeof *begun);
    if (!begun)
        return TD_OUT_OF_MEMORY;
    begun->outcome = outcome;
    td_lowering_init(&begun->lowering, job, device, max_cost, session, program);
    td_status status = td_lower_steps(&begun->lowering, false);
    if (status == TD_OK)
        status = list_outcome(begun);
    if (status == TD_OK)
        *execution = begun;
    else
        td_execution_end(begun, false);
    return reported(program, job, status);
}

static void release_results(void *object)
{
    td_outcome *results = object;
    for (size_t i = 0; i < results->result_count; i++)
        td_buffer_release(results->results[i].tensor.buffer);
}

/* Takes all the memory that handing over the results will need. */
static td_status reserve_results(td_execution *execution)
{
    td_frame *frame = &execution->lowering.frame;
    td_job *job = frame->job;
    td_outcome *kept = td_job_alloc(job, 1, sizeof *kept); /* the caller's may not last as long */
    if (!kept)
        return TD_OUT_OF_MEMORY;
    *kept = *execution->outcome;
    TD_TRY(td_job_defer(job, release_results, kept));

    for (size_t i = 0; i < kept->stored_count; i++)
        TD_TRY(td_frame_place(frame, execution->written[i]->node));
    for (size_t i = 0; i < kept->result_count; i++) {
        td_tensor *tensor = &kept->results[i].tensor;
        if (execution->returned[i])
            TD_TRY(td_frame_place(frame, execution->returned[i]->node));
        if (execution->returned[i] && frame->device->space)
            TD_TRY(td_buffer_new(job, NULL, (size_t)td_tensor_bytes(tensor), &tensor->buffer));
    }
    return TD_OK;
}

static td_status hand_over_results(td_execution *execution)
{
    td_frame *frame = &execution->lowering.frame;
    td_space *space = frame->device->space;
    size_t count = 0;
    for (size_t i = 0; i < execution->outcome->result_count; i++) {
        td_tensor *tensor = &execution->outcome->results[i].tensor;
        if (!execution->returned[i])
            continue;
        td_buffer *computed = td_execution_buffer(execution, execution->returned[i]->node);
        if (space)
            execution->downloads[count++] = (td_download){
                td_tensor_data(tensor), computed->block.data, (size_t)td_tensor_bytes(tensor)};
        else
            tensor->buffer = td_buffer_retain(computed);
    }
    return count > 0 ? space->download(space, frame->job, execution->downloads, count) : TD_OK;
}

static td_status compute(td_execution *execution)
{
    td_frame *frame = &execution->lowering.frame;
    td_job *job = frame->job;
    TD_TRY(reserve_results(execution));
    TD_TRY(td_frame_run(frame, true));
    TD_TRY(hand_over_results(execution));
    TD_TRY(frame->device->finish(frame->device, job));
    return td_job_check(job);
}

td_status td_execution_run(td_execution *execution)
{
    return reported(execution->lowering.program, execution->lowering.graph.job, compute(execution));
}

const td_graph *td_execution_graph(const td_execution *execution)
{
    return &execution->lowering.graph;
}

const td_node *td_written_node(const td_execution *execution, size_t number)
{
    return execution->written[number]->node;
}

bool td_execution_replaces(const td_execution *execution, const td_node *leaf)
{
    return td_slot_of(&execution->lowering.frame, leaf)->is_donated;
}

bool td_execution_can_keep(const td_execution *execution, const td_node *node)
{
    const td_frame *frame = &execution->lowering.frame;
    return node->number >= frame->first_pending || td_slot_of(frame, node)->buffer;
}

/* This cannot fail, since list_outcome gave every node its slot. */
void td_execution_keep(td_execution *execution, const td_node *node)
{
    td_slot_of(&execution->lowering.frame, node)->uses++;
}

td_buffer *td_execution_buffer(const td_execution *execution, const td_node *node)
{
    return td_slot_of(&execution->lowering.frame, node)->buffer;
}

/* After a failure the device may still be writing to buffers that other requests will read. */
void td_execution_end(td_execution *execution, bool committed)
{
    td_frame *frame = &execution->lowering.frame;
    td_job *job = frame->job;
    td_lowering_finish(&execution->lowering, !committed);
    if (!committed) {
        td_error cause = job->error;
        frame->device->finish(frame->device, job);
        job->error = cause;
    }
}
