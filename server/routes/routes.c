#include "server/routes/routes.h"

#include "core/base/name.h"
#include "server/console/console.h"

#include <string.h>

#define SESSION "/v1/sessions/{session}"
#define TENSOR SESSION "/tensors/{tensor}"
#define PROGRAM SESSION "/programs/{program}"
#define INFERENCE SESSION "/v2"
#define MODEL INFERENCE "/models/{program}"
#define VERSIONED_MODEL MODEL "/versions/" TD_INFERENCE_VERSION

enum {
    PAGE_KEYS = TD_KEY(LIMIT) | TD_KEY(AFTER),
    REPLY_KEYS = TD_KEY(FORMAT) | TD_KEY(FLAT) | TD_KEY(INT64),
    CALL_KEYS = REPLY_KEYS | TD_KEY(NULL),
    RUN_KEYS = CALL_KEYS | TD_KEY(PROFILE),

    /* A descriptor is always JSON, but one URL should serve to put a tensor and to get it. */
    FILE_KEYS = TD_KEY(FORMAT) | TD_KEY(CAST),
    CSV_KEYS = TD_KEY(COLUMNS) | TD_KEY(HEADER) | TD_KEY(DELIMITER) | TD_KEY(DECIMAL) |
               TD_KEY(SKIP) | TD_KEY(BLANK) | TD_KEY(TOTAL),
    IMPORT_KEYS = FILE_KEYS | CSV_KEYS | TD_KEY(DTYPE),
    UPLOAD_KEYS = IMPORT_KEYS | TD_KEY(SHAPE) | TD_KEY(NULL),

    CALL = TD_ROUTE_HAS_BODY | TD_ROUTE_NEGOTIATES | TD_ROUTE_COMPUTES,
    DESCRIBE = TD_ROUTE_HAS_BODY | TD_ROUTE_COMPUTES,
    UPLOAD = TD_ROUTE_HAS_BODY | TD_ROUTE_WRITES,
    DELETION = TD_ROUTE_ON_RESERVE | TD_ROUTE_WRITES,
    INFER = TD_ROUTE_HAS_BODY | TD_ROUTE_COMPUTES | TD_ROUTE_WRITES,
};

/* The busiest routes come first, since they are searched in order. */
/* clang-format off */
static const td_route routes[] = {
    {TD_POST, SESSION "/ops/{op}", {"session_op", NULL, NULL, {200}},
     td_route_decode_op, td_route_compute, td_route_answer_outcome,
     CALL_KEYS, CALL | TD_ROUTE_WRITES, TD_BODY_CALL},
    {TD_POST, SESSION "/run", {"session_run", "Run a program, as one atomic change", "Outcome", {200}},
     td_route_decode_program, td_route_compute, td_route_answer_outcome,
     RUN_KEYS, CALL | TD_ROUTE_WRITES, TD_BODY_CALL},
    {TD_POST, PROGRAM, {"call_program", "Run a stored program", "Outcome", {200}},
     td_route_decode_call, td_route_compute, td_route_answer_outcome,
     RUN_KEYS, CALL | TD_ROUTE_WRITES, TD_BODY_ARGUMENTS},
    {TD_POST, "/v1/ops/{op}", {"op", NULL, NULL, {200}},
     td_route_decode_op, td_route_compute, td_route_answer_outcome,
     CALL_KEYS | TD_KEY(DEVICE), CALL, TD_BODY_CALL},
    {TD_POST, "/v1/run", {"run", "Run a program with no session", "Outcome", {200}},
     td_route_decode_program, td_route_compute, td_route_answer_outcome,
     RUN_KEYS | TD_KEY(DEVICE), CALL, TD_BODY_CALL},
    {TD_POST, SESSION "/describe",
     {"session_describe", "Find the dtypes and shapes of a program's results", "Types", {200}},
     td_route_decode_description, td_request_run, td_route_answer_types, 0, DESCRIBE, TD_BODY_CALL},
    {TD_POST, "/v1/describe", {"describe", "Describe a program with no session", "Types", {200}},
     td_route_decode_description, td_request_run, td_route_answer_types, 0, DESCRIBE, TD_BODY_CALL},

    {TD_GET, TENSOR, {"get_tensor", "Read a tensor, or a slice of it", "Tensor", {200}},
     .answer = td_route_read_tensor,
     REPLY_KEYS | TD_KEY(SLICE) | TD_KEY(CAST), TD_ROUTE_NEGOTIATES},
    {TD_PUT, TENSOR, {"put_tensor", "Replace a tensor, or create it", "Descriptor", {200, 201}},
     td_route_decode_put, td_route_write_tensor, td_route_answer_write,
     UPLOAD_KEYS, UPLOAD, TD_BODY_TENSOR},
    {TD_PATCH, TENSOR, {"patch_tensor", "Write into a slice of a tensor", "Descriptor", {200}},
     td_route_decode_patch, td_route_write_tensor, td_route_answer_write,
     UPLOAD_KEYS | TD_KEY(SLICE), UPLOAD, TD_BODY_TENSOR},
    {TD_DELETE, TENSOR, {"delete_tensor", "Delete a tensor", "Deleted", {204}},
     td_route_decode_delete, td_route_write_tensor, td_route_answer_nothing, 0, DELETION},
    {TD_GET, SESSION "/tensors",
     {"list_tensors", "List a session's tensors, or export them as one file", "Contents", {200}},
     .answer = td_route_list_or_export, FILE_KEYS | PAGE_KEYS, TD_ROUTE_NEGOTIATES},
    {TD_POST, SESSION "/tensors",
     {"import_tensors", "Store every tensor of a file", "Descriptors", {200}},
     td_route_decode_import, td_request_run, td_route_answer_import,
     IMPORT_KEYS, UPLOAD, TD_BODY_FILE},

    {TD_PUT, PROGRAM, {"put_program", "Store a program or an ONNX model", "Definition", {200, 201}},
     td_route_decode_definition, td_route_change_program, td_route_answer_definition,
     0, UPLOAD | TD_ROUTE_CONDITIONAL, TD_BODY_DEFINITION},
    {TD_GET, PROGRAM, {"get_program", "Describe a stored program", "Definition", {200}},
     .answer = td_route_describe_program, 0, TD_ROUTE_CONDITIONAL},
    {TD_DELETE, PROGRAM, {"delete_program", "Delete a stored program and its weights", "Deleted", {204}},
     td_route_decode_deletion, td_route_change_program, td_route_answer_nothing,
     0, DELETION | TD_ROUTE_CONDITIONAL},
    {TD_GET, SESSION "/programs", {"list_programs", "List a session's programs", "Definitions", {200}},
     .answer = td_route_list_programs, PAGE_KEYS},

    {TD_POST, MODEL "/infer", {"infer", "Run a stored program as a model", "Inference", {200}},
     td_route_decode_inference, td_request_run, td_route_answer_inference, 0, INFER, TD_BODY_INFERENCE},
    {TD_GET, MODEL, {"get_model", "Describe a stored program as a model", "Model", {200}},
     .answer = td_route_describe_model},
    {TD_GET, MODEL "/ready", {"get_model_readiness", "Ask whether a model exists", "Health", {200}},
     .answer = td_route_model_ready},
    {TD_POST, VERSIONED_MODEL "/infer", {0},
     td_route_decode_inference, td_request_run, td_route_answer_inference, 0, INFER, TD_BODY_INFERENCE},
    {TD_GET, VERSIONED_MODEL, .answer = td_route_describe_model},
    {TD_GET, VERSIONED_MODEL "/ready", .answer = td_route_model_ready},
    {TD_GET, INFERENCE, {"get_inference_server", "Describe the inference server", "InferenceServer", {200}},
     .answer = td_route_inference_server},
    {TD_GET, INFERENCE "/health/live", {"get_inference_health", "Ask whether the process answers", "Health", {200}},
     .answer = td_route_liveness},
    {TD_GET, INFERENCE "/health/ready", {"get_inference_readiness", "Ask whether the session can be used", "Health", {200}},
     .answer = td_route_inference_ready},

    {TD_GET, SESSION, {"get_session", "Describe a session", "Session", {200}},
     .answer = td_route_describe_session},
    {TD_PUT, SESSION, {"put_session", "Find a session, or create it", "Session", {200, 201}},
     td_route_decode_settings, td_route_put_session, td_route_answer_put_session,
     0, UPLOAD, TD_BODY_SETTINGS},
    {TD_DELETE, SESSION, {"delete_session", "Delete a session and its tensors", "Deleted", {204}},
     NULL, td_route_delete_session, td_route_answer_nothing, 0, DELETION},
    {TD_GET, "/v1/sessions", {"list_sessions", "List the sessions", "Sessions", {200}},
     .answer = td_route_list_sessions, PAGE_KEYS},
    {TD_POST, "/v1/sessions",
     {"create_session", "Create a session under a random name", "Session", {201}},
     td_route_decode_settings, td_route_put_session, td_route_answer_put_session,
     0, UPLOAD, TD_BODY_SETTINGS},

    {TD_GET, "/v1/ops", {"list_ops", "Describe every op", "Ops", {200}},
     .answer = td_route_list_ops},
    {TD_GET, "/v1/ops/{op}", {"get_op", "Describe an op", "Op", {200}},
     .answer = td_route_describe_op},
    {TD_GET, "/v1/info", {"get_info", "Describe the server and its limits", "Info", {200}},
     .answer = td_route_info, 0, TD_ROUTE_ON_RESERVE},
    {TD_GET, "/metrics", {"get_metrics", "Read the metrics", "Metrics", {200}},
     .answer = td_route_metrics, 0, TD_ROUTE_ON_RESERVE},
    {TD_GET, "/healthz", {"get_health", "Ask whether the process answers", "Health", {200}},
     .answer = td_route_liveness, 0, TD_ROUTE_OPEN},
    {TD_GET, "/readyz", {"get_readiness", "Ask whether it should be sent work", "Health", {200}},
     .answer = td_route_readiness, 0, TD_ROUTE_OPEN},

    {TD_GET, "/openapi.json", .answer = td_route_openapi, 0, TD_ROUTE_OPEN},
    {TD_GET, "/", .answer = td_route_console, 0, TD_ROUTE_OPEN},
    {TD_GET, "/console/{file}", .answer = td_route_console, 0, TD_ROUTE_OPEN},
    {TD_GET, "/console/lib/{file}", .answer = td_route_console, 0, TD_ROUTE_OPEN},

    /* Must be last. No path matches it; see td_preflight_route. */
    {TD_OPTIONS, "preflight", .answer = td_route_answer_nothing, 0, TD_ROUTE_OPEN},
};
/* clang-format on */

const td_route *td_preflight_route(void)
{
    return &routes[TD_COUNT_OF(routes) - 1];
}

size_t td_route_count(void)
{
    return TD_COUNT_OF(routes);
}

const td_route *td_route_at(size_t number)
{
    return number < TD_COUNT_OF(routes) ? &routes[number] : NULL;
}

/* Methods. */

static const char *const method_names[TD_OTHER_METHOD] = {
    [TD_GET] = "GET",     [TD_PUT] = "PUT",       [TD_POST] = "POST",
    [TD_PATCH] = "PATCH", [TD_DELETE] = "DELETE", [TD_OPTIONS] = "OPTIONS",
};

const char *td_method_name(td_method method)
{
    return method_names[method];
}

/* The HTTP layer leaves out the body of a reply to HEAD. */
static td_method parse_method(const char *name)
{
    td_method method = 0;
    while (method < TD_OTHER_METHOD && !td_same_text(name, method_names[method]))
        method++;
    return td_same_text(name, "HEAD") ? TD_GET : method;
}

td_method_list td_list_methods(unsigned methods)
{
    td_method_list list = {""};
    size_t used = 0;
    for (td_method method = 0; method < TD_OTHER_METHOD; method++) {
        if (methods & 1U << method)
            used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s%s",
                                     used ? ", " : "", method_names[method],
                                     method == TD_GET ? ", HEAD" : "");
    }
    return list;
}

/* Paths. They are matched before they are decoded, so that %2F is no separator. */

static const char *segment_end(const char *text)
{
    return strchrnul(text, '/');
}

static bool matches(const char *pattern, const char *path)
{
    while (*pattern && *path) {
        if (*pattern == '{' && *path != '/') {
            pattern = segment_end(pattern);
            path = segment_end(path);
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *pattern == *path;
}

bool td_is_inference_path(const char *raw_path)
{
    size_t length = strlen("/v1/sessions/");
    return strncmp(raw_path, SESSION, length) == 0 &&
           strncmp(segment_end(raw_path + length), "/v2", strlen("/v2")) == 0;
}

static const char *hint_for(const char *path)
{
    size_t length = strlen(path);
    if (length > 1 && path[length - 1] == '/')
        return "; none ends with a slash";
    if (strstr(path, "//"))
        return "; none has two slashes in a row";
    if (strstr(path, "/v1/") != path || strstr(path, "/v1/v1/") == path)
        return "; the API's paths start with /v1, once";
    return strstr(path, "/tensors/") ? "; a slash in a name is written %2F" : "";
}

static td_status refuse_path(const char *path, td_error *error)
{
    return td_fail(error, TD_ROUTE_NOT_FOUND, "there is no route '%.600s'%s", path, hint_for(path));
}

td_status td_route_find(const char *method, const char *raw_path, const td_route **route,
                        unsigned *allowed_methods, td_error *error)
{
    td_method wanted = parse_method(method);
    for (size_t i = 0; &routes[i] != td_preflight_route(); i++) {
        if (!matches(routes[i].pattern, raw_path))
            continue;
        *allowed_methods |= 1U << routes[i].method;
        if (routes[i].method == wanted) {
            *route = &routes[i];
            return TD_OK;
        }
    }
    if (*allowed_methods == 0)
        return refuse_path(raw_path, error);
    return td_fail(error, TD_METHOD_NOT_ALLOWED, "this route takes %s, but not %s",
                   td_list_methods(*allowed_methods).text, method);
}

static td_status read_name(td_request *request, const char *placeholder, const char *raw,
                           size_t length)
{
    const char *name = "";
    TD_TRY(td_uri_decode(&request->job, raw, length, &name));
    switch (placeholder[1]) {
    case 's':
        request->session = name;
        return td_check_name("session", name, strlen(name), &request->job.error);
    case 't':
        request->tensor = name;
        return td_check_name("tensor", name, strlen(name), &request->job.error);
    case 'p': request->program_name = name; return td_check_program_name(name, &request->job.error);
    default: request->op = name; return TD_OK;
    }
}

/* No file name needs escaping, so this open route neither decodes nor copies the path. */
static td_status find_file(td_request *request, const char *raw_path)
{
    for (request->file = td_console_files; request->file->path; request->file++) {
        if (strcmp(request->file->path, raw_path) == 0)
            return TD_OK;
    }
    return refuse_path(raw_path, &request->job.error);
}

td_status td_route_read_names(td_request *request, const char *raw_path)
{
    if (request->route->answer == td_route_console)
        return find_file(request, raw_path);
    const char *pattern = request->route->pattern;
    for (const char *brace; (brace = strchr(pattern, '{')); pattern = segment_end(brace)) {
        const char *raw = raw_path + (brace - pattern);
        raw_path = segment_end(raw);
        TD_TRY(read_name(request, brace, raw, (size_t)(raw_path - raw)));
    }
    return TD_OK;
}
