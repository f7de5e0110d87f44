/*
 * A replica's lease on its scratch sessions, and on the blobs that it is writing or reading. It is
 * a row in a shared database.
 *
 * A replica stops trusting its lease a second early. Another deletes the row once it has seen it go
 * unrenewed for a whole lease. Both use monotonic clocks, so wall-clock jumps do not matter.
 */
#pragma once

#include "core/store/internal.h"

TD_MUST_CHECK td_status td_lease_begin(td_store *store, td_job *job);

/* Also ends the leases that have lapsed, and decides whether this replica is ready. */
void td_lease_renew(td_store *store);

/* Gives up the lease, which frees its scratch sessions' names at once. Accepts having none. */
void td_lease_end(td_store *store);
