/*
 * Writes to a logged session, committed in groups.
 *
 * Writers queue. One of them leads: it locks the session, and in a shared database its row too,
 * catches up, runs whoever is queued and then its own followers, and commits once. Nobody hears a
 * result, or an error, before that commit is synced. If it fails, every write of the batch fails,
 * and the session is loaded afresh.
 */
#pragma once

#include "core/store/internal.h"

TD_MUST_CHECK td_status td_write_logged(td_store *store, td_session *session, td_run *run);
