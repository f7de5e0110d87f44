/*
 * Blobs. One is registered as pending, then written and synced, and only then claimed by the commit
 * that names it. So a large upload holds up no other commit, and is never taken for garbage.
 */
#pragma once

#include "core/store/db/db.h"
#include "core/store/session/contents.h"

/* Smaller payloads lie inside their record. */
enum { TD_SMALLEST_BLOB = 32 << 10 };

/* A blob that has been registered, and that the job must see claimed or abandoned. */
typedef struct td_pending_blob {
    td_blob blob;
    const td_buffer *buffer; /* what it was made of; only for comparing */
    bool used;               /* a record names it */
    struct td_pending_blob *next;
} td_pending_blob;

/* Saves a buffer's first `size` bytes. Even on failure, it may have put a blob at the head of
 * `pending`. */
TD_MUST_CHECK td_status td_blob_save(td_link *link, int64_t replica, const td_buffer *buffer,
                                     int64_t size, td_pending_blob **pending);

/* Into memory of `space`, which is NULL for the host's. */
TD_MUST_CHECK td_status td_blob_load(td_link *link, td_blob blob, td_space *space, void *data);

/* Inside the commit that names the blob. */
TD_MUST_CHECK td_status td_blob_claim(td_link *link, int64_t replica, int64_t blob, int64_t session,
                                      int64_t batch);

/* Lets those be collected that were not claimed. If this fails, they are collected later. */
void td_blobs_settle(td_db *db, td_budget *budget, const td_pending_blob *pending, bool committed);
