/*
 * A hash of all that gives a request its meaning, which tells a retry from a different request with
 * the same Idempotency-Key. The store keeps these hashes, so how they are made is part of its
 * format.
 */
#pragma once

#include "server/http/request.h"

/* Hashes the request's head, and sets its `fingerprint`. */
TD_MUST_CHECK td_status td_fingerprint_begin(td_request *request);

void td_fingerprint_feed(td_fingerprint *fingerprint, const void *bytes, size_t size);

/* The hash of all that has been fed so far. */
void td_fingerprint_read(const td_fingerprint *fingerprint, uint8_t digest[static 16]);
