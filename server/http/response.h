/* Hands a request's answer, or its error, to libmicrohttpd. */
#pragma once

#include "server/http/request.h"

#include <microhttpd.h>

/* Sends one request's reply, and outlasts that. */
typedef struct td_sender td_sender;
struct td_sender {
    td_request *request;

    /* Suspends the connection until the reply's window has been filled, or that `has_failed`. */
    void (*refill)(td_sender *self);
    bool has_failed;
};

/*
 * `status` is how the request ended. The body is sent from the job's own memory, so the request
 * must not finish before the library is done with it. MHD_NO means the connection must be dropped.
 */
enum MHD_Result td_respond(struct MHD_Connection *connection, td_sender *sender, td_status status);
