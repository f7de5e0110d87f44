/* The state of one import, which the files of this folder share. */
#pragma once

#include "core/base/table.h"
#include "proto/onnx/messages.h"
#include "proto/onnx/operators/operator.h"

typedef struct td_importer {
    td_pb_reader reader;
    td_definition *definition;
    td_job *job; /* the definition's */

    td_table *functions;
    td_table *taken;       /* the names that no temporary may have */
    td_table *unsupported; /* of texts */
    int64_t name_count;
    int64_t node_count; /* with a function's counted for each call */

    /* In the reader's arena, until they are complete. */
    td_step *steps;
    size_t step_count;
    size_t step_room;
} td_importer;

/* A graph, a branch of an If, or one call of a function. */
typedef struct td_onnx_scope {
    td_table *values;                  /* of td_onnx_name */
    const struct td_onnx_scope *outer; /* whose values a branch sees too; or NULL */
    td_table *attributes;              /* of td_onnx_message: a function's; or NULL */
    int64_t opsets[TD_ONNX_DOMAINS];   /* 0 where none is imported */
    const char *guard;                 /* of its steps; or NULL */
    int depth;
} td_onnx_scope;

/* A name in the model, and that of its temporary, input or stored tensor. */
typedef struct td_onnx_name {
    const char *name;
    const char *tensor; /* NULL for an optional input that a function was not given */
} td_onnx_name;

typedef struct td_onnx_message {
    const char *name;
    td_pb_bytes bytes;
    const td_onnx_scope *scope; /* of an attribute: where it was written, for a graph's sake */
} td_onnx_message;

/* model.c */

/* These last as long as the reader's arena. Adding refuses a name that is there already. */
td_table *td_onnx_new_table(td_importer *self);
void td_onnx_add(td_importer *self, td_table *table, const void *entry, size_t size,
                 const char *what);
TD_PRINTF(2, 3) const char *td_onnx_format(td_importer *self, const char *format, ...);

/* A copy that lasts as long as the definition. */
const char *td_onnx_keep_text(td_importer *self, const char *text);

/* The import goes on, so that its error can list all such things. */
void td_onnx_note_unsupported(td_importer *self, const char *text);

/* Whether the tensor's elements can be read. If they are of another dtype, that is noted. */
bool td_onnx_admit_tensor(td_importer *self, td_pb_bytes message, const char **name);

/* Overrides the versions in `opsets` with those that the repeated field imports. */
void td_onnx_read_opsets(td_importer *self, td_pb_bytes message, uint64_t number, int64_t *opsets);
td_onnx_domain td_onnx_domain_of(const char *name); /* TD_ONNX_DOMAINS for any other */
const char *td_onnx_function_key(td_importer *self, const td_pb_field *domain,
                                 const td_pb_field *name, const td_pb_field *overload);

/* nodes.c */

void td_onnx_define(td_importer *self, const td_onnx_scope *scope, const char *name,
                    const char *tensor);
const char *td_onnx_resolve(td_importer *self, const td_onnx_scope *scope, const char *name);
void td_onnx_import_nodes(td_importer *self, const td_onnx_scope *scope, td_pb_bytes message,
                          uint64_t number);

/* Adds a step that gives `tensor` another name. */
void td_onnx_add_identity(td_importer *self, const td_onnx_scope *scope, td_arg tensor,
                          const char *name);

/* attributes.c */

/* A node's attributes, as a table of td_onnx_message, with references to a function's resolved. */
td_table *td_onnx_attributes(td_importer *self, const td_onnx_scope *scope, td_pb_bytes node);

/*
 * Gives the step an argument for each attribute, and for each default, in the arena of `job`.
 * Returns false if it noted something unsupported.
 */
bool td_onnx_bind_attributes(td_importer *self, td_job *job, const td_table *attributes,
                             td_step *step);

td_arg *td_onnx_literal_arg(td_importer *self, td_job *job, td_tensor tensor);

/* constants.c: call it once every step has been added. */
void td_onnx_inline_constants(td_importer *self);
