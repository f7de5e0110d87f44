/*
 * Chooses a pipeline's tile. It should fit in a thread's cache, and there should be enough to share
 * among the threads, but no more than the products and scatters can bear.
 */
#include "core/base/checked.h"
#include "core/plan/draft.h"

#include <math.h>

enum {
    TILES_FOR_A_THREAD = 4,
    LARGEST_TILE = 8 << 20 /* in bytes, whatever a product would like */
};

/* Long tiles fill cache lines, and rows fill a product's patches, if the rounding is slight. */
static int64_t convenient_multiple(int64_t size, int64_t pieces)
{
    if (size >= 32 * TD_ALIGNMENT)
        return TD_ALIGNMENT;
    return size >= TD_ROW_GRAIN && pieces >= 16 ? TD_ROW_GRAIN : 1;
}

/* A tile of about `cells` adjacent cells, which divides its dim evenly. */
static td_grid tile_of_cells(const td_grid *grid, int64_t cells, int64_t grain)
{
    td_grid tile = *grid;
    for (int g = grid->rank - 1; g >= 0; g--, grain = 1) {
        int64_t pieces = td_ceil_div(grid->dims[g], td_max(cells, 1));
        int64_t size = td_ceil_div(grid->dims[g], pieces);
        int64_t multiple = grain > 1 ? grain : convenient_multiple(size, pieces);
        tile.dims[g] = td_min(td_ceil_div(size, multiple) * multiple, grid->dims[g]);
        cells = pieces > 1 ? 1 : cells / grid->dims[g];
    }
    return tile;
}

static double tiles_to_share(const td_demands *demands, int threads)
{
    return fmin(threads > 1 ? TILES_FOR_A_THREAD * threads : 1, demands->cost / TD_LEAST_TILE_COST);
}

static double tiles_wanted(const td_demands *demands, int threads)
{
    return fmax(fmax(demands->peak_bytes / TD_CACHED_BYTES, demands->cost / TD_MOST_TILE_COST),
                tiles_to_share(demands, threads));
}

double td_bytes_of_tile(const td_demands *demands)
{
    return demands->peak_bytes * (double)td_cell_count(&demands->tile) /
           (double)td_cell_count(&demands->grid);
}

/* Whether the tiles keep nearly as many threads busy as the work could. */
static bool is_balanced(const td_demands *demands, int threads)
{
    int64_t tiles = td_tile_count(&(td_pipeline){demands->grid, demands->tile});
    double rounds = (double)td_ceil_div(tiles, threads);
    double gain =
        (double)td_cell_count(&demands->grid) / (double)td_cell_count(&demands->tile) / rounds;
    return tiles >= TILES_FOR_A_THREAD * threads ||
           gain >= 0.7 * fmin(threads, tiles_to_share(demands, threads));
}

static bool tile_by_rows(td_demands *demands, int threads)
{
    td_grid rows = demands->grid;
    if (demands->product_rows > 0)
        td_limit_grid(&rows, demands->product_rows);
    double tiles =
        ceil(fmin(tiles_wanted(demands, threads), demands->ideal_tiles) / threads) * threads;
    if (tiles > demands->most_tiles)
        tiles = floor(demands->most_tiles / threads) * threads;
    tiles = fmax(tiles, demands->peak_bytes / LARGEST_TILE);
    double cells = ceil((double)td_cell_count(&rows) / fmax(tiles, 1));
    td_grid tile = tile_of_cells(&rows, (int64_t)cells, demands->grain);
    demands->tile = demands->grid;
    for (int g = 0; g < rows.rank; g++)
        demands->tile.dims[g] = tile.dims[g];
    return rows.rank > 0 && is_balanced(demands, threads);
}

static bool tile_by_blocks(td_demands *demands, int threads)
{
    td_grid rows = demands->grid;
    int last = --rows.rank;
    demands->tile = tile_of_cells(&rows, TD_IDEAL_ROWS, 1);
    double bands = (double)td_tile_count(&(td_pipeline){rows, demands->tile});
    double across = ceil(tiles_wanted(demands, threads) / bands / threads) * threads;
    int64_t grain = td_max(demands->grain, TD_PANEL_GRAIN), columns = demands->grid.dims[last];
    int64_t size = td_ceil_div((int64_t)ceil((double)columns / across), grain) * grain;

    /* Fewer columns would not repay packing the rows. */
    size = bands * across > TILES_FOR_A_THREAD * threads ? td_max(size, TD_CHUNK) : size;
    demands->tile.dims[demands->tile.rank++] = td_min(size, columns);
    return is_balanced(demands, threads);
}

bool td_choose_tile(td_demands *demands, int threads)
{
    td_grid *grid = &demands->grid;
    bool has_columns = demands->product_rows > 0 && td_cell_count(grid) > demands->product_rows;
    if (has_columns && (demands->needs_whole_rows ||
                        td_cell_count(grid) != demands->product_rows * demands->product_columns ||
                        grid->dims[grid->rank - 1] != demands->product_columns)) {
        td_limit_grid(grid, demands->product_rows);
        has_columns = false;
    }
    if (!has_columns)
        return tile_by_rows(demands, threads);
    return (!demands->is_fixed && tile_by_rows(demands, threads) &&
            td_bytes_of_tile(demands) <= 2 * TD_CACHED_BYTES) ||
           tile_by_blocks(demands, threads);
}

void td_settle_grid(td_pipeline_draft *draft)
{
    td_demands *demands = &draft->demands;
    int last = demands->grid.rank - 1;
    if (!demands->is_fixed && last > 0 && demands->tile.dims[last] == demands->grid.dims[last])
        demands->tile.rank = --demands->grid.rank;
}
