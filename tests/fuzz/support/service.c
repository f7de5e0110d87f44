#include "tests/fuzz/support/service.h"

#include "core/store/programs/programs.h"
#include "proto/api/problem.h"
#include "server/http/request.h"

#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#define JSON(...) #__VA_ARGS__

enum { PROGRAM_COUNT = 2 };

const char *const stored_names[STORED_COUNT] = {"table",  "square", "cube",  "row",
                                                "ids",    "grid",   "mask",  "wide",
                                                "halves", "bytes",  "empty", "one"};

/* clang-format off */
static const char contents[] = JSON({"steps": [
    {"op": "clone", "input": {"dtype": "float32", "data": [[1, 2], [3, -4], [0.5, 0]]}, "out": "table"},
    {"op": "clone", "input": [[1, "NaN", 3], [-0.0, 5, 1e300], [7, "-Infinity", 7]], "out": "square"},
    {"op": "ones", "shape": [2, 3, 3], "dtype": "float32", "out": "cube"},
    {"op": "clone", "input": [0.25, 0.5, 1], "out": "row"},
    {"op": "clone", "input": [1, 0, 1], "out": "ids"},
    {"op": "clone", "input": {"dtype": "int32", "data": [[0, 1, 2], [2, 1, 0], [1, 1, -1]]}, "out": "grid"},
    {"op": "clone", "input": [true, false, true], "out": "mask"},
    {"op": "ones", "shape": [3, 1100], "dtype": "int16", "out": "wide"},
    {"op": "clone", "input": {"dtype": "float16", "data": [65504, -1, 0.1]}, "out": "halves"},
    {"op": "clone", "input": {"dtype": "uint8", "data": [[255], [0], [2]]}, "out": "bytes"},
    {"op": "zeros", "shape": [0, 3], "out": "empty"},
    {"op": "clone", "input": 2, "out": "one"}]});

static const char *const programs[PROGRAM_COUNT][2] = {
    {"score", JSON({"parameters": {"x": {"shape": ["batch", null]}},
                    "steps": [{"op": "mul", "input": "x", "other": "row", "as": "y"}], "return": ["y"]})},
    {"keep", JSON({"parameters": {"x": {}},
                   "steps": [{"op": "clone", "input": "x", "out": "one"}], "return": ["one"]})}};
/* clang-format on */

static td_service service;

/* One request, in the order that server/http/http.c follows. */

static td_status read_head(td_request *request, bytes head)
{
    td_job *job = &request->job;
    bytes target = take_until(&head, '\n');
    const char *method = exact_copy(job, take_until(&target, ' '));
    const char *path = exact_copy(job, take_until(&target, '?'));
    while (head.size > 0) {
        bytes line = take_until(&head, '\n');
        const char *name = exact_copy(job, take_until(&line, ':'));
        const char *value = exact_copy(job, line);
        TD_TRY(td_headers_add(&request->headers, name, value + strspn(value, " \t"), &job->error));
    }
    TD_TRY(td_headers_body_length(&request->headers, false, &request->body_length, &job->error));
    TD_TRY(td_request_route(request, method, path));
    while (target.size > 0) {
        const char *key = NULL;
        const char *value = NULL;
        take_query_pair(job, &target, &key, &value);
        TD_TRY(td_request_add_query(request, key, value));
    }
    return td_request_check_head(request);
}

static td_status try_then_block(td_request *request, td_status (*stage)(td_request *))
{
    request->job.nonblocking = true;
    td_status status = stage(request);
    request->job.nonblocking = false;
    return status == TD_WOULD_BLOCK ? stage(request) : status;
}

static td_status take_request(td_request *request, bytes head, bytes body)
{
    TD_TRY(read_head(request, head));
    TD_TRY(try_then_block(request, td_request_expect_body));
    if (request->body_length != TD_UNKNOWN_LENGTH)
        body = take(&body, (size_t)request->body_length);
    if (body.size > 0)
        TD_TRY(td_request_feed(request, body.data, body.size));
    if ((int64_t)body.size < request->body_length)
        return td_fail(&request->job.error, TD_CANCELLED, "the client left");
    return try_then_block(request, td_request_serve);
}

static bytes render(const td_request *request, td_status status)
{
    char problem[TD_PROBLEM_SIZE];
    td_segment segment = {problem};
    td_reply reply = request->answer.reply;
    if (status != TD_OK) {
        REQUIRE(status != TD_WOULD_BLOCK && status == request->job.error.code);
        segment.size = td_problem_write(&request->job.error, request->is_inference, problem);
        reply = (td_reply){TD_PROBLEM_MEDIA_TYPE, .segments = &segment, 1, (int64_t)segment.size};
    }
    bytes text = collect(&reply);
    if (reply.media_type && strstr(reply.media_type, "json")) {
        cJSON *parsed = cJSON_ParseWithOpts(text.data, NULL, true);
        REQUIRE(parsed);
        cJSON_Delete(parsed);
    }
    return text;
}

static td_status exchange(bytes head, bytes body, bytes *reply, bool *committed)
{
    td_request request = {0};
    td_request_init(&request, &service);
    td_status status = take_request(&request, head, body);
    *reply = render(&request, status);
    *committed = request.phase == TD_REQUEST_COMMITTED;
    REQUIRE(status == TD_OK || !*committed);
    request.sent_status = status;
    request.sent_http_status =
        status == TD_OK ? request.answer.http_status : td_problem_type_of(status)->http_status;
    td_request_finish(&request);
    return status;
}

/* The session. Its jobs have no deadline, so that a busy machine cannot fail them. */

static void begin_job(td_job *job)
{
    const td_tenant *tenant = td_default_tenant(service.tenants);
    td_job_init(job, tenant->name, tenant->budget);
}

static void delete_sessions(td_job *job)
{
    td_page page = {.limit = 10};
    td_session_info *sessions = NULL;
    REQUIRE(td_store_list_sessions(service.store, job, &page, &sessions) == TD_OK);
    for (size_t i = 0; i < page.count; i++) {
        td_status status = td_store_delete_session(service.store, job, sessions[i].name, NULL);
        REQUIRE(status == TD_OK || status == TD_SESSION_NOT_FOUND); /* it may have expired */
    }
}

static const td_program *filling_program(void)
{
    static const td_wire wire = {.accepted_count = 1};
    static td_job job;
    static td_program program;
    if (program.step_count == 0) {
        td_job_init(&job, "", service.reserve);
        td_body_plan plan = {TD_BODY_CALL, &wire, NULL, TD_UNKNOWN_LENGTH, sizeof contents};
        td_body *body = NULL;
        REQUIRE(td_body_begin(&job, &plan, &body) == TD_OK);
        REQUIRE(td_body_feed(body, contents, strlen(contents)) == TD_OK);
        REQUIRE(td_decode_program(body, &program) == TD_OK);
    }
    return &program;
}

static void store_program(const char *name, bytes source)
{
    char head[128];
    (void)snprintf(head, sizeof head, "PUT " SESSION "/programs/%s\nContent-Length: %zu", name,
                   source.size);
    bytes reply;
    REQUIRE(exchange(text_bytes(head), source, &reply, &(bool){false}) == TD_OK);
    free_bytes(reply);
}

static void restore_session(void)
{
    td_job job;
    begin_job(&job);
    delete_sessions(&job);
    td_session_info info;
    bool created = false;
    td_outcome outcome;
    td_run run = {&job, filling_program(), NULL, &outcome};
    REQUIRE(td_store_put_session(service.store, &job, "s", &(td_session_request){0}, NULL, &info,
                                 &created) == TD_OK);
    REQUIRE(td_store_run(service.store, "s", &run) == TD_OK);
    td_job_finish(&job);
    for (int i = 0; i < PROGRAM_COUNT; i++)
        store_program(programs[i][0], text_bytes(programs[i][1]));
}

/* Covers every name, version, shape and byte. */
static uint64_t session_digest(void)
{
    td_job job;
    begin_job(&job);
    td_outcome outcome;
    REQUIRE(td_store_export(service.store, &job, "s", &outcome) == TD_OK);
    td_page page = {.limit = outcome.result_count};
    td_descriptor *listed = NULL;
    REQUIRE(td_store_list_tensors(service.store, &job, "s", &page, &listed) == TD_OK);
    REQUIRE(page.count >= STORED_COUNT && outcome.result_count >= page.count + PROGRAM_COUNT);

    uint64_t digest = 0;
    for (size_t i = 0; i < page.count; i++)
        digest = absorb(absorb(digest, text_bytes(listed[i].name)), text_bytes(listed[i].version));
    for (size_t i = 0; i < outcome.result_count; i++)
        digest = absorb_tensor(digest, &outcome.results[i].tensor);
    td_job_finish(&job);
    return digest;
}

static td_status pass_over(void *context, const td_program_info *info)
{
    (void)context;
    (void)info;
    return TD_OK;
}

/* A program is decoded at its first use, and then kept, which would look like a leak. */
static void decode_programs(void)
{
    td_job job;
    begin_job(&job);
    td_page page = {.limit = PROGRAM_COUNT + 1};
    REQUIRE(td_store_list_programs(service.store, &job, "s", &page, pass_over, NULL) == TD_OK);
    td_job_finish(&job);
}

static void open_service(void)
{
    static char *const flags[] = {"tensord",          "--store=memory",
                                  "--threads=2",      "--max-memory=8M",
                                  "--max-request=1M", "--max-reply=256K",
                                  "--timeout=0.2",    "--allow-origin=https://app.example"};
    static td_settings settings;
    td_error error;
    td_log_set_level(TD_ERROR);
    REQUIRE(td_settings_read(TD_COUNT_OF(flags), flags, &settings, &error) == TD_OK);
    REQUIRE(td_service_open(&service, &settings, &error) == TD_OK);
}

static void trace(bytes text)
{
    if (getenv("FUZZ_TRACE"))
        fprintf(stderr, "%.*s\n", (int)text.size, text.data);
}

static td_status serve_from(bool is_afresh, bytes head, bytes body, bytes *reply)
{
    static bool changed = true, needs_restoring = true;
    static uint64_t digest;
    static size_t memory;
    if (!service.store)
        open_service();
    if (is_afresh && needs_restoring) {
        restore_session();
        needs_restoring = false;
        changed = true;
    }
    if (changed) {
        decode_programs();
        digest = session_digest();
        memory = td_heap_measure(service.heap).live;
    }

    trace(head);
    trace(body);
    bytes text;
    td_status status = exchange(head, body, &text, &changed);
    needs_restoring |= changed;
    trace(text);
    if (reply)
        *reply = text;
    else
        free_bytes(text);
    REQUIRE(changed || session_digest() == digest);
    REQUIRE(changed || td_heap_measure(service.heap).live == memory);
    return status;
}

td_status serve(bytes head, bytes body, bytes *reply)
{
    return serve_from(true, head, body, reply);
}

td_status serve_next(bytes head, bytes body, bytes *reply)
{
    return serve_from(false, head, body, reply);
}

td_status post(bytes path, bytes body, bytes *reply)
{
    char head[512];
    bytes kept = take(&path, 400);
    int size = snprintf(head, sizeof head, "POST " SESSION "/%.*s\nContent-Length: %zu",
                        (int)kept.size, kept.data, body.size);
    return serve((bytes){head, (size_t)size}, body, reply);
}
