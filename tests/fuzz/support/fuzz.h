/* What every target shares: its entry point, its checks, and ways to take its input apart. */
#pragma once

#include "proto/api/reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))
_Noreturn void fail_at(const char *file, int line, const char *condition);

typedef struct bytes {
    const char *data;
    size_t size;
} bytes;

bytes text_bytes(const char *text);
bool same_bytes(bytes a, bytes b);

/* Each takes from the front of `rest`. The first takes the separator too, but leaves it out. */
bytes take_until(bytes *rest, char separator);
bytes take(bytes *rest, size_t most);

/* Has a NUL added, in a block of the exact size, so that ASan sees an overrun. The job owns it. */
char *exact_copy(td_job *job, bytes text);

/* Takes one `key=value` of a query. With no `=`, the value is NULL. */
void take_query_pair(td_job *job, bytes *query, const char **key, const char **value);

/* Folds more bytes into a digest. */
uint64_t absorb(uint64_t digest, bytes more);
uint64_t absorb_tensor(uint64_t digest, const td_tensor *tensor);

/* A whole reply, with a NUL after it. Free it with free_bytes. */
bytes collect(const td_reply *reply);
void free_bytes(bytes owned);
