/*
 * Idempotency keys, and the replies kept with them. These take a NULL `once`, for a write with no
 * key.
 *
 * A write holds its key from before it looks it up until it has committed: against other threads in
 * a list, and against other replicas by a lock in its transaction. So two writes with one key never
 * both run, and a commit, which other writes may share, cannot fail over a key.
 */
#pragma once

#include "core/store/internal.h"

static inline bool td_is_repeat(const td_once *once)
{
    return once && once->earlier_reply;
}

typedef struct td_keyed_write {
    td_job *job;
    td_once *once;
    td_status (*attempt)(td_store *store, void *context); /* calls td_once_recall */
    void *context;
    bool holds_up_others; /* so it waits only briefly for another request's hold on the key */
} td_keyed_write;

/* Attempts the write while holding its key. If that fails, checks whether it was a repeat. */
TD_MUST_CHECK td_status td_once_write(td_store *store, const td_keyed_write *write);

/* For a follower, which must not wait. */
bool td_once_try_hold(td_store *store, const td_job *job, td_once *once);
void td_once_release(td_store *store, td_once *once);

/*
 * Fills in the earlier reply if the key is used up. Fails if that was by another request, if the
 * reply was too large, or if another replica holds the key. The link is to the store's own
 * database.
 */
TD_MUST_CHECK td_status td_once_recall(td_store *store, td_link *link, td_once *once);

/* The reply that the caller would send. */
td_field td_once_render(const td_once *once);

TD_MUST_CHECK td_status td_once_remember(td_link *link, const char *tenant, td_once *once,
                                         td_field reply);

/* For a key that was remembered ahead of its write: sets its reply, or with NULL frees it again. */
void td_once_settle(td_link *link, const td_once *once, const td_field *reply);
