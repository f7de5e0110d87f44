#include "server/observability/metrics.h"

#include "proto/api/problem.h"
#include "server/config/quantity.h"
#include "server/routes/routes.h"

#include <stdlib.h>
#include <time.h>

enum { LOWEST_STATUS = 200, STATUS_COUNT = 400 };

static const double bucket_seconds[] = {0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025,
                                        0.1,    0.25,    1,     2.5,    10,   60};
enum { BUCKET_COUNT = TD_COUNT_OF(bucket_seconds) };

typedef _Atomic int64_t counter;

typedef struct route_counts {
    counter by_status[STATUS_COUNT];
    counter by_duration[BUCKET_COUNT + 1];
    counter ns;
} route_counts;

struct td_metrics {
    time_t started;
    counter errors[TD_STATUS_COUNT];
    atomic_bool reload_failed;
    counter *ops;
    route_counts routes[]; /* and one more, for no route */
};

td_metrics *td_metrics_new(void)
{
    td_metrics *metrics =
        calloc(1, sizeof *metrics + (td_route_count() + 1) * sizeof(route_counts));
    counter *ops = metrics ? calloc(td_op_count(), sizeof *ops) : NULL;
    if (!ops) {
        free(metrics);
        return NULL;
    }
    metrics->started = time(NULL);
    metrics->ops = ops;
    return metrics;
}

void td_metrics_free(td_metrics *metrics)
{
    if (metrics)
        free(metrics->ops);
    free(metrics);
}

/* Counting. */

void td_metrics_note_request(td_metrics *metrics, const td_route *route, int http_status,
                             td_status status, int64_t elapsed_ns)
{
    route_counts *counts =
        &metrics->routes[route ? (size_t)(route - td_route_at(0)) : td_route_count()];
    int bucket = 0;
    while (bucket < BUCKET_COUNT && (double)elapsed_ns > bucket_seconds[bucket] * TD_SECOND_NS)
        bucket++;
    counts->by_status[http_status - LOWEST_STATUS]++;
    counts->by_duration[bucket]++;
    counts->ns += elapsed_ns;
    if (status != TD_OK)
        metrics->errors[status]++;
}

void td_metrics_note_program(td_metrics *metrics, const td_program *program)
{
    for (size_t i = 0; i < program->step_count; i++) {
        if (program->steps[i].op)
            metrics->ops[td_op_number(program->steps[i].op)]++;
    }
}

void td_metrics_note_reload(td_metrics *metrics, bool succeeded)
{
    metrics->reload_failed = !succeeded;
}

/* Printing. */

typedef struct family {
    FILE *out;
    const char *name;
} family;

static family declare(FILE *out, const char *type, const char *name, const char *help)
{
    fprintf(out, "# HELP tensord_%s %s\n# TYPE tensord_%s %s\n", name, help, name, type);
    return (family){out, name};
}

/* `format` gives what follows the family's name. */
TD_PRINTF(3, 4) static void sample(family of, double value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(of.out, "tensord_%s", of.name);
    vfprintf(of.out, format, arguments);
    fprintf(of.out, " %.15g\n", value);
    va_end(arguments);
}

static void print_one(FILE *out, const char *type, const char *name, double value, const char *help)
{
    sample(declare(out, type, name, help), value, "%s", "");
}

static td_short_text labels_of(size_t number)
{
    const td_route *route = td_route_at(number);
    td_short_text labels;
    snprintf(labels.text, sizeof labels.text, "method=\"%s\",route=\"%s\"",
             route ? td_method_name(route->method) : "other", route ? route->pattern : "other");
    return labels;
}

static void print_durations(family durations, const route_counts *counts, const char *labels)
{
    double so_far[BUCKET_COUNT + 1];
    for (int i = 0; i <= BUCKET_COUNT; i++)
        so_far[i] = (double)counts->by_duration[i] + (i > 0 ? so_far[i - 1] : 0);
    if (so_far[BUCKET_COUNT] == 0)
        return;
    for (int i = 0; i < BUCKET_COUNT; i++)
        sample(durations, so_far[i], "_bucket{%s,le=\"%g\"}", labels, bucket_seconds[i]);
    sample(durations, so_far[BUCKET_COUNT], "_bucket{%s,le=\"+Inf\"}", labels);
    sample(durations, (double)counts->ns / TD_SECOND_NS, "_sum{%s}", labels);
    sample(durations, so_far[BUCKET_COUNT], "_count{%s}", labels);
}

static void print_requests(FILE *out, const td_metrics *metrics)
{
    family requests =
        declare(out, "counter", "requests_total",
                "Requests that have ended; status 499 means that no reply was begun.");
    for (size_t route = 0; route <= td_route_count(); route++) {
        for (int i = 0; i < STATUS_COUNT; i++) {
            double count = (double)metrics->routes[route].by_status[i];
            if (count > 0)
                sample(requests, count, "{%s,status=\"%d\"}", labels_of(route).text,
                       LOWEST_STATUS + i);
        }
    }
    family durations = declare(out, "histogram", "request_duration_seconds",
                               "From a request's head to the end of its reply.");
    for (size_t route = 0; route <= td_route_count(); route++)
        print_durations(durations, &metrics->routes[route], labels_of(route).text);

    family errors = declare(out, "counter", "errors_total", "Error replies, by their code.");
    for (td_status status = TD_OK + 1; status < TD_WOULD_BLOCK; status++)
        sample(errors, (double)metrics->errors[status], "{code=\"%s\"}",
               td_problem_type_of(status)->code);

    family ops = declare(out, "counter", "ops_total", "Ops run, alone or as steps of programs.");
    for (size_t i = 0; i < td_op_count(); i++) {
        if (metrics->ops[i] > 0)
            sample(ops, (double)metrics->ops[i], "{op=\"%s\"}", td_op_at(i)->name);
    }
}

static void print_store(FILE *out, const td_store *store)
{
    static const char *const ops[TD_STORE_OP_COUNT] = {
        [TD_COMMIT] = "commit", [TD_CHECKPOINT] = "checkpoint", [TD_LOAD] = "load"};
    const td_activity *activity = td_store_activity(store);
    family counts = declare(out, "counter", "store_operations_total",
                            "Commits, checkpoints, and loads of whole large tensors.");
    for (td_store_op op = 0; op < TD_STORE_OP_COUNT; op++) {
        const struct td_store_op_totals *totals = &activity->ops[op];
        sample(counts, (double)totals->done, "{operation=\"%s\",result=\"ok\"}", ops[op]);
        sample(counts, (double)totals->failed, "{operation=\"%s\",result=\"failed\"}", ops[op]);
    }
    family seconds = declare(out, "counter", "store_seconds_total", "Time spent in those.");
    for (td_store_op op = 0; op < TD_STORE_OP_COUNT; op++)
        sample(seconds, (double)activity->ops[op].ns / TD_SECOND_NS, "{operation=\"%s\"}", ops[op]);

    td_error ignored;
    print_one(out, "counter", "store_writes_total", (double)activity->committed_writes,
              "Writes in those commits.");
    print_one(out, "counter", "store_evictions_total", (double)activity->evictions,
              "Durable tensors dropped from memory to make room.");
    family bytes = declare(out, "counter", "store_blob_bytes_total", "Bytes of chunks moved.");
    sample(bytes, (double)activity->blob_bytes_read, "{direction=\"read\"}");
    sample(bytes, (double)activity->blob_bytes_written, "{direction=\"written\"}");
    print_one(out, "gauge", "store_reachable", td_store_check(store, &ignored) == TD_OK,
              "1 while the database answers.");
}

static void print_load(FILE *out, td_service *service)
{
    td_workload workload = td_workers_measure(service->workers, NULL);
    td_heap_usage memory = td_heap_measure(service->heap);
    td_connection_counts connections = td_connections_count(service->connections);
    const struct {
        const char *name;
        double value;
        const char *help;
    } gauges[] = {
        {"requests_in_flight", service->in_flight, "Requests admitted and not yet answered."},
        {"requests_running", (double)workload.running, "Requests that a worker has."},
        {"queue_length", (double)workload.waiting, "Requests that wait for a worker."},
        {"queue_limit", (double)service->settings->max_queue, "--max-queue."},
        {"memory_used_bytes", (double)memory.live, "Tensors, temporaries and bodies."},
        {"memory_cached_bytes", (double)memory.cached,
         "Packed copies and chunks of stored tensors."},
        {"memory_pooled_bytes", (double)memory.idle, "Freed buffers that are kept for reuse."},
        {"memory_limit_bytes", (double)memory.limit, "--max-memory."},
        {"connections", (double)connections.open, "Open connections."},
        {"connections_limit", service->max_connections, "--max-connections, as in force."},
    };
    for (size_t i = 0; i < TD_COUNT_OF(gauges); i++)
        print_one(out, "gauge", gauges[i].name, gauges[i].value, gauges[i].help);
    print_one(out, "counter", "connections_dropped_total", (double)connections.dropped,
              "Connections closed for being slow, or idle when there was no room.");
}

void td_metrics_print(FILE *out, td_service *service)
{
    const td_metrics *metrics = service->metrics;
    sample(declare(out, "gauge", "build_info", "Always 1."), 1, "{version=\"%s\"}", TD_RELEASE);
    print_one(out, "gauge", "start_time_seconds", (double)metrics->started, "As a Unix time.");
    print_requests(out, metrics);
    print_load(out, service);
    print_store(out, service->store);

    family devices = declare(out, "gauge", "device_healthy", "0 once a device has failed.");
    for (int i = 0; i < service->devices.count; i++) {
        const td_device *device = service->devices.all[i];
        sample(devices, device->healthy(device), "{device=\"%s\"}", device->name);
    }
    print_one(out, "gauge", "tokens_reload_failed", metrics->reload_failed,
              "1 if the last reload of --tokens-file left the old tokens in force.");
    print_one(out, "counter", "log_lines_dropped_total", (double)td_log_lines_dropped(),
              "Lines that standard error had no room for.");
}
