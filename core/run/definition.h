/*
 * A stored program, decoded. It never changes once it is complete, so any number of runs share it.
 * All that it points to is in the arena of its own job.
 */
#pragma once

#include "core/run/program.h"

enum { TD_MAX_PARAMETERS = 1024, TD_ANY_SIZE = -1 };

/* What is stated or known of a parameter or a result. */
typedef struct td_tensor_type {
    const char *name;
    bool has_dtype;
    bool has_shape;
    td_dtype dtype;
    td_shape shape;                      /* TD_ANY_SIZE where a size is free */
    const char *size_names[TD_MAX_RANK]; /* of free sizes; or NULL */
    int sizes[TD_MAX_RANK]; /* a parameter's free sizes are numbered, with one number for a name */
} td_tensor_type;

typedef struct td_definition {
    td_program program;
    td_tensor_type *parameters;
    size_t parameter_count;
    const char *json;      /* its source; NULL for a model */
    bool has_only_weights; /* set beforehand: the reader may leave out all else */

    /* Of a model. */
    const td_tensor_type *results; /* one for each of the program's returns */
    const char *const *weights;    /* the stored tensors that are replaced and deleted with it */
    size_t weight_count;

    /* td_decode_definition fills the rest. */
    const char **tensors; /* the stored ones that it names */
    size_t tensor_count;
    size_t name_count; /* of its steps, inputs, results and so on: a measure of a call's lowering */
    int size_count;
    bool writes;
    td_job job;
    td_block memory; /* holds this struct */
    _Atomic int references;
} td_definition;

/* For parameters or results. It refuses more than TD_MAX_PARAMETERS. */
TD_MUST_CHECK td_status td_allocate_types(td_job *job, size_t count, td_tensor_type **types);

/* Fills the fields above `tensors`, from the definition's job. It keeps nothing of `source`. */
typedef td_status td_source_reader(const char *name, const char *source, size_t size,
                                   td_definition *definition);

/* The definition has one reference, and is charged to the tenant. `source` is a uint8 vector. */
TD_MUST_CHECK td_status td_decode_definition(td_job *job, td_source_reader *read, const char *name,
                                             const td_tensor *source, bool has_only_weights,
                                             td_definition **definition);

td_definition *td_definition_retain(td_definition *definition);
void td_definition_release(td_definition *definition); /* accepts NULL */

/* Hands one reference to the job, which releases it when it finishes, or at once on failure. */
TD_MUST_CHECK td_status td_definition_give_to_job(td_job *job, td_definition *definition);

/* "[batch, 3]". */
td_short_text td_shape_type_text(const td_tensor_type *type);
