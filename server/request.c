#include "server/request.h"

#include "core/base/checked.h"
#include "server/access.h"
#include "server/limits.h"
#include "server/quantity.h"
#include "server/routes/routes.h"

#include <string.h>

enum { SMALL_BODY_BYTES = 16 << 10 };

void td_request_init(td_request *request, td_service *service)
{
    request->service = service;
    request->answer.http_status = 200;
    td_job_init(&request->job, service->tenant, service->budget);
    request->job.hurried = true;
}

void td_request_finish(td_request *request)
{
    td_job_finish(&request->job);
    if (request->in_flight)
        td_service_leave(request->service);
}

static bool has_trait(const td_request *request, td_route_trait trait)
{
    return request->route && request->route->traits & trait;
}

/* Access comes before any other error, so that a stranger learns nothing. */
td_status td_request_route(td_request *request, const char *method, const char *raw_path)
{
    td_service *service = request->service;
    td_error *error = &request->job.error;
    request->is_head = !strcmp(method, "HEAD");
    td_status found =
        td_route_find(method, raw_path, &request->route, &request->allowed_methods, error);
    if (!has_trait(request, TD_ROUTE_OPEN)) {
        TD_TRY(td_access_check(service->settings, &request->headers, error));
        TD_TRY(td_service_enter(service, error));
        request->in_flight = true;
    }
    TD_TRY(found);

    if (has_trait(request, TD_ROUTE_ON_RESERVE))
        request->job.budget = service->reserve;
    return td_route_read_names(request, raw_path);
}

td_status td_request_add_query(td_request *request, const char *raw_key, const char *raw_value)
{
    return td_query_add(&request->query, &request->job, request->route->keys | TD_KEY(TIMEOUT),
                        raw_key, raw_value);
}

static td_status read_timeout(td_request *request)
{
    const char *text = request->query.values[TD_QUERY_TIMEOUT];
    int64_t asked_ns = INT64_MAX;
    if (text && !td_parse_duration(text, &asked_ns))
        return td_fail_param(&request->job.error, TD_INVALID_PARAMETER, "timeout",
                             "?timeout= must be a positive number of seconds, not '%s'", text);
    request->timeout_ns = td_min(asked_ns, request->service->settings->timeout_ns);
    return TD_OK;
}

static td_status read_wire(td_request *request)
{
    const char *const *query = request->query.values;
    bool negotiates = has_trait(request, TD_ROUTE_NEGOTIATES);
    td_wire_text text = {
        .accept = negotiates ? request->headers.values[TD_HEADER_ACCEPT] : NULL,
        .format = query[TD_QUERY_FORMAT],
        .dtype = query[TD_QUERY_DTYPE],
        .shape = query[TD_QUERY_SHAPE],
        .cast = query[TD_QUERY_CAST],
        .null = query[TD_QUERY_NULL],
        .flat = query[TD_QUERY_FLAT],
        .int64 = query[TD_QUERY_INT64],
    };
    return td_wire_parse(&text, &request->wire, &request->job.error);
}

static td_status read_conditions(td_request *request)
{
    if (request->tensor)
        return td_conditions_parse(&request->job, &request->headers, request->tensor,
                                   &request->conditions);
    if (request->route->method == TD_GET)
        return TD_OK;
    return td_conditions_refuse(&request->headers, &request->job.error);
}

/* Spares a large body the trip to a session that is not there. One that is busy is there. */
static td_status check_destination(td_request *request)
{
    bool small = request->body_length >= 0 && request->body_length <= SMALL_BODY_BYTES;
    if (small || !request->session || request->route->role == TD_BODY_SETTINGS)
        return TD_OK;
    td_session_info info;
    td_status status =
        td_store_describe_session(request->service->store, &request->job, request->session, &info);
    return status == TD_NEEDS_WORKER ? TD_OK : status;
}

td_status td_request_expect_body(td_request *request)
{
    TD_TRY(read_timeout(request));
    TD_TRY(read_wire(request));
    TD_TRY(read_conditions(request));
    if (!has_trait(request, TD_ROUTE_HAS_BODY))
        return TD_OK;

    TD_TRY(td_headers_check_plain_body(&request->headers, &request->job.error));
    TD_TRY(check_destination(request));
    td_body_plan plan = {
        .role = request->route->role,
        .wire = &request->wire,
        .content_type = request->headers.values[TD_HEADER_CONTENT_TYPE],
        .length = request->body_length,
        .max_bytes = request->service->settings->max_request,
    };
    return td_body_begin(&request->job, &plan, &request->body);
}

td_status td_request_feed(td_request *request, const void *bytes, size_t size)
{
    return request->body ? td_body_feed(request->body, bytes, size) : TD_OK;
}

void td_request_start_clock(td_request *request)
{
    request->job.deadline_ns = td_now_ns() + request->timeout_ns;
}

td_status td_request_serve(td_request *request)
{
    const td_route *route = request->route;
    if (!request->job.hurried)
        TD_TRY(td_job_check(&request->job));
    if (route->decode && !request->decoded)
        TD_TRY(route->decode(request));
    request->decoded = true;
    return route->serve(request);
}

void td_request_mark_committed(td_request *request)
{
    request->committed = true;
    request->job.hurried = false;
    request->job.budget = request->service->reserve;
    td_job_make_irrevocable(&request->job);
}

td_status td_request_run(td_request *request)
{
    td_store *store = request->service->store;
    td_job *job = &request->job;
    if (!request->session)
        return td_store_run_alone(store, job, request->query.values[TD_QUERY_DEVICE],
                                  &request->program, &request->outcome);

    TD_TRY(td_store_run(store, job, request->session, &request->program, NULL, &request->outcome));
    if (td_program_writes(&request->program))
        td_request_mark_committed(request);
    return TD_OK;
}

td_status td_request_page(td_request *request, td_page *page)
{
    const char *text = request->query.values[TD_QUERY_LIMIT];
    int64_t limit = TD_DEFAULT_PAGE;
    if (text && (!td_parse_count(text, &limit) || limit < 1 || limit > TD_MAX_PAGE))
        return td_fail_param(&request->job.error, TD_INVALID_PARAMETER, "limit",
                             "?limit= must be a whole number from 1 to %d, not '%s'", TD_MAX_PAGE,
                             text);
    *page = (td_page){.after = request->query.values[TD_QUERY_AFTER], .limit = (size_t)limit};
    return request->job.hurried && limit > TD_DEFAULT_PAGE ? TD_NEEDS_WORKER : TD_OK;
}
