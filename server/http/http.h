/* The HTTP layer: libmicrohttpd's I/O threads, and the hand-over of requests to workers. */
#pragma once

#include "server/http/listener.h"
#include "server/service.h"

typedef struct td_http td_http;

/* Borrows `service`, and takes over the listener's socket. */
TD_MUST_CHECK td_status td_http_start(td_service *service, const td_listener *listener,
                                      td_http **http, td_error *error);

/* Cancels whatever is still in flight, closes every connection, and frees `http`. */
void td_http_stop(td_http *http);
