/* Decodes the parts of a program from JSON. An op's parameter is read by its type alone. */
#pragma once

#include "core/run/definition.h"
#include "proto/formats/wire.h"
#include "proto/json/parse.h"

typedef struct td_step_decoder {
    td_job *job;
    td_wire wire; /* of the query's options, only how to read null applies to literals */
    td_reference *references; /* all that have been met */

    /* Private, and reused by every step. */
    td_member *fields;
    size_t field_room;
} td_step_decoder;

enum { TD_INPUTS, TD_STEPS, TD_RETURN, TD_IF, TD_PROGRAM_MEMBER_COUNT };
#define TD_PROGRAM_MEMBERS                                                                         \
    {"inputs"}, {"steps"}, {"return"},                                                             \
    {                                                                                              \
        "if"                                                                                       \
    }

/* From those members, once they are bound. It adds to any inputs that the program has. */
TD_MUST_CHECK td_status td_decode_members(td_step_decoder *self, const td_member *members,
                                          td_program *program);

/* Reads the op's parameters and `out`, and hands the other keys to the caller's `extra` fields. */
TD_MUST_CHECK td_status td_decode_arguments(td_step_decoder *self, const td_json *value,
                                            td_member *extra, size_t extra_count, td_step *step);

/* A dtype and a shape, either of which may be left out. In definitions.c. */
TD_MUST_CHECK td_status td_decode_type(td_job *job, const td_json *value, const char *what,
                                       td_tensor_type *type);

/* In the rest, `value` may be NULL. */

TD_MUST_CHECK td_status td_decode_conditions(td_job *job, const td_json *value,
                                             td_program *program);
TD_MUST_CHECK td_status td_decode_returns(td_job *job, const td_json *value, td_program *program);

/* In definitions.c. */
TD_MUST_CHECK td_status td_decode_parameters(td_job *job, const td_json *value,
                                             td_tensor_type **types, size_t *count);

/* The arguments of a call: the tensors of a file, and then the members of `value`. */
TD_MUST_CHECK td_status td_decode_call_inputs(td_step_decoder *self, const td_input *tensors,
                                              size_t tensor_count, const td_json *value,
                                              td_call_site *site);
