/* The strings of requests. Each result is to be freed, and is NULL if memory ran out. */
#pragma once

#include "core/base/error.h"

TD_PRINTF(1, 2) char *td_s3_format(const char *format, ...);

/* These percent-encode as signatures require. A path keeps its slashes. */
char *td_s3_escape_path(const char *path);
char *td_s3_escape_value(const char *value);

TD_MUST_CHECK td_status td_s3_out_of_memory(td_error *error);
