/* Adds a stage to a draft: fits the grid to it, and sees whether a tile still suits every stage. */
#include "core/plan/draft.h"
#include "core/base/checked.h"

#include <math.h>

enum {
    FEWEST_ROWS = TD_IDEAL_ROWS / 2,
    CACHED_OPERAND_DISCOUNT = 4,     /* divides both, if the right operand stays cached */
    LARGEST_SUMMED_RESULT = 1 << 16, /* a larger product has tiles enough without its depth */
    SEEN_FOR_EACH_IN_HEAPS = 8,      /* so that a selection's heaps are smaller than its input */
};

/* What each kind of stage demands. */

static td_product_shape shape_of_product(const td_node *call)
{
    return td_product_shape_of(&call->inputs[0]->shape, &call->inputs[1]->shape);
}

static int64_t last_dim_of(td_ref value)
{
    return value->shape.dims[value->shape.rank - 1];
}

/* The dims that the stage can be cut along. For a sink, the last is its axis. */
static td_shape dims_to_cut(const td_pipeline_member *member)
{
    const td_node *node = member->item.node;
    switch (member->kind) {
    case TD_STAGE_REDUCE:
    case TD_STAGE_SCAN: return (td_shape){1, {node->axis.outer}};
    case TD_STAGE_ARGSORT: return (td_shape){1, {node->range.rows}};
    case TD_SINK_REDUCE: return (td_shape){2, {node->axis.outer, node->axis.length}};
    case TD_SINK_SCATTER: return (td_shape){1, {td_count(node->inputs[2])}};
    case TD_STAGE_PRODUCT: {
        td_product_shape shape = shape_of_product(node);
        return (td_shape){3, {shape.batches, shape.m, shape.n}};
    }
    case TD_STAGE_TOP:
    case TD_SINK_TOP:
    case TD_SINK_PRODUCT: {
        int64_t length = last_dim_of(node->inputs[0]);
        int64_t rows = member->cuts_rows ? td_count(node->inputs[0]) / length : 1;
        return (td_shape){member->kind == TD_STAGE_TOP ? 1 : 2, {rows, length}};
    }
    default: return (td_shape){1, {member->item.fused.count}};
    }
}

static void demand_rows(td_demands *demands, double rows, double fewest, double ideal)
{
    demands->most_tiles = fmin(demands->most_tiles, rows / fewest);
    demands->ideal_tiles = fmin(demands->ideal_tiles, rows / ideal);
}

static void demand_for_product(td_demands *demands, const td_node *call)
{
    td_product_shape shape = shape_of_product(call);
    double rows = (double)(shape.batches * shape.m);
    if (shape.m == 1 || shape.n == 1) {
        const td_layout *matrix = &call->inputs[shape.m == 1]->layout;
        if (matrix->strides[matrix->shape.rank - 1] != 1) /* each of its columns is read in part */
            demand_rows(demands, rows * (double)shape.n, TD_CHUNK, 4 * TD_CHUNK);
        demands->needs_whole_rows = true;
        return;
    }
    bool is_cached = shape.n * shape.k <= TD_CACHED_BYTES / 4;
    double discount = is_cached ? CACHED_OPERAND_DISCOUNT : 1;
    demand_rows(demands, rows, fmin((double)shape.m, FEWEST_ROWS / discount),
                fmin((double)shape.m, TD_IDEAL_ROWS / discount));
    demands->needs_whole_rows |=
        demands->product_rows > 0 &&
        (demands->product_columns != shape.n || demands->product_rows != (int64_t)rows);
    if (demands->product_rows == 0 || (int64_t)rows < demands->product_rows)
        demands->product_rows = (int64_t)rows;
    demands->product_columns = shape.n;
}

/* A transposed source is read a column at a time, so a tile's rows should fill cache lines. */
static void demand_for_map(td_demands *demands, const td_fused *fused)
{
    for (const td_load *load = fused->loads; load < fused->loads + fused->load_count; load++) {
        if (load->offsets || !td_is_large_transpose(load->value))
            continue;
        const td_shape *shape = &load->value->shape;
        double in_lines = 2.0 * TD_ALIGNMENT / (double)td_dtype_size(load->value->dtype);
        double ideal = fmin(in_lines, (double)shape->dims[shape->rank - 2]);
        demand_rows(demands, (double)td_shape_span(shape, 0, shape->rank - 1), ideal / 2, ideal);
    }
}

/* The target moves from cache to cache with each turn, which long turns repay. */
static void demand_for_scatter(td_demands *demands, const td_node *scatter)
{
    double values = (double)td_count(scatter->inputs[1]);
    double in_turn = fmin(4 * (double)scatter->count, TD_CACHED_BYTES / 8.0);
    demands->ideal_tiles = fmin(demands->ideal_tiles, values / in_turn);
}

static bool has_iota(const td_fused *fused)
{
    bool any = false;
    for (int i = 0; i < fused->instruction_count; i++)
        any |= fused->instructions[i].fn == TD_FN_IOTA;
    return any;
}

/* Other stages write their results densely, number their elements, or take their tiles in order. */
static bool runs_on_blocks(const td_pipeline_member *member)
{
    td_stage_kind kind = member->kind;
    return !has_iota(&member->item.fused) &&
           (kind == TD_STAGE_MAP || kind == TD_STAGE_PRODUCT || kind == TD_STAGE_GUARD ||
            kind == TD_SINK_REDUCE || kind == TD_SINK_TOP);
}

/* The grid's last dim must be the only one that cuts the axis, at multiples of a run or chunk. */
static bool demand_for_sink(td_demands *demands, const td_pipeline_member *member,
                            const td_shape *dims)
{
    td_grid *grid = &demands->grid;
    while (grid->rank > 1 && td_cell_count(grid) / grid->dims[grid->rank - 1] > dims->dims[0])
        grid->rank--;
    if (td_cell_count(grid) <= dims->dims[0])
        return false;
    int64_t in_cell = dims->dims[1] / grid->dims[grid->rank - 1];
    int64_t step = member->kind == TD_SINK_REDUCE    ? TD_RUN
                   : member->kind == TD_SINK_PRODUCT ? TD_CHUNK
                                                     : 1;
    demands->grain = td_max(demands->grain, step / td_min(in_cell & -in_cell, step));
    demands->is_fixed = true;
    if (member->kind == TD_SINK_PRODUCT) {
        td_product_shape shape = shape_of_product(member->item.node);
        demands->live_bytes += (double)(shape.m * shape.n) * 4 * (double)shape.k / TD_CHUNK;
        demands->saves_trip = true; /* or at least, it has many more tiles than the engine would */
    }
    return true;
}

/* Adding a stage. */

static double bytes_read(const td_node_access *access)
{
    return (double)td_min(td_shape_count(&access->layout.shape), access->node->count) *
           (double)td_dtype_size(access->node->dtype);
}

/* Fits the grid to all that the stage reads, and counts the bytes that it should find cached. */
static bool fit_inputs(const td_pipeline_draft *draft, const td_pipeline_member *member,
                       td_demands *demands)
{
    for (int i = 0, count = td_input_count(&member->item, member->kind); i < count; i++) {
        td_node_access access = td_input_access(&member->item, member->kind, member->cuts_rows, i);
        if (access.may_split && access.walk.shape.rank + TD_MOST_GRID_DIMS > TD_MAX_RANK)
            return false;
        if (access.walk.shape.rank > 0)
            td_fit_grid(&demands->grid, &access.walk.shape);
        const td_planned *planned = td_planned_of(draft->planner, access.node);
        if (td_is_partial(draft, access.node))
            td_localize_grid(&demands->grid, &access);
        if (td_placement_of(draft, access.node) == TD_INSIDE) {
            demands->saves_trip = true;
        } else if (planned->draft == draft->id && planned->stage_reads > 0 &&
                   td_moves_with_grid(&access, &demands->grid)) {
            demands->live_bytes += planned->stage_reads == 1 ? bytes_read(&access) : 0;
            demands->saves_trip |= bytes_read(&access) > TD_CACHED_BYTES;
        }
    }
    return true;
}

static double bytes_in_own_cell(const td_pipeline_member *member, const td_shape *dims)
{
    const td_node *node = member->item.node;
    if (member->kind == TD_STAGE_PRODUCT)
        return (double)(dims->dims[2] + last_dim_of(node->inputs[0])) * 8;
    int64_t count =
        member->kind == TD_STAGE_TOP ? td_count(node->inputs[0]) : member->item.fused.count;
    return (double)count / (double)td_shape_count(dims) * 8;
}

static bool same_grid(const td_grid *a, const td_grid *b)
{
    return a->rank == b->rank && td_cell_count(a) == td_cell_count(b);
}

static bool meet_demands(const td_pipeline_draft *draft, const td_pipeline_member *member,
                         td_demands *demands)
{
    const td_demands *before = &draft->demands;
    td_stage_kind kind = member->kind;
    td_shape dims = dims_to_cut(member);
    if (td_shape_count(&dims) == 0)
        return false;
    *demands = *before;
    if (draft->member_count == 0)
        demands->grid = (td_grid){1, {td_shape_count(&dims)}};
    td_fit_grid(&demands->grid, &dims);
    if (!fit_inputs(draft, member, demands))
        return false;

    if (kind == TD_STAGE_PRODUCT)
        demand_for_product(demands, member->item.node);
    else if (kind == TD_STAGE_MAP)
        demand_for_map(demands, &member->item.fused);
    else if (kind == TD_SINK_SCATTER)
        demand_for_scatter(demands, member->item.node);
    else if (td_is_sink(kind) && !demand_for_sink(demands, member, &dims))
        return false;
    demands->needs_whole_rows |= !runs_on_blocks(member);
    for (int i = 0; !td_is_sink(kind) && i < td_output_count(&member->item, kind); i++)
        demands->live_bytes += (double)td_node_bytes(
            td_output_access(draft->planner->graph, &member->item, kind, i).node);
    demands->peak_bytes = fmax(demands->peak_bytes, demands->live_bytes);
    demands->widest_cell = fmax(demands->widest_cell, bytes_in_own_cell(member, &dims));
    demands->cost += member->item.cost;

    td_grid fitted = demands->grid;
    if (!td_choose_tile(demands, draft->planner->device->threads))
        return false;

    /* A sink's grain may make a tile overflow the cache, if that still saves most of the memory. */
    double most_for_sink =
        fmax(16 * TD_CACHED_BYTES, demands->peak_bytes / 4 / draft->planner->device->threads);
    double cell = demands->peak_bytes / (double)td_cell_count(&demands->grid);
    return cell <= fmax(2 * TD_CACHED_BYTES, 4 * demands->widest_cell) &&
           (demands->grain == 1 || td_bytes_of_tile(demands) <= most_for_sink) &&
           (!demands->is_fixed ||
            same_grid(&demands->grid, before->is_fixed ? &before->grid : &fitted));
}

/* A kind of stage that an item could be. */
typedef struct stage_option {
    td_stage_kind kind;
    bool cuts_rows;
} stage_option;

static int list_for_call(const td_planner *planner, const td_node *call, stage_option *options)
{
    int count = 0;
    td_routine routine = call->call.routine;
    if (routine == TD_ROUTINE_TOP) {
        int64_t kept = call->call.options.top.count * planner->device->threads;
        options[count++] = (stage_option){TD_STAGE_TOP, true};
        options[1] = (stage_option){TD_SINK_TOP, true};
        options[2] = (stage_option){TD_SINK_TOP, false};
        count += kept <= last_dim_of(call->inputs[0]) / SEEN_FOR_EACH_IN_HEAPS ? 2 : 0;
    } else if (routine == TD_ROUTINE_PRODUCT || routine == TD_ROUTINE_DISTANCE) {
        td_product_shape shape = shape_of_product(call);
        td_dtype dtype = td_output_of(planner->graph, call, 0)->dtype;
        if (routine == TD_ROUTINE_PRODUCT && shape.batches == 1 && shape.k >= 8 * TD_CHUNK &&
            shape.m * shape.n <= LARGEST_SUMMED_RESULT && shape.k >= 4 * td_max(shape.m, shape.n))
            options[count++] = (stage_option){TD_SINK_PRODUCT, false};
        if (td_product_method_for(shape, dtype, routine == TD_ROUTINE_DISTANCE) != TD_BY_BLAS)
            options[count++] = (stage_option){TD_STAGE_PRODUCT, true};
    }
    return count;
}

/* In order of preference. Returns the count. */
static int list_options(const td_planner *planner, const td_plan_item *item, stage_option *options)
{
    const td_node *node = item->node;
    switch (node->kind) {
    case TD_NODE_MAP:
    case TD_NODE_GATHER:
    case TD_NODE_CHOICE: options->kind = TD_STAGE_MAP; return item->fused.count > 0;
    case TD_NODE_SCAN: options->kind = TD_STAGE_SCAN; return 1;
    case TD_NODE_ARGSORT: options->kind = TD_STAGE_ARGSORT; return 1;
    case TD_NODE_REDUCE:
        options[0].kind = TD_STAGE_REDUCE;
        options[1].kind = TD_SINK_REDUCE;
        return item->fused.count > TD_CACHED_BYTES / 4 ? 2 : 1; /* a smaller input stays cached */
    case TD_NODE_SCATTER:
        options->kind = TD_SINK_SCATTER;
        return td_node_bytes(node) <= TD_LARGEST_SINK_TARGET &&
               node->count <= td_count(node->inputs[1]) &&
               !(node->mode == TD_SCATTER_ADD && td_dtype_is_half(node->dtype));
    case TD_NODE_CALL: return list_for_call(planner, node, options);
    default: return 0;
    }
}

/* Whether no later item reads the members that this one does. */
static bool ends_its_inputs(const td_pipeline_draft *draft, const td_plan_item *item)
{
    for (int i = 0; i < item->read_count; i++) {
        const td_planned *planned = td_planned_of(draft->planner, item->reads[i]);
        if (td_placement_of(draft, item->reads[i]) == TD_INSIDE &&
            planned->last_reader != item->node)
            return false;
    }
    return true;
}

static bool reads_members(const td_pipeline_draft *draft, const td_plan_item *item)
{
    bool any = false;
    for (int i = 0; i < item->read_count; i++)
        any |= td_is_partial(draft, item->reads[i]);
    return any;
}

/* An item that reads no member joins only if that costs the others little. */
static bool is_welcome(const td_pipeline_draft *draft, const td_pipeline_member *member,
                       const td_demands *demands)
{
    const td_plan_item *item = &member->item;
    if (draft->member_count == 0 || reads_members(draft, item))
        return true;
    bool keeps_cells = td_cell_count(&demands->grid) == td_cell_count(&draft->demands.grid);
    return !td_planned_of(draft->planner, item->node)->is_needed_whole &&
           (keeps_cells ? member->kind == TD_STAGE_GUARD || item->cost >= TD_LEAST_TILE_COST
                        : item->cost >= TD_MOST_TILE_COST / 8.0);
}

static void note_reads(td_pipeline_draft *draft, const td_plan_item *item)
{
    for (int i = 0; i < item->read_count; i++) {
        const td_node *node = item->reads[i];
        td_planned *planned = td_planned_of(draft->planner, node);
        bool is_repeat = false;
        for (int j = 0; j < i; j++)
            is_repeat |= item->reads[j] == node;
        if (planned->draft != draft->id) {
            planned->draft = draft->id;
            planned->place = TD_BEFORE;
            planned->stage_reads = 0;
            planned->is_guarded = false;
        }
        planned->stage_reads += !is_repeat;
        if (!is_repeat && planned->place == TD_INSIDE && planned->last_reader == item->node)
            draft->demands.live_bytes -= (double)td_node_bytes(node);
    }
}

bool td_add_stage(td_pipeline_draft *draft, const td_plan_item *item, bool is_guard)
{
    stage_option options[3] = {{TD_STAGE_GUARD}};
    int count = is_guard ? 1 : list_options(draft->planner, item, options);
    td_pipeline_member *chosen = &draft->members[draft->member_count];
    td_demands best;
    bool is_found = false;
    for (int i = 0; i < count; i++) {
        td_pipeline_member member = {*item, true, options[i].kind, options[i].cuts_rows};
        td_demands demands;
        if (!meet_demands(draft, &member, &demands) || !is_welcome(draft, &member, &demands))
            continue;
        *chosen = member;
        best = demands;
        is_found = true;

        /* Whole rows that overflow the cache are worth it only if later items need them whole. */
        if (td_is_sink(member.kind) || td_bytes_of_tile(&best) <= 4 * TD_CACHED_BYTES ||
            !ends_its_inputs(draft, item))
            break;
    }
    if (is_found) {
        draft->demands = best;
        draft->member_count++;
        note_reads(draft, item);
    }
    return is_found;
}
