/*
 * A reply's window on the tensors that it sends from backings. Reading a backing may block, so
 * whoever pulls the reply only notes what it wants next, and another thread fills the window.
 */
#pragma once

#include "core/tensor/box.h"
#include "core/tensor/tensor.h"

typedef struct td_reply_window {
    td_job *job;
    const td_tensor *tensor;
    td_range range; /* of its bytes: those that are held, or else wanted */
    bool is_wanted;
    int64_t size;
    td_block block;
} td_reply_window;

/* Does nothing if there is one already. The job owns it. It starts by wanting this tensor. */
TD_MUST_CHECK td_status td_window_provide(td_job *job, const td_tensor *tensor,
                                          td_reply_window **window);

/* The tensor's bytes from `offset` to the end of `range`; or NULL, if it must be filled first. */
const char *td_window_at(td_reply_window *self, const td_tensor *tensor, int64_t offset);

/* The same for any tensor, with how many bytes are there. One with a buffer needs no window. */
const char *td_window_view(td_reply_window *self, const td_tensor *tensor, int64_t offset,
                           int64_t *size);

TD_MUST_CHECK td_status td_window_fill(td_reply_window *self);
