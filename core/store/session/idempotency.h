/*
 * Idempotency keys, and the replies stored with them. `idempotency` is NULL for a write with no
 * key.
 *
 * A write holds its key from before the look-up until it has committed: against other threads in a
 * list, and against other replicas by a lock in its transaction. So two writes with one key never
 * both run, and a commit, which other writes may share, cannot fail because of a key.
 */
#pragma once

#include "core/store/internal.h"

static inline bool td_is_repeat(const td_idempotency *idempotency)
{
    return idempotency && idempotency->earlier_reply;
}

typedef struct td_keyed_write {
    td_job *job;
    td_idempotency *idempotency;
    td_status (*attempt)(td_store *store, void *context); /* calls td_idempotency_is_new */
    void *context;
    bool must_not_wait; /* if another request holds the key, it gives TD_WOULD_BLOCK */
} td_keyed_write;

/* Attempts the write while holding its key. If that fails, checks whether it was a repeat. */
TD_MUST_CHECK td_status td_idempotency_write(td_store *store, const td_keyed_write *write);

/* Takes the key without waiting, for a write that runs in another's batch. */
bool td_idempotency_try_hold(td_store *store, const td_job *job, td_idempotency *idempotency);

/* Does nothing if the key is not held. */
void td_idempotency_release(td_store *store, td_idempotency *idempotency);

/*
 * Looks the key up, and returns whether the write must still run. If not, `status` is its result:
 * TD_OK, with the earlier reply filled in; or a failure, if a different request used the key, its
 * reply was too large, or another replica holds it. `handle` is to the store's main database.
 */
TD_MUST_CHECK bool td_idempotency_is_new(td_store *store, td_db_handle *handle,
                                         td_idempotency *idempotency, td_status *status);

/* The reply that the caller would send. */
td_field td_idempotency_render(const td_idempotency *idempotency);

TD_MUST_CHECK td_status td_idempotency_remember(td_db_handle *handle, const char *tenant,
                                                td_idempotency *idempotency, td_field reply);

/* For a key that was stored before its write ran: sets its reply, or with NULL deletes the key. */
void td_idempotency_settle(td_db_handle *handle, const td_idempotency *idempotency,
                           const td_field *reply);
