/*
 * A view is what one job sees of a session: the tensors that it names, pinned as of one moment.
 *
 * It holds the session's lock only to pin them. So a read waits for nothing but an in-place write
 * to a tensor that it names, and that write waits for readers no longer than a copy would take.
 */
#pragma once

#include "core/store/session/pin.h"

typedef struct td_session_view {
    td_catalog catalog; /* first, so that it casts to this struct */
    td_store *store;
    td_job *job;
    td_session *session; /* a reference */

    struct td_batch *batch;  /* if this is a write: it then sees that batch's earlier writes too */
    bool is_short_of_memory; /* so it streams what it can, and would rather wait than copy */

    /* Private. */
    td_pin *pins;
    size_t pin_count;
    bool met_readers;
} td_session_view;

/* The view lives in the job's arena. The job ends it on finishing, unless that is done earlier. */
TD_MUST_CHECK td_status td_view_new(td_store *store, td_job *job, td_session *session,
                                    td_session_view **view);

/*
 * Call when the program has run. With `keeps_backings`, the tensors that were not in memory can be
 * read until the job finishes.
 */
void td_view_end(td_session_view *view, bool keeps_backings);

/* Whether its program might need less memory in a view that is short of it. */
bool td_view_could_save_memory(const td_session_view *view);

/*
 * After a write. A claimed version that was replaced gives up its buffer, and readers go on waiting
 * for the commit. Otherwise they may read it again: from its chunks, if it was overwritten.
 */
void td_view_settle_claims(td_session_view *view, bool were_overwritten, bool were_replaced);

/* Waits briefly for a claim to end. Call it in a loop, with the session's lock held. */
TD_MUST_CHECK td_status td_await_claim(td_session *session, td_job *job);

/* Opens a snapshot of the database, and moves the session's table up to the head that it shows. */
TD_MUST_CHECK td_status td_begin_snapshot(td_db_handle *handle, td_session *session, td_head *head);

/* Ends it, keeping the job's error, since a snapshot changes nothing. Returns `status`. */
TD_MUST_CHECK td_status td_end_snapshot(td_db_handle *handle, td_status status);

/* Fails for a head whose session is gone, or whose tensors could not be migrated. */
TD_MUST_CHECK td_status td_check_head(const td_session *session, const td_head *head,
                                      td_error *error);

/* Pins what a name was at `stamp`, from the table or else from the handle's snapshot of then. */
TD_MUST_CHECK td_status td_pin_as_of(td_pin *pin, td_db_handle *handle, int64_t stamp,
                                     const char *name, td_pin_mode mode);
