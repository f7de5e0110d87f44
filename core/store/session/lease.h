/*
 * A replica's lease on its scratch sessions and pending blobs, which is a row in a shared database.
 *
 * A replica stops trusting its lease a second early. Another deletes the row once it has seen it go
 * unrenewed for a whole lease. Both use monotonic clocks, so no step of a wall clock matters.
 */
#pragma once

#include "core/store/internal.h"

TD_MUST_CHECK td_status td_lease_begin(td_store *store, td_job *job);

/* Also ends the leases that have lapsed, and decides whether this replica is ready. */
void td_lease_renew(td_store *store);

/* Frees the names of its scratch sessions at once. Does nothing if there is no lease. */
void td_lease_end(td_store *store);
