/* Finds where a value differs from the stored tensor that it came from, to save only that. */
#pragma once

#include "core/run/frame.h"
#include "core/tensor/box.h"

typedef struct td_change {
    const td_entry *base; /* an entry with a backing; or NULL, if any element may be new */

    /* The bytes that may differ from the base's, or lie past its end: in order, and apart. */
    const td_range *ranges;
    size_t range_count;
} td_change;

/* Before the run: keeps in memory what td_find_change will need. */
void td_watch_change(td_frame *frame, const td_node *node);

TD_MUST_CHECK td_status td_find_change(td_frame *frame, const td_node *node, td_change *change);
