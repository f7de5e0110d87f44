/*
 * Idempotency keys, and the replies kept with them. These take a NULL `idempotency`, for a write
 * with no key.
 *
 * A write holds its key from before it looks it up until it has committed: against other threads in
 * a list, and against other replicas by a lock in its transaction. So two writes with one key never
 * both run, and a commit, which other writes may share, cannot fail over a key.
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
    bool holds_up_others; /* so it waits only briefly for another request's hold on the key */
} td_keyed_write;

/* Attempts the write while holding its key. If that fails, checks whether it was a repeat. */
TD_MUST_CHECK td_status td_idempotency_write(td_store *store, const td_keyed_write *write);

/* For a write that runs in the batch of another, and so must not wait. */
bool td_idempotency_try_hold(td_store *store, const td_job *job, td_idempotency *idempotency);

/* Does nothing if the key is not held. */
void td_idempotency_release(td_store *store, td_idempotency *idempotency);

/*
 * Looks the key up, and says whether the write is still to be done. If not, `status` is its result:
 * TD_OK, with the earlier reply filled in; or a failure, if the key was used by another request,
 * its reply was too large, or another replica holds it. The handle is to the store's own database.
 */
TD_MUST_CHECK bool td_idempotency_is_new(td_store *store, td_db_handle *handle,
                                         td_idempotency *idempotency, td_status *status);

/* The reply that the caller would send. */
td_field td_idempotency_render(const td_idempotency *idempotency);

TD_MUST_CHECK td_status td_idempotency_remember(td_db_handle *handle, const char *tenant,
                                                td_idempotency *idempotency, td_field reply);

/* For a key that was remembered ahead of its write: sets its reply, or with NULL frees it again. */
void td_idempotency_settle(td_db_handle *handle, const td_idempotency *idempotency,
                           const td_field *reply);
