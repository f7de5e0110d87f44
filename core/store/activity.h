/* What the store has done since it was opened. Any thread may read these. */
#pragma once

#include "core/base/job.h"

typedef enum td_chore { TD_COMMIT, TD_CHECKPOINT, TD_LOAD, TD_CHORE_COUNT } td_chore;

typedef struct td_activity {
    struct td_chore_totals {
        _Atomic int64_t done;
        _Atomic int64_t failed;
        _Atomic int64_t ns;
    } chores[TD_CHORE_COUNT];
    _Atomic int64_t committed_writes;
    _Atomic int64_t evictions;
} td_activity;

static inline void td_note_chore(td_activity *activity, td_chore chore, int64_t began_ns,
                                 td_status status)
{
    struct td_chore_totals *totals = &activity->chores[chore];
    ++*(status == TD_OK ? &totals->done : &totals->failed);
    totals->ns += td_now_ns() - began_ns;
}
