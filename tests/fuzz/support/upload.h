/* Uploads, decoded with no server. */
#pragma once

#include "proto/api/body.h"
#include "tests/fuzz/support/fuzz.h"

/*
 * `input` is a query, a newline and a body. Requires that the body reads the same however it is
 * split, that its first tensor survives being written and read again, and that no memory is left.
 */
void check_upload(td_body_role role, const char *content_type, bytes input);
