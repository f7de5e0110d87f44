/*
 * The queue of writes to a logged session, for group commit.
 *
 * A queued write has either a thread, which sleeps, or only a callback. The first in the queue
 * leads: it opens a batch, runs itself and the writes behind it in order, and commits once. If it
 * has no thread, it is nominated: its callback tells it to retry on one. Sleepers may hold all the
 * threads, so one of them leads if the nominee is slow to arrive.
 *
 * A write that is costly, or that fails, returns to the front, to run in a batch of its own. So it
 * can neither delay the replies of the writes ahead of it, nor make them fail.
 */
#pragma once

#include "core/store/internal.h"

/* Leads, or waits for a leader to run the write. Its idempotency key, if any, is held. */
TD_MUST_CHECK td_status td_write_logged(td_store *store, td_session *session, td_run *run);
