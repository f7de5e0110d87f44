/* Turns a node that only reads its inputs into a call of the device. */
#pragma once

#include "core/plan/fuse.h"
#include "core/run/frame.h"

/* Gives the node its buffer, and fills it. */
TD_MUST_CHECK td_status td_run_engine(td_evaluator *evaluator, td_node *node);

/* Places what a compiled expression loads, binds it, and counts its work. */
TD_MUST_CHECK td_status td_prepare(td_evaluator *evaluator, td_fused *fused);

/* Waits for one element of a value that has been computed. */
TD_MUST_CHECK td_status td_read_element(td_evaluator *evaluator, td_ref value, int64_t position,
                                        td_number *number);
