/* How a stage of a pipeline moves through the nodes that it reads and writes. */
#pragma once

#include "core/backend/tiling.h"
#include "core/plan/plan.h"

typedef struct td_node_access {
    const td_node *node;
    td_layout layout;

    /*
     * The dims that a grid may cut, in the order of iteration. Each is one of the layout's, or −1
     * if the stage repeats the value along it. With none, every tile sees the whole value.
     */
    td_layout walk;
    int dims[TD_MAX_RANK];

    bool may_split; /* its dims, as for an expression; a routine needs them as they are */
    int64_t reach;  /* the most that a gather's offsets add */
} td_node_access;

int td_input_count(const td_plan_item *item, td_stage_kind kind);
td_node_access td_input_access(const td_plan_item *item, td_stage_kind kind, bool cuts_rows,
                               int number);

int td_output_count(const td_plan_item *item, td_stage_kind kind);
td_node_access td_output_access(const td_graph *graph, const td_plan_item *item, td_stage_kind kind,
                                int number);

/* Splits and drops the grid's dims, until they are leading factors of the shape's. */
void td_fit_grid(td_grid *grid, const td_shape *shape);

/* Drops the dims of a fitted grid, until each cell reads only the same cell of the node. */
void td_localize_grid(td_grid *grid, const td_node_access *access);

/* Drops dims until there are at most this many cells. */
void td_limit_grid(td_grid *grid, int64_t most_cells);

/* Whether different cells of a fitted grid read different elements. */
bool td_moves_with_grid(const td_node_access *access, const td_grid *grid);

/* With no data, and outside scratch memory. */
td_tiled_view td_tile_view(const td_node_access *access, const td_grid *grid);
