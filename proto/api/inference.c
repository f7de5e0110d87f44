#include "proto/api/inference.h"

#include "proto/formats/contents.h"
#include "proto/formats/elements.h"
#include "proto/json/array.h"
#include "proto/json/literal.h"
#include "proto/json/stream.h"
#include "proto/limits.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The most that a nonblocking job decodes. */
enum { NONBLOCKING_JSON_BYTES = 16 << 10, NONBLOCKING_BYTES = 256 << 10 };

static const char *const datatypes[TD_DTYPE_COUNT] = {
    [TD_BOOL] = "BOOL",     [TD_UINT8] = "UINT8",  [TD_UINT16] = "UINT16", [TD_UINT32] = "UINT32",
    [TD_UINT64] = "UINT64", [TD_INT8] = "INT8",    [TD_INT16] = "INT16",   [TD_INT32] = "INT32",
    [TD_INT64] = "INT64",   [TD_FLOAT16] = "FP16", [TD_BFLOAT16] = "BF16", [TD_FLOAT32] = "FP32",
    [TD_FLOAT64] = "FP64",
};

/* Requests. */

typedef struct inference_body {
    td_job *job;
    const char *rest; /* the bytes after the JSON that no input has taken yet */
    size_t rest_size;
} inference_body;

/* Gives the parameter `name`, or NULL. Others are ignored, unless they would change the results. */
static td_status find_parameter(td_job *job, const td_json *value, const char *name,
                                const td_json **found)
{
    static const char *const refused[] = {"shared_memory_region", "classification", "sequence_id"};
    td_json map;
    *found = NULL;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_json_map(job, value, "'parameters'", &map));
    for (size_t i = 0; i < TD_COUNT_OF(refused); i++) {
        const td_json *given = td_json_member(&map, refused[i]);
        bool is_zero =
            given && given->kind == TD_JSON_NUMBER && strtod(given->span.start, NULL) == 0;
        if (td_json_given(given) && !is_zero)
            return td_fail(&job->error, TD_INVALID_PARAMETER, "the parameter '%s' is not supported",
                           refused[i]);
    }
    *found = td_json_member(&map, name);
    return TD_OK;
}

static td_status read_flag(td_job *job, const td_json *parameters, const char *name, bool *flag)
{
    const td_json *value = NULL;
    TD_TRY(find_parameter(job, parameters, name, &value));
    if (!td_json_given(value))
        return TD_OK;
    if (value->kind != TD_JSON_BOOL)
        return td_json_mismatch(job, value, name, "a boolean");
    *flag = *value->span.start == 't';
    return TD_OK;
}

static td_status read_text(td_job *job, const td_member *member, const char **text)
{
    if (!member->value || member->value->kind != TD_JSON_STRING)
        return td_fail(&job->error, TD_INVALID_PARAMETER, "'%s' must be a string", member->name);
    *text = member->value->string;
    return TD_OK;
}

static td_status read_datatype(td_job *job, const td_member *member, td_dtype *dtype)
{
    const char *name = "";
    TD_TRY(read_text(job, member, &name));
    for (*dtype = 0; *dtype < TD_DTYPE_COUNT; ++*dtype) {
        if (strcmp(datatypes[*dtype], name) == 0)
            return TD_OK;
    }
    return td_fail(&job->error, TD_INVALID_DTYPE, "the datatype '%.32s' is not supported", name);
}

static td_status take_bytes(inference_body *self, const td_json *stated_size, const td_wire *stated,
                            td_tensor *tensor)
{
    td_job *job = self->job;
    td_shape sizes = {0};
    TD_TRY(td_read_dims(job, stated_size, "binary_data_size", &sizes));
    TD_TRY(td_check_raw_size(&(td_tensor){stated->dtype, stated->shape}, "the binary data",
                             sizes.dims[0], &job->error));
    size_t size = (size_t)sizes.dims[0];
    if (size > self->rest_size)
        return td_fail(&job->error, TD_BAD_REQUEST, "the body ends before its binary data does");
    TD_TRY(td_tensor_new(job, stated->dtype, &stated->shape, tensor));
    memcpy(td_tensor_data(tensor), self->rest, size);
    td_normalise_elements(tensor->dtype, td_tensor_data(tensor), td_shape_count(&tensor->shape),
                          false);
    self->rest += size;
    self->rest_size -= size;
    return TD_OK;
}

static td_status decode_input(inference_body *self, const td_json *value, const char **name,
                              td_literal *literal)
{
    enum { NAME, SHAPE, DATATYPE, PARAMETERS, DATA };
    td_member fields[] = {{"name"}, {"shape"}, {"datatype"}, {"parameters"}, {"data"}};
    td_job *job = self->job;
    td_wire stated = {.states_dtype = true, .states_shape = true};
    const td_json *size = NULL;
    TD_TRY(td_json_bind(job, value, "an input", fields, TD_COUNT_OF(fields)));
    TD_TRY(read_text(job, &fields[NAME], name));
    TD_TRY(read_datatype(job, &fields[DATATYPE], &stated.dtype));
    TD_TRY(find_parameter(job, fields[PARAMETERS].value, "binary_data_size", &size));
    if (!td_json_given(fields[SHAPE].value) ||
        td_json_given(size) == td_json_given(fields[DATA].value))
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "an input needs a 'shape', and either 'data' or a binary_data_size");
    TD_TRY(td_read_dims(job, fields[SHAPE].value, "shape", &stated.shape));
    TD_TRY(td_shape_check(&stated.shape, &job->error));
    return td_json_given(size) ? take_bytes(self, size, &stated, &literal->tensor)
                               : td_read_literal(job, fields[DATA].value, "data", &stated, literal);
}

static td_status decode_inputs(inference_body *self, const td_json *value, td_call_site *site)
{
    td_job *job = self->job;
    td_json list = {.count = 0};
    if (td_json_given(value))
        TD_TRY(td_json_list(job, value, "'inputs'", &list));
    const char **names = td_job_alloc(job, list.count, sizeof *names);
    td_arg *args = td_job_alloc(job, list.count, sizeof *args);
    td_literal *literals = td_job_alloc(job, list.count, sizeof *literals);
    if (!names || !args || !literals)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < list.count; i++) {
        args[i] = (td_arg){TD_ARG_LITERAL, .literal = &literals[i]};
        if (decode_input(self, &list.items[i], &names[i], &literals[i]) != TD_OK)
            return td_locate(&job->error, "inputs[%zu]", i);
    }
    site->parameters = names;
    site->arguments = args;
    site->argument_count = list.count;
    if (self->rest_size == 0)
        return TD_OK;
    return td_fail(&job->error, TD_BAD_REQUEST, "%zu bytes follow the last input's binary data",
                   self->rest_size);
}

static td_status decode_outputs(td_job *job, const td_json *value, td_inference *inference,
                                td_call_site *site)
{
    td_json list = {.count = 0};
    if (td_json_given(value))
        TD_TRY(td_json_list(job, value, "'outputs'", &list));
    if (list.count == 0)
        return TD_OK;
    const char **names = td_job_alloc(job, list.count, sizeof *names);
    if (!names || !(inference->in_binary = td_job_alloc(job, list.count, sizeof(bool))))
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < list.count; i++) {
        td_member fields[] = {{"name"}, {"parameters"}};
        inference->in_binary[i] = inference->is_binary;
        TD_TRY(td_json_bind(job, &list.items[i], "an output", fields, TD_COUNT_OF(fields)));
        TD_TRY(read_text(job, &fields[0], &names[i]));
        for (size_t j = 0; j < i && i <= TD_MAX_PARAMETERS; j++) {
            if (strcmp(names[i], names[j]) == 0)
                return td_fail(&job->error, TD_INVALID_PARAMETER,
                               "the output '%.255s' is named twice", names[i]);
        }
        TD_TRY(read_flag(job, fields[1].value, "binary_data", &inference->in_binary[i]));
    }
    site->picks = (td_targets){names, (int)list.count};
    return TD_OK;
}

static td_status measure_json(td_job *job, const char *header, size_t size, size_t *length)
{
    char *end = NULL;
    *length = header ? strtoull(header, &end, 10) : size;
    if (header && (!isdigit((unsigned char)*header) || *end || *length > size))
        return td_fail(&job->error, TD_BAD_REQUEST,
                       "Inference-Header-Content-Length must count some of the body's %zu bytes",
                       size);
    if (*length > TD_MAX_JSON_BYTES)
        return td_fail(&job->error, TD_LIMIT_EXCEEDED,
                       "JSON is limited to %d bytes; send the data in binary", TD_MAX_JSON_BYTES);
    if (job->nonblocking && (*length > NONBLOCKING_JSON_BYTES || size > NONBLOCKING_BYTES))
        return td_fail(&job->error, TD_WOULD_BLOCK, "the body takes a while to decode");
    return TD_OK;
}

td_status td_decode_inference(td_body *body, const char *name, const char *json_length,
                              td_inference *inference, td_program *program)
{
    enum { ID, PARAMETERS, INPUTS, OUTPUTS };
    td_member fields[] = {{"id"},      {"parameters"}, {"inputs"},
                          {"outputs"}, {"model_name"}, {"model_version"}};
    td_job *job = td_body_job(body);
    td_body_contents contents;
    size_t length = 0;
    TD_TRY(td_body_end(body, &contents));
    TD_TRY(measure_json(job, json_length, contents.byte_count, &length));

    /* The parser needs a NUL after the text. */
    inference_body self = {job, contents.bytes + length, contents.byte_count - length};
    const char *json =
        self.rest_size > 0 ? td_job_copy_text(job, contents.bytes, length) : contents.bytes;
    td_call_site *site = NULL;
    td_json root;
    TD_TRY(json ? td_json_parse(job, json, length, &root) : TD_OUT_OF_MEMORY);
    TD_TRY(td_json_bind(job, &root, "an inference request", fields, TD_COUNT_OF(fields)));
    if (td_json_given(fields[ID].value))
        TD_TRY(read_text(job, &fields[ID], &inference->id));
    TD_TRY(read_flag(job, fields[PARAMETERS].value, "binary_data_output", &inference->is_binary));
    TD_TRY(td_build_call(job, name, &site, program));
    TD_TRY(decode_inputs(&self, fields[INPUTS].value, site));
    TD_TRY(decode_outputs(job, fields[OUTPUTS].value, inference, site));
    td_body_drop_text(body);
    return TD_OK;
}

/* Replies. */

static void open_tensor(td_writer *writer, const char *name, const char *datatype,
                        const td_shape *shape)
{
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), name);
    td_write_string(td_write_key(writer, "datatype"), datatype);
    td_write_ints(td_write_key(writer, "shape"), shape->dims, shape->rank);
}

static bool is_binary(const td_inference *inference, size_t output)
{
    return inference->in_binary ? inference->in_binary[output] : inference->is_binary;
}

/* The JSON's length goes in a header, so with binary data after it, it is all printed first. */
static td_status add_binary(td_job *job, const td_inference *inference, const td_outcome *outcome,
                            td_reply *reply)
{
    td_writer json = {.job = job};
    for (char piece[4096];;) {
        size_t size = td_reply_read(reply, piece, sizeof piece);
        td_write_bytes(&json, piece, size);
        TD_TRY(td_writer_status(&json));
        if (td_reply_is_waiting(reply))
            TD_TRY(td_window_fill(reply->window));
        else if (size < sizeof piece)
            break;
    }
    const td_tensor **tensors = td_job_alloc(job, outcome->result_count, sizeof(td_tensor *));
    size_t count = 0;
    for (size_t i = 0; tensors && i < outcome->result_count; i++) {
        if (is_binary(inference, i))
            tensors[count++] = &outcome->results[i].tensor;
    }
    TD_TRY(tensors
               ? td_reply_bytes(job, (td_segment){json.text, json.length}, tensors, count, reply)
               : TD_OUT_OF_MEMORY);
    reply->json_length = td_job_format(job, "%zu", json.length);
    return reply->json_length ? TD_OK : TD_OUT_OF_MEMORY;
}

td_status td_reply_inference(td_job *job, const char *name, const td_inference *inference,
                             const td_outcome *outcome, td_reply *reply)
{
    static const td_wire flat = {.flat = true};
    td_draft draft = {.writer.job = job, .wire = &flat};
    td_writer *writer = &draft.writer;
    bool has_binary = false;
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "model_name"), name);
    td_write_string(td_write_key(writer, "model_version"), TD_INFERENCE_VERSION);
    if (inference->id)
        td_write_string(td_write_key(writer, "id"), inference->id);
    td_write_open(td_write_key(writer, "outputs"), '[');
    for (size_t i = 0; i < outcome->result_count; i++) {
        const td_tensor *tensor = &outcome->results[i].tensor;
        open_tensor(writer, outcome->results[i].label, datatypes[tensor->dtype], &tensor->shape);
        if (is_binary(inference, i)) {
            has_binary = true;
            td_write_open(td_write_key(writer, "parameters"), '{');
            td_write_int(td_write_key(writer, "binary_data_size"), td_tensor_bytes(tensor));
            td_write_close(writer, '}');
        } else {
            td_draft_data(&draft, tensor);
        }
        td_write_close(writer, '}');
    }
    td_write_close(writer, ']');
    td_write_close(writer, '}');
    TD_TRY(td_draft_finish(&draft, reply));
    return has_binary ? add_binary(job, inference, outcome, reply) : TD_OK;
}

/* The protocol cannot say that a dtype or a rank is unknown, so those are "" and [-1]. */
static void write_types(td_writer *writer, const td_tensor_type *types, size_t count)
{
    td_write_open(writer, '[');
    for (size_t i = 0; i < count; i++) {
        open_tensor(writer, types[i].name, types[i].has_dtype ? datatypes[types[i].dtype] : "",
                    types[i].has_shape ? &types[i].shape : &(td_shape){1, {TD_ANY_SIZE}});
        td_write_close(writer, '}');
    }
    td_write_close(writer, ']');
}

td_status td_reply_model(td_job *job, const td_program_info *info, td_reply *reply)
{
    const td_definition *definition = info->definition;
    td_writer writer = {.job = job};
    td_write_open(&writer, '{');
    td_write_string(td_write_key(&writer, "name"), info->name);
    td_write_json(td_write_key(&writer, "versions"), "[\"" TD_INFERENCE_VERSION "\"]");
    td_write_string(td_write_key(&writer, "platform"),
                    definition->json ? "tensord_json" : "tensord_onnx");
    write_types(td_write_key(&writer, "inputs"), definition->parameters,
                definition->parameter_count);
    write_types(td_write_key(&writer, "outputs"), info->results, definition->program.return_count);
    td_write_close(&writer, '}');
    return td_reply_json(&writer, reply);
}
