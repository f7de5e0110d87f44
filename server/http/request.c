#include "server/http/request.h"

#include "core/backend/cpu/cpu.h"
#include "core/backend/scalar/scalar.h"
#include "core/base/checked.h"
#include "core/base/name.h"
#include "core/run/link.h"
#include "proto/api/problem.h"
#include "server/auth/access.h"
#include "server/config/limits.h"
#include "server/config/quantity.h"
#include "server/http/fingerprint.h"
#include "server/observability/request_log.h"
#include "server/routes/routes.h"

#include <string.h>

static const td_answer unanswered = {.http_status = 200};

void td_request_init(td_request *request, td_service *service)
{
    request->service = service;
    request->began_ns = td_now_ns();
    request->answer = unanswered;
    td_job_init(&request->job, "", service->reserve);
    request->job.nonblocking = true;
    request->job.pool = td_cpu_pool(service->devices.all[0]);
}

void td_request_finish(td_request *request)
{
    td_log_request(request);
    td_job_finish(&request->job);
    if (request->in_flight)
        td_service_leave(request->service, request->caller.tenant);
}

const char *td_request_id(td_request *request)
{
    const char *given = request->headers.values[TD_HEADER_REQUEST_ID];
    if (given && *given && strlen(given) <= TD_MAX_REQUEST_ID_BYTES && td_is_visible_ascii(given))
        return given;
    if (!*request->made_id) {
        td_service *service = request->service;
        uint64_t bits = td_random_u64(service->ids_made++, service->secret);
        for (size_t i = 0; i < sizeof request->made_id - 1; i++, bits >>= 4)
            request->made_id[i] = "0123456789abcdef"[bits & 15];
    }
    return request->made_id;
}

static bool has_trait(const td_request *request, td_route_trait trait)
{
    return request->route && request->route->traits & trait;
}

td_status td_request_check_may_write(td_request *request)
{
    if (request->caller.may_write)
        return TD_OK;
    return td_fail(&request->job.error, TD_FORBIDDEN,
                   "this token may read and compute, but not write");
}

static td_status admit(td_request *request)
{
    td_service *service = request->service;
    td_job *job = &request->job;
    td_caller caller = {0};
    if (request->is_surplus)
        return td_fail(&job->error, TD_OVERLOADED,
                       "--max-connections, which is %d, are open already",
                       service->max_connections);
    TD_TRY(td_access_check(service->settings, service->tenants, &request->headers, &caller,
                           &job->error));
    request->caller = caller;
    TD_TRY(td_service_enter(service, caller.tenant, &job->error));
    request->in_flight = true;
    job->tenant = caller.tenant->name;
    job->cpu_share = caller.tenant->cpu_share;
    job->tenant_budget = caller.tenant->budget;
    job->disk_quota = caller.tenant->disk_quota;
    job->key_quota = caller.tenant->key_quota;
    job->budget =
        has_trait(request, TD_ROUTE_ON_RESERVE) ? caller.tenant->reserve : caller.tenant->budget;
    if (has_trait(request, TD_ROUTE_WRITES) && !has_trait(request, TD_ROUTE_COMPUTES))
        return td_request_check_may_write(request);
    return TD_OK;
}

/* Checks access before anything but syntax, so that an unauthorized client learns nothing. */
td_status td_request_route(td_request *request, const char *method, const char *target)
{
    if (td_origin_is_listed(request->service->settings, &request->headers))
        request->listed_origin = request->headers.values[TD_HEADER_ORIGIN];
    bool is_options = td_same_text(method, "OPTIONS");
    const char *raw_path = NULL;
    TD_TRY(td_target_read(target, is_options, &request->headers, &raw_path, &request->job.error));
    if (is_options && (request->listed_origin || !strcmp(raw_path, "*"))) {
        request->route = td_preflight_route();
        return TD_OK;
    }
    request->is_head = td_same_text(method, "HEAD");
    request->is_inference = td_is_inference_path(raw_path);
    td_status found = td_route_find(method, raw_path, &request->route, &request->allowed_methods,
                                    &request->job.error);
    if (!has_trait(request, TD_ROUTE_OPEN))
        TD_TRY(admit(request));
    TD_TRY(found);
    return td_route_read_names(request, raw_path);
}

td_status td_request_add_query(td_request *request, const char *raw_key, const char *raw_value)
{
    if (has_trait(request, TD_ROUTE_OPEN)) /* allocate nothing for an unauthenticated client */
        return TD_OK;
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
    bool negotiates = has_trait(request, TD_ROUTE_NEGOTIATES);
    td_wire_text text = td_query_wire_text(
        &request->query, negotiates ? request->headers.values[TD_HEADER_ACCEPT] : NULL);
    return td_wire_parse(&text, &request->wire, &request->job.error);
}

static td_status read_conditions(td_request *request)
{
    if (request->tensor)
        return td_conditions_parse(&request->job, &request->headers, request->tensor,
                                   &request->conditions);
    if (request->program_name && has_trait(request, TD_ROUTE_CONDITIONAL)) {
        const char *key = td_program_key(&request->job, request->program_name);
        return key ? td_conditions_parse(&request->job, &request->headers, key,
                                         &request->conditions)
                   : TD_OUT_OF_MEMORY;
    }
    if (request->route->method == TD_GET)
        return TD_OK;
    return td_conditions_refuse(&request->headers, &request->job.error);
}

td_status td_request_check_head(td_request *request)
{
    TD_TRY(read_timeout(request));
    TD_TRY(read_wire(request));
    TD_TRY(read_conditions(request));
    if (has_trait(request, TD_ROUTE_HAS_BODY))
        TD_TRY(td_headers_check_body(&request->headers, &request->job.error));
    if (has_trait(request, TD_ROUTE_WRITES) && request->headers.values[TD_HEADER_IDEMPOTENCY_KEY])
        TD_TRY(td_fingerprint_begin(request));
    return TD_OK;
}

static void start_clock(td_request *request)
{
    if (request->job.deadline_ns == TD_NO_DEADLINE)
        request->job.deadline_ns = td_now_ns() + request->timeout_ns;
}

/* Whether the write that failed with `status` may already have been applied, here or elsewhere. */
static bool may_hide_a_repeat(const td_request *request, td_status status)
{
    bool is_keyed =
        has_trait(request, TD_ROUTE_WRITES) && request->headers.values[TD_HEADER_IDEMPOTENCY_KEY] &&
        (request->phase == TD_REQUEST_RECEIVING || !has_trait(request, TD_ROUTE_COMPUTES) ||
         td_program_writes(&request->program) ||
         (request->program.call_count > 0 && request->caller.may_write));
    if (!is_keyed || request->key_is_checked || status == TD_OK || status == TD_WOULD_BLOCK)
        return false;
    return status == TD_SESSION_NOT_FOUND || status == TD_DEVICE_NOT_FOUND ||
           td_problem_type_of(status)->http_status >= 500;
}

/* Defers such a failure until the whole request has been read, and its key looked up. */
static td_status put_off(td_request *request, td_status status)
{
    if (!request->fingerprint || !may_hide_a_repeat(request, status))
        return status;
    request->stopped_by = status;
    request->body = NULL;
    return TD_OK;
}

td_status td_request_final_status(td_request *request, td_status status)
{
    if (!may_hide_a_repeat(request, status) || td_problem_type_of(status)->http_status < 500)
        return status;
    td_error cause = request->job.error;
    return td_fail(&request->job.error, TD_OUTCOME_UNKNOWN,
                   "%.500s, so it cannot be checked whether an earlier request with this "
                   "idempotency key was applied",
                   cause.detail);
}

/* Checks that the session exists before a large body is read into memory. */
static td_status check_destination(td_request *request)
{
    bool small = request->body_length >= 0 && request->body_length <= TD_SMALL_BODY_BYTES;
    if (small || !request->session || request->route->role == TD_BODY_SETTINGS)
        return TD_OK;
    start_clock(request);
    td_status status = td_job_check(&request->job);
    if (status == TD_OK)
        status = td_store_describe_session(request->service->store, &request->job, request->session,
                                           &request->session_info);
    if (status != TD_WOULD_BLOCK)
        request->job.deadline_ns = TD_NO_DEADLINE;
    return put_off(request, status);
}

td_status td_request_expect_body(td_request *request)
{
    if (!has_trait(request, TD_ROUTE_HAS_BODY))
        return TD_OK;
    TD_TRY(check_destination(request));
    if (request->stopped_by != TD_OK)
        return TD_OK;
    bool may_spill = request->session_info.is_on_disk && request->caller.may_write;
    td_body_plan plan = {
        .role = request->route->role,
        .wire = &request->wire,
        .content_type = request->headers.values[TD_HEADER_CONTENT_TYPE],
        .length = request->body_length,
        .max_bytes = request->service->settings->max_request,
        .store = may_spill ? request->service->store : NULL,
        .is_gzip = td_headers_say_gzip(&request->headers),
    };
    return put_off(request, td_body_begin(&request->job, &plan, &request->body));
}

td_status td_request_feed(td_request *request, const void *bytes, size_t size)
{
    if (request->fingerprint)
        td_fingerprint_feed(request->fingerprint, bytes, size);
    return request->body ? put_off(request, td_body_feed(request->body, bytes, size)) : TD_OK;
}

bool td_request_must_flush(const td_request *request)
{
    return request->body && td_body_must_flush(request->body);
}

td_status td_request_flush(td_request *request)
{
    start_clock(request);
    td_status status = td_body_flush(request->body);
    request->job.deadline_ns = TD_NO_DEADLINE;
    return put_off(request, status);
}

td_status td_request_refill(td_request *request)
{
    start_clock(request);
    td_job *job = &request->job;
    td_status status = td_window_fill(request->answer.reply.window);
    if (status == TD_OUT_OF_MEMORY) { /* a reply that has begun must not fail for others' demands */
        td_budget *budget = job->budget;
        job->budget = request->caller.tenant->reserve;
        status = td_window_fill(request->answer.reply.window);
        job->budget = budget;
    }
    if (status != TD_OK && status != TD_CANCELLED)
        td_log(TD_ERROR, "the reply to request %s was cut short: %s", td_request_id(request),
               job->error.detail);
    return status;
}

/* Writing. */

/* Renders the reply to store with the key. Like the reply that is sent, it may use the reserve. */
static void render(void *context, const void **reply, size_t *size)
{
    td_request *request = context;
    td_job *job = &request->job;
    job->spare_budget = request->caller.tenant->reserve;
    td_segment packed = request->route->answer(request) == TD_OK
                            ? td_answer_pack(job, &request->answer)
                            : (td_segment){0};
    job->spare_budget = NULL;
    request->answer = unanswered;
    *reply = packed.data;
    *size = packed.size;
}

static td_status prepare_idempotency(td_request *request)
{
    const char *key = request->headers.values[TD_HEADER_IDEMPOTENCY_KEY];
    request->idempotency = (td_idempotency){.key = key, .render = render, .context = request};
    td_fingerprint_read(request->fingerprint, request->idempotency.fingerprint);
    td_error cause;
    if (td_check_name("key", key, strlen(key), &cause) == TD_OK)
        return TD_OK;
    return td_fail(&request->job.error, cause.code, "Idempotency-Key is checked as a name: %s",
                   cause.detail);
}

/* After a commit, the reply must not be cancelled or denied memory. A repeat commits nothing. */
static td_status note_write(td_request *request, td_status status)
{
    request->key_is_checked = status != TD_WOULD_BLOCK;
    TD_TRY(status);
    if (!request->idempotency.earlier_reply)
        request->phase = TD_REQUEST_COMMITTED;
    request->job.nonblocking = false;
    request->job.spare_budget = request->caller.tenant->reserve;
    td_job_set_irrevocable(&request->job, true);
    return TD_OK;
}

td_status td_request_write(td_request *request, td_status (*write)(td_request *, td_idempotency *))
{
    if (request->fingerprint)
        TD_TRY(prepare_idempotency(request));
    return note_write(request, write(request, request->fingerprint ? &request->idempotency : NULL));
}

/* Serving. */

static td_status recall(td_request *request, td_idempotency *idempotency)
{
    td_job *job = &request->job;
    if (job->nonblocking) /* not td_fail: the job's error must be kept */
        return TD_WOULD_BLOCK;
    return td_store_check_repeat(request->service->store, job, idempotency, request->stopped_by);
}

static td_status act(td_request *request)
{
    const td_route *route = request->route;
    if (request->phase == TD_REQUEST_WRITTEN)
        return note_write(request, request->write_status);
    if (!request->job.nonblocking)
        TD_TRY(td_job_check(&request->job));
    if (route->decode && request->phase == TD_REQUEST_RECEIVING)
        TD_TRY(route->decode(request));
    request->phase = TD_REQUEST_DECODED;
    return route->act ? route->act(request) : TD_OK;
}

/* The first window is filled now, while an error can still be reported. */
static td_status answer(td_request *request)
{
    TD_TRY(request->route->answer(request));
    bool has_body = !request->is_head && request->answer.http_status != 304;
    if (!has_body || request->job.nonblocking || !td_reply_is_waiting(&request->answer.reply))
        return TD_OK;
    return request->phase == TD_REQUEST_COMMITTED ? td_request_refill(request)
                                                  : td_window_fill(request->answer.reply.window);
}

td_status td_request_serve(td_request *request)
{
    const td_idempotency *idempotency = &request->idempotency;
    start_clock(request);
    if (request->stopped_by == TD_OK)
        TD_TRY(put_off(request, act(request)));
    if (request->stopped_by != TD_OK)
        TD_TRY(td_request_write(request, recall));
    if (!idempotency->earlier_reply)
        return answer(request);
    return td_answer_unpack(&request->job,
                            (td_segment){idempotency->earlier_reply, idempotency->earlier_size},
                            &request->answer);
}

static td_status run_on_session(td_request *request, td_idempotency *idempotency)
{
    td_run *run = &request->run;
    run->job = &request->job;
    run->program = &request->program;
    run->idempotency = idempotency;
    run->outcome = &request->outcome;
    td_status status = td_store_run(request->service->store, request->session, run);
    if (status == TD_WOULD_BLOCK && !run->on_ready && td_can_submit(&request->program))
        request->phase = TD_REQUEST_SUBMITTABLE;
    return status;
}

/*
 * Only the store knows whether a stored program writes, so a call is first tried as a read, which
 * needs no key. One that fails may be the repeat of a write, by a program that has changed since.
 */
static td_status run_as_read(td_request *request)
{
    request->run.must_not_write = true;
    td_status status = run_on_session(request, NULL);
    request->run.must_not_write = false;
    bool may_be_write = status == TD_FORBIDDEN ||
                        (request->fingerprint && status != TD_OK && status != TD_WOULD_BLOCK);
    return may_be_write && request->program.call_count > 0 && request->caller.may_write
               ? td_request_write(request, run_on_session)
               : status;
}

td_status td_request_run(td_request *request)
{
    if (!request->tensor && !request->is_head) /* a read of one tensor may become a 304 */
        request->program.most_returned_bytes = request->service->settings->max_reply;
    if (!request->session)
        return td_store_run_alone(request->service->store, &request->job,
                                  request->query.values[TD_QUERY_DEVICE], &request->program,
                                  &request->outcome);
    return td_program_writes(&request->program) ? td_request_write(request, run_on_session)
                                                : run_as_read(request);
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
    return request->job.nonblocking && limit > TD_DEFAULT_PAGE ? TD_WOULD_BLOCK : TD_OK;
}
