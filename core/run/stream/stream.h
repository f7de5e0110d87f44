/*
 * Streaming: running a graph whose largest values are never in memory whole.
 *
 * A streamed node has no buffer. It is a tensor that only a backing holds, or a large function of
 * one. Any box of its elements can be computed on demand, by a small graph of the same nodes over
 * windows of those tensors; see part.h. A node that reads a streamed one and is itself in memory is
 * computed from such boxes, one after another. All other nodes are planned and run as usual.
 */
#pragma once

#include "core/run/frame.h"
#include "core/tensor/box.h"

/* Runs the frame's pending nodes as far as the last that reads a streamed one. */
TD_MUST_CHECK td_status td_stream_pending(td_frame *frame);

/* Computes a streamed node into memory. If that does not fit, the error says what it needed. */
TD_MUST_CHECK td_status td_stream_into_memory(td_frame *frame, const td_node *node);

/* Copies a range of a node's elements to host memory, whether it is streamed or in memory. */
TD_MUST_CHECK td_status td_stream_read(td_frame *frame, const td_node *node, td_range range,
                                       void *to);

/*
 * Gives a backing for a streamed node, which lasts as long as the frame; or NULL, if reading the
 * `wanted` ranges of its bytes, in order, would read its sources many times over.
 */
TD_MUST_CHECK td_status td_stream_backing(td_frame *frame, const td_node *node,
                                          const td_range *wanted, size_t count,
                                          td_backing **backing);
