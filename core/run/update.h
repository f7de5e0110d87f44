/* Assignments and scatters. They write in place where they can, so they cost what they touch. */
#pragma once

#include "core/run/frame.h"

TD_MUST_CHECK td_status td_run_update(td_frame *frame, const td_plan_item *item);

/* Empties the undo log, having first put its elements back if `undo` is set. Cannot fail. */
void td_settle_updates(td_frame *frame, bool undo);
