/*
 * The queue of writes to a logged session, for group commit.
 *
 * A queued write has either a thread, which sleeps, or only a callback. Whenever there is no
 * leader, a sleeping thread leads: it opens a batch, runs the queued writes in order, and commits
 * once. If none sleeps, the first write is nominated: its callback tells it to retry on a thread.
 * So a write with a thread never waits for one without.
 *
 * A write that is costly, or that fails, is requeued to run in a batch of its own. So it can
 * neither delay the replies of the writes ahead of it, nor make them fail.
 */
#pragma once

#include "core/store/internal.h"

/* Leads, or waits for a leader to run the write. Its idempotency key, if any, is held. */
TD_MUST_CHECK td_status td_write_logged(td_store *store, td_session *session, td_run *run);
