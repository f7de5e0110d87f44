/* Rebuilds a record's graph, and runs it like the original program: fused, and in place. */
#include "core/graph/views.h"
#include "core/run/frame.h"
#include "core/store/migration/v1.h"

#include <math.h>

/* A code is a position in one of these lists. */
static const td_scatter_mode modes[] = {TD_SCATTER_SET, TD_SCATTER_ADD, TD_SCATTER_MAX};
static const td_fn functions[] = {
    TD_FN_IOTA,      TD_FN_CAST,  TD_FN_WHERE,   TD_FN_EQ,         TD_FN_NE,
    TD_FN_LT,        TD_FN_LE,    TD_FN_MINIMUM, TD_FN_MAXIMUM,    TD_FN_ADD,
    TD_FN_SUB,       TD_FN_MUL,   TD_FN_DIV,     TD_FN_FLOOR_DIV,  TD_FN_FMOD,
    TD_FN_REMAINDER, TD_FN_NEG,   TD_FN_ABS,     TD_FN_SIGN,       TD_FN_AND,
    TD_FN_OR,        TD_FN_XOR,   TD_FN_SQRT,    TD_FN_FLOOR,      TD_FN_CEIL,
    TD_FN_ROUND,     TD_FN_TRUNC, TD_FN_IS_NAN,  TD_FN_SHIFT_LEFT, TD_FN_SHIFT_RIGHT};

typedef enum node_tag {
    TAG_STORED,
    TAG_VALUE,
    TAG_CONSTANT,
    TAG_BLANK,
    TAG_MAP,
    TAG_GATHER,
    TAG_ASSIGN,
    TAG_SCATTER,
    TAG_COUNT
} node_tag;

/* A leaf's blob is read only if a recipe needs it. */
typedef struct replayed_node {
    td_ref value;
    td_v1_blob blob;
    td_v1_tensor *stored; /* that the leaf reads; or NULL */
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
    td_v1_session *session;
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
    longjmp(work->graph.escape, (int)td_check_decoded(work->in, &work->graph.job->error));
}

static const replayed_node *get_node(replay *work)
{
    int64_t place = td_get_below(work->in, work->node_count);
    require(work, true);
    return &work->nodes[place];
}

static td_layout get_layout(td_decoder *in)
{
    td_layout layout = {td_get_shape(in)};
    for (int d = 0; d < layout.shape.rank; d++)
        layout.strides[d] = td_get_number(in);
    layout.offset = td_get_number(in);
    return layout;
}

static td_buffer **buffer_of(replay *work, const replayed_node *node)
{
    td_try(&work->graph, td_frame_fit(&work->frame));
    return &td_slot_of(&work->frame, node->value->node)->buffer;
}

/* The frame is given its own reference to the elements, so that it can overwrite them. */
static replayed_node get_leaf(replay *work, node_tag tag, td_dtype dtype, int64_t count)
{
    td_graph *graph = &work->graph;
    replayed_node leaf = {
        td_add_node(graph, (td_node){TD_NODE_TENSOR, dtype}, &(td_shape){1, {count}})};
    td_buffer **buffer = buffer_of(work, &leaf);
    td_v1_elements elements;
    if (tag == TAG_VALUE) {
        td_try(graph,
               td_v1_get_payload(work->in, graph->job, td_node_bytes(leaf.value->node), &elements));
    } else {
        leaf.stored = td_table_find(&work->session->tensors, td_get_name(work->in));
        require(work, leaf.stored && leaf.stored->dtype == dtype &&
                          td_shape_count(&leaf.stored->shape) == count);
        elements = leaf.stored->elements;
        if (elements.buffer)
            td_buffer_retain(elements.buffer);
    }
    *buffer = elements.buffer;
    leaf.blob = elements.blob;
    return leaf;
}

static td_ref get_input(replay *work)
{
    const replayed_node *node = get_node(work);
    td_buffer **buffer = buffer_of(work, node);
    if (node->blob.id && !*buffer) {
        td_v1_elements own = {.blob = node->blob};
        td_v1_elements *elements = node->stored ? &node->stored->elements : &own;
        td_try(&work->graph,
               td_v1_bring_into_memory(work->session->store, work->graph.job, elements));
        *buffer = node->stored ? td_buffer_retain(elements->buffer) : own.buffer;
    }
    td_layout layout = get_layout(work->in);
    return td_view_as(node->value, &layout);
}

static td_ref get_recipe(replay *work, node_tag tag, td_dtype dtype, int64_t count)
{
    static const struct {
        td_node_kind kind;
        int inputs;
    } forms[] = {[TAG_CONSTANT] = {TD_NODE_CONSTANT}, [TAG_BLANK] = {TD_NODE_BLANK},
                 [TAG_MAP] = {TD_NODE_MAP},           [TAG_GATHER] = {TD_NODE_GATHER, 2},
                 [TAG_ASSIGN] = {TD_NODE_ASSIGN, 2},  [TAG_SCATTER] = {TD_NODE_SCATTER, 3}};
    td_graph *graph = &work->graph;
    td_decoder *in = work->in;
    bool is_update = tag == TAG_ASSIGN || tag == TAG_SCATTER;

    const void *bits = tag == TAG_CONSTANT ? td_get_bytes(in, (size_t)td_dtype_size(dtype)) : NULL;
    td_fn fn = tag == TAG_MAP ? functions[td_get_below(in, TD_COUNT_OF(functions))] : TD_FN_LOAD;
    td_layout target = is_update ? get_layout(in) : (td_layout){0};
    td_scatter_mode mode =
        tag == TAG_SCATTER ? modes[td_get_below(in, TD_COUNT_OF(modes))] : TD_SCATTER_SET;

    td_ref inputs[3] = {0};
    int input_count = tag == TAG_MAP ? td_operand_count(fn) : forms[tag].inputs;
    for (int i = 0; i < input_count; i++)
        inputs[i] = get_input(work);
    require(work, true);

    td_node node = {forms[tag].kind, dtype, .inputs = inputs, .input_count = input_count, .fn = fn};
    if (bits)
        node.constant = td_element_read(dtype, bits);
    if (tag == TAG_GATHER)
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
        node_tag tag = (node_tag)td_get_below(work->in, TAG_COUNT);
        td_dtype dtype = td_get_dtype(work->in);
        int64_t elements = td_get_below(work->in, TD_MAX_ELEMENTS + 1);
        require(work, true);
        work->nodes[work->node_count] =
            tag <= TAG_VALUE ? get_leaf(work, tag, dtype, elements)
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
        return work->graph.job->error.code;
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
    td_v1_session *session = work->session;
    for (int deleting = 0; deleting <= 1; deleting++) {
        for (int64_t i = 0; i < work->write_counts[deleting]; i++)
            td_v1_remove(session, work->writes[deleting][i].name);
    }
    TD_TRY(td_frame_run(&work->frame, false));

    for (const replayed_write *write = work->writes[0];
         write < work->writes[0] + work->write_counts[0]; write++) {
        const td_node *node = write->node->value->node;
        if (node->kind == TD_NODE_CONSTANT)
            TD_TRY(td_frame_place(&work->frame, node));
        td_v1_elements elements = {td_slot_of(&work->frame, node)->buffer, write->node->blob};
        TD_TRY(td_v1_set(
            session, work->graph.job,
            &(td_v1_tensor){write->name, node->dtype, write->shape, elements, ++session->writes}));
    }
    return TD_OK;
}

/* The recipes give the same bits on any device, so the host runs them. */
td_status td_v1_replay(td_v1_session *session, td_job *job, td_decoder *in)
{
    td_arena outer = td_job_nest_arena(job);
    replay work = {.graph.job = job, .in = in, .session = session};
    td_frame_init(&work.frame, &work.graph, session->store->options.devices->all[0], INFINITY);
    td_status status = build(&work);
    if (status == TD_OK)
        status = run(&work);
    td_frame_finish(&work.frame, false);
    td_job_restore_arena(job, outer);
    return status;
}
