/* Creating, describing, listing and deleting sessions. */
#include "server/routes/routes.h"

td_status td_route_decode_settings(td_request *request)
{
    return td_decode_settings(request->body, &request->session_settings);
}

static td_status put_session(td_request *request, td_idempotency *idempotency)
{
    return td_store_put_session(request->service->store, &request->job, request->session,
                                &request->session_settings, idempotency, &request->session_info,
                                &request->created_session);
}

td_status td_route_put_session(td_request *request)
{
    return td_request_write(request, put_session);
}

/* With no name in the path, the store makes one, which needs no escaping. */
td_status td_route_answer_put_session(td_request *request)
{
    td_job *job = &request->job;
    const td_session_info *info = &request->session_info;
    request->answer.http_status = request->created_session ? 201 : 200;
    if (!request->session)
        request->answer.location = td_job_format(job, "/v1/sessions/%s", info->name);
    return td_reply_session(job, info, &request->answer.reply);
}

td_status td_route_describe_session(td_request *request)
{
    td_job *job = &request->job;
    td_session_info info;
    TD_TRY(td_store_describe_session(request->service->store, job, request->session, &info));
    return td_reply_session(job, &info, &request->answer.reply);
}

static td_status delete_session(td_request *request, td_idempotency *idempotency)
{
    return td_store_delete_session(request->service->store, &request->job, request->session,
                                   idempotency);
}

td_status td_route_delete_session(td_request *request)
{
    return td_request_write(request, delete_session);
}

td_status td_route_answer_nothing(td_request *request)
{
    request->answer.http_status = 204;
    return TD_OK;
}

td_status td_route_list_sessions(td_request *request)
{
    td_page page;
    td_session_info *sessions = NULL;
    TD_TRY(td_request_page(request, &page));
    TD_TRY(td_store_list_sessions(request->service->store, &request->job, &page, &sessions));
    return td_reply_sessions(&request->job, sessions, &page, &request->answer.reply);
}
