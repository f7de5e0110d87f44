/* Other views of a value's elements. Dims are counted from 0, and are in range. */
#pragma once

#include "core/graph/graph.h"

/* A copy of the value, for the caller to adjust before sharing it. It is unnamed and typed. */
td_value *td_derive(td_ref value);

td_ref td_view_as(td_ref value, const td_layout *layout);

/* The shape that `values` broadcast to; refuses if there is none. */
td_shape td_joint_shape(const td_ref *values, size_t count);

/* The value must broadcast to `shape`. */
td_ref td_expand(td_ref value, const td_shape *shape);

/* `shape` must have as many elements. Both copy if strides cannot express the result. */
td_ref td_reshape(td_ref value, const td_shape *shape);
td_ref td_flatten(td_ref value);

/* A dense value is all of its node, in row-major order. td_dense copies if it has to. */
bool td_is_dense(td_ref value);
td_ref td_dense(td_ref value);

td_ref td_permute(td_ref value, const int *order);
td_ref td_move_dim(td_ref value, int from, int to);
td_ref td_swap_last_dims(td_ref value);
td_ref td_flip(td_ref value, int dim);

/* `count` positions along a dim, from `first` on: adjacent ones, or those `step` apart. */
td_ref td_narrow(td_ref value, int dim, int64_t first, int64_t count);
td_ref td_stepped(td_ref value, int dim, int64_t first, int64_t count, int64_t step);

/* Makes `dim` count the windows, and adds a last dim of their taps. None may reach padding. */
td_ref td_unfold(td_ref value, int dim, td_windows windows);

/* Appends dims of size 1, so that the value's first broadcasts along `dim` of a tensor of `rank`.
 */
td_ref td_along(td_ref value, int dim, int rank);

/* Inserts a dim of size 1; removes a dim by picking one position of it. */
td_ref td_unsqueeze(td_ref value, int dim);
td_ref td_pick(td_ref value, int dim, int64_t position);

/* Rank 0 becomes [1], as PyTorch treats it wherever an op takes a dim. */
td_ref td_at_least_vector(td_ref value);

/* A diagonal of a matrix, counted upwards from the main one. */
td_layout td_diagonal(const td_layout *matrix, int64_t diagonal);

/* Refuses a rank past TD_MAX_RANK. */
void td_require_room_for(td_graph *graph, int rank);
