#include "server/auth/access.h"

#include "server/http/listener.h"

#include <string.h>

/* What follows `prefix`, in any case, or NULL if `text` does not start with it. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static td_status check_token(td_tenants *tenants, const char *authorization, td_caller *caller,
                             td_error *error)
{
    const char *offered = authorization ? after_prefix(authorization, "Bearer ") : NULL;
    if (!offered)
        return td_fail(error, TD_UNAUTHORIZED,
                       "this server needs a token: send 'Authorization: Bearer TOKEN'");
    *caller = td_tenants_identify(tenants, offered + strspn(offered, " "));
    return caller->tenant ? TD_OK
                          : td_fail(error, TD_UNAUTHORIZED, "the bearer token is not valid");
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

static bool is_own_origin(const td_settings *settings, const char *origin, const char *host)
{
    const char *authority = after_prefix(origin, settings->tls_cert ? "https://" : "http://");
    return authority && host && !strcasecmp(authority, host);
}

bool td_origin_is_listed(const td_settings *settings, const td_headers *headers)
{
    const char *origin = headers->values[TD_HEADER_ORIGIN];
    const char *rest = origin ? settings->allowed_origins : NULL;
    for (size_t length = 0; td_next_in_list(&rest, &length); rest += length) {
        if (strncasecmp(rest, origin, length) == 0 && origin[length] == '\0')
            return true;
    }
    return false;
}

td_status td_access_check(const td_settings *settings, td_tenants *tenants,
                          const td_headers *headers, td_caller *caller, td_error *error)
{
    if (td_uses_tokens(settings))
        return check_token(tenants, headers->values[TD_HEADER_AUTHORIZATION], caller, error);
    *caller = (td_caller){td_default_tenant(tenants), .may_write = true};
    if (settings->no_auth)
        return TD_OK;

    const char *host = headers->values[TD_HEADER_HOST];
    const char *origin = headers->values[TD_HEADER_ORIGIN];
    if (host && !names_this_machine(host, settings))
        return td_fail(error, TD_FORBIDDEN,
                       "Host '%.255s' is not this machine; to serve other names, start tensord "
                       "with --token or --no-auth",
                       host);
    if (origin && !is_own_origin(settings, origin, host) && !td_origin_is_listed(settings, headers))
        return td_fail(error, TD_FORBIDDEN,
                       "a page from Origin '%.255s' may not use a server that has no token, "
                       "unless --allow-origin lists it",
                       origin);
    return TD_OK;
}
