/* Running one program that writes, and staging its results in a batch. */
#pragma once

#include "core/store/session/batch.h"
#include "core/store/session/view.h"

/* A large literal whose chunks were saved before its write queued. */
typedef struct td_saved_upload {
    const td_buffer *buffer; /* used only for comparing addresses */
    td_chunk_map *map;       /* the job's */
    struct td_saved_upload *next;
} td_saved_upload;

/* Saves the run's large uploads, so that this overlaps with other commits. */
TD_MUST_CHECK td_status td_save_uploads(td_store *store, td_run *run);

/* A write that does not lead gives TD_WOULD_BLOCK rather than delay the others. */
TD_MUST_CHECK td_status td_stage_write(td_batch *batch, td_run *run, double max_cost, bool leads);
