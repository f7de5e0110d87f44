/*
 * What tells the repeat of a request from another request with the same Idempotency-Key: a hash of
 * all that gives it meaning. The store keeps these, so the recipe is part of its format.
 */
#pragma once

#include "server/http/request.h"

/* Takes in the request's head, and sets its `fingerprint`. */
TD_MUST_CHECK td_status td_fingerprint_begin(td_request *request);

void td_fingerprint_feed(td_fingerprint *fingerprint, const void *bytes, size_t size);

/* Of all that has been taken in so far. */
void td_fingerprint_read(const td_fingerprint *fingerprint, uint8_t digest[static 16]);
