/* Lowers a program's steps into its graph, and gives their results their names. */
#pragma once

#include "core/run/frame.h"
#include "core/run/scope.h"

/* Where one result of a step went. */
typedef struct td_step_result {
    const char *label;
    td_ref value;        /* if it is to be returned; held */
    td_binding *binding; /* if it was stored */
} td_step_result;

typedef struct td_lowering {
    const td_program *program;
    td_evaluator evaluator;
    td_scope scope;
    int last_write;                    /* the step */
    int (*last_reads)[TD_MAX_RESULTS]; /* for each temporary of each step, the last step to read it
                                        */

    /* With TD_REPLY_STEP, those of the last step. */
    td_step_result results[TD_MAX_RESULTS];
    int result_count;
    td_node *last_bounded; /* see overflow.h */
} td_lowering;

void td_lowering_init(td_lowering *lowering, td_job *job, td_device *device,
                      const td_table *session, const td_program *program);
void td_lowering_finish(td_lowering *lowering, bool undo);

/* Computes nothing, unless a shape depends on data. */
TD_MUST_CHECK td_status td_lower_steps(td_lowering *lowering);

/* The same checks with nothing computed at all: steps that need such a shape are passed over. */
TD_MUST_CHECK td_status td_dry_run_steps(td_lowering *lowering);
