/* Idempotency keys, and the replies kept with them. Each of these does nothing for a NULL `once`.
 */
#pragma once

#include "core/store/db/db.h"
#include "core/store/store.h"

static inline bool td_is_repeat(const td_once *once)
{
    return once && once->earlier_reply;
}

/* Fills in the earlier reply if the key is used up; fails if that was by another request, or too
 * large. */
TD_MUST_CHECK td_status td_once_recall(td_link *link, td_once *once);

/* The reply that the caller would send. */
td_field td_once_render(const td_once *once);

/* TD_STORE_BUSY if another request has just taken the key. */
TD_MUST_CHECK td_status td_once_remember(td_link *link, const char *tenant, const td_once *once,
                                         td_field reply);

/* For a key that was remembered ahead of its write: sets its reply, or with NULL frees it again. */
void td_once_settle(td_link *link, const td_once *once, const td_field *reply);
