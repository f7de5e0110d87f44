/* Freeing memory by forgetting what the database also has. */
#pragma once

#include "core/store/store.h"

/*
 * Evicts the least recently used tensors of logged sessions, and those sessions that have none
 * left. It takes those charged to `budget`; or if that is NULL, those in `space`, which is NULL for
 * any. It spares those used at `before_ns` or later. False if there are none.
 */
bool td_evict(td_store *store, const td_budget *budget, const td_space *space, int64_t before_ns);
