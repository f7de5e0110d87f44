/*
 * Running a program against a session's tensors, which the caller keeps locked throughout.
 *
 * There are three stages, so that the caller can do whatever may fail before the point of no
 * return: plan; compute; then apply the writes, or not, and end. Until the end a stored tensor's
 * buffer may hold new elements; ending without a commit puts the old ones back.
 */
#pragma once

#include "core/run/frame.h"
#include "core/run/scope.h"

typedef struct td_execution td_execution;

/*
 * Checks the program, and fills in all of `outcome` but its results' elements and its new versions.
 * `session` is a table of td_entry, or NULL. On failure there is nothing to end.
 */
TD_MUST_CHECK td_status td_plan(td_job *job, td_device *device, const td_table *session,
                                const td_program *program, td_outcome *outcome,
                                td_execution **execution);

TD_MUST_CHECK td_status td_compute(td_execution *execution);

/* What becomes outcome->stored[number]: all of a node, whose buffer is to be retained once
 * computed. */
td_ref td_written_value(const td_execution *execution, size_t number);

/* For looking at the planned graph, and holding more of it. */
td_evaluator *td_evaluator_of(td_execution *execution);

void td_execution_end(td_execution *execution, bool committed);

td_descriptor td_describe(const td_entry *entry);
