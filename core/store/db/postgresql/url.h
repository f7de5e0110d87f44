#pragma once

#include "core/base/error.h"

/*
 * libpq's messages quote parts of the URL. Once this check has passed, the URL is split as its
 * author meant, so they cannot include any of the password. Nor do this function's own errors.
 */
TD_MUST_CHECK td_status td_pg_check_url(const char *url, td_error *error);

/* libpq's parameters for one host. An empty parameter leaves the URL's in effect. */
typedef struct td_pg_host {
    char host[256];
    char hostaddr[256];
    char port[256];
} td_pg_host;

/* Returns how many hosts the URL lists, and fills in number `index`, unless there is only one. */
int td_pg_find_host(const char *url, int index, td_pg_host *host);
