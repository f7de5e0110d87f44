/* The listening socket. */
#pragma once

#include "server/config/settings.h"

#include <netinet/in.h>

typedef struct td_listener {
    int socket;
    char authority[INET6_ADDRSTRLEN + 32]; /* "127.0.0.1:8080" or "[::1]:8080", as bound */
} td_listener;

/* Refuses a non-loopback address unless the settings have tokens or --no-auth. */
TD_MUST_CHECK td_status td_listener_open(const td_settings *settings, td_listener *listener,
                                         td_error *error);

/* Whether `text` is a numeric IPv4 or IPv6 address that only this machine can reach. */
bool td_is_loopback_address(const char *text);
