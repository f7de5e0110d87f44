/* Statuses, and the error that explains one. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#define TD_MUST_CHECK __attribute__((warn_unused_result))
#define TD_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define TD_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum td_status {
    TD_OK = 0,

    /* The request cannot be read or routed. */
    TD_BAD_REQUEST,
    TD_INVALID_JSON,
    TD_INVALID_FILE,
    TD_INVALID_NAME,
    TD_UNAUTHORIZED,
    TD_FORBIDDEN,
    TD_ROUTE_NOT_FOUND,
    TD_METHOD_NOT_ALLOWED,
    TD_NOT_ACCEPTABLE,
    TD_UNSUPPORTED_MEDIA_TYPE,
    TD_LIMIT_EXCEEDED,
    TD_TOO_SLOW,

    /* It names something that is not there, or not as it expects. */
    TD_SESSION_NOT_FOUND,
    TD_TENSOR_NOT_FOUND,
    TD_PROGRAM_NOT_FOUND,
    TD_OP_NOT_FOUND,
    TD_SESSION_CONFLICT,
    TD_SESSION_ELSEWHERE,
    TD_PRECONDITION_FAILED,
    TD_ALREADY_APPLIED,

    /* It is readable, but wrong. */
    TD_INVALID_PARAMETER,
    TD_INVALID_SHAPE,
    TD_INVALID_DTYPE,
    TD_INVALID_VALUE,
    TD_INDEX_OUT_OF_RANGE,
    TD_DIVISION_BY_ZERO,
    TD_DEVICE_NOT_FOUND,
    TD_KEY_REUSED,
    TD_UNSUPPORTED_MODEL,

    /* It is right, but cannot be served now. */
    TD_OUT_OF_MEMORY,
    TD_OVERLOADED,
    TD_DEVICE_FAILED,
    TD_DISK_FULL,
    TD_STORE_UNAVAILABLE,
    TD_STORE_BUSY,
    TD_SESSION_DAMAGED,
    TD_OUTCOME_UNKNOWN,
    TD_DEADLINE_EXCEEDED,
    TD_CANCELLED,

    /* Never shown to a client. */
    TD_WOULD_BLOCK,     /* the work would wait or cost too much; nothing changed, so run it again */
    TD_SHAPE_UNKNOWN,   /* a dry run met a shape that depends on elements */
    TD_PROGRAM_CHANGED, /* a stored program was replaced since it was read; nothing has run */

    TD_STATUS_COUNT
} td_status;

/* Whether the request is at fault, and not the state of the server. */
static inline bool td_is_callers_fault(td_status status)
{
    return status != TD_OK && status < TD_OUT_OF_MEMORY;
}

enum { TD_NO_STEP = -1 };

typedef struct td_error {
    td_status code;
    int step;          /* the program step at fault, or TD_NO_STEP */
    const char *param; /* the parameter at fault, or NULL; static, or owned by the job's arena */
    char detail[768];  /* may quote client text, and may be cut inside a UTF-8 sequence */
} td_error;

/* Each fills `error`, with no step, and returns `code`. */
TD_MUST_CHECK TD_PRINTF(3, 4) td_status
    td_fail(td_error *error, td_status code, const char *format, ...);
TD_MUST_CHECK TD_PRINTF(4, 5) td_status
    td_fail_param(td_error *error, td_status code, const char *param, const char *format, ...);
TD_MUST_CHECK TD_PRINTF(4, 0) td_status td_vfail(td_error *error, td_status code, const char *param,
                                                 const char *format, va_list arguments);

/* Puts a place, such as "step 3", and a colon before the error's detail. Returns its code. */
TD_MUST_CHECK TD_PRINTF(2, 3) td_status td_locate(td_error *error, const char *format, ...);

#ifdef __clang_analyzer__
/* The analyser cannot see into other files, and would take a failure for a possible success. */
#define td_fail(error, code, ...) ((void)!td_fail(error, code, __VA_ARGS__), (code))
#define td_fail_param(error, code, ...) ((void)!td_fail_param(error, code, __VA_ARGS__), (code))
#endif

/* Returns from the calling function if `call` fails. */
#define TD_TRY(call)                                                                               \
    do {                                                                                           \
        td_status tried = (call);                                                                  \
        if (tried != TD_OK)                                                                        \
            return tried;                                                                          \
    } while (0)
