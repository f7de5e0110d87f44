#include "server/observability/log.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

const char *const td_log_level_names[TD_LOG_LEVELS] = {"debug", "info", "warn", "error"};

static td_log_level lowest_level = TD_INFO;
static _Atomic int64_t lines_dropped;

void td_log_set_level(td_log_level lowest)
{
    lowest_level = lowest;
}

bool td_logs(td_log_level level)
{
    return level >= lowest_level;
}

static void write_time(td_writer *writer)
{
    struct timespec now;
    struct tm utc;
    char text[48];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(text + length, sizeof text - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
    td_write_string(writer, text);
}

void td_log_begin(td_log_entry *entry, td_log_level level, const char *message)
{
    td_writer *writer = &entry->writer;
    *writer = (td_writer){.text = entry->text, .capacity = sizeof entry->text};
    td_write_open(writer, '{');
    write_time(td_write_key(writer, "time"));
    td_write_string(td_write_key(writer, "level"), td_log_level_names[level]);
    td_write_string(td_write_key(writer, "message"), message);
}

void td_log_end(td_log_entry *entry)
{
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    td_write_bytes(&entry->writer, "}\n", 2);
    if (entry->writer.failed || poll(&room, 1, 0) != 1 ||
        write(STDERR_FILENO, entry->text, entry->writer.length) < 0)
        lines_dropped++;
}

void td_log(td_log_level level, const char *format, ...)
{
    if (!td_logs(level))
        return;
    char message[1280]; /* fits an entry, even if every byte is escaped */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    td_log_entry entry;
    td_log_begin(&entry, level, message);
    td_log_end(&entry);
}

int64_t td_log_lines_dropped(void)
{
    return lines_dropped;
}
