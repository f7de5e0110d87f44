/* Storing, describing and calling programs. */
#include "proto/api/describe.h"
#include "server/routes/routes.h"

#include <string.h>

td_status td_route_decode_call(td_request *request)
{
    return td_decode_call(request->body, request->program_name, &request->program);
}

td_status td_route_decode_deletion(td_request *request)
{
    if (!(request->program_change = td_job_alloc(&request->job, 1, sizeof(td_program_change))))
        return TD_OUT_OF_MEMORY;
    request->program_change->info.name = request->program_name;
    return TD_OK;
}

td_status td_route_decode_definition(td_request *request)
{
    TD_TRY(td_route_decode_deletion(request));
    return td_decode_definition_upload(request->body, request->program_name,
                                       request->program_change);
}

static td_status change_program(td_request *request, td_idempotency *idempotency)
{
    td_program *uploads = &request->program_change->uploads;
    uploads->conditions = request->conditions.all;
    uploads->condition_count = request->conditions.count;
    request->run = (td_run){&request->job, .idempotency = idempotency, &request->outcome};
    return td_store_change_program(request->service->store, request->session, &request->run,
                                   request->program_change);
}

td_status td_route_change_program(td_request *request)
{
    return td_request_write(request, change_program);
}

static td_status answer_with(td_request *request, const td_program_info *info, bool with_source)
{
    td_writer writer = {.job = &request->job};
    td_write_program(&writer, info, with_source);
    request->answer.version = info->version;
    return td_reply_json(&writer, &request->answer.reply);
}

td_status td_route_answer_definition(td_request *request)
{
    const td_descriptor *source = &request->outcome.stored[request->outcome.stored_count - 1];
    td_program_info *info = &request->program_change->info;
    memcpy(info->version, source->version, sizeof info->version);
    request->answer.http_status = source->created ? 201 : 200;
    return answer_with(request, info, false);
}

td_status td_route_describe_program(td_request *request)
{
    td_job *job = &request->job;
    td_program_info *info = td_job_alloc(job, 1, sizeof *info);
    TD_TRY(info ? td_store_describe_program(request->service->store, job, request->session,
                                            request->program_name, info)
                : TD_OUT_OF_MEMORY);
    for (size_t i = 0; i < request->conditions.count; i++) {
        const td_condition *condition = &request->conditions.all[i];
        bool is_listed = td_condition_lists(condition, info->version);
        if (!is_listed && !condition->negated)
            return td_fail(&job->error, TD_PRECONDITION_FAILED,
                           "program '%s' has version %s, which is not the one required", info->name,
                           info->version);
        if (is_listed && condition->negated)
            request->answer.http_status = 304;
    }
    return answer_with(request, info, true);
}

static td_status list_program(void *writer, const td_program_info *info)
{
    td_write_program(writer, info, false);
    return TD_OK;
}

static void finish_job(void *job)
{
    td_job_finish(job);
}

/* The text has a job of its own, since the request's arena is emptied after each program. */
td_status td_route_list_programs(td_request *request)
{
    td_job *job = &request->job, *text_job = td_job_alloc(job, 1, sizeof *text_job);
    if (!text_job)
        return TD_OUT_OF_MEMORY;
    td_job_init_part(text_job, job);
    TD_TRY(td_job_defer(job, finish_job, text_job));
    td_page page;
    TD_TRY(td_request_page(request, &page));

    td_writer writer = {.job = text_job};
    td_write_open(&writer, '{');
    td_write_open(td_write_key(&writer, "programs"), '[');
    TD_TRY(td_store_list_programs(request->service->store, job, request->session, &page,
                                  list_program, &writer));
    td_write_close(&writer, ']');
    td_write_string(td_write_key(&writer, "next"), page.more ? page.after : NULL);
    td_write_close(&writer, '}');
    td_status status = td_reply_json(&writer, &request->answer.reply);
    job->error = text_job->error;
    return status;
}
