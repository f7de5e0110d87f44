/*
 * Finds the pipelines of a plan; see core/backend/tiling.h. One starts at any costly item, and
 * takes in the items after it for as long as they share a grid. A few small items that do not fit
 * may be moved out of the way: before the pipeline if they read none of it, and otherwise after it.
 *
 * No edge says that an item relies on an earlier check, but what it relies on derives from the
 * check's subject. So a check is never moved later; it becomes a guard only if each tile then reads
 * just the part of the subject that it checked; and only items that are safe on any elements are
 * moved before one.
 */
#include "core/graph/views.h"
#include "core/plan/draft.h"

#include <math.h>
#include <string.h>

enum { MOST_MOVED_BEFORE = 24, MOST_MOVED_AFTER = 12, MOST_BYTES_HELD = 4 << 20 };

/* The items that a draft has seen, in their old order. */
typedef struct item_window {
    td_plan_item *items;
    int64_t available;
    int count;
    int counts[TD_AFTER + 1];
    td_placement places[MOST_MOVED_BEFORE + TD_MOST_MEMBERS + MOST_MOVED_AFTER];
    bool has_guard;
    int64_t bytes_held; /* for longer than in the old order, because items have moved */
} item_window;

static void mark(const td_pipeline_draft *draft, const td_node *node, td_placement place)
{
    int outputs = node->kind == TD_NODE_CALL ? node->call.output_count : 0;
    for (td_planned *planned = td_planned_of(draft->planner, node); outputs-- >= 0; planned++) {
        planned->draft = draft->id;
        planned->place = place;
        planned->stage_reads = 0;
        planned->is_guarded = false;
    }
}

static void advance(const td_pipeline_draft *draft, item_window *window, td_placement place,
                    td_placement ready)
{
    mark(draft, window->items[window->count].node, ready);
    window->places[window->count++] = place;
    window->counts[place]++;
}

static td_placement latest_input(const td_pipeline_draft *draft, const td_plan_item *item)
{
    td_placement latest = TD_BEFORE;
    for (int i = 0; i < item->read_count; i++) {
        const td_node *input = item->reads[i];
        td_placement place =
            td_is_partial(draft, input) ? TD_INSIDE : td_placement_of(draft, input);
        latest = place > latest ? place : latest;
    }
    return latest;
}

static bool is_test(const td_node *node)
{
    return node->kind == TD_NODE_CHECK || node->kind == TD_NODE_BRANCH;
}

static bool divides_integers(const td_instruction *instruction)
{
    td_fn fn = instruction->fn;
    return !td_dtype_is_float(instruction->dtype) &&
           (fn == TD_FN_DIV || fn == TD_FN_FLOOR_DIV || fn == TD_FN_FMOD || fn == TD_FN_REMAINDER ||
            fn == TD_FN_POW);
}

static bool is_safe_on_any_elements(const td_plan_item *item)
{
    const td_node *node = item->node;
    bool is_safe = node->kind == TD_NODE_MAP || node->kind == TD_NODE_REDUCE ||
                   (node->kind == TD_NODE_CALL && node->call.routine == TD_ROUTINE_PRODUCT);
    for (int s = 0; s < item->fused.load_count; s++)
        is_safe &= !item->fused.loads[s].offsets;
    for (int i = 0; i < item->fused.instruction_count; i++)
        is_safe &= !divides_integers(&item->fused.instructions[i]);
    return is_safe;
}

/* Whether the item looks for what the next one tests. A check's must read just its subject, in
 * order. */
static bool can_guard(const td_plan_item *item, const td_node *test)
{
    if (!is_test(test) || test->inputs[0]->node != item->node)
        return false;
    const td_load *load = item->fused.loads;
    return test->kind == TD_NODE_BRANCH ||
           (item->fused.load_count == 1 && !load->offsets && td_is_dense(load->value) &&
            load->value->node == test->inputs[1]->node);
}

/* Whether the node is in a branch that a guard of the draft rules out. */
static bool is_ruled_out(const td_pipeline_draft *draft, const td_node *node)
{
    const td_node *branch = node->branch;
    while (branch && td_placement_of(draft, branch) != TD_INSIDE)
        branch = branch->branch;
    return branch != NULL;
}

static void add_without_stage(td_pipeline_draft *draft, item_window *window)
{
    draft->members[draft->member_count++] = (td_pipeline_member){window->items[window->count]};
    advance(draft, window, TD_INSIDE, TD_INSIDE);
}

/* With its branch ruled out, a choice is a copy of the usual value. */
static td_plan_item as_copy(const td_pipeline_draft *draft, td_plan_item choice)
{
    td_ref usual = choice.node->inputs[2];
    struct {
        td_instruction instruction;
        td_load load;
    } *copy = td_job_alloc(draft->planner->job, 1, sizeof *copy);
    if (copy) {
        copy->instruction = (td_instruction){TD_FN_LOAD, usual->dtype, usual->dtype};
        copy->load.value = usual;
        choice.fused = (td_fused){choice.node->count, &copy->instruction, &copy->load, 1, 1, 1};
    }
    return choice;
}

static bool try_to_join(td_pipeline_draft *draft, item_window *window)
{
    td_plan_item item = window->items[window->count];
    const td_plan_item *next =
        window->count + 1 < window->available ? &window->items[window->count + 1] : NULL;
    bool is_guard = next && can_guard(&item, next->node);
    if (item.node->count == 0 || (is_guard && latest_input(draft, next) == TD_AFTER))
        return false;
    if (item.node->kind == TD_NODE_CHOICE &&
        td_placement_of(draft, item.node->inputs[0]->node) == TD_INSIDE)
        item = as_copy(draft, item);
    if (!td_add_stage(draft, &item, is_guard))
        return false;
    bool is_sink = td_is_sink(draft->members[draft->member_count - 1].kind);
    advance(draft, window, TD_INSIDE, is_sink ? TD_AFTER : TD_INSIDE);
    if (is_guard && next->node->kind == TD_NODE_CHECK)
        td_planned_of(draft->planner, next->node->inputs[1]->node)->is_guarded = true;
    if (is_guard)
        add_without_stage(draft, window);
    window->has_guard |= is_guard;
    return true;
}

/* Moved earlier, an item makes its results sooner. Moved later, it frees its inputs later. */
static int64_t bytes_held_by(const td_pipeline_draft *draft, const td_plan_item *item,
                             td_placement place)
{
    const td_node *node = item->node;
    int64_t bytes = 0;
    for (int i = 0; place == TD_AFTER && i < item->read_count; i++) {
        const td_node *input = item->reads[i];
        if (input->kind != TD_NODE_TENSOR &&
            td_planned_of(draft->planner, input)->last_reader == node)
            bytes += td_node_bytes(input);
    }
    for (int i = 0; place == TD_BEFORE && node->kind == TD_NODE_CALL && i < node->call.output_count;
         i++)
        bytes += td_node_bytes(td_output_of(draft->planner->graph, node, i));
    return place == TD_BEFORE && node->kind != TD_NODE_CALL ? td_node_bytes(node) : bytes;
}

/* Places the window's next item. Returns false if the pipeline must end before it. */
static bool place_next(td_pipeline_draft *draft, item_window *window)
{
    const td_plan_item *item = &window->items[window->count];
    const td_node *node = item->node;
    td_placement latest = latest_input(draft, item);
    if (draft->member_count + 2 > TD_MOST_MEMBERS)
        return false;
    if (node->branch != window->items->node->branch) {
        bool is_skipped = latest != TD_AFTER && is_ruled_out(draft, node);
        if (is_skipped)
            add_without_stage(draft, window);
        return is_skipped;
    }
    if (latest != TD_AFTER && !item->overwrites_stored && try_to_join(draft, window))
        return true;
    if (window->count == 0 || node->updates_stored)
        return false;

    bool goes_before = latest == TD_BEFORE && (!window->has_guard || is_safe_on_any_elements(item));
    if (goes_before ? window->counts[TD_BEFORE] == MOST_MOVED_BEFORE
                    : window->counts[TD_AFTER] == MOST_MOVED_AFTER || is_test(node))
        return false;
    td_placement place = goes_before ? TD_BEFORE : TD_AFTER;
    if ((window->bytes_held += bytes_held_by(draft, item, place)) > MOST_BYTES_HELD)
        return false;
    advance(draft, window, place, place);
    return true;
}

/* Sorts the items by place, as far as the last member. */
static void reorder(item_window *window)
{
    while (window->places[window->count - 1] != TD_INSIDE)
        window->counts[window->places[--window->count]]--;
    td_plan_item sorted[TD_COUNT_OF(window->places)];
    int next[] = {0, window->counts[TD_BEFORE],
                  window->counts[TD_BEFORE] + window->counts[TD_INSIDE]};
    for (int i = 0; i < window->count; i++)
        sorted[next[window->places[i]]++] = window->items[i];
    memcpy(window->items, sorted, (size_t)window->count * sizeof *sorted);
}

/* Makes a pipeline from the window's first item on, if that is worth it. */
static td_status try_pipeline(td_planner *planner, item_window *window)
{
    td_pipeline_draft draft;
    draft.planner = planner;
    draft.id = ++planner->draft_count;
    draft.demands = (td_demands){.grain = 1, .ideal_tiles = INFINITY, .most_tiles = INFINITY};
    draft.member_count = 0;
    while (window->count < window->available && place_next(&draft, window)) {
    }
    if (!draft.demands.saves_trip) {
        window->count = 0;
        return TD_OK;
    }
    reorder(window);
    td_settle_grid(&draft);
    return td_make_pipeline(&draft, &window->items[window->counts[TD_BEFORE]]);
}

td_status td_find_pipelines(td_planner *planner, td_plan_item *items, int64_t count)
{
    for (int64_t i = 0; i < count;) {
        item_window window = {items + i, count - i};
        if (items[i].cost >= TD_LEAST_TILE_COST)
            TD_TRY(try_pipeline(planner, &window));
        if (window.count > 0)
            TD_TRY(td_find_pipelines(planner, items + i, window.counts[TD_BEFORE]));
        i += window.count > 0 ? window.counts[TD_BEFORE] + window.counts[TD_INSIDE] : 1;
    }
    return TD_OK;
}
