/*
 * Pipelines: several engine calls that run tile by tile, so that what passes between them stays in
 * one thread's cache.
 *
 * The calls, or stages, share a grid, which is the leading dims of what each iterates over. A tile
 * is a box of the grid's cells. A stage runs on a tile as the same call with every view narrowed to
 * that box, so its bits are those of the whole call. A sink is a stage that combines all the tiles,
 * in the order that its engine would have used.
 */
#pragma once

#include "core/backend/backend.h"

enum { TD_MOST_GRID_DIMS = 6 };

/* A product sums each chunk of this many terms from zero, and then adds those sums in order. */
enum { TD_CHUNK = 256 };

/* A float total is made of runs of this many terms; see cpu/reduction.h. */
enum { TD_RUN = 256 };

/* At every CPU level, multiples of a panel's width and of the rows that are summed at once. */
enum { TD_PANEL_GRAIN = 32, TD_ROW_GRAIN = 24 };

/* What a thread can count on keeping in its second-level cache. */
enum { TD_CACHED_BYTES = 256 << 10 };

/* A scatter into no more bytes than this can be a sink. */
enum { TD_LARGEST_SINK_TARGET = 8 << 20 };

/* Each method sums in its own order, so the shape of the whole product alone chooses one. */
typedef enum td_product_method {
    TD_BY_VECTORS,
    TD_BY_PANELS,
    TD_BY_BLAS, /* large in every dim, with a result too small to be worth tiling */
} td_product_method;

typedef struct td_product_shape {
    int64_t batches, m, n, k;
} td_product_shape;

td_product_shape td_product_shape_of(const td_shape *left, const td_shape *right);
td_product_method td_product_method_for(td_product_shape shape, td_dtype dtype, bool is_distance);

typedef struct td_grid {
    int rank;
    int64_t dims[TD_MOST_GRID_DIMS];
} td_grid;

typedef struct td_tile {
    int64_t starts[TD_MOST_GRID_DIMS];
    td_grid extent;
    int64_t number;     /* tiles are numbered in row-major order */
    int64_t first_cell; /* and so are cells */
    int64_t cell_count;
} td_tile;

typedef struct td_tiled_view {
    td_view whole;

    /* Where one tile of it lies in the thread's scratch memory, in bytes; or −1, if in `whole`. */
    int64_t scratch;

    bool is_complete; /* no stage writes it */

    /* For each dim of the grid: the view's dim that it cuts, or −1; and the stride of its cells. */
    int dims[TD_MOST_GRID_DIMS];
    int64_t strides[TD_MOST_GRID_DIMS];
} td_tiled_view;

typedef enum td_stage_kind {
    /* Each tile gives its own part of the result. */
    TD_STAGE_MAP,
    TD_STAGE_REDUCE,
    TD_STAGE_SCAN,
    TD_STAGE_ARGSORT,
    TD_STAGE_PRODUCT,
    TD_STAGE_TOP,

    /* A mask that should have no true. If it has one, the pipeline is abandoned. */
    TD_STAGE_GUARD,

    /* The grid's last dim cuts the axis that these reduce or select along. */
    TD_SINK_REDUCE,
    TD_SINK_PRODUCT,
    TD_SINK_TOP,

    /* Its inputs are the values, the offsets and the base; its output is the whole target. */
    TD_SINK_SCATTER,
} td_stage_kind;

static inline bool td_is_sink(td_stage_kind kind)
{
    return kind >= TD_SINK_REDUCE;
}

/* The parameters are those of the whole call. */
typedef struct td_stage {
    td_stage_kind kind;
    td_tiled_view *inputs; /* a routine's; or an expression's sources, each before any offsets */
    td_tiled_view *outputs;
    int input_count;
    int output_count;
    double cost; /* the planner's estimate */

    /* For the engines that evaluate an expression. */
    int64_t count;
    const td_instruction *instructions;
    int instruction_count;
    int register_count;
    uint32_t gathers; /* a bit for each source that is a gather */

    union {
        struct {
            td_reducer reducer;
            td_axis axis;
        };
        td_argsort_range range;
        struct {
            td_routine routine;
            td_routine_options options;
        };
        struct {
            const td_layout *target;
            td_scatter_mode mode;
        };
    };
} td_stage;

/*
 * A tile's cells are adjacent in row-major order, unless it is a block of rows and columns of a
 * product. Then the grid's last dim is those columns, and of the stages that write each tile's own
 * results, there are only maps and products, since their results may be strided.
 */
struct td_pipeline {
    td_grid grid;
    td_grid tile; /* the extent of all but those at the edges */
    td_stage *stages;
    int stage_count;
    int64_t scratch_bytes; /* for each thread */
};

int64_t td_cell_count(const td_grid *grid);
int64_t td_tile_count(const td_pipeline *pipeline);
td_tile td_tile_at(const td_pipeline *pipeline, int64_t number);

/* The tile's part of `whole`, which is spread evenly over the grid's cells. */
int64_t td_share_of_tile(const td_pipeline *pipeline, const td_tile *tile, int64_t whole);

/* Where the tile starts, in the same measure. */
int64_t td_start_of_tile(const td_pipeline *pipeline, const td_tile *tile, int64_t whole);

/* The tile's part of a view. The second moves the layout's offset into the data pointer. */
void td_narrow_layout(const td_pipeline *pipeline, const td_tiled_view *tiled, const td_tile *tile,
                      td_layout *layout);
void td_narrow_view(const td_pipeline *pipeline, const td_tiled_view *tiled, const td_tile *tile,
                    char *scratch, td_view *view);

void td_narrow_expression(const td_pipeline *pipeline, const td_stage *stage, const td_tile *tile,
                          char *scratch, td_expression *expression);
