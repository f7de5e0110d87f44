/*
 * A part is a small graph that computes one box of a larger graph's value. Its nodes are the larger
 * graph's, narrowed to the box, and its leaves are windows of the tensors that are not in memory.
 * Building it reads nothing, so it can be built just to learn its size.
 */
#pragma once

#include "core/run/stream/state.h"

typedef struct td_part {
    td_frame *whole;
    td_graph graph;
    td_frame frame;
    struct td_window *windows;
    struct td_known_box *known;
    int64_t window_bytes; /* the memory that its windows take */
    int64_t read_bytes;   /* what reading them costs, gaps included */
    bool reads_remotely;
} td_part;

/*
 * Like the graph's builders, these fail by escaping. The first gives a box of a value of the larger
 * graph, and the second a box of a node that can be cut, in td_shape_for_boxes.
 */
td_ref td_part_of_value(td_part *part, td_ref value, const td_box *box);
td_ref td_part_of_node(td_part *part, const td_node *node, const td_box *box);

/* Reads the windows, and computes the nodes that are held. */
TD_MUST_CHECK td_status td_part_run(td_part *part);

/* For updates.c. */
td_ref td_part_of_view(td_part *part, const td_node *node, const td_layout *view);
td_ref td_part_of_assignment(td_part *part, const td_node *node, td_range range);
td_ref td_part_of_scatter(td_part *part, const td_node *node, td_range range);
