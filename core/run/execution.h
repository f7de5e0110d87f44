/*
 * Running a program against a session's tensors, which the caller keeps locked throughout.
 *
 * There are three stages, so that the caller can do whatever may fail before the point of no
 * return: begin, which lowers the program to a graph; run; then apply the writes, or not, and end.
 * Until the end a stored tensor's buffer may hold new elements; ending without a commit puts the
 * old ones back.
 */
#pragma once

#include "core/run/scope.h"

typedef struct td_execution td_execution;

/*
 * Checks the program, and fills in all of `outcome` but its results' elements and its new versions.
 * `session` is a table of td_entry, or NULL. On failure there is nothing to end.
 *
 * If the program's estimated cost exceeds `max_cost`, this or td_execution_run gives
 * TD_WOULD_BLOCK.
 */
TD_MUST_CHECK td_status td_execution_begin(td_job *job, td_device *device, const td_table *session,
                                           const td_program *program, double max_cost,
                                           td_outcome *outcome, td_execution **execution);
TD_MUST_CHECK td_status td_execution_run(td_execution *execution);
void td_execution_end(td_execution *execution, bool committed);

const td_graph *td_execution_graph(const td_execution *execution);

/* The node that becomes outcome->stored[number]. */
const td_node *td_written_node(const td_execution *execution, size_t number);

/* Whether the program replaces or deletes the stored tensor that this leaf reads. */
bool td_execution_replaces(const td_execution *execution, const td_node *leaf);

/* Before the run, adds a node to those that it leaves in memory. One that ran early may be gone. */
bool td_execution_can_keep(const td_execution *execution, const td_node *node);
void td_execution_keep(td_execution *execution, const td_node *node);

/* After the run, of a node that was written or kept. */
td_buffer *td_execution_buffer(const td_execution *execution, const td_node *node);

td_descriptor td_describe(const td_entry *entry);
