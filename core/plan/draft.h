/*
 * A pipeline while it is being planned. pipelines.c chooses its items, draft.c finds a grid that
 * suits them all, tiles.c chooses the tile, and stages.c makes the back end's form.
 */
#pragma once

#include "core/plan/access.h"
#include "core/plan/planner.h"

enum {
    TD_MOST_MEMBERS = 64,
    TD_LEAST_TILE_COST = 1 << 17, /* dwarfs the cost of starting its stages */
    TD_MOST_TILE_COST = 1 << 23,

    /* A product reads its whole right operand for each tile, which takes this many rows to repay.
     */
    TD_IDEAL_ROWS = 96,
};

/* An item of a pipeline. */
typedef struct td_pipeline_member {
    td_plan_item item; /* for a choice, it has the expression that copies the usual value */
    bool has_stage;    /* false for a guard's check or branch, and for the items in that branch */
    td_stage_kind kind;
    bool cuts_rows; /* of a routine; otherwise the grid cuts only its inputs' last dim */
} td_pipeline_member;

/* What the members so far demand of the tiles. */
typedef struct td_demands {
    td_grid grid;
    bool is_fixed; /* a sink counts on the grid as it is */
    int64_t grain; /* divides a tile's extent in the last dim */

    /* A grid that reaches past the rows of a matrix product ends in that product's columns. */
    int64_t product_rows; /* or 0 */
    int64_t product_columns;
    bool needs_whole_rows;

    /* Products slow down in tiles of few rows. */
    double ideal_tiles;
    double most_tiles;

    /* Whole nodes that should stay cached. A tile has its share of them. */
    double live_bytes;
    double peak_bytes;
    double widest_cell; /* in bytes, that any member would have alone */

    double cost;
    bool saves_trip; /* through memory */
    td_grid tile;
} td_demands;

typedef struct td_pipeline_draft {
    td_planner *planner;
    int64_t id;
    td_demands demands;
    td_pipeline_member members[TD_MOST_MEMBERS];
    int member_count;
} td_pipeline_draft;

/* Where an item that a draft has seen will run. */
typedef enum td_placement { TD_BEFORE, TD_INSIDE, TD_AFTER } td_placement;

/* The place at which a node is ready. A sink's result is ready only after the pipeline. */
static inline td_placement td_placement_of(const td_pipeline_draft *draft, const td_node *node)
{
    const td_planned *planned = td_planned_of(draft->planner, node);
    return planned->draft == draft->id ? (td_placement)planned->place : TD_BEFORE;
}

/* Whether a tile may read only its own part of the node, as the rest is not computed or checked. */
static inline bool td_is_partial(const td_pipeline_draft *draft, const td_node *node)
{
    const td_planned *planned = td_planned_of(draft->planner, node);
    return planned->draft == draft->id && (planned->place == TD_INSIDE || planned->is_guarded);
}

/* Adds the item as a stage, if some kind of stage suits it and the members before it. */
bool td_add_stage(td_pipeline_draft *draft, const td_plan_item *item, bool is_guard);

/* Sets the tile, and may drop the grid's columns. False if no tile would keep the threads busy. */
bool td_choose_tile(td_demands *demands, int threads);

double td_bytes_of_tile(const td_demands *demands);

/* Drops the columns from the grid if the tile does not cut them. */
void td_settle_grid(td_pipeline_draft *draft);

/* Gives the draft's first item, which is in the plan, its pipeline. */
TD_MUST_CHECK td_status td_make_pipeline(const td_pipeline_draft *draft, td_plan_item *first);
