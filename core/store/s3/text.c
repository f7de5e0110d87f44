#include "core/store/s3/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *td_s3_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

static char *escape(const char *text, const char *kept)
{
    char *escaped = malloc(3 * strlen(text) + 1), *end = escaped;
    if (!escaped)
        return NULL;
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr(kept, *text))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (unsigned char)*text);
    }
    *end = '\0';
    return escaped;
}

char *td_s3_escape_path(const char *path)
{
    return escape(path, "-._~/");
}

char *td_s3_escape_value(const char *value)
{
    return escape(value, "-._~");
}

td_status td_s3_out_of_memory(td_error *error)
{
    return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for a request to S3");
}
