/*
 * A pin keeps one version of a tensor readable for a job, whatever is written meanwhile: it holds
 * the buffer if there is one, and otherwise the blobs.
 */
#pragma once

#include "core/store/blob/garbage.h"
#include "core/store/session/session.h"
#include "core/store/tensor/stored.h"

typedef struct td_pin {
    td_entry entry; /* first, so that it casts to this struct */
    td_backing backing;
    td_store *store;
    td_session *session;
    td_stored *stored; /* a reference; NULL while the pin is empty */
    bool is_reading;   /* it has a reference to the buffer */
    bool is_borrowing; /* a writer has none, so that the buffer does not look shared */
    td_blob_pin blobs;
    int64_t patch_room; /* may be set beforehand; see td_fetch */
} td_pin;

typedef enum td_pin_mode {
    TD_PIN_NAME, /* only the dtype, shape and version */
    TD_PIN_READER,
    TD_PIN_WRITER,
    TD_PIN_CHUNKS, /* a large tensor is read from its chunks, so that its buffer can be evicted */
} td_pin_mode;

/* Whether the version can be pinned for its elements without reading its rows. */
static inline bool td_has_elements(const td_stored *stored)
{
    return stored->row.storage.map_id ? stored->row.storage.map != NULL : stored->buffer != NULL;
}

/* These two need the session's lock. Set the pin's store and session first. */
void td_pin_take(td_pin *pin, td_stored *stored, td_pin_mode mode);
void td_pin_drop_buffer(td_pin *pin); /* it keeps its backing */

void td_pin_release(td_pin *pin);
