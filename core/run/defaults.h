/* The defaults of the op table, parsed from their JSON, so that they bind as sent arguments do. */
#pragma once

#include "core/run/program.h"

/* For a parameter that has a default. The result lasts as long as the process. */
TD_MUST_CHECK td_status td_default_arg(const td_op *op, int param, const td_arg **arg,
                                       td_error *error);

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

/* False if the JSON is not one of those. */
bool td_parse_default(const char *json, td_default *parsed);
