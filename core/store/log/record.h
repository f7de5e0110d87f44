/*
 * A record says what one program wrote, as a small graph from which the new tensors can be made
 * again.
 *
 * It is cut from the program's own graph. A node whose bits are the same on any machine may be kept
 * as a recipe over its inputs; any node may be kept by value; each takes the cheaper way. So `y = x
 * * 2` is some tens of bytes whatever the size of x, and adding a matrix product to a few rows of a
 * table keeps the product and the rows' places. Ops, lowerings and fusion are no part of the
 * format.
 */
#pragma once

#include "core/store/log/codec.h"

typedef struct td_record {
    /* The caller's. */
    td_db_handle *handle; /* with the program's job */
    int64_t replica;
    td_pending_blob *staged;   /* literals that were saved ahead, in the order of their steps */
    td_pending_blob **pending; /* gets the other blobs */

    /* Set by td_record_plan. */
    size_t size;
    int64_t blob_bytes;
    int64_t replay_ns;

    /* Private. */
    td_execution *execution;
    struct td_record_choice *choices;
    int64_t node_count;
} td_record;

/* Before the run: chooses what to keep, and has the run keep the values among that in memory. */
TD_MUST_CHECK td_status td_record_plan(td_record *record, td_execution *execution,
                                       const td_outcome *outcome);

/* After: saves the blobs, and writes `size` bytes. `blobs` gets one for each of outcome->stored. */
TD_MUST_CHECK td_status td_record_write(td_record *record, const td_contents *contents,
                                        const td_outcome *outcome, uint8_t *out, td_blob *blobs);

/* Applies the next record. On failure the contents are spoiled. */
TD_MUST_CHECK td_status td_record_replay(td_decoder *in, td_db_handle *handle,
                                         td_contents *contents);
