/*
 * The first pass of lowering. It lays out the places, and finds each value's last use and the
 * stored tensors that are named. Until the inputs are bound, a local name has no value.
 */
#include "core/base/checked.h"
#include "core/run/arguments.h"
#include "core/run/lowering.h"

#include <limits.h>

typedef struct name_walk {
    td_lowering *lowering;
    int64_t most_params;
} name_walk;

static void note_read(td_scope *scope, td_binding *binding, int place)
{
    *binding->last_read_of_value = place;
    if (!binding->is_local)
        td_scope_ask_for(scope, binding, true);
}

static void note_named(td_scope *scope, td_binding *binding, int place)
{
    (void)place;
    td_scope_ask_for(scope, binding, false);
}

static td_place *add_place(td_lowering *lowering, td_scope *scope, const td_step *step, int number)
{
    lowering->graph.step = lowering->place_count++;
    td_place *place = &lowering->places[lowering->graph.step];
    *place = (td_place){step, number, scope};
    return place;
}

static void note_targets(td_lowering *lowering, td_place *place)
{
    const td_step *step = place->step;
    td_scope *scope = place->scope;
    for (int r = 0; r < step->out.count; r++) {
        if (step->out.names[r])
            td_scope_ask_for(scope, td_binding_of(scope, step->out.names[r], "out"), false);
    }
    place->last_reads = td_graph_alloc(scope->graph, (size_t)step->as.count, sizeof(int));
    for (int r = 0; r < step->as.count; r++) {
        if (!step->as.names[r])
            continue;
        td_binding *temporary = td_binding_of(scope, step->as.names[r], "as");
        temporary->last_read_of_value = &place->last_reads[r];
        temporary->is_local = true;
    }
    if (step->in_place || step->out.count > 0)
        lowering->last_write = lowering->graph.step;
}

static void note_op(name_walk *self, td_place *place)
{
    td_lowering *lowering = self->lowering;
    const td_step *step = place->step;
    td_scope *scope = place->scope;
    const char *destination = td_destination_of(step);
    bool deletes = step->op->traits & TD_REMOVES_INPUT && !destination;
    lowering->last_op = lowering->graph.step;
    lowering->is_shaped_by_data |= (step->op->traits & TD_SHAPED_BY_DATA) != 0;
    self->most_params = td_max(self->most_params, td_op_param_count(step->op));
    td_visit_operands(scope, step, deletes ? note_named : note_read, lowering->graph.step);
    if (destination)
        td_scope_ask_for(scope, td_binding_of(scope, destination, "to"), false);
}

static void note_inputs(td_scope *scope, const td_program *program)
{
    const td_definition *definition = scope->definition;
    for (size_t i = 0; definition && i < definition->parameter_count; i++)
        td_binding_of(scope, definition->parameters[i].name, "parameters")->is_local = true;
    for (size_t i = 0; i < program->input_count; i++) {
        td_binding *binding = td_binding_of(scope, program->inputs[i].name, "inputs");
        if (definition && binding->is_local)
            td_refuse(scope->graph, TD_INVALID_PARAMETER, "inputs",
                      "'%s' is both a parameter and an input", binding->name);
        binding->is_local = true;
    }
}

/* A definition by itself has no link, and its calls are then left unopened. */
static void note_program(name_walk *self, td_scope *scope, const td_program *program,
                         const td_link *link)
{
    td_lowering *lowering = self->lowering;
    const td_link *callee = link ? link->callees : NULL;
    note_inputs(scope, program);
    for (int i = 0; i < (int)program->step_count; i++) {
        td_place *place = add_place(lowering, scope, &program->steps[i], i);
        if (place->step->op)
            note_op(self, place);
        else
            td_visit_operands(scope, place->step, note_read, lowering->graph.step);
        if (!place->step->op && callee) {
            td_scope *opened = place->callee = td_scope_open(scope, callee);
            note_program(self, opened, &callee->definition->program, callee);
            place = add_place(lowering, scope, place->step, i);
            place->callee = opened;
            callee++;
        }
        note_targets(lowering, place);
    }
    lowering->graph.step = TD_NO_STEP;
    for (size_t i = 0; i < program->return_count; i++)
        note_read(scope, td_binding_of(scope, program->returns[i], "return"),
                  scope->root ? lowering->place_count : INT_MAX);
    td_scope_forget_locals(scope);
}

/* The programs whose versions are checked get no bindings, so that no step can name them. */
static void note_references(td_lowering *lowering)
{
    td_scope *scope = &lowering->scope;
    size_t count = 0;
    for (const td_reference *each = lowering->program->references; each; each = each->next)
        count += each->is_own && each->version;
    td_lookup *version = lowering->versions = td_graph_alloc(scope->graph, count, sizeof *version);
    for (const td_reference *each = lowering->program->references; each; each = each->next) {
        if (each->is_own && !each->version) {
            td_scope_ask_for(scope, td_binding_of(scope, each->name, NULL), true);
        } else if (each->is_own) {
            *version = (td_lookup){each->name, .next = scope->lookups};
            scope->lookups = version++;
        }
    }
}

static void find_names(td_lowering *lowering, const td_place *unused)
{
    (void)unused;
    const td_program *program = lowering->program;
    const td_link *totals = program->link ? program->link : &(td_link){0};
    td_scope *scope = &lowering->scope;
    td_scope_reserve(scope, program->step_count + program->input_count + program->return_count +
                                program->discard_count + totals->tensor_count);
    for (size_t i = 0; i < program->condition_count; i++)
        td_scope_ask_for(scope, td_binding_of(scope, program->conditions[i].name, NULL), false);
    if (program->subject)
        td_scope_ask_for(scope, td_binding_of(scope, program->subject, NULL), false);
    for (size_t i = 0; i < program->discard_count; i++)
        td_scope_ask_for(scope, td_binding_of(scope, program->discards[i], NULL), false);
    note_references(lowering);

    name_walk self = {lowering};
    lowering->places =
        td_graph_alloc(scope->graph, program->step_count + totals->step_count + totals->call_count,
                       sizeof(td_place));
    note_program(&self, scope, program, program->link);
    lowering->arguments =
        td_graph_alloc(scope->graph, (size_t)self.most_params, sizeof(td_argument));
}

td_status td_find_names(td_lowering *lowering)
{
    return td_attempt(lowering, find_names, NULL);
}
