/* NumPy's slice syntax: "0:10,::2,-1", with "..." and "None". */
#pragma once

#include "core/tensor/layout.h"

typedef enum td_slice_bounds {
    TD_SLICE_CLIP,  /* a range is cut to fit, as in NumPy */
    TD_SLICE_STRICT /* an out-of-range bound is an error, as writes require */
} td_slice_bounds;

TD_MUST_CHECK td_status td_layout_slice(const td_layout *layout, const char *text,
                                        td_slice_bounds bounds, td_layout *result, td_error *error);
