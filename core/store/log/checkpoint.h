/*
 * Checkpoints, which bound the time to load a session and the space that it takes.
 *
 * One saves by value the tensors that changed since the last, from references taken under the
 * session's lock. So writers go on meanwhile, copying a tensor that is still being saved; but where
 * memory is too tight for such copies, they wait. It then commits in one transaction that also
 * deletes the batches and rows that it replaces, and releases their blobs.
 */
#pragma once

#include "core/store/internal.h"

/* With the store locked. Takes a reference, unless the session is queued already. */
void td_queue_checkpoint(td_store *store, td_session *session);

/* Queues one if the session needs it. With the session locked. */
void td_consider_checkpoint(td_store *store, td_session *session);

/* Waits for the session's checkpoint if it is far overdue, for at most half of the job's time. */
void td_pace_writer(td_store *store, td_session *session, const td_job *job);

/*
 * Takes off the queue one session that nothing else keeps in memory, and that has this budget, or
 * with NULL, is on the host. Its next use queues it again. Says whether there was one.
 */
bool td_put_off_checkpoint(td_store *store, const td_budget *budget);

/*
 * A checkpoint's references may be what a job is short of. Waits for the one being made, and says
 * whether any has ended since `ended` had.
 */
bool td_await_checkpoint(td_store *store, td_job *job, int64_t ended);

/* Makes one if it is still needed, or if `forced`; and says whether it did. */
TD_MUST_CHECK td_status td_make_checkpoint(td_store *store, td_session *session, td_job *job,
                                           bool forced, bool *made);
