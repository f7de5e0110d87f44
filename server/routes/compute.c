/* Running ops and programs, and describing the ops. Nothing here knows any op by name. */
#include "server/routes/routes.h"

td_status td_route_decode_op(td_request *request)
{
    return td_decode_op(request->body, request->op, &request->program);
}

td_status td_route_decode_program(td_request *request)
{
    return td_decode_program(request->body, &request->program);
}

td_status td_route_decode_description(td_request *request)
{
    return td_decode_description(request->body, &request->program);
}

td_status td_route_compute(td_request *request)
{
    if (td_program_writes(&request->program))
        TD_TRY(td_request_check_may_write(request));
    TD_TRY(td_reply_check(&request->job, &request->wire, &request->program));
    return td_request_run(request);
}

td_status td_route_answer_outcome(td_request *request)
{
    return td_reply_outcome(&request->job, &request->wire, &request->program, &request->outcome,
                            &request->answer.reply);
}

td_status td_route_answer_types(td_request *request)
{
    return td_reply_types(&request->job, &request->outcome, &request->answer.reply);
}

td_status td_route_list_ops(td_request *request)
{
    return td_reply_ops(&request->job, &request->answer.reply);
}

td_status td_route_describe_op(td_request *request)
{
    return td_reply_op(&request->job, request->op, &request->answer.reply);
}
