/*
 * Takes the elements of an upload that does not fit in memory, and gives its tensors backings in
 * the store instead of buffers. Feeding only gathers bytes; writing them may block, so it is apart.
 */
#pragma once

#include "core/store/store.h"
#include "proto/formats/contents.h"

typedef struct td_spill td_spill;

/* The job owns it. It borrows the contents. */
TD_MUST_CHECK td_status td_spill_begin(td_store *store, td_job *job, td_body_contents *contents,
                                       int64_t size, td_spill **spill);

/* Whatever cannot be gathered yet is kept, so flush soon. Feed no more than the tensors hold. */
TD_MUST_CHECK td_status td_spill_feed(td_spill *spill, const char *bytes, int64_t size);
bool td_spill_must_flush(const td_spill *spill);
TD_MUST_CHECK td_status td_spill_flush(td_spill *spill);

/* Whether all that has been gathered reads as text. */
bool td_spill_is_text(const td_spill *spill);
