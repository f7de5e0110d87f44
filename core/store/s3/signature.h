/* AWS Signature Version 4. libcurl has its own, but in 7.88 it signs some URLs wrongly. */
#pragma once

#include "core/store/s3/settings.h"

#include <curl/curl.h>
#include <time.h>

/* The parts of a request that are signed. */
typedef struct td_s3_message {
    const char *method;
    const char *path;  /* escaped */
    const char *query; /* escaped, in the order of its names; or empty */
    const char *range; /* the header's value, or NULL */
} td_s3_message;

/* The headers that are signed, and then Authorization; or NULL if memory ran out. */
struct curl_slist *td_s3_sign(const td_s3_settings *settings, const td_s3_message *message,
                              time_t now);
