/*
 * A cache of data that is derived from a buffer, such as a matrix packed for multiplication.
 *
 * Each heap has one. Its entries are charged to a budget, are made only while a quarter of that
 * budget would stay free, and are the first thing to be evicted. An entry belongs to an owner,
 * which must drop its entries before the buffer changes or is freed.
 */
#pragma once

#include "core/base/memory.h"

enum { TD_LONGEST_CACHE_KEY = 40 };

typedef struct td_cache_entry td_cache_entry;

/* Starts as zero. */
typedef struct td_cache_owner {
    td_cache_entry *entries;
} td_cache_owner;

typedef struct td_cache_request {
    td_cache_owner *owner;
    int64_t key[TD_LONGEST_CACHE_KEY];
    size_t size;
    int uses_to_wait;      /* this many requests go without, as the buffer may be about to change */
    bool outlasts_appends; /* it is likely to be asked for again after the buffer has grown */
    bool may_fill;         /* otherwise it takes only data that is there */

    /* Makes the data. Returns false if it did not finish. */
    bool (*fill)(void *context, void *data);
    void *context;
} td_cache_request;

td_cache *td_cache_new(void);
void td_cache_free(td_cache *cache);

/* The entry, which is not freed until it is released; or NULL, if it was not made. */
td_cache_entry *td_cache_get(td_budget *budget, const td_cache_request *request);
void *td_cache_data(const td_cache_entry *entry);
void td_cache_release(td_cache_entry *entry); /* accepts NULL */

/* No other thread may be using the owner. The second spares the entries that outlast appends. */
void td_cache_drop(td_cache_owner *owner);
void td_cache_drop_for_append(td_cache_owner *owner);

/*
 * Evicts the least recently used entry of a budget, or of any if it is NULL. If all are held, it
 * waits briefly for one to be released. Returns false if there was none to evict.
 */
bool td_cache_evict(td_cache *cache, const td_budget *budget);

size_t td_cache_bytes(const td_cache *cache);
