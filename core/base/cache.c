/* Eviction frees only an entry's data. The entry stays with its owner, and counts uses afresh. */
#include "core/base/cache.h"

#include "core/base/wait.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { MOST_ENTRIES_OF_AN_OWNER = 8, LONGEST_WAIT_NS = 250000000 };

struct td_cache_entry {
    td_cache *cache;
    td_cache_entry *next; /* of the same owner, most recently used first */
    int64_t key[TD_LONGEST_CACHE_KEY];
    int uses;    /* since it last had no data */
    int holders; /* with no data, it is being filled */
    bool outlasts_appends;
    bool is_evicted; /* so it takes no more holders, and the last of them frees it */
    td_block block;
    TAILQ_ENTRY(td_cache_entry) by_age; /* while it has data */
};

struct td_cache {
    pthread_mutex_t lock; /* guards every entry and owner */
    pthread_cond_t freed; /* an evicted entry, by its last holder */
    TAILQ_HEAD(, td_cache_entry) by_age;
    atomic_size_t bytes;
};

td_cache *td_cache_new(void)
{
    td_cache *cache = calloc(1, sizeof *cache);
    if (cache) {
        pthread_mutex_init(&cache->lock, NULL);
        pthread_cond_init(&cache->freed, NULL);
        TAILQ_INIT(&cache->by_age);
    }
    return cache;
}

void td_cache_free(td_cache *cache)
{
    pthread_cond_destroy(&cache->freed);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

size_t td_cache_bytes(const td_cache *cache)
{
    return cache->bytes;
}

void *td_cache_data(const td_cache_entry *entry)
{
    return entry->block.data;
}

static void free_data(td_cache_entry *entry)
{
    entry->uses = 0;
    entry->is_evicted = false;
    if (!entry->block.data)
        return;
    TAILQ_REMOVE(&entry->cache->by_age, entry, by_age);
    entry->cache->bytes -= entry->block.capacity;
    td_block_free(&entry->block);
}

/* Unlinks the entry with the key; or else, if the owner has its fill, its oldest idle one. */
static td_cache_entry *take_entry(td_cache *cache, const td_cache_request *request)
{
    td_cache_entry **link = &request->owner->entries, **oldest_idle = NULL;
    int count = 0;
    for (; *link && memcmp((*link)->key, request->key, sizeof request->key) != 0; count++) {
        oldest_idle = (*link)->holders == 0 ? link : oldest_idle;
        link = &(*link)->next;
    }
    if (!*link && count >= MOST_ENTRIES_OF_AN_OWNER && oldest_idle) {
        link = oldest_idle;
        free_data(*link);
    }
    td_cache_entry *entry = *link ? *link : calloc(1, sizeof *entry);
    if (entry) {
        *link = entry->next;
        entry->cache = cache;
        entry->outlasts_appends = request->outlasts_appends;
        memcpy(entry->key, request->key, sizeof entry->key);
    }
    return entry;
}

static td_cache_entry *fill(td_budget *budget, const td_cache_request *request,
                            td_cache_entry *entry)
{
    td_block block = {0};
    td_error ignored;
    bool is_filled = td_block_new(budget, request->size, &block, &ignored) == TD_OK &&
                     request->fill(request->context, block.data);
    td_cache *cache = entry->cache;
    pthread_mutex_lock(&cache->lock);
    if (is_filled) {
        entry->block = block;
        cache->bytes += block.capacity;
        TAILQ_INSERT_TAIL(&cache->by_age, entry, by_age);
    } else {
        td_block_free(&block);
        entry->holders = entry->uses = 0;
    }
    pthread_mutex_unlock(&cache->lock);
    return is_filled ? entry : NULL;
}

td_cache_entry *td_cache_get(td_budget *budget, const td_cache_request *request)
{
    td_cache *cache = td_budget_cache(budget);
    pthread_mutex_lock(&cache->lock);
    td_cache_entry *entry = take_entry(cache, request);
    bool has_data = entry && entry->block.data && !entry->is_evicted, must_fill = false;
    if (has_data) {
        TAILQ_REMOVE(&cache->by_age, entry, by_age);
        TAILQ_INSERT_TAIL(&cache->by_age, entry, by_age);
    } else if (entry && entry->uses < request->uses_to_wait) {
        entry->uses++;
    } else if (entry) {
        must_fill =
            request->may_fill && entry->holders == 0 && td_budget_can_spare(budget, request->size);
    }
    if (entry) {
        entry->holders += has_data || must_fill;
        entry->next = request->owner->entries;
        request->owner->entries = entry;
    }
    pthread_mutex_unlock(&cache->lock);
    return has_data ? entry : must_fill ? fill(budget, request, entry) : NULL;
}

void td_cache_release(td_cache_entry *entry)
{
    if (!entry)
        return;
    pthread_mutex_lock(&entry->cache->lock);
    if (--entry->holders == 0 && entry->is_evicted) {
        free_data(entry);
        pthread_cond_broadcast(&entry->cache->freed);
    }
    pthread_mutex_unlock(&entry->cache->lock);
}

static void drop(td_cache_owner *owner, bool is_append)
{
    for (td_cache_entry **link = &owner->entries; *link;) {
        td_cache_entry *entry = *link;
        if (is_append && entry->outlasts_appends) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        pthread_mutex_lock(&entry->cache->lock);
        free_data(entry);
        pthread_mutex_unlock(&entry->cache->lock);
        free(entry);
    }
}

void td_cache_drop(td_cache_owner *owner)
{
    drop(owner, false);
}

void td_cache_drop_for_append(td_cache_owner *owner)
{
    drop(owner, true);
}

static bool is_evictable(const td_cache_entry *entry, const td_budget *budget)
{
    return !entry->is_evicted && (!budget || entry->block.budget == budget);
}

/* The wait is short, since the holder may be the caller, and happens once for each entry. */
static bool evict_held(td_cache *cache, const td_budget *budget)
{
    bool any = false;
    for (td_cache_entry *entry = TAILQ_FIRST(&cache->by_age); entry;
         entry = TAILQ_NEXT(entry, by_age)) {
        if (is_evictable(entry, budget))
            any = entry->is_evicted = true;
    }
    if (any)
        td_wait_at_most(&cache->freed, &cache->lock, LONGEST_WAIT_NS);
    return any;
}

bool td_cache_evict(td_cache *cache, const td_budget *budget)
{
    pthread_mutex_lock(&cache->lock);
    td_cache_entry *entry = TAILQ_FIRST(&cache->by_age);
    while (entry && (entry->holders > 0 || !is_evictable(entry, budget)))
        entry = TAILQ_NEXT(entry, by_age);
    if (entry)
        free_data(entry);
    bool found = entry || evict_held(cache, budget);
    pthread_mutex_unlock(&cache->lock);
    return found;
}
