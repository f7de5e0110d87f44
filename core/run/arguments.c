#include "core/run/arguments.h"

#include "core/base/name.h"
#include "core/base/suggest.h"
#include "core/graph/views.h"
#include "core/run/defaults.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static td_ref untyped(td_ref value, bool rounded)
{
    td_value *copy = td_derive(value);
    copy->untyped = copy->inferred = true;
    copy->rounded = rounded;
    return copy;
}

td_ref td_literal_value(td_scope *scope, const td_literal *literal)
{
    td_ref leaf = td_scope_leaf(scope, &literal->tensor, NULL);
    return literal->untyped ? untyped(leaf, literal->rounded) : leaf;
}

static td_number element_of(const td_tensor *tensor, int64_t position)
{
    const char *elements = td_tensor_data(tensor);
    return td_element_read(tensor->dtype, elements + position * td_dtype_size(tensor->dtype));
}

static _Noreturn void refuse(td_graph *graph, const td_param *param, const td_arg *arg,
                             const char *expected)
{
    const td_tensor *tensor = arg->kind == TD_ARG_LITERAL ? &arg->literal->tensor : NULL;
    td_short_text sent = {"null"};
    const char *lead = "";
    if (arg->kind == TD_ARG_TEXT) {
        (void)snprintf(sent.text, sizeof sent.text, "\"%.100s\"", arg->text);
    } else if (arg->kind == TD_ARG_LIST) {
        sent = (td_short_text){"a list"};
    } else if (arg->kind == TD_ARG_REFERENCE) {
        sent = (td_short_text){"a stored tensor"};
    } else if (tensor && tensor->shape.rank > 0) {
        lead = "an array of shape ";
        sent = td_shape_text(&tensor->shape);
    } else if (tensor && tensor->dtype == TD_BOOL) {
        sent = (td_short_text){"a boolean"};
    } else if (tensor) {
        sent = td_element_text(element_of(tensor, 0), tensor->dtype);
    }
    td_refuse(graph, TD_INVALID_PARAMETER, param->name, "%s must be %s, but is %s%s", param->name,
              expected, lead, sent.text);
}

/* Tensors. */

td_ref td_bind_tensor(td_scope *scope, const td_param *param, const td_arg *arg)
{
    if (arg->kind == TD_ARG_TEXT)
        return td_scope_read_if_known(scope, td_binding_of(scope, arg->text, param->name),
                                      param->name);
    if (arg->kind == TD_ARG_REFERENCE)
        return td_scope_read_reference(scope, arg->reference, param->name);
    if (arg->kind != TD_ARG_LITERAL)
        refuse(scope->graph, param, arg, "a tensor or the name of one");
    return td_literal_value(scope, arg->literal);
}

/* Returns whether all the items are known. */
static bool bind_list(td_scope *scope, const td_param *param, const td_arg *arg, td_argument *bound)
{
    if (arg->kind != TD_ARG_LIST)
        refuse(scope->graph, param, arg, "a list");
    bound->item_count = arg->item_count;
    bound->items = td_graph_alloc(scope->graph, arg->item_count, sizeof(td_ref));
    bool are_known = true;
    for (size_t i = 0; i < arg->item_count; i++) {
        if (param->type != TD_PARAM_INDICES || arg->items[i].kind != TD_ARG_NULL)
            are_known &= (bound->items[i] = td_bind_tensor(scope, param, &arg->items[i])) != NULL;
    }
    return are_known;
}

/* Numbers. */

static void set_number(td_graph *graph, td_dtype dtype, td_number number, bool rounded,
                       td_argument *bound)
{
    bound->number = number;
    bound->value = untyped(td_constant(graph, dtype, number), rounded);
}

static const td_tensor *literal_of_rank(const td_arg *arg, int highest)
{
    bool fits = arg->kind == TD_ARG_LITERAL && arg->literal->tensor.shape.rank <= highest;
    return fits ? &arg->literal->tensor : NULL;
}

static void bind_number(td_graph *graph, const td_param *param, const td_arg *arg,
                        td_argument *bound)
{
    const td_tensor *scalar = literal_of_rank(arg, 0);
    if (scalar)
        set_number(graph, scalar->dtype, element_of(scalar, 0), arg->literal->rounded, bound);
    else if (arg->kind == TD_ARG_TEXT && strcmp(arg->text + (arg->text[0] == '-'), "inf") == 0)
        set_number(graph, TD_FLOAT64, strtod(arg->text, NULL), false, bound);
    else if (arg->kind == TD_ARG_TEXT && param->named_number.name &&
             strcmp(arg->text, param->named_number.name) == 0)
        set_number(graph, TD_INT64, param->named_number.value, false, bound);
    else
        refuse(graph, param, arg, "a number");
}

static void bind_integers(td_graph *graph, const td_param *param, const td_arg *arg,
                          td_argument *bound)
{
    bool several = param->type == TD_PARAM_INTS;
    const td_tensor *tensor = literal_of_rank(arg, several);
    if (!tensor || tensor->dtype == TD_BOOL || td_shape_count(&tensor->shape) > TD_MAX_RANK)
        refuse(graph, param, arg, several ? "an integer or a list of at most 16" : "an integer");

    bound->ints.rank = (int)td_shape_count(&tensor->shape);
    for (int i = 0; i < bound->ints.rank; i++) {
        bound->number = element_of(tensor, i);
        if (bound->number != truncl(bound->number) || bound->number > INT64_MAX ||
            bound->number < INT64_MIN || (arg->literal->rounded && bound->number == INT64_MIN))
            td_refuse(graph, TD_INVALID_PARAMETER, param->name,
                      "%s%s is %s, but must be a 64-bit integer", param->name,
                      td_position_text(&tensor->shape, i).text,
                      td_element_text(bound->number, tensor->dtype).text);
        bound->ints.dims[i] = (int64_t)bound->number;
    }
}

/* Words. */

static td_number bind_dtype(td_graph *graph, const td_param *param, const td_arg *arg)
{
    td_dtype dtype = TD_BOOL;
    if (arg->kind != TD_ARG_TEXT)
        refuse(graph, param, arg, "the name of a dtype");
    if (td_dtype_parse(arg->text, &dtype))
        return dtype;

    td_suggestion suggestion = {.typed = arg->text};
    for (td_dtype known = TD_DTYPE_COUNT; known-- > 0;)
        td_suggestion_offer(&suggestion, td_dtype_name(known));
    td_refuse(graph, TD_INVALID_DTYPE, param->name,
              "there is no dtype '%.100s'; did you mean '%s'?", arg->text, suggestion.nearest);
}

static td_number bind_choice(td_graph *graph, const td_param *param, const td_arg *arg)
{
    for (int i = 0; arg->kind == TD_ARG_TEXT && param->choices[i]; i++) {
        if (strcmp(param->choices[i], arg->text) == 0)
            return i;
    }
    char listed[160] = "one of";
    for (int i = 0; param->choices[i]; i++) {
        size_t length = strlen(listed);
        (void)snprintf(listed + length, sizeof listed - length, "%s \"%s\"", i > 0 ? "," : "",
                       param->choices[i]);
    }
    refuse(graph, param, arg, listed);
}

/* Whole steps. */

static void bind_plain(td_graph *graph, const td_param *param, const td_arg *arg,
                       td_argument *bound)
{
    const td_tensor *scalar = literal_of_rank(arg, 0);
    switch (param->type) {
    case TD_PARAM_NUMBER: bind_number(graph, param, arg, bound); break;
    case TD_PARAM_INT:
    case TD_PARAM_INTS:
        if (param->choices && arg->kind == TD_ARG_TEXT)
            bound->text = param->choices[(int)bind_choice(graph, param, arg)];
        else
            bind_integers(graph, param, arg, bound);
        break;
    case TD_PARAM_DTYPE: bound->number = bind_dtype(graph, param, arg); break;
    case TD_PARAM_CHOICE: bound->number = bind_choice(graph, param, arg); break;
    case TD_PARAM_BOOL:
        if (!scalar || scalar->dtype != TD_BOOL)
            refuse(graph, param, arg, "true or false");
        bound->number = element_of(scalar, 0);
        break;
    default:
        if (arg->kind != TD_ARG_TEXT)
            refuse(graph, param, arg, "a string");
        bound->text = arg->text;
    }
}

static bool is_given(const td_arg *arg)
{
    return arg && arg->kind != TD_ARG_NULL;
}

/* A null means what leaving the parameter out does. Gives NULL where that is null too. */
static const td_arg *or_default(td_graph *graph, const td_op *op, int number, const td_arg *arg)
{
    const td_param *param = &op->params[number];
    if (is_given(arg))
        return arg;
    if (!param->default_json)
        td_refuse(graph, TD_INVALID_PARAMETER, param->name, "%s needs the parameter '%s'%s",
                  op->name, param->name, arg ? ", which cannot be null" : "");
    if (*param->default_json == 'n')
        return NULL;
    const td_default *defaults = NULL;
    td_try(graph, td_defaults_of(op, &defaults, &graph->job->error));
    return &defaults[number].arg;
}

void td_bind_arguments(td_scope *scope, const td_step *step, td_argument *arguments)
{
    int count = td_op_param_count(step->op);
    const char *unknown = NULL;
    memset(arguments, 0, (size_t)count * sizeof *arguments);
    for (int i = 0; i < count; i++) {
        const td_param *param = &step->op->params[i];
        const td_arg *arg = or_default(scope->graph, step->op, i, step->args[i]);
        td_argument *bound = &arguments[i];
        if (!arg)
            bound->is_null = true;
        else if (param->type > TD_PARAM_INDICES)
            bind_plain(scope->graph, param, arg, bound);
        else if (param->type == TD_PARAM_TENSOR
                     ? !(bound->value = td_bind_tensor(scope, param, arg))
                     : !bind_list(scope, param, arg, bound))
            unknown = param->name;
    }
    if (unknown)
        td_refuse(scope->graph, TD_SHAPE_UNKNOWN, unknown, "its shape depends on data");
}

static void visit_names(td_scope *scope, const td_arg *args, size_t count, const char *param,
                        td_operand_visitor *visit, int step_number)
{
    for (size_t i = 0; i < count; i++) {
        if (args[i].kind == TD_ARG_TEXT)
            visit(scope, td_binding_of(scope, args[i].text, param), step_number);
    }
}

void td_visit_operands(td_scope *scope, const td_step *step, td_operand_visitor *visit,
                       int step_number)
{
    if (step->guard)
        visit(scope, td_binding_of(scope, step->guard, NULL), step_number);
    if (step->call)
        visit_names(scope, step->call->arguments, step->call->argument_count, "inputs", visit,
                    step_number);
    for (int i = 0; step->op && step->op->params[i].name; i++) {
        const td_param *param = &step->op->params[i];
        const td_arg *arg = step->args[i];
        bool is_list = arg && arg->kind == TD_ARG_LIST;
        if (arg && param->type <= TD_PARAM_INDICES)
            visit_names(scope, is_list ? arg->items : arg, is_list ? arg->item_count : 1,
                        param->name, visit, step_number);
    }
}

/* One op within the lowering of another. */

static void take_argument(td_graph *graph, const td_param *param, td_argument *argument)
{
    td_number number = argument->number;
    if (param->type == TD_PARAM_NUMBER)
        set_number(graph,
                   number == truncl(number) && fabsl(number) < 0x1p63L ? TD_INT64 : TD_FLOAT64,
                   number, false, argument);
    else if (param->type == TD_PARAM_INT)
        argument->ints = (td_shape){1, {(int64_t)number}};
    else if (param->type == TD_PARAM_CHOICE && argument->text)
        argument->number = bind_choice(graph, param, &(td_arg){TD_ARG_TEXT, argument->text});
    argument->is_null = param->type == TD_PARAM_TENSOR && !argument->value;
}

const td_ref *td_invoke(const td_call *outer, const td_op *op, const td_named_argument *given,
                        size_t count)
{
    td_graph *graph = outer->graph;
    td_argument arguments[TD_MOST_INVOKED_PARAMS];
    td_call call = {graph,
                    outer->slicing,
                    op,
                    arguments,
                    .results = td_graph_alloc(graph, 1, sizeof(td_ref)),
                    .result_count = 1};
    for (int i = 0; call.op->params[i].name; i++) {
        const td_param *param = &call.op->params[i];
        const td_named_argument *found = given;
        while (found < given + count && !td_same_text(found->name, param->name))
            found++;
        if (found < given + count) {
            arguments[i] = found->argument;
            take_argument(graph, param, &arguments[i]);
            continue;
        }
        const td_arg *arg = or_default(graph, call.op, i, NULL);
        arguments[i] = (td_argument){.is_null = !arg};
        if (arg)
            bind_plain(graph, param, arg, &arguments[i]);
    }
    td_ref first = call.op->lower(&call);
    call.results[0] = first;
    return call.results;
}
