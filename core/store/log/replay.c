/* Rebuilds a record's graph, and runs it like the original program: fused, and in place. */
#include "core/store/log/record.h"

#include "core/graph/views.h"
#include "core/run/frame.h"

#include <math.h>

typedef struct replayed_node {
    td_ref value;
    td_blob blob;
} replayed_node;

typedef struct replayed_write {
    const char *name;
    const replayed_node *node; /* NULL to delete */
    td_shape shape;
} replayed_write;

typedef struct replay {
    td_graph graph;
    td_frame frame;
    td_decoder *in;
    td_db_handle *handle;
    td_contents *contents;
    replayed_node *nodes;
    int64_t node_count; /* so far */
    replayed_write *writes[2];
    int64_t write_counts[2];
} replay;

/* Decoding. On failure these longjmp to graph.escape, as the graph's builders do. */

static void require(replay *work, bool holds)
{
    if (holds && !work->in->failed)
        return;
    work->in->failed = true;
    longjmp(work->graph.escape, (int)td_check_decoded(work->in, &work->handle->job->error));
}

static const replayed_node *get_node(replay *work)
{
    int64_t place = td_get_below(work->in, work->node_count);
    require(work, true);
    return &work->nodes[place];
}

static replayed_node get_stored(replay *work, td_dtype dtype, int64_t count)
{
    const td_stored *stored = td_table_find(&work->contents->tensors, td_get_name(work->in));
    require(work, stored && stored->entry.tensor.dtype == dtype &&
                      td_shape_count(&stored->entry.tensor.shape) == count);
    td_ref leaf = td_leaf(&work->graph, &stored->entry.tensor, stored->name);
    td_try(&work->graph, td_frame_place(&work->frame, leaf->node));
    return (replayed_node){leaf, stored->blob};
}

/* The frame is given the only reference to the elements, so that it can overwrite them. */
static replayed_node get_value(replay *work, td_dtype dtype, int64_t count)
{
    td_graph *graph = &work->graph;
    td_ref leaf = td_add_node(graph, (td_node){TD_NODE_TENSOR, dtype}, &(td_shape){1, {count}});
    td_blob blob = td_get_payload_blob(work->in);
    td_buffer *buffer = NULL;
    td_try(graph, td_frame_fit(&work->frame));
    td_try(graph, td_load_payload(work->in, work->handle, work->contents->device->space,
                                  td_node_bytes(leaf->node), blob, &buffer));
    td_slot_of(&work->frame, leaf->node)->buffer = buffer;
    return (replayed_node){leaf, blob};
}

static td_ref get_recipe(replay *work, td_node_tag tag, td_dtype dtype, int64_t count)
{
    static const struct {
        td_node_kind kind;
        int inputs;
    } forms[] = {[TD_TAG_CONSTANT] = {TD_NODE_CONSTANT}, [TD_TAG_BLANK] = {TD_NODE_BLANK},
                 [TD_TAG_MAP] = {TD_NODE_MAP},           [TD_TAG_GATHER] = {TD_NODE_GATHER, 2},
                 [TD_TAG_ASSIGN] = {TD_NODE_ASSIGN, 2},  [TD_TAG_SCATTER] = {TD_NODE_SCATTER, 3}};
    td_graph *graph = &work->graph;
    td_decoder *in = work->in;
    bool is_update = tag == TD_TAG_ASSIGN || tag == TD_TAG_SCATTER;

    const void *bits =
        tag == TD_TAG_CONSTANT ? td_get_bytes(in, (size_t)td_dtype_size(dtype)) : NULL;
    td_fn fn = tag == TD_TAG_MAP ? td_get_fn(in) : TD_FN_LOAD;
    td_layout target = is_update ? td_get_layout(in) : (td_layout){0};
    td_scatter_mode mode = tag == TD_TAG_SCATTER ? td_get_mode(in) : TD_SCATTER_SET;

    td_ref inputs[3] = {0};
    int input_count = tag == TD_TAG_MAP ? td_operand_count(fn) : forms[tag].inputs;
    for (int i = 0; i < input_count; i++) {
        td_ref whole = get_node(work)->value;
        td_layout layout = td_get_layout(in);
        inputs[i] = td_view_as(whole, &layout);
    }
    require(work, true);

    td_node node = {forms[tag].kind, dtype, .inputs = inputs, .input_count = input_count, .fn = fn};
    if (bits)
        node.constant = td_element_read(dtype, bits);
    if (tag == TD_TAG_GATHER)
        node.reach = TD_MAX_ELEMENTS;
    if (is_update) {
        node.dtype = inputs[0]->dtype;
        node.target = memcpy(td_graph_alloc(graph, 1, sizeof target), &target, sizeof target);
        node.mode = mode;
    }
    return td_add_node(graph, node, &(td_shape){1, {count}});
}

static void get_nodes(replay *work)
{
    int64_t count = td_get_below(work->in, work->in->end - work->in->at);
    work->nodes = td_graph_alloc(&work->graph, (size_t)count, sizeof *work->nodes);
    for (; work->node_count < count; work->node_count++) {
        td_node_tag tag = (td_node_tag)td_get_below(work->in, TD_TAG_COUNT);
        td_dtype dtype = td_get_dtype(work->in);
        int64_t elements = td_get_below(work->in, TD_MAX_ELEMENTS + 1);
        require(work, true);
        work->nodes[work->node_count] =
            tag == TD_TAG_STORED  ? get_stored(work, dtype, elements)
            : tag == TD_TAG_VALUE ? get_value(work, dtype, elements)
                                  : (replayed_node){get_recipe(work, tag, dtype, elements)};
    }
}

/* Decodes the record's writes, or with `deleting` its deletions. */
static void get_writes(replay *work, int deleting)
{
    int64_t count = work->write_counts[deleting] =
        td_get_below(work->in, work->in->end - work->in->at);
    work->writes[deleting] = td_graph_alloc(&work->graph, (size_t)count, sizeof(replayed_write));
    for (replayed_write *write = work->writes[deleting]; write < work->writes[deleting] + count;
         write++) {
        write->name = td_get_name(work->in);
        if (deleting)
            continue;
        write->node = get_node(work);
        write->shape = td_get_shape(work->in);
        require(work, td_shape_count(&write->shape) == td_count(write->node->value));
        td_frame_hold(&work->frame, write->node->value->node);
    }
    require(work, true);
}

static td_status build(replay *work)
{
    if (setjmp(work->graph.escape) != 0)
        return work->handle->job->error.code;
    get_nodes(work);
    get_writes(work, false);
    get_writes(work, true);
    return TD_OK;
}

/*
 * Every name that the record changes is removed first. The frame then holds the only reference to
 * such a tensor, and is free to overwrite it.
 */
static td_status run(replay *work)
{
    td_contents *contents = work->contents;
    td_job *job = work->handle->job;
    for (int deleting = 0; deleting <= 1; deleting++) {
        for (int64_t i = 0; i < work->write_counts[deleting]; i++)
            td_contents_remove(contents, work->writes[deleting][i].name);
    }
    TD_TRY(td_frame_run(&work->frame, true));

    for (const replayed_write *write = work->writes[0];
         write < work->writes[0] + work->write_counts[0]; write++) {
        const td_node *node = write->node->value->node;
        TD_TRY(td_frame_place(&work->frame, node));
        TD_TRY(td_contents_reserve(contents, job, write->name));
        td_contents_set(
            contents, write->name,
            &(td_tensor){node->dtype, write->shape, td_slot_of(&work->frame, node)->buffer},
            ++contents->writes, write->node->blob);
    }
    return TD_OK;
}

td_status td_record_replay(td_decoder *in, td_db_handle *handle, td_contents *contents)
{
    /* Each record has its own job, so a long log needs no more memory than its largest record. */
    td_job job;
    td_job_init(&job, handle->job->tenant, handle->job->budget);
    replay work = {.graph.job = &job,
                   .in = in,
                   .handle = &(td_db_handle){handle->db, &job, handle->held},
                   .contents = contents};
    td_frame_init(&work.frame, &work.graph, contents->device, INFINITY);

    td_status status = build(&work);
    if (status == TD_OK)
        status = run(&work);
    td_status finished = contents->device->finish(contents->device, &job);
    status = status == TD_OK ? finished : status;
    if (status != TD_OK)
        handle->job->error = job.error;
    td_frame_finish(&work.frame, false);
    td_job_finish(&job);
    return status;
}
