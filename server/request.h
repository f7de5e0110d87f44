/*
 * One request, from its headers to its reply, apart from how the bytes move.
 *
 * The HTTP layer fills `headers` and `body_length`, and then calls, in order: td_request_route,
 * td_request_add_query for each pair, td_request_expect_body, td_request_feed for each piece,
 * td_request_start_clock and td_request_serve. After a failure it calls none but td_request_finish,
 * and the job's error is the reply.
 */
#pragma once

#include "proto/reply.h"
#include "proto/request.h"
#include "server/conditions.h"
#include "server/service.h"
#include "server/uri.h"

typedef enum td_method {
    TD_GET, /* and HEAD */
    TD_PUT,
    TD_POST,
    TD_PATCH,
    TD_DELETE,
    TD_OTHER_METHOD
} td_method;

/* What a route answers with. Pointers are to the job's memory, or NULL where they do not apply. */
typedef struct td_answer {
    int http_status;
    td_reply reply;          /* zeroed for no body */
    const char *version;     /* for ETag */
    const td_tensor *tensor; /* for Tensor-Dtype and Tensor-Shape */
    const char *location;
} td_answer;

typedef struct td_request {
    td_service *service;
    td_job job;

    /* What was asked. */
    td_headers headers;
    int64_t body_length; /* or TD_UNKNOWN_LENGTH */
    const struct td_route *route;
    bool is_head;
    unsigned allowed_methods; /* for a 405, as a set of 1 << td_method */
    const char *session;      /* these three are from the path, or NULL */
    const char *tensor;
    const char *op;
    td_query query;
    td_wire wire;
    td_conditions conditions;
    int64_t timeout_ns;
    td_body *body;

    /* What the route's `decode` makes of it. */
    td_program program;
    td_session_request session_settings;

    /* How far it has come. */
    bool in_flight;
    bool decoded;
    bool committed; /* so no error may be sent, which would say that nothing changed */

    td_outcome outcome;
    td_answer answer;
} td_request;

/* For zeroed memory. */
void td_request_init(td_request *request, td_service *service);
void td_request_finish(td_request *request);

/* The one point of admission: finds the route, and decides whether this client may use it now. */
TD_MUST_CHECK td_status td_request_route(td_request *request, const char *method,
                                         const char *raw_path);
TD_MUST_CHECK td_status td_request_add_query(td_request *request, const char *raw_key,
                                             const char *raw_value);

/* Checks all that can be checked before the body is read. */
TD_MUST_CHECK td_status td_request_expect_body(td_request *request);
TD_MUST_CHECK td_status td_request_feed(td_request *request, const void *bytes, size_t size);

/* Sets the deadline, once the body is in: a slow link does not use up the time for compute. */
void td_request_start_clock(td_request *request);

/*
 * Fills `answer`. The job starts out hurried, so this may give TD_NEEDS_WORKER; then clear that
 * flag and call it again where it may block, and it goes on from where it was.
 */
TD_MUST_CHECK td_status td_request_serve(td_request *request);

/* For routes: a write has happened, so nothing may now stop the reply or deny it memory. */
void td_request_mark_committed(td_request *request);

/* For routes: runs `program` into `outcome`, on the request's session or else on its ?device=. */
TD_MUST_CHECK td_status td_request_run(td_request *request);

/* For routes: reads ?limit= and ?after=. */
TD_MUST_CHECK td_status td_request_page(td_request *request, td_page *page);
