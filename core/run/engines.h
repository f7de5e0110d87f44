/* Runs every kind of plan item but updates, and has the helpers that update.c shares. */
#pragma once

#include "core/run/frame.h"

/* These give the node its buffer, and fill it. */
TD_MUST_CHECK td_status td_run_engine(td_frame *frame, const td_plan_item *item);
TD_MUST_CHECK td_status td_run_constant(td_frame *frame, const td_node *constant);

/* Unless it `finished`, no node has changed, and the items must run one by one. */
TD_MUST_CHECK td_status td_run_pipeline(td_frame *frame, td_planned_pipeline *planned,
                                        bool *finished);

/* Places what a fused expression loads, and points its sources at those buffers. */
TD_MUST_CHECK td_status td_bind(td_frame *frame, const td_fused *fused, td_expression *expression);

/* For a value whose node is in memory. */
td_view td_view_of(const td_frame *frame, td_ref value);

TD_MUST_CHECK td_status td_allocate(td_frame *frame, td_dtype dtype, int64_t count,
                                    td_buffer **buffer);

/* Whether the item's estimated cost fits before the deadline. */
bool td_ends_in_time(const td_frame *frame, const td_plan_item *item);

/*
 * Whether nothing but the one read that is about to run can see the slot's buffer, from now on. It
 * may wait for other requests to finish reading, but no longer than copying the buffer would take.
 */
bool td_take_for_writing(td_frame *frame, const td_slot *slot, bool may_wait);

/* Hands a buffer to the node that will write over it. */
void td_move_buffer(td_slot *to, td_slot *from, bool only_grows);
