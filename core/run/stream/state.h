/* What the files of this folder share. */
#pragma once

#include "core/run/stream/stream.h"

/* What streaming knows of a node. */
typedef struct td_stream_node {
    int64_t wanted;   /* of a tensor: about how many of its bytes are read */
    int64_t last_use; /* the last live node to read it, or INT64_MAX if that is streamed; or 0 */
    int depth;        /* of the streamed nodes beneath it */
    bool is_live;
    bool is_decomposed; /* a routine's output that comes from its decomposition, not its call */
    bool is_held;       /* so that it outlasts the plan that computes it */

    /* Of a streamed scatter: a row of an offset and a number for each slab, in order of offset. */
    td_tensor slabs;
} td_stream_node;

static inline td_stream_node *td_stream_node_of(const td_frame *frame, const td_node *node)
{
    return (td_stream_node *)frame->stream_nodes.entries + node->number;
}

static inline bool td_is_streamed(const td_frame *frame, const td_node *node)
{
    return td_slot_of(frame, node)->is_streamed;
}

/* The dims [first, end) of a node's input that it reduces, scans or sorts along. */
typedef struct td_worked_dims {
    int first;
    int end;
} td_worked_dims;

/* False if the node's axis is not made of whole dims. */
bool td_find_worked_dims(const td_node *node, td_worked_dims *dims);

/* The axis of a box of the node's input. */
td_axis td_axis_of(const td_shape *shape, td_worked_dims dims);

static inline bool td_is_decomposed(const td_frame *frame, const td_node *node)
{
    return td_stream_node_of(frame, node)->is_decomposed;
}

/* Whether a box of the node needs only boxes of its inputs, of a size that a window holds. */
bool td_can_cut(const td_frame *frame, const td_node *node);

/* The shape in which boxes of the node are described. */
td_shape td_shape_for_boxes(const td_frame *frame, const td_node *node);

/*
 * These give a node its buffer, reading its streamed inputs. One that cannot sets `done` to false,
 * and has changed nothing.
 */
TD_MUST_CHECK td_status td_stream_boxes(td_frame *frame, const td_node *node, bool *done);
TD_MUST_CHECK td_status td_stream_gather(td_frame *frame, const td_node *node, bool *done);
TD_MUST_CHECK td_status td_stream_reduction(td_frame *frame, const td_node *node, bool *done);
TD_MUST_CHECK td_status td_stream_ranking(td_frame *frame, const td_node *node, bool *done);

/* How many bytes computing one node may read: the streamed tensors, some times over. */
int64_t td_read_allowance(const td_frame *frame);

/* Subtracts what td_stream_read would read, or makes the allowance negative. It reads nothing. */
TD_MUST_CHECK td_status td_charge_read(td_frame *frame, const td_node *node, td_range range,
                                       int64_t *allowance);

/* Readies a scatter, whose values and offsets are in memory, for being cut. */
TD_MUST_CHECK td_status td_sort_slabs(td_frame *frame, const td_node *scatter);
