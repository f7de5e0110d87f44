/* Which format is meant: by a media type, or by an Accept header. */
#include "proto/formats/wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    const char *media_type;
} formats[TD_FORMAT_COUNT] = {
    [TD_FORMAT_JSON] = {"json", "application/json"},
    [TD_FORMAT_NPY] = {"npy", "application/x-npy"},
    [TD_FORMAT_SAFETENSORS] = {"safetensors", "application/x-safetensors"},
    [TD_FORMAT_RAW] = {"raw", "application/octet-stream"},
    [TD_FORMAT_NPZ] = {"npz", "application/x-npz"},
    [TD_FORMAT_CSV] = {"csv", "text/csv"},
};

const char *td_format_name(td_format format)
{
    return formats[format].name;
}

const char *td_format_media_type(td_format format)
{
    return formats[format].media_type;
}

td_short_text td_list_formats(const char *(*text_of)(td_format))
{
    td_short_text list = {""};
    size_t used = 0;
    for (td_format format = 0; format < TD_FORMAT_COUNT; format++)
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s",
                                 used ? ", " : "", text_of(format));
    return list;
}

/* A media type without its parameters. */
typedef struct media_range {
    const char *start;
    size_t length;
} media_range;

static media_range media_range_at(const char *text)
{
    text += strspn(text, " \t");
    return (media_range){text, strcspn(text, " \t;,")};
}

static bool is(media_range type, const char *name)
{
    return type.length == strlen(name) && strncasecmp(type.start, name, type.length) == 0;
}

bool td_is_media_type(const char *content_type, const char *name)
{
    return content_type && is(media_range_at(content_type), name);
}

/* Accept. */

typedef struct preference {
    int precision; /* of the matching media range; the most specific one wins */
    double quality;
    const char *place; /* in the header */
} preference;

static int match_precision(media_range range, td_format format)
{
    if (is(range, formats[format].media_type))
        return 3;
    const char *family = format == TD_FORMAT_CSV ? "text/*" : "application/*";
    return is(range, family) ? 2 : is(range, "*/*") || is(range, "*");
}

static double quality_between(const char *at, const char *end)
{
    while ((at = memchr(at, ';', (size_t)(end - at)))) {
        at += 1 + strspn(at + 1, " \t");
        if (strncasecmp(at, "q=", 2) == 0)
            return strtod(at + 2, NULL);
    }
    return 1;
}

static bool is_preferred(const preference *a, const preference *b)
{
    if (a->quality != b->quality)
        return a->quality > b->quality;
    return a->precision != b->precision ? a->precision > b->precision : a->place < b->place;
}

int td_formats_accepted(const char *accept, td_format ranked[static TD_FORMAT_COUNT])
{
    if (!accept || strcmp(accept, "*/*") == 0 || accept[strspn(accept, " \t")] == '\0') {
        for (td_format format = 0; format < TD_FORMAT_COUNT; format++)
            ranked[format] = format;
        return TD_FORMAT_COUNT;
    }

    preference preferences[TD_FORMAT_COUNT] = {{0}};
    for (const char *at = accept; *at != '\0';) {
        const char *end = strchrnul(at, ',');
        media_range range = media_range_at(at);
        for (td_format format = 0; format < TD_FORMAT_COUNT; format++) {
            int precision = match_precision(range, format);
            if (precision > preferences[format].precision)
                preferences[format] = (preference){precision, quality_between(at, end), at};
        }
        at = end + (*end == ',');
    }

    int count = 0;
    for (td_format format = 0; format < TD_FORMAT_COUNT; format++) {
        if (!(preferences[format].quality > 0))
            continue;
        int rank = count++;
        for (; rank > 0 && is_preferred(&preferences[format], &preferences[ranked[rank - 1]]);
             rank--)
            ranked[rank] = ranked[rank - 1];
        ranked[rank] = format;
    }
    return count;
}

/* Bodies. */

static bool is_any(media_range type, const char *const *names)
{
    while (*names && !is(type, *names))
        names++;
    return *names != NULL;
}

/* What systems call a file by its extension. Windows gives .csv the type of Excel's own files. */
static const char *const tables[] = {"text/csv", "text/tab-separated-values", "application/csv",
                                     "application/vnd.ms-excel", NULL};
static const char *const archives[] = {"application/gzip", "application/x-gzip", "application/zip",
                                       "application/x-zip-compressed", NULL};

td_status td_format_of_body(const char *content_type, const td_wire *wire, td_typing *typing,
                            td_format *format, td_error *error)
{
    /* Tools send these types by default: curl -d sends the form type, and fetch text/plain. */
    media_range type = media_range_at(content_type ? content_type : "");
    bool is_untyped = type.length == 0 || is(type, TD_URL_ENCODED_FORM);
    bool is_text = strncasecmp(type.start, "text/", strlen("text/")) == 0;
    bool is_bytes = is(type, formats[TD_FORMAT_RAW].media_type);
    bool is_table = is_any(type, tables);
    *typing = is_table || wire->csv.first_stated ? TD_PERHAPS_CSV
              : is_untyped && wire->states_shape ? TD_PERHAPS_RAW
                                                 : TD_NOT_RAW;
    if (is_untyped || is_text || is_table || is_any(type, archives) ||
        (is_bytes && !wire->states_shape))
        return TD_OK;

    *typing = TD_TYPED;
    for (*format = 0; *format < TD_FORMAT_COUNT; ++*format) {
        if (is(type, formats[*format].media_type))
            return TD_OK;
    }
    *format = TD_FORMAT_JSON;
    const char *suffix = memrchr(type.start, '+', type.length);
    if (suffix && is(media_range_at(suffix), "+json"))
        return TD_OK;
    return td_fail(error, TD_UNSUPPORTED_MEDIA_TYPE, "Content-Type '%.100s' is none of %s",
                   content_type, td_list_formats(td_format_media_type).text);
}
