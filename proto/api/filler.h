/*
 * Puts the elements of a binary upload where they will stay, as they arrive: in buffers, or in the
 * store if they do not fit in memory.
 */
#pragma once

#include "proto/api/spill.h"
#include "proto/formats/elements.h"

typedef struct td_filler {
    td_body_contents *contents; /* borrowed */
    size_t filling;             /* the tensor that the next byte belongs to */
    int64_t filled;             /* the bytes of that tensor received so far */
    td_transposer *transposer;
    td_spill *spill; /* or NULL, if the tensors have buffers */
} td_filler;

/* `size` is that of all the tensors. `store` may be NULL. The job owns all that this allocates. */
TD_MUST_CHECK td_status td_filler_begin(td_filler *self, td_job *job, td_store *store,
                                        td_body_contents *contents, int64_t size);

/* Feed no more than the tensors hold. With a spill, flush it when it must, and at the end. */
TD_MUST_CHECK td_status td_filler_feed(td_filler *self, const char *bytes, int64_t size);

/* Fixes the byte order and the bools of tensors that are full. */
void td_filler_finish(const td_filler *self);
