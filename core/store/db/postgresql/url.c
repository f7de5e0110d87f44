#include "core/store/db/postgresql/url.h"

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A password with an unescaped '@' or '/' spills into the host, the port or the database's name. */
static bool splits_cleanly(const char *url, size_t length)
{
    char *prefix = strndup(url, length);
    PQconninfoOption *options = prefix ? PQconninfoParse(prefix, NULL) : NULL;
    bool clean = options != NULL;
    for (const PQconninfoOption *option = options; clean && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "port") == 0)
            clean = option->val[strspn(option->val, "0123456789,")] == '\0';
        else if (option->val &&
                 (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0))
            clean = !strchr(option->val, '@');
    }
    PQconninfoFree(options);
    free(prefix);
    return clean;
}

/* The '?' that starts the parameters, or the end. As in libpq, a password may hold a '?'. */
static const char *find_query(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *user_end = authority + strcspn(authority, "@/");
    return strchrnul(*user_end == '@' ? user_end : authority, '?');
}

/* What looks like a parameter may be the tail of a password, and is then not quoted. */
static td_status blame_parameter(const char *query, const char *parameter, int number,
                                 td_error *error)
{
    const char *password = strstr(query, "password=");
    if (strchr(query, '@') || (password && password < parameter))
        return td_fail(error, TD_INVALID_PARAMETER,
                       "parameter %d of the postgresql:// URL is unknown or malformed; it is not "
                       "shown, in case it is part of a secret that needs percent-encoding",
                       number);
    return td_fail(error, TD_INVALID_PARAMETER,
                   "the parameter '%.*s' of the postgresql:// URL is unknown or malformed",
                   (int)strcspn(parameter, "=&"), parameter);
}

td_status td_pg_check_url(const char *url, td_error *error)
{
    if (splits_cleanly(url, strlen(url)))
        return TD_OK;
    const char *query = find_query(url);
    const char *parameter = NULL;
    int number = 0;
    for (const char *end = query; splits_cleanly(url, (size_t)(end - url)) && *end; number++) {
        parameter = end + 1;
        end = strchrnul(parameter, '&');
    }
    if (parameter)
        return blame_parameter(query, parameter, number, error);
    return td_fail(error, TD_INVALID_PARAMETER,
                   "cannot read the user, password, host, port or database in the postgresql:// "
                   "URL; percent-encode any '@', '/' or '%%' in them, or give the password in "
                   "PGPASSWORD");
}

/* Hosts. */

static const PQconninfoOption *option_named(const PQconninfoOption *options, const char *keyword)
{
    while (strcmp(options->keyword, keyword) != 0)
        options++;
    return options;
}

/* Copies one item of a comma-separated list, which may be NULL, and returns the item count. */
static int copy_item(const char *list, int index, char *item, size_t size)
{
    int count = 0;
    for (; list; count++) {
        const char *end = strchrnul(list, ',');
        if (count == index)
            (void)snprintf(item, size, "%.*s", (int)(end - list), list);
        list = *end ? end + 1 : NULL;
    }
    return count;
}

int td_pg_find_host(const char *url, int index, td_pg_host *host)
{
    *host = (td_pg_host){""};
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return 1;
    const PQconninfoOption *port = option_named(options, "port");
    td_pg_host found = {""};
    int names = copy_item(option_named(options, "host")->val, index, found.host, sizeof found.host);
    int addresses = copy_item(option_named(options, "hostaddr")->val, index, found.hostaddr,
                              sizeof found.hostaddr);
    int ports = copy_item(port->val, index, found.port, sizeof found.port);
    if (ports > 1 && !*found.port) /* as in db1,db2 */
        (void)snprintf(found.port, sizeof found.port, "%s", port->compiled);
    PQconninfoFree(options);

    /* Leave mismatched lists for libpq to refuse, and an unnamed host for it to default. */
    int count = addresses > 0 ? addresses : names;
    if (count < 2 || (names > 0 && names != count) || (ports > 1 && ports != count))
        return 1;
    if (*found.host || *found.hostaddr)
        *host = found;
    return count;
}
