#include "server/config/quantity.h"

#include "core/base/checked.h"
#include "proto/json/token.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Returns what follows the digits, or NULL if there are none. Stops counting at INT64_MAX. */
static const char *read_digits(const char *text, int64_t *count)
{
    if (!td_is_digit(*text))
        return NULL;
    for (*count = 0; td_is_digit(*text); text++) {
        if (!td_checked_mul(*count, 10, count) || !td_checked_add(*count, *text - '0', count))
            *count = INT64_MAX;
    }
    return text;
}

bool td_parse_count(const char *text, int64_t *count)
{
    const char *rest = read_digits(text, count);
    return rest && *rest == '\0';
}

bool td_parse_size(const char *text, int64_t *bytes)
{
    static const char units[] = "KMGT";
    const char *rest = read_digits(text, bytes);
    if (!rest || *rest == '\0')
        return rest != NULL;

    const char *unit = strchr(units, toupper((unsigned char)*rest));
    if (!unit || rest[1] != '\0')
        return false;
    if (!td_checked_mul(*bytes, INT64_C(1024) << (10 * (unit - units)), bytes))
        *bytes = INT64_MAX;
    return true;
}

bool td_parse_delay(const char *text, int64_t *ns)
{
    const double thirty_years = 1e9;
    if (text[strspn(text, "0123456789.eE+-")] != '\0') /* strtod also takes "inf" and hex */
        return false;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (*end != '\0' || end == text || seconds < 0)
        return false;
    *ns = (int64_t)ceil(fmin(seconds, thirty_years) * TD_SECOND_NS);
    return true;
}

bool td_parse_duration(const char *text, int64_t *ns)
{
    return td_parse_delay(text, ns) && *ns > 0;
}
