/*
 * A batch: writes to one logged session that share a commit.
 *
 * From open to commit, a batch holds the session's lock, and in a shared database the lock on its
 * row. So nobody sees a result before the commit is synced. If the commit fails, the session is
 * unloaded, and its next use reloads it.
 */
#pragma once

#include "core/store/blob/blob.h"
#include "core/store/internal.h"

/* All private. */
typedef struct td_batch {
    td_store *store;
    td_session *session;
    td_job job; /* with no deadline, since it acts for all the members */
    td_db_handle handle;
    int64_t closes_ns;
    struct td_batch_member *first, *last;
    td_block body;
    size_t size;
    td_pending_blob *body_blob;
    int64_t record_count;
    int64_t blob_bytes;
    int64_t replay_ns;
    td_status spoiled; /* set if the contents no longer match the records; see job.error */
} td_batch;

/* Locks the session and brings it up to date. `job` is the leader's, which is added first. */
TD_MUST_CHECK td_status td_batch_open(td_batch *batch, td_store *store, td_session *session,
                                      td_job *job);

/* Runs a write, whose idempotency key (if any) is held. Its status is final only after commit. */
void td_batch_add(td_batch *batch, td_run *run);

/* False once the batch is large or spoiled, or has been open too long. */
bool td_batch_has_room(const td_batch *batch);

/*
 * Commits, unlocks, and sets each member's status. TD_WOULD_BLOCK means that a member changed
 * nothing and must run again alone: it was too costly to share a batch, or another member may have
 * caused its failure.
 */
void td_batch_commit(td_batch *batch);
