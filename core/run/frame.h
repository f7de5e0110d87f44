/*
 * A frame is the state of one run of a graph on a device: the buffer of each node that is in
 * memory, and what to put back if the run fails. Each buffer is released after its last use.
 *
 * A node writes over an input when nothing else can see that. This includes a stored tensor that
 * the program replaces, in two ways. An indexed update saves what it overwrites in an undo log. The
 * very last node needs no such copy: its start is the point of no return, provided that it should
 * end before the deadline.
 */
#pragma once

#include "core/plan/plan.h"
#include "core/run/catalog.h"

typedef struct td_slot {
    td_buffer *buffer;     /* one reference; NULL before it is computed, and after its last use */
    const td_entry *entry; /* of a leaf that is one of the catalog's tensors; or NULL */
    int uses;              /* by holds, and by the items of the running plan that have yet to end */
    bool is_donated;  /* the session also holds the buffer, but will release it at the commit */
    bool is_taken;    /* of a branch that has run */
    bool is_streamed; /* it has no buffer; see stream/stream.h */
} td_slot;

typedef struct td_frame {
    td_graph *graph;
    td_job *job; /* the graph's */
    td_device *device;
    double cost_left;    /* a plan that costs more gives TD_WOULD_BLOCK, before any of it runs */
    td_catalog *catalog; /* or NULL */
    bool may_stream;     /* set this on adding a leaf that has only a backing */
    bool streams_large;  /* set this and `may_stream`, to keep no large node in memory needlessly */

    /* For this folder. */
    struct td_profile *profile; /* or NULL */
    td_node_table slots;
    int64_t first_pending;          /* every earlier node has been planned and run */
    struct td_released *released;   /* nodes in memory whose last hold has gone since then */
    const td_plan_item *final_item; /* the one that may pass the point of no return, or NULL */
    struct td_undo *undo;

    /* For stream/. */
    td_node_table stream_nodes;
    int64_t settled_count;  /* of the nodes that are known to be streamed or not */
    int64_t kept_bytes;     /* of the small leaves and outputs, while `streams_large` */
    int64_t streamed_bytes; /* of the leaves that are */
    bool has_streamed;
} td_frame;

void td_frame_init(td_frame *frame, td_graph *graph, td_device *device, double max_cost);

/* Releases every buffer, having first put back what was overwritten if `undo` is set. May be
 * repeated. */
void td_frame_finish(td_frame *frame, bool undo);

/*
 * A held node is an output of every plan: it is computed into memory, and stays there unchanged.
 * Like the graph's builders, these three fail by escaping.
 */
void td_frame_hold(td_frame *frame, const td_node *node);
void td_frame_release(td_frame *frame, const td_node *node);

/* Says that the session will release this stored tensor if the run commits. */
void td_frame_donate(td_frame *frame, const td_node *tensor);

/*
 * Plans and runs the nodes that were added since the last call. With `is_final`, the caller must
 * have nothing left to do that can fail.
 */
TD_MUST_CHECK td_status td_frame_run(td_frame *frame, bool is_final);

/* The same for the nodes before `end_number`, none of which may read a streamed node. */
TD_MUST_CHECK td_status td_frame_run_before(td_frame *frame, int64_t end_number, bool is_final);

/* Gives a constant or an unstreamed tensor its device buffer. Others get theirs by running. */
TD_MUST_CHECK td_status td_frame_place(td_frame *frame, const td_node *node);

/* Waits for one element of a value that has been computed. */
TD_MUST_CHECK td_status td_frame_read(td_frame *frame, td_ref value, int64_t position,
                                      td_number *number);

/* Gives every node of the graph a slot. The functions above do so too. */
TD_MUST_CHECK td_status td_frame_fit(td_frame *frame);

void td_free_if_unused(td_frame *frame, const td_node *node);

static inline td_slot *td_slot_of(const td_frame *frame, const td_node *node)
{
    return (td_slot *)frame->slots.entries + node->number;
}
