/*
 * A JSON reply that holds tensors. Small ones are printed at once. A large one leaves a gap in the
 * text, which is printed as the reply is sent, so that a reply's memory does not grow with its
 * size.
 */
#pragma once

#include "proto/api/reply.h"
#include "proto/json/printer.h"

/* Start as {.writer.job = job, .wire = wire}. */
typedef struct td_draft {
    td_writer writer;
    const td_wire *wire;
    int64_t printed; /* leaves */
    struct td_gap *first;
    struct td_gap *last;
    td_reply_window *window;
} td_draft;

/* {"dtype", "shape", "data"}. Borrows the tensor until the reply has been sent. */
void td_draft_tensor(td_draft *draft, const td_tensor *tensor);

/* Only its member "data", which must be the last of its object. */
void td_draft_data(td_draft *draft, const td_tensor *tensor);

TD_MUST_CHECK td_status td_draft_finish(td_draft *draft, td_reply *reply);
