/*
 * The queue of writes to a logged session, which commits them in groups.
 *
 * A writer that finds no leader leads: it opens a batch, runs its own write and then the cheap ones
 * that are queued, and commits once. A queued write either has a thread, which sleeps, or only a
 * callback. When a leader ends, a sleeper takes over, and the first write with a callback is
 * nominated: it is told to come back on a thread. So nobody with a thread waits for one without.
 */
#pragma once

#include "core/store/internal.h"

/* Leads, or waits for a leader to run the write. Its idempotency key, if any, is held. */
TD_MUST_CHECK td_status td_write_logged(td_store *store, td_session *session, td_run *run);
