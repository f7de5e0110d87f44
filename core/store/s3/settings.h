/* Where a bucket is and who asks for it, from an s3:// URL and AWS's environment variables. */
#pragma once

#include "core/base/error.h"

/* The settings own every string. */
typedef struct td_s3_settings {
    char *bucket;
    char *prefix;       /* empty, or ends in one slash; not escaped */
    const char *scheme; /* static */
    char *host;         /* with its port, if that is not the scheme's own */
    char *bucket_path;  /* escaped, with no final slash; empty if the host names the bucket */
    char *region;
    char *key_id;
    char *secret;
    char *token;     /* or NULL */
    char *ca_bundle; /* or NULL */
} td_s3_settings;

/* Free the settings even if this fails. Its error quotes no value, since any may hold a secret. */
TD_MUST_CHECK td_status td_s3_settings_read(const char *url, td_s3_settings *settings,
                                            td_error *error);
void td_s3_settings_free(td_s3_settings *settings);
