#include "server/auth/tenants.h"

#include "core/base/checked.h"
#include "core/base/table.h"
#include "core/store/quota.h"
#include "core/store/store.h"
#include "server/config/limits.h"
#include "server/config/quantity.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct td_tenants {
    const td_settings *settings;
    td_heap *heap;
    td_heap *reserve_heap;
    td_tenant *fallback;
    td_grant of_flag;

    pthread_rwlock_t lock; /* guards the rest */
    td_table all;
    td_grants of_file;
    int64_t disk_bytes;
};

static void free_tenant(void *object)
{
    td_tenant *tenant = object;
    td_budget_free(tenant->budget);
    td_budget_free(tenant->reserve);
    td_disk_quota_free(tenant->disk_quota);
    td_rate_limit_free(tenant->key_quota);
    td_cpu_share_free(tenant->cpu_share);
    free(tenant);
}

static bool create_limits(const td_tenants *tenants, td_tenant *tenant)
{
    int shares = tenants->settings->tokens_file ? TD_TENANT_SHARES : 1;
    tenant->budget = td_budget_new(tenants->heap, SIZE_MAX);
    tenant->reserve = td_budget_new(tenants->reserve_heap, TD_RESERVE_BYTES / shares);
    tenant->disk_quota = td_disk_quota_new();
    tenant->key_quota =
        td_rate_limit_new(TD_KEY_ROOM_BYTES / shares, TD_IDEMPOTENCY_SECONDS * TD_SECOND_NS);

    /* One extra slot keeps the processors busy when a job does not use all of its turn. */
    tenant->cpu_share = td_cpu_share_new((int)tenants->settings->threads + 1);
    return tenant->budget && tenant->reserve && tenant->disk_quota && tenant->key_quota &&
           tenant->cpu_share;
}

static td_status find_or_add(td_tenants *tenants, const char *name, td_tenant **found,
                             td_error *error)
{
    *found = td_table_find(&tenants->all, name);
    if (*found)
        return TD_OK;
    td_tenant *made = calloc(1, sizeof *made);
    if (made) {
        snprintf(made->text, sizeof made->text, "%s", name);
        made->name = made->text;
        if (create_limits(tenants, made) && td_table_add(&tenants->all, made, error) == TD_OK) {
            *found = made;
            return TD_OK;
        }
        free_tenant(made);
    }
    return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for another tenant");
}

static td_status read_file(const char *path, td_grants *grants, td_error *error)
{
    gnutls_datum_t text;
    td_error cause;
    if (gnutls_load_file(path, &text) != 0)
        return td_fail(error, TD_INVALID_PARAMETER, "cannot read --tokens-file %s: %s", path,
                       strerror(errno));
    td_status status = td_grants_parse((char *)text.data, text.size, grants, &cause);
    gnutls_memset(text.data, 0, text.size);
    gnutls_free(text.data);
    if (status != TD_OK)
        return td_fail(error, status, "--tokens-file %s: %s", path, cause.detail);
    return TD_OK;
}

/*
 * A tenant that is one of several gets an equal share of half the disk, unless it is given a quota.
 * The other half is for old versions, patches and uploads in progress.
 */
static void set_quotas(td_tenants *tenants)
{
    const td_grants *grants = &tenants->of_file;
    bool lists_fallback = false;
    for (size_t i = 0; i < grants->count; i++)
        lists_fallback |= grants->all[i].tenant == tenants->fallback;
    int64_t count = (int64_t)grants->tenant_count + (tenants->settings->token && !lists_fallback);
    int64_t share =
        count > 1 ? td_max(tenants->disk_bytes / 2 / count, 1) : tenants->settings->max_disk;

    td_budget_set_quota(tenants->fallback->budget, SIZE_MAX);
    td_disk_quota_set(tenants->fallback->disk_quota, share);
    for (size_t i = 0; i < grants->count; i++) {
        const td_grant *grant = &grants->all[i];
        int64_t memory = grant->quotas[TD_MEMORY_QUOTA], disk = grant->quotas[TD_DISK_QUOTA];
        td_budget_set_quota(grant->tenant->budget, memory ? (size_t)memory : SIZE_MAX);
        td_disk_quota_set(grant->tenant->disk_quota, disk ? disk : share);
    }
}

void td_tenants_share_disk(td_tenants *tenants, int64_t bytes)
{
    pthread_rwlock_wrlock(&tenants->lock);
    tenants->disk_bytes = bytes;
    set_quotas(tenants);
    pthread_rwlock_unlock(&tenants->lock);
}

/* On success, swaps `grants` with the old ones. Either way the caller frees what is left there. */
static td_status put_in_force(td_tenants *tenants, td_grants *grants, td_error *error)
{
    for (size_t i = 0; i < grants->count; i++)
        TD_TRY(find_or_add(tenants, grants->all[i].tenant_name, &grants->all[i].tenant, error));
    td_grants old = tenants->of_file;
    tenants->of_file = *grants;
    *grants = old;
    set_quotas(tenants);
    return TD_OK;
}

td_status td_tenants_reload(td_tenants *tenants, size_t *count, td_error *error)
{
    td_grants grants = {0};
    TD_TRY(read_file(tenants->settings->tokens_file, &grants, error));
    *count = grants.count;
    pthread_rwlock_wrlock(&tenants->lock);
    td_status status = put_in_force(tenants, &grants, error);
    pthread_rwlock_unlock(&tenants->lock);
    free(grants.all);
    return status;
}

td_status td_tenants_open(const td_settings *settings, td_heap *heap, td_heap *reserve_heap,
                          td_tenants **tenants, td_error *error)
{
    td_tenants *made = *tenants = malloc(sizeof *made);
    if (!made)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory for the tenants");
    *made = (td_tenants){settings, heap, reserve_heap,
                         .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    TD_TRY(find_or_add(made, "default", &made->fallback, error));
    if (settings->token)
        made->of_flag = (td_grant){td_digest_token(settings->token), .may_write = true,
                                   .tenant = made->fallback};
    size_t count = 0;
    if (!settings->tokens_file)
        return TD_OK;
    TD_TRY(td_tenants_reload(made, &count, error));
    if (count == 0 && !settings->token)
        return td_fail(error, TD_INVALID_PARAMETER, "--tokens-file %s holds no token",
                       settings->tokens_file);
    return TD_OK;
}

void td_tenants_free(td_tenants *tenants)
{
    if (!tenants)
        return;
    td_table_clear(&tenants->all, free_tenant);
    free(tenants->of_file.all);
    pthread_rwlock_destroy(&tenants->lock);
    free(tenants);
}

td_tenant *td_default_tenant(const td_tenants *tenants)
{
    return tenants->fallback;
}

td_caller td_tenants_identify(td_tenants *tenants, const char *token)
{
    td_token_digest digest = td_digest_token(token);
    td_grants of_flag = {&tenants->of_flag, tenants->of_flag.tenant != NULL};
    pthread_rwlock_rdlock(&tenants->lock);
    const td_grant *grant = td_grants_find(&tenants->of_file, &digest);
    if (!grant)
        grant = td_grants_find(&of_flag, &digest);
    td_caller caller = grant ? (td_caller){grant->tenant, grant->may_write} : (td_caller){0};
    pthread_rwlock_unlock(&tenants->lock);
    return caller;
}
