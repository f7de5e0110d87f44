/* The defaults of the op table, parsed from their JSON, so that they bind as sent arguments do. */
#pragma once

#include "core/run/program.h"

/* A default is null, a boolean, a string, a number, or an array of up to TD_MAX_RANK numbers. */
typedef struct td_default {
    td_arg arg; /* points into this struct */
    td_literal literal;
    td_buffer buffer;
    union {
        char text[64];
        uint8_t truth;
        int64_t integers[TD_MAX_RANK];
        double reals[TD_MAX_RANK];
    };
} td_default;

/* One for each of the op's parameters, set where it has a default. They last for ever. */
TD_MUST_CHECK td_status td_defaults_of(const td_op *op, const td_default **row, td_error *error);

/* False if the JSON is not one of those. */
bool td_parse_default(const char *json, td_default *parsed);
