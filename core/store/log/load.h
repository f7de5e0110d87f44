/* Bringing a session in memory up to what the database has. */
#pragma once

#include "core/store/session/session.h"

/*
 * Needs the session locked for writing. `head` must have been read in the handle's transaction,
 * which is a snapshot or holds the head row's lock. On failure the session is left unloaded.
 */
TD_MUST_CHECK td_status td_catch_up_to(td_session *session, td_db_handle *handle,
                                       const td_head *head);

/* The same, in a snapshot of its own. */
TD_MUST_CHECK td_status td_catch_up(td_session *session, td_db *db, td_job *job);
