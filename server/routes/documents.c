/* The static routes, which need no token: the console and the OpenAPI document. */
#include "server/routes/routes.h"

#include "server/console/console.h"
#include "server/openapi/openapi.h"

td_status td_route_console(td_request *request)
{
    request->answer.is_page = true;
    request->answer.reply = td_reply_static(request->file->media_type, &request->file->contents);
    return TD_OK;
}

td_status td_route_openapi(td_request *request)
{
    request->answer.reply =
        td_reply_static(td_format_media_type(TD_FORMAT_JSON), td_openapi_document());
    return TD_OK;
}
