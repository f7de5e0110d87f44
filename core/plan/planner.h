/* The state of planning, for this folder's own files. */
#pragma once

#include "core/plan/plan.h"

typedef struct td_planned {
    const td_node *node; /* the graph's, unless it is a declined call's output; see plan.c */
    td_node_role role;
    bool is_live;

    /* These count the items after the one that is being made, and so in the end, all. */
    int read_count;
    const td_node *last_reader;
    bool is_needed_whole; /* before a product or a gather can start, by it or by way of others */
    bool is_needed_in_parts;

    /* Fusion. A root is a node that gets an item of its own. */
    struct td_planned *root;
    bool is_fused;     /* it runs as a part of `root` */
    bool needs_memory; /* its users belong to several roots, or cannot fuse an input */
    int64_t epoch;     /* differs between nodes that have an update of a stored tensor between */
    int instruction_count; /* these two are upper bounds for a root's expression */
    int source_count;

    /* If each element comes, through maps alone, from the reduction of a row: its length; or 0. */
    int64_t row_length;
    int64_t fused_row_length; /* of the rows whose reductions may join this root; or 0 */

    /* Valid for the draft of a pipeline that has this id; see draft.h. */
    int64_t draft;
    int place;
    int stage_reads;
    bool is_guarded; /* a guard checks its elements, each in the tile that holds it */
} td_planned;

typedef struct td_planner {
    const td_graph *graph;
    td_job *job;
    td_device *device;
    int64_t first;
    td_planned *nodes;  /* from `first` on */
    td_planned earlier; /* stands for every node before those; it is never fused */
    int64_t draft_count;
} td_planner;

static inline td_planned *td_planned_of(td_planner *planner, const td_node *node)
{
    return node->number < planner->first ? &planner->earlier
                                         : &planner->nodes[node->number - planner->first];
}

/* The input that the node's engine evaluates as an expression; or −1. */
int td_evaluated_input(const td_node *node);

/* Sets `row_length`, for a device that fuses row reductions. Call it from the oldest node on. */
void td_find_row_length(td_planner *planner, const td_node *node);

/*
 * Decides whether a live node is fused, and then claims its inputs for its root. Call it from the
 * newest node to the oldest, so that all of a node's users have been decided.
 */
void td_fuse(td_planner *planner, td_planned *planned);

/* The expression for a map or a gather; or, if `input` is not NULL, for that input of the node. */
TD_MUST_CHECK td_status td_compile(td_planner *planner, const td_node *node, td_ref input,
                                   td_fused *fused);

/* Reorders the items, and gives the first of each pipeline its `pipeline`. */
TD_MUST_CHECK td_status td_find_pipelines(td_planner *planner, td_plan_item *items, int64_t count);
