/* The smallest pieces of JSON. Each function relies on a NUL somewhere after the text it reads. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>

typedef enum td_token {
    TD_TOKEN_NONE,
    TD_TOKEN_NULL,
    TD_TOKEN_BOOL,
    TD_TOKEN_INTEGER,
    TD_TOKEN_DECIMAL,    /* a number with a fraction or an exponent, or -0 */
    TD_TOKEN_NON_FINITE, /* NaN, Infinity or -Infinity, as Python writes them */
} td_token;

static inline bool td_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* ASCII that stands for itself in a string. */
static inline bool td_is_plain(char c)
{
    return (signed char)c >= ' ' && c != '"' && c != '\\';
}

static inline const char *td_skip_space(const char *at)
{
    while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

td_token td_word_at(const char *at);

/* Classifies the token at `at`. It stops at a decimal point, after which most digits come. */
static inline td_token td_token_at(const char *at)
{
    const char *first = at + (*at == '-');
    const char *after = first;
    while (td_is_digit(*after))
        after++;
    if (after == first)
        return td_word_at(at);
    if (*first == '0' && after > first + 1)
        return TD_TOKEN_NONE;
    if (*after == '.')
        return td_is_digit(after[1]) ? TD_TOKEN_DECIMAL : TD_TOKEN_NONE;

    /* Only a float has a negative zero, and this is how Go writes it. */
    bool negative_zero = *first == '0' && first > at;
    return *after == 'e' || *after == 'E' || negative_zero ? TD_TOKEN_DECIMAL : TD_TOKEN_INTEGER;
}

/* Where the token that starts at `at` stops. */
const char *td_skip_token(const char *at, const char *end);

/* TD_INVALID_JSON: the problem, the line and column of `at` in `document`, and what is there. */
TD_MUST_CHECK td_status td_fail_syntax(td_error *error, const char *document, const char *at,
                                       const char *problem);
