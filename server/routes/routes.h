/* The route table, and the handlers that it names. */
#pragma once

#include "server/http/request.h"

typedef enum td_route_trait {
    TD_ROUTE_OPEN = 1 << 0,        /* needs no token or memory, and works during a shutdown */
    TD_ROUTE_HAS_BODY = 1 << 1,    /* reads a body of its `role`; other routes ignore any */
    TD_ROUTE_NEGOTIATES = 1 << 2,  /* its reply follows Accept */
    TD_ROUTE_ON_RESERVE = 1 << 3,  /* works when --max-memory is used up */
    TD_ROUTE_WRITES = 1 << 4,      /* may write, and so takes an Idempotency-Key */
    TD_ROUTE_COMPUTES = 1 << 5,    /* only its body tells whether it writes */
    TD_ROUTE_CONDITIONAL = 1 << 6, /* If-Match and If-None-Match test its program's version */
} td_route_trait;

/* A handler may return TD_WOULD_BLOCK. All are then called again, except a finished `decode`. */
typedef td_status td_handler(td_request *request);

/* What /openapi.json says of a route, beyond what the rest of its row shows. */
typedef struct td_route_manual {
    const char *id; /* the operationId, plus an op's name; NULL omits the route */
    const char *summary;
    const char *reply; /* a response of server/openapi/components.c; NULL where an op decides */
    int statuses[2];   /* of that reply */
} td_route_manual;

typedef struct td_route {
    td_method method;
    const char *pattern; /* each placeholder, such as {session}, matches one segment */
    td_route_manual manual;
    td_handler *decode; /* reads the request, and is not repeated once it succeeds; or NULL */
    td_handler *act;    /* does the work that may write; or NULL */
    td_handler *answer; /* with an Idempotency-Key, also called just before the write commits */
    unsigned keys;      /* the query keys that it takes, besides `timeout` */
    unsigned traits;
    td_body_role role;
} td_route;

/* td_route_at returns NULL past the last route. */
size_t td_route_count(void);
const td_route *td_route_at(size_t number);

/* The route for CORS preflight requests, and for OPTIONS *. */
const td_route *td_preflight_route(void);

/* On TD_METHOD_NOT_ALLOWED, `allowed_methods` has a bit, 1 << td_method, for each valid method. */
TD_MUST_CHECK td_status td_route_find(const char *method, const char *raw_path,
                                      const td_route **route, unsigned *allowed_methods,
                                      td_error *error);

/* Fills the request's `session`, `tensor` and the like from the path that found its route. */
TD_MUST_CHECK td_status td_route_read_names(td_request *request, const char *raw_path);

bool td_is_inference_path(const char *raw_path);

const char *td_method_name(td_method method);

typedef struct td_method_list {
    char text[48];
} td_method_list;

/* A set of methods, as the Allow header writes it. */
td_method_list td_list_methods(unsigned methods);

/* sessions.c */
td_handler td_route_decode_settings, td_route_put_session, td_route_answer_put_session,
    td_route_describe_session, td_route_delete_session, td_route_answer_nothing,
    td_route_list_sessions;

/* tensors.c */
td_handler td_route_decode_put, td_route_decode_patch, td_route_decode_delete,
    td_route_write_tensor, td_route_answer_write, td_route_read_tensor, td_route_decode_import,
    td_route_answer_import, td_route_list_or_export;

/* compute.c */
td_handler td_route_decode_op, td_route_decode_program, td_route_compute, td_route_answer_outcome,
    td_route_decode_description, td_route_answer_types, td_route_list_ops, td_route_describe_op;

/* programs.c */
td_handler td_route_decode_call, td_route_decode_definition, td_route_decode_deletion,
    td_route_change_program, td_route_answer_definition, td_route_describe_program,
    td_route_list_programs;

/* inference.c */
td_handler td_route_inference_server, td_route_inference_ready, td_route_describe_model,
    td_route_model_ready, td_route_decode_inference, td_route_answer_inference;

/* documents.c */
td_handler td_route_console, td_route_openapi;

/* status.c */
td_handler td_route_info, td_route_metrics, td_route_liveness, td_route_readiness;
