/*
 * Which sessions are in memory. The database says which exist; an entry here is trusted without
 * asking it only if nobody else can have changed the session, and its TTL needs no attention.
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

/* Gives a reference, and counts as a use. `head` gets the row if that was read, and otherwise no
 * id. */
TD_MUST_CHECK td_status td_find_session(td_store *store, td_job *job, const char *key,
                                        td_session **session, td_head *head);

/* A reference to the entry, unchecked; or NULL. */
td_session *td_cached_session(td_store *store, const char *key);

pthread_rwlock_t *td_name_lock(td_store *store, const char *key);

/* With the name locked: the row is now `head`, which has no id if there is none. */
void td_note_row(td_store *store, const char *key, const td_head *head);

/* The live row of this key, if there is one. TD_SESSION_ELSEWHERE if it lives in another replica.
 */
TD_MUST_CHECK td_status td_find_row(td_store *store, td_link *link, const char *key, td_head *head);

/*
 * Drops the logged sessions that are longest idle: of those charged to `budget`, or if that is
 * NULL, of those in this memory. False if there are none.
 */
bool td_evict(td_store *store, const td_space *space, const td_budget *budget);

/*
 * Drops the entries whose sessions have ended, keeps alive those that long requests are using, and
 * tries failed checkpoints again.
 */
void td_review_directory(td_store *store, td_job *job);
