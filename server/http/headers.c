#include "server/http/headers.h"

#include "proto/api/body.h"
#include "server/config/quantity.h"

#include <ctype.h>
#include <string.h>

#define NAME(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    size_t length;
    bool is_list;
} known[TD_HEADER_COUNT] = {
    [TD_HEADER_HOST] = {NAME("Host")},
    [TD_HEADER_ORIGIN] = {NAME("Origin")},
    [TD_HEADER_AUTHORIZATION] = {NAME("Authorization")},
    [TD_HEADER_CONTENT_LENGTH] = {NAME("Content-Length")},
    [TD_HEADER_TRANSFER_ENCODING] = {NAME("Transfer-Encoding")},
    [TD_HEADER_CONTENT_TYPE] = {NAME("Content-Type")},
    [TD_HEADER_CONTENT_ENCODING] = {NAME("Content-Encoding")},
    [TD_HEADER_CONTENT_RANGE] = {NAME("Content-Range")},
    [TD_HEADER_EXPECT] = {NAME("Expect")},
    [TD_HEADER_ACCEPT] = {NAME("Accept"), true},
    [TD_HEADER_IDEMPOTENCY_KEY] = {NAME("Idempotency-Key")},
    [TD_HEADER_REQUEST_ID] = {NAME("X-Request-Id"), true},
    [TD_HEADER_JSON_LENGTH] = {NAME("Inference-Header-Content-Length")},
    [TD_HEADER_IF_MATCH] = {NAME("If-Match"), true},
    [TD_HEADER_IF_NONE_MATCH] = {NAME("If-None-Match"), true},
    [TD_HEADER_IF_MODIFIED_SINCE] = {NAME("If-Modified-Since")},
    [TD_HEADER_IF_UNMODIFIED_SINCE] = {NAME("If-Unmodified-Since")},
};

const char *td_header_name(td_header header)
{
    return known[header].name;
}

/* The length of `text`, or 0 if it is not a token. */
static size_t token_length(const char *text)
{
    const char *end = text;
    while (isalnum((unsigned char)*end) || *end == '-' || (*end && strchr("_!#$%&'*+.^`|~", *end)))
        end++;
    return *end == '\0' ? (size_t)(end - text) : 0;
}

/* Appends `value` to a list header. If `earlier` is last in `copies`, it grows in place. */
static const char *join(td_headers *headers, const char *earlier, const char *value)
{
    size_t length = strlen(earlier);
    bool is_last = earlier + length + 1 == headers->copies + headers->copies_size;
    size_t start = headers->copies_size - (is_last ? length + 1 : 0);
    size_t end = start + length + strlen(", ") + strlen(value) + 1;
    if (end > sizeof headers->copies)
        return NULL;
    char *text = memmove(headers->copies + start, earlier, length);
    stpcpy(stpcpy(text + length, ", "), value);
    headers->copies_size = end;
    return text;
}

/* Sets a header to the first `length` bytes of `value`. */
static td_status set_copy(td_headers *headers, td_header header, const char *value, size_t length,
                          td_error *error)
{
    if (length >= sizeof headers->copies - headers->copies_size)
        return td_fail(error, TD_LIMIT_EXCEEDED, "the value of %s is too long", known[header].name);
    char *text = memcpy(headers->copies + headers->copies_size, value, length);
    text[length] = '\0';
    headers->copies_size += length + 1;
    headers->values[header] = text;
    return TD_OK;
}

/*
 * libmicrohttpd 0.9 keeps white space after a value, so it does not treat "chunked " as chunked.
 * That header is therefore left untrimmed, to be refused.
 */
static td_status trim(td_headers *headers, td_header header, td_error *error)
{
    const char *value = headers->values[header];
    size_t length = strlen(value);
    while (length > 0 && isblank((unsigned char)value[length - 1]))
        length--;
    if (value[length] == '\0' || header == TD_HEADER_TRANSFER_ENCODING)
        return TD_OK;
    return set_copy(headers, header, value, length, error);
}

static td_status set_header(td_headers *headers, td_header header, const char *value,
                            td_error *error)
{
    const char *earlier = headers->values[header];
    if (earlier && !known[header].is_list)
        return td_fail(error, TD_BAD_REQUEST, "the %s header is repeated", known[header].name);
    headers->values[header] = earlier ? join(headers, earlier, value) : value;
    if (headers->values[header])
        return trim(headers, header, error);
    return td_fail(error, TD_LIMIT_EXCEEDED,
                   "repeated headers may hold %zu bytes in all; send %s on one line",
                   sizeof headers->copies, known[header].name);
}

td_status td_headers_add(td_headers *headers, const char *name, const char *value, td_error *error)
{
    size_t length = token_length(name);
    if (length == 0)
        return td_fail(error, TD_BAD_REQUEST, "'%s' is not a valid header name", name);
    if (strchr(value, '\r'))
        return td_fail(error, TD_BAD_REQUEST, "the %s header holds a carriage return", name);
    for (td_header header = 0; header < TD_HEADER_COUNT; header++) {
        if (length == known[header].length && !strcasecmp(name, known[header].name))
            return set_header(headers, header, value, error);
    }
    return TD_OK;
}

td_status td_headers_replace_host(td_headers *headers, const char *host, size_t length,
                                  td_error *error)
{
    return set_copy(headers, TD_HEADER_HOST, host, length, error);
}

bool td_header_is(const td_headers *headers, td_header header, const char *value)
{
    return headers->values[header] && !strcasecmp(headers->values[header], value);
}

td_status td_headers_body_length(const td_headers *headers, bool http_1_0, int64_t *length,
                                 td_error *error)
{
    const char *stated = headers->values[TD_HEADER_CONTENT_LENGTH];
    const char *encoding = headers->values[TD_HEADER_TRANSFER_ENCODING];
    *length = encoding ? TD_UNKNOWN_LENGTH : 0;

    if (encoding && stated)
        return td_fail(error, TD_BAD_REQUEST,
                       "a request cannot have both Content-Length and Transfer-Encoding");
    if (encoding && http_1_0)
        return td_fail(error, TD_BAD_REQUEST, "HTTP/1.0 has no Transfer-Encoding");
    if (encoding && !td_header_is(headers, TD_HEADER_TRANSFER_ENCODING, "chunked"))
        return td_fail(error, TD_BAD_REQUEST, "Transfer-Encoding must be 'chunked', not '%s'",
                       encoding);
    if (stated && !td_parse_count(stated, length))
        return td_fail(error, TD_BAD_REQUEST, "Content-Length must be a number, not '%s'", stated);
    return TD_OK;
}

bool td_headers_say_gzip(const td_headers *headers)
{
    return td_header_is(headers, TD_HEADER_CONTENT_ENCODING, "gzip") ||
           td_header_is(headers, TD_HEADER_CONTENT_ENCODING, "x-gzip") ||
           td_header_is(headers, TD_HEADER_CONTENT_ENCODING, "deflate");
}

td_status td_headers_check_body(const td_headers *headers, td_error *error)
{
    const char *encoding = headers->values[TD_HEADER_CONTENT_ENCODING];
    if (encoding && !td_header_is(headers, TD_HEADER_CONTENT_ENCODING, "identity") &&
        !td_headers_say_gzip(headers))
        return td_fail(error, TD_UNSUPPORTED_MEDIA_TYPE,
                       "Content-Encoding '%s' is not supported; use gzip, deflate or none",
                       encoding);
    if (headers->values[TD_HEADER_CONTENT_RANGE])
        return td_fail(
            error, TD_BAD_REQUEST,
            "Content-Range is not supported; PATCH with ?slice= writes part of a tensor");
    return TD_OK;
}
