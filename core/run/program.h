/*
 * A program, and the outcome of running one. Every request that reads, computes or writes tensors
 * is a program: one op is a program of one step, and an upload is one that stores a literal.
 *
 * A program borrows all that it points to, normally from the job's arena, and running it does not
 * change it. Names are checked when it runs.
 */
#pragma once

#include "core/ops/op.h"
#include "core/tensor/tensor.h"

enum { TD_MAX_STEPS = 20000, TD_VERSION_SIZE = 40 };

/* A tensor that came with the request: in host memory, or else with a backing. */
typedef struct td_literal {
    td_tensor tensor;

    /* No dtype was stated: it is bool, int64, uint64 or float64, and may adopt an operand's. */
    bool untyped;
    bool rounded; /* untyped integers that only float64 can hold; they are still of integer kind */
} td_literal;

/* A stored tensor that is named with its session. Whoever runs the program first resolves it. */
typedef struct td_reference {
    const char *session;
    const char *name;
    struct td_reference *next; /* in the program */
    size_t number;             /* counted from the end of that list */
    const char *version;       /* or NULL; of a stored program, as it was read, and "" if absent */
    bool may_be_absent;        /* the step that reads it then fails, by `is_absent` */

    bool is_absent;
    bool is_own;      /* the session is the program's */
    td_tensor tensor; /* otherwise this: on the host, on the program's device, or in a backing */
} td_reference;

typedef enum td_arg_kind {
    TD_ARG_NULL,
    TD_ARG_TEXT,
    TD_ARG_LITERAL,
    TD_ARG_LIST,
    TD_ARG_REFERENCE
} td_arg_kind;

/*
 * An argument as it was sent; running checks it against its parameter. Numbers, booleans and arrays
 * of them are literals, whatever they are for. Only TD_PARAM_TENSORS and TD_PARAM_INDICES take
 * lists.
 */
typedef struct td_arg {
    td_arg_kind kind;
    const char *text;
    const td_literal *literal;
    const struct td_arg *items;
    size_t item_count;
    const td_reference *reference;
} td_arg;

/* One name for each result of a step; NULL drops that result. A count of 0 means none was given. */
typedef struct td_targets {
    const char *const *names;
    int count;
} td_targets;

/* What a step that calls a stored program has in place of an op. */
typedef struct td_call_site {
    const char *program;
    const char *session; /* or NULL, for that of the program that has this step */
    const char *const *parameters;
    const td_arg *arguments; /* one for each of those */
    size_t argument_count;
    td_targets picks; /* the results that the step's targets stand for; or none, for all in order */
} td_call_site;

typedef struct td_step {
    const td_op *op; /* NULL for a call */
    bool in_place;
    const td_arg **args; /* in the order of op->params; NULL where omitted */
    td_targets as;
    td_targets out;
    const td_call_site *call;
    const struct td_tensor_type *expected; /* of its first result; or NULL */

    /* For the steps of a model. */
    const char *node;  /* its name there, for messages */
    const char *guard; /* or NULL; if this temporary, a constant, is false, so are the results */
} td_step;

typedef struct td_input {
    const char *name;
    td_literal literal;
    const td_reference *reference; /* in its place; or NULL */
    bool is_unknown;               /* in a trial: its dtype or its rank is not known */
} td_input;

/*
 * Holds if the stored tensor exists and has one of `versions`, or any version if there are none.
 * A negated condition holds otherwise. A listed version may have a suffix that starts with a '.',
 * as some ETags do, which is ignored.
 */
typedef struct td_condition {
    const char *name;
    const char *const *versions;
    size_t version_count;
    bool negated;
} td_condition;

typedef enum td_reply_kind {
    TD_REPLY_RETURNS, /* the names in `returns` */
    TD_REPLY_STEP,    /* the results of the last step; errors then name no step */
    TD_REPLY_SESSION, /* the results are an export; there is nothing to run */
} td_reply_kind;

/* Unless a program is to run, it writes nothing, and a result gets only a dtype and a shape. */
typedef enum td_program_purpose {
    TD_TO_RUN,
    TD_TO_DESCRIBE,
    TD_TO_TRY, /* its sizes are made up, so a step that fails by them is noted and skipped */
} td_program_purpose;

typedef struct td_program {
    const td_input *inputs;
    size_t input_count;
    const td_condition *conditions;
    size_t condition_count;
    const td_step *steps;
    size_t step_count;
    td_reference *references;   /* all that its inputs and steps have */
    size_t call_count;          /* of its steps that call a stored program */
    const struct td_link *link; /* what those call, once that has been found; see link.h */

    /* Stored tensors that are deleted before the first step, if they exist. */
    const char *const *discards;
    size_t discard_count;

    td_reply_kind reply;
    const char *const *returns;
    size_t return_count;
    int64_t most_returned_bytes; /* 0 for no limit */

    /* A stored tensor that must exist, to be described as it was before the steps; or NULL. */
    const char *subject;

    bool may_skip_results; /* their elements may never be read, so none is loaded for them */
    bool names_programs;   /* it may name the tensors that programs are stored as */
    bool is_one_call;      /* its last step stands for all of it, and returns every result unless it
                              picks */
    bool is_profiled;

    td_program_purpose purpose;
    bool has_parameters; /* so its inputs may have no elements */
} td_program;

typedef struct td_descriptor {
    const char *name;
    td_dtype dtype;
    td_shape shape;
    char version[TD_VERSION_SIZE]; /* letters, digits and '-' */
    bool created;                  /* of a write: the name was new */
} td_descriptor;

typedef struct td_result {
    /* The returned name. With TD_REPLY_STEP, the op's label for it, or NULL for a lone result. */
    const char *label;
    td_tensor tensor;            /* in host memory or a backing, unless `stored` is set */
    const td_descriptor *stored; /* with TD_REPLY_STEP, where the result went instead; or NULL */
} td_result;

/* The job owns all of this, buffers included. */
typedef struct td_outcome {
    td_result *results;
    size_t result_count;
    td_descriptor *stored; /* in order of first write */
    size_t stored_count;
    const char **deleted;
    size_t deleted_count;
    td_descriptor subject;
    const struct td_profile *profile;       /* or NULL */
    const struct td_trial_failure *failure; /* of a trial; or NULL */
} td_outcome;

/* Whether the program may change its session. Until it is linked, its calls are left out. */
bool td_program_writes(const td_program *program);

/* Whether nothing may be computed. A result whose shape depends on elements gets a rank of −1. */
bool td_program_is_dry(const td_program *program);

/* The literal that a step stores as it is, as an upload does; or NULL. */
const td_tensor *td_step_upload(const td_step *step);

/* Makes such a step, in the job's arena. */
TD_MUST_CHECK td_status td_make_upload(td_job *job, const td_literal *literal, const char *name,
                                       td_step *step);

/* Fails if the results to be returned, which need no elements yet, pass a `limit` that is not 0. */
TD_MUST_CHECK td_status td_check_reply_size(td_job *job, const td_outcome *outcome, int64_t limit);
