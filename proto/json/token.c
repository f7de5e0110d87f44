#include "proto/json/token.h"

#include "proto/json/number_text.h"

#include <string.h>

typedef struct word {
    const char *text;
    td_token token;
} word;

static const word *find_word(const char *at)
{
    static const word words[] = {
        {"true", TD_TOKEN_BOOL},           {"false", TD_TOKEN_BOOL},
        {"null", TD_TOKEN_NULL},           {"NaN", TD_TOKEN_NON_FINITE},
        {"Infinity", TD_TOKEN_NON_FINITE}, {"-Infinity", TD_TOKEN_NON_FINITE},
    };
    for (const word *known = words; known < words + TD_COUNT_OF(words); known++) {
        if (*at == known->text[0] && strncmp(at, known->text, strlen(known->text)) == 0)
            return known;
    }
    return NULL;
}

td_token td_word_at(const char *at)
{
    const word *found = find_word(at);
    return found ? found->token : TD_TOKEN_NONE;
}

const char *td_skip_token(const char *at, const char *end)
{
    const word *found = find_word(at);
    double ignored;
    return found ? at + strlen(found->text) : td_text_to_f64(at, end, &ignored);
}

td_status td_fail_syntax(td_error *error, const char *document, const char *at, const char *problem)
{
    enum { QUOTED_BYTES = 24 };
    size_t line = 1;
    const char *line_start = document;
    for (const char *next; (next = memchr(line_start, '\n', (size_t)(at - line_start))); line++)
        line_start = next + 1;
    size_t column = (size_t)(at - line_start) + 1;

    int quoted = 0;
    while (quoted < QUOTED_BYTES && (unsigned char)at[quoted] >= ' ')
        quoted++;
    return td_fail(error, TD_INVALID_JSON, "invalid JSON at line %zu, column %zu: %s%s%.*s", line,
                   column, problem, quoted > 0 ? ", at: " : "", quoted, at);
}
