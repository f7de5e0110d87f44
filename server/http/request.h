/*
 * One request, from its headers to its reply, independent of the transport.
 *
 * The HTTP layer fills `headers` and `body_length`, and then calls, in order: td_request_route,
 * td_request_add_query for each pair, td_request_check_head, td_request_expect_body,
 * td_request_feed for each piece, and td_request_serve. After a failure it calls only
 * td_request_finish, and the job's error is the reply.
 *
 * The job is nonblocking, so td_request_expect_body and td_request_serve may return TD_WOULD_BLOCK.
 * Then clear that flag and repeat the call on a worker; it resumes where it stopped.
 */
#pragma once

#include "proto/api/inference.h"
#include "server/http/answer.h"
#include "server/http/conditions.h"
#include "server/http/uri.h"
#include "server/service.h"

typedef enum td_method {
    TD_GET, /* and HEAD */
    TD_PUT,
    TD_POST,
    TD_PATCH,
    TD_DELETE,
    TD_OPTIONS,
    TD_OTHER_METHOD
} td_method;

enum { TD_SMALL_BODY_BYTES = 64 << 10 };

typedef struct XXH3_state_s td_fingerprint;

typedef enum td_request_phase {
    TD_REQUEST_RECEIVING,
    TD_REQUEST_DECODED,
    TD_REQUEST_SUBMITTABLE, /* a write that would block, and can go to td_store_submit as it is */
    TD_REQUEST_WRITTEN,     /* the store ran the submitted write; see `write_status` */
    TD_REQUEST_COMMITTED,   /* no error may be sent now: it would imply that nothing changed */
} td_request_phase;

typedef struct td_request {
    td_service *service;
    td_job job;

    /* Who asked, and what. */
    td_caller caller;          /* has no tenant until admitted, or on an open route */
    const char *listed_origin; /* its Origin, if --allow-origin lists it */
    int64_t began_ns;
    char made_id[17];
    td_headers headers;
    int64_t body_length; /* or TD_UNKNOWN_LENGTH */
    const struct td_route *route;
    bool is_head;
    unsigned allowed_methods; /* for a 405, as a set of 1 << td_method */
    const char *session;      /* these four are from the path, or NULL */
    const char *tensor;
    const char *op;
    const char *program_name;
    bool is_inference; /* its path is of the Open Inference Protocol, whose clients read errors
                          their own way */
    const struct td_console_file *file; /* on the console's routes, the file at its path */
    td_query query;
    td_wire wire;
    td_conditions conditions;
    int64_t timeout_ns;
    td_body *body;
    td_fingerprint *fingerprint; /* if it has an Idempotency-Key, and its route may write */

    /* Set by the route's `decode`. */
    td_program program;
    td_session_request session_settings;
    td_program_change *program_change;
    td_inference inference;

    /* Progress. */
    bool in_flight;
    bool is_surplus;      /* its connection exceeds the limit; set by the HTTP layer */
    td_status stopped_by; /* a deferred failure; the rest is read only to detect a repeat */
    bool key_is_checked;  /* the store looked it up, so an error means it was never applied */
    td_request_phase phase;

    /* Set by the route's `act`. */
    td_run run;
    td_status write_status;
    td_idempotency idempotency;
    td_outcome outcome;
    td_session_info session_info;
    bool created_session;

    td_answer answer;
    int sent_http_status; /* 0 until a reply is begun */
    td_status sent_status;
} td_request;

/* `request` must be zeroed. */
void td_request_init(td_request *request, td_service *service);
void td_request_finish(td_request *request);

/* The request's X-Request-Id, if that is valid; or else a generated id. */
const char *td_request_id(td_request *request);

/* The one point of admission: finds the route, and decides whether this client may use it now. */
TD_MUST_CHECK td_status td_request_route(td_request *request, const char *method,
                                         const char *target);
TD_MUST_CHECK td_status td_request_add_query(td_request *request, const char *raw_key,
                                             const char *raw_value);

/* These two check all that can be checked before the body is read. */
TD_MUST_CHECK td_status td_request_check_head(td_request *request);
TD_MUST_CHECK td_status td_request_expect_body(td_request *request);
TD_MUST_CHECK td_status td_request_feed(td_request *request, const void *bytes, size_t size);

/* These block. Flush before feeding more, if it must; and refill a reply that is waiting. */
bool td_request_must_flush(const td_request *request);
TD_MUST_CHECK td_status td_request_flush(td_request *request);
TD_MUST_CHECK td_status td_request_refill(td_request *request);

/* Fills `answer`. The timeout starts here, so that a slow upload does not use it up. */
TD_MUST_CHECK td_status td_request_serve(td_request *request);

/* The status to send: a 5xx becomes TD_OUTCOME_UNKNOWN if a keyed write may have been applied. */
TD_MUST_CHECK td_status td_request_final_status(td_request *request, td_status status);

/* For routes: TD_FORBIDDEN for a read token. */
TD_MUST_CHECK td_status td_request_check_may_write(td_request *request);

/* For routes: calls `write` with the request's Idempotency-Key, or with NULL if it has none. */
TD_MUST_CHECK td_status td_request_write(td_request *request,
                                         td_status (*write)(td_request *, td_idempotency *));

/* For routes: runs `program` into `outcome`, on the request's session or else on its ?device=. */
TD_MUST_CHECK td_status td_request_run(td_request *request);

/* For routes: reads ?limit= and ?after=. */
TD_MUST_CHECK td_status td_request_page(td_request *request, td_page *page);
