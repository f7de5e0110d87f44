/*
 * The text of a tokens file: a line for each token, with its tenant, `read` or `write`, and perhaps
 * that tenant's quotas. Only digests are kept, and no error quotes the text.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TD_MAX_TENANT_BYTES = 64, TD_SHORTEST_LISTED_TOKEN = 16 };

enum { TD_MEMORY_QUOTA, TD_DISK_QUOTA, TD_QUOTA_KINDS };

typedef struct td_token_digest {
    uint8_t bytes[32];
} td_token_digest;

typedef struct td_grant {
    td_token_digest digest; /* first, for sorting and searching */
    char tenant_name[TD_MAX_TENANT_BYTES + 1];
    bool may_write;
    int64_t quotas[TD_QUOTA_KINDS]; /* the tenant's, from any of its lines; or 0 */
    int line;
    struct td_tenant *tenant; /* for the caller to fill */
} td_grant;

/* In order of digest. Free `all` when done. */
typedef struct td_grants {
    td_grant *all;
    size_t count;
    size_t tenant_count;
} td_grants;

td_token_digest td_digest_token(const char *token);

/* `text` has a NUL after its `size` bytes, and is overwritten. Failure leaves nothing to free. */
TD_MUST_CHECK td_status td_grants_parse(char *text, size_t size, td_grants *grants,
                                        td_error *error);

/* NULL if there is none. The time taken reveals nothing about any token. */
const td_grant *td_grants_find(const td_grants *grants, const td_token_digest *digest);

/* Whether it is printable ASCII with no spaces, and so can go in a header. */
bool td_is_visible_ascii(const char *text);
