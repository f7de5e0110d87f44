/* A tensor in JSON: a bare scalar or array, or an object with dtype, shape, and data or base64. */
#pragma once

#include "proto/formats/wire.h"
#include "proto/json/array.h"

/*
 * `wire` says what the query states about this tensor, and its `cast` is the dtype to read it as if
 * nothing states one. `what` names the tensor in messages. The job owns the buffer.
 */
TD_MUST_CHECK td_status td_read_literal(td_job *job, const td_json *value, const char *what,
                                        const td_wire *wire, td_literal *literal);
