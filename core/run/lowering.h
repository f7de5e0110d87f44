/* Lowers a program's steps into its graph, and gives their results their names. */
#pragma once

#include "core/ops/overflow.h"
#include "core/run/scope.h"

/* Where one result of a step went. */
typedef struct td_step_result {
    const char *label;
    td_ref value;        /* if it is to be returned; held */
    td_binding *binding; /* if it was stored */
} td_step_result;

/*
 * A step, where it comes in a run. The graph numbers its steps by these. A call has two places,
 * which enter and leave it, and those of the callee's steps between them.
 */
typedef struct td_place {
    const td_step *step;
    int number; /* of the step, in its own program */
    td_scope *scope;
    td_scope *callee; /* of a call */
    int *last_reads;  /* for each of its temporaries, the last place to read that */
} td_place;

/* The first step of a trial to fail in a way that other sizes might not. The rest go on. */
typedef struct td_trial_failure {
    int place;
    td_error error;
    td_grounds grounds;
} td_trial_failure;

typedef struct td_lowering {
    const td_program *program;
    td_graph graph;
    td_frame frame;
    td_scope scope;
    bool is_dry_run;
    td_place *places;
    int place_count;
    int last_op;                 /* the last place that is not a call's */
    int last_write;              /* the last that writes a stored tensor */
    bool is_shaped_by_data;      /* some op is */
    td_argument *arguments;      /* room for those of any step */
    struct td_pinned_node *pins; /* nodes that are held until the current step is lowered */
    td_bounds bounds;
    td_lookup *versions;       /* one for each of the references to its own session's programs */
    td_trial_failure *failure; /* or NULL */

    /* With TD_REPLY_STEP, those of the last step. */
    td_step_result *results;
    int result_count;
} td_lowering;

/* Whatever happens next, call td_lowering_finish. `max_cost` is the frame's. */
void td_lowering_init(td_lowering *lowering, td_job *job, td_device *device, double max_cost,
                      td_catalog *catalog, const td_program *program);
void td_lowering_finish(td_lowering *lowering, bool undo);

/* In names.c. Call this first, and then fill in the scope's look-ups. */
TD_MUST_CHECK td_status td_find_names(td_lowering *lowering);

/*
 * Computes nothing, unless a shape depends on elements. A dry run makes the same checks with
 * nothing computed at all, and skips the steps that need such a shape.
 */
TD_MUST_CHECK td_status td_lower_steps(td_lowering *lowering, bool is_dry_run);

/* Turns the place in the job's error into a step of the request, and names any call that it is in.
 */
void td_locate_step(const td_lowering *lowering);

/* For names.c. */

/* Catches the longjmp by which builders fail. */
TD_MUST_CHECK td_status td_attempt(td_lowering *lowering,
                                   void (*action)(td_lowering *, const td_place *),
                                   const td_place *place);

/* The name that a rename moves its input to; or NULL. */
const char *td_destination_of(const td_step *step);
