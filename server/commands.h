/* The commands that inspect a store instead of serving it: backup and verify. */
#pragma once

#include "server/config/settings.h"

/* Shows progress on standard error, and findings on standard output. Damage is a failure. */
TD_MUST_CHECK td_status td_run_command(const td_settings *settings, td_error *error);
