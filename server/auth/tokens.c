#include "server/auth/tokens.h"

#include "server/config/quantity.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t"

#define DISK "disk="

enum { TOKEN, TENANT, ACCESS, QUOTAS, FIELD_COUNT = QUOTAS + TD_QUOTA_KINDS };

bool td_is_visible_ascii(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return *text == '\0';
}

td_token_digest td_digest_token(const char *token)
{
    td_token_digest digest;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), digest.bytes) != 0)
        abort(); /* only a broken library lacks SHA-256, and all tokens would then match */
    return digest;
}

/* Constant-time: it reads every byte, wherever the first difference is. */
static int compare_digests(const void *a, const void *b)
{
    const uint8_t *first = a;
    const uint8_t *second = b;
    int order = 0;
    for (size_t i = 0; i < sizeof(td_token_digest); i++)
        order += (first[i] - second[i]) & -(order == 0);
    return order;
}

const td_grant *td_grants_find(const td_grants *grants, const td_token_digest *digest)
{
    if (grants->count == 0)
        return NULL;
    return bsearch(digest, grants->all, grants->count, sizeof *grants->all, compare_digests);
}

/* One line. */

static bool is_tenant_name(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("._-", text[length])))
        length++;
    return text[length] == '\0' && length <= TD_MAX_TENANT_BYTES;
}

/* Returns what is wrong with the fields, or NULL. */
static const char *read_grant(char *const *fields, int count, td_grant *grant)
{
    if (count < QUOTAS || count > FIELD_COUNT)
        return "expected TOKEN TENANT read|write, and perhaps MEMORY and disk=SIZE, with spaces "
               "between";
    if (strlen(fields[TOKEN]) < TD_SHORTEST_LISTED_TOKEN || !td_is_visible_ascii(fields[TOKEN]))
        return "the token comes first, and is 16 or more printable ASCII characters";
    if (!is_tenant_name(fields[TENANT]))
        return "the tenant comes second, and is up to 64 letters, digits, '.', '_' or '-'";
    grant->may_write = strcasecmp(fields[ACCESS], "write") == 0;
    if (!grant->may_write && strcasecmp(fields[ACCESS], "read") != 0)
        return "the access comes third, and is read or write";
    for (int i = QUOTAS; i < count; i++) {
        bool is_disk = strncasecmp(fields[i], DISK, strlen(DISK)) == 0;
        int64_t *quota = &grant->quotas[is_disk ? TD_DISK_QUOTA : TD_MEMORY_QUOTA];
        if (*quota || !td_parse_size(fields[i] + (is_disk ? strlen(DISK) : 0), quota) ||
            *quota < 1 << 20)
            return "expected the quotas last, as in 4G disk=100G; each is a size of 1M or more";
    }
    grant->digest = td_digest_token(fields[TOKEN]);
    strcpy(grant->tenant_name, fields[TENANT]); /* NOLINT(*insecureAPI*): its length is checked */
    return NULL;
}

static td_status read_line(char *line, int number, td_grants *grants, td_error *error)
{
    char *fields[FIELD_COUNT + 1];
    int count = 0;
    char *rest = NULL;
    for (char *field = strtok_r(line, SPACE, &rest); field && *field != '#' && count <= FIELD_COUNT;
         field = strtok_r(NULL, SPACE, &rest))
        fields[count++] = field;
    if (count == 0)
        return TD_OK;

    td_grant grant = {.line = number};
    const char *fault = read_grant(fields, count, &grant);
    if (fault)
        return td_fail(error, TD_INVALID_PARAMETER, "line %d: %s", number, fault);
    grants->all[grants->count++] = grant;
    return TD_OK;
}

/* The whole file. */

static int compare_tenants(const void *a, const void *b)
{
    return strcmp(((const td_grant *)a)->tenant_name, ((const td_grant *)b)->tenant_name);
}

static td_status refuse_pair(const td_grant *first, const td_grant *second, const char *fault,
                             td_error *error)
{
    int lines[] = {first->line, second->line};
    bool swapped = lines[0] > lines[1];
    return td_fail(error, TD_INVALID_PARAMETER, "lines %d and %d %s", lines[swapped],
                   lines[!swapped], fault);
}

/* Gives all of one tenant's lines the quota that any of them states. */
static td_status share_quota(td_grant *first, td_grant *end, int kind, td_error *error)
{
    const td_grant *stating = first;
    for (const td_grant *grant = first; grant < end; grant++) {
        if (stating->quotas[kind] == 0)
            stating = grant;
        else if (grant->quotas[kind] != 0 && grant->quotas[kind] != stating->quotas[kind])
            return refuse_pair(stating, grant, "give one tenant different quotas", error);
    }
    for (td_grant *grant = first; grant < end; grant++)
        grant->quotas[kind] = stating->quotas[kind];
    return TD_OK;
}

static td_status reconcile(td_grants *grants, td_error *error)
{
    td_grant *end = grants->all + grants->count;
    qsort(grants->all, grants->count, sizeof *grants->all, compare_tenants);
    for (td_grant *first = grants->all, *next = first; first < end; first = next) {
        while (next < end && compare_tenants(first, next) == 0)
            next++;
        for (int kind = 0; kind < TD_QUOTA_KINDS; kind++)
            TD_TRY(share_quota(first, next, kind, error));
        grants->tenant_count++;
    }
    qsort(grants->all, grants->count, sizeof *grants->all, compare_digests);
    for (const td_grant *grant = grants->all + 1; grant < end; grant++) {
        if (compare_digests(grant, grant - 1) == 0)
            return refuse_pair(grant - 1, grant, "have the same token", error);
    }
    return TD_OK;
}

static td_status read_lines(char *text, td_grants *grants, td_error *error)
{
    for (int number = 1; text; number++) {
        bool ends_in_crlf = strncmp(text + strcspn(text, "\r\n"), "\r\n", 2) == 0;
        TD_TRY(read_line(strsep(&text, "\r\n"), number, grants, error));
        if (ends_in_crlf)
            text++;
    }
    return reconcile(grants, error);
}

td_status td_grants_parse(char *text, size_t size, td_grants *grants, td_error *error)
{
    if (strlen(text) < size)
        return td_fail(error, TD_INVALID_PARAMETER, "it holds a NUL byte; save it as UTF-8");
    *grants = (td_grants){calloc(size / TD_SHORTEST_LISTED_TOKEN + 1, sizeof *grants->all)};
    if (!grants->all)
        return td_fail(error, TD_OUT_OF_MEMORY, "there is no memory to read it");
    td_status status = read_lines(text + (strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3), grants, error);
    if (status != TD_OK)
        free(grants->all);
    return status;
}
