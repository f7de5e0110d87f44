/* The tenants, and which token is whose. Everything here is thread-safe. */
#pragma once

#include "core/base/job.h"
#include "server/auth/tokens.h"
#include "server/config/settings.h"

#include <stdatomic.h>

/* A tenant outlives its tokens, until td_tenants_free, since its sessions may be in memory. */
typedef struct td_tenant {
    const char *name; /* first, for the table */
    td_budget *budget;
    td_budget *reserve;
    struct td_disk_quota *disk_quota;
    td_rate_limit *key_quota;
    td_cpu_share *cpu_share;
    atomic_int in_flight;
    char text[TD_MAX_TENANT_BYTES + 1];
} td_tenant;

typedef struct td_caller {
    td_tenant *tenant;
    bool may_write;
} td_caller;

typedef struct td_tenants td_tenants;

/* Borrows the first three arguments. Call td_tenants_free, which takes NULL, even on failure. */
TD_MUST_CHECK td_status td_tenants_open(const td_settings *settings, td_heap *heap,
                                        td_heap *reserve_heap, td_tenants **tenants,
                                        td_error *error);
void td_tenants_free(td_tenants *tenants);

/* Sets the size of the store's disk, from which default quotas follow. Call before serving. */
void td_tenants_share_disk(td_tenants *tenants, int64_t bytes);

/* Rereads --tokens-file, and counts its tokens. On failure the old ones stay in force. */
TD_MUST_CHECK td_status td_tenants_reload(td_tenants *tenants, size_t *count, td_error *error);

/* The tenant of --token, and of everyone where there are no tokens. */
td_tenant *td_default_tenant(const td_tenants *tenants);

/* Its tenant is NULL if nobody has this token. */
td_caller td_tenants_identify(td_tenants *tenants, const char *token);
