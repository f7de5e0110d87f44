#include "core/backend/tiling.h"

#include "core/base/checked.h"

#include <limits.h>
#include <string.h>

enum { SMALLEST_FOR_BLAS = 1024 };

td_product_shape td_product_shape_of(const td_shape *left, const td_shape *right)
{
    int down = left->rank - 2;
    return (td_product_shape){td_shape_span(left, 0, down), left->dims[down], right->dims[down],
                              left->dims[down + 1]};
}

td_product_method td_product_method_for(td_product_shape shape, td_dtype dtype, bool is_distance)
{
    if (dtype == TD_INT64 || shape.m == 1 || shape.n == 1)
        return TD_BY_VECTORS;
    int64_t shorter = td_min(shape.m, shape.n), longer = td_max(shape.m, shape.n);
    bool is_square = td_min(shorter, shape.k) >= SMALLEST_FOR_BLAS && longer / 4 <= shape.k;
    return is_square && !is_distance && shape.n <= INT_MAX ? TD_BY_BLAS : TD_BY_PANELS;
}

int64_t td_cell_count(const td_grid *grid)
{
    int64_t count = 1;
    for (int g = 0; g < grid->rank; g++)
        count *= grid->dims[g];
    return count;
}

int64_t td_tile_count(const td_pipeline *pipeline)
{
    int64_t count = 1;
    for (int g = 0; g < pipeline->grid.rank; g++)
        count *= td_ceil_div(pipeline->grid.dims[g], pipeline->tile.dims[g]);
    return count;
}

td_tile td_tile_at(const td_pipeline *pipeline, int64_t number)
{
    td_tile tile = {.extent.rank = pipeline->grid.rank, .number = number, .cell_count = 1};
    for (int64_t g = pipeline->grid.rank - 1, stride = 1; g >= 0; g--) {
        int64_t whole = pipeline->grid.dims[g], size = pipeline->tile.dims[g];
        int64_t across = td_ceil_div(whole, size);
        tile.starts[g] = number % across * size;
        tile.extent.dims[g] = td_min(size, whole - tile.starts[g]);
        tile.first_cell += tile.starts[g] * stride;
        tile.cell_count *= tile.extent.dims[g];
        number /= across;
        stride *= whole;
    }
    return tile;
}

int64_t td_share_of_tile(const td_pipeline *pipeline, const td_tile *tile, int64_t whole)
{
    return whole / td_cell_count(&pipeline->grid) * tile->cell_count;
}

int64_t td_start_of_tile(const td_pipeline *pipeline, const td_tile *tile, int64_t whole)
{
    return whole / td_cell_count(&pipeline->grid) * tile->first_cell;
}

/* Copies only the dims in use, since this runs for every view of every tile. */
void td_narrow_layout(const td_pipeline *pipeline, const td_tiled_view *tiled, const td_tile *tile,
                      td_layout *layout)
{
    const td_grid *grid = &pipeline->grid;
    const td_layout *whole = &tiled->whole.layout;
    layout->offset = whole->offset;
    layout->shape.rank = 0;
    for (int d = 0; d < whole->shape.rank; d++)
        td_layout_append(layout, whole->shape.dims[d], whole->strides[d]);

    for (int g = 0, last = grid->rank - 1; g <= last; g++) {
        int d = tiled->dims[g];
        if (d < 0)
            continue;
        layout->shape.dims[d] = layout->shape.dims[d] / grid->dims[g] * tile->extent.dims[g];
        if (tiled->scratch < 0)
            layout->offset += tile->starts[g] * tiled->strides[g];
        else if (d != tiled->dims[last]) /* in scratch memory, a row is as long as the tile's */
            layout->strides[d] = whole->strides[d] / grid->dims[last] * tile->extent.dims[last];
    }
}

void td_narrow_view(const td_pipeline *pipeline, const td_tiled_view *tiled, const td_tile *tile,
                    char *scratch, td_view *view)
{
    char *start = tiled->scratch < 0 ? tiled->whole.data : scratch + tiled->scratch;
    td_narrow_layout(pipeline, tiled, tile, &view->layout);
    view->dtype = tiled->whole.dtype;
    view->data = start + view->layout.offset * td_dtype_size(view->dtype);
    view->layout.offset = 0;
    view->stored = NULL;
    view->is_uncached = tiled->whole.is_uncached;
}

void td_narrow_expression(const td_pipeline *pipeline, const td_stage *stage, const td_tile *tile,
                          char *scratch, td_expression *expression)
{
    expression->count = td_share_of_tile(pipeline, tile, stage->count);
    expression->origin = td_start_of_tile(pipeline, tile, stage->count);
    expression->row_length = 0;
    expression->instruction_count = stage->instruction_count;
    expression->register_count = stage->register_count;
    memcpy(expression->instructions, stage->instructions,
           (size_t)stage->instruction_count * sizeof *stage->instructions);

    int count = 0;
    for (int i = 0; i < stage->input_count; count++) {
        td_source *source = &expression->sources[count];
        bool is_gather = stage->gathers >> count & 1;
        td_narrow_view(pipeline, &stage->inputs[i++], tile, scratch, &source->view);
        source->offsets.data = NULL;
        if (is_gather)
            td_narrow_view(pipeline, &stage->inputs[i++], tile, scratch, &source->offsets);
        td_layout_merge(&source->view.layout, is_gather ? &source->offsets.layout : NULL);
    }
    expression->source_count = count;
}
