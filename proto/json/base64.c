#include "proto/json/base64.h"

#include <pthread.h>
#include <string.h>

enum { SPACE = 64, OTHER };

/* Each character's six-bit value, or SPACE or OTHER. */
static uint8_t sextets[256];

static void fill_sextets(void)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    memset(sextets, OTHER, sizeof sextets);
    for (uint8_t i = 0; alphabet[i]; i++)
        sextets[(uint8_t)alphabet[i]] = i;
    sextets['-'] = sextets['+'];
    sextets['_'] = sextets['/'];
    sextets[' '] = sextets['\r'] = sextets['\n'] = SPACE;
}

td_status td_base64_measure(const char *text, int64_t *size, td_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_sextets);

    int64_t digits = 0;
    const char *at = text;
    for (; sextets[(uint8_t)*at] != OTHER; at++)
        digits += sextets[(uint8_t)*at] != SPACE;
    if (at[strspn(at, "= \r\n")] != '\0')
        return td_fail(error, TD_INVALID_VALUE, "base64 has a stray character at offset %td",
                       at - text);
    if (digits % 4 == 1)
        return td_fail(error, TD_INVALID_VALUE, "base64 ends in the middle of a byte");
    *size = digits * 3 / 4;
    return TD_OK;
}

void td_base64_decode(const char *text, uint8_t *bytes)
{
    uint32_t bits = 0;
    int held = 0;
    for (uint8_t sextet; (sextet = sextets[(uint8_t)*text]) != OTHER; text++) {
        if (sextet == SPACE)
            continue;
        bits = bits << 6 | sextet;
        held += 6;
        if (held >= 8) {
            held -= 8;
            *bytes++ = (uint8_t)(bits >> held);
        }
    }
}
