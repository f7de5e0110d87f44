/*
 * Keeping a session's table of tensors true to the database, which other replicas may change.
 *
 * The table matches one head. Moving it to a later head marks the tensors that have changed as
 * stale; they are read again when they are next used, and keep their buffers if they can. All of
 * these need the session's lock.
 */
#pragma once

#include "core/store/session/session.h"
#include "core/store/tensor/stored.h"

/* Moves the table to a head that the database gave at `asked_ns` or later, unless that is older. */
void td_cache_advance(td_session *session, const td_head *head, int64_t asked_ns);

/*
 * Says whether the table shows what the name was at the commit with this stamp. If so, `stored` is
 * that, or NULL if there was no such tensor.
 */
bool td_cache_find(td_session *session, int64_t stamp, const char *name, td_stored **stored);

/*
 * Records what the name was at that commit, unless it may have changed since. `stored` is retained,
 * and may be NULL.
 */
void td_cache_put(td_session *session, int64_t stamp, const char *name, td_stored *stored);

/* Whether a large tensor has a buffer that it could do without; its readers have their own. */
bool td_can_drop_buffer(const td_stored *stored);
void td_drop_buffer(td_stored *stored);

/* Removes a tensor from the table, and releases it. */
void td_cache_remove(td_session *session, td_stored *stored);

/* Gives a version just fetched whatever an earlier one has in memory that is still of use. */
void td_cache_inherit(td_stored *fetched, const td_stored *earlier);
