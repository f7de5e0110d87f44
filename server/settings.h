/* The settings: each is a flag, and a TENSORD_* variable that the flag overrides. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Text is borrowed from the arguments or the environment. */
typedef struct td_settings {
    const char *host;
    int64_t port;
    const char *store;
    int64_t threads;
    const char *cpu; /* NULL for the best level */
    int64_t max_memory;
    int64_t max_device_memory; /* 0 leaves it to each device */
    int64_t max_request;
    int64_t max_queue;
    int64_t timeout_ns;
    int64_t drain_delay_ns;
    int64_t drain_timeout_ns;
    const char *token; /* or NULL */
    bool no_auth;

    /* If either is set, the rest have not been read. */
    bool help;
    bool version;
} td_settings;

/* An error names the setting, and never quotes one that may hold a secret. */
TD_MUST_CHECK td_status td_settings_read(int argc, char *const *argv, td_settings *settings,
                                         td_error *error);

void td_settings_print_help(FILE *out);
