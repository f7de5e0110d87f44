/* What the files that write the document share. Each writes into an object that is open. */
#pragma once

#include "core/ops/op.h"
#include "proto/json/writer.h"

/* A way to call an op. */
typedef struct td_op_form {
    const td_op *op;
    bool in_session;
    bool in_place;
    char name[48]; /* as in the path */
} td_op_form;

/* document.c */

/* Opens an object under each of the keys, one inside the other; the list ends with NULL. */
__attribute__((sentinel)) void td_open_members(td_writer *writer, ...);
void td_close_members(td_writer *writer, int count);

/* Write a $ref, such as to "Tensor" in "schemas": the first as a member, the second as a value. */
void td_write_target(td_writer *writer, const char *section, const char *name);
void td_write_reference(td_writer *writer, const char *section, const char *name);

/* components.c: all that does not depend on the ops. */
void td_write_schemas(td_writer *writer);
void td_write_parameters(td_writer *writer);
void td_write_request_bodies(td_writer *writer);
void td_write_responses(td_writer *writer);

/* A media type for each binary format in a set of 1 << td_format. */
void td_write_binary_content(td_writer *writer, unsigned formats);

/* ops.c */

/* Advances `form`, or starts at the first if its `op` is NULL. False after the last. */
bool td_next_op_form(td_op_form *form);

void td_write_op_schemas(td_writer *writer);
void td_write_op_responses(td_writer *writer);

/* These two write values. */
void td_write_op_body(td_writer *writer, const td_op_form *form);
void td_write_op_reply(td_writer *writer, const td_op_form *form);

typedef struct td_component {
    const char *name;
    const char *json;
} td_component;

void td_write_components(td_writer *writer, const td_component *components, size_t count);

/* programs.c */
void td_write_program_schemas(td_writer *writer);
