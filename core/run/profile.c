#include "core/run/profile.h"

#include "core/run/lowering.h"

#include <stdlib.h>

td_status td_profile_begin(td_frame *frame)
{
    if (!(frame->profile = td_job_alloc(frame->job, 1, sizeof *frame->profile)))
        return TD_OUT_OF_MEMORY;
    frame->profile->began_ns = td_now_ns();
    return TD_OK;
}

td_stopwatch td_start_part(const td_frame *frame)
{
    return frame->profile ? (td_stopwatch){td_now_ns(), frame->profile->parts_ns}
                          : (td_stopwatch){0};
}

/* The steps of a part. Each node is visited once, so there are no more of them than nodes. */

static bool begin_visit(td_frame *frame)
{
    td_profile *profile = frame->profile;
    int64_t capacity = profile->visits.capacity;
    if (td_node_table_fit(frame->graph, &profile->visits, sizeof(int)) != TD_OK)
        return false;
    if (capacity != profile->visits.capacity || !profile->places)
        profile->places = td_job_alloc(frame->job, (size_t)profile->visits.capacity, sizeof(int));
    profile->place_count = 0;
    profile->visit++;
    return profile->places != NULL;
}

static bool visit(td_profile *profile, const td_node *node)
{
    int *last_visit = (int *)profile->visits.entries + node->number;
    if (*last_visit == profile->visit || node->kind == TD_NODE_TENSOR ||
        node->kind == TD_NODE_CONSTANT)
        return false;
    *last_visit = profile->visit;
    if (node->step != TD_NO_STEP)
        profile->places[profile->place_count++] = node->step;
    return true;
}

/* An input that the item does not read from memory was fused into it. */
static void visit_fused(td_profile *profile, const td_plan_item *item, const td_node *node)
{
    if (!visit(profile, node))
        return;
    bool is_decomposed = node->kind == TD_NODE_OUTPUT;
    for (int i = is_decomposed; i < node->input_count; i++) {
        const td_node *input = node->inputs[i]->node;
        bool is_read = false;
        for (int r = 0; r < item->read_count; r++)
            is_read |= item->reads[r] == input;
        if (!is_read)
            visit_fused(profile, item, input);
    }
}

static int compare_places(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Parts. */

typedef struct td_held_result {
    const td_node *node;
    struct td_held_result *next;
} td_held_result;

static int64_t bytes_in_memory(const td_frame *frame, const td_node *node)
{
    return td_slot_of(frame, node)->buffer ? td_node_bytes(node) : 0;
}

/* Returns the result's bytes. */
static int64_t note_result(td_frame *frame, const td_node *node)
{
    td_held_result *added = td_job_alloc(frame->job, 1, sizeof *added);
    if (added) {
        *added = (td_held_result){node, frame->profile->held};
        frame->profile->held = added;
    }
    return bytes_in_memory(frame, node);
}

/* It forgets the results that have been released. */
static int64_t held_bytes(const td_frame *frame)
{
    int64_t total = 0;
    for (td_held_result **link = &frame->profile->held; *link;) {
        int64_t bytes = bytes_in_memory(frame, (*link)->node);
        total += bytes;
        if (bytes > 0)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    return total;
}

static int64_t own_ns(const td_profile *profile, td_stopwatch watch, int64_t end_ns)
{
    return end_ns - watch.now_ns - (profile->parts_ns - watch.parts_ns);
}

static td_profiled_part *add_part(td_frame *frame, td_stopwatch watch, int64_t end_ns,
                                  const char *kind, int64_t bytes)
{
    td_profile *profile = frame->profile;
    td_profiled_part *part = td_job_alloc(frame->job, 1, sizeof *part);
    td_profiled_step *steps = td_job_alloc(frame->job, profile->place_count, sizeof *steps);
    if (!part || !steps)
        return NULL;
    *part = (td_profiled_part){kind,
                               watch.now_ns - profile->began_ns,
                               own_ns(profile, watch, end_ns),
                               bytes,
                               held_bytes(frame),
                               steps};
    qsort(profile->places, profile->place_count, sizeof(int), compare_places);
    for (size_t i = 0; i < profile->place_count; i++) {
        if (i == 0 || profile->places[i] != profile->places[i - 1])
            steps[part->step_count++].place = profile->places[i];
    }
    profile->parts_ns += part->ns;
    *(profile->last ? &profile->last->next : &profile->first) = part;
    return profile->last = part;
}

static const char *kind_of(const td_node *node)
{
    static const char *const of_nodes[] = {
        [TD_NODE_BLANK] = "allocate", [TD_NODE_MAP] = "map",         [TD_NODE_GATHER] = "gather",
        [TD_NODE_REDUCE] = "reduce",  [TD_NODE_SCAN] = "scan",       [TD_NODE_ARGSORT] = "sort",
        [TD_NODE_ASSIGN] = "assign",  [TD_NODE_SCATTER] = "scatter", [TD_NODE_CHECK] = "check",
        [TD_NODE_BRANCH] = "check",   [TD_NODE_CHOICE] = "check"};
    static const char *const of_routines[TD_ROUTINE_COUNT] = {
        [TD_ROUTINE_NONZERO] = "nonzero",
        [TD_ROUTINE_PRODUCT] = "product",
        [TD_ROUTINE_DISTANCE] = "distance",
        [TD_ROUTINE_TOP] = "top",
        [TD_ROUTINE_BAGS] = "reduce",
        [TD_ROUTINE_GROUP_TOTALS] = "reduce",
        [TD_ROUTINE_CONVOLUTION] = "convolution",
        [TD_ROUTINE_WINOGRAD] = "convolution",
        [TD_ROUTINE_LINALG] = "factorisation",
        [TD_ROUTINE_LOOKUP] = "lookup",
        [TD_ROUTINE_RUNNING_PRODUCTS] = "scan",
        [TD_ROUTINE_RUNNING_EXTREMES] = "scan",
        [TD_ROUTINE_SCATTERED_PRODUCTS] = "scatter",
        [TD_ROUTINE_TREES] = "trees"};
    return node->kind == TD_NODE_CALL ? of_routines[node->call.routine] : of_nodes[node->kind];
}

td_status td_record_items(td_frame *frame, td_stopwatch watch, const td_plan_item *items, int count)
{
    if (!frame->profile)
        return TD_OK;
    TD_TRY(frame->device->finish(frame->device, frame->job));
    int64_t end_ns = td_now_ns(), bytes = 0;
    if (!begin_visit(frame))
        return TD_OK;
    for (const td_plan_item *item = items; item < items + count; item++) {
        const td_node *node = item->node;
        visit_fused(frame->profile, item, node);
        bytes += note_result(frame, node);
        for (int i = 0; node->kind == TD_NODE_CALL && i < node->call.output_count; i++)
            bytes += note_result(frame, td_output_of(frame->graph, node, i));
    }
    add_part(frame, watch, end_ns, count > 1 ? "pipeline" : kind_of(items->node), bytes);
    return TD_OK;
}

void td_record_stream(td_frame *frame, td_stopwatch watch)
{
    td_profile *profile = frame->profile;
    if (!profile || !begin_visit(frame))
        return;
    td_profiled_part *earlier = profile->stream;
    if (earlier && profile->stream_node_count == frame->graph->node_count) {
        int64_t ns = own_ns(profile, watch, td_now_ns());
        earlier->ns += ns;
        profile->parts_ns += ns;
        return;
    }
    for (int64_t i = 0; i < frame->graph->node_count; i++) {
        const td_node *node = td_node_at(frame->graph, i);
        for (int n = 0; n < node->input_count; n++) {
            if (td_slot_of(frame, node->inputs[n]->node)->is_streamed)
                visit(frame->profile, node);
        }
    }
    profile->stream = add_part(frame, watch, td_now_ns(), "stream", 0);
    profile->stream_node_count = frame->graph->node_count;
}

const td_profile *td_profile_end(td_frame *frame, const td_place *places)
{
    td_profile *profile = frame->profile;
    if (!profile)
        return NULL;
    profile->ns = td_now_ns() - profile->began_ns;
    for (td_profiled_part *part = profile->first; part; part = part->next) {
        for (td_profiled_step *each = part->steps; each < part->steps + part->step_count; each++) {
            const td_place *place = &places[each->place];
            const td_step *step = place->step;
            *each = (td_profiled_step){
                each->place, place->number, step->op ? step->op->name : "call",
                place->scope->root ? place->scope->link->name : NULL, step->node};
        }
    }
    return profile;
}
