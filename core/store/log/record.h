/*
 * A record describes what one program wrote, as a small graph that recomputes the new tensors.
 *
 * It is a subgraph of the program's graph. A node whose bits are the same on any machine may be
 * kept as a recipe over its inputs; any node may be kept by value; the smaller form is chosen. So
 * `y = x * 2` is some tens of bytes whatever the size of x, and adding a matrix product to a few
 * rows of a table keeps the product and the rows' offsets. Ops, lowerings and fusion are not part
 * of the format.
 */
#pragma once

#include "core/store/log/codec.h"

typedef struct td_record {
    /* Set by the caller. */
    td_db_handle *handle; /* with the program's job */
    int64_t replica;
    td_pending_blob *staged;   /* literals saved in advance, in the order of their steps */
    td_pending_blob **pending; /* receives the other blobs that are saved */

    /* Set by td_record_plan. */
    size_t size;
    int64_t blob_bytes;
    int64_t replay_ns;

    /* Private. */
    td_execution *execution;
    struct td_record_choice *choices;
    int64_t node_count;
} td_record;

/* Before the run: chooses the nodes to record, and makes the run keep the values it needs. */
TD_MUST_CHECK td_status td_record_plan(td_record *record, td_execution *execution,
                                       const td_outcome *outcome);

/* After the run: saves blobs, writes `size` bytes, and fills `blobs` for each outcome->stored. */
TD_MUST_CHECK td_status td_record_write(td_record *record, const td_contents *contents,
                                        const td_outcome *outcome, uint8_t *out, td_blob *blobs);

/* Applies the next record. After a failure the contents are invalid. */
TD_MUST_CHECK td_status td_record_replay(td_decoder *in, td_db_handle *handle,
                                         td_contents *contents);
