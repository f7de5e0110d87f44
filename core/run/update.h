/* Assignments and scatters: in place wherever nobody can tell, so that they cost what they touch.
 */
#pragma once

#include "core/run/frame.h"

TD_MUST_CHECK td_status td_run_update(td_evaluator *evaluator, td_node *node);

/* Forgets the saved elements, having first put them back if `undo` is set. Cannot fail. */
void td_settle_updates(td_evaluator *evaluator, bool undo);
