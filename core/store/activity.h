/* What the store has done since it was opened. Any thread may read these. */
#pragma once

#include "core/base/job.h"

typedef enum td_store_op { TD_COMMIT, TD_CHECKPOINT, TD_LOAD, TD_STORE_OP_COUNT } td_store_op;

typedef struct td_activity {
    struct td_store_op_totals {
        _Atomic int64_t done;
        _Atomic int64_t failed;
        _Atomic int64_t ns;
    } ops[TD_STORE_OP_COUNT];
    _Atomic int64_t committed_writes;
    _Atomic int64_t evictions;
    _Atomic int64_t blob_bytes_read;
    _Atomic int64_t blob_bytes_written;
} td_activity;

static inline void td_count_store_op(td_activity *activity, td_store_op op, int64_t began_ns,
                                     td_status status)
{
    struct td_store_op_totals *totals = &activity->ops[op];
    ++*(status == TD_OK ? &totals->done : &totals->failed);
    totals->ns += td_now_ns() - began_ns;
}
