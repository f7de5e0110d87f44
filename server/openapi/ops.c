/* The OpenAPI request and response of each op, generated from its row of the op table. */
#include "server/openapi/parts.h"

#include "proto/formats/wire.h"

#include <stdio.h>
#include <string.h>

/* Forms. An op's plain form comes before its in-place form. */

static bool exists(const td_op_form *form)
{
    if (!form->in_session)
        return !form->in_place && !td_op_needs_session(form->op);
    return form->in_place ? form->op->traits & TD_IN_PLACE : !(form->op->traits & TD_ONLY_IN_PLACE);
}

bool td_next_op_form(td_op_form *form)
{
    do {
        form->in_place = form->op && !form->in_place;
        if (!form->in_place)
            form->op = td_op_at(form->op ? td_op_number(form->op) + 1 : 0);
    } while (form->op && !exists(form));
    if (!form->op)
        return false;
    bool adds_underscore = form->in_place && !(form->op->traits & TD_ONLY_IN_PLACE);
    snprintf(form->name, sizeof form->name, "%s%s", form->op->name, adds_underscore ? "_" : "");
    return true;
}

static bool changes_input(const td_op_form *form)
{
    return form->in_place || td_op_needs_session(form->op);
}

typedef struct component_name {
    char text[80];
} component_name;

/* Such as "session_topk_request". */
static component_name name_of(const td_op_form *form, const char *kind)
{
    component_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s_%s", form->in_session ? "session_" : "",
             form->name, form->in_place ? "in_place" : "", kind);
    return name;
}

/* Requests. */

static const char *schema_of(const td_param *param)
{
    static const char *const schemas[] = {
        [TD_PARAM_TENSOR] = "Operand",  [TD_PARAM_TENSORS] = "Operands",
        [TD_PARAM_INDICES] = "Indices", [TD_PARAM_NUMBER] = "Number",
        [TD_PARAM_INT] = "Integer",     [TD_PARAM_INTS] = "Integers",
        [TD_PARAM_BOOL] = "Boolean",    [TD_PARAM_DTYPE] = "Dtype",
        [TD_PARAM_TEXT] = "Text",
    };
    if (param->choices)
        return "Padding";
    return param->type == TD_PARAM_INTS && param->default_json ? "Dims" : schemas[param->type];
}

/* A generated client sends every `default`, and would turn an alpha of 1 into a float. */
static void write_default(td_writer *writer, const td_param *param)
{
    if (!param->default_json || strcmp(param->default_json, "null") == 0)
        return;
    char sentence[64];
    snprintf(sentence, sizeof sentence, "By default, %s.", param->default_json);
    if (param->type == TD_PARAM_NUMBER || param->type == TD_PARAM_INTS)
        td_write_string(td_write_key(writer, "description"), sentence);
    else
        td_write_json(td_write_key(writer, "default"), param->default_json);
}

static void write_param(td_writer *writer, const td_param *param, bool must_be_stored)
{
    td_open_members(writer, param->name, NULL);
    if (param->type == TD_PARAM_CHOICE) {
        td_write_string(td_write_key(writer, "type"), "string");
        td_write_strings(td_write_key(writer, "enum"), param->choices, SIZE_MAX);
    } else {
        td_write_target(writer, "schemas", must_be_stored ? "Name" : schema_of(param));
    }
    write_default(writer, param);
    td_close_members(writer, 1);
}

static void write_request_schema(td_writer *writer, const td_op_form *form)
{
    const td_op *op = form->op;
    td_open_members(writer, name_of(form, "request").text, NULL);
    td_write_string(td_write_key(writer, "type"), "object");
    td_write_bool(td_write_key(writer, "additionalProperties"), false);

    td_write_open(td_write_key(writer, "required"), '[');
    for (int i = 0; i < td_op_param_count(op); i++) {
        if (!op->params[i].default_json)
            td_write_string(writer, op->params[i].name);
    }
    td_write_close(writer, ']');

    td_open_members(writer, "properties", NULL);
    for (int i = 0; i < td_op_param_count(op); i++)
        write_param(writer, &op->params[i], i == 0 && changes_input(form));
    if (form->in_session && !changes_input(form))
        td_write_reference(td_write_key(writer, "out"), "schemas",
                           op->results ? "Targets" : "Name");
    if (form->in_session)
        td_write_reference(td_write_key(writer, "if"), "schemas", "Conditions");
    td_close_members(writer, 2);
}

/* For an in-place form, replaces the example's first member, `input`, with a stored name. */
static void write_example(td_writer *writer, const td_op_form *form)
{
    const char *rest = form->op->example;
    if (!form->in_place) {
        td_write_json(writer, rest);
        return;
    }
    int depth = 0;
    for (rest = strchr(rest, ':'); depth > 0 || !strchr(",}", *rest); rest++)
        depth += (*rest == '[') - (*rest == ']');
    td_write_json(writer, "{\"input\": \"table\"");
    td_write_bytes(writer, rest, strlen(rest));
}

void td_write_op_body(td_writer *writer, const td_op_form *form)
{
    td_write_open(writer, '{');
    td_write_bool(td_write_key(writer, "required"), true);
    td_open_members(writer, "content", td_format_media_type(TD_FORMAT_JSON), NULL);
    td_write_reference(td_write_key(writer, "schema"), "schemas", name_of(form, "request").text);
    write_example(td_write_key(writer, "example"), form);
    td_close_members(writer, 3);
}

/* Replies. Only an op with several results needs a response of its own. */

void td_write_op_reply(td_writer *writer, const td_op_form *form)
{
    component_name own = name_of(form, "results");
    const char *shared = form->in_session ? "SessionResult" : "Result";
    td_write_reference(writer, "responses", form->op->results ? own.text : shared);
}

static void write_results_schema(td_writer *writer, const td_op_form *form)
{
    const char *const *labels = form->op->results;
    td_open_members(writer, name_of(form, "results").text, NULL);
    td_write_string(td_write_key(writer, "type"), "object");
    td_write_bool(td_write_key(writer, "additionalProperties"), false);
    if (!form->in_session) /* in a session, `out` may drop some results */
        td_write_strings(td_write_key(writer, "required"), labels, SIZE_MAX);
    td_open_members(writer, "properties", NULL);
    for (int i = 0; labels[i]; i++)
        td_write_reference(td_write_key(writer, labels[i]), "schemas",
                           form->in_session ? "SessionResult" : "Tensor");
    td_close_members(writer, 2);
}

static void write_results_response(td_writer *writer, const td_op_form *form)
{
    component_name name = name_of(form, "results");
    td_open_members(writer, name.text, NULL);
    td_write_string(td_write_key(writer, "description"), "The op's results.");
    td_open_members(writer, "content", td_format_media_type(TD_FORMAT_JSON), NULL);
    if (form->op->traits & TD_SEVERAL_WITH_DIM) {
        td_open_members(writer, "schema", NULL);
        td_write_open(td_write_key(writer, "anyOf"), '[');
        td_write_reference(writer, "schemas", "Tensor");
        if (form->in_session)
            td_write_reference(writer, "schemas", "Descriptor");
        td_write_reference(writer, "schemas", name.text);
        td_write_close(writer, ']');
        td_close_members(writer, 1);
    } else {
        td_write_reference(td_write_key(writer, "schema"), "schemas", name.text);
    }
    td_close_members(writer, 1);
    td_write_binary_content(writer, ~0U);
    td_close_members(writer, 2);
}

void td_write_op_responses(td_writer *writer)
{
    for (int in_session = 0; in_session <= 1; in_session++) {
        for (td_op_form form = {.in_session = in_session}; td_next_op_form(&form);) {
            if (form.op->results)
                write_results_response(writer, &form);
        }
    }
}

void td_write_op_schemas(td_writer *writer)
{
    for (int in_session = 0; in_session <= 1; in_session++) {
        for (td_op_form form = {.in_session = in_session}; td_next_op_form(&form);) {
            write_request_schema(writer, &form);
            if (form.op->results)
                write_results_schema(writer, &form);
        }
    }
}
