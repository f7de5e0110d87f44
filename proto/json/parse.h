/* A JSON document's structure. Numbers and arrays of them stay as text, for array.h to read. */
#pragma once

#include "proto/json/lift.h"

typedef enum td_json_kind {
    TD_JSON_NULL,
    TD_JSON_BOOL,
    TD_JSON_NUMBER,
    TD_JSON_STRING,
    TD_JSON_ARRAY, /* still text, since it holds no object */
    TD_JSON_LIST,  /* an array whose items are parsed */
    TD_JSON_OBJECT,
} td_json_kind;

/* In the job's arena. */
typedef struct td_json {
    const char *key; /* of an object's member */
    td_json_kind kind;
    union {
        td_text_span span; /* of a bool, a number or an array; it points into the document */
        const char *string;
        struct {
            const struct td_json *items; /* or members */
            size_t count;
        };
    };
} td_json;

/* `text[length]` must be a NUL. A byte order mark is skipped. */
TD_MUST_CHECK td_status td_json_parse(td_job *job, const char *text, size_t length, td_json *root);

/*
 * The functions below refuse an unexpected value with TD_INVALID_PARAMETER. `what` names the value
 * in the message, such as "a step" or "'out'".
 */

TD_MUST_CHECK td_status td_json_mismatch(td_job *job, const td_json *value, const char *what,
                                         const char *expected);

/* Either kind of array, as a TD_JSON_LIST. */
TD_MUST_CHECK td_status td_json_list(td_job *job, const td_json *value, const char *what,
                                     td_json *list);

/* An object with any keys, but no duplicates. `[]` counts as an empty one, as PHP writes it. */
TD_MUST_CHECK td_status td_json_map(td_job *job, const td_json *value, const char *what,
                                    td_json *object);

/* The member with this key, or NULL. */
const td_json *td_json_member(const td_json *object, const char *key);

typedef struct td_member {
    const char *name;
    const char *alias;    /* or NULL */
    const td_json *value; /* out; NULL where absent */
} td_member;

/* Matches an object's members to `fields`. The error for an unknown key suggests the nearest. */
TD_MUST_CHECK td_status td_json_bind(td_job *job, const td_json *value, const char *what,
                                     td_member *fields, size_t count);

/* Whether a value is there, and not null. */
static inline bool td_json_given(const td_json *value)
{
    return value && value->kind != TD_JSON_NULL;
}

/* Returns `status`. If it is a failure that names no parameter yet, it is attributed to `param`. */
TD_MUST_CHECK td_status td_attribute_error(td_job *job, const char *param, td_status status);
