/*
 * A plan: the engine calls that compute some of a graph's nodes on a device, in order.
 *
 * Planning drops the nodes that no output needs, fuses the rest, estimates what they cost, and
 * groups them into pipelines. It reads no elements and changes nothing in the graph. Its time is
 * linear in the number of nodes.
 */
#pragma once

#include "core/backend/tiling.h"
#include "core/graph/graph.h"

/* What an expression loads. */
typedef struct td_load {
    td_ref value;
    td_ref offsets; /* NULL unless it is a gather */
    int64_t reach;  /* the gather's, or 0 */
} td_load;

/* A td_expression whose sources are still values of the graph, and not yet addresses. */
typedef struct td_fused {
    int64_t count;
    const td_instruction *instructions;
    const td_load *loads;
    int instruction_count;
    int load_count;
    int register_count;
    int64_t row_length;
} td_fused;

/* For a constant, a map or a row's reduction, with no operands yet. */
td_instruction td_instruction_for(const td_node *node);

/* Whether a view has too many of a node's elements for them to be in the processor's cache. */
bool td_is_uncached(const td_node *node, const td_layout *layout);

/* A pipeline whose views have no data yet. Running its items one by one gives the same results. */
typedef struct td_planned_pipeline {
    td_pipeline pipeline;
    int item_count;
    td_tiled_view *views;  /* of all the stages */
    const td_node **nodes; /* for each view */
    int view_count;
} td_planned_pipeline;

/* Computes one node, with all that was fused into it. */
typedef struct td_plan_item {
    const td_node *node;
    td_device *device; /* the plan's; or its host, for a call that it declined */
    td_fused fused;    /* a map's whole formula, or the input that another engine evaluates */

    /* The nodes that it needs in memory, once for each way that it reads them. */
    const td_node **reads;
    int read_count;

    double cost;
    bool overwrites_stored;        /* it may save memory that way, so it joins no pipeline */
    td_planned_pipeline *pipeline; /* that starts with this item; or NULL */
} td_plan_item;

typedef struct td_plan {
    td_plan_item *items;
    int64_t item_count;
    double cost; /* see cost.h */
} td_plan;

/* What the caller knows of a node. */
typedef struct td_node_role {
    bool is_output;   /* it must be in memory, unchanged, after the run */
    bool is_writable; /* a tensor whose buffer the run may write to */
} td_node_role;

/*
 * Plans the nodes [first, end), with one of `roles` for each. Earlier nodes that they
 * read must be in memory when it runs. The plan lives in the arena of the graph's job.
 */
TD_MUST_CHECK td_status td_make_plan(const td_graph *graph, int64_t first, int64_t end,
                                     const td_node_role *roles, td_device *device, td_plan *plan);
