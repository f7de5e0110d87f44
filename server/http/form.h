/*
 * Takes the one file out of a multipart/form-data body, with libmicrohttpd's post processor. The
 * request sees only that file, as a body of no stated type or length. So a retry has the same
 * fingerprint, although its boundary is new.
 */
#pragma once

#include "server/http/request.h"

#include <microhttpd.h>

typedef struct td_form td_form;

/* Call before td_request_check_head. Leaves `*form` alone if there is none. The job owns it. */
TD_MUST_CHECK td_status td_form_open(struct MHD_Connection *connection, td_request *request,
                                     td_form **form);

/* These stand for the request's own. */
TD_MUST_CHECK td_status td_form_feed(td_form *form, const void *bytes, size_t size);
bool td_form_must_flush(const td_form *form);
TD_MUST_CHECK td_status td_form_flush(td_form *form);

/* Checks that the form was whole. May give TD_WOULD_BLOCK, and may be repeated. */
TD_MUST_CHECK td_status td_form_end(td_form *form);
