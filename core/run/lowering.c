#include "core/run/lowering.h"

#include "core/base/checked.h"
#include "core/graph/views.h"
#include "core/run/arguments.h"

#include <limits.h>
#include <string.h>

/* Checks of where results go. */

/* The stored tensor that an in-place step changes, or that rename or delete removes. */
static td_binding *changed_input(td_scope *scope, const td_step *step)
{
    if (!step->in_place && !(step->op->traits & TD_REMOVES_INPUT))
        return NULL;
    const td_arg *input = step->args[td_op_find_param(step->op, "input")];
    if (input && input->kind == TD_ARG_REFERENCE)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, "input",
                  "a tensor that is named with its session is read-only, and this op changes it");
    if (!input || input->kind != TD_ARG_TEXT)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, "input",
                  "input must name a stored tensor, since this op changes it");
    if (step->out.count > 0)
        td_refuse(scope->graph, TD_INVALID_PARAMETER, "out",
                  "this op changes its input, so it takes no \"out\"");
    td_binding *binding = td_binding_of(scope, input->text, "input");
    td_scope_require_writable(scope, binding, "input");
    return binding;
}

static void check_targets(const td_call *call, const td_targets *targets, const char *param)
{
    if (targets->count > 0 && targets->count != call->result_count)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s gives %d result%s here, but \"%s\" has %d; use a list, with null to drop one",
                  call->op->name, call->result_count, call->result_count == 1 ? "" : "s", param,
                  targets->count);
    for (int i = 0; i < targets->count; i++) {
        for (int j = 0; j < i && targets->names[i]; j++) {
            if (targets->names[j] && strcmp(targets->names[i], targets->names[j]) == 0)
                td_refuse(call->graph, TD_INVALID_PARAMETER, param, "\"%s\" names '%.255s' twice",
                          param, targets->names[i]);
        }
    }
}

static td_ref fit_in_place(const td_call *call, td_ref result)
{
    td_ref input = td_input_arg(call);
    if (!(call->op->traits & TD_ONLY_IN_PLACE) && !td_shape_equal(&result->shape, &input->shape))
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "the result has shape %s, which does not fit '%s', of shape %s",
                  td_shape_text(&result->shape).text, input->name,
                  td_shape_text(&input->shape).text);
    if (td_dtype_kind(result->dtype) > td_dtype_kind(input->dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "input",
                  "the result is %s, which does not fit '%s', of %s", td_dtype_name(result->dtype),
                  input->name, td_dtype_name(input->dtype));
    return td_cast(result, input->dtype);
}

/* A fill does not read its input, so it needs an assignment to reuse the input's buffer. */
static td_ref over_input(td_ref input, td_ref result)
{
    bool is_fill = result->node->count == 1 && td_count(result) > 1;
    return is_fill ? td_assign(input, &input->layout, result) : result;
}

/* Naming results. A result is NULL where a dry run could not make it. */

static td_ref as_temporary(const td_lowering *lowering, const td_call *call, td_ref result,
                           const char *name)
{
    /* A small view would keep all of a tensor alive, and make a later update copy it. */
    bool pins_much_more =
        td_count(result) < result->node->count / 2 && lowering->last_write > lowering->graph.step;
    td_value *temporary = td_derive(pins_much_more ? td_copy(result) : result);
    temporary->inferred = call->inferred;
    temporary->name = name;
    return temporary;
}

static td_binding *store(td_scope *scope, const char *name, const char *param, td_ref result)
{
    td_binding *binding = td_binding_of(scope, name, param);
    td_scope_require_writable(scope, binding, param);
    td_scope_store(scope, binding, result ? td_derive(td_dense(result)) : NULL);
    return binding;
}

static void name_result(td_lowering *lowering, const td_step *step, const td_call *call, int number)
{
    td_scope *scope = &lowering->scope;
    td_ref result = call->results[number];
    const char *as = number < step->as.count ? step->as.names[number] : NULL;
    const char *out = number < step->out.count ? step->out.names[number] : NULL;
    if (as) {
        td_binding *temporary = td_binding_of(scope, as, "as");
        td_scope_set_local(scope, temporary,
                           result ? as_temporary(lowering, call, result, temporary->name) : NULL);
        temporary->last_read = lowering->last_reads[scope->graph->step][number];
    }

    td_step_result sent = {.label =
                               result && call->result_count > 1 ? step->op->results[number] : NULL};
    if (out)
        sent.binding = store(scope, out, "out", result);
    else if (call->destination)
        sent.binding = store(scope, call->destination, step->in_place ? "input" : "to", result);

    const td_program *program = lowering->program;
    if (program->reply != TD_REPLY_STEP || step != &program->steps[program->step_count - 1])
        return;
    if (number == 0)
        lowering->results = td_graph_alloc(scope->graph, (size_t)call->result_count, sizeof sent);
    if (!sent.binding && step->out.count == 0 && result) {
        sent.value = td_dense(result);
        td_frame_hold(scope->frame, sent.value->node);
    }
    if (sent.binding || sent.value)
        lowering->results[lowering->result_count++] = sent;
}

/* Rebinding one name must not free what another result of the step still views. */
static void name_results(td_lowering *lowering, const td_step *step, const td_call *call,
                         td_binding *removed)
{
    for (int i = 0; i < call->result_count && call->results[i]; i++)
        td_frame_hold(&lowering->frame, call->results[i]->node);
    if (removed)
        td_scope_delete(&lowering->scope, removed);
    for (int i = 0; i < call->result_count; i++)
        name_result(lowering, step, call, i);
    for (int i = 0; i < call->result_count && call->results[i]; i++)
        td_frame_release(&lowering->frame, call->results[i]->node);
}

/* Steps. */

typedef struct td_pinned_node {
    const td_node *node;
    struct td_pinned_node *next;
} td_pinned_node;

static void pin(td_lowering *lowering, const td_node *node)
{
    td_pinned_node *added = td_graph_alloc(&lowering->graph, 1, sizeof *added);
    td_frame_hold(&lowering->frame, node);
    *added = (td_pinned_node){node, lowering->pins};
    lowering->pins = added;
}

static void lower_step(td_lowering *lowering, const td_step *step)
{
    td_scope *scope = &lowering->scope;
    td_try(scope->graph, td_job_check(scope->graph->job));
    td_binding *changed = changed_input(scope, step);
    td_ref first = NULL;
    td_call call = {scope->graph,      &scope->frame->device->slicing,
                    step->op,          lowering->arguments,
                    .results = &first, .result_count = 1};
    td_bind_arguments(scope, step, call.arguments);
    call.inferred = td_call_is_inferred(&call);
    first = step->op->lower(&call);
    if (call.inferred)
        td_check_overflow(&call, &lowering->bounds);
    check_targets(&call, &step->as, "as");
    check_targets(&call, &step->out, "out");
    if (step->in_place) {
        call.results[0] = fit_in_place(&call, call.results[0]);
        if (step == &lowering->program->steps[lowering->program->step_count - 1])
            call.results[0] = over_input(td_input_arg(&call), call.results[0]);
        call.destination = changed->name;
    }
    name_results(lowering, step, &call, step->in_place ? NULL : changed);

    int number = scope->graph->step;
    for (; lowering->pins; lowering->pins = lowering->pins->next)
        td_frame_release(scope->frame, lowering->pins->node);
    td_visit_operands(scope, step, td_scope_retire, number);
    for (int i = 0; i < step->as.count; i++) {
        if (step->as.names[i])
            td_scope_retire(scope, td_binding_of(scope, step->as.names[i], "as"), number);
    }
}

/* The name that a rename moves its input to; or NULL. */
static const char *destination_of(const td_step *step)
{
    int to = step->op->traits & TD_REMOVES_INPUT ? td_op_find_param(step->op, "to") : -1;
    bool is_named = to >= 0 && step->args[to] && step->args[to]->kind == TD_ARG_TEXT;
    return is_named ? step->args[to]->text : NULL;
}

static void skip_step(td_lowering *lowering, const td_step *step)
{
    td_call call = {.result_count =
                        step->as.count > step->out.count ? step->as.count : step->out.count};
    td_binding *changed = changed_input(&lowering->scope, step);
    call.destination = step->in_place ? changed->name : destination_of(step);
    if (call.destination)
        call.result_count = 1;
    call.results = td_graph_alloc(&lowering->graph, (size_t)call.result_count, sizeof(td_ref));
    name_results(lowering, step, &call, step->in_place ? NULL : changed);
}

/* Names. Until the inputs are bound, a local name has no value. */

static void note_read(td_scope *scope, td_binding *binding, int step)
{
    *binding->last_read_of_value = step;
    if (!binding->is_local)
        td_scope_ask_for(scope, binding, true);
}

static void note_named(td_scope *scope, td_binding *binding, int step)
{
    (void)step;
    td_scope_ask_for(scope, binding, false);
}

static void note_step(td_lowering *lowering, const td_step *step, int number)
{
    td_scope *scope = &lowering->scope;
    const char *destination = destination_of(step);
    bool deletes = step->op->traits & TD_REMOVES_INPUT && !destination;
    td_visit_operands(scope, step, deletes ? note_named : note_read, number);
    if (destination)
        note_named(scope, td_binding_of(scope, destination, "to"), number);
    for (int r = 0; r < step->out.count; r++) {
        if (step->out.names[r])
            note_named(scope, td_binding_of(scope, step->out.names[r], "out"), number);
    }
    int *last_reads = td_graph_alloc(scope->graph, (size_t)step->as.count, sizeof(int));
    lowering->last_reads[number] = last_reads;
    for (int r = 0; r < step->as.count; r++) {
        if (!step->as.names[r])
            continue;
        td_binding *temporary = td_binding_of(scope, step->as.names[r], "as");
        temporary->last_read_of_value = &last_reads[r];
        temporary->is_local = true;
    }
    if (step->in_place || step->out.count > 0)
        lowering->last_write = number;
}

/* Finds each value's last use and the stored tensors named, and makes room for arguments. */
static void find_names(td_lowering *lowering, const td_step *unused)
{
    (void)unused;
    const td_program *program = lowering->program;
    td_scope *scope = &lowering->scope;
    td_scope_reserve(scope, program->step_count + program->input_count + program->return_count);
    for (size_t i = 0; i < program->condition_count; i++)
        note_named(scope, td_binding_of(scope, program->conditions[i].name, NULL), 0);
    if (program->subject)
        note_named(scope, td_binding_of(scope, program->subject, NULL), 0);
    for (const td_reference *each = program->references; each; each = each->next) {
        if (each->is_own)
            td_scope_ask_for(scope, td_binding_of(scope, each->name, NULL), true);
    }
    for (size_t i = 0; i < program->input_count; i++)
        td_binding_of(scope, program->inputs[i].name, "inputs")->is_local = true;

    lowering->last_reads =
        td_graph_alloc(scope->graph, program->step_count, sizeof *lowering->last_reads);
    int64_t most_params = 0;
    for (size_t i = 0; i < program->step_count; i++) {
        scope->graph->step = (int)i;
        most_params = td_max(most_params, td_op_param_count(program->steps[i].op));
        note_step(lowering, &program->steps[i], (int)i);
    }
    scope->graph->step = TD_NO_STEP;
    lowering->arguments = td_graph_alloc(scope->graph, (size_t)most_params, sizeof(td_argument));
    for (size_t i = 0; i < program->return_count; i++)
        note_read(scope, td_binding_of(scope, program->returns[i], "return"), INT_MAX);
    td_scope_forget_locals(scope);
}

static void bind_inputs(td_lowering *lowering, const td_step *unused)
{
    (void)unused;
    td_scope *scope = &lowering->scope;
    for (size_t i = 0; i < lowering->program->input_count; i++) {
        const td_input *input = &lowering->program->inputs[i];
        td_scope_set_local(scope, td_binding_of(scope, input->name, "inputs"),
                           input->reference
                               ? td_scope_read_reference(scope, input->reference, "inputs")
                               : td_literal_value(scope, &input->literal));
    }
}

static void check_returns(td_lowering *lowering, const td_step *unused)
{
    (void)unused;
    td_scope *scope = &lowering->scope;
    for (size_t i = 0; i < lowering->program->return_count; i++) {
        td_binding *binding = td_binding_of(scope, lowering->program->returns[i], "return");
        if (!binding->is_local && !td_is_stored(binding))
            td_scope_read(scope, binding, "return");
    }
}

/* Catches the longjmp by which builders fail. */
static td_status attempt(td_lowering *lowering, void (*action)(td_lowering *, const td_step *),
                         const td_step *step)
{
    td_graph *graph = &lowering->graph;
    if (setjmp(graph->escape) == 0) {
        action(lowering, step);
        return TD_OK;
    }
    if (graph->job->error.step == TD_NO_STEP)
        graph->job->error.step = graph->step;
    return graph->job->error.code;
}

td_status td_find_names(td_lowering *lowering)
{
    return attempt(lowering, find_names, NULL);
}

td_status td_lower_steps(td_lowering *lowering, bool is_dry_run)
{
    td_graph *graph = &lowering->graph;
    lowering->is_dry_run = is_dry_run;
    TD_TRY(attempt(lowering, bind_inputs, NULL));
    for (size_t i = 0; i < lowering->program->step_count; i++) {
        const td_step *step = &lowering->program->steps[i];
        graph->step = (int)i;
        td_status status = attempt(lowering, lower_step, step);
        TD_TRY(status == TD_SHAPE_UNKNOWN ? attempt(lowering, skip_step, step) : status);
    }
    graph->step = TD_NO_STEP;
    return attempt(lowering, check_returns, NULL);
}

/* Runs the graph so far. The step's own nodes have no names yet, so they are pinned instead. */
static td_status peek(void *context, td_ref value, td_kept_nodes kept, td_number *number)
{
    td_lowering *lowering = context;
    td_graph *graph = &lowering->graph;
    td_frame *frame = &lowering->frame;
    if (lowering->is_dry_run)
        return td_fail(&graph->job->error, TD_SHAPE_UNKNOWN, "a dry run computes nothing");
    pin(lowering, value->node);
    for (int64_t i = kept.end - 1;
         i >= td_max(frame->first_pending, kept.first) && td_node_at(graph, i)->step == graph->step;
         i--)
        pin(lowering, td_node_at(graph, i));
    if (kept.first > 0)
        td_visit_operands(&lowering->scope, &lowering->program->steps[graph->step], td_scope_retire,
                          graph->step);
    TD_TRY(td_frame_run(frame, false));
    return td_frame_read(frame, value, 0, number);
}

void td_lowering_init(td_lowering *lowering, td_job *job, td_device *device, double max_cost,
                      td_catalog *catalog, const td_program *program)
{
    *lowering = (td_lowering){.program = program,
                              .graph = {job, .peek = peek, .peek_context = lowering},
                              .scope = {&lowering->graph, &lowering->frame},
                              .last_write = TD_NO_STEP};
    td_frame_init(&lowering->frame, &lowering->graph, device, max_cost);
    lowering->frame.catalog = catalog;
}

void td_lowering_finish(td_lowering *lowering, bool undo)
{
    td_frame_finish(&lowering->frame, undo);
    td_table_clear(&lowering->scope.overflow, NULL);
}
