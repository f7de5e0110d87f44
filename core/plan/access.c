#include "core/plan/access.h"

#include "core/base/checked.h"

/* Accesses. */

static void walk_dims(td_node_access *access, int first, int end)
{
    for (int d = first; d < end; d++) {
        access->dims[access->walk.shape.rank] = d;
        td_layout_append(&access->walk, access->layout.shape.dims[d], access->layout.strides[d]);
    }
}

static void walk_in_place(td_node_access *access, int64_t size)
{
    access->dims[access->walk.shape.rank] = -1;
    td_layout_append(&access->walk, size, 0);
}

static td_node_access whole_access(const td_node *node)
{
    return (td_node_access){node, {{1, {node->count}}, {1}}};
}

static td_node_access split_access(td_node_access access)
{
    access.may_split = true;
    walk_dims(&access, 0, access.layout.shape.rank);
    return access;
}

/* Loads are numbered in order, with a gather's offsets right after its source. */
static td_node_access load_access(const td_fused *fused, int number)
{
    const td_load *load = fused->loads;
    for (; number > (load->offsets != NULL); load++)
        number -= 1 + (load->offsets != NULL);
    td_layout layout = load->value->layout, offsets;
    if (load->offsets)
        offsets = load->offsets->layout;
    td_layout_merge(&layout, load->offsets ? &offsets : NULL);
    if (number == 1)
        return split_access((td_node_access){load->offsets->node, offsets});
    return split_access((td_node_access){load->value->node, layout, .reach = load->reach});
}

/* A product iterates over its batches, the left operand's rows, and then the right one's. */
static td_node_access factor_access(const td_node *call, int number)
{
    td_node_access access = {call->inputs[number]->node, call->inputs[number]->layout};
    int down = access.layout.shape.rank - 2;
    walk_dims(&access, 0, down);
    for (int side = 0; side < 2; side++) {
        if (side == number)
            walk_dims(&access, down, down + 1);
        else
            walk_in_place(&access, call->inputs[side]->shape.dims[down]);
    }
    return access;
}

static bool has_expression(td_stage_kind kind)
{
    return kind != TD_STAGE_PRODUCT && kind != TD_SINK_PRODUCT && kind != TD_STAGE_TOP &&
           kind != TD_SINK_TOP && kind != TD_SINK_SCATTER;
}

int td_input_count(const td_plan_item *item, td_stage_kind kind)
{
    if (!has_expression(kind))
        return item->node->input_count;
    int count = item->fused.load_count;
    for (int s = 0; s < item->fused.load_count; s++)
        count += item->fused.loads[s].offsets != NULL;
    return count;
}

td_node_access td_input_access(const td_plan_item *item, td_stage_kind kind, bool cuts_rows,
                               int number)
{
    const td_node *node = item->node;
    if (has_expression(kind))
        return load_access(&item->fused, number);
    if (kind == TD_STAGE_PRODUCT)
        return factor_access(node, number);
    if (kind == TD_SINK_SCATTER && number > 0) {
        td_node_access flat = whole_access(node->inputs[number == 1 ? 2 : 0]->node);
        return number == 1 ? split_access(flat) : flat;
    }

    td_ref value = node->inputs[kind == TD_SINK_SCATTER ? 1 : number];
    td_node_access access = {value->node, value->layout};
    int rank = value->shape.rank;
    if (kind == TD_SINK_SCATTER)
        walk_dims(&access, 0, 1);
    else
        walk_dims(&access, cuts_rows ? 0 : rank - 1, kind == TD_STAGE_TOP ? rank - 1 : rank);
    return access;
}

int td_output_count(const td_plan_item *item, td_stage_kind kind)
{
    return item->node->kind == TD_NODE_CALL ? item->node->call.output_count
                                            : kind != TD_STAGE_GUARD;
}

td_node_access td_output_access(const td_graph *graph, const td_plan_item *item, td_stage_kind kind,
                                int number)
{
    const td_node *node = item->node;
    td_node_access access =
        whole_access(node->kind == TD_NODE_CALL ? td_output_of(graph, node, number) : node);
    return td_is_sink(kind) ? access : split_access(access);
}

/* Grids. */

void td_fit_grid(td_grid *grid, const td_shape *shape)
{
    td_grid fitted = {0};
    int g = 0, d = 0;
    for (int64_t of_grid = 1, of_shape = 1; fitted.rank < TD_MOST_GRID_DIMS;) {
        while (of_grid == 1 && g < grid->rank)
            of_grid = grid->dims[g++];
        while (of_shape == 1 && d < shape->rank)
            of_shape = shape->dims[d++];
        int64_t size = td_gcd(of_grid, of_shape);
        if (size == 1)
            break;
        fitted.dims[fitted.rank++] = size;
        of_grid /= size;
        of_shape /= size;
    }
    *grid = fitted;
}

void td_limit_grid(td_grid *grid, int64_t most_cells)
{
    while (td_cell_count(grid) > most_cells)
        grid->rank--;
}

/* Where a fitted grid's dims lie in a walk. */
typedef struct grid_cuts {
    int walk_dims[TD_MOST_GRID_DIMS];
    int64_t strides[TD_MOST_GRID_DIMS];
    int last_dim;      /* of the walk that is cut */
    int64_t left_over; /* of that dim, inside a cell */
} grid_cuts;

static grid_cuts cut_walk(const td_layout *walk, const td_grid *grid)
{
    grid_cuts cuts = {.last_dim = -1, .left_over = 1};
    for (int g = 0; g < grid->rank; g++) {
        while (cuts.left_over == 1)
            cuts.left_over = walk->shape.dims[++cuts.last_dim];
        cuts.left_over /= grid->dims[g];
        cuts.walk_dims[g] = cuts.last_dim;
        cuts.strides[g] = cuts.left_over * walk->strides[cuts.last_dim];
    }
    return cuts;
}

void td_localize_grid(td_grid *grid, const td_node_access *access)
{
    const td_layout *layout = &access->layout;
    int64_t furthest = layout->offset + access->reach, cell = access->node->count;
    for (int d = 0; d < layout->shape.rank; d++)
        furthest += (layout->shape.dims[d] - 1) * td_max(layout->strides[d], 0);

    int rank = grid->rank = access->walk.shape.rank > 0 ? grid->rank : 0;
    grid_cuts cuts = cut_walk(&access->walk, grid);
    for (grid->rank = 0; grid->rank < rank; grid->rank++) {
        int64_t size = grid->dims[grid->rank], stride = cuts.strides[grid->rank];
        if (cell % size != 0 || stride != cell / size)
            break;
        cell = stride;
        furthest -= (size - 1) * stride;
        if (furthest >= cell)
            break;
    }
}

bool td_moves_with_grid(const td_node_access *access, const td_grid *grid)
{
    return access->walk.shape.rank > 0 && grid->rank > 0 &&
           cut_walk(&access->walk, grid).strides[0] != 0;
}

td_tiled_view td_tile_view(const td_node_access *access, const td_grid *grid)
{
    td_tiled_view tiled = {{.dtype = access->node->dtype, .layout = access->layout}, .scratch = -1};
    bool is_cut = access->walk.shape.rank > 0;
    grid_cuts cuts = cut_walk(&access->walk, is_cut ? grid : &(td_grid){0});
    for (int g = 0; g < grid->rank; g++) {
        tiled.dims[g] = (!is_cut ? -1 : access->may_split ? g : access->dims[cuts.walk_dims[g]]);
        tiled.strides[g] = cuts.strides[g];
    }
    if (!access->may_split)
        return tiled;

    const td_layout *walk = &access->walk;
    td_layout *split = &tiled.whole.layout;
    split->shape.rank = 0;
    for (int g = 0; g < grid->rank; g++)
        td_layout_append(split, grid->dims[g], cuts.strides[g]);
    for (int d = cuts.last_dim; d < walk->shape.rank; d++)
        td_layout_append(split, d == cuts.last_dim ? cuts.left_over : walk->shape.dims[d],
                         walk->strides[d]);
    return tiled;
}
