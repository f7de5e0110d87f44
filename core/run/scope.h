/*
 * The names that a program sees: its inputs and temporaries, over the session's tensors as the
 * program has left them so far. Each call of a stored program has a scope of its own, which shares
 * the session's tensors with the request's, the root. Like the graph's builders, these functions
 * fail by escaping.
 */
#pragma once

#include "core/base/table.h"
#include "core/run/frame.h"
#include "core/run/link.h"

/* What a name stands for. The frame holds both of its values. */
typedef struct td_binding {
    const char *name;
    int last_read;           /* the last step to read the value that it has now */
    int *last_read_of_value; /* where to note that step: here, until the name is rebound */

    bool is_local; /* an input or a temporary, which hides the stored tensor */
    td_ref local;

    /* In a call, the stored tensor is the root's, or else one of another session. */
    struct td_binding *in_root;
    const td_reference *reference;

    td_lookup lookup; /* what the session had; it has a name once that has been asked for */
    bool written;
    bool is_deleted;
    td_ref stored;
    struct td_binding *next_written;
    const td_descriptor *descriptor; /* of what is written, after lowering */
} td_binding;

typedef struct td_scope {
    td_graph *graph;
    td_frame *frame;
    const td_definition *definition; /* if the names are a stored program's */
    bool names_programs;             /* see td_program */

    /* Of a call. */
    struct td_scope *root;
    const td_link *link;
    int entry;                /* the number of the place that enters it; see lowering.h */
    struct td_scope *earlier; /* the call before; at the root, the last */

    td_lookup *lookups; /* of the stored tensors that the program names */

    /* A binding is in the slot that its name hashes to, unless that was taken. */
    td_binding **slots;
    size_t slot_count; /* a power of two */
    td_table overflow;
    size_t binding_count;

    td_binding *first_written;
    td_binding *last_written;
    size_t written_count;
} td_scope;

/* Call this first. Look-ups then take constant time, on average, for about that many names. */
void td_scope_reserve(td_scope *scope, size_t name_count);

/* Makes the scope of a call. Closing the root closes all of those. */
td_scope *td_scope_open(td_scope *caller, const td_link *link);
void td_scope_close(td_scope *root);

td_binding *td_binding_of(td_scope *scope, const char *name, const char *param);

/* Makes every name a stored tensor's again, after a first pass over the program. */
void td_scope_forget_locals(td_scope *scope);

/* Adds the name to the look-ups. Only what is asked for before those are pinned can be found. */
void td_scope_ask_for(td_scope *scope, td_binding *binding, bool needs_elements);

/* In a dry run a value may be NULL, for unknown; reading that escapes with TD_SHAPE_UNKNOWN. */
td_ref td_scope_read(td_scope *scope, td_binding *binding, const char *param);

/* The same, but it gives that NULL. */
td_ref td_scope_read_if_known(td_scope *scope, td_binding *binding, const char *param);

td_ref td_scope_read_reference(td_scope *scope, const td_reference *reference, const char *param);

/* A leaf for a tensor that came with the request, or from another session, which gives its name. */
td_ref td_scope_leaf(td_scope *scope, const td_tensor *tensor, const char *name);

/* In a dry run, these take NULL for an unknown value. */
void td_scope_set_local(td_scope *scope, td_binding *binding, td_ref value);
void td_scope_store(td_scope *scope, td_binding *binding, td_ref value);
void td_scope_delete(td_scope *scope, td_binding *binding);

/* Refuses a name that cannot be stored to. */
void td_scope_require_writable(td_scope *scope, const td_binding *binding, const char *param);

/* Releases a temporary that no step after `step` reads. */
void td_scope_retire(td_scope *scope, td_binding *binding, int step);

TD_MUST_CHECK td_status td_missing_tensor(const td_scope *scope, const char *name,
                                          const char *param, td_error *error);
