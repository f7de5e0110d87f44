#include "server/observability/request_log.h"

#include "core/base/name.h"
#include "proto/api/problem.h"
#include "server/config/quantity.h"
#include "server/routes/routes.h"

#include <string.h>

enum { NO_REPLY = 499, MOST_WARNINGS_A_SECOND = 20 };

/* An overloaded server has no time to log every refusal; the metrics count them all. */
static bool may_warn(int64_t now_ns)
{
    static _Atomic int64_t second;
    static atomic_int warnings;
    if (atomic_exchange(&second, now_ns / TD_SECOND_NS) != now_ns / TD_SECOND_NS)
        warnings = 0;
    return warnings++ < MOST_WARNINGS_A_SECOND;
}

static void write_if_any(td_writer *writer, const char *key, const char *text)
{
    if (text)
        td_write_text(td_write_key(writer, key), text, strnlen(text, TD_MAX_NAME_BYTES));
}

/* Omits an unauthenticated URL and the details of client errors, since either may hold a token. */
static void log_request(td_request *request, td_log_level level, int http_status,
                        int64_t elapsed_ns)
{
    const td_route *route = request->route;
    td_log_entry entry;
    td_writer *writer = &entry.writer;
    td_log_begin(&entry, level, "request");
    td_write_string(td_write_key(writer, "id"), td_request_id(request));
    write_if_any(writer, "method", route ? td_method_name(route->method) : NULL);
    write_if_any(writer, "route", route ? route->pattern : NULL);
    write_if_any(writer, "tenant", request->caller.tenant ? request->caller.tenant->name : NULL);
    write_if_any(writer, "session", request->session);
    write_if_any(writer, "tensor", request->tensor);
    write_if_any(writer, "op", request->op);
    write_if_any(writer, "program", request->program_name);
    td_write_int(td_write_key(writer, "status"), http_status);
    if (request->sent_status != TD_OK)
        write_if_any(writer, "code", td_problem_type_of(request->sent_status)->code);
    write_if_any(writer, "detail", http_status >= 500 ? request->job.error.detail : NULL);
    td_write_int(td_write_key(writer, "microseconds"), elapsed_ns / 1000);
    td_log_end(&entry);
}

void td_log_request(td_request *request)
{
    td_metrics *metrics = request->service->metrics;
    int64_t now_ns = td_now_ns();
    int http_status = request->sent_http_status ? request->sent_http_status : NO_REPLY;
    td_metrics_note_request(metrics, request->route, http_status, request->sent_status,
                            now_ns - request->began_ns);
    if (http_status < 300 && request->route->traits & TD_ROUTE_COMPUTES &&
        !request->idempotency.earlier_reply)
        td_metrics_note_program(metrics, &request->program);

    td_log_level level = http_status >= 500 && may_warn(now_ns) ? TD_WARN : TD_DEBUG;
    if (td_logs(level))
        log_request(request, level, http_status, now_ns - request->began_ns);
}
