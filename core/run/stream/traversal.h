/* A traversal cuts a box into smaller ones whose parts fit in a window, and runs each of those. */
#pragma once

#include "core/run/stream/part.h"

enum { TD_MOST_PART_OUTPUTS = 2 };

typedef struct td_traversal td_traversal;
struct td_traversal {
    td_frame *frame;

    /* Builds what is to be computed for a box, and fails by escaping. Unused outputs stay NULL. */
    void (*build)(td_traversal *self, td_part *part, const td_box *box, td_ref *outputs);

    /* Is lent each output's row-major elements. Along any dim, boxes come in rising order. */
    td_status (*consume)(td_traversal *self, const td_box *box, const td_view *outputs);
    bool consumes_on_host; /* otherwise the views are in the device's memory */
};

/* Subtracts what the box would read, or makes the allowance negative. It reads nothing. */
TD_MUST_CHECK td_status td_charge_traversal(td_traversal *self, const td_box *box,
                                            int64_t *allowance);

/* Whether that is within a whole allowance. */
TD_MUST_CHECK td_status td_can_traverse(td_traversal *self, const td_box *box, bool *can);

TD_MUST_CHECK td_status td_traverse(td_traversal *self, const td_box *box);
