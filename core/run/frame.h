/*
 * Runs a graph's nodes on a device, oldest first, freeing each buffer after its last use.
 *
 * A node writes over an input when nobody else can see it. That includes a stored tensor which the
 * program is replacing, in two ways. An indexed update saves what it overwrites, to be put back if
 * the program fails. The very last node needs no such copy: its start is the point of no return,
 * provided that it should end before the deadline.
 */
#pragma once

#include "core/backend/backend.h"
#include "core/graph/graph.h"

typedef struct td_evaluator {
    td_graph graph; /* first, so that `peek` can find the rest */
    td_device *device;

    td_node *last_run; /* every node up to this one has been dealt with */
    td_node *final;    /* the node that may pass the point of no return, or NULL */
    struct td_undo *undo;
    double work; /* estimated, in additions of cached elements */
    double work_before_node;
} td_evaluator;

void td_evaluator_init(td_evaluator *evaluator, td_job *job, td_device *device);

/* Releases every buffer, having first put back what was overwritten if `undo` is set. */
void td_evaluator_finish(td_evaluator *evaluator, bool undo);

/* A held value is computed into memory, and stays there unchanged. */
void td_hold(td_ref value);
void td_hold_node(td_node *node);
void td_let_go(td_ref value);

/* Call after each step is lowered, and its results are held. */
void td_evaluator_end_step(td_evaluator *evaluator);

/* Gives a constant or a literal its buffer on the device. Other nodes get theirs by running. */
TD_MUST_CHECK td_status td_place(td_evaluator *evaluator, td_node *node);

/* Runs all that is pending. The caller must have nothing left to do that can fail. */
TD_MUST_CHECK td_status td_evaluate_to_end(td_evaluator *evaluator);

/* Roughly what one element of a map costs, in additions of cached elements. */
int64_t td_cost_of_function(td_fn fn, td_dtype dtype);
enum { TD_COST_OF_A_NS = 4 };

/* Shared with engines.c and update.c. */

/* Counts work, of which a nonblocking job may do only a little. */
TD_MUST_CHECK td_status td_spend(td_evaluator *evaluator, int64_t elements, int64_t cost_each);

/* Whether the work counted for the node that is about to run fits before the deadline. */
bool td_ends_in_time(const td_evaluator *evaluator);

/* Whether only the `uses` that are about to run can see the node's buffer. */
bool td_may_overwrite(const td_node *node, int uses);

/* Makes `heir` the owner of `node`'s buffer. */
void td_inherit_buffer(td_node *heir, td_node *node);

TD_MUST_CHECK td_status td_allocate(td_evaluator *evaluator, td_dtype dtype, int64_t count,
                                    td_buffer **buffer);

/* The first `count` elements of a buffer. */
td_view td_flat_view(const td_buffer *buffer, td_dtype dtype, int64_t count);
