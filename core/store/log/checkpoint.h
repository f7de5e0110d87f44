/*
 * Checkpoints, which bound the time to load a session and the space that it takes.
 *
 * A checkpoint saves by value the tensors that changed since the last, from references taken under
 * the session's lock. Writers go on meanwhile, copying any tensor that is still being saved, or
 * wait if memory is too tight for such copies. The checkpoint then commits in one transaction that
 * also deletes the batches and rows that it replaces, and releases their blobs.
 */
#pragma once

#include "core/store/internal.h"

/* Needs the store's lock. Takes a reference, unless the session is queued already. */
void td_queue_checkpoint(td_store *store, td_session *session);

/* Queues a checkpoint if the session needs one. Needs the session's lock. */
void td_consider_checkpoint(td_store *store, td_session *session);

/* Waits for the session's checkpoint if it is far overdue, for at most half of the job's time. */
void td_throttle_writer(td_store *store, td_session *session, const td_job *job);

/*
 * Unqueues one session that only the checkpoint queue keeps in memory, and that uses `budget`, or
 * host memory if that is NULL. Its next use queues it again. Returns whether there was one.
 */
bool td_defer_checkpoint(td_store *store, const td_budget *budget);

/*
 * For a job that is short of memory, which a checkpoint's references may be holding. Waits for the
 * checkpoint in progress, and returns whether the count of ended ones has moved on from `ended`.
 */
bool td_await_checkpoint(td_store *store, td_job *job, int64_t ended);

/* Makes a checkpoint if one is still needed, or if `forced`. `made` says whether it did. */
TD_MUST_CHECK td_status td_make_checkpoint(td_store *store, td_session *session, td_job *job,
                                           bool forced, bool *made);
