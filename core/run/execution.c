#include "core/run/execution.h"

#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/graph/views.h"
#include "core/run/lowering.h"
#include "core/run/profile.h"
#include "core/run/stream/stream.h"
#include "core/run/update.h"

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
    const td_entry **replaced, **deleted; /* for each of outcome->stored and outcome->deleted */
    bool streams_results;
};

td_descriptor td_describe(const char *name, const td_entry *entry)
{
    td_descriptor descriptor = {name, entry->tensor.dtype, entry->tensor.shape};
    memcpy(descriptor.version, entry->version, sizeof descriptor.version);
    return descriptor;
}

/* Before lowering. */

static bool names_version(const char *listed, const char *version)
{
    size_t length = strcspn(listed, ".");
    return length == strlen(version) && memcmp(listed, version, length) == 0;
}

static td_status check_condition(const td_entry *entry, const td_condition *condition,
                                 td_error *error)
{
    bool matches = entry && condition->version_count == 0;
    for (size_t i = 0; entry && i < condition->version_count; i++)
        matches |= names_version(condition->versions[i], entry->version);
    if (matches != condition->negated)
        return TD_OK;
    const char *program = td_program_in_key(condition->name);
    const char *kind = program ? "program " : "", *name = program ? program : condition->name;
    if (!entry)
        return td_fail(error, TD_PRECONDITION_FAILED, "%s'%s' was required to exist, but does not",
                       kind, name);
    if (condition->version_count == 0)
        return td_fail(error, TD_PRECONDITION_FAILED,
                       "%s'%s' was required to be absent, but exists", kind, name);
    return td_fail(error, TD_PRECONDITION_FAILED, "%s'%s' has version %s, which is %s", kind, name,
                   entry->version,
                   condition->negated ? "one that was ruled out" : "not the one required");
}

td_status td_check_version(const td_reference *reference, const td_entry *entry, td_error *error)
{
    if (!reference->version || strcmp(reference->version, entry ? entry->version : "") == 0)
        return TD_OK;
    return td_fail(error, TD_PROGRAM_CHANGED, "a program was replaced during the request");
}

static td_status admit(td_job *job, const td_execution_options *options, const td_program *program)
{
    size_t names = program->step_count + program->input_count + program->return_count +
                   (program->link ? program->link->name_count : 0);
    if ((double)td_max((int64_t)names, 1) * COST_OF_A_NAME > options->max_cost)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the program is too long to plan here");
    if (!options->catalog && program->condition_count > 0)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "if",
                             "a call with no session has no stored tensors to test");
    return TD_OK;
}

/* Their names already have bindings, so finding those cannot fail. */
static td_status check_conditions(td_execution *execution)
{
    td_scope *scope = &execution->lowering.scope;
    const td_program *program = execution->lowering.program;
    td_job *job = scope->graph->job;
    const td_lookup *version = execution->lowering.versions;
    for (const td_reference *each = program->references; each; each = each->next) {
        if (each->is_own && each->version)
            TD_TRY(td_check_version(each, version++->entry, &job->error));
    }
    for (size_t i = 0; i < program->condition_count && program->purpose != TD_TO_TRY; i++) {
        const td_condition *condition = &program->conditions[i];
        TD_TRY(check_condition(td_binding_of(scope, condition->name, NULL)->lookup.entry, condition,
                               &job->error));
    }
    if (program->subject) {
        const td_entry *entry = td_binding_of(scope, program->subject, NULL)->lookup.entry;
        if (!entry)
            return td_missing_tensor(scope, program->subject, NULL, &job->error);
        execution->outcome->subject = td_describe(program->subject, entry);
    }
    return td_job_check(job);
}

/* Lowering computes when a shape depends on elements, so a dry run looks for errors first. */
static td_status dry_run(const td_lowering *real)
{
    td_lowering dry;
    td_lowering_init(&dry, real->graph.job, real->frame.device, 0, real->frame.catalog,
                     real->program);
    td_status status = td_find_names(&dry);
    const td_lookup *pinned = real->scope.lookups;
    for (td_lookup *each = dry.scope.lookups; status == TD_OK && each; each = each->next) {
        each->entry = pinned->entry;
        pinned = pinned->next;
    }
    if (status == TD_OK)
        status = td_lower_steps(&dry, true);
    td_lowering_finish(&dry, false);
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
    execution->replaced =
        td_graph_alloc(scope->graph, 2 * scope->written_count, sizeof(td_entry *));
    execution->deleted = execution->replaced + scope->written_count;
    for (td_binding *binding = scope->first_written; binding; binding = binding->next_written) {
        td_ref value = binding->stored;
        if (value) {
            td_descriptor *descriptor = &outcome->stored[outcome->stored_count];
            *descriptor = (td_descriptor){binding->name, value->dtype, value->shape,
                                          .created = !binding->lookup.entry};
            binding->descriptor = descriptor;
            execution->replaced[outcome->stored_count] = binding->lookup.entry;
            execution->written[outcome->stored_count++] = value;
        } else if (binding->lookup.entry) {
            execution->deleted[outcome->deleted_count] = binding->lookup.entry;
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

static void list_types(td_execution *execution)
{
    td_scope *scope = &execution->lowering.scope;
    const td_program *program = execution->lowering.program;
    td_outcome *outcome = execution->outcome;
    outcome->failure = execution->lowering.failure;
    outcome->results = td_graph_alloc(scope->graph, program->return_count, sizeof(td_result));
    for (size_t i = 0; i < program->return_count; i++) {
        const char *name = program->returns[i];
        td_ref value = td_scope_read_if_known(scope, td_binding_of(scope, name, NULL), NULL);
        outcome->results[outcome->result_count++] = (td_result){
            name, value ? (td_tensor){value->dtype, value->shape} : (td_tensor){.shape.rank = -1}};
    }
}

static void list_results(td_execution *execution)
{
    td_lowering *lowering = &execution->lowering;
    const td_program *program = lowering->program;
    size_t count = program->return_count + (size_t)lowering->result_count;
    execution->outcome->results = td_graph_alloc(lowering->scope.graph, count, sizeof(td_result));
    execution->returned = td_graph_alloc(lowering->scope.graph, count, sizeof(td_ref));
    if (lowering->frame.device->space)
        execution->downloads = td_graph_alloc(lowering->scope.graph, count, sizeof(td_download));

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
    if (execution->lowering.program->purpose != TD_TO_RUN) {
        list_types(execution);
        return TD_OK;
    }
    list_writes(execution);
    list_results(execution);
    TD_TRY(td_frame_fit(&execution->lowering.frame));
    return td_check_reply_size(graph->job, execution->outcome,
                               execution->lowering.program->most_returned_bytes);
}

/* The stages. */

static td_status reported(const td_execution *execution, td_status status)
{
    int place = execution->lowering.graph.job->error.step;
    if (status != TD_OK && place >= 0 && place < execution->lowering.place_count)
        td_locate_step(&execution->lowering);
    return status;
}

static td_status lower(td_execution *execution)
{
    td_lowering *lowering = &execution->lowering;
    td_catalog *catalog = lowering->frame.catalog;
    TD_TRY(td_find_names(lowering));
    if (catalog)
        TD_TRY(catalog->pin(catalog, lowering->graph.job, lowering->scope.lookups));
    TD_TRY(check_conditions(execution));
    bool is_dry = td_program_is_dry(lowering->program);
    if (lowering->is_shaped_by_data && lowering->place_count > 1 && !is_dry)
        TD_TRY(dry_run(lowering));
    TD_TRY(td_lower_steps(lowering, is_dry));
    return list_outcome(execution);
}

td_status td_execution_begin(td_job *job, const td_execution_options *options,
                             const td_program *program, td_outcome *outcome,
                             td_execution **execution)
{
    *outcome = (td_outcome){0};
    job->uses_gpu = options->device->space != NULL;
    TD_TRY(admit(job, options, program));
    td_execution *begun = td_job_alloc(job, 1, sizeof *begun);
    if (!begun)
        return TD_OUT_OF_MEMORY;
    begun->outcome = outcome;
    td_lowering_init(&begun->lowering, job, options->device, options->max_cost, options->catalog,
                     program);
    begun->lowering.frame.may_stream = begun->lowering.frame.streams_large = options->streams_large;
    if (program->is_profiled)
        TD_TRY(td_profile_begin(&begun->lowering.frame));
    td_status status = reported(begun, lower(begun));
    if (status == TD_OK)
        *execution = begun;
    else
        td_execution_end(begun, false);
    return status;
}

/* Streamed outputs. */

/* Gives the node a backing if it can have one, and otherwise computes it into memory. */
static td_status keep_streamed(td_frame *frame, const td_node *node, td_change change,
                               td_backing **backing)
{
    td_range whole = {0, td_node_bytes(node)};
    TD_TRY(change.base ? td_stream_backing(frame, node, change.ranges, change.range_count, backing)
                       : td_stream_backing(frame, node, &whole, 1, backing));
    return *backing ? TD_OK : td_stream_into_memory(frame, node);
}

/* A result is better in memory if it fits with ease, since an error can then still be reported. */
static td_status settle_result(td_execution *execution, const td_node *node, td_tensor *result)
{
    enum { SHARE_OF_MEMORY = 4 };
    td_frame *frame = &execution->lowering.frame;
    td_slot *slot = td_slot_of(frame, node);
    td_backing *own = node->kind == TD_NODE_TENSOR ? node->tensor.backing : NULL;
    bool is_sparing = frame->streams_large || execution->lowering.program->may_skip_results;
    if (slot->is_streamed && !is_sparing && own && own->load) {
        TD_TRY(own->load(own, frame->job, td_node_bytes(node), &slot->buffer));
        slot->is_streamed = !slot->buffer;
    }
    if (!slot->is_streamed)
        return TD_OK;
    if (!is_sparing &&
        (size_t)td_node_bytes(node) <= td_budget_ceiling(frame->job->budget) / SHARE_OF_MEMORY)
        return td_stream_into_memory(frame, node);
    TD_TRY(keep_streamed(frame, node, (td_change){0}, &result->backing));
    execution->streams_results |= result->backing != NULL;
    return TD_OK;
}

/* Nothing is left to undo once the execution has ended. */
static void finish_with_job(void *execution)
{
    td_lowering_finish(&((td_execution *)execution)->lowering, true);
}

static td_status run_streaming(td_execution *execution)
{
    td_frame *frame = &execution->lowering.frame;
    const td_outcome *outcome = execution->outcome;
    TD_TRY(td_frame_run(frame, false));
    for (size_t i = 0; i < outcome->stored_count && !frame->catalog->stores_streamed; i++) {
        if (td_slot_of(frame, execution->written[i]->node)->is_streamed)
            TD_TRY(td_stream_into_memory(frame, execution->written[i]->node));
    }
    for (size_t i = 0; i < outcome->result_count; i++) {
        if (execution->returned[i])
            TD_TRY(settle_result(execution, execution->returned[i]->node,
                                 &outcome->results[i].tensor));
    }
    TD_TRY(
        td_check_reply_size(frame->job, outcome, execution->lowering.program->most_returned_bytes));
    return execution->streams_results ? td_job_defer(frame->job, finish_with_job, execution)
                                      : TD_OK;
}

/* Running. */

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
        if (!execution->returned[i] || tensor->backing)
            continue;
        TD_TRY(td_frame_place(frame, execution->returned[i]->node));
        if (frame->device->space)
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
        if (!execution->returned[i] || tensor->backing)
            continue;
        td_buffer *computed = td_slot_of(frame, execution->returned[i]->node)->buffer;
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
    for (size_t i = 0; i < execution->outcome->stored_count; i++)
        td_watch_change(frame, execution->written[i]->node);
    TD_TRY(td_stream_pending(frame));
    if (frame->has_streamed) {
        td_stopwatch watch = td_start_part(frame);
        TD_TRY(run_streaming(execution));
        td_record_stream(frame, watch);
    }
    TD_TRY(reserve_results(execution));
    TD_TRY(td_frame_run(frame, true));
    TD_TRY(hand_over_results(execution));
    TD_TRY(frame->device->finish(frame->device, job));
    execution->outcome->profile = td_profile_end(frame, execution->lowering.places);
    return td_job_check(job);
}

td_status td_execution_run(td_execution *execution)
{
    bool runs = execution->lowering.program->purpose == TD_TO_RUN;
    return runs ? reported(execution, compute(execution)) : TD_OK;
}

bool td_execution_may_stream(const td_execution *execution)
{
    return execution->lowering.frame.may_stream;
}

const td_entry *td_execution_replaced(const td_execution *execution, size_t number)
{
    size_t stored_count = execution->outcome->stored_count;
    return number < stored_count ? execution->replaced[number]
                                 : execution->deleted[number - stored_count];
}

td_status td_execution_written(td_execution *execution, size_t number, td_written *written)
{
    td_frame *frame = &execution->lowering.frame;
    td_ref value = execution->written[number];
    *written = (td_written){{value->dtype, value->shape}};
    TD_TRY(td_find_change(frame, value->node, &written->change));
    if (td_slot_of(frame, value->node)->is_streamed)
        TD_TRY(keep_streamed(frame, value->node, written->change, &written->tensor.backing));
    written->tensor.buffer = td_slot_of(frame, value->node)->buffer;
    return TD_OK;
}

/* After a failure the device may still be writing to buffers that other requests will read. */
bool td_execution_end(td_execution *execution, bool committed)
{
    td_frame *frame = &execution->lowering.frame;
    td_job *job = frame->job;
    if (committed && execution->streams_results) {
        td_settle_updates(frame, false);
        return true;
    }
    td_lowering_finish(&execution->lowering, !committed);
    if (!committed) {
        td_error cause = job->error;
        frame->device->finish(frame->device, job);
        job->error = cause;
    }
    return false;
}
