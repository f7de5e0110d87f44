/* Imports a model's own parts: its opsets, functions, weights, inputs and outputs. */
#include "proto/onnx/onnx.h"

#include "core/base/name.h"
#include "core/store/store.h"
#include "proto/onnx/importer.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Tables and texts. */

static void clear_table(void *table)
{
    td_table_clear(table, NULL);
}

td_table *td_onnx_new_table(td_importer *self)
{
    td_job *job = self->reader.job;
    td_table *table = td_pb_alloc(&self->reader, job, 1, sizeof *table);
    td_pb_try(&self->reader, job, td_job_defer(job, clear_table, table));
    return table;
}

void td_onnx_add(td_importer *self, td_table *table, const void *entry, size_t size,
                 const char *what)
{
    td_job *job = self->reader.job;
    const char *name = *(const char *const *)entry;
    if (td_table_find(table, name))
        td_pb_refuse(&self->reader, TD_INVALID_FILE, "the model has the %s '%.200s' twice", what,
                     name);
    void *copy = memcpy(td_pb_alloc(&self->reader, job, 1, size), entry, size);
    td_pb_try(&self->reader, job, td_table_add(table, copy, &job->error));
}

const char *td_onnx_format(td_importer *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = td_job_vformat(self->reader.job, format, arguments);
    va_end(arguments);
    td_pb_try(&self->reader, self->reader.job, text ? TD_OK : TD_OUT_OF_MEMORY);
    return text;
}

const char *td_onnx_keep_text(td_importer *self, const char *text)
{
    return td_pb_text(&self->reader, self->job, (td_pb_bytes){(const uint8_t *)text, strlen(text)});
}

/* What is not supported. */

void td_onnx_note_unsupported(td_importer *self, const char *text)
{
    if (td_table_find(self->unsupported, text))
        return;
    const char *kept = td_onnx_format(self, "%s", text);
    td_onnx_add(self, self->unsupported, &kept, sizeof kept, "");
}

typedef struct text_list {
    char text[sizeof((td_error *)NULL)->detail - 80];
    size_t length;
    size_t left_out;
} text_list;

static void list_text(void *entry, void *context)
{
    enum { LONGEST_ITEM = 100 };
    text_list *list = context;
    const char *text = *(const char **)entry;
    if (list->length + strnlen(text, LONGEST_ITEM) + sizeof ", " > sizeof list->text)
        list->left_out++;
    else
        list->length += (size_t)sprintf(list->text + list->length, "%s%.*s",
                                        list->length ? ", " : "", LONGEST_ITEM, text);
}

static void refuse_unsupported(td_importer *self)
{
    text_list list = {""};
    td_table_visit(self->unsupported, list_text, &list);
    if (list.length > 0)
        td_pb_refuse(&self->reader, TD_UNSUPPORTED_MODEL, "tensord does not support %s%s",
                     list.text,
                     list.left_out ? td_onnx_format(self, ", and %zu more", list.left_out) : "");
}

bool td_onnx_admit_tensor(td_importer *self, td_pb_bytes message, const char **name)
{
    td_pb_field fields[TENSOR_FIELDS];
    td_pb_index(&self->reader, message, fields, TENSOR_FIELDS);
    *name = td_pb_text(&self->reader, self->reader.job, fields[TENSOR_NAME].bytes);
    int64_t data_type = (int64_t)fields[TENSOR_TYPE].value;
    if (!td_onnx_dtype(data_type, &(td_dtype){0})) {
        td_onnx_note_unsupported(self, td_onnx_type_name(data_type).text);
        return false;
    }
    td_onnx_check_tensor(&self->reader, fields);
    return true;
}

/* Opsets and functions. */

td_onnx_domain td_onnx_domain_of(const char *name)
{
    if (*name == '\0' || strcmp(name, "ai.onnx") == 0)
        return TD_ONNX_MAIN;
    return strcmp(name, "ai.onnx.ml") == 0 ? TD_ONNX_ML : TD_ONNX_DOMAINS;
}

void td_onnx_read_opsets(td_importer *self, td_pb_bytes message, uint64_t number, int64_t *opsets)
{
    td_pb_reader *reader = &self->reader;
    for (td_pb_bytes opset; td_pb_find(reader, &message, number, &opset);) {
        td_pb_field fields[OPSET_FIELDS];
        td_pb_index(reader, opset, fields, OPSET_FIELDS);
        td_onnx_domain domain =
            td_onnx_domain_of(td_pb_text(reader, reader->job, fields[OPSET_DOMAIN].bytes));
        if (domain < TD_ONNX_DOMAINS)
            opsets[domain] = (int64_t)fields[OPSET_VERSION].value;
    }
}

const char *td_onnx_function_key(td_importer *self, const td_pb_field *domain,
                                 const td_pb_field *name, const td_pb_field *overload)
{
    td_pb_reader *reader = &self->reader;
    return td_onnx_format(self, "%s::%s:%s", td_pb_text(reader, reader->job, domain->bytes),
                          td_pb_text(reader, reader->job, name->bytes),
                          td_pb_text(reader, reader->job, overload->bytes));
}

static void list_functions(td_importer *self, td_pb_bytes model)
{
    for (td_onnx_message function = {0};
         td_pb_find(&self->reader, &model, MODEL_FUNCTION, &function.bytes);) {
        td_pb_field fields[FUNCTION_FIELDS];
        td_pb_index(&self->reader, function.bytes, fields, FUNCTION_FIELDS);
        function.name = td_onnx_function_key(self, &fields[FUNCTION_DOMAIN], &fields[FUNCTION_NAME],
                                             &fields[FUNCTION_OVERLOAD]);
        td_onnx_add(self, self->functions, &function, sizeof function, "function");
    }
}

/* The graph. */

/* An initializer whose name no tensor can have is named by a hash of it. */
static const char *name_weight(td_importer *self, const char *program, const char *initializer)
{
    const char *name = td_onnx_format(self, "%s/%s", program, initializer);
    if (td_check_name("tensor", name, strlen(name), &(td_error){0}) != TD_OK)
        name = td_onnx_format(self, "%s/%016" PRIx64, program,
                              (uint64_t)XXH3_64bits(initializer, strlen(initializer)));
    return td_onnx_keep_text(self, name);
}

static void import_weights(td_importer *self, const td_onnx_scope *scope, const char *program,
                           td_pb_bytes graph, size_t count)
{
    if (count >= TD_MAX_SESSION_TENSORS)
        td_pb_refuse(&self->reader, TD_LIMIT_EXCEEDED, "a model has fewer than %d initializers",
                     TD_MAX_SESSION_TENSORS);
    const char **weights = td_pb_alloc(&self->reader, self->job, count, sizeof *weights);
    self->definition->weights = weights;
    self->definition->weight_count = count;
    for (td_pb_bytes tensor; td_pb_find(&self->reader, &graph, GRAPH_INITIALIZER, &tensor);
         weights++) {
        const char *name = NULL;
        td_onnx_admit_tensor(self, tensor, &name);
        *weights = name_weight(self, program, name);
        td_onnx_define(self, scope, name, *weights);
        td_onnx_add(self, self->taken, weights, sizeof *weights, "name");
    }
}

static int64_t read_type(td_importer *self, td_pb_bytes message, td_tensor_type *type)
{
    int64_t data_type = td_onnx_read_type(&self->reader, self->job, message, type);
    if (data_type != 0 && !type->has_dtype)
        td_onnx_note_unsupported(self, td_onnx_type_name(data_type).text);
    return data_type;
}

/* Older exporters list the initializers among the inputs too. */
static void import_inputs(td_importer *self, const td_onnx_scope *scope, td_pb_bytes graph)
{
    td_definition *definition = self->definition;
    td_tensor_type *types =
        td_pb_alloc(&self->reader, self->reader.job, TD_MAX_PARAMETERS + 1, sizeof *types);
    size_t count = 0;
    for (td_pb_bytes input;
         count <= TD_MAX_PARAMETERS && td_pb_find(&self->reader, &graph, GRAPH_INPUT, &input);) {
        td_tensor_type *type = &types[count];
        if (read_type(self, input, type) == 0)
            td_onnx_note_unsupported(self, "an input that is not a tensor");
        const td_onnx_name *earlier = td_table_find(scope->values, type->name);
        if (earlier && strcmp(earlier->tensor, type->name) != 0)
            continue;
        td_onnx_define(self, scope, type->name, type->name);
        td_onnx_add(self, self->taken, &type->name, sizeof type->name, "name");
        count++;
    }
    td_pb_try(&self->reader, self->job,
              td_allocate_types(self->job, count, &definition->parameters));
    memcpy(definition->parameters, types, count * sizeof *types);
    definition->parameter_count = count;
}

/* The only output that is not a tensor is a ZipMap's, which is returned as its input. */
static void declare_outputs(td_importer *self, const td_onnx_scope *scope, td_pb_bytes graph,
                            size_t count)
{
    td_definition *definition = self->definition;
    td_tensor_type *types = NULL;
    td_pb_try(&self->reader, self->job, td_allocate_types(self->job, count, &types));
    const char **names = td_pb_alloc(&self->reader, self->job, count, sizeof *names);
    td_table *seen = td_onnx_new_table(self);
    definition->results = types;
    definition->program.returns = names;
    definition->program.return_count = count;
    for (td_pb_bytes output; td_pb_find(&self->reader, &graph, GRAPH_OUTPUT, &output);
         types++, names++) {
        if (read_type(self, output, types) == 0 && td_onnx_is_sequence(&self->reader, output))
            *types = (td_tensor_type){
                types->name, true, true, TD_FLOAT32, {2, {TD_ANY_SIZE, TD_ANY_SIZE}}};
        *names = types->name;
        td_onnx_add(self, seen, names, sizeof *names, "output");
        if (!td_table_find(scope->values, *names) || !td_table_find(self->taken, *names))
            td_onnx_add(self, self->taken, names, sizeof *names, "name");
    }
}

static void complete_steps(td_importer *self, const td_onnx_scope *scope)
{
    td_program *program = &self->definition->program;
    for (size_t i = 0; i < program->return_count; i++) {
        const char *name = program->returns[i], *tensor = td_onnx_resolve(self, scope, name);
        td_onnx_add_identity(self, scope, (td_arg){TD_ARG_TEXT, tensor ? tensor : ""}, name);
    }
    td_onnx_inline_constants(self);
    td_step *steps = td_pb_alloc(&self->reader, self->job, self->step_count, sizeof *steps);
    program->steps = memcpy(steps, self->steps, self->step_count * sizeof *steps);
    program->step_count = self->step_count;
}

static void import_model(td_importer *self, const char *name, td_pb_bytes model)
{
    td_pb_field fields[MODEL_FIELDS], parts[GRAPH_FIELDS];
    td_pb_index(&self->reader, model, fields, MODEL_FIELDS);
    td_pb_bytes graph = fields[MODEL_GRAPH].bytes;
    td_pb_index(&self->reader, graph, parts, GRAPH_FIELDS);
    if (fields[MODEL_GRAPH].repeats != 1 || fields[MODEL_OPSET].repeats == 0 ||
        parts[GRAPH_OUTPUT].repeats == 0)
        td_pb_refuse(&self->reader, TD_INVALID_FILE,
                     "the file is truncated, or is not an ONNX model: it needs one graph, with "
                     "outputs, and an opset");
    self->functions = td_onnx_new_table(self);
    self->taken = td_onnx_new_table(self);
    self->unsupported = td_onnx_new_table(self);
    if (parts[GRAPH_SPARSE_INITIALIZER].repeats > 0)
        td_pb_refuse(&self->reader, TD_UNSUPPORTED_MODEL, "sparse initializers are not supported");

    td_onnx_scope scope = {td_onnx_new_table(self)};
    td_onnx_read_opsets(self, model, MODEL_OPSET, scope.opsets);
    list_functions(self, model);
    import_weights(self, &scope, name, graph, parts[GRAPH_INITIALIZER].repeats);
    if (self->definition->has_only_weights)
        return;
    import_inputs(self, &scope, graph);
    declare_outputs(self, &scope, graph, parts[GRAPH_OUTPUT].repeats);
    td_onnx_import_nodes(self, &scope, graph, GRAPH_NODE);
    refuse_unsupported(self);
    complete_steps(self, &scope);
}

static td_status attempt_import(td_importer *self, const char *name, td_pb_bytes model)
{
    if (setjmp(self->reader.escape) != 0)
        return self->reader.job->error.code;
    import_model(self, name, model);
    return TD_OK;
}

td_status td_onnx_import(const char *name, const char *source, size_t size,
                         td_definition *definition)
{
    td_job scratch;
    td_job_init_part(&scratch, &definition->job);
    td_importer self = {td_pb_reader_for(&scratch, size), definition, &definition->job};
    td_status status = attempt_import(&self, name, (td_pb_bytes){(const uint8_t *)source, size});
    size_t used = td_job_arena_bytes(&scratch) + td_job_arena_bytes(&definition->job);
    if (status == TD_OUT_OF_MEMORY && used > td_budget_ceiling(scratch.budget) / 2)
        status =
            td_fail(&scratch.error, TD_LIMIT_EXCEEDED,
                    "the model's nodes, with its functions expanded, are too many for the memory");
    definition->job.error = scratch.error;
    td_job_finish(&scratch);
    return status;
}
