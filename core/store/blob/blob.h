/*
 * Blobs: large payloads, stored outside their records. A blob is registered as pending, then
 * written and synced, and only then claimed by the commit that names it. So a large upload delays
 * no other commit, and is never mistaken for garbage.
 */
#pragma once

#include "core/store/db/db.h"
#include "core/store/session/contents.h"

/* Smaller payloads are stored inline, in their record. */
enum { TD_SMALLEST_BLOB = 32 << 10 };

/* A registered blob, which its job must either claim or abandon. */
typedef struct td_pending_blob {
    td_blob blob;
    const td_buffer *buffer; /* its source; used only for comparing addresses */
    bool used;               /* a record names it */
    struct td_pending_blob *next;
} td_pending_blob;

/* Saves a buffer's first `size` bytes. May prepend a blob to `pending` even on failure. */
TD_MUST_CHECK td_status td_blob_save(td_db_handle *handle, int64_t replica, const td_buffer *buffer,
                                     int64_t size, td_pending_blob **pending);

/* `data` is in the memory of `space`, which is NULL for the host's. */
TD_MUST_CHECK td_status td_blob_load(td_db_handle *handle, td_blob blob, td_space *space,
                                     void *data);

/* Call inside the transaction that commits the record naming the blob. */
TD_MUST_CHECK td_status td_blob_claim(td_db_handle *handle, int64_t replica, int64_t blob,
                                      int64_t session, int64_t batch);

/* Abandons the unclaimed blobs for collection. If this fails, they are collected later. */
void td_blobs_abandon_unclaimed(td_db *db, td_budget *budget, const td_pending_blob *pending,
                                bool committed);
