/* Reads a JSON scalar or nested array from its text, straight into a tensor's memory. */
#pragma once

#include "core/run/program.h"
#include "proto/json/parse.h"

typedef struct td_array_options {
    const char *what; /* "data" gives messages such as "data[1][2] is null" */
    bool typed; /* otherwise: the first of bool, int64, uint64 and float64 that holds it all */
    td_dtype dtype;
    bool null_is_nan;
    bool may_round; /* untyped integers beyond 64 bits, as JavaScript and Go print 1e20 */
} td_array_options;

/* The job owns the literal's buffer. */
TD_MUST_CHECK td_status td_read_array(td_job *job, const td_json *value,
                                      const td_array_options *options, td_literal *literal);

/* A flat list of up to TD_MAX_RANK integers, or just one. The caller checks them. */
TD_MUST_CHECK td_status td_read_dims(td_job *job, const td_json *value, const char *what,
                                     td_shape *dims);
