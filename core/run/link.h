/* Linking finds the stored programs that a program calls, and those that they call. */
#pragma once

#include "core/run/definition.h"

enum { TD_MAX_CALL_DEPTH = 16, TD_MAX_LINKED_STEPS = 100000, TD_MAX_LINKED_NAMES = 1000000 };

/* One call of a stored program; or at the root, the program that was linked. */
typedef struct td_link {
    const td_definition *definition; /* NULL at the root */
    const char *name;
    const char *session;      /* NULL if it is the request's own */
    bool is_read_only;        /* its step, or one that leads to it, names a session */
    td_reference *references; /* this call's copies of the definition's, by their numbers */
    td_reference *tensors;    /* in another session: one for each of the definition's */
    struct td_link *callees;  /* one for each of its call steps */

    /* At the root, for all the calls together. */
    size_t step_count;
    size_t call_count;
    size_t tensor_count;
    size_t name_count;
    bool writes;
} td_link;

typedef struct td_linker td_linker;
struct td_linker {
    td_job *job;
    const char *session; /* the request's; or NULL */

    /*
     * Gives a definition that lasts as long as the job, and its version; or a NULL version, if it
     * is not stored yet.
     */
    td_status (*find)(td_linker *self, const char *session, const char *name,
                      const td_definition **definition, const char **version);
};

/*
 * Makes a copy of the program that can be run. That has a reference to the version of each
 * definition, so it fails with TD_PROGRAM_CHANGED unless it sees them together with their tensors.
 */
TD_MUST_CHECK td_status td_link_program(td_linker *linker, const td_program *program,
                                        const td_program **linked);

/* The name of the tensor that a program is stored as, in the arena; or NULL, for want of memory. */
TD_MUST_CHECK const char *td_program_key(td_job *job, const char *name);
