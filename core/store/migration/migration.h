/*
 * Migrating the sessions of format 1. The database has already set their rows aside.
 *
 * Each session is rebuilt from its checkpoint and its log, written in today's format, and switched
 * over in one commit. So a migration may be killed at any point, and the next start resumes it.
 */
#pragma once

#include "core/store/internal.h"

/* A session that is damaged, or for which there is no room, is logged and left as it is. */
TD_MUST_CHECK td_status td_migrate_sessions(td_store *store, td_job *job);
