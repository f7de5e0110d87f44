#include "proto/api/steps.h"

#include "core/base/table.h"
#include "core/run/definition.h"
#include "proto/json/literal.h"
#include "proto/json/token.h"

#include <string.h>

/* Arguments. */

static bool is_non_finite(const char *text)
{
    return td_word_at(text) == TD_TOKEN_NON_FINITE && *td_skip_token(text, text) == '\0';
}

static bool is_reference(const td_json *value)
{
    return value->kind == TD_JSON_OBJECT &&
           (td_json_member(value, "session") || td_json_member(value, "tensor"));
}

static td_status decode_reference(td_step_decoder *self, const td_json *value,
                                  const td_reference **decoded)
{
    td_job *job = self->job;
    td_member fields[] = {{"session"}, {"tensor"}};
    TD_TRY(td_json_bind(job, value, "a tensor of another session", fields, TD_COUNT_OF(fields)));
    for (size_t i = 0; i < TD_COUNT_OF(fields); i++) {
        if (!fields[i].value || fields[i].value->kind != TD_JSON_STRING)
            return td_fail(&job->error, TD_INVALID_PARAMETER,
                           "a tensor of another session needs '%s', as a string", fields[i].name);
    }
    td_reference *reference = td_job_alloc(job, 1, sizeof *reference);
    if (!reference)
        return TD_OUT_OF_MEMORY;
    *reference = (td_reference){fields[0].value->string, fields[1].value->string, self->references,
                                self->references ? self->references->number + 1 : 0};
    *decoded = self->references = reference;
    return TD_OK;
}

static td_status decode_single(td_step_decoder *self, const td_json *value, const char *what,
                               bool may_be_float, bool null_is_nan, td_arg *arg)
{
    if (value->kind == TD_JSON_NULL && !(may_be_float && null_is_nan)) {
        *arg = (td_arg){.kind = TD_ARG_NULL};
        return TD_OK;
    }
    if (value->kind == TD_JSON_STRING && !(may_be_float && is_non_finite(value->string))) {
        *arg = (td_arg){.kind = TD_ARG_TEXT, .text = value->string};
        return TD_OK;
    }
    if (is_reference(value)) {
        *arg = (td_arg){.kind = TD_ARG_REFERENCE};
        return decode_reference(self, value, &arg->reference);
    }
    td_literal *literal = td_job_alloc(self->job, 1, sizeof *literal);
    if (!literal)
        return TD_OUT_OF_MEMORY;
    *arg = (td_arg){.kind = TD_ARG_LITERAL, .literal = literal};
    return td_read_literal(self->job, value, what, &self->wire, literal);
}

static td_status decode_list(td_step_decoder *self, const td_json *value, const td_param *param,
                             td_arg *arg)
{
    td_json list;
    TD_TRY(td_json_list(self->job, value, param->name, &list));
    td_arg *items = td_job_alloc(self->job, list.count, sizeof *items);
    if (!items)
        return TD_OUT_OF_MEMORY;
    *arg = (td_arg){.kind = TD_ARG_LIST, .items = items, .item_count = list.count};
    for (size_t i = 0; i < list.count; i++) {
        const td_json *item = &list.items[i];
        bool is_name = item->kind == TD_JSON_STRING && !is_non_finite(item->string);
        const char *what = is_name ? "" : td_job_format(self->job, "%s[%zu]", param->name, i);
        if (!what)
            return TD_OUT_OF_MEMORY;
        TD_TRY(decode_single(self, item, what, true, false, &items[i]));
    }
    return TD_OK;
}

static td_status decode_arg(td_step_decoder *self, const td_json *value, const td_param *param,
                            const td_arg **decoded)
{
    td_arg *arg = td_job_alloc(self->job, 1, sizeof *arg);
    if (!arg)
        return TD_OUT_OF_MEMORY;
    *decoded = arg;

    bool takes_list = param->type == TD_PARAM_TENSORS || param->type == TD_PARAM_INDICES;
    if (takes_list && (value->kind == TD_JSON_ARRAY || value->kind == TD_JSON_LIST))
        return decode_list(self, value, param, arg);

    /* For an optional parameter, null still means that it is omitted. */
    bool may_be_float = param->type == TD_PARAM_TENSOR || param->type == TD_PARAM_NUMBER;
    return decode_single(self, value, param->name, may_be_float,
                         self->wire.null_is_nan && !param->default_json, arg);
}

/* Names. */

/* Reads a list of names. A single name counts as a list of one, and null as an empty list. */
static td_status read_names(td_job *job, const td_json *value, const char *what, td_json *list)
{
    *list = (td_json){.kind = TD_JSON_LIST, .items = value, .count = td_json_given(value)};
    if (!td_json_given(value) || value->kind == TD_JSON_STRING)
        return TD_OK;
    if (value->kind != TD_JSON_ARRAY && value->kind != TD_JSON_LIST)
        return td_json_mismatch(job, value, what, "a name or a list of names");
    return td_json_list(job, value, what, list);
}

static td_status decode_targets(td_job *job, const td_op *op, const td_json *value,
                                const char *what, td_targets *targets)
{
    td_json list;
    TD_TRY(read_names(job, value, what, &list));
    size_t most = op ? 1 : TD_MAX_PARAMETERS;
    while (op && op->results && op->results[most])
        most++;
    if (list.count > most || (list.count == 0 && td_json_given(value)))
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "%s takes one name for each result, and %s gives %s%zu, but it has %zu",
                       what, op ? op->name : "a call", most > 1 ? "at most " : "", most,
                       list.count);
    const char **names = td_job_alloc(job, list.count, sizeof *names);
    if (!names)
        return TD_OUT_OF_MEMORY;
    targets->names = names;
    for (size_t i = 0; i < list.count; i++) {
        const td_json *name = &list.items[i];
        if (name->kind != TD_JSON_STRING && name->kind != TD_JSON_NULL)
            return td_json_mismatch(job, name, "each target", "a name or null");
        names[targets->count++] = name->kind == TD_JSON_STRING ? name->string : NULL;
    }
    return TD_OK;
}

/* A name given twice is returned once, since the results are keyed by name. */
td_status td_decode_returns(td_job *job, const td_json *value, td_program *program)
{
    td_json list;
    TD_TRY(read_names(job, value, "'return'", &list));
    const char **names = td_job_alloc(job, list.count, sizeof *names);
    if (!names)
        return TD_OUT_OF_MEMORY;
    program->returns = names;

    td_table seen = {0};
    td_status status = TD_OK;
    for (size_t i = 0; i < list.count && status == TD_OK; i++) {
        const td_json *name = &list.items[i];
        if (name->kind != TD_JSON_STRING) {
            status = td_json_mismatch(job, name, "each item of 'return'", "a name");
        } else if (!td_table_find(&seen, name->string)) {
            names[program->return_count] = name->string;
            status = td_table_add(&seen, (void *)&names[program->return_count++], &job->error);
        }
    }
    td_table_clear(&seen, NULL);
    return status;
}

td_status td_decode_conditions(td_job *job, const td_json *value, td_program *program)
{
    td_json map;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_json_map(job, value, "'if'", &map));
    td_condition *conditions = td_job_alloc(job, map.count, sizeof *conditions);
    if (!conditions)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < map.count; i++) {
        const td_json *version = &map.items[i];
        if (version->kind == TD_JSON_NULL)
            conditions[i] = (td_condition){.name = version->key, .negated = true};
        else if (version->kind == TD_JSON_STRING)
            conditions[i] = (td_condition){version->key, &version->string, .version_count = 1};
        else
            return td_json_mismatch(job, version, "each value of 'if'", "a version string or null");
    }
    program->conditions = conditions;
    program->condition_count = map.count;
    return TD_OK;
}

/* Calls of stored programs. */

td_status td_decode_call_inputs(td_step_decoder *self, const td_input *tensors, size_t tensor_count,
                                const td_json *value, td_call_site *site)
{
    td_json map = {.kind = TD_JSON_OBJECT, .items = NULL, .count = 0};
    if (td_json_given(value))
        TD_TRY(td_json_map(self->job, value, "'inputs'", &map));
    site->argument_count = tensor_count + map.count;
    const char **names = td_job_alloc(self->job, site->argument_count, sizeof *names);
    td_arg *args = td_job_alloc(self->job, site->argument_count, sizeof *args);
    if (!names || !args)
        return TD_OUT_OF_MEMORY;
    site->parameters = names;
    site->arguments = args;
    for (size_t i = 0; i < tensor_count; i++) {
        *names++ = tensors[i].name;
        *args++ = (td_arg){TD_ARG_LITERAL, .literal = &tensors[i].literal};
    }
    for (size_t i = 0; i < map.count; i++) {
        names[i] = map.items[i].key;
        TD_TRY(
            decode_single(self, &map.items[i], names[i], true, self->wire.null_is_nan, &args[i]));
    }
    return TD_OK;
}

/* `as` is an object, whose keys pick results and whose values name them. */
static td_status decode_picks(td_job *job, const td_json *value, td_call_site *site, td_step *step)
{
    td_json map;
    TD_TRY(td_json_map(job, value, "'as'", &map));
    if (step->out.count > 0)
        return td_fail(&job->error, TD_INVALID_PARAMETER, "with 'out', 'as' must be a list");
    map.kind = TD_JSON_LIST;
    TD_TRY(decode_targets(job, NULL, &map, "'as'", &step->as));
    const char **names = td_job_alloc(job, map.count, sizeof *names);
    if (!names)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < map.count; i++)
        names[i] = map.items[i].key;
    site->picks = (td_targets){names, step->as.count};
    return TD_OK;
}

static td_status read_name(td_job *job, const td_member *member, const char **name)
{
    if (!td_json_given(member->value) || member->value->kind != TD_JSON_STRING)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, member->name,
                             "a call needs '%s' to be a name", member->name);
    *name = member->value->string;
    return TD_OK;
}

static td_status decode_call(td_step_decoder *self, const td_json *value, td_step *step)
{
    enum { PROGRAM, SESSION, INPUTS, AS, OUT };
    td_member fields[] = {{"program"}, {"session"}, {"inputs"}, {"as"}, {"out"}, {"op"}};
    td_job *job = self->job;
    td_call_site *site = td_job_alloc(job, 1, sizeof *site);
    if (!(step->call = site))
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_json_bind(job, value, "a call", fields, TD_COUNT_OF(fields)));
    TD_TRY(read_name(job, &fields[PROGRAM], &site->program));
    if (td_json_given(fields[SESSION].value))
        TD_TRY(read_name(job, &fields[SESSION], &site->session));
    TD_TRY(td_attribute_error(job, "inputs",
                              td_decode_call_inputs(self, NULL, 0, fields[INPUTS].value, site)));
    TD_TRY(td_attribute_error(job, "out",
                              decode_targets(job, NULL, fields[OUT].value, "'out'", &step->out)));
    const td_json *as = fields[AS].value;
    return td_attribute_error(job, "as",
                              as && as->kind == TD_JSON_OBJECT
                                  ? decode_picks(job, as, site, step)
                                  : decode_targets(job, NULL, as, "'as'", &step->as));
}

/* Steps. */

td_status td_decode_arguments(td_step_decoder *self, const td_json *value, td_member *extra,
                              size_t extra_count, td_step *step)
{
    const td_op *op = step->op;
    size_t count = (size_t)td_op_param_count(op);
    if (self->field_room < count + 1 + extra_count) {
        self->field_room = 2 * (count + 1 + extra_count);
        self->fields = td_job_alloc(self->job, self->field_room, sizeof *self->fields);
    }
    td_member *fields = self->fields;
    step->args = td_job_alloc(self->job, count, sizeof(td_arg *));
    if (!fields || !step->args)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        fields[i] = (td_member){op->params[i].name, op->params[i].alias};
    fields[count] = (td_member){"out"};
    memcpy(&fields[count + 1], extra, extra_count * sizeof *extra);
    TD_TRY(td_json_bind(self->job, value, op->name, fields, count + 1 + extra_count));
    memcpy(extra, &fields[count + 1], extra_count * sizeof *extra);

    for (size_t i = 0; i < count; i++) {
        if (fields[i].value)
            TD_TRY(td_attribute_error(
                self->job, fields[i].name,
                decode_arg(self, fields[i].value, &op->params[i], &step->args[i])));
    }
    return td_attribute_error(
        self->job, "out", decode_targets(self->job, op, fields[count].value, "'out'", &step->out));
}

static td_status decode_step(td_step_decoder *self, const td_json *value, td_step *step)
{
    td_job *job = self->job;
    if (value->kind != TD_JSON_OBJECT)
        return td_json_mismatch(job, value, "a step", "an object");
    const td_json *name = td_json_member(value, "op");
    if (!name || name->kind != TD_JSON_STRING)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "op",
                             "a step needs 'op', the name of an op");
    if (strcmp(name->string, "call") == 0)
        return decode_call(self, value, step);
    TD_TRY(td_attribute_error(job, "op",
                              td_op_find(name->string, &step->op, &step->in_place, &job->error)));

    td_member extra[] = {{"as"}, {"expect"}, {"op"}};
    TD_TRY(td_decode_arguments(self, value, extra, TD_COUNT_OF(extra), step));
    if (td_json_given(extra[1].value)) {
        td_tensor_type *expected = td_job_alloc(job, 1, sizeof *expected);
        if (!(step->expected = expected))
            return TD_OUT_OF_MEMORY;
        TD_TRY(td_attribute_error(job, "expect",
                                  td_decode_type(job, extra[1].value, "'expect'", expected)));
    }
    return td_attribute_error(job, "as",
                              decode_targets(job, step->op, extra[0].value, "'as'", &step->as));
}

static td_status decode_steps(td_step_decoder *self, const td_json *value, td_program *program)
{
    td_job *job = self->job;
    td_json list;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_attribute_error(job, "steps", td_json_list(job, value, "'steps'", &list)));
    if (list.count > TD_MAX_STEPS)
        return td_fail_param(&job->error, TD_LIMIT_EXCEEDED, "steps",
                             "a program is limited to %d steps, but this one has %zu", TD_MAX_STEPS,
                             list.count);
    td_step *steps = td_job_alloc(job, list.count, sizeof *steps);
    if (!steps)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < list.count; i++) {
        td_status status = decode_step(self, &list.items[i], &steps[i]);
        if (status != TD_OK) {
            job->error.step = (int)i;
            return status;
        }
        program->call_count += steps[i].call != NULL;
    }
    program->steps = steps;
    program->step_count = list.count;
    return TD_OK;
}

/* Adds the JSON's inputs to those that came as a file's tensors. */
static td_status decode_inputs(td_step_decoder *self, const td_json *value, td_program *program)
{
    td_json map;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_json_map(self->job, value, "'inputs'", &map));
    td_input *inputs = td_job_alloc(self->job, program->input_count + map.count, sizeof *inputs);
    if (!inputs)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < program->input_count; i++)
        inputs[i] = program->inputs[i];
    program->inputs = inputs;

    for (size_t i = 0; i < map.count; i++) {
        td_input *input = &inputs[program->input_count++];
        input->name = map.items[i].key;
        TD_TRY(is_reference(&map.items[i])
                   ? decode_reference(self, &map.items[i], &input->reference)
                   : td_read_literal(self->job, &map.items[i], input->name, &self->wire,
                                     &input->literal));
    }
    return TD_OK;
}

td_status td_decode_members(td_step_decoder *self, const td_member *members, td_program *program)
{
    td_job *job = self->job;
    if (!members[TD_STEPS].value && !members[TD_RETURN].value)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "steps",
                             "a program needs 'steps', 'return' or both");
    TD_TRY(
        td_attribute_error(job, "inputs", decode_inputs(self, members[TD_INPUTS].value, program)));
    TD_TRY(decode_steps(self, members[TD_STEPS].value, program));
    TD_TRY(td_attribute_error(job, "return",
                              td_decode_returns(job, members[TD_RETURN].value, program)));
    TD_TRY(td_attribute_error(job, "if", td_decode_conditions(job, members[TD_IF].value, program)));
    program->references = self->references;
    return TD_OK;
}
