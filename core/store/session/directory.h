/*
 * The cache of sessions that are in memory. The database says which exist; an entry is trusted
 * without a query only if no other replica can have changed it, and its TTL needs no refreshing.
 *
 * A request that has found its session goes on even if that is deleted meanwhile. A read of what is
 * in memory counts as having come just before; anything else finds no row.
 */
#pragma once

#include "core/store/internal.h"

typedef struct td_key {
    char text[TD_KEY_SIZE];
} td_key;

/* The tenant and the separator, then `name`, which is not checked. */
td_key td_join_key(const char *tenant, const char *name);
td_key td_past_every_name(const char *tenant);
TD_MUST_CHECK td_status td_make_key(td_job *job, const char *name, td_key *key);

/*
 * Returns a reference to a session whose table is up to date, and counts as a use. `head` gets the
 * row, or an id of 0 if none was read.
 */
TD_MUST_CHECK td_status td_find_session(td_store *store, td_job *job, const char *key,
                                        td_session **session, td_head *head);

/* The same, by the name that the job's tenant knows it by. */
TD_MUST_CHECK td_status td_use_session(td_store *store, td_job *job, const char *name,
                                       td_session **session);

/* A reference to the cached session, not checked against the database; or NULL. */
td_session *td_cached_session(td_store *store, const char *key);

pthread_rwlock_t *td_name_lock(td_store *store, const char *key);

/* Updates the cache with `head`, whose id is 0 if the row is gone. Needs the name's lock. */
void td_note_row(td_store *store, const char *key, const td_head *head);

/* Reads the key's unexpired row, if any. TD_SESSION_ELSEWHERE if it lives in another replica. */
TD_MUST_CHECK td_status td_find_row(td_store *store, td_db_handle *handle, const char *key,
                                    td_head *head);

/* Drops the entries whose sessions have ended, and refreshes the TTLs of those in long requests. */
void td_review_directory(td_store *store, td_job *job);
