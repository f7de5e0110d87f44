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
    bool is_reading; /* it has a reference to the buffer; the session's writer only borrows that */
    td_blob_pin blobs;
    int64_t patch_room; /* may be set beforehand; see td_fetch */
} td_pin;

typedef enum td_pin_mode {
    TD_PIN_NAME, /* only the dtype, shape and version */
    TD_PIN_READER,
    TD_PIN_WRITER,
    TD_PIN_CHUNKS, /* a large tensor is read from its chunks, even if it has a buffer */
    TD_PIN_STREAM, /* the same, and the buffer is given up */
} td_pin_mode;

/* Whether the version can be pinned for its elements without reading its rows. */
static inline bool td_has_elements(const td_stored *stored)
{
    return stored->buffer || stored->row.storage.map;
}

/* These two need the session's lock. Set the pin's store and session first. */
void td_pin_take(td_pin *pin, td_stored *stored, td_pin_mode mode);
void td_pin_stop_reading(td_pin *pin); /* so that no write waits for it; it keeps its backing */

void td_pin_release(td_pin *pin);
