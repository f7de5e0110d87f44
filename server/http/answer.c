/*
 * A packed answer is part of the store's format, which docs/store-format.md specifies: a checksum
 * of the rest, a byte for the layout, two for the status, each header, and then the body.
 */
#include "server/http/answer.h"

#include <string.h>
#include <xxhash.h>

enum { SEAL_BYTES = 8, PREAMBLE_BYTES = SEAL_BYTES + 3, LAYOUT = 2, HEADER_COUNT = 6 };

typedef struct header_list {
    const char **values[HEADER_COUNT];
} header_list;

static header_list headers_of(td_answer *answer)
{
    return (header_list){{&answer->reply.media_type, &answer->version, &answer->location,
                          &answer->reply.tensor_dtype, &answer->reply.tensor_shape,
                          &answer->reply.json_length}};
}

static uint64_t checksum_of(const char *packed, size_t size)
{
    return XXH3_64bits(packed + SEAL_BYTES, size - SEAL_BYTES);
}

td_segment td_answer_pack(td_job *job, td_answer *answer)
{
    td_reply *reply = &answer->reply;
    header_list headers = headers_of(answer);
    size_t head_size = PREAMBLE_BYTES;
    for (int i = 0; i < HEADER_COUNT; i++)
        head_size += 1 + (*headers.values[i] ? strlen(*headers.values[i]) + 1 : 0);

    /* A stream's length is unknown, so read one byte past the limit to detect an excess. */
    size_t body_room = reply->stream ? TD_MAX_KEPT_REPLY_BYTES + 1 : (size_t)reply->length;
    bool may_fit = !reply->window && (reply->stream || reply->length <= TD_MAX_KEPT_REPLY_BYTES);
    char *packed = may_fit ? td_job_alloc(job, head_size + body_room, 1) : NULL;
    size_t body_size = packed ? td_reply_read(reply, packed + head_size, body_room) : 0;
    if (!packed || body_size > TD_MAX_KEPT_REPLY_BYTES)
        return (td_segment){0};

    uint16_t http_status = (uint16_t)answer->http_status;
    packed[SEAL_BYTES] = LAYOUT;
    char *at = mempcpy(packed + SEAL_BYTES + 1, &http_status, sizeof http_status);
    for (int i = 0; i < HEADER_COUNT; i++) {
        const char *value = *headers.values[i];
        *at++ = value ? 1 : 0;
        if (value)
            at = stpcpy(at, value) + 1;
    }
    uint64_t checksum = checksum_of(packed, head_size + body_size);
    memcpy(packed, &checksum, SEAL_BYTES);
    return (td_segment){packed, head_size + body_size};
}

static bool is_readable(const char *packed, size_t size)
{
    if (size < PREAMBLE_BYTES || packed[SEAL_BYTES] < 1 || packed[SEAL_BYTES] > LAYOUT)
        return false;
    uint64_t checksum = checksum_of(packed, size);
    return memcmp(packed, &checksum, SEAL_BYTES) == 0;
}

/* Returns what follows the headers, or NULL if they run past `end`. Layout 1 lacks the last. */
static const char *unpack_headers(const char *packed, const char *end, td_answer *answer)
{
    header_list headers = headers_of(answer);
    const char *at = packed + PREAMBLE_BYTES;
    for (int i = 0; i < HEADER_COUNT - (packed[SEAL_BYTES] == 1) && at; i++) {
        if (at == end)
            return NULL;
        *headers.values[i] = *at ? at + 1 : NULL;
        const char *last = memchr(at, '\0', (size_t)(end - at));
        at = last ? last + 1 : NULL;
    }
    return at;
}

td_status td_answer_unpack(td_job *job, td_segment packed, td_answer *answer)
{
    const char *bytes = packed.data;
    const char *end = bytes + packed.size;
    const char *rest = is_readable(bytes, packed.size) ? unpack_headers(bytes, end, answer) : NULL;
    if (!rest)
        return td_fail(&job->error, TD_ALREADY_APPLIED,
                       "this write was applied, but the reply that was kept cannot be read");
    td_segment *body = td_job_alloc(job, 1, sizeof *body);
    if (!body)
        return TD_OUT_OF_MEMORY;

    uint16_t http_status = 0;
    memcpy(&http_status, bytes + SEAL_BYTES + 1, sizeof http_status);
    *body = (td_segment){rest, (size_t)(end - rest)};
    answer->http_status = http_status;
    answer->reply.segments = body;
    answer->reply.segment_count = body->size > 0;
    answer->reply.length = (int64_t)body->size;
    return TD_OK;
}
