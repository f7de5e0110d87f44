/* Who may use the service. */
#pragma once

#include "server/headers.h"
#include "server/settings.h"

/*
 * With a token, the request must bear it. With neither that nor --no-auth, the server is on
 * loopback, and the one stranger who can reach it is a web page in a local browser; the Host and
 * Origin headers give that away.
 */
TD_MUST_CHECK td_status td_access_check(const td_settings *settings, const td_headers *headers,
                                        td_error *error);
