/* Decodes stored programs: as they are uploaded, and as the store keeps them. */
#include "proto/api/request.h"

#include "core/run/link.h"
#include "proto/api/steps.h"
#include "proto/formats/contents.h"
#include "proto/json/array.h"
#include "proto/onnx/onnx.h"

#include <string.h>

static td_status decode_dim(td_job *job, const td_json *value, int dim, td_tensor_type *type)
{
    type->shape.dims[dim] = TD_ANY_SIZE;
    if (value->kind == TD_JSON_STRING)
        type->size_names[dim] = value->string;
    if (value->kind == TD_JSON_STRING || value->kind == TD_JSON_NULL)
        return TD_OK;
    td_shape size = {0};
    if (value->kind == TD_JSON_NUMBER)
        TD_TRY(td_read_dims(job, value, "a dim", &size));
    if (value->kind != TD_JSON_NUMBER || size.dims[0] < 0)
        return td_fail(&job->error, TD_INVALID_SHAPE,
                       "a dim must be a size from 0 up, a name, or null for any size");
    type->shape.dims[dim] = size.dims[0];
    return TD_OK;
}

td_status td_decode_type(td_job *job, const td_json *value, const char *what, td_tensor_type *type)
{
    td_member fields[] = {{"dtype"}, {"shape"}};
    TD_TRY(td_json_bind(job, value, what, fields, TD_COUNT_OF(fields)));
    const td_json *dtype = fields[0].value;
    *type = (td_tensor_type){value->key, td_json_given(dtype), td_json_given(fields[1].value)};
    if (type->has_dtype)
        TD_TRY(dtype->kind == TD_JSON_STRING
                   ? td_wire_dtype(dtype->string, NULL, &type->dtype, &job->error)
                   : td_json_mismatch(job, dtype, "'dtype'", "a string"));
    if (!type->has_shape)
        return TD_OK;
    td_json dims;
    TD_TRY(td_json_list(job, fields[1].value, "'shape'", &dims));
    if (dims.count > TD_MAX_RANK)
        return td_fail(&job->error, TD_INVALID_SHAPE, "a shape has at most %d dims", TD_MAX_RANK);
    for (; type->shape.rank < (int)dims.count; type->shape.rank++)
        TD_TRY(decode_dim(job, &dims.items[type->shape.rank], type->shape.rank, type));
    return TD_OK;
}

td_status td_decode_parameters(td_job *job, const td_json *value, td_tensor_type **types,
                               size_t *count)
{
    td_json map;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_json_map(job, value, "'parameters'", &map));
    TD_TRY(td_allocate_types(job, map.count, types));
    for (size_t i = 0; i < map.count; i++) {
        if (td_decode_type(job, &map.items[i], "a parameter", &(*types)[i]) != TD_OK)
            return td_locate(&job->error, "parameter '%.255s'", map.items[i].key);
    }
    *count = map.count;
    return TD_OK;
}

td_status td_read_program_source(const char *name, const char *source, size_t size,
                                 td_definition *definition)
{
    if (td_is_onnx(source, size))
        return td_onnx_import(name, source, size, definition);
    if (definition->has_only_weights)
        return TD_OK;
    td_job *job = &definition->job;
    td_member members[] = {TD_PROGRAM_MEMBERS, {"parameters"}};
    td_json root;
    if (!(definition->json = td_job_copy_text(job, source, size)))
        return TD_OUT_OF_MEMORY;
    TD_TRY(td_json_parse(job, definition->json, size, &root));
    TD_TRY(td_json_bind(job, &root, "a program", members, TD_COUNT_OF(members)));
    TD_TRY(td_attribute_error(job, "parameters",
                              td_decode_parameters(job, members[TD_PROGRAM_MEMBER_COUNT].value,
                                                   &definition->parameters,
                                                   &definition->parameter_count)));
    return td_decode_members(&(td_step_decoder){job, {.holds_operands = true}}, members,
                             &definition->program);
}

/* Uploads. */

static td_status make_uploads(td_job *job, const td_input *weights, size_t count,
                              const td_literal *source, td_program_change *change)
{
    td_step *steps = td_job_alloc(job, count + 1, sizeof *steps);
    const char *key = td_program_key(job, change->info.name);
    if (!steps || !key)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        TD_TRY(td_make_upload(job, &weights[i].literal, weights[i].name, &steps[i]));
    change->uploads = (td_program){.steps = steps, .step_count = count + 1, .reply = TD_REPLY_STEP};
    return td_make_upload(job, source, key, &steps[count]);
}

td_status td_decode_definition_upload(td_body *body, const char *name, td_program_change *change)
{
    td_job *job = td_body_job(body);
    td_body_contents contents;
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "decoding a program needs a worker");
    TD_TRY(td_body_end(body, &contents));
    td_literal *source = td_job_alloc(job, 1, sizeof *source);
    if (!source)
        return TD_OUT_OF_MEMORY;
    if (contents.bytes) {
        TD_TRY(td_onnx_strip(job, contents.bytes, contents.byte_count, &source->tensor));
    } else {
        TD_TRY(td_tensor_new(job, TD_UINT8, &(td_shape){1, {(int64_t)contents.json_length}},
                             &source->tensor));
        memcpy(td_tensor_data(&source->tensor), contents.json, contents.json_length);
    }
    td_definition *definition = NULL;
    TD_TRY(td_decode_definition(job, td_read_program_source, name, &source->tensor, false,
                                &definition));
    TD_TRY(td_definition_give_to_job(job, definition));
    change->info = (td_program_info){name, .definition = definition};

    td_input *weights = NULL;
    if (contents.bytes)
        TD_TRY(
            td_onnx_read_weights(job, contents.bytes, contents.byte_count, definition, &weights));
    td_body_drop_text(body);
    return make_uploads(job, weights, weights ? definition->weight_count : 0, source, change);
}
