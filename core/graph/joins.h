/* Values that are put together from views of others. */
#pragma once

#include "core/graph/graph.h"

/* Concatenates one or more values of one dtype, whose other dims agree. */
td_ref td_join(const td_ref *parts, size_t count, int dim);

/* How many elements to add before and after each dim. A negative count removes that many. */
typedef struct td_margins {
    int64_t before[TD_MAX_RANK];
    int64_t after[TD_MAX_RANK];
} td_margins;

/* Adds to the margins what the windows reach past a dim of `size`, less what they never reach. */
void td_fit_margins(td_margins *margins, int dim, int64_t size, td_windows windows);

/* Applies the negative margins. */
td_ref td_crop(td_ref value, const td_margins *margins);

/* `filler` is one element of the value's dtype. No size may become negative, or overflow. */
td_ref td_pad(td_ref value, const td_margins *margins, td_ref filler);
