/* The programs behind the tensor routes: uploads, downloads and deletion. */
#include "proto/api/request.h"

#include "core/base/name.h"
#include "proto/formats/contents.h"
#include "proto/json/literal.h"

#include <string.h>

/* Appends steps to a program, up to a number fixed in advance. */
typedef struct builder {
    td_job *job;
    td_program *program;
    td_step *steps;
    td_arg *args; /* MOST_ARGS for each step */
    td_literal *true_arg;
} builder;

enum { MOST_ARGS = 3 };

typedef struct named_arg {
    const char *name; /* NULL after the last */
    td_arg arg;
} named_arg;

static td_arg text_arg(const char *text)
{
    return (td_arg){.kind = TD_ARG_TEXT, .text = text};
}

static td_arg literal_arg(const td_literal *literal)
{
    return (td_arg){.kind = TD_ARG_LITERAL, .literal = literal};
}

/* A temporary's name that differs from `name`, so that it does not shadow that stored tensor. */
static const char *temporary_name(const char *name)
{
    return strcmp(name, "part") != 0 ? "part" : "piece";
}

static td_status begin(builder *self, td_job *job, size_t most_steps, td_program *program)
{
    *self = (builder){.job = job,
                      .program = program,
                      .steps = td_job_alloc(job, most_steps, sizeof(td_step)),
                      .args = td_job_alloc(job, most_steps, MOST_ARGS * sizeof(td_arg))};
    *program = (td_program){.steps = self->steps, .reply = TD_REPLY_STEP};
    return self->steps && self->args ? TD_OK : TD_OUT_OF_MEMORY;
}

static td_step *last_step(const builder *self)
{
    return &self->steps[self->program->step_count - 1];
}

static td_status set_target(const builder *self, td_targets *targets, const char *name)
{
    const char **names = td_job_alloc(self->job, 1, sizeof *names);
    if (!names)
        return TD_OUT_OF_MEMORY;
    *names = name;
    *targets = (td_targets){names, 1};
    return TD_OK;
}

static td_status add_step(builder *self, const char *op_name, const named_arg given[MOST_ARGS])
{
    td_arg *args = &self->args[self->program->step_count++ * MOST_ARGS];
    td_step *step = last_step(self);
    TD_TRY(td_op_find(op_name, &step->op, &step->in_place, &self->job->error));
    step->args = td_job_alloc(self->job, (size_t)td_op_param_count(step->op), sizeof(td_arg *));
    if (!step->args)
        return TD_OUT_OF_MEMORY;
    for (int i = 0; i < MOST_ARGS && given[i].name; i++) {
        args[i] = given[i].arg;
        step->args[td_op_find_param(step->op, given[i].name)] = &args[i];
    }
    return TD_OK;
}

static td_status add_exact_cast(builder *self, td_arg input, td_dtype dtype)
{
    if (!self->true_arg) {
        self->true_arg = td_job_alloc(self->job, 1, sizeof *self->true_arg);
        if (!self->true_arg)
            return TD_OUT_OF_MEMORY;
        TD_TRY(td_tensor_new(self->job, TD_BOOL, &(td_shape){0}, &self->true_arg->tensor));
        *(uint8_t *)td_tensor_data(&self->true_arg->tensor) = true;
        self->true_arg->untyped = true;
    }
    return add_step(self, "cast",
                    (named_arg[MOST_ARGS]){{"input", input},
                                           {"dtype", text_arg(td_dtype_name(dtype))},
                                           {"exact", literal_arg(self->true_arg)}});
}

static bool needs_cast(const td_wire *wire, const td_literal *literal)
{
    return wire->casts && wire->cast != literal->tensor.dtype;
}

static td_status add_store(builder *self, const td_wire *wire, const td_literal *literal,
                           const char *name)
{
    td_arg input = literal_arg(literal);
    TD_TRY(needs_cast(wire, literal) && !td_program_in_key(name)
               ? add_exact_cast(self, input, wire->cast)
               : add_step(self, "clone", (named_arg[MOST_ARGS]){{"input", input}}));
    return set_target(self, &last_step(self)->out, name);
}

/* Uploads. */

/* If the body is not JSON but the query has a dtype, the error suggests how to send raw bytes. */
static td_status parse_upload(td_job *job, const td_body_contents *contents, const td_wire *wire,
                              td_json *root)
{
    td_status status = td_json_parse(job, contents->json, contents->json_length, root);
    if (status != TD_INVALID_JSON || !wire->states_dtype)
        return status;
    td_error cause = job->error;
    return td_fail(&job->error, status, "%s; %s", cause.detail,
                   wire->states_shape
                       ? "text is read only as JSON or CSV, so if the body is raw bytes, "
                         "send Content-Type: application/octet-stream"
                       : "if the body is raw bytes, it needs ?shape= too");
}

static td_status read_upload(td_body *body, bool is_operand, td_literal *literal)
{
    td_job *job = td_body_job(body);
    td_body_contents contents;
    TD_TRY(td_body_end(body, &contents));
    if (contents.tensor_count == 1) {
        *literal = contents.tensors->literal;
        return TD_OK;
    }
    if (contents.json_length == 0)
        return td_fail(&job->error, TD_BAD_REQUEST, "the body is empty, but must hold a tensor");

    td_json root;
    td_wire wire = *td_body_wire(body);
    TD_TRY(parse_upload(job, &contents, &wire, &root));
    wire.holds_operands = is_operand;
    TD_TRY(td_read_literal(job, &root, "data", &wire, literal));
    td_body_drop_text(body);
    return TD_OK;
}

td_status td_decode_put(td_body *body, const char *name, td_program *program)
{
    builder self;
    td_literal *literal = td_job_alloc(td_body_job(body), 1, sizeof *literal);
    if (!literal)
        return TD_OUT_OF_MEMORY;
    TD_TRY(read_upload(body, false, literal));
    literal->untyped = false;
    TD_TRY(begin(&self, td_body_job(body), 1, program));
    return add_store(&self, td_body_wire(body), literal, name);
}

td_status td_decode_patch(td_body *body, const char *name, const char *slice, td_program *program)
{
    builder self;
    td_literal *literal = td_job_alloc(td_body_job(body), 1, sizeof *literal);
    if (!literal)
        return TD_OUT_OF_MEMORY;
    TD_TRY(read_upload(body, true, literal));
    TD_TRY(begin(&self, td_body_job(body), 2, program));

    const td_wire *wire = td_body_wire(body);
    td_arg values = literal_arg(literal);
    if (needs_cast(wire, literal)) {
        TD_TRY(add_exact_cast(&self, values, wire->cast));
        values = text_arg(temporary_name(name));
        TD_TRY(set_target(&self, &last_step(&self)->as, values.text));
    }
    return add_step(&self, "slice_put_",
                    (named_arg[MOST_ARGS]){{"input", text_arg(name)},
                                           {"slice", text_arg(slice ? slice : "...")},
                                           {"values", values}});
}

static td_status check_program(td_job *job, const char *name, const td_tensor *source)
{
    td_definition *definition = NULL;
    TD_TRY(td_check_program_name(name, &job->error));
    td_status status =
        td_decode_definition(job, td_read_program_source, name, source, false, &definition);
    td_definition_release(definition);
    if (!td_is_callers_fault(status))
        return status;
    job->error.step = TD_NO_STEP;
    return td_locate(&job->error, "program '%s'", name);
}

td_status td_decode_import(td_body *body, td_program *program)
{
    builder self;
    td_body_contents contents;
    TD_TRY(td_body_end(body, &contents));
    TD_TRY(begin(&self, td_body_job(body), contents.tensor_count, program));
    program->names_programs = true;
    for (size_t i = 0; i < contents.tensor_count; i++) {
        const td_input *input = &contents.tensors[i];
        if (td_program_in_key(input->name))
            TD_TRY(check_program(self.job, td_program_in_key(input->name), &input->literal.tensor));
        TD_TRY(add_store(&self, td_body_wire(body), &input->literal, input->name));
    }
    if (contents.tensor_count == 0)
        program->reply = TD_REPLY_RETURNS;
    return TD_OK;
}

/* The routes with no body. */

td_status td_build_get(td_job *job, const td_wire *wire, const char *name, const char *slice,
                       td_program *program)
{
    builder self;
    TD_TRY(begin(&self, job, 2, program));
    program->subject = name;

    td_arg input = text_arg(name);
    if (slice)
        TD_TRY(add_step(&self, "slice",
                        (named_arg[MOST_ARGS]){{"input", input}, {"slice", text_arg(slice)}}));
    if (!wire->casts)
        return slice ? TD_OK : add_step(&self, "clone", (named_arg[MOST_ARGS]){{"input", input}});
    if (slice) {
        input = text_arg(temporary_name(name));
        TD_TRY(set_target(&self, &last_step(&self)->as, input.text));
    }
    return add_exact_cast(&self, input, wire->cast);
}

td_status td_build_delete(td_job *job, const char *name, td_program *program)
{
    builder self;
    TD_TRY(begin(&self, job, 1, program));
    return add_step(&self, "delete", (named_arg[MOST_ARGS]){{"input", text_arg(name)}});
}

td_status td_build_conversion(td_job *job, const td_outcome *outcome, td_dtype dtype,
                              td_program *program)
{
    builder self;
    size_t count = outcome->result_count;
    TD_TRY(begin(&self, job, count, program));
    td_literal *literals = td_job_alloc(job, count, sizeof *literals);
    const char **labels = td_job_alloc(job, count, sizeof *labels);
    if (!literals || !labels)
        return TD_OUT_OF_MEMORY;

    for (size_t i = 0; i < count; i++) {
        literals[i].tensor = outcome->results[i].tensor;
        labels[i] = outcome->results[i].label;
        TD_TRY(add_exact_cast(&self, literal_arg(&literals[i]),
                              td_program_in_key(labels[i]) ? TD_UINT8 : dtype));
        TD_TRY(set_target(&self, &last_step(&self)->as, labels[i]));
    }
    program->reply = TD_REPLY_RETURNS;
    program->names_programs = true;
    program->returns = labels;
    program->return_count = count;
    return TD_OK;
}
