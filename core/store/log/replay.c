/* Builds a record's graph again, and runs it as its program's was run: fused, and in place. */
#include "core/store/log/record.h"

#include "core/graph/views.h"
#include "core/run/frame.h"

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
    td_evaluator evaluator;
    td_decoder *in;
    td_link *link;
    td_contents *contents;
    replayed_node *nodes;
    int64_t node_count; /* so far */
    replayed_write *writes[2];
    int64_t write_counts[2];
} replay;

/* These fail by escaping, as the graph's builders do. */

static void require(replay *work, bool holds)
{
    if (holds && !work->in->failed)
        return;
    work->in->failed = true;
    longjmp(work->evaluator.graph.escape, (int)td_check_decoded(work->in, &work->link->job->error));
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
    return (replayed_node){td_leaf(&work->evaluator.graph, &stored->entry.tensor, false),
                           stored->blob};
}

static replayed_node get_value(replay *work, td_dtype dtype, int64_t count)
{
    td_graph *graph = &work->evaluator.graph;
    td_ref leaf = td_add_node(graph, TD_NODE_TENSOR, dtype, &(td_shape){1, {count}}, NULL, 0);
    td_blob blob = td_get_payload_blob(work->in);
    td_buffer *buffer = NULL;
    td_insist(graph, td_load_payload(work->in, work->link, work->contents->device->space,
                                     count * td_dtype_size(dtype), blob, &buffer));
    leaf->node->buffer = buffer;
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
    td_graph *graph = &work->evaluator.graph;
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

    td_shape shape = {1, {count}};
    if (is_update)
        return td_add_update(forms[tag].kind, &shape, &target, inputs, mode);
    td_ref made = td_add_node(graph, forms[tag].kind, dtype, &shape, inputs, input_count);
    if (bits)
        made->node->constant = td_element_read(dtype, bits);
    else
        made->node->fn = fn;
    return made;
}

static void get_nodes(replay *work)
{
    int64_t count = td_get_below(work->in, work->in->end - work->in->at);
    work->nodes = td_graph_alloc(&work->evaluator.graph, (size_t)count, sizeof *work->nodes);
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

/* The writes, and then the deletions. */
static void get_writes(replay *work, int deleting)
{
    int64_t count = work->write_counts[deleting] =
        td_get_below(work->in, work->in->end - work->in->at);
    work->writes[deleting] =
        td_graph_alloc(&work->evaluator.graph, (size_t)count, sizeof(replayed_write));
    for (replayed_write *write = work->writes[deleting]; write < work->writes[deleting] + count;
         write++) {
        write->name = td_get_name(work->in);
        if (deleting)
            continue;
        write->node = get_node(work);
        write->shape = td_get_shape(work->in);
        require(work, td_shape_count(&write->shape) == td_count(write->node->value));
        td_hold(write->node->value);
    }
    require(work, true);
}

static td_status build(replay *work)
{
    if (setjmp(work->evaluator.graph.escape) != 0)
        return work->link->job->error.code;
    get_nodes(work);
    get_writes(work, false);
    get_writes(work, true);
    return TD_OK;
}

/*
 * Every name that the record changes is removed first. The graph then holds the only reference to
 * such a tensor, and is free to overwrite it.
 */
static td_status run(replay *work)
{
    td_contents *contents = work->contents;
    td_job *job = work->link->job;
    for (int deleting = 0; deleting <= 1; deleting++) {
        for (int64_t i = 0; i < work->write_counts[deleting]; i++)
            td_contents_remove(contents, work->writes[deleting][i].name);
    }
    TD_TRY(td_evaluate_to_end(&work->evaluator));

    for (const replayed_write *write = work->writes[0];
         write < work->writes[0] + work->write_counts[0]; write++) {
        td_node *node = write->node->value->node;
        TD_TRY(td_place(&work->evaluator, node));
        TD_TRY(td_contents_reserve(contents, job, write->name));
        td_contents_set(contents, write->name,
                        &(td_tensor){node->dtype, write->shape, node->buffer}, ++contents->writes,
                        write->node->blob);
    }
    return TD_OK;
}

td_status td_record_replay(td_decoder *in, td_link *link, td_contents *contents)
{
    /* A job for each record, so that a long log needs no more memory than its largest. */
    td_job job;
    td_job_init(&job, link->job->tenant, link->job->budget);
    replay work = {.in = in, .link = &(td_link){link->db, &job, link->held}, .contents = contents};
    td_evaluator_init(&work.evaluator, &job, contents->device);

    td_status status = build(&work);
    if (status == TD_OK)
        status = run(&work);
    td_status finished = contents->device->finish(contents->device, &job);
    status = status == TD_OK ? finished : status;
    if (status != TD_OK)
        link->job->error = job.error;
    td_evaluator_finish(&work.evaluator, false);
    td_job_finish(&job);
    return status;
}
