/* The rule for the names of sessions and tensors. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { TD_MAX_NAME_BYTES = 255 };

/* For searches, where most candidates differ in their first byte. */
static inline bool td_same_text(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0;
}

/* The length of the longest prefix of `text` that is whole, valid UTF-8. */
size_t td_utf8_prefix(const char *text, size_t length);

/* TD_INVALID_NAME unless the name is valid. `what` is "session", "tensor" or the like. */
TD_MUST_CHECK td_status td_check_name(const char *what, const char *name, size_t length,
                                      td_error *error);
