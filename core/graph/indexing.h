/* The one multi-axis gather and scatter that all indexing is lowered to. */
#pragma once

#include "core/graph/graph.h"

/*
 * A set of equally shaped slabs of a tensor, each at an offset in elements. Seen as a tensor, it
 * has the slab's dims with those of `offsets` inserted among them at `position`.
 */
typedef struct td_selection {
    td_ref from; /* dense, if it is to be written */
    td_layout slab;
    td_ref offsets;
    int position;
    int64_t span; /* if it is positive, the offsets run from 0 to below this */
} td_selection;

/* Whole slices of `from` along `dim`, at int64 positions that are in range. */
td_selection td_select_along(td_ref from, int dim, td_ref positions);

td_shape td_selection_shape(const td_selection *selection);
td_ref td_read(const td_selection *selection);

/* `values` has the dtype of the tensor, and broadcasts to the selection's shape. */
td_ref td_write(const td_selection *selection, td_ref values, td_scatter_mode mode);

/*
 * Element [i, j] is from[positions[i, j], j] for dim 0, and so on. The positions are int64 and in
 * range. A vector takes positions of any shape.
 */
td_ref td_take_along(td_ref from, int dim, td_ref positions);

/* The same elements. If they are a few of a map's, only those are computed. */
td_ref td_compute_along(td_ref from, int dim, td_ref positions);

/* Checks indices into a dim of `size`, called `place` in messages, and wraps the negative ones. */
td_ref td_positions(td_ref index, int64_t size, const char *param, const char *place);

/* The same for a dim of a tensor. */
td_ref td_positions_along(td_ref index, td_ref tensor, int dim, const char *param);

/* The row-major positions of a mask's trues. */
td_ref td_true_positions(td_ref mask);

/* Refuses a value that does not broadcast to `shape`, but for leading dims of size 1. */
td_ref td_fit(td_ref value, const td_shape *shape, const char *param);
