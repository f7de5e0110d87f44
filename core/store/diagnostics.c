#include "core/store/diagnostics.h"

#include "core/base/job.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum { MESSAGE_BYTES = 1152, COUNT_BYTES = 64 };

#define QUIET_NS INT64_C(10000000000)

void td_logger_set_sink(td_logger *logger, td_log_function *log)
{
    pthread_mutex_lock(&logger->lock);
    logger->log = log;
    pthread_mutex_unlock(&logger->lock);
}

/* Messages that differ only in their digits, such as a block or process number, hash the same. */
static uint64_t hash_without_digits(const char *message)
{
    char kept[MESSAGE_BYTES];
    size_t size = 0;
    for (; *message; message++) {
        if (!isdigit((unsigned char)*message))
            kept[size++] = *message;
    }
    return XXH3_64bits(kept, size);
}

/* The message's own entry, or else the oldest. */
static struct td_recent_message *entry_for(td_logger *logger, uint64_t hash)
{
    struct td_recent_message *oldest = logger->recent;
    for (int i = 0; i < TD_RECENT_MESSAGES; i++) {
        if (logger->recent[i].hash == hash)
            return &logger->recent[i];
        if (logger->recent[i].quiet_until_ns < oldest->quiet_until_ns)
            oldest = &logger->recent[i];
    }
    return oldest;
}

void td_logger_write(td_logger *logger, td_severity severity, const char *format, ...)
{
    char message[MESSAGE_BYTES + COUNT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, MESSAGE_BYTES, format, arguments);
    va_end(arguments);
    uint64_t hash = hash_without_digits(message);
    int64_t now_ns = td_now_ns();

    pthread_mutex_lock(&logger->lock);
    struct td_recent_message *entry = entry_for(logger, hash);
    if (now_ns < entry->quiet_until_ns) {
        entry->withheld += entry->hash == hash;
    } else if (logger->log) {
        if (entry->hash == hash && entry->withheld > 0)
            (void)snprintf(message + strlen(message), COUNT_BYTES,
                           " (and %" PRId64 " more since it was last logged)", entry->withheld);
        *entry = (struct td_recent_message){hash, now_ns + QUIET_NS};
        logger->log(severity, message);
    }
    pthread_mutex_unlock(&logger->lock);
}
