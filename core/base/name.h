/* The rules for the names of sessions, tensors and programs. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { TD_MAX_NAME_BYTES = 255, TD_MAX_PROGRAM_NAME_BYTES = 128 };

/*
 * A program is stored as a tensor, whose name is this and then the program's. No client can give a
 * tensor such a name, and all of them sort before the names that a client can give. A tab is
 * the first control character that zip libraries take in an npz file.
 */
#define TD_PROGRAM_PREFIX "\tprogram/"
#define TD_PAST_PROGRAMS "\n"

/* The name of the program that is stored under `key`; or NULL, if that is an ordinary tensor's. */
static inline const char *td_program_in_key(const char *key)
{
    size_t length = strlen(TD_PROGRAM_PREFIX);
    return strncmp(key, TD_PROGRAM_PREFIX, length) == 0 ? key + length : NULL;
}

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
TD_MUST_CHECK td_status td_check_program_name(const char *name, td_error *error);
