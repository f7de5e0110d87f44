/* The replies that describe stored programs, results that were not computed, and profiles of runs.
 */
#include "core/run/profile.h"
#include "proto/api/describe.h"
#include "proto/api/reply.h"

static void write_shape(td_writer *writer, const td_tensor_type *type)
{
    td_write_open(writer, '[');
    for (int d = 0; d < type->shape.rank; d++) {
        if (type->shape.dims[d] == TD_ANY_SIZE)
            td_write_string(writer, type->size_names[d]);
        else
            td_write_int(writer, type->shape.dims[d]);
    }
    td_write_close(writer, ']');
}

static void write_type(td_writer *writer, const td_tensor_type *type)
{
    td_write_open(td_write_key(writer, type->name), '{');
    td_write_string(td_write_key(writer, "dtype"),
                    type->has_dtype ? td_dtype_name(type->dtype) : NULL);
    if (type->has_shape)
        write_shape(td_write_key(writer, "shape"), type);
    else
        td_write_json(td_write_key(writer, "shape"), "null");
    td_write_close(writer, '}');
}

static void write_types(td_writer *writer, const td_tensor_type *types, size_t count)
{
    td_write_open(writer, '{');
    for (size_t i = 0; i < count; i++)
        write_type(writer, &types[i]);
    td_write_close(writer, '}');
}

td_status td_reply_types(td_job *job, const td_outcome *outcome, td_reply *reply)
{
    td_writer writer = {.job = job};
    td_write_open(&writer, '{');
    td_write_open(td_write_key(&writer, "results"), '{');
    for (size_t i = 0; i < outcome->result_count; i++) {
        const td_tensor *tensor = &outcome->results[i].tensor;
        bool is_known = tensor->shape.rank >= 0;
        write_type(&writer, &(td_tensor_type){outcome->results[i].label, is_known, is_known,
                                              tensor->dtype, tensor->shape});
    }
    td_write_close(&writer, '}');
    td_write_close(&writer, '}');
    return td_reply_json(&writer, reply);
}

void td_write_program(td_writer *writer, const td_program_info *info, bool with_source)
{
    static const td_definition unreadable;
    const td_definition *definition = info->definition ? info->definition : &unreadable;
    const td_program *program = &definition->program;
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), info->name);
    td_write_string(td_write_key(writer, "version"), info->version);
    td_write_string(td_write_key(writer, "format"), !info->definition  ? "unknown"
                                                    : definition->json ? "json"
                                                                       : "onnx");
    td_write_bool(td_write_key(writer, "writes"), info->writes);
    td_write_int(td_write_key(writer, "steps"), (int64_t)program->step_count);
    td_write_strings(td_write_key(writer, "weights"), definition->weights,
                     definition->weight_count);
    write_types(td_write_key(writer, "parameters"), definition->parameters,
                definition->parameter_count);
    write_types(td_write_key(writer, "results"), info->results, program->return_count);
    td_write_strings(td_write_key(writer, "return"), program->returns, program->return_count);
    if (info->problem)
        td_write_string(td_write_key(writer, "problem"), info->problem->detail);
    if (with_source && definition->json)
        td_write_string(td_write_key(writer, "source"), definition->json);
    td_write_close(writer, '}');
}

/* Profiles. */

static void write_seconds(td_writer *writer, const char *key, int64_t ns)
{
    td_write_number(td_write_key(writer, key), (double)ns / 1e9);
}

static void write_step(td_writer *writer, const td_profiled_step *step)
{
    td_write_open(writer, '{');
    td_write_int(td_write_key(writer, "step"), step->number);
    td_write_string(td_write_key(writer, "op"), step->op);
    if (step->program)
        td_write_string(td_write_key(writer, "program"), step->program);
    if (step->node)
        td_write_string(td_write_key(writer, "node"), step->node);
    td_write_close(writer, '}');
}

void td_write_profile(td_writer *writer, const td_outcome *outcome)
{
    td_write_open(writer, '{');
    write_seconds(writer, "seconds", outcome->profile->ns);
    td_write_open(td_write_key(writer, "parts"), '[');
    for (const td_profiled_part *part = outcome->profile->first; part; part = part->next) {
        td_write_open(writer, '{');
        td_write_string(td_write_key(writer, "kind"), part->kind);
        write_seconds(writer, "start", part->start_ns);
        write_seconds(writer, "seconds", part->ns);
        td_write_int(td_write_key(writer, "bytes"), part->bytes);
        td_write_int(td_write_key(writer, "held_bytes"), part->held_bytes);
        td_write_open(td_write_key(writer, "steps"), '[');
        for (size_t i = 0; i < part->step_count; i++)
            write_step(writer, &part->steps[i]);
        td_write_close(writer, ']');
        td_write_close(writer, '}');
    }
    td_write_close(writer, ']');
    td_write_close(writer, '}');
}
