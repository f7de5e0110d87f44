/* Hands a request's answer, or its error, to libmicrohttpd. */
#pragma once

#include "server/http/request.h"

#include <microhttpd.h>

/*
 * `status` is how the request ended. The body is sent from the job's own memory, so the request
 * must not finish before the library is done with it. MHD_NO means the connection must be dropped.
 */
enum MHD_Result td_respond(struct MHD_Connection *connection, td_request *request,
                           td_status status);
