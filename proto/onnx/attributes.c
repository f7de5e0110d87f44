/* Turns a node's attributes into its step's arguments. One that the operator lacks is refused. */
#include "proto/onnx/importer.h"

#include "core/run/defaults.h"

#include <string.h>

/* An attribute's type is one less than the number of the field that holds its value. */
static int field_of(const td_pb_field *fields)
{
    uint64_t type = fields[ATTRIBUTE_TYPE].value;
    return type >= 1 && type < ATTRIBUTE_STRINGS ? (int)type + 1 : 0;
}

td_table *td_onnx_attributes(td_importer *self, const td_onnx_scope *scope, td_pb_bytes node)
{
    td_pb_reader *reader = &self->reader;
    td_table *table = td_onnx_new_table(self);
    for (td_pb_bytes bytes; td_pb_find(reader, &node, NODE_ATTRIBUTE, &bytes);) {
        td_pb_field fields[ATTRIBUTE_FIELDS];
        td_pb_index(reader, bytes, fields, ATTRIBUTE_FIELDS);
        td_onnx_message attribute = {.bytes = bytes, scope};
        const char *reference = td_pb_text(reader, reader->job, fields[ATTRIBUTE_REFERENCE].bytes);
        const td_onnx_message *given =
            *reference && scope->attributes ? td_table_find(scope->attributes, reference) : NULL;
        if (*reference && !given)
            continue;
        attribute = given ? *given : attribute;
        attribute.name = td_pb_text(reader, reader->job, fields[ATTRIBUTE_NAME].bytes);
        td_onnx_add(self, table, &attribute, sizeof attribute, "attribute");
    }
    return table;
}

td_arg *td_onnx_literal_arg(td_importer *self, td_job *job, td_tensor tensor)
{
    struct {
        td_arg arg;
        td_literal literal;
    } *made = td_pb_alloc(&self->reader, job, 1, sizeof *made);
    made->literal.tensor = tensor;
    made->arg = (td_arg){TD_ARG_LITERAL, .literal = &made->literal};
    return &made->arg;
}

/* Values. Each of these gives NULL, having noted why, for one that is not supported. */

typedef struct attribute_binding {
    td_importer *importer;
    td_job *job;
    td_step *step;
    bool is_supported;

    /* The attribute at hand. */
    const td_onnx_message *attribute;
    const td_param *param;
    td_pb_field fields[ATTRIBUTE_FIELDS];
} attribute_binding;

static const td_arg *unsupported(attribute_binding *self, const char *value)
{
    td_onnx_note_unsupported(
        self->importer, td_onnx_format(self->importer, "%s with %.40s%s%.40s", self->step->op->name,
                                       self->attribute->name, *value ? " " : "", value));
    return NULL;
}

static int choice_of(const td_param *param, td_pb_bytes text)
{
    for (int i = 0; param->choices[i]; i++) {
        if (strlen(param->choices[i]) == text.size &&
            memcmp(param->choices[i], text.start, text.size) == 0)
            return i;
    }
    return -1;
}

static const td_arg *read_string(attribute_binding *self)
{
    td_pb_reader *reader = &self->importer->reader;
    td_pb_bytes bytes = self->fields[ATTRIBUTE_STRING].bytes;
    td_arg *arg = td_pb_alloc(reader, self->job, 1, sizeof *arg);
    *arg = (td_arg){TD_ARG_TEXT, td_pb_text(reader, self->job, bytes)};
    bool is_taken = self->param->type == TD_PARAM_TEXT ||
                    (self->param->type == TD_PARAM_CHOICE && choice_of(self->param, bytes) >= 0);
    return is_taken ? arg : unsupported(self, arg->text);
}

/* As a vector of their positions among the parameter's choices. */
static const td_arg *read_strings(attribute_binding *self)
{
    td_pb_reader *reader = &self->importer->reader;
    if (self->param->type != TD_PARAM_TENSOR || !self->param->choices)
        return unsupported(self, "");
    td_shape shape = {1, {(int64_t)self->fields[ATTRIBUTE_STRINGS].repeats}};
    td_tensor vector = td_onnx_new_tensor(reader, self->job, TD_INT8, shape);
    int8_t *choice = td_tensor_data(&vector);
    for (td_pb_bytes rest = self->attribute->bytes, text;
         td_pb_find(reader, &rest, ATTRIBUTE_STRINGS, &text);) {
        if ((*choice++ = (int8_t)choice_of(self->param, text)) < 0)
            return unsupported(self, td_pb_text(reader, reader->job, text));
    }
    return td_onnx_literal_arg(self->importer, self->job, vector);
}

static const td_arg *read_scalar(attribute_binding *self, td_dtype dtype, uint64_t bits)
{
    td_tensor scalar = td_onnx_new_tensor(&self->importer->reader, self->job, dtype, (td_shape){0});
    memcpy(td_tensor_data(&scalar), &bits, (size_t)td_dtype_size(dtype));
    return td_onnx_literal_arg(self->importer, self->job, scalar);
}

/* 0 stands for no data type, which is what leaving the attribute out means. */
static const td_arg *read_dtype(attribute_binding *self, int64_t data_type)
{
    td_dtype dtype = TD_BOOL;
    td_arg *arg = td_pb_alloc(&self->importer->reader, self->job, 1, sizeof *arg);
    if (td_onnx_dtype(data_type, &dtype))
        *arg = (td_arg){TD_ARG_TEXT, td_dtype_name(dtype)};
    else if (data_type != 0)
        td_onnx_note_unsupported(self->importer, td_onnx_type_name(data_type).text);
    return arg;
}

static const td_arg *read_value(attribute_binding *self)
{
    td_importer *importer = self->importer;
    td_pb_reader *reader = &importer->reader;
    int field = field_of(self->fields);
    const td_pb_field *value = &self->fields[field];
    switch (field) {
    case ATTRIBUTE_FLOAT: return read_scalar(self, TD_FLOAT32, value->value);
    case ATTRIBUTE_INT:
        return self->param->type == TD_PARAM_DTYPE ? read_dtype(self, (int64_t)value->value)
                                                   : read_scalar(self, TD_INT64, value->value);
    case ATTRIBUTE_STRING: return read_string(self);
    case ATTRIBUTE_STRINGS: return read_strings(self);
    case ATTRIBUTE_TENSOR:
        if (!td_onnx_admit_tensor(importer, value->bytes, &(const char *){NULL}))
            return NULL;
        return td_onnx_literal_arg(importer, self->job,
                                   td_onnx_read_tensor(reader, self->job, value->bytes));
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_INTS:
        return td_onnx_literal_arg(
            importer, self->job,
            td_onnx_read_vector(reader, self->job, self->attribute->bytes, (uint64_t)field,
                                field == ATTRIBUTE_INTS ? TD_INT64 : TD_FLOAT32));
    default: return unsupported(self, "of that type");
    }
}

static void bind_attribute(void *attribute, void *context)
{
    attribute_binding *self = context;
    const td_op *op = self->step->op;
    self->attribute = attribute;
    int number = td_op_find_param(op, self->attribute->name);
    if (number < 0 || self->step->args[number]) {
        self->is_supported = unsupported(self, "");
        return;
    }
    self->param = &op->params[number];
    td_pb_index(&self->importer->reader, self->attribute->bytes, self->fields, ATTRIBUTE_FIELDS);
    self->is_supported &= (self->step->args[number] = read_value(self)) != NULL;
}

bool td_onnx_bind_attributes(td_importer *self, td_job *job, const td_table *attributes,
                             td_step *step)
{
    attribute_binding binding = {self, job, step, true};
    td_table_visit(attributes, bind_attribute, &binding);
    for (int i = 0; step->op->params[i].name; i++) {
        const char *json = step->op->params[i].default_json;
        bool is_given = step->args[i] && step->args[i]->kind != TD_ARG_NULL;
        if (is_given || !json || strcmp(json, "null") == 0)
            continue;
        td_default *parsed = td_pb_alloc(&self->reader, job, 1, sizeof *parsed);
        if (!td_parse_default(json, parsed))
            td_pb_refuse(&self->reader, TD_OUT_OF_MEMORY, "a default could not be read");
        step->args[i] = &parsed->arg;
    }
    return binding.is_supported;
}
