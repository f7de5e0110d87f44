/* The document's frame, and a path for each route. */
#include "server/openapi/openapi.h"

#include "server/openapi/parts.h"
#include "server/routes/routes.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Untouched pages of the buffer cost nothing. The tests would catch a truncated document. */
enum { BUFFER_BYTES = 2 << 20 };

void td_open_members(td_writer *writer, ...)
{
    va_list keys;
    va_start(keys, writer);
    for (const char *key; (key = va_arg(keys, const char *));)
        td_write_open(td_write_key(writer, key), '{');
    va_end(keys);
}

void td_close_members(td_writer *writer, int count)
{
    while (count-- > 0)
        td_write_close(writer, '}');
}

void td_write_target(td_writer *writer, const char *section, const char *name)
{
    char target[128];
    snprintf(target, sizeof target, "#/components/%s/%s", section, name);
    td_write_string(td_write_key(writer, "$ref"), target);
}

void td_write_reference(td_writer *writer, const char *section, const char *name)
{
    td_write_open(writer, '{');
    td_write_target(writer, section, name);
    td_write_close(writer, '}');
}

/* Operations. `form` is NULL on any route but an op's. */

static bool runs_an_op(const td_route *route)
{
    return route->decode == td_route_decode_op;
}

static bool is_about(const td_route *route, const char *subject)
{
    return strstr(route->pattern, subject);
}

static bool is_conditional(const td_route *route)
{
    return is_about(route, "{tensor}") || route->traits & TD_ROUTE_CONDITIONAL;
}

static void write_parameter_list(td_writer *writer, const td_route *route)
{
    td_write_open(td_write_key(writer, "parameters"), '[');
    if (is_about(route, "{session}"))
        td_write_reference(writer, "parameters", "session");
    if (is_about(route, "{op}") && !runs_an_op(route))
        td_write_reference(writer, "parameters", "op");
    if (is_about(route, "{tensor}"))
        td_write_reference(writer, "parameters", "tensor");
    if (is_about(route, "{program}"))
        td_write_reference(writer, "parameters", "program");
    if (is_conditional(route)) {
        td_write_reference(writer, "parameters", "If-Match");
        td_write_reference(writer, "parameters", "If-None-Match");
    }
    if (route->traits & TD_ROUTE_WRITES)
        td_write_reference(writer, "parameters", "Idempotency-Key");

    unsigned keys = route->traits & TD_ROUTE_OPEN ? 0 : route->keys | TD_KEY(TIMEOUT);
    for (td_query_key key = 0; key < TD_QUERY_KEY_COUNT; key++) {
        if (keys & 1U << key)
            td_write_reference(writer, "parameters", td_query_key_name(key));
    }
    td_write_close(writer, ']');
}

static void write_body(td_writer *writer, const td_route *route, const td_op_form *form)
{
    static const char *const bodies[] = {
        [TD_BODY_TENSOR] = "Tensor",       [TD_BODY_FILE] = "File",
        [TD_BODY_CALL] = "Program",        [TD_BODY_SETTINGS] = "Settings",
        [TD_BODY_ARGUMENTS] = "Arguments", [TD_BODY_DEFINITION] = "Definition",
        [TD_BODY_INFERENCE] = "Inference"};
    if (form)
        td_write_op_body(td_write_key(writer, "requestBody"), form);
    else if (route->decode == td_route_decode_description)
        td_write_reference(td_write_key(writer, "requestBody"), "requestBodies", "Description");
    else if (route->traits & TD_ROUTE_HAS_BODY)
        td_write_reference(td_write_key(writer, "requestBody"), "requestBodies",
                           bodies[route->role]);
}

static void write_replies(td_writer *writer, const td_route *route, const td_op_form *form)
{
    const td_route_manual *manual = &route->manual;
    td_open_members(writer, "responses", NULL);
    for (size_t i = 0; i < TD_COUNT_OF(manual->statuses) && manual->statuses[i]; i++) {
        char status[12];
        snprintf(status, sizeof status, "%d", manual->statuses[i]);
        if (form)
            td_write_op_reply(td_write_key(writer, status), form);
        else
            td_write_reference(td_write_key(writer, status), "responses", manual->reply);
    }
    if (route->method == TD_GET && is_conditional(route))
        td_write_reference(td_write_key(writer, "304"), "responses", "Unchanged");
    td_write_reference(td_write_key(writer, "4XX"), "responses", "Problem");
    td_write_reference(td_write_key(writer, "5XX"), "responses", "Problem");
    td_close_members(writer, 1);
}

/* Generators make a class or a module of each tag. */
static const char *tag_of(const td_route *route, const td_op_form *form)
{
    if (form)
        return form->in_session ? "session_ops" : "ops";
    if (is_about(route, "/v2"))
        return "inference";
    if (route->traits & TD_ROUTE_COMPUTES || is_about(route, "/programs"))
        return "programs";
    if (is_about(route, "/tensors"))
        return "tensors";
    return is_about(route, "/sessions") ? "sessions" : "server";
}

/* Generators drop a trailing underscore, which would give `add` and `add_` one name. */
static void write_id(td_writer *writer, const td_route *route, const td_op_form *form)
{
    char id[96];
    if (form)
        snprintf(id, sizeof id, "%s_%s%s", route->manual.id, form->name,
                 form->in_place ? "in_place" : "");
    td_write_string(td_write_key(writer, "operationId"), form ? id : route->manual.id);
}

static void write_operation(td_writer *writer, const td_route *route, const td_op_form *form)
{
    char method[8] = "";
    for (size_t i = 0; td_method_name(route->method)[i]; i++)
        method[i] = (char)tolower(td_method_name(route->method)[i]);
    const char *tag = tag_of(route, form);

    td_open_members(writer, method, NULL);
    write_id(writer, route, form);
    td_write_string(td_write_key(writer, "summary"),
                    form ? form->op->summary : route->manual.summary);
    td_write_strings(td_write_key(writer, "tags"), &tag, 1);
    if (route->traits & TD_ROUTE_OPEN)
        td_write_json(td_write_key(writer, "security"), "[]");
    write_parameter_list(writer, route);
    write_body(writer, route, form);
    write_replies(writer, route, form);
    td_close_members(writer, 1);
}

/* Paths. */

static void write_op_paths(td_writer *writer, const td_route *route)
{
    int stem = (int)(strlen(route->pattern) - strlen("{op}"));
    for (td_op_form form = {.in_session = is_about(route, "{session}")}; td_next_op_form(&form);) {
        char path[96];
        snprintf(path, sizeof path, "%.*s%s", stem, route->pattern, form.name);
        td_open_members(writer, path, NULL);
        write_operation(writer, route, &form);
        td_close_members(writer, 1);
    }
}

/* The index of the first documented route from `from` on with `pattern`, or the count of routes. */
static size_t next_at(const char *pattern, size_t from)
{
    for (const td_route *route; (route = td_route_at(from)); from++) {
        if (route->manual.id && !runs_an_op(route) && strcmp(route->pattern, pattern) == 0)
            break;
    }
    return from;
}

static void write_paths(td_writer *writer)
{
    for (size_t first = 0; first < td_route_count(); first++) {
        const char *pattern = td_route_at(first)->pattern;
        if (next_at(pattern, 0) != first)
            continue;
        td_open_members(writer, pattern, NULL);
        for (size_t i = first; i < td_route_count(); i = next_at(pattern, i + 1))
            write_operation(writer, td_route_at(i), NULL);
        td_close_members(writer, 1);
    }
    for (size_t i = 0; i < td_route_count(); i++) {
        if (runs_an_op(td_route_at(i)))
            write_op_paths(writer, td_route_at(i));
    }
}

/* The whole document. */

static void write_components(td_writer *writer)
{
    td_write_json(td_write_key(writer, "securitySchemes"),
                  TD_JSON({"token" : {"type" : "http", "scheme" : "bearer"}}));
    td_open_members(writer, "parameters", NULL);
    td_write_parameters(writer);
    td_close_members(writer, 1);

    td_open_members(writer, "requestBodies", NULL);
    td_write_request_bodies(writer);
    td_close_members(writer, 1);

    td_open_members(writer, "responses", NULL);
    td_write_responses(writer);
    td_write_op_responses(writer);
    td_close_members(writer, 1);

    td_open_members(writer, "schemas", NULL);
    td_write_schemas(writer);
    td_write_op_schemas(writer);
    td_close_members(writer, 1);
}

static td_segment document;

static void write_document(void)
{
    static char buffer[BUFFER_BYTES];
    td_writer writer = {.text = buffer, .capacity = sizeof buffer};
    td_write_open(&writer, '{');
    td_write_string(td_write_key(&writer, "openapi"), "3.1.0");

    td_open_members(&writer, "info", NULL);
    td_write_string(td_write_key(&writer, "title"), "tensord");
    td_write_string(td_write_key(&writer, "version"), TD_RELEASE);
    td_write_string(td_write_key(&writer, "description"),
                    "Named tensors in sessions, and PyTorch's ops on them.");
    td_close_members(&writer, 1);

    /* Whether a token is needed depends on how the server was started. */
    td_write_json(td_write_key(&writer, "security"), TD_JSON([ {"token" : []}, {} ]));

    td_open_members(&writer, "paths", NULL);
    write_paths(&writer);
    td_close_members(&writer, 1);

    td_open_members(&writer, "components", NULL);
    write_components(&writer);
    td_close_members(&writer, 2);
    document = (td_segment){buffer, writer.length};
}

const td_segment *td_openapi_document(void)
{
    static pthread_once_t written = PTHREAD_ONCE_INIT;
    pthread_once(&written, write_document);
    return &document;
}
