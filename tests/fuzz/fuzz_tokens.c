/* A tokens file. */
#include "server/auth/tokens.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>
#include <string.h>

/* Each token is found, as itself, and a tenant has one quota. */
static void check_grants(const td_grants *grants)
{
    for (const td_grant *grant = grants->all; grant < grants->all + grants->count; grant++) {
        REQUIRE(td_grants_find(grants, &grant->digest) == grant);
        REQUIRE(grant->quotas[TD_MEMORY_QUOTA] == 0 || grant->quotas[TD_MEMORY_QUOTA] >= 1 << 20);
        for (const td_grant *other = grants->all; other < grant; other++)
            REQUIRE(other->quotas[TD_MEMORY_QUOTA] == grant->quotas[TD_MEMORY_QUOTA] ||
                    strcmp(other->tenant_name, grant->tenant_name) != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    REQUIRE(text);
    td_grants grants;
    td_error error;
    if (td_grants_parse(memcpy(text, data, size), size, &grants, &error) == TD_OK) {
        check_grants(&grants);
        free(grants.all);
    }
    free(text);
    return 0;
}
