/*
 * Makes steps of a graph's nodes. A call of a function becomes the steps of its body. An If becomes
 * the steps of both its branches, under guards, and then one for each output that picks between
 * them.
 */
#include "proto/onnx/importer.h"

#include "core/run/link.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <string.h>

typedef struct name_list {
    const char **names; /* NULL where one is left out */
    size_t count;
} name_list;

typedef struct onnx_node {
    const td_onnx_scope *scope;
    const char *name; /* or else its first output's */
    const char *type; /* of operator */
    name_list inputs; /* as the steps name them */
    name_list outputs;
    td_table *attributes;
} onnx_node;

/* Names. */

void td_onnx_define(td_importer *self, const td_onnx_scope *scope, const char *name,
                    const char *tensor)
{
    td_onnx_add(self, scope->values, &(td_onnx_name){name, tensor}, sizeof(td_onnx_name), "value");
}

const char *td_onnx_resolve(td_importer *self, const td_onnx_scope *scope, const char *name)
{
    for (; scope; scope = scope->outer) {
        const td_onnx_name *found = td_table_find(scope->values, name);
        if (found)
            return found->tensor;
    }
    td_pb_refuse(&self->reader, TD_INVALID_FILE,
                 "'%.200s' is read before any node gives it, so the graph has a cycle, or is "
                 "incomplete or out of order",
                 name);
}

/* Every call hashes these, so they are short. */
static const char *new_temporary(td_importer *self)
{
    const char *name = NULL;
    do
        name = td_onnx_format(self, "%%%" PRId64, self->name_count++);
    while (td_table_find(self->taken, name));
    return td_onnx_keep_text(self, name);
}

/* Leaves off the empty names at the end. */
static name_list read_names(td_importer *self, td_pb_bytes message, uint64_t number)
{
    td_pb_reader *reader = &self->reader;
    size_t count = 0;
    for (td_pb_bytes rest = message, name; td_pb_find(reader, &rest, number, &name);)
        count++;
    if (count > TD_MAX_LINKED_STEPS)
        td_pb_refuse(reader, TD_LIMIT_EXCEEDED, "a node has more than %d inputs or outputs",
                     TD_MAX_LINKED_STEPS);
    name_list list = {td_pb_alloc(reader, reader->job, count, sizeof(char *))};
    td_pb_bytes name;
    for (size_t i = 0; td_pb_find(reader, &message, number, &name); i++) {
        list.names[i] = name.size > 0 ? td_pb_text(reader, reader->job, name) : NULL;
        list.count = list.names[i] ? i + 1 : list.count;
    }
    return list;
}

static td_targets define_outputs(td_importer *self, const onnx_node *node)
{
    const name_list *outputs = &node->outputs;
    const char **temporaries =
        td_pb_alloc(&self->reader, self->job, outputs->count, sizeof(char *));
    for (size_t i = 0; i < outputs->count; i++) {
        if (outputs->names[i])
            td_onnx_define(self, node->scope, outputs->names[i],
                           temporaries[i] = new_temporary(self));
    }
    return (td_targets){temporaries, (int)outputs->count};
}

static _Noreturn void refuse_node(td_importer *self, const onnx_node *node, const char *fault)
{
    td_pb_refuse(&self->reader, TD_INVALID_FILE, "node '%.200s' (%.100s) %s", node->name,
                 node->type, fault);
}

/* Steps. */

static td_step *add_step(td_importer *self, const td_onnx_scope *scope, const td_op *op,
                         const char *name)
{
    if (self->step_count == TD_MAX_LINKED_STEPS)
        td_pb_refuse(&self->reader, TD_LIMIT_EXCEEDED, "a model is limited to %d steps",
                     TD_MAX_LINKED_STEPS);
    if (self->step_count == self->step_room) {
        self->step_room = 2 * self->step_room + 16;
        td_step *steps =
            td_pb_alloc(&self->reader, self->reader.job, self->step_room, sizeof *steps);
        self->steps =
            self->steps ? memcpy(steps, self->steps, self->step_count * sizeof *steps) : steps;
    }
    td_step *step = &self->steps[self->step_count++];
    *step = (td_step){op,
                      .args = td_pb_alloc(&self->reader, self->job, (size_t)td_op_param_count(op),
                                          sizeof(td_arg *)),
                      .node = td_onnx_keep_text(self, name), scope->guard};
    return step;
}

/* Inputs go to the leading parameters, of which a list takes them all. */
static void bind_inputs(td_importer *self, const onnx_node *node, name_list inputs, td_step *step)
{
    td_arg *args = td_pb_alloc(&self->reader, self->job, inputs.count + 1, sizeof *args);
    const td_param *params = step->op->params;
    bool is_list = params->type == TD_PARAM_TENSORS;
    for (size_t i = 0; i < inputs.count; i++) {
        if (!is_list && (!params[i].name || params[i].type != TD_PARAM_TENSOR || params[i].by_name))
            refuse_node(self, node, "has too many inputs");
        args[i] = (td_arg){inputs.names[i] ? TD_ARG_TEXT : TD_ARG_NULL, inputs.names[i]};
        if (!is_list && inputs.names[i])
            step->args[i] = &args[i];
    }
    args[inputs.count] = (td_arg){TD_ARG_LIST, .items = args, .item_count = inputs.count};
    if (is_list && inputs.count > 0)
        step->args[0] = &args[inputs.count];
}

static td_targets targets_of(td_importer *self, const char *const *names, size_t count)
{
    const char **kept = td_pb_alloc(&self->reader, self->job, count, sizeof *kept);
    return (td_targets){memcpy(kept, names, count * sizeof *kept), (int)count};
}

void td_onnx_add_identity(td_importer *self, const td_onnx_scope *scope, td_arg tensor,
                          const char *name)
{
    td_step *step = add_step(self, scope, &td_onnx_identity, name);
    step->args[0] =
        memcpy(td_pb_alloc(&self->reader, self->job, 1, sizeof tensor), &tensor, sizeof tensor);
    step->as = targets_of(self, &name, 1);
}

static bool is_zero(const td_arg *arg)
{
    const td_tensor *tensor = arg->kind == TD_ARG_LITERAL ? &arg->literal->tensor : NULL;
    return tensor && tensor->shape.rank == 0 &&
           td_element_read(tensor->dtype, td_tensor_data(tensor)) == 0;
}

/* A trial skips a step with an input that it does not know, so the data is kept out of this. */
static void forbid_training(td_importer *self, const onnx_node *node, const td_step *step)
{
    int number = td_op_find_param(step->op, "training_mode");
    const td_arg *mode = number < 0 ? NULL : step->args[number];
    if (mode && strcmp(node->type, "Dropout") == 0) {
        const td_arg *ratio = step->args[td_op_find_param(step->op, "ratio")];
        const td_arg **args = add_step(self, node->scope, &td_onnx_dropout_mode, node->name)->args;
        args[0] = ratio;
        args[1] = mode;
    } else if (mode && (node->outputs.count > 1 || !is_zero(mode))) {
        td_onnx_note_unsupported(self, td_onnx_format(self, "%s in training mode", node->type));
    }
}

static void import_operator(td_importer *self, const onnx_node *node, const td_onnx_operator *row)
{
    if (row->compile && node->inputs.count == 0) /* an attribute would not last as its input */
        refuse_node(self, node, "has no input");
    td_step *step = add_step(self, node->scope, &row->op, node->name);
    bind_inputs(self, node, node->inputs, step);
    step->as = define_outputs(self, node);
    td_job *job = row->compile ? self->reader.job : self->job;
    if (!td_onnx_bind_attributes(self, job, node->attributes, step))
        return;
    for (int i = 0; row->op.params[i].name; i++) {
        if (!step->args[i] && !row->op.params[i].default_json)
            refuse_node(self, node, td_onnx_format(self, "lacks '%s'", row->op.params[i].name));
    }
    if (row->compile)
        row->compile(self, step);
    else
        forbid_training(self, node, step);
}

/* Graphs within graphs. */

static td_onnx_scope inner_scope(td_importer *self, const td_onnx_scope *scope)
{
    if (scope->depth == TD_MAX_ONNX_DEPTH)
        td_pb_refuse(&self->reader, TD_LIMIT_EXCEEDED,
                     "the model's subgraphs and functions nest more than %d deep, or in a cycle",
                     TD_MAX_ONNX_DEPTH);
    td_onnx_scope inner = *scope;
    inner.values = td_onnx_new_table(self);
    inner.outer = scope;
    inner.depth++;
    return inner;
}

static const char *value_name(td_importer *self, td_pb_bytes message)
{
    td_pb_field fields[VALUE_FIELDS];
    td_pb_index(&self->reader, message, fields, VALUE_FIELDS);
    return td_pb_text(&self->reader, self->reader.job, fields[VALUE_NAME].bytes);
}

/* Imports an attribute's graph, if it has one, and gives its outputs. Its initializers are
 * literals. */
static name_list import_subgraph(td_importer *self, const td_onnx_scope *scope,
                                 const td_onnx_message *attribute, const char *guard)
{
    td_pb_reader *reader = &self->reader;
    td_pb_field fields[ATTRIBUTE_FIELDS], parts[GRAPH_FIELDS];
    td_pb_index(reader, attribute->bytes, fields, ATTRIBUTE_FIELDS);
    td_pb_bytes graph = fields[ATTRIBUTE_GRAPH].bytes, item;
    td_pb_index(reader, graph, parts, GRAPH_FIELDS);
    if (graph.size == 0)
        return (name_list){0};
    td_onnx_scope inner = inner_scope(self, scope);
    inner.outer = attribute->scope;
    inner.attributes = attribute->scope->attributes;
    inner.guard = guard;

    for (td_pb_bytes rest = graph; td_pb_find(reader, &rest, GRAPH_INITIALIZER, &item);) {
        const char *name = NULL, *temporary = new_temporary(self);
        if (td_onnx_admit_tensor(self, item, &name))
            td_onnx_add_identity(
                self, &inner,
                *td_onnx_literal_arg(self, self->job, td_onnx_read_tensor(reader, self->job, item)),
                temporary);
        td_onnx_define(self, &inner, name, temporary);
    }
    for (td_pb_bytes rest = graph; td_pb_find(reader, &rest, GRAPH_INPUT, &item);) {
        if (!td_table_find(inner.values, value_name(self, item))) /* of a loop, which is refused */
            td_onnx_define(self, &inner, value_name(self, item), "");
    }
    td_onnx_import_nodes(self, &inner, graph, GRAPH_NODE);
    name_list outputs = {
        td_pb_alloc(reader, reader->job, parts[GRAPH_OUTPUT].repeats, sizeof(char *))};
    while (td_pb_find(reader, &graph, GRAPH_OUTPUT, &item))
        outputs.names[outputs.count++] = td_onnx_resolve(self, &inner, value_name(self, item));
    return outputs;
}

static void import_if(td_importer *self, const onnx_node *node)
{
    static const char *const attributes[] = {"then_branch", "else_branch"};
    const char *guards[] = {new_temporary(self), new_temporary(self)};
    td_step *test = add_step(self, node->scope, &td_onnx_condition, node->name);
    bind_inputs(self, node, node->inputs, test);
    test->as = targets_of(self, guards, 2);

    name_list outputs[2];
    for (int i = 0; i < 2; i++) {
        const td_onnx_message *branch = td_table_find(node->attributes, attributes[i]);
        outputs[i] =
            branch ? import_subgraph(self, node->scope, branch, guards[i]) : (name_list){0};
        if (outputs[i].count < node->outputs.count)
            refuse_node(self, node, "needs two branches that give each of its outputs");
    }
    td_targets targets = define_outputs(self, node);
    for (int i = 0; i < targets.count; i++) {
        td_step *choice = add_step(self, node->scope, &td_onnx_choice, node->name);
        const char *inputs[] = {guards[0], outputs[0].names[i], outputs[1].names[i]};
        bind_inputs(self, node, (name_list){inputs, 3}, choice);
        choice->as = (td_targets){&targets.names[i], 1};
    }
}

static void import_call(td_importer *self, const onnx_node *node, td_pb_bytes function)
{
    td_pb_reader *reader = &self->reader;
    td_onnx_scope inner = inner_scope(self, node->scope);
    inner.outer = NULL;
    inner.attributes = node->attributes;
    td_onnx_read_opsets(self, function, FUNCTION_OPSET, inner.opsets);
    for (td_pb_bytes rest = function, given; td_pb_find(reader, &rest, FUNCTION_DEFAULT, &given);) {
        td_onnx_message attribute = {value_name(self, given), given,
                                     &inner}; /* its name is field 1 too */
        if (!td_table_find(inner.attributes, attribute.name))
            td_onnx_add(self, inner.attributes, &attribute, sizeof attribute, "attribute");
    }

    name_list inputs = read_names(self, function, FUNCTION_INPUT);
    name_list outputs = read_names(self, function, FUNCTION_OUTPUT);
    if (node->inputs.count > inputs.count || node->outputs.count > outputs.count)
        refuse_node(self, node, "has more inputs or outputs than its function");
    for (size_t i = 0; i < inputs.count; i++) {
        if (inputs.names[i])
            td_onnx_define(self, &inner, inputs.names[i],
                           i < node->inputs.count ? node->inputs.names[i] : NULL);
    }
    td_onnx_import_nodes(self, &inner, function, FUNCTION_NODE);
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (node->outputs.names[i])
            td_onnx_define(self, node->scope, node->outputs.names[i],
                           td_onnx_resolve(self, &inner, outputs.names[i] ? outputs.names[i] : ""));
    }
}

/* The nodes of its subgraphs may be unsupported too. */
static void skip_node(td_importer *self, const onnx_node *node, td_pb_bytes message,
                      const char *text)
{
    td_onnx_note_unsupported(self, text);
    for (td_onnx_message attribute = {.scope = node->scope};
         td_pb_find(&self->reader, &message, NODE_ATTRIBUTE, &attribute.bytes);)
        import_subgraph(self, node->scope, &attribute, NULL);
    define_outputs(self, node);
}

/* Nodes. */

static onnx_node read_node(td_importer *self, const td_onnx_scope *scope, td_pb_bytes message,
                           const td_pb_field *fields)
{
    td_pb_reader *reader = &self->reader;
    onnx_node node = {scope,
                      td_pb_text(reader, reader->job, fields[NODE_NAME].bytes),
                      td_pb_text(reader, reader->job, fields[NODE_OPERATOR].bytes),
                      read_names(self, message, NODE_INPUT),
                      read_names(self, message, NODE_OUTPUT),
                      td_onnx_attributes(self, scope, message)};
    if (node.outputs.count == 0)
        refuse_node(self, &node, "has no outputs");
    node.name = *node.name || !node.outputs.names[0] ? node.name : node.outputs.names[0];
    for (size_t i = 0; i < node.inputs.count; i++)
        node.inputs.names[i] =
            node.inputs.names[i] ? td_onnx_resolve(self, scope, node.inputs.names[i]) : NULL;
    while (node.inputs.count > 0 && !node.inputs.names[node.inputs.count - 1])
        node.inputs.count--;
    return node;
}

static void import_node(td_importer *self, const td_onnx_scope *scope, td_pb_bytes message)
{
    td_pb_field fields[NODE_FIELDS];
    td_pb_index(&self->reader, message, fields, NODE_FIELDS);
    onnx_node node = read_node(self, scope, message, fields);
    const char *domain_name =
        td_pb_text(&self->reader, self->reader.job, fields[NODE_DOMAIN].bytes);
    td_onnx_domain domain = td_onnx_domain_of(domain_name);
    const td_onnx_message *function = td_table_find(
        self->functions, td_onnx_function_key(self, &fields[NODE_DOMAIN], &fields[NODE_OPERATOR],
                                              &fields[NODE_OVERLOAD]));
    int64_t opset = domain < TD_ONNX_DOMAINS ? scope->opsets[domain] : 0;
    const td_onnx_operator *row = td_onnx_find_operator(domain, node.type, opset);

    if (function)
        import_call(self, &node, function->bytes);
    else if (domain == TD_ONNX_DOMAINS)
        skip_node(self, &node, message, td_onnx_format(self, "%s.%s", domain_name, node.type));
    else if (opset == 0)
        refuse_node(self, &node,
                    "is of a domain that the model does not import; it may be truncated");
    else if (opset < 0 || opset > td_onnx_latest_opset(domain))
        skip_node(self, &node, message,
                  td_onnx_format(self, "opset %" PRId64 " (the latest is %d)", opset,
                                 td_onnx_latest_opset(domain)));
    else if (domain == TD_ONNX_MAIN && strcmp(node.type, "If") == 0)
        import_if(self, &node);
    else if (row)
        import_operator(self, &node, row);
    else if (td_onnx_find_operator(domain, node.type, INT64_MAX))
        skip_node(self, &node, message,
                  td_onnx_format(self, "%s of opset %" PRId64, node.type, opset));
    else
        skip_node(self, &node, message, node.type);
}

void td_onnx_import_nodes(td_importer *self, const td_onnx_scope *scope, td_pb_bytes message,
                          uint64_t number)
{
    for (td_pb_bytes node; td_pb_find(&self->reader, &message, number, &node);) {
        if (++self->node_count > TD_MAX_LINKED_STEPS)
            td_pb_refuse(&self->reader, TD_LIMIT_EXCEEDED,
                         "a model is limited to %d nodes, with a function's counted for each call",
                         TD_MAX_LINKED_STEPS);
        import_node(self, scope, node);
    }
}
