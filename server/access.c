#include "server/access.h"

#include "server/listener.h"

#include <string.h>

/* The time taken depends only on the length of `offered`, which its sender knows. */
static bool equals_secret(const char *offered, const char *secret)
{
    size_t offered_length = strlen(offered);
    size_t secret_length = strlen(secret);
    volatile unsigned difference = offered_length != secret_length;
    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ secret[i % secret_length]);
    return difference == 0;
}

/* What follows `prefix`, in any case, or NULL if `text` does not start with it. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static td_status check_token(const char *authorization, const char *token, td_error *error)
{
    const char *offered = authorization ? after_prefix(authorization, "Bearer ") : NULL;
    if (!offered)
        return td_fail(error, TD_UNAUTHORIZED,
                       "this server needs a token: send 'Authorization: Bearer TOKEN'");
    if (!equals_secret(offered + strspn(offered, " "), token))
        return td_fail(error, TD_UNAUTHORIZED, "the bearer token is not valid");
    return TD_OK;
}

/* Any port will do, since a tunnel or a proxy may have changed it. */
static bool names_this_machine(const char *authority, const td_settings *settings)
{
    char host[256];
    bool bracketed = *authority == '[';
    size_t length = strcspn(authority + bracketed, bracketed ? "]" : ":");
    if (length >= sizeof host)
        return false;
    memcpy(host, authority + bracketed, length);
    host[length] = '\0';
    return !strcasecmp(host, settings->host) || !strcasecmp(host, "localhost") ||
           td_is_loopback_address(host);
}

static bool is_own_origin(const char *origin, const char *host)
{
    const char *authority = after_prefix(origin, "http://");
    return authority && host && !strcasecmp(authority, host);
}

td_status td_access_check(const td_settings *settings, const td_headers *headers, td_error *error)
{
    if (settings->token)
        return check_token(headers->values[TD_HEADER_AUTHORIZATION], settings->token, error);
    if (settings->no_auth)
        return TD_OK;

    const char *host = headers->values[TD_HEADER_HOST];
    const char *origin = headers->values[TD_HEADER_ORIGIN];
    if (host && !names_this_machine(host, settings))
        return td_fail(error, TD_FORBIDDEN,
                       "Host '%.255s' is not this machine; to serve other names, start tensord "
                       "with --token or --no-auth",
                       host);
    if (origin && !is_own_origin(origin, host))
        return td_fail(error, TD_FORBIDDEN,
                       "a page from Origin '%.255s' may not use a server that has no token",
                       origin);
    return TD_OK;
}
