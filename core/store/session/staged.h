/* A write that is waiting for its commit, and the rows that it becomes. */
#pragma once

#include "core/store/tensor/stored.h"

typedef struct td_staged {
    const char *name;  /* first, for tables */
    td_stored *stored; /* a reference; or NULL, for a deletion */
    bool is_set;       /* false while it only keeps a place */

    int64_t old_map_id;          /* what the database has; or 0 */
    const td_patch *first_patch; /* of those of `stored` that the database lacks; or NULL */
    td_backing *elements;        /* of a small tensor that has no buffer */
    struct td_staged *next;
} td_staged;

/* Queues the statements, in a transaction that has locked the session's row. */
TD_MUST_CHECK td_status td_write_staged(td_store *store, td_db_queue *queue, int64_t session,
                                        td_staged *first);
