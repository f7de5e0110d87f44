#include "core/run/lowering.h"

#include "core/base/checked.h"
#include "core/graph/views.h"
#include "core/run/arguments.h"
#include "core/run/parameters.h"

#include <string.h>

enum { STEPS_BETWEEN_CHECKS = 4 };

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

static void check_targets(const td_call *call, const char *giver, const td_targets *targets,
                          const char *param)
{
    if (targets->count > 0 && targets->count != call->result_count)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s gives %d result%s here, but \"%s\" has %d; use a list, with null to drop one",
                  giver, call->result_count, call->result_count == 1 ? "" : "s", param,
                  targets->count);
    for (int i = 0; i < targets->count; i++) {
        for (int j = 0; j < i && targets->names[i]; j++) {
            if (targets->names[j] && strcmp(targets->names[i], targets->names[j]) == 0)
                td_refuse(call->graph, TD_INVALID_PARAMETER, param, "\"%s\" names '%.255s' twice",
                          param, targets->names[i]);
        }
    }
}

static void check_expected(td_ref result, const td_tensor_type *type, td_graph *graph)
{
    if (type->has_dtype && result->dtype != type->dtype)
        td_refuse(graph, TD_INVALID_DTYPE, "expect", "the result is %s, but %s was expected",
                  td_dtype_name(result->dtype), td_dtype_name(type->dtype));
    bool fits = result->shape.rank == type->shape.rank;
    for (int d = 0; fits && d < type->shape.rank; d++)
        fits = type->shape.dims[d] == TD_ANY_SIZE || type->shape.dims[d] == result->shape.dims[d];
    if (type->has_shape && !fits)
        td_refuse(graph, TD_INVALID_SHAPE, "expect",
                  "the result has shape %s, which is not the one expected",
                  td_shape_text(&result->shape).text);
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
    if (!pins_much_more && lowering->places[lowering->graph.step].step->node)
        return result; /* a model's values are all typed, and its temporaries' names mean nothing */
    td_value *temporary = td_derive(pins_much_more ? td_copy(result) : result);
    temporary->inferred = call->op ? call->inferred : result->inferred;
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

static void name_result(td_lowering *lowering, const td_place *place, const td_call *call,
                        int number)
{
    td_scope *scope = place->scope;
    const td_step *step = place->step;
    td_ref result = call->results[number];
    const char *as = number < step->as.count ? step->as.names[number] : NULL;
    const char *out = number < step->out.count ? step->out.names[number] : NULL;
    if (as) {
        td_binding *temporary = td_binding_of(scope, as, "as");
        td_scope_set_local(scope, temporary,
                           result ? as_temporary(lowering, call, result, temporary->name) : NULL);
        temporary->last_read = place->last_reads[number];
    }

    td_step_result sent = {0};
    if (out)
        sent.binding = store(scope, out, "out", result);
    else if (call->destination)
        sent.binding = store(scope, call->destination, step->in_place ? "input" : "to", result);

    if (lowering->program->reply != TD_REPLY_STEP || scope->graph->step != lowering->last_op)
        return;
    sent.label = result && call->result_count > 1 ? step->op->results[number] : NULL;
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
static void name_results(td_lowering *lowering, const td_place *place, const td_call *call,
                         td_binding *removed)
{
    for (int i = 0; i < call->result_count; i++) {
        if (call->results[i])
            td_frame_hold(&lowering->frame, call->results[i]->node);
    }
    if (removed)
        td_scope_delete(place->scope, removed);
    for (int i = 0; i < call->result_count; i++)
        name_result(lowering, place, call, i);
    for (int i = 0; i < call->result_count; i++) {
        if (call->results[i])
            td_frame_release(&lowering->frame, call->results[i]->node);
    }
}

static void retire_names(td_scope *scope, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i])
            td_scope_retire(scope, td_binding_of(scope, names[i], NULL), scope->graph->step);
    }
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

static void apply_op(td_lowering *lowering, const td_place *place)
{
    td_scope *scope = place->scope;
    const td_step *step = place->step;
    td_binding *changed = changed_input(scope, step);
    td_ref first = NULL;
    td_call call = {scope->graph,
                    &scope->frame->device->slicing,
                    step->op,
                    lowering->arguments,
                    .results = &first,
                    .result_count = 1,
                    .target_count = step->as.count};
    td_bind_arguments(scope, step, call.arguments);
    call.inferred = !step->node && td_call_is_inferred(&call);
    first = step->op->lower(&call);
    if (call.inferred)
        td_check_overflow(&call, &lowering->bounds);
    if (!step->node || step->as.count != call.result_count) /* a model's names are distinct */
        check_targets(&call, step->op->name, &step->as, "as");
    check_targets(&call, step->op->name, &step->out, "out");
    if (step->in_place) {
        call.results[0] = fit_in_place(&call, call.results[0]);
        if (scope->graph->step == lowering->last_op)
            call.results[0] = over_input(td_input_arg(&call), call.results[0]);
        call.destination = changed->name;
    }
    if (step->expected && call.result_count > 0)
        check_expected(call.results[0], step->expected, scope->graph);
    name_results(lowering, place, &call, step->in_place ? NULL : changed);
}

const char *td_destination_of(const td_step *step)
{
    int to = step->op->traits & TD_REMOVES_INPUT ? td_op_find_param(step->op, "to") : -1;
    bool is_named = to >= 0 && step->args[to] && step->args[to]->kind == TD_ARG_TEXT;
    return is_named ? step->args[to]->text : NULL;
}

/* Gives each of the step's targets one value, in place of its op's results. */
static void bypass_op(td_lowering *lowering, const td_place *place, td_ref value)
{
    const td_step *step = place->step;
    td_call call = {.op = step->op, .result_count = (int)td_max(step->as.count, step->out.count)};
    td_binding *changed = changed_input(place->scope, step);
    call.destination = step->in_place ? changed->name : td_destination_of(step);
    if (call.destination)
        call.result_count = 1;
    call.results = td_graph_alloc(&lowering->graph, (size_t)call.result_count, sizeof(td_ref));
    for (int i = 0; i < call.result_count; i++)
        call.results[i] = value;
    name_results(lowering, place, &call, step->in_place ? NULL : changed);
}

static void skip_step(td_lowering *lowering, const td_place *place)
{
    bypass_op(lowering, place, NULL);
}

static void lower_step(td_lowering *lowering, const td_place *place)
{
    td_scope *scope = place->scope;
    const td_step *step = place->step;
    if (scope->graph->step % STEPS_BETWEEN_CHECKS == 0)
        td_try(scope->graph, td_job_check(scope->graph->job));
    td_ref guard =
        step->guard ? td_scope_read(scope, td_binding_of(scope, step->guard, NULL), NULL) : NULL;
    if (guard && guard->node->constant == 0)
        bypass_op(lowering, place, guard);
    else
        apply_op(lowering, place);

    for (; lowering->pins; lowering->pins = lowering->pins->next)
        td_frame_release(scope->frame, lowering->pins->node);
    td_visit_operands(scope, step, td_scope_retire, scope->graph->step);
    retire_names(scope, step->as.names, (size_t)step->as.count);
}

/* Programs, and calls of stored ones. */

static void bind_inputs(td_scope *scope, const td_program *program)
{
    for (size_t i = 0; i < program->input_count; i++) {
        const td_input *input = &program->inputs[i];
        td_ref value = NULL;
        if (input->reference)
            value = td_scope_read_reference(scope, input->reference, "inputs");
        else if (!input->is_unknown)
            value = td_literal_value(scope, &input->literal);
        td_scope_set_local(scope, td_binding_of(scope, input->name, "inputs"), value);
    }
}

static void check_returns(td_scope *scope, const td_program *program)
{
    for (size_t i = 0; i < program->return_count; i++)
        td_scope_read_if_known(scope, td_binding_of(scope, program->returns[i], "return"),
                               "return");
}

static void begin_program(td_lowering *lowering, const td_place *unused)
{
    (void)unused;
    td_scope *scope = &lowering->scope;
    const td_program *program = lowering->program;
    for (size_t i = 0; i < program->discard_count; i++)
        td_scope_delete(scope, td_binding_of(scope, program->discards[i], NULL));
    bind_inputs(scope, program);
}

static void end_program(td_lowering *lowering, const td_place *unused)
{
    (void)unused;
    check_returns(&lowering->scope, lowering->program);
}

static void enter_call(td_lowering *lowering, const td_place *place)
{
    td_scope *callee = place->callee;
    const td_definition *definition = callee->definition;
    td_try(callee->graph, td_job_check(lowering->graph.job));
    td_pass_arguments(place->scope, place->step->call, callee);
    bind_inputs(callee, &definition->program);
    td_visit_operands(place->scope, place->step, td_scope_retire, lowering->graph.step);
    for (size_t i = 0; i < definition->parameter_count; i++)
        retire_names(callee, &definition->parameters[i].name, 1);
}

static void leave_call(td_lowering *lowering, const td_place *place)
{
    td_scope *callee = place->callee;
    const td_step *step = place->step;
    const td_program *program = &callee->definition->program;
    int picks = step->call->picks.count;
    td_call call = {callee->graph, .result_count = picks > 0 ? picks : (int)program->return_count};
    check_returns(callee, program);
    if (picks > TD_MAX_PARAMETERS)
        td_refuse(call.graph, TD_LIMIT_EXCEEDED, NULL, "a call has at most %d results",
                  TD_MAX_PARAMETERS);
    check_targets(&call, callee->link->name, &step->as, "as");
    check_targets(&call, callee->link->name, &step->out, "out");
    call.results = td_graph_alloc(call.graph, (size_t)call.result_count, sizeof(td_ref));
    for (int i = 0; i < call.result_count; i++)
        call.results[i] = td_scope_read_if_known(
            callee, td_binding_of(callee, td_picked_result(callee, step->call, i), NULL), "return");
    name_results(lowering, place, &call, NULL);
    retire_names(callee, program->returns, program->return_count);
    retire_names(place->scope, step->as.names, (size_t)step->as.count);
}

td_status td_attempt(td_lowering *lowering, void (*action)(td_lowering *, const td_place *),
                     const td_place *place)
{
    td_graph *graph = &lowering->graph;
    if (setjmp(graph->escape) == 0) {
        action(lowering, place);
        return TD_OK;
    }
    if (graph->job->error.step == TD_NO_STEP)
        graph->job->error.step = graph->step;
    return graph->job->error.code;
}

static bool may_be_of_sizes(td_status status)
{
    return status == TD_INVALID_SHAPE || status == TD_INVALID_PARAMETER ||
           status == TD_INVALID_VALUE || status == TD_INDEX_OUT_OF_RANGE ||
           status == TD_DIVISION_BY_ZERO;
}

static td_status note_failure(td_lowering *lowering)
{
    td_graph *graph = &lowering->graph;
    graph->branch = NULL;
    if (lowering->failure)
        return TD_OK;
    td_locate_step(lowering);
    td_trial_failure failure = {graph->step, graph->job->error, graph->grounds};
    failure.grounds.lacks_elements |= failure.error.code == TD_INDEX_OUT_OF_RANGE;
    if (!(lowering->failure = td_job_alloc(graph->job, 1, sizeof failure)))
        return TD_OUT_OF_MEMORY;
    *lowering->failure = failure;
    return TD_OK;
}

/* The arguments of a call that cannot be entered are unknown. */
static void skip_entry(td_lowering *lowering, const td_place *place)
{
    (void)lowering;
    td_scope *callee = place->callee;
    const td_definition *definition = callee->definition;
    for (size_t i = 0; i < definition->parameter_count; i++)
        td_scope_set_local(callee, td_binding_of(callee, definition->parameters[i].name, NULL),
                           NULL);
    bind_inputs(callee, &definition->program);
}

static td_status lower_place(td_lowering *lowering, const td_place *place)
{
    if (place->callee && place->callee->entry != lowering->graph.step)
        return td_attempt(lowering, leave_call, place);
    td_status status = td_attempt(lowering, place->callee ? enter_call : lower_step, place);
    if (lowering->program->purpose == TD_TO_TRY && may_be_of_sizes(status))
        TD_TRY(note_failure(lowering));
    else if (status != TD_SHAPE_UNKNOWN)
        return status;
    return td_attempt(lowering, place->callee ? skip_entry : skip_step, place);
}

td_status td_lower_steps(td_lowering *lowering, bool is_dry_run)
{
    td_graph *graph = &lowering->graph;
    lowering->is_dry_run = is_dry_run;
    TD_TRY(td_attempt(lowering, begin_program, NULL));
    for (graph->step = 0; graph->step < lowering->place_count; graph->step++)
        TD_TRY(lower_place(lowering, &lowering->places[graph->step]));
    graph->step = TD_NO_STEP;
    return td_attempt(lowering, end_program, NULL);
}

/* With one call, the callee stands for the request, and the root has no steps to count. */
void td_locate_step(const td_lowering *lowering)
{
    td_error *error = &lowering->graph.job->error;
    const td_place *inner = &lowering->places[error->step], *outer = inner, *counted = NULL;
    for (; outer->scope->root; outer = &lowering->places[outer->scope->entry])
        counted = outer;
    if (!lowering->program->is_one_call)
        counted = outer;
    if (inner->step->node)
        (void)!td_locate(error, "node '%.200s' (%s)", inner->step->node, inner->step->op->name);
    if (counted && inner != counted)
        (void)!td_locate(error, "program '%s', step %d", inner->scope->link->name, inner->number);
    error->step =
        counted && lowering->program->reply != TD_REPLY_STEP ? counted->number : TD_NO_STEP;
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
    const td_place *place = &lowering->places[graph->step];
    if (kept.first > 0)
        td_visit_operands(place->scope, place->step, td_scope_retire, graph->step);
    TD_TRY(td_frame_run(frame, false));
    return td_frame_read(frame, value, 0, number);
}

void td_lowering_init(td_lowering *lowering, td_job *job, td_device *device, double max_cost,
                      td_catalog *catalog, const td_program *program)
{
    *lowering = (td_lowering){
        .program = program,
        .graph = {job, .peek = peek, .peek_context = lowering},
        .scope = {&lowering->graph, &lowering->frame, .names_programs = program->names_programs},
        .last_write = TD_NO_STEP};
    td_frame_init(&lowering->frame, &lowering->graph, device, max_cost);
    lowering->frame.catalog = catalog;
}

void td_lowering_finish(td_lowering *lowering, bool undo)
{
    td_frame_finish(&lowering->frame, undo);
    td_scope_close(&lowering->scope);
}
