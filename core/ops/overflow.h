/*
 * Integer overflow where nobody chose an integer dtype.
 *
 * Go, JavaScript and PHP write 4e9 as 4000000000, so a dtype that was inferred from JSON is no sign
 * that wrapping is wanted. Such a result is checked against the same op in float64, unless a bound
 * on its magnitude shows that it fits.
 */
#pragma once

#include "core/ops/call.h"

/* Whether no operand's dtype was stated, and no result's. Indices and masks do not count. */
bool td_call_is_inferred(const td_call *call);

/* Bounds on the magnitudes of a graph's first `count` nodes. Start with it zeroed. */
typedef struct td_bounds {
    td_node_table of_nodes;
    int64_t count;
} td_bounds;

/* Makes the program fail if the result of an inferred call, already lowered, overflows. */
void td_check_overflow(const td_call *call, td_bounds *bounds);
