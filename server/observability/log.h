/*
 * The log: one JSON object a line, on standard error. Text is escaped, so a client cannot forge an
 * entry. A line that would block is dropped, and counted.
 */
#pragma once

#include "proto/json/writer.h"

typedef enum td_log_level { TD_DEBUG, TD_INFO, TD_WARN, TD_ERROR, TD_LOG_LEVELS } td_log_level;

extern const char *const td_log_level_names[TD_LOG_LEVELS];

/* Sets the lowest level that is logged. Call before any thread starts. */
void td_log_set_level(td_log_level lowest);
bool td_logs(td_log_level level);

TD_PRINTF(2, 3) void td_log(td_log_level level, const char *format, ...);

/* An entry with more members: begin it, write them to `writer`, and end it. */
typedef struct td_log_entry {
    td_writer writer;
    char text[8192];
} td_log_entry;

void td_log_begin(td_log_entry *entry, td_log_level level, const char *message);
void td_log_end(td_log_entry *entry);

int64_t td_log_lines_dropped(void);
