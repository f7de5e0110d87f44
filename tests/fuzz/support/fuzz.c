#include "tests/fuzz/support/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

void fail_at(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: required %s\n", file, line, condition);
    abort();
}

bytes text_bytes(const char *text)
{
    return (bytes){text, strlen(text)};
}

bool same_bytes(bytes a, bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bytes take(bytes *rest, size_t most)
{
    bytes taken = {rest->data, most < rest->size ? most : rest->size};
    *rest = (bytes){rest->data + taken.size, rest->size - taken.size};
    return taken;
}

bytes take_until(bytes *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    bytes taken = take(rest, end ? (size_t)(end - rest->data) : rest->size);
    take(rest, 1);
    return taken;
}

char *exact_copy(td_job *job, bytes text)
{
    char *copy = calloc(text.size + 1, 1);
    REQUIRE(copy && td_job_defer(job, free, copy) == TD_OK);
    return memcpy(copy, text.data, text.size);
}

void take_query_pair(td_job *job, bytes *query, const char **key, const char **value)
{
    bytes pair = take_until(query, '&');
    bool has_value = memchr(pair.data, '=', pair.size);
    *key = exact_copy(job, take_until(&pair, '='));
    *value = has_value ? exact_copy(job, pair) : NULL;
}

uint64_t absorb(uint64_t digest, bytes more)
{
    return XXH3_64bits_withSeed(more.data, more.size, digest);
}

uint64_t absorb_tensor(uint64_t digest, const td_tensor *tensor)
{
    const td_shape *shape = &tensor->shape;
    digest = absorb(digest, text_bytes(td_dtype_name(tensor->dtype)));
    digest = absorb(digest, (bytes){(const char *)shape->dims, shape->rank * sizeof *shape->dims});
    return absorb(digest, (bytes){td_tensor_data(tensor), (size_t)td_tensor_bytes(tensor)});
}

bytes collect(const td_reply *reply)
{
    char *data = NULL;
    size_t size = 0;
    FILE *all = open_memstream(&data, &size);
    REQUIRE(all);
    for (size_t i = 0; i < reply->segment_count; i++)
        fwrite(reply->segments[i].data, 1, reply->segments[i].size, all);
    REQUIRE(reply->stream || ftell(all) == reply->length);

    char piece[1021];
    for (size_t got = sizeof piece; reply->stream && got == sizeof piece;) {
        got = td_reply_read(&(td_reply){.stream = reply->stream}, piece, sizeof piece);
        fwrite(piece, 1, got, all);
    }
    REQUIRE(fclose(all) == 0);
    return (bytes){data, size};
}

void free_bytes(bytes owned)
{
    free((void *)owned.data);
}
