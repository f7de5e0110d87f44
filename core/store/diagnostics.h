/* Passes the store's messages to the server's log. A repeated one is logged at most every 10 s. */
#pragma once

#include "core/base/error.h"

#include <pthread.h>
#include <stdint.h>

typedef enum td_severity { TD_STORE_INFO, TD_STORE_WARNING, TD_STORE_ERROR } td_severity;

typedef void td_log_function(td_severity severity, const char *message);

enum { TD_RECENT_MESSAGES = 16 };

typedef struct td_logger {
    pthread_mutex_t lock; /* guards the rest */
    td_log_function *log; /* NULL drops every message */
    struct td_recent_message {
        uint64_t hash;
        int64_t quiet_until_ns;
        int64_t withheld;
    } recent[TD_RECENT_MESSAGES];
} td_logger;

void td_logger_set_sink(td_logger *logger, td_log_function *log);

TD_PRINTF(3, 4)
void td_logger_write(td_logger *logger, td_severity severity, const char *format, ...);
