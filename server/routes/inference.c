/* The Open Inference Protocol, whose models are a session's programs. */
#include "server/routes/routes.h"

td_status td_route_inference_server(td_request *request)
{
    static const char text[] = "{\"name\":\"tensord\",\"version\":\"" TD_RELEASE
                               "\",\"extensions\":[\"binary_tensor_data\"]}";
    static const td_segment whole = {text, sizeof text - 1};
    request->answer.reply = td_reply_static(td_format_media_type(TD_FORMAT_JSON), &whole);
    return TD_OK;
}

td_status td_route_inference_ready(td_request *request)
{
    TD_TRY(td_store_describe_session(request->service->store, &request->job, request->session,
                                     &request->session_info));
    return td_route_readiness(request);
}

td_status td_route_describe_model(td_request *request)
{
    td_program_info info;
    TD_TRY(td_store_describe_program(request->service->store, &request->job, request->session,
                                     request->program_name, &info));
    if (info.problem) {
        request->job.error = *info.problem;
        return info.problem->code;
    }
    return td_reply_model(&request->job, &info, &request->answer.reply);
}

td_status td_route_model_ready(td_request *request)
{
    TD_TRY(td_route_describe_model(request));
    return td_route_liveness(request);
}

td_status td_route_decode_inference(td_request *request)
{
    return td_decode_inference(request->body, request->program_name,
                               request->headers.values[TD_HEADER_JSON_LENGTH], &request->inference,
                               &request->program);
}

td_status td_route_answer_inference(td_request *request)
{
    return td_reply_inference(&request->job, request->program_name, &request->inference,
                              &request->outcome, &request->answer.reply);
}
