/* Error replies, as RFC 9457 problem details. Nothing here allocates, so nothing here fails. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define TD_PROBLEM_MEDIA_TYPE "application/problem+json"

/* Room for any problem. */
enum { TD_PROBLEM_SIZE = 12288 };

typedef struct td_problem_type {
    int http_status;
    const char *code; /* stable, and snake_case */
    const char *title;
} td_problem_type;

/* False for statuses that should never reach a client. If one did, it would read `overloaded`. */
bool td_has_problem_type(td_status status);
const td_problem_type *td_problem_type_of(td_status status);

/*
 * Writes valid UTF-8 JSON, whatever bytes the error quotes, and returns its length. Adds no NUL.
 * Inference clients need the detail to be repeated, as "error".
 */
size_t td_problem_write(const td_error *error, bool repeats_detail,
                        char text[static TD_PROBLEM_SIZE]);
