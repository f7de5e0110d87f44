/* Quantities as settings, queries and headers write them. Each gives false for any other text. */
#pragma once

#include "core/base/job.h"

#include <stdbool.h>
#include <stdint.h>

#define TD_MILLISECOND INT64_C(1000000)

/* Decimal digits. A number above INT64_MAX saturates, and so exceeds any limit. */
bool td_parse_count(const char *text, int64_t *count);

/* A count of bytes, or of K, M, G or T, which are powers of 1024. It saturates likewise. */
bool td_parse_size(const char *text, int64_t *bytes);

/* A positive number of seconds, perhaps with a fraction. Capped, so deadlines cannot overflow. */
bool td_parse_duration(const char *text, int64_t *ns);

/* The same, but 0 is allowed. */
bool td_parse_delay(const char *text, int64_t *ns);
