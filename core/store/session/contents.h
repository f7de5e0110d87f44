/* A session's tensors in memory, and running a program on them. The caller holds the lock. */
#pragma once

#include "core/run/execution.h"

/* Immutable bytes in the store. An id of 0 means none. */
typedef struct td_blob {
    int64_t id;
    int64_t size;
    uint64_t checksum;
} td_blob;

typedef struct td_stored {
    td_entry entry; /* its tensor has no buffer while the name is only reserved */
    int64_t number; /* of the write that made it; part of its version */
    td_blob blob;   /* a blob that already holds exactly these elements, if any */
    td_block memory;
    char name[];
} td_stored;

typedef struct td_contents {
    int64_t id; /* the session's */
    td_device *device;
    td_table tensors; /* of td_stored */
    int64_t writes;
    int64_t bytes;
    int64_t digest;
} td_contents;

void td_contents_clear(td_contents *contents);

/* Makes sure that the name has an entry, so that setting it cannot fail. */
TD_MUST_CHECK td_status td_contents_reserve(td_contents *contents, td_job *job, const char *name);

/* Retains the tensor's buffer. */
void td_contents_set(td_contents *contents, const char *name, const td_tensor *tensor,
                     int64_t number, td_blob blob);
void td_contents_remove(td_contents *contents, const char *name);

/* Hooks that let the log record a program's writes, or veto its commit. */
typedef struct td_commit_hook td_commit_hook;
struct td_commit_hook {
    td_status (*before_run)(td_commit_hook *self, td_execution *execution,
                            const td_outcome *outcome);

    /*
     * The outcome is complete, versions too, and is applied unless this fails. If it fails past the
     * job's point of no return, the contents no longer match the log.
     */
    td_status (*after_run)(td_commit_hook *self, const td_outcome *outcome);
    td_blob *blobs; /* `after_run` may set one for each of outcome->stored */
};

/* Runs the program and applies its writes. `hook` may be NULL. */
TD_MUST_CHECK td_status td_contents_run(td_contents *contents, td_job *job,
                                        const td_program *program, double max_cost,
                                        td_outcome *outcome, td_commit_hook *hook);
