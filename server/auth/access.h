/* Who may use the service. */
#pragma once

#include "server/auth/tenants.h"
#include "server/http/headers.h"

/*
 * If the server has tokens, the request must carry one. With neither those nor --no-auth, the
 * server is on loopback, and the only untrusted party that can reach it is a web page in a local
 * browser, which the Host and Origin headers reveal.
 */
TD_MUST_CHECK td_status td_access_check(const td_settings *settings, td_tenants *tenants,
                                        const td_headers *headers, td_caller *caller,
                                        td_error *error);

/* Whether the request has an Origin that --allow-origin lists. */
bool td_origin_is_listed(const td_settings *settings, const td_headers *headers);
