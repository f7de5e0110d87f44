/*
 * Checkpoints, which fold a large tensor's patches into its chunks, and so bound their number.
 *
 * A checkpoint reads the tensor from the store, as any reader would, and writes only the chunks
 * that have patches. Writes go on meanwhile. It then commits as a write that keeps the tensor's
 * version, its buffer, and the patches that have come since.
 */
#pragma once

#include "core/store/session/session.h"
#include "core/store/tensor/stored.h"

/* Past this many bytes of patches, a checkpoint is due. A write that would double it folds them. */
int64_t td_patch_limit(const td_session *session, const td_tensor_row *row);

static inline bool td_needs_checkpoint(const td_session *session, const td_tensor_row *row)
{
    return row->storage.patch_bytes > td_patch_limit(session, row);
}

/* Does nothing if it is queued already, or if there is no memory. It never blocks. */
void td_queue_checkpoint(td_store *store, td_session *session, const char *name);

/* The thread that works through the queue, until the store, which is its argument, closes. */
void *td_run_checkpoints(void *argument);
