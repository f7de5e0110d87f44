/*
 * A batch: writes to one session that take effect together. A logged session's share a commit.
 *
 * From open to commit, a batch holds the session's write lock, and in a shared database the lock on
 * its row. Its writes are staged, and reach the session's table only once the commit is synced. So
 * nobody sees a result before that, and readers meanwhile see the versions before it.
 */
#pragma once

#include "core/store/internal.h"
#include "core/store/session/staged.h"

typedef struct td_batch {
    td_store *store;
    td_session *session;
    td_head head; /* the one that it builds on */

    /* As its writes leave the session. */
    int64_t tensors;
    int64_t bytes;
    td_table by_name; /* of td_staged; only for a logged session */
    td_staged *staged;

    int64_t reserved;  /* of the tenant's disk quota */
    int64_t row_bytes; /* roughly what the commit will write */
    bool is_closed;    /* it takes no more writes */
    td_status spoiled; /* set if it cannot commit; see job.error */

    /* Private. */
    td_job job; /* with no deadline, since it acts for all the members */
    td_db_handle handle;
    int64_t closes_ns;
    struct td_batch_member *first, *last;
} td_batch;

/* Locks the session and brings it up to date. `job` is the leader's, which is added first. */
TD_MUST_CHECK td_status td_batch_open(td_batch *batch, td_store *store, td_session *session,
                                      td_job *job);

/* Runs a write, whose idempotency key (if any) is held. Its status is final only after commit. */
void td_batch_add(td_batch *batch, td_run *run);

/* False once the batch is large or closed, or has been open too long. */
bool td_batch_has_room(const td_batch *batch);

/*
 * Commits, unlocks, and sets each member's status. TD_WOULD_BLOCK means that a member changed
 * nothing and must run again alone: it was too costly to share a batch, or another member may have
 * caused its failure. Returns the commit's own status.
 */
td_status td_batch_commit(td_batch *batch);

/* Whether the batch has written the name. If so, `stored` is what it is now, or NULL. */
bool td_batch_find(const td_batch *batch, const char *name, td_stored **stored);

/* Finds or makes the name's place. `old` is as the batch sees it; the job outlasts the batch. */
TD_MUST_CHECK td_status td_batch_place(td_batch *batch, td_job *job, const char *name,
                                       const td_stored *old, td_staged **staged);
