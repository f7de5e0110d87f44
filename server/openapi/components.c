/* The parameters, bodies, responses and schemas that do not depend on the op table. */
#include "server/openapi/parts.h"

#include "proto/api/problem.h"
#include "proto/formats/wire.h"

#include <string.h>

void td_write_components(td_writer *writer, const td_component *components, size_t count)
{
    for (size_t i = 0; i < count; i++)
        td_write_json(td_write_key(writer, components[i].name), components[i].json);
}

/*
 * Schemas. A union of an array with anything else is left untyped, and described in words: the Go,
 * Java and TypeScript that generators write for such a union does not compile.
 */

/* clang-format off */
static const td_component schemas[] = {
    {"Boolean", TD_JSON({"type": "boolean"})},
    {"Integer", TD_JSON({"type": "integer", "format": "int64"})},
    {"Number", TD_JSON({"type": "number", "format": "double"})},
    {"Text", TD_JSON({"type": "string"})},
    {"Int64Style", TD_JSON({"type": "string", "enum": ["number", "string"]})},
    {"NullPolicy", TD_JSON({"type": "string", "enum": ["error", "nan"]})},
    {"Delimiter", TD_JSON({"type": "string", "enum": ["comma", "semicolon", "tab", "pipe", "space"]})},
    {"DecimalMark", TD_JSON({"type": "string", "enum": ["point", "comma"]})},
    {"BlankPolicy", TD_JSON({"type": "string", "enum": ["skip", "nan"]})},
    {"TotalPolicy", TD_JSON({"type": "string", "enum": ["skip", "keep"]})},
    {"Name", TD_JSON({"type": "string", "minLength": 1, "maxLength": 255,
        "description": "Up to 255 bytes of UTF-8, with no control characters."})},
    {"Shape", TD_JSON({"type": "array", "maxItems": 16,
        "items": {"type": "integer", "format": "int64", "minimum": 0}})},
    {"Integers", TD_JSON({"type": "array", "maxItems": 16,
        "items": {"$ref": "#/components/schemas/Integer"}})},
    {"Dims", TD_JSON({"description": "An integer, or an array of them."})},
    {"Padding", TD_JSON({"description": "An integer, an array of them, or the word valid or same."})},

    {"Elements", TD_JSON({"description":
        "A number or a boolean, or nested arrays of them. A string holds an integer, NaN, Infinity or -Infinity."})},
    {"Tensor", TD_JSON({"type": "object", "required": ["dtype", "shape", "data"],
        "additionalProperties": false,
        "properties": {"dtype": {"$ref": "#/components/schemas/Dtype"},
                       "shape": {"$ref": "#/components/schemas/Shape"},
                       "data": {"$ref": "#/components/schemas/Elements"}}})},
    {"TensorLiteral", TD_JSON({"type": "object", "additionalProperties": false,
        "description": "Has data, which may be flat beside a shape, or else base64 and a dtype.",
        "properties": {"dtype": {"$ref": "#/components/schemas/Dtype"},
                       "shape": {"$ref": "#/components/schemas/Shape"},
                       "data": {"$ref": "#/components/schemas/Elements"},
                       "base64": {"type": "string", "contentEncoding": "base64"}}})},
    {"TensorReference", TD_JSON({"type": "object", "required": ["session", "tensor"],
        "additionalProperties": false,
        "description": "A stored tensor in any session of the same tenant. It can only be read.",
        "properties": {"session": {"$ref": "#/components/schemas/Name"},
                       "tensor": {"$ref": "#/components/schemas/Name"}}})},
    {"Form", TD_JSON({"type": "object", "required": ["file"], "additionalProperties": false,
        "properties": {"file": {"type": "string", "format": "binary"}}})},
    {"Operand", TD_JSON({"description":
        "A stored tensor's name, a TensorReference, Elements, or a TensorLiteral."})},
    {"Operands", TD_JSON({"type": "array", "items": {"$ref": "#/components/schemas/Operand"}})},
    {"Indices", TD_JSON({"type": "array", "items": {},
        "description": "For each leading axis, an Operand of indices or a mask, or null for all of it."})},

    {"Descriptor", TD_JSON({"type": "object", "additionalProperties": false,
        "required": ["name", "dtype", "shape", "bytes", "version"],
        "properties": {"name": {"$ref": "#/components/schemas/Name"},
                       "dtype": {"$ref": "#/components/schemas/Dtype"},
                       "shape": {"$ref": "#/components/schemas/Shape"},
                       "bytes": {"$ref": "#/components/schemas/Integer"},
                       "version": {"type": "string"},
                       "columns": {"$ref": "#/components/schemas/Texts"},
                       "skipped_columns": {"$ref": "#/components/schemas/Texts"},
                       "skipped_lines": {"$ref": "#/components/schemas/Integer"}}})},
    {"Descriptors", TD_JSON({"type": "object", "required": ["tensors", "next"],
        "properties": {"tensors": {"type": "array", "items": {"$ref": "#/components/schemas/Descriptor"}},
                       "next": {"type": ["string", "null"]},
                       "programs": {"$ref": "#/components/schemas/Texts"},
                       "columns": {"$ref": "#/components/schemas/Texts"},
                       "skipped_columns": {"$ref": "#/components/schemas/Texts"},
                       "skipped_lines": {"$ref": "#/components/schemas/Integer"}}})},
    {"NoResult", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {"deleted": {"type": "array", "items": {"$ref": "#/components/schemas/Name"}}}})},
    {"SessionResult", TD_JSON({"anyOf": [{"$ref": "#/components/schemas/Tensor"},
                                         {"$ref": "#/components/schemas/Descriptor"},
                                         {"$ref": "#/components/schemas/NoResult"}]})},

    {"Targets", TD_JSON({"type": "array", "minItems": 1, "items": {"type": ["string", "null"]},
        "description": "A name for each result, where null drops one."})},
    {"Conditions", TD_JSON({"type": "object", "additionalProperties": {"type": ["string", "null"]},
        "description": "The version that each of these tensors must have, or null if it must be absent."})},
    {"Step", TD_JSON({"type": "object", "required": ["op"], "additionalProperties": true,
        "description": "Its other members are the op's parameters; or for the op call, program, session and inputs.",
        "properties": {"op": {"type": "string"}, "expect": {"$ref": "#/components/schemas/TensorType"},
                       "as": {"description": "A temporary's name, or an array with one for each result."},
                       "out": {"description": "A name to store the result under, or such an array."}}})},
    {"Program", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {
            "inputs": {"type": "object", "additionalProperties": {"$ref": "#/components/schemas/Operand"}},
            "steps": {"type": "array", "items": {"$ref": "#/components/schemas/Step"}},
            "return": {"type": "array", "items": {"$ref": "#/components/schemas/Name"}},
            "if": {"$ref": "#/components/schemas/Conditions"}}})},
    {"Outcome", TD_JSON({"type": "object", "required": ["results", "stored"],
        "properties": {
            "results": {"type": "object", "additionalProperties": {"$ref": "#/components/schemas/Tensor"}},
            "stored": {"type": "object", "additionalProperties": {"$ref": "#/components/schemas/Descriptor"}},
            "deleted": {"type": "array", "items": {"$ref": "#/components/schemas/Name"}},
            "profile": {"$ref": "#/components/schemas/Profile"}}})},

    {"Settings", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {
            "durable": {"type": "boolean", "description": "False keeps it in one replica's memory alone."},
            "ttl_seconds": {"type": ["number", "null"], "format": "double", "exclusiveMinimum": 0,
                            "description": "Deletes it after this long unused."},
            "device": {"type": "string", "examples": ["cpu", "cuda"]}}})},
    {"Session", TD_JSON({"type": "object",
        "required": ["name", "durable", "ttl_seconds", "device", "tensors", "bytes"],
        "properties": {"name": {"$ref": "#/components/schemas/Name"},
                       "durable": {"type": "boolean"},
                       "ttl_seconds": {"type": ["number", "null"], "format": "double"},
                       "device": {"type": "string"},
                       "tensors": {"$ref": "#/components/schemas/Integer"},
                       "bytes": {"$ref": "#/components/schemas/Integer"}}})},
    {"Sessions", TD_JSON({"type": "object", "required": ["sessions", "next"],
        "properties": {"sessions": {"type": "array", "items": {"$ref": "#/components/schemas/Session"}},
                       "next": {"type": ["string", "null"]}}})},

    {"Texts", TD_JSON({"type": "array", "items": {"type": "string"}})},
    {"Param", TD_JSON({"type": "object", "required": ["name", "aliases", "type", "required"],
        "properties": {"name": {"type": "string"}, "aliases": {"$ref": "#/components/schemas/Texts"},
                       "type": {"type": "string"}, "required": {"type": "boolean"}, "default": {},
                       "by_name": {"type": "boolean"},
                       "choices": {"$ref": "#/components/schemas/Texts"}}})},
    {"Op", TD_JSON({"type": "object",
        "required": ["name", "aliases", "family", "summary", "params", "dtypes", "results",
                     "results_need_dim", "in_place", "needs_session", "example"],
        "properties": {"name": {"type": "string"}, "aliases": {"$ref": "#/components/schemas/Texts"},
                       "family": {"type": "string"}, "summary": {"type": "string"},
                       "params": {"type": "array", "items": {"$ref": "#/components/schemas/Param"}},
                       "dtypes": {"type": "array", "items": {"$ref": "#/components/schemas/Dtype"}},
                       "results": {"$ref": "#/components/schemas/Texts"},
                       "results_need_dim": {"type": "boolean"}, "in_place": {"type": "boolean"},
                       "needs_session": {"type": "boolean"}, "example": {"type": "object"}}})},
    {"Ops", TD_JSON({"type": "object", "required": ["ops"],
        "properties": {"ops": {"type": "array", "items": {"$ref": "#/components/schemas/Op"}}}})},

    {"Device", TD_JSON({"type": "object", "required": ["name", "description"],
        "properties": {"name": {"type": "string"}, "description": {"type": "string"}}})},
    {"Gpu", TD_JSON({"type": "object",
        "required": ["name", "why_not_offered", "why_no_cublas", "why_no_nvrtc", "self_tests"],
        "properties": {"name": {"type": "string"}, "why_not_offered": {"type": ["string", "null"]},
                       "why_no_cublas": {"type": ["string", "null"]},
                       "why_no_nvrtc": {"type": ["string", "null"]},
                       "self_tests": {"type": "object", "additionalProperties": {"type": "string"},
                                      "description": "Each is passed, failed or not run."}}})},
    {"Figures", TD_JSON({"type": "object",
        "additionalProperties": {"type": ["number", "null"], "format": "double"}})},
    {"Info", TD_JSON({"type": "object",
        "required": ["version", "store", "threads", "cpu_level", "cpu_levels", "devices",
                     "why_no_gpu", "gpus", "tenant", "access", "memory", "requests", "limits"],
        "properties": {"version": {"type": "string"}, "store": {"type": "string"},
                       "threads": {"type": "integer"}, "cpu_level": {"type": "string"},
                       "cpu_levels": {"$ref": "#/components/schemas/Texts"},
                       "devices": {"type": "array", "items": {"$ref": "#/components/schemas/Device"}},
                       "gpus": {"type": "array", "items": {"$ref": "#/components/schemas/Gpu"}},
                       "why_no_gpu": {"type": ["string", "null"]}, "tenant": {"type": "string"},
                       "access": {"type": "string", "enum": ["read", "write"]},
                       "memory": {"$ref": "#/components/schemas/Figures"},
                       "requests": {"$ref": "#/components/schemas/Figures"},
                       "limits": {"$ref": "#/components/schemas/Figures"}}})},
    {"Health", TD_JSON({"type": "object", "required": ["status"],
        "properties": {"status": {"type": "string"}}})},
    {"Problem", TD_JSON({"type": "object", "required": ["status", "title", "code", "detail"],
        "properties": {"status": {"type": "integer"}, "title": {"type": "string"},
                       "code": {"$ref": "#/components/schemas/ProblemCode"},
                       "step": {"type": "integer", "description": "Counted from 0."},
                       "param": {"type": "string"}, "detail": {"type": "string"},
                       "error": {"type": "string", "description": "The detail, for inference clients."}}})},
};
/* clang-format on */

static void open_enum(td_writer *writer, const char *name)
{
    td_open_members(writer, name, NULL);
    td_write_string(td_write_key(writer, "type"), "string");
    td_write_open(td_write_key(writer, "enum"), '[');
}

static void close_enum(td_writer *writer)
{
    td_write_close(writer, ']');
    td_close_members(writer, 1);
}

void td_write_schemas(td_writer *writer)
{
    td_write_components(writer, schemas, TD_COUNT_OF(schemas));
    td_write_program_schemas(writer);

    open_enum(writer, "Dtype");
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++)
        td_write_string(writer, td_dtype_name(dtype));
    close_enum(writer);

    open_enum(writer, "Format");
    for (td_format format = 0; format < TD_FORMAT_COUNT; format++)
        td_write_string(writer, td_format_name(format));
    close_enum(writer);

    open_enum(writer, "ProblemCode");
    for (td_status status = 0; status < TD_STATUS_COUNT; status++) {
        if (td_has_problem_type(status))
            td_write_string(writer, td_problem_type_of(status)->code);
    }
    close_enum(writer);
}

/* Parameters. */

/* clang-format off */
static const struct parameter {
    const char *name;
    const char *place;
    const char *schema;
    const char *description;
} parameters[] = {
    {"session", "path", TD_JSON({"$ref": "#/components/schemas/Name", "examples": ["demo"]}),
     "The session's name."},
    {"tensor", "path", TD_JSON({"$ref": "#/components/schemas/Name", "examples": ["table"]}),
     "The tensor's name."},
    {"program", "path", TD_JSON({"type": "string", "minLength": 1, "maxLength": 128, "examples": ["double"]}),
     "The stored program's name, which has no slash."},
    {"op", "path", TD_JSON({"type": "string", "examples": ["sum"]}), "The op's name."},

    {"Idempotency-Key", "header", TD_JSON({"$ref": "#/components/schemas/Name"}),
     "A write that is sent again with the same key, within an hour, is applied once."},
    {"If-Match", "header", TD_JSON({"type": "string"}),
     "Versions, one of which the tensor or program must have; or *."},
    {"If-None-Match", "header", TD_JSON({"type": "string"}),
     "Versions that the tensor or program must not have; or *, if it must be absent."},

    {"timeout", "query", TD_JSON({"type": "number", "exclusiveMinimum": 0}),
     "Seconds to wait and compute for, if fewer than the server's own limit."},
    {"device", "query", TD_JSON({"type": "string", "examples": ["cpu"]}),
     "Where to compute: one of the devices in /v1/info."},
    {"slice", "query", TD_JSON({"type": "string", "examples": ["0:1"]}),
     "A part of the tensor, in NumPy's notation."},
    {"limit", "query", TD_JSON({"type": "integer", "minimum": 1}), "The size of a page."},
    {"after", "query", TD_JSON({"type": "string"}), "The `next` of the page before."},
    {"format", "query", TD_JSON({"$ref": "#/components/schemas/Format"}),
     "The format of the tensors in the reply, in place of Accept."},
    {"flat", "query", TD_JSON({"type": "boolean"}), "Writes `data` as one row-major list."},
    {"int64", "query", TD_JSON({"$ref": "#/components/schemas/Int64Style"}),
     "How to write 64-bit integers, which some readers round."},
    {"dtype", "query", TD_JSON({"$ref": "#/components/schemas/Dtype"}),
     "The dtype of a raw, CSV or bare JSON body."},
    {"shape", "query", TD_JSON({"type": "string", "pattern": "^([0-9]+(,[0-9]+)*)?$"}),
     "The shape of a raw body, such as 2,3."},
    {"null", "query", TD_JSON({"$ref": "#/components/schemas/NullPolicy"}), "What to make of a null among elements."},
    {"cast", "query", TD_JSON({"$ref": "#/components/schemas/Dtype"}),
     "Converts the upload or the download."},
    {"columns", "query", TD_JSON({"type": "string", "examples": ["width,height"]}),
     "The columns of CSV to read, with commas between: names, positions from 0, or ranges such as 1:4."},
    {"header", "query", TD_JSON({"type": "boolean"}), "Whether CSV has a header, where its rows do not show that."},
    {"delimiter", "query", TD_JSON({"$ref": "#/components/schemas/Delimiter"}), "What separates the cells of CSV."},
    {"decimal", "query", TD_JSON({"$ref": "#/components/schemas/DecimalMark"}), "The decimal mark of CSV."},
    {"skip", "query", TD_JSON({"type": "integer", "minimum": 0}), "How many lines of CSV are above its table."},
    {"blank", "query", TD_JSON({"$ref": "#/components/schemas/BlankPolicy"}),
     "What to make of a row of CSV whose cells are all empty."},
    {"total", "query", TD_JSON({"$ref": "#/components/schemas/TotalPolicy"}),
     "What to make of a row of CSV that is labelled as a total."},
    {"profile", "query", TD_JSON({"type": "boolean"}), "Adds the time and memory of each fused part to the reply."},
};
/* clang-format on */

void td_write_parameters(td_writer *writer)
{
    for (size_t i = 0; i < TD_COUNT_OF(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        td_open_members(writer, parameter->name, NULL);
        td_write_string(td_write_key(writer, "name"), parameter->name);
        td_write_string(td_write_key(writer, "in"), parameter->place);
        td_write_bool(td_write_key(writer, "required"), strcmp(parameter->place, "path") == 0);
        td_write_string(td_write_key(writer, "description"), parameter->description);
        td_write_json(td_write_key(writer, "schema"), parameter->schema);
        td_close_members(writer, 1);
    }
}

/* Bodies, of requests and of responses. */

enum {
    CALLS = 1U << TD_FORMAT_SAFETENSORS,
    FILES = CALLS | 1U << TD_FORMAT_NPZ | 1U << TD_FORMAT_CSV,
    BYTES = 1U << TD_FORMAT_RAW, /* the one binary type that every generator knows */
    BINARY = FILES | BYTES | 1U << TD_FORMAT_NPY,
    FORM = 1U << TD_FORMAT_COUNT,
};

typedef struct body {
    const char *name;
    const char *description;
    const char *schema;  /* of its JSON, or NULL */
    unsigned formats;    /* its others, as a set of 1 << td_format */
    const char *example; /* of its JSON, or NULL */
    td_component extra;  /* one more member, or none */
} body;

static void write_bodies(td_writer *writer, const body *bodies, size_t count)
{
    for (const body *each = bodies; each < bodies + count; each++) {
        td_open_members(writer, each->name, NULL);
        td_write_string(td_write_key(writer, "description"), each->description);
        td_write_components(writer, &each->extra, each->extra.name != NULL);
        td_open_members(writer, "content", NULL);
        if (each->schema) {
            td_open_members(writer, td_format_media_type(TD_FORMAT_JSON), NULL);
            td_write_reference(td_write_key(writer, "schema"), "schemas", each->schema);
            td_write_components(writer, &(td_component){"example", each->example},
                                each->example != NULL);
            td_close_members(writer, 1);
        }
        td_write_binary_content(writer, each->formats);
        if (each->formats & FORM) {
            td_open_members(writer, "multipart/form-data", NULL);
            td_write_reference(td_write_key(writer, "schema"), "schemas", "Form");
            td_close_members(writer, 1);
        }
        td_close_members(writer, 2);
    }
}

void td_write_binary_content(td_writer *writer, unsigned formats)
{
    for (td_format format = 0; format < TD_FORMAT_COUNT; format++) {
        if (formats & BINARY & 1U << format)
            td_write_json(td_write_key(writer, td_format_media_type(format)),
                          "{\"schema\":{\"type\":\"string\",\"format\":\"binary\"}}");
    }
}

/* clang-format off */
static const body requests[] = {
    {"Tensor", "A tensor. Raw bytes need `dtype` and `shape` in the query.", "TensorLiteral", BINARY | FORM,
     TD_JSON({"dtype": "float32", "data": [[1, 2], [3, 4]]}), {"required", "true"}},
    {"File", "A safetensors, npz or CSV file.", NULL, FILES | BYTES | FORM, NULL, {"required", "true"}},
    {"Program", "A program. A safetensors file holds its inputs, with the JSON in `__metadata__.request`.",
     "Program", CALLS,
     TD_JSON({"inputs": {"x": [3, 1, 2]},
              "steps": [{"op": "square", "input": "x", "as": "squares"},
                        {"op": "sum", "input": "squares", "as": "total"}],
              "return": ["total"]}),
     {"required", "true"}},
    {"Description", "A program. Each of its parameters stands for an input, and has a dtype and every size.",
     "ProgramSource", CALLS,
     TD_JSON({"parameters": {"x": {"dtype": "float32", "shape": [1000, 3]}},
              "steps": [{"op": "sum", "input": "x", "dim": 0, "as": "y"}], "return": ["y"]}),
     {"required", "true"}},
    {"Settings", "The settings to give the session.", "Settings", 0, TD_JSON({"ttl_seconds": 3600})},
    {"Arguments", "A stored program's arguments, which may be the tensors of a safetensors file.", "Arguments", CALLS,
     TD_JSON({"inputs": {"x": [1, 2]}})},
    {"Definition", "A program with parameters, or an ONNX file.", "ProgramSource", BYTES | FORM,
     TD_JSON({"parameters": {"x": {"dtype": "float32", "shape": ["n"]}},
              "steps": [{"op": "mul", "input": "x", "other": 2, "as": "y"}], "return": ["y"]}),
     {"required", "true"}},
    {"Inference", "An Open Inference Protocol request, which binary tensors may follow.", "InferenceRequest", BYTES,
     TD_JSON({"inputs": [{"name": "x", "datatype": "FP32", "shape": [2], "data": [1, 2]}]}),
     {"required", "true"}},
};

static const body responses[] = {
    {"Tensor", "The tensor.", "Tensor", BINARY, .extra = {"headers", TD_JSON({
        "ETag": {"required": true, "schema": {"type": "string"}},
        "Tensor-Dtype": {"required": true, "schema": {"$ref": "#/components/schemas/Dtype"}},
        "Tensor-Shape": {"required": true, "schema": {"type": "string"}}})}},
    {"Descriptor", "What is now stored.", "Descriptor", .extra = {"headers", TD_JSON({
        "ETag": {"required": true, "schema": {"type": "string"}}})}},
    {"Descriptors", "What is now stored.", "Descriptors"},
    {"Contents", "A page of descriptors, or the whole session as a file.", "Descriptors", FILES},
    {"Result", "The op's result.", "Tensor", BINARY},
    {"SessionResult", "The op's result, or its descriptor if it was stored.", "SessionResult", BINARY},
    {"Outcome", "What the program returned, and what it stored.", "Outcome", BINARY},
    {"Types", "The dtype and shape of each result.", "ResultTypes"},
    {"Definition", "The stored program.", "StoredProgram", .extra = {"headers", TD_JSON({
        "ETag": {"required": true, "schema": {"type": "string"}}})}},
    {"Definitions", "A page of stored programs.", "StoredPrograms"},
    {"Inference", "The model's outputs, which binary tensors may follow.", "InferenceReply", BYTES},
    {"Model", "The model's signature.", "ModelMetadata"},
    {"InferenceServer", "The server.", "InferenceServer"},
    {"Session", "The session.", "Session"},
    {"Sessions", "A page of sessions.", "Sessions"},
    {"Op", "The op.", "Op"},
    {"Ops", "The ops.", "Ops"},
    {"Info", "The server, as this token sees it.", "Info"},
    {"Health", "All is well.", "Health"},
};

static const td_component other_responses[] = {
    {"Deleted", TD_JSON({"description": "It is gone."})},
    {"Unchanged", TD_JSON({"description": "It has a version that If-None-Match lists."})},
    {"Metrics", TD_JSON({"description": "In Prometheus's text format.",
        "content": {"text/plain": {"schema": {"type": "string"}}}})},
    {"Problem", TD_JSON({"description": "An error. Nothing changed, unless its code is outcome_unknown.",
        "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}})},
};
/* clang-format on */

void td_write_request_bodies(td_writer *writer)
{
    write_bodies(writer, requests, TD_COUNT_OF(requests));
}

void td_write_responses(td_writer *writer)
{
    write_bodies(writer, responses, TD_COUNT_OF(responses));
    td_write_components(writer, other_responses, TD_COUNT_OF(other_responses));
}
