/* Reading a tensor's rows into memory. */
#pragma once

#include "core/store/tensor/stored.h"

typedef struct td_fetch {
    td_db_handle *handle; /* in a snapshot, unless nothing can be writing to the session */
    td_tensor_key key;
    bool needs_elements; /* a small tensor's buffer, or a large one's map and patches */
    td_space *space;     /* for that buffer */

    /* An earlier version's, whose map is used again if it can be; or NULL. */
    const td_storage *known;

    int64_t patch_room; /* patches that take more are spilled; 0 for a quarter of memory */
} td_fetch;

/*
 * Gives a new td_stored, or NULL if there is no such tensor. If its elements are not needed, a
 * damaged row gives an empty tensor with TD_UNKNOWN_MAP, so that it can be replaced or deleted.
 */
enum { TD_UNKNOWN_MAP = -1 };
TD_MUST_CHECK td_status td_fetch_stored(const td_fetch *fetch, td_stored **stored);

/* Reads just the map. */
TD_MUST_CHECK td_status td_fetch_map(td_db_handle *handle, int64_t id, td_chunk_map **map);
