/* The settings: each is a flag, and a TENSORD_* variable that the flag overrides. */
#pragma once

#include "core/backend/module.h"
#include "server/observability/log.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum td_command { TD_SERVE, TD_BACKUP, TD_VERIFY } td_command;

/* Text is borrowed from the arguments or the environment. */
typedef struct td_settings {
    td_command command;
    const char *target; /* of a backup */

    const char *host;
    int64_t port;
    const char *store;
    const char *blobs; /* or NULL */
    int64_t orphan_age_ns;
    int64_t max_disk; /* 0 leaves it to the store */
    int64_t threads;
    const char *cpu; /* NULL for the best level */
    int64_t max_memory;
    int64_t max_device_memory; /* 0 leaves it to each device */
    bool require_gpu;
    const char *gpu_self_test; /* as in core/backend/modules.h */
    td_compile_mode gpu_compile;
    int64_t max_request;
    int64_t max_reply;
    int64_t max_queue;
    int64_t max_connections;
    int64_t timeout_ns;
    int64_t stall_timeout_ns;
    int64_t drain_delay_ns;
    int64_t drain_timeout_ns;
    bool no_auth;
    td_log_level log_level;

    /* Each may be NULL. */
    const char *token;
    const char *tokens_file;
    const char *allowed_origins; /* a list */
    const char *tls_cert;
    const char *tls_key;

    /* If either is set, the rest have not been read. */
    bool help;
    bool version;
} td_settings;

/* An error names the setting, and never quotes one that may hold a secret. */
TD_MUST_CHECK td_status td_settings_read(int argc, char *const *argv, td_settings *settings,
                                         td_error *error);

void td_settings_print_help(FILE *out);

static inline bool td_uses_tokens(const td_settings *settings)
{
    return settings->token || settings->tokens_file;
}

/* Moves `*list`, which may be NULL, to its next item, and sets its length. False at the end. */
bool td_next_in_list(const char **list, size_t *length);
