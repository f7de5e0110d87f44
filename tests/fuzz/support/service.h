/* The service with no sockets: little memory, a short deadline, and one session in memory. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

#define SESSION "/v1/sessions/s"

/* The tensors that the session holds before every request, besides programs `score` and `keep`. */
enum { STORED_COUNT = 12 };
extern const char *const stored_names[STORED_COUNT];

/*
 * Serves one request, whose `head` is "METHOD TARGET" and then a line for each header. Requires
 * that a JSON reply parses, and that a request which commits nothing changes nothing. `reply` may
 * be NULL; otherwise free it with free_bytes. With FUZZ_TRACE set, it prints what passes.
 */
td_status serve(bytes head, bytes body, bytes *reply);

/* The same, but in the session as the last request left it, which must still have its tensors. */
td_status serve_next(bytes head, bytes body, bytes *reply);

/* POSTs to a path below the session's. */
td_status post(bytes path, bytes body, bytes *reply);
