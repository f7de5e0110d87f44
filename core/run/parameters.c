#include "core/run/parameters.h"

#include "core/base/suggest.h"
#include "core/graph/convert.h"
#include "core/graph/views.h"
#include "core/run/arguments.h"

#include <inttypes.h>
#include <string.h>

/* The size that a free one has in this call, and the parameter that gave it. */
typedef struct bound_size {
    int64_t size;
    const char *parameter; /* or NULL */
} bound_size;

static _Noreturn void refuse_name(td_scope *callee, const char *what, const char *param,
                                  const td_suggestion *suggestion)
{
    const char *program = callee->link->name;
    if (!suggestion->nearest)
        td_refuse(callee->graph, TD_INVALID_PARAMETER, param, "program '%s' has no %ss", program,
                  what);
    td_refuse(callee->graph, TD_INVALID_PARAMETER, param,
              "program '%s' has no %s '%.255s'; did you mean '%s'?", program, what,
              suggestion->typed, suggestion->nearest);
}

/* The search starts at `likely`, since arguments tend to be in order. */
static size_t find_parameter(td_scope *callee, const char *name, size_t likely)
{
    const td_definition *definition = callee->definition;
    size_t count = definition->parameter_count;
    for (size_t i = likely; i < likely + count; i++) {
        if (strcmp(definition->parameters[i % count].name, name) == 0)
            return i % count;
    }
    td_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < count; i++)
        td_suggestion_offer(&suggestion, definition->parameters[i].name);
    refuse_name(callee, "parameter", "inputs", &suggestion);
}

static void check_shape(const td_tensor_type *type, td_ref value, bound_size *sizes)
{
    const td_shape *shape = &value->shape;
    bool fits = shape->rank == type->shape.rank;
    td_blame_sizes(value->graph, shape->rank, type->shape.rank);
    for (int d = 0; fits && d < shape->rank; d++) {
        fits = type->shape.dims[d] == TD_ANY_SIZE || type->shape.dims[d] == shape->dims[d];
        if (!fits)
            td_blame_sizes(value->graph, shape->dims[d], type->shape.dims[d]);
    }
    if (!fits)
        td_refuse(value->graph, TD_INVALID_SHAPE, type->name, "'%s' must have shape %s, but has %s",
                  type->name, td_shape_type_text(type).text, td_shape_text(shape).text);

    for (int d = 0; d < shape->rank; d++) {
        if (type->shape.dims[d] != TD_ANY_SIZE)
            continue;
        bound_size *bound = &sizes[type->sizes[d]];
        if (bound->parameter && bound->size != shape->dims[d])
            td_refuse(value->graph, TD_INVALID_SHAPE, type->name,
                      "%.100s is %" PRId64 " in '%s', but %" PRId64 " in '%s'", type->size_names[d],
                      shape->dims[d], type->name, bound->size, bound->parameter);
        *bound = (bound_size){shape->dims[d], type->name};
    }
}

static td_ref fit_to_type(const td_tensor_type *type, td_ref value, bound_size *sizes)
{
    if (type->has_shape)
        check_shape(type, value, sizes);
    if (!type->has_dtype)
        return value;
    if (!value->inferred && value->dtype != type->dtype)
        td_refuse(value->graph, TD_INVALID_DTYPE, type->name, "'%s' must be %s, but is %s",
                  type->name, td_dtype_name(type->dtype), td_dtype_name(value->dtype));
    return td_derive(td_convert(value, type->dtype, type->name));
}

void td_pass_arguments(td_scope *caller, const td_call_site *site, td_scope *callee)
{
    td_graph *graph = caller->graph;
    const td_definition *definition = callee->definition;
    const td_arg **args = td_graph_alloc(graph, definition->parameter_count, sizeof(td_arg *));
    for (size_t i = 0; i < site->argument_count; i++) {
        const td_arg **arg = &args[find_parameter(callee, site->parameters[i], i)];
        if (*arg)
            td_refuse(graph, TD_INVALID_PARAMETER, "inputs", "'%s' is given twice",
                      site->parameters[i]);
        *arg = &site->arguments[i];
    }

    bound_size *sizes = td_graph_alloc(graph, (size_t)definition->size_count, sizeof *sizes);
    for (size_t i = 0; i < definition->parameter_count; i++) {
        const td_tensor_type *type = &definition->parameters[i];
        if (!args[i])
            td_refuse(graph, TD_INVALID_PARAMETER, type->name, "program '%s' needs the input '%s'",
                      callee->link->name, type->name);
        td_ref value = td_bind_tensor(caller, &(td_param){type->name}, args[i]);
        td_scope_set_local(callee, td_binding_of(callee, type->name, NULL),
                           value ? fit_to_type(type, value, sizes) : NULL);
    }
}

const char *td_picked_result(td_scope *callee, const td_call_site *site, int target)
{
    const td_program *program = &callee->definition->program;
    if (site->picks.count == 0)
        return program->returns[target];
    td_suggestion suggestion = {.typed = site->picks.names[target]};
    for (size_t i = 0; i < program->return_count; i++) {
        if (strcmp(program->returns[i], suggestion.typed) == 0)
            return program->returns[i];
    }
    for (size_t i = 0; i < program->return_count; i++)
        td_suggestion_offer(&suggestion, program->returns[i]);
    refuse_name(callee, "result", NULL, &suggestion);
}
