/*
 * Running a program against a catalog of stored tensors.
 *
 * There are three stages, so that the caller can do whatever may fail before the point of no
 * return: begin, which lowers the program to a graph; run; then apply the writes, or not, and end.
 * Until the end the buffer of a claimed entry may hold new elements; ending without a commit puts
 * the old ones back, unless the job has become irrevocable.
 */
#pragma once

#include "core/run/changes.h"

typedef struct td_execution td_execution;

typedef struct td_execution_options {
    td_device *device;
    td_catalog *catalog; /* NULL if there is no session */
    double max_cost;     /* a program that is estimated to cost more gives TD_WOULD_BLOCK */
    bool streams_large;  /* to save memory, it streams every large value that it can */
} td_execution_options;

/*
 * Checks the program, and fills in all of `outcome` but its results' elements and its new versions.
 * On failure there is nothing to end.
 */
TD_MUST_CHECK td_status td_execution_begin(td_job *job, const td_execution_options *options,
                                           const td_program *program, td_outcome *outcome,
                                           td_execution **execution);
TD_MUST_CHECK td_status td_execution_run(td_execution *execution);

/* Whether it reads a tensor that is not in memory. */
bool td_execution_may_stream(const td_execution *execution);

/*
 * Returns whether a result is streamed. That is computed as it is read, so the catalog's entries
 * must then stay pinned until the job finishes.
 */
bool td_execution_end(td_execution *execution, bool committed);

/* What each name of outcome->stored, and then of outcome->deleted, was before; or NULL. */
const td_entry *td_execution_replaced(const td_execution *execution, size_t number);

/* A stored tensor as the program left it. All of it is borrowed until the execution ends. */
typedef struct td_written {
    td_tensor tensor; /* it has a backing only if it has no buffer */
    td_change change;
} td_written;

/* After the run, for outcome->stored[number]. */
TD_MUST_CHECK td_status td_execution_written(td_execution *execution, size_t number,
                                             td_written *written);

/* TD_PROGRAM_CHANGED if the reference has a version, and `entry`, which may be NULL, has another.
 */
TD_MUST_CHECK td_status td_check_version(const td_reference *reference, const td_entry *entry,
                                         td_error *error);

/* The descriptor borrows the name. */
td_descriptor td_describe(const char *name, const td_entry *entry);
