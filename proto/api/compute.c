/* Decodes the bodies of ops, programs, calls and session settings. */
#include "proto/api/request.h"

#include "proto/api/steps.h"
#include "proto/formats/contents.h"
#include "proto/json/array.h"

#include <math.h>
#include <string.h>

typedef struct json_body {
    td_step_decoder decoder;
    td_body_contents contents;
    td_json root;
} json_body;

static td_status open_body(td_body *body, bool needs_json, json_body *self)
{
    td_job *job = td_body_job(body);
    *self =
        (json_body){{job, {.null_is_nan = td_body_wire(body)->null_is_nan, .holds_operands = true}},
                    .root = {.kind = TD_JSON_OBJECT, .items = NULL, .count = 0}};
    TD_TRY(td_body_end(body, &self->contents));
    const td_body_contents *contents = &self->contents;
    if (!contents->json && needs_json)
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, "request",
                             "a safetensors body needs the request's JSON in __metadata__.request");
    if (contents->json_length == 0)
        return TD_OK;
    return td_json_parse(job, contents->json, contents->json_length, &self->root);
}

static td_program program_on_file(const json_body *self, td_reply_kind reply)
{
    return (td_program){.inputs = self->contents.tensors,
                        .input_count = self->contents.tensor_count,
                        .reply = reply};
}

td_status td_decode_op(td_body *body, const char *op_name, td_program *program)
{
    td_job *job = td_body_job(body);
    td_step *step = td_job_alloc(job, 1, sizeof *step);
    if (!step)
        return TD_OUT_OF_MEMORY;
    if (strcmp(op_name, "call") == 0)
        return td_fail(&job->error, TD_OP_NOT_FOUND,
                       "call is only a step; POST to the program's own URL");
    TD_TRY(td_op_find(op_name, &step->op, &step->in_place, &job->error));

    json_body self;
    TD_TRY(open_body(body, true, &self));
    if (self.root.kind != TD_JSON_OBJECT && self.root.kind != TD_JSON_ARRAY)
        return td_json_mismatch(job, &self.root, "the body", "an object of named parameters");
    *program = program_on_file(&self, TD_REPLY_STEP);
    program->steps = step;
    program->step_count = 1;

    td_member condition = {"if"};
    TD_TRY(td_decode_arguments(&self.decoder, &self.root, &condition, 1, step));
    TD_TRY(td_attribute_error(job, "if", td_decode_conditions(job, condition.value, program)));
    program->references = self.decoder.references;
    td_body_drop_text(body);
    return TD_OK;
}

td_status td_decode_program(td_body *body, td_program *program)
{
    td_member members[] = {TD_PROGRAM_MEMBERS};
    json_body self;
    TD_TRY(open_body(body, true, &self));
    TD_TRY(td_json_bind(self.decoder.job, &self.root, "a program", members, TD_COUNT_OF(members)));
    *program = program_on_file(&self, TD_REPLY_RETURNS);
    TD_TRY(td_decode_members(&self.decoder, members, program));
    program->is_profiled = td_body_wire(body)->profiles;
    td_body_drop_text(body);
    return TD_OK;
}

static bool is_fixed(const td_tensor_type *type)
{
    bool is_known = type->has_dtype && type->has_shape;
    for (int d = 0; d < type->shape.rank; d++)
        is_known &= type->shape.dims[d] != TD_ANY_SIZE;
    return is_known;
}

/* Each becomes an input with no elements. */
static td_status add_parameters(td_job *job, const td_json *value, td_program *program)
{
    td_tensor_type *types = NULL;
    size_t count = 0;
    TD_TRY(td_decode_parameters(job, value, &types, &count));
    td_input *inputs = td_job_alloc(job, program->input_count + count, sizeof *inputs);
    if (!inputs)
        return TD_OUT_OF_MEMORY;
    for (size_t i = 0; i < program->input_count; i++)
        inputs[i] = program->inputs[i];
    program->inputs = inputs;
    program->has_parameters = td_json_given(value);
    for (const td_tensor_type *type = types; count > 0; type++, count--) {
        if (!is_fixed(type))
            return td_fail(&job->error, TD_INVALID_PARAMETER,
                           "parameter '%.255s' needs a dtype, and a size for each dim", type->name);
        TD_TRY(td_shape_check(&type->shape, &job->error));
        inputs[program->input_count++] = (td_input){type->name, {{type->dtype, type->shape}}};
    }
    return TD_OK;
}

td_status td_decode_description(td_body *body, td_program *program)
{
    td_job *job = td_body_job(body);
    td_member members[] = {TD_PROGRAM_MEMBERS, {"parameters"}};
    json_body self;
    TD_TRY(open_body(body, true, &self));
    TD_TRY(td_json_bind(job, &self.root, "a program", members, TD_COUNT_OF(members)));
    *program = program_on_file(&self, TD_REPLY_RETURNS);
    program->purpose = TD_TO_DESCRIBE;
    TD_TRY(td_attribute_error(
        job, "parameters", add_parameters(job, members[TD_PROGRAM_MEMBER_COUNT].value, program)));
    TD_TRY(td_decode_members(&self.decoder, members, program));
    td_body_drop_text(body);
    return TD_OK;
}

td_status td_build_call(td_job *job, const char *name, td_call_site **site, td_program *program)
{
    td_step *step = td_job_alloc(job, 1, sizeof *step);
    if (!step || !(step->call = *site = td_job_alloc(job, 1, sizeof **site)))
        return TD_OUT_OF_MEMORY;
    (*site)->program = name;
    *program = (td_program){.steps = step, .step_count = 1, .call_count = 1, .is_one_call = true};
    return TD_OK;
}

td_status td_decode_call(td_body *body, const char *name, td_program *program)
{
    enum { INPUTS, RETURN, IF };
    td_member members[] = {{"inputs"}, {"return"}, {"if"}};
    td_job *job = td_body_job(body);
    td_call_site *site = NULL;
    json_body self;
    TD_TRY(open_body(body, false, &self));
    if (self.root.kind == TD_JSON_OBJECT && self.root.count > 0 &&
        !td_json_member(&self.root, "inputs") && !td_json_member(&self.root, "return") &&
        !td_json_member(&self.root, "if"))
        return td_fail_param(&job->error, TD_INVALID_PARAMETER, self.root.items->key,
                             "a call takes its arguments under 'inputs'");
    TD_TRY(td_json_bind(job, &self.root, "a call", members, TD_COUNT_OF(members)));
    TD_TRY(td_build_call(job, name, &site, program));
    TD_TRY(td_attribute_error(job, "inputs",
                              td_decode_call_inputs(&self.decoder, self.contents.tensors,
                                                    self.contents.tensor_count,
                                                    members[INPUTS].value, site)));
    TD_TRY(
        td_attribute_error(job, "return", td_decode_returns(job, members[RETURN].value, program)));
    TD_TRY(td_attribute_error(job, "if", td_decode_conditions(job, members[IF].value, program)));
    site->picks = (td_targets){program->returns, (int)program->return_count};
    program->references = self.decoder.references;
    program->is_profiled = td_body_wire(body)->profiles;
    td_body_drop_text(body);
    return TD_OK;
}

static td_status decode_ttl(td_job *job, const td_json *value, double *seconds)
{
    if (value->kind != TD_JSON_NUMBER)
        return td_json_mismatch(job, value, "'ttl_seconds'", "a number or null");
    td_literal literal;
    td_array_options options = {.what = "ttl_seconds", .typed = true, .dtype = TD_FLOAT64};
    TD_TRY(td_read_array(job, value, &options, &literal));
    *seconds = *(const double *)td_tensor_data(&literal.tensor);
    if (*seconds > 0 && isfinite(*seconds))
        return TD_OK;
    return td_fail(&job->error, TD_INVALID_PARAMETER,
                   "'ttl_seconds' must be finite and above 0, or null for never, but is %g",
                   *seconds);
}

td_status td_decode_settings(td_body *body, td_session_request *settings)
{
    td_member fields[] = {{"durable"}, {"ttl_seconds"}, {"device"}};
    json_body self;
    TD_TRY(open_body(body, true, &self));
    td_job *job = td_body_job(body);
    TD_TRY(td_json_bind(job, &self.root, "a session's settings", fields, TD_COUNT_OF(fields)));
    const td_json *durable = fields[0].value;
    const td_json *ttl = fields[1].value;
    const td_json *device = fields[2].value;

    *settings =
        (td_session_request){.states_durable = td_json_given(durable), .states_ttl = ttl != NULL};
    if (td_json_given(durable)) {
        if (durable->kind != TD_JSON_BOOL)
            return td_attribute_error(job, "durable",
                                      td_json_mismatch(job, durable, "'durable'", "a boolean"));
        settings->durable = *durable->span.start == 't';
    }
    if (td_json_given(device)) {
        if (device->kind != TD_JSON_STRING)
            return td_attribute_error(job, "device",
                                      td_json_mismatch(job, device, "'device'", "a string"));
        settings->device = device->string;
    }
    if (td_json_given(ttl))
        return td_attribute_error(job, "ttl_seconds", decode_ttl(job, ttl, &settings->ttl_seconds));
    return TD_OK;
}
