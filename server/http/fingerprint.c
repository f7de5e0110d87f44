#include "server/http/fingerprint.h"

#include "server/routes/routes.h"

#include <string.h>
#include <xxhash.h>

static void free_state(void *state)
{
    XXH3_freeState(state);
}

void td_fingerprint_feed(td_fingerprint *fingerprint, const void *bytes, size_t size)
{
    XXH3_128bits_update(fingerprint, bytes, size);
}

/* Absent values add nothing, so a release with more keys still hashes old requests the same. */
static void feed_pair(td_fingerprint *fingerprint, const char *name, const char *value)
{
    if (!value)
        return;
    td_fingerprint_feed(fingerprint, name, strlen(name) + 1);
    td_fingerprint_feed(fingerprint, value, strlen(value) + 1);
}

/* Hashes decoded parts in a fixed order, since a proxy may re-encode or reorder them on a retry. */
static void feed_head(td_fingerprint *fingerprint, const td_request *request)
{
    static const td_header meaningful[] = {TD_HEADER_CONTENT_TYPE, TD_HEADER_ACCEPT,
                                           TD_HEADER_IF_MATCH, TD_HEADER_IF_NONE_MATCH};
    const td_route *route = request->route;
    feed_pair(fingerprint, td_list_methods(1U << route->method).text, route->pattern);
    feed_pair(fingerprint, "session", request->session);
    feed_pair(fingerprint, "tensor", request->tensor);
    feed_pair(fingerprint, "op", request->op);
    feed_pair(fingerprint, "program", request->program_name);
    for (td_query_key key = 0; key < TD_QUERY_KEY_COUNT; key++) {
        if (key != TD_QUERY_TIMEOUT) /* a retry may have less time left */
            feed_pair(fingerprint, td_query_key_name(key), request->query.values[key]);
    }
    for (size_t i = 0; i < TD_COUNT_OF(meaningful); i++)
        feed_pair(fingerprint, td_header_name(meaningful[i]),
                  request->headers.values[meaningful[i]]);
    if (td_headers_say_gzip(&request->headers))
        feed_pair(fingerprint, td_header_name(TD_HEADER_CONTENT_ENCODING), "gzip");
    td_fingerprint_feed(fingerprint, "", 1);
}

td_status td_fingerprint_begin(td_request *request)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return td_fail(&request->job.error, TD_OUT_OF_MEMORY,
                       "there is no memory to fingerprint the request");
    TD_TRY(td_job_defer(&request->job, free_state, state));
    XXH3_128bits_reset(state);
    feed_head(state, request);
    request->fingerprint = state;
    return TD_OK;
}

void td_fingerprint_read(const td_fingerprint *fingerprint, uint8_t digest[static 16])
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(fingerprint));
    memcpy(digest, canonical.digest, sizeof canonical.digest);
}
