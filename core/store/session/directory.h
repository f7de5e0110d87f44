/*
 * The cache of sessions that are in memory. The database says which exist; an entry is trusted
 * without a query only if no other replica can have changed it, and its TTL needs no refreshing.
 *
 * A request that has found its session goes on even if that is deleted meanwhile. A read counts as
 * having come just before, and a logged write finds no row to commit to.
 */
#pragma once

#include "core/store/internal.h"

typedef struct td_key {
    char text[TD_KEY_SIZE];
} td_key;

/* The tenant and the separator, then `name`, which is not checked. */
td_key td_join_key(const char *tenant, const char *name);
TD_MUST_CHECK td_status td_make_key(td_job *job, const char *name, td_key *key);

/* Returns a reference, and counts as a use. `head` gets the row, or an id of 0 if none was read. */
TD_MUST_CHECK td_status td_find_session(td_store *store, td_job *job, const char *key,
                                        td_session **session, td_head *head);

/* A reference to the cached session, not checked against the database; or NULL. */
td_session *td_cached_session(td_store *store, const char *key);

pthread_rwlock_t *td_name_lock(td_store *store, const char *key);

/* Updates the cache with `head`, whose id is 0 if the row is gone. Needs the name's lock. */
void td_note_row(td_store *store, const char *key, const td_head *head);

/* Reads the key's unexpired row, if any. TD_SESSION_ELSEWHERE if it lives in another replica. */
TD_MUST_CHECK td_status td_find_row(td_store *store, td_db_handle *handle, const char *key,
                                    td_head *head);

/*
 * Evicts the least recently used logged sessions, among those charged to `budget`, or if that is
 * NULL, those in `space`. False if there are none.
 */
bool td_evict(td_store *store, const td_space *space, const td_budget *budget);

/*
 * Drops the entries whose sessions have ended, refreshes the TTLs of those that long requests are
 * using, and retries failed checkpoints.
 */
void td_review_directory(td_store *store, td_job *job);
