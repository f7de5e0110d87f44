/* The stored tensors that a program may name, as their keeper shows them to it. */
#pragma once

#include "core/run/program.h"

/* One version of a stored tensor. With its elements, it has a buffer, a backing or both. */
typedef struct td_entry {
    td_tensor tensor;
    const char *version; /* in TD_VERSION_SIZE bytes */
} td_entry;

typedef struct td_lookup {
    const char *name;
    bool needs_elements;
    const td_entry *entry; /* out: NULL if there is no such tensor */
    struct td_lookup *next;
} td_lookup;

typedef struct td_catalog td_catalog;
struct td_catalog {
    /*
     * Finds all the names, as of one moment. Each entry stays as it is until the caller of the
     * program lets go of them. Call it at most once.
     */
    td_status (*pin)(td_catalog *self, td_job *job, td_lookup *first);

    /*
     * Asks to overwrite the buffer of an entry that the program replaces, and to which the caller
     * has one reference. It waits up to `patience_ns` for other readers, and keeps new ones out.
     */
    bool (*claim)(td_catalog *self, const td_entry *entry, int64_t patience_ns);

    /* Visits some of the names, if that is cheap, so that an error can suggest one. */
    void (*visit_names)(td_catalog *self, void (*visit)(const char *name, void *context),
                        void *context);

    bool stores_streamed; /* it can store a tensor that has only a backing */
};
