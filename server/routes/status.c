/* The status routes: info, metrics, liveness and readiness. */
#include "core/store/quota.h"
#include "server/routes/routes.h"

#include "core/backend/cpu/cpu.h"
#include "core/base/checked.h"
#include "core/base/name.h"
#include "proto/limits.h"
#include "server/config/limits.h"
#include "server/config/quantity.h"

typedef struct figure {
    const char *name;
    int64_t value;
} figure;

static void write_figures(td_writer *writer, const figure *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        td_write_int(td_write_key(writer, figures[i].name), figures[i].value);
}

static void write_limits(td_writer *writer, const td_service *service, const td_tenant *tenant)
{
    const td_settings *settings = service->settings;
    const figure limits[] = {
        {"max_memory", settings->max_memory},
        {"max_request", settings->max_request},
        {"max_reply", settings->max_reply},
        {"max_json_bytes", td_min(TD_MAX_JSON_BYTES, settings->max_request)},
        {"max_json_depth", TD_MAX_JSON_DEPTH},
        {"max_json_values", TD_MAX_JSON_VALUES},
        {"max_header_bytes", TD_MAX_HEADER_BYTES},
        {"max_npy_header_bytes", TD_MAX_NPY_HEADER_BYTES},
        {"max_safetensors_header_bytes", TD_MAX_SAFETENSORS_HEADER_BYTES},
        {"max_file_tensors", TD_MAX_FILE_TENSORS},
        {"max_csv_columns", TD_MAX_CSV_COLUMNS},
        {"max_csv_row_bytes", TD_MAX_CSV_ROW_BYTES},
        {"max_csv_skipped_lines", TD_MAX_CSV_SKIPPED_LINES},
        {"max_steps", TD_MAX_STEPS},
        {"max_rank", TD_MAX_RANK},
        {"max_name_bytes", TD_MAX_NAME_BYTES},
        {"max_sessions", TD_MAX_SESSIONS},
        {"max_session_tensors", TD_MAX_SESSION_TENSORS},
        {"max_page", TD_MAX_PAGE},
        {"max_queue", settings->max_queue},
        {"max_connections", service->max_connections},
        {"min_bytes_per_second", TD_LEAST_BYTES_A_SECOND},
        {"idle_seconds", TD_IDLE_SECONDS},
        {"idempotency_seconds", TD_IDEMPOTENCY_SECONDS},
        {"max_kept_reply_bytes", TD_MAX_KEPT_REPLY_BYTES},
        {"max_scratch_key_bytes", td_rate_limit_limit(tenant->key_quota)},
        {"lease_seconds", TD_LEASE_SECONDS},
    };
    td_write_open(writer, '{');
    write_figures(writer, limits, TD_COUNT_OF(limits));
    td_write_number(td_write_key(writer, "timeout_seconds"),
                    (double)settings->timeout_ns / TD_SECOND_NS);
    td_write_number(td_write_key(writer, "stall_seconds"),
                    (double)settings->stall_timeout_ns / TD_SECOND_NS);
    size_t quota = td_budget_quota(tenant->budget);
    if (quota < SIZE_MAX)
        td_write_int(td_write_key(writer, "memory_quota"), (int64_t)quota);
    else
        td_write_json(td_write_key(writer, "memory_quota"), "null");
    int64_t disk_quota = td_disk_quota_limit(tenant->disk_quota);
    if (disk_quota > 0)
        td_write_int(td_write_key(writer, "disk_quota"), disk_quota);
    else
        td_write_json(td_write_key(writer, "disk_quota"), "null");
    td_write_close(writer, '}');
}

/* Reports only this tenant's load, so that nothing about other tenants leaks. */
static void write_load(td_writer *writer, td_service *service, const td_tenant *tenant)
{
    size_t quota = td_budget_quota(tenant->budget);
    int64_t limit = service->settings->max_memory;
    const figure memory[] = {{"limit", quota < (size_t)limit ? (int64_t)quota : limit},
                             {"used", (int64_t)td_budget_used(tenant->budget)}};
    td_write_open(td_write_key(writer, "memory"), '{');
    write_figures(writer, memory, TD_COUNT_OF(memory));
    td_write_close(writer, '}');

    td_workload workload = td_workers_measure(service->workers, tenant->name);
    const figure requests[] = {{"in_flight", tenant->in_flight},
                               {"running", workload.running},
                               {"queued", workload.waiting}};
    td_write_open(td_write_key(writer, "requests"), '{');
    write_figures(writer, requests, TD_COUNT_OF(requests));
    td_write_close(writer, '}');
}

static void write_reason(td_writer *writer, const char *key, const char *reason)
{
    td_write_string(td_write_key(writer, key), *reason ? reason : NULL);
}

static void write_gpu_report(td_writer *writer, const td_gpu_report *gpu)
{
    static const char *const results[] = {
        [TD_TEST_NOT_RUN] = "not run", [TD_TEST_PASSED] = "passed", [TD_TEST_FAILED] = "failed"};
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), gpu->name);
    write_reason(writer, "why_not_offered", gpu->why_not_offered);
    write_reason(writer, "why_no_cublas", gpu->why_no_cublas);
    write_reason(writer, "why_no_nvrtc", gpu->why_no_nvrtc);
    td_write_open(td_write_key(writer, "self_tests"), '{');
    for (int i = 0; i < TD_SELF_TEST_COUNT; i++)
        td_write_string(td_write_key(writer, td_self_test_name(i)),
                        results[gpu->self_tests[i].result]);
    td_write_close(writer, '}');
    td_write_close(writer, '}');
}

static void write_devices(td_writer *writer, const td_devices *devices)
{
    td_write_string(td_write_key(writer, "cpu_level"), td_cpu_level(devices->all[0]));
    td_write_open(td_write_key(writer, "cpu_levels"), '[');
    for (int i = 0; td_cpu_level_at(i); i++)
        td_write_string(writer, td_cpu_level_at(i));
    td_write_close(writer, ']');

    td_write_open(td_write_key(writer, "devices"), '[');
    for (int i = 0; i < devices->count; i++) {
        td_write_open(writer, '{');
        td_write_string(td_write_key(writer, "name"), devices->all[i]->name);
        td_write_string(td_write_key(writer, "description"), devices->all[i]->description);
        td_write_close(writer, '}');
    }
    td_write_close(writer, ']');
    write_reason(writer, "why_no_gpu", devices->why_no_gpu);
    td_write_open(td_write_key(writer, "gpus"), '[');
    for (int i = 0; i < devices->gpu_count; i++)
        write_gpu_report(writer, &devices->gpus[i]);
    td_write_close(writer, ']');
}

td_status td_route_info(td_request *request)
{
    td_service *service = request->service;
    td_writer writer = {.job = &request->job};
    td_write_open(&writer, '{');
    td_write_string(td_write_key(&writer, "version"), TD_RELEASE);
    td_write_string(td_write_key(&writer, "store"), td_store_kind(service->store));
    td_write_int(td_write_key(&writer, "threads"), service->settings->threads);
    write_devices(&writer, &service->devices);
    td_write_string(td_write_key(&writer, "tenant"), request->caller.tenant->name);
    td_write_string(td_write_key(&writer, "access"), request->caller.may_write ? "write" : "read");
    write_load(&writer, service, request->caller.tenant);
    write_limits(td_write_key(&writer, "limits"), service, request->caller.tenant);
    td_write_close(&writer, '}');
    return td_reply_json(&writer, &request->answer.reply);
}

static ssize_t append_to_writer(void *writer, const char *bytes, size_t size)
{
    td_write_bytes(writer, bytes, size);
    return (ssize_t)size;
}

td_status td_route_metrics(td_request *request)
{
    td_writer writer = {.job = &request->job};
    FILE *out = fopencookie(&writer, "w", (cookie_io_functions_t){.write = append_to_writer});
    if (!out)
        return td_fail(&request->job.error, TD_OUT_OF_MEMORY, "there is no memory for the metrics");
    td_metrics_print(out, request->service);
    fclose(out);
    TD_TRY(td_reply_json(&writer, &request->answer.reply));
    request->answer.reply.media_type = TD_METRICS_MEDIA_TYPE;
    return TD_OK;
}

td_status td_route_liveness(td_request *request)
{
    static const char text[] = "{\"status\":\"ok\"}";
    static const td_segment whole = {text, sizeof text - 1};
    request->answer.reply = td_reply_static(td_format_media_type(TD_FORMAT_JSON), &whole);
    return TD_OK;
}

td_status td_route_readiness(td_request *request)
{
    const td_devices *devices = &request->service->devices;
    TD_TRY(td_service_check_phase(request->service, TD_SERVING, &request->job.error));
    TD_TRY(td_store_check(request->service->store, &request->job.error));
    for (int i = 0; i < devices->count; i++) {
        if (!devices->all[i]->healthy(devices->all[i]))
            return td_fail(&request->job.error, TD_DEVICE_FAILED, "device %s has failed",
                           devices->all[i]->name);
    }
    return td_route_liveness(request);
}
