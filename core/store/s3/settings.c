#include "core/store/s3/settings.h"

#include "core/store/s3/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCHEME "s3://"
#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME HOST_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

/* S3's keys have up to 1,024 bytes, and a transfer's key takes 31 of those. */
enum { LONGEST_PREFIX = 992 };

static bool has_only(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

static bool has_controls(const char *text)
{
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return *text != '\0';
}

static int length_without_final_slashes(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '/')
        length--;
    return (int)length;
}

/* The URL. */

/* Servers and proxies tidy such segments away, so the objects would land under another prefix. */
static bool has_empty_or_dot_segment(const char *prefix)
{
    for (; *prefix; prefix = strchr(prefix, '/') + 1) {
        size_t dots = strspn(prefix, ".");
        if (dots <= 2 && prefix[dots] == '/')
            return true;
    }
    return false;
}

static td_status check_place(const td_s3_settings *settings, td_error *error)
{
    if (!isalnum((unsigned char)settings->bucket[0]) || !has_only(settings->bucket, NAME))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "an S3 bucket's name starts with a letter or a digit, and has only those, "
                       "dots, hyphens and underscores");
    if (has_controls(settings->prefix) || has_empty_or_dot_segment(settings->prefix))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "an S3 prefix cannot have a control character, or a segment that is empty, "
                       "'.' or '..'");
    if (strlen(settings->prefix) > LONGEST_PREFIX + 1)
        return td_fail(error, TD_INVALID_PARAMETER, "an S3 prefix can have at most %d bytes",
                       LONGEST_PREFIX);
    return TD_OK;
}

/* As in AWS's own tools, the prefix is taken as it is written, and is not percent-decoded. */
static td_status read_url(const char *url, td_s3_settings *settings, td_error *error)
{
    if (strncmp(url, SCHEME, strlen(SCHEME)))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "an S3 URL is s3://BUCKET or s3://BUCKET/PREFIX");
    const char *bucket = url + strlen(SCHEME), *slash = strchrnul(bucket, '/');
    const char *prefix = *slash ? slash + 1 : "";
    int length = length_without_final_slashes(prefix);
    settings->bucket = strndup(bucket, slash - bucket);
    settings->prefix = td_s3_format("%.*s%s", length, prefix, length > 0 ? "/" : "");
    if (!settings->bucket || !settings->prefix)
        return td_s3_out_of_memory(error);
    return check_place(settings, error);
}

/* Variables. An empty one counts as unset. */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *first_set(const char *name, const char *other)
{
    return variable(name) ? name : other;
}

/* Most of these go into headers, where a line break would start another. */
static td_status copy_variable(const char *name, const char *fallback, char **copy, td_error *error)
{
    const char *value = variable(name);
    value = value ? value : fallback;
    if (!value)
        return TD_OK;
    if (has_controls(value))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "%s has a control character, such as a line break", name);
    *copy = strdup(value);
    return *copy ? TD_OK : td_s3_out_of_memory(error);
}

static td_status read_credentials(td_s3_settings *settings, td_error *error)
{
    TD_TRY(copy_variable("AWS_ACCESS_KEY_ID", NULL, &settings->key_id, error));
    TD_TRY(copy_variable("AWS_SECRET_ACCESS_KEY", NULL, &settings->secret, error));
    if (!settings->key_id || !settings->secret)
        return td_fail(error, TD_INVALID_PARAMETER, "S3 needs credentials, but %s is not set",
                       settings->key_id ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
    return copy_variable("AWS_SESSION_TOKEN", NULL, &settings->token, error);
}

static td_status read_region(td_s3_settings *settings, td_error *error)
{
    const char *name = first_set("AWS_REGION", "AWS_DEFAULT_REGION");
    TD_TRY(copy_variable(name, "us-east-1", &settings->region, error));
    if (!has_only(settings->region, NAME))
        return td_fail(error, TD_INVALID_PARAMETER, "%s is not a region, such as us-east-1", name);
    return TD_OK;
}

static td_status read_ca_bundle(td_s3_settings *settings, td_error *error)
{
    TD_TRY(copy_variable("AWS_CA_BUNDLE", NULL, &settings->ca_bundle, error));
    if (settings->ca_bundle && access(settings->ca_bundle, R_OK) != 0)
        return td_fail(error, TD_INVALID_PARAMETER, "cannot read AWS_CA_BUNDLE: %m");
    return TD_OK;
}

/* The endpoint. */

/* AWS's certificates cover one label before the service's name, so a dotted bucket is a path. */
static void locate_at_aws(td_s3_settings *settings)
{
    const char *bucket = settings->bucket, *region = settings->region;
    const char *domain = strncmp(region, "cn-", 3) ? "amazonaws.com" : "amazonaws.com.cn";
    settings->scheme = "https";
    if (has_only(bucket, HOST_LABEL)) {
        settings->host = td_s3_format("%s.s3.%s.%s", bucket, region, domain);
        settings->bucket_path = strdup("");
    } else {
        settings->host = td_s3_format("s3.%s.%s", region, domain);
        settings->bucket_path = td_s3_format("/%s", bucket);
    }
}

/* NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which, unsigned flags)
{
    char *part = NULL;
    return curl_url_get(url, which, &part, flags) == CURLUE_OK ? part : NULL;
}

static bool has_part(CURLU *url, CURLUPart which)
{
    char *part = part_of(url, which, 0);
    bool has = part != NULL;
    curl_free(part);
    return has;
}

static void locate_at(CURLU *endpoint, td_s3_settings *settings)
{
    char *host = part_of(endpoint, CURLUPART_HOST, 0);
    char *port = part_of(endpoint, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    char *path = part_of(endpoint, CURLUPART_PATH, CURLU_URLDECODE);
    char *base = path ? td_s3_escape_path(path) : NULL;
    if (host && base) {
        settings->host = td_s3_format("%s%s%s", host, port ? ":" : "", port ? port : "");
        settings->bucket_path =
            td_s3_format("%.*s/%s", length_without_final_slashes(base), base, settings->bucket);
    }
    free(base);
    curl_free(path);
    curl_free(port);
    curl_free(host);
}

static const char *scheme_of(const char *url)
{
    if (!strncasecmp(url, "https://", strlen("https://")))
        return "https";
    return strncasecmp(url, "http://", strlen("http://")) ? NULL : "http";
}

static td_status read_endpoint(const char *name, CURLU *endpoint, td_s3_settings *settings,
                               td_error *error)
{
    const char *url = variable(name);
    settings->scheme = scheme_of(url);
    if (!settings->scheme || curl_url_set(endpoint, CURLUPART_URL, url, 0) != CURLUE_OK)
        return td_fail(error, TD_INVALID_PARAMETER, "%s is not an http:// or https:// URL", name);
    if (has_part(endpoint, CURLUPART_USER) || has_part(endpoint, CURLUPART_PASSWORD) ||
        has_part(endpoint, CURLUPART_QUERY) || has_part(endpoint, CURLUPART_FRAGMENT))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "%s cannot have a user, a password, a query or a fragment", name);
    locate_at(endpoint, settings);
    return TD_OK;
}

static td_status locate(td_s3_settings *settings, td_error *error)
{
    const char *name = first_set("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    if (variable(name)) {
        CURLU *endpoint = curl_url();
        td_status status = endpoint ? read_endpoint(name, endpoint, settings, error) : TD_OK;
        curl_url_cleanup(endpoint);
        TD_TRY(status);
    } else {
        locate_at_aws(settings);
    }
    return settings->host && settings->bucket_path ? TD_OK : td_s3_out_of_memory(error);
}

td_status td_s3_settings_read(const char *url, td_s3_settings *settings, td_error *error)
{
    *settings = (td_s3_settings){0};
    TD_TRY(read_url(url, settings, error));
    TD_TRY(read_credentials(settings, error));
    TD_TRY(read_region(settings, error));
    TD_TRY(read_ca_bundle(settings, error));
    return locate(settings, error);
}

void td_s3_settings_free(td_s3_settings *settings)
{
    free(settings->bucket);
    free(settings->prefix);
    free(settings->host);
    free(settings->bucket_path);
    free(settings->region);
    free(settings->key_id);
    free(settings->secret);
    free(settings->token);
    free(settings->ca_bundle);
}
