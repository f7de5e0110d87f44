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

static inline bool td_is_repeat(const td_idempotency *once)
{
    return once && once->earlier_reply;
}

typedef struct td_keyed_write {
    td_job *job;
    td_idempotency *once;
    td_status (*attempt)(td_store *store, void *context); /* calls td_idempotency_recall */
    void *context;
    bool holds_up_others; /* so it waits only briefly for another request's hold on the key */
} td_keyed_write;

/* Attempts the write while holding its key. If that fails, checks whether it was a repeat. */
TD_MUST_CHECK td_status td_idempotency_write(td_store *store, const td_keyed_write *write);

/* For a follower, which must not wait. */
bool td_idempotency_try_hold(td_store *store, const td_job *job, td_idempotency *once);
void td_idempotency_release(td_store *store, td_idempotency *once);

/*
 * Fills in the earlier reply if the key is used up. Fails if that was by another request, if the
 * reply was too large, or if another replica holds the key. The link is to the store's own
 * database.
 */
TD_MUST_CHECK td_status td_idempotency_recall(td_store *store, td_link *link, td_idempotency *once);

/* The reply that the caller would send. */
td_field td_idempotency_render(const td_idempotency *once);

TD_MUST_CHECK td_status td_idempotency_remember(td_link *link, const char *tenant,
                                                td_idempotency *once, td_field reply);

/* For a key that was remembered ahead of its write: sets its reply, or with NULL frees it again. */
void td_idempotency_settle(td_link *link, const td_idempotency *once, const td_field *reply);
