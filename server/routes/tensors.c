/* Moving tensors in and out of a session, one at a time or as a file. */
#include "server/routes/routes.h"

static td_status run_if(td_request *request, size_t condition_count)
{
    request->program.conditions = request->conditions.all;
    request->program.condition_count = condition_count;
    return td_request_run(request);
}

td_status td_route_decode_put(td_request *request)
{
    return td_decode_put(request->body, request->tensor, &request->program);
}

td_status td_route_decode_patch(td_request *request)
{
    return td_decode_patch(request->body, request->tensor, request->query.values[TD_QUERY_SLICE],
                           &request->program);
}

td_status td_route_decode_delete(td_request *request)
{
    return td_build_delete(&request->job, request->tensor, &request->program);
}

td_status td_route_write_tensor(td_request *request)
{
    return run_if(request, request->conditions.count);
}

td_status td_route_answer_write(td_request *request)
{
    const td_descriptor *stored = &request->outcome.stored[0];
    request->answer.http_status = stored->created ? 201 : 200;
    request->answer.version = stored->version;
    return td_reply_descriptor(&request->job, stored, td_body_csv_report(request->body),
                               &request->answer.reply);
}

/*
 * A cache tells one URL's replies apart by ETag, so each format that Accept can choose needs its
 * own. Conditions ignore the suffix; see td_condition.
 */
static const char *etag_of(td_request *request)
{
    const char *version = request->outcome.subject.version;
    td_format format = request->answer.reply.format;
    if (request->wire.states_format || format == TD_FORMAT_JSON)
        return version;
    return td_job_format(&request->job, "%s.%s", version, td_format_name(format));
}

/* On a read, If-None-Match is not a precondition: a match turns the reply into a 304. */
td_status td_route_read_tensor(td_request *request)
{
    td_job *job = &request->job;
    td_answer *answer = &request->answer;
    const td_condition *cached = td_conditions_none_match(&request->conditions);
    TD_TRY(td_build_get(job, &request->wire, request->tensor, request->query.values[TD_QUERY_SLICE],
                        &request->program));
    request->program.may_skip_results = request->is_head || cached;
    TD_TRY(run_if(request, request->conditions.count - (cached != NULL)));

    answer->tensor = &request->outcome.results[0].tensor;
    TD_TRY(td_reply_tensor(job, &request->wire, request->tensor, answer->tensor, &answer->reply));
    answer->version = etag_of(request);
    if (!answer->version)
        return TD_OUT_OF_MEMORY;
    if (cached && td_condition_lists(cached, answer->version))
        answer->http_status = 304;
    else if (!request->is_head)
        return td_check_reply_size(job, &request->outcome, request->service->settings->max_reply);
    return TD_OK;
}

td_status td_route_decode_import(td_request *request)
{
    return td_decode_import(request->body, &request->program);
}

td_status td_route_answer_import(td_request *request)
{
    const td_page page = {.count = request->outcome.stored_count};
    return td_reply_descriptors(&request->job, request->outcome.stored, &page,
                                td_body_csv_report(request->body), &request->answer.reply);
}

static td_status list_tensors(td_request *request)
{
    td_job *job = &request->job;
    td_page page;
    td_descriptor *tensors = NULL;
    TD_TRY(td_query_forbid(&request->query, TD_KEY(CAST), "applies to an export, not to a list",
                           &job->error));
    TD_TRY(td_request_page(request, &page));
    TD_TRY(td_store_list_tensors(request->service->store, job, request->session, &page, &tensors));
    return td_reply_descriptors(job, tensors, &page, NULL, &request->answer.reply);
}

static td_status convert_export(td_request *request)
{
    td_program conversion;
    TD_TRY(td_build_conversion(&request->job, &request->outcome, request->wire.cast, &conversion));
    conversion.most_returned_bytes = request->program.most_returned_bytes;
    return td_store_run_alone(request->service->store, &request->job, NULL, &conversion,
                              &request->outcome);
}

/* Always runs on a worker, since even the header is costly for a session of many tensors. */
static td_status export_session(td_request *request, td_format format)
{
    td_job *job = &request->job;
    TD_TRY(td_query_forbid(&request->query, TD_KEY(LIMIT) | TD_KEY(AFTER),
                           "applies to a list; an export holds the whole session", &job->error));
    if (job->nonblocking)
        return TD_WOULD_BLOCK;

    int64_t limit = request->is_head ? 0 : request->service->settings->max_reply;
    request->program = (td_program){.reply = TD_REPLY_SESSION, .most_returned_bytes = limit};
    TD_TRY(td_store_export(request->service->store, job, request->session, &request->outcome));
    TD_TRY(request->wire.casts ? convert_export(request)
                               : td_check_reply_size(job, &request->outcome, limit));
    return td_reply_export(job, &request->wire, format, &request->outcome, &request->answer.reply);
}

td_status td_route_list_or_export(td_request *request)
{
    for (int i = 0; i < request->wire.accepted_count; i++) {
        td_format format = request->wire.accepted[i];
        if (format == TD_FORMAT_JSON)
            return list_tensors(request);
        if (format != TD_FORMAT_NPY && format != TD_FORMAT_RAW)
            return export_session(request, format);
    }
    return td_fail(
        &request->job.error, TD_NOT_ACCEPTABLE,
        "a session's tensors are listed as json or exported as safetensors, npz or csv, not as %s",
        td_format_name(request->wire.accepted[0]));
}
