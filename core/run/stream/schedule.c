/* Decides which of a frame's pending nodes are streamed, and runs the others in order. */
#include "core/base/checked.h"
#include "core/run/engines.h"
#include "core/run/profile.h"
#include "core/run/stream/state.h"

#include <inttypes.h>

/* Building a part recurses through the streamed nodes. */
enum { MOST_DEPTH = 256 };

/* The inputs that computing a node reads. A routine's output reads those of its call. */
typedef struct read_inputs {
    const td_ref *values;
    int count;
} read_inputs;

static read_inputs inputs_of(const td_frame *frame, const td_node *node)
{
    if (td_is_decomposed(frame, node))
        return (read_inputs){node->inputs + 1, 1};
    if (node->kind == TD_NODE_OUTPUT)
        node = node->inputs[0]->node;
    return (read_inputs){node->inputs, node->input_count};
}

static bool reads_streamed(const td_frame *frame, const td_node *node)
{
    read_inputs inputs = inputs_of(frame, node);
    bool any = false;
    for (int i = 0; i < inputs.count; i++)
        any |= td_is_streamed(frame, inputs.values[i]->node);
    return any;
}

/*
 * Whether a node is too large to keep. Small ones add up if they may last as long as the frame: a
 * leaf, an output, or a map that a streamed output may read.
 */
static bool is_large(td_frame *frame, const td_node *node)
{
    enum { MOST_KEPT_WINDOWS = 2, NEGLIGIBLE_BYTES = 1024 };
    int64_t size = td_node_bytes(node), window = td_window_bytes(frame->job);
    bool lasts = node->kind == TD_NODE_TENSOR || td_slot_of(frame, node)->uses > 0 ||
                 (node->kind == TD_NODE_MAP && reads_streamed(frame, node));
    if (size > window || size <= NEGLIGIBLE_BYTES || !lasts || !frame->streams_large)
        return size > window;
    return (frame->kept_bytes += size) > MOST_KEPT_WINDOWS * window;
}

/* Tensors. */

/* An update reads only where it writes, and so does a routine that could be a gather. */
static void note_wanted(td_frame *frame, const td_node *node)
{
    bool picks =
        td_is_update(node) || (node->kind == TD_NODE_CALL && node->call.routine == TD_ROUTINE_BAGS);
    for (int i = 0; i < node->input_count; i++) {
        td_ref input = node->inputs[i];
        int64_t count = td_count(picks && i == 0 ? node->inputs[1] : input);
        int64_t *wanted = &td_stream_node_of(frame, input->node)->wanted;
        *wanted = td_min(*wanted + count * td_dtype_size(input->dtype), td_node_bytes(input->node));
    }
}

/* Loads a tensor if its backing finds that worthwhile, and streams it otherwise. */
static td_status settle_tensor(td_frame *frame, const td_node *tensor)
{
    td_slot *slot = td_slot_of(frame, tensor);
    td_backing *backing = tensor->tensor.backing;
    int64_t wanted = td_stream_node_of(frame, tensor)->wanted;
    if (tensor->tensor.buffer || slot->buffer || !backing)
        return TD_OK;
    if (tensor->count == 0)
        return td_allocate(frame, tensor->dtype, 0, &slot->buffer);
    if ((frame->cost_left -= (double)wanted) < 0)
        return td_fail(&frame->job->error, TD_WOULD_BLOCK, "the tensor takes long to read");
    bool may_load = !frame->streams_large || !is_large(frame, tensor);
    if (wanted > 0 && may_load && backing->load)
        TD_TRY(backing->load(backing, frame->job, wanted, &slot->buffer));
    if (!slot->buffer) {
        slot->is_streamed = frame->has_streamed = true;
        frame->streamed_bytes += td_node_bytes(tensor);
    }
    return TD_OK;
}

/* Choosing. */

/* Of the routines that have decompositions, only top-k can itself read a streamed node. */
static bool prefers_decomposition(const td_frame *frame, const td_node *output)
{
    const td_node *call = output->inputs[0]->node;
    return !frame->device->routines[call->call.routine] ||
           (call->call.routine != TD_ROUTINE_TOP && reads_streamed(frame, call));
}

static void choose(td_frame *frame, const td_node *node)
{
    if (node->kind == TD_NODE_OUTPUT && node->input_count > 1)
        td_stream_node_of(frame, node)->is_decomposed = prefers_decomposition(frame, node);
    read_inputs inputs = inputs_of(frame, node);
    int depth = 1;
    for (int i = 0; i < inputs.count; i++) {
        const td_node *input = inputs.values[i]->node;
        bool is_chain = i == 0 && node->kind == TD_NODE_ASSIGN && input->kind == TD_NODE_ASSIGN;
        depth = (int)td_max(depth, td_stream_node_of(frame, input)->depth + !is_chain);
    }
    if (is_large(frame, node) && depth <= MOST_DEPTH &&
        (frame->streams_large || reads_streamed(frame, node)) && td_can_cut(frame, node)) {
        td_slot_of(frame, node)->is_streamed = frame->has_streamed = true;
        td_stream_node_of(frame, node)->depth = depth;
    }
}

static void hold(td_frame *frame, const td_node *node)
{
    td_stream_node *state = td_stream_node_of(frame, node);
    td_slot_of(frame, node)->uses += !state->is_held;
    state->is_held = true;
}

/* Visits the nodes from the last, as the planner does, to find the live ones and their uses. */
static void note_uses(td_frame *frame, const td_node *node)
{
    td_stream_node *state = td_stream_node_of(frame, node);
    state->is_live |= td_slot_of(frame, node)->uses > 0 || node->kind == TD_NODE_CHECK;
    if (!state->is_live)
        return;
    read_inputs inputs = inputs_of(frame, node);
    int64_t use = td_is_streamed(frame, node) ? INT64_MAX : node->number;
    for (int i = 0; i < inputs.count; i++) {
        td_stream_node *input = td_stream_node_of(frame, inputs.values[i]->node);
        input->is_live = true;
        input->last_use = td_max(input->last_use, use);
        if (inputs.values[i]->node->number < frame->first_pending)
            hold(frame, inputs.values[i]->node);
    }
}

static td_status choose_all(td_frame *frame)
{
    const td_graph *graph = frame->graph;
    TD_TRY(td_node_table_fit(graph, &frame->stream_nodes, sizeof(td_stream_node)));
    for (int64_t i = frame->first_pending; i < graph->node_count; i++)
        note_wanted(frame, td_node_at(graph, i));
    for (int64_t i = frame->first_pending; i < graph->node_count; i++) {
        const td_node *node = td_node_at(graph, i);
        if (node->kind == TD_NODE_TENSOR)
            TD_TRY(settle_tensor(frame, node));
        else
            choose(frame, node);
    }
    for (int64_t i = graph->node_count; frame->has_streamed && i-- > frame->first_pending;)
        note_uses(frame, td_node_at(graph, i));
    return TD_OK;
}

/* Computing one node into memory. */

/* Parts read the inputs that are not streamed straight from their buffers. */
static td_status prepare(td_frame *frame, const td_node *node)
{
    read_inputs inputs = inputs_of(frame, node);
    bool is_scatter = node->kind == TD_NODE_SCATTER;
    for (int i = 0; i < inputs.count; i++) {
        const td_node *input = inputs.values[i]->node;
        if (is_scatter && i > 0 && td_is_streamed(frame, input))
            TD_TRY(td_stream_into_memory(frame, input));
        TD_TRY(td_frame_place(frame, input));
    }
    return is_scatter ? td_sort_slabs(frame, node) : TD_OK;
}

static td_status compute(td_frame *frame, const td_node *node, bool *done)
{
    const td_node *call = node->kind == TD_NODE_OUTPUT ? node->inputs[0]->node : NULL;
    *done = true;
    if (node->count == 0)
        return td_allocate(frame, node->dtype, 0, &td_slot_of(frame, node)->buffer);
    if (node->kind == TD_NODE_TENSOR)
        return td_backing_copy(node->tensor.backing, frame->job, frame->device->space,
                               td_node_bytes(node), &td_slot_of(frame, node)->buffer);
    if (node->kind == TD_NODE_GATHER && td_is_streamed(frame, node->inputs[0]->node))
        return td_stream_gather(frame, node, done);
    if (call && call->call.routine == TD_ROUTINE_TOP && !td_is_decomposed(frame, node))
        return td_stream_ranking(frame, call, done);
    *done = false;
    if (td_can_cut(frame, node))
        TD_TRY(td_stream_boxes(frame, node, done));
    if (!*done && node->kind == TD_NODE_REDUCE)
        return td_stream_reduction(frame, node, done);
    return !*done && node->kind == TD_NODE_ARGSORT ? td_stream_ranking(frame, node, done) : TD_OK;
}

static td_status bring_inputs_into_memory(td_frame *frame, const td_node *node)
{
    read_inputs inputs = inputs_of(frame, node);
    for (int i = 0; i < inputs.count; i++) {
        if (td_is_streamed(frame, inputs.values[i]->node))
            TD_TRY(td_stream_into_memory(frame, inputs.values[i]->node));
    }
    return TD_OK;
}

static td_status explain_shortage(td_job *job, const td_node *node)
{
    td_error cause = job->error;
    if (node->kind == TD_NODE_TENSOR && node->tensor.name)
        return td_fail(&job->error, TD_OUT_OF_MEMORY,
                       "this op cannot be streamed, and needs all %" PRId64
                       " bytes of '%s' in memory: %.300s",
                       td_node_bytes(node), node->tensor.name, cause.detail);
    return td_fail(&job->error, TD_OUT_OF_MEMORY,
                   "this op cannot be streamed, and needs a value of %" PRId64
                   " bytes in memory: %.300s",
                   td_node_bytes(node), cause.detail);
}

td_status td_stream_into_memory(td_frame *frame, const td_node *node)
{
    td_slot *slot = td_slot_of(frame, node);
    td_backing *backing = node->kind == TD_NODE_TENSOR ? node->tensor.backing : NULL;
    if (backing && backing->load)
        TD_TRY(backing->load(backing, frame->job, td_node_bytes(node), &slot->buffer));
    bool done = slot->buffer != NULL;
    td_status status = done ? TD_OK : compute(frame, node, &done);
    if (status == TD_OK && !done) { /* with all its inputs in memory, any box can be computed */
        TD_TRY(bring_inputs_into_memory(frame, node));
        status = td_stream_boxes(frame, node, &done);
    }
    if (status == TD_OK && !done)
        status = td_fail(&frame->job->error, TD_OUT_OF_MEMORY, "its smallest part is too large");
    if (status != TD_OK)
        return status == TD_OUT_OF_MEMORY ? explain_shortage(frame->job, node) : status;
    slot->is_streamed = false;
    hold(frame, node);
    return TD_OK;
}

/* Running in order. */

/*
 * Holds the pending nodes before `end` that are read from there on, and lets go of the inputs that
 * are not. Those are freed now if the nodes `have_run`, and otherwise by the plan that runs them.
 */
static void adjust_holds(td_frame *frame, int64_t end, bool have_run)
{
    for (int64_t i = frame->first_pending; i < end; i++) {
        const td_node *node = td_node_at(frame->graph, i);
        if (td_stream_node_of(frame, node)->last_use >= end)
            hold(frame, node);
        read_inputs inputs = inputs_of(frame, node);
        for (int n = 0; td_stream_node_of(frame, node)->is_live && n < inputs.count; n++) {
            const td_node *input = inputs.values[n]->node;
            td_stream_node *state = td_stream_node_of(frame, input);
            if (!state->is_held || state->last_use >= end)
                continue;
            state->is_held = false;
            td_slot_of(frame, input)->uses--;
            if (have_run)
                td_free_if_unused(frame, input);
        }
    }
}

/* A node that can only be computed whole has its inputs brought into memory, and is planned. */
static td_status run_reader(td_frame *frame, const td_node *node)
{
    const td_node *call = node->kind == TD_NODE_OUTPUT ? node->inputs[0]->node : node;
    bool is_whole_call = call != node && !td_is_decomposed(frame, node);
    int64_t first = is_whole_call ? call->number : node->number;
    int64_t end = first + 1 + (is_whole_call ? call->call.output_count : 0);
    adjust_holds(frame, first, false);
    TD_TRY(td_frame_run_before(frame, first, false));
    if (node->kind == TD_NODE_CHECK) /* it reads at most one element of its subject */
        return TD_OK;

    bool is_streamed = td_is_streamed(frame, node), done = true;
    if (!node->branch || td_slot_of(frame, node->branch)->is_taken) {
        TD_TRY(prepare(frame, node));
        td_status status = is_streamed ? TD_OK : compute(frame, node, &done);
        TD_TRY(status == TD_OUT_OF_MEMORY ? explain_shortage(frame->job, node) : status);
    }
    if (!done)
        return bring_inputs_into_memory(frame, node);
    adjust_holds(frame, end, true);
    frame->first_pending = end;
    return TD_OK;
}

/* The planner would call a routine that the device has, even where its decomposition is wanted. */
static bool needs_streaming(const td_frame *frame, const td_node *node)
{
    bool skips_call = td_is_decomposed(frame, node) &&
                      frame->device->routines[node->inputs[0]->node->call.routine];
    return td_stream_node_of(frame, node)->is_live && node->kind != TD_NODE_TENSOR &&
           (td_is_streamed(frame, node) || skips_call || reads_streamed(frame, node));
}

td_status td_stream_pending(td_frame *frame)
{
    const td_graph *graph = frame->graph;
    if (!frame->may_stream || frame->settled_count == graph->node_count)
        return TD_OK;
    if (frame->job->nonblocking)
        return td_fail(&frame->job->error, TD_WOULD_BLOCK, "reading a tensor needs a worker");
    frame->settled_count = graph->node_count;
    TD_TRY(td_frame_fit(frame));
    td_stopwatch watch = td_start_part(frame);
    TD_TRY(choose_all(frame));
    for (int64_t i = frame->first_pending; frame->has_streamed && i < graph->node_count; i++) {
        const td_node *node = td_node_at(graph, i);
        bool is_due = i >= frame->first_pending && needs_streaming(frame, node);
        td_status status = is_due ? run_reader(frame, node) : TD_OK;
        if (status != TD_OK && frame->job->error.step == TD_NO_STEP)
            frame->job->error.step = node->step;
        TD_TRY(status);
    }
    if (frame->has_streamed)
        adjust_holds(frame, graph->node_count, false);
    td_record_stream(frame, watch);
    return TD_OK;
}
