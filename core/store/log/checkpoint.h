/*
 * Checkpoints, which bound the time to load a session and the space that it takes.
 *
 * One saves by value the tensors that changed since the last, from references taken under the
 * session's lock. So writers go on meanwhile, copying a tensor if it is still being saved. It then
 * commits in one transaction that also deletes the batches and rows that it replaces, and releases
 * their blobs.
 */
#pragma once

#include "core/store/internal.h"

/* Queues one if the session needs it. With the session locked. */
void td_consider_checkpoint(td_store *store, td_session *session);

/* Waits for the session's checkpoint if it is far overdue, for at most half of the job's time. */
void td_pace_writer(td_store *store, td_session *session, const td_job *job);

/* Waits for the checkpoint that is being made, whose references may be what a job is short of. */
bool td_await_checkpoint(td_store *store, td_job *job);

/* Makes one if it is still needed, or if `forced`. */
TD_MUST_CHECK td_status td_make_checkpoint(td_store *store, td_session *session, td_job *job,
                                           bool forced);
