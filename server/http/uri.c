#include "server/http/uri.h"

#include "core/base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *const key_names[TD_QUERY_KEY_COUNT] = {
    [TD_QUERY_TIMEOUT] = "timeout",     [TD_QUERY_DEVICE] = "device",
    [TD_QUERY_SLICE] = "slice",         [TD_QUERY_LIMIT] = "limit",
    [TD_QUERY_AFTER] = "after",         [TD_QUERY_FORMAT] = "format",
    [TD_QUERY_FLAT] = "flat",           [TD_QUERY_INT64] = "int64",
    [TD_QUERY_DTYPE] = "dtype",         [TD_QUERY_SHAPE] = "shape",
    [TD_QUERY_NULL] = "null",           [TD_QUERY_CAST] = "cast",
    [TD_QUERY_COLUMNS] = "columns",     [TD_QUERY_HEADER] = "header",
    [TD_QUERY_DELIMITER] = "delimiter", [TD_QUERY_DECIMAL] = "decimal",
    [TD_QUERY_SKIP] = "skip",           [TD_QUERY_BLANK] = "blank",
    [TD_QUERY_TOTAL] = "total",         [TD_QUERY_PROFILE] = "profile",
};

/* What follows the scheme of an HTTP URL, or NULL. A proxy in front may have ended the TLS. */
static const char *after_scheme(const char *url)
{
    if (!strncasecmp(url, "http://", strlen("http://")))
        return url + strlen("http://");
    return strncasecmp(url, "https://", strlen("https://")) ? NULL : url + strlen("https://");
}

/* Where a host and its optional port end, or NULL if `text` does not start with a host. */
static const char *authority_end(const char *text)
{
    const char *end = text;
    if (*text == '[') {
        end += 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
        end = *end == ']' && end > text + 1 ? end + 1 : text;
    } else {
        while (isalnum((unsigned char)*end) || (*end && strchr("-._~%!$&'()*+,;=", *end)))
            end++;
    }
    if (end == text)
        return NULL;
    return *end == ':' ? end + 1 + strspn(end + 1, "0123456789") : end;
}

td_status td_target_read(const char *target, bool is_options, td_headers *headers,
                         const char **raw_path, td_error *error)
{
    *raw_path = target;
    if (*target == '/' || (is_options && !strcmp(target, "*")))
        return TD_OK;
    const char *authority = after_scheme(target);
    const char *path = authority ? authority_end(authority) : NULL;
    if (!path || (*path && *path != '/'))
        return td_fail(error, TD_BAD_REQUEST,
                       "a request's target must be /PATH or http://HOST[:PORT]/PATH");
    const char *empty_path = is_options ? "*" : "/";
    *raw_path = *path ? path : empty_path;
    return td_headers_replace_host(headers, authority, (size_t)(path - authority), error);
}

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* Decodes in place, since no escape is shorter than its byte. */
td_status td_uri_decode(td_job *job, const char *raw, size_t length, const char **decoded)
{
    char *text = td_job_copy_text(job, raw, length);
    if (!text)
        return TD_OUT_OF_MEMORY;

    char *end = text;
    for (const char *next = text; *next; end++) {
        if (*next != '%') {
            *end = *next++;
            continue;
        }
        if (!isxdigit((unsigned char)next[1]) || !isxdigit((unsigned char)next[2]))
            return td_fail(&job->error, TD_BAD_REQUEST,
                           "'%.3s' in the URL is not an escape; write a percent sign as %%25",
                           next);
        *end = (char)(hex_value(next[1]) * 16 + hex_value(next[2]));
        if (*end == '\0')
            return td_fail(&job->error, TD_BAD_REQUEST, "a URL cannot hold %%00");
        next += 3;
    }
    *end = '\0';
    *decoded = text;
    return TD_OK;
}

const char *td_query_key_name(td_query_key key)
{
    return key_names[key];
}

static td_status refuse_key(td_job *job, unsigned allowed, const char *key)
{
    const int close_enough = 2;
    char list[TD_QUERY_KEY_COUNT * 12] = "";
    size_t used = 0;
    td_suggestion suggestion = {.typed = key};
    for (td_query_key known = 0; known < TD_QUERY_KEY_COUNT; known++) {
        if (allowed & 1U << known) {
            td_suggestion_offer(&suggestion, key_names[known]);
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                     key_names[known]);
        }
    }
    if (suggestion.nearest && suggestion.distance <= close_enough)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, key,
                             "this route has no query parameter '%s'; did you mean '%s'?", key,
                             suggestion.nearest);
    return td_fail_param(&job->error, TD_INVALID_PARAMETER, key,
                         "this route has no query parameter '%.200s'; it takes %s", key, list);
}

td_status td_query_add(td_query *query, td_job *job, unsigned allowed, const char *raw_key,
                       const char *raw_value)
{
    if (*raw_key == '\0' && !raw_value) /* a stray '&' */
        return TD_OK;
    const char *name = "";
    TD_TRY(td_uri_decode(job, raw_key, strlen(raw_key), &name));

    td_query_key key = 0;
    while (key < TD_QUERY_KEY_COUNT && strcmp(name, key_names[key]) != 0)
        key++;
    if (key == TD_QUERY_KEY_COUNT || !(allowed & 1U << key))
        return refuse_key(job, allowed, name);
    if (query->values[key])
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, name,
                             "the query parameter '%s' is repeated", name);
    return td_uri_decode(job, raw_value, raw_value ? strlen(raw_value) : 0, &query->values[key]);
}

td_wire_text td_query_wire_text(const td_query *query, const char *accept)
{
    return (td_wire_text){
        .accept = accept,
        .format = query->values[TD_QUERY_FORMAT],
        .dtype = query->values[TD_QUERY_DTYPE],
        .shape = query->values[TD_QUERY_SHAPE],
        .cast = query->values[TD_QUERY_CAST],
        .null = query->values[TD_QUERY_NULL],
        .flat = query->values[TD_QUERY_FLAT],
        .int64 = query->values[TD_QUERY_INT64],
        .columns = query->values[TD_QUERY_COLUMNS],
        .header = query->values[TD_QUERY_HEADER],
        .delimiter = query->values[TD_QUERY_DELIMITER],
        .decimal = query->values[TD_QUERY_DECIMAL],
        .skip = query->values[TD_QUERY_SKIP],
        .blank = query->values[TD_QUERY_BLANK],
        .total = query->values[TD_QUERY_TOTAL],
        .profile = query->values[TD_QUERY_PROFILE],
    };
}

td_status td_query_forbid(const td_query *query, unsigned keys, const char *reason, td_error *error)
{
    for (td_query_key key = 0; key < TD_QUERY_KEY_COUNT; key++) {
        if (keys & 1U << key && query->values[key])
            return td_fail_param(error, TD_INVALID_PARAMETER, key_names[key], "?%s= %s",
                                 key_names[key], reason);
    }
    return TD_OK;
}
