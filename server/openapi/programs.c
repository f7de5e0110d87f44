/* The schemas of stored programs, profiles and the Open Inference Protocol. */
#include "server/openapi/parts.h"

/* clang-format off */
static const td_component schemas[] = {
    {"TensorType", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {"dtype": {"type": ["string", "null"]},
                       "shape": {"type": ["array", "null"], "maxItems": 16,
                                 "items": {"description": "A size, the name of one, or null for any."}}}})},
    {"TensorTypes", TD_JSON({"type": "object",
        "additionalProperties": {"$ref": "#/components/schemas/TensorType"}})},
    {"ResultTypes", TD_JSON({"type": "object", "required": ["results"],
        "properties": {"results": {"$ref": "#/components/schemas/TensorTypes"}}})},
    {"ProgramSource", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {
            "parameters": {"$ref": "#/components/schemas/TensorTypes"},
            "inputs": {"type": "object", "additionalProperties": {"$ref": "#/components/schemas/Operand"}},
            "steps": {"type": "array", "items": {"$ref": "#/components/schemas/Step"}},
            "return": {"type": "array", "items": {"$ref": "#/components/schemas/Name"}},
            "if": {"$ref": "#/components/schemas/Conditions"}}})},
    {"Arguments", TD_JSON({"type": "object", "additionalProperties": false,
        "properties": {
            "inputs": {"type": "object", "additionalProperties": {"$ref": "#/components/schemas/Operand"}},
            "return": {"type": "array", "items": {"$ref": "#/components/schemas/Name"}},
            "if": {"$ref": "#/components/schemas/Conditions"}}})},
    {"StoredProgram", TD_JSON({"type": "object",
        "required": ["name", "version", "format", "writes", "steps", "weights", "parameters", "results", "return"],
        "properties": {"name": {"type": "string"}, "version": {"type": "string"},
                       "format": {"type": "string", "enum": ["json", "onnx", "unknown"]},
                       "writes": {"type": "boolean"}, "steps": {"type": "integer"},
                       "weights": {"$ref": "#/components/schemas/Texts"},
                       "parameters": {"$ref": "#/components/schemas/TensorTypes"},
                       "results": {"$ref": "#/components/schemas/TensorTypes"},
                       "return": {"$ref": "#/components/schemas/Texts"}, "source": {"type": "string"},
                       "problem": {"type": "string", "description": "Why it cannot run now."}}})},
    {"StoredPrograms", TD_JSON({"type": "object", "required": ["programs", "next"],
        "properties": {"programs": {"type": "array", "items": {"$ref": "#/components/schemas/StoredProgram"}},
                       "next": {"type": ["string", "null"]}}})},

    {"ProfiledStep", TD_JSON({"type": "object", "required": ["step", "op"],
        "properties": {"step": {"type": "integer"}, "op": {"type": "string"},
                       "program": {"type": "string"}, "node": {"type": "string"}}})},
    {"ProfiledPart", TD_JSON({"type": "object",
        "required": ["kind", "start", "seconds", "bytes", "held_bytes", "steps"],
        "properties": {"kind": {"type": "string"}, "start": {"$ref": "#/components/schemas/Number"},
                       "seconds": {"$ref": "#/components/schemas/Number"},
                       "bytes": {"$ref": "#/components/schemas/Integer"},
                       "held_bytes": {"$ref": "#/components/schemas/Integer"},
                       "steps": {"type": "array", "items": {"$ref": "#/components/schemas/ProfiledStep"}}}})},
    {"Profile", TD_JSON({"type": "object", "required": ["seconds", "parts"],
        "properties": {"seconds": {"$ref": "#/components/schemas/Number"},
                       "parts": {"type": "array", "items": {"$ref": "#/components/schemas/ProfiledPart"}}}})},

    {"InferenceTensor", TD_JSON({"type": "object", "required": ["name"], "additionalProperties": false,
        "properties": {"name": {"type": "string"}, "datatype": {"type": "string"},
                       "shape": {"$ref": "#/components/schemas/Integers"}, "parameters": {"type": "object"},
                       "data": {"$ref": "#/components/schemas/Elements"}}})},
    {"InferenceTensors", TD_JSON({"type": "array", "items": {"$ref": "#/components/schemas/InferenceTensor"}})},
    {"InferenceRequest", TD_JSON({"type": "object",
        "properties": {"id": {"type": "string"}, "parameters": {"type": "object"},
                       "inputs": {"$ref": "#/components/schemas/InferenceTensors"},
                       "outputs": {"$ref": "#/components/schemas/InferenceTensors"}}})},
    {"InferenceReply", TD_JSON({"type": "object", "required": ["model_name", "model_version", "outputs"],
        "properties": {"model_name": {"type": "string"}, "model_version": {"type": "string"},
                       "id": {"type": "string"}, "outputs": {"$ref": "#/components/schemas/InferenceTensors"}}})},
    {"ModelMetadata", TD_JSON({"type": "object", "required": ["name", "versions", "platform", "inputs", "outputs"],
        "properties": {"name": {"type": "string"}, "versions": {"$ref": "#/components/schemas/Texts"},
                       "platform": {"type": "string"},
                       "inputs": {"$ref": "#/components/schemas/InferenceTensors"},
                       "outputs": {"$ref": "#/components/schemas/InferenceTensors"}}})},
    {"InferenceServer", TD_JSON({"type": "object", "required": ["name", "version", "extensions"],
        "properties": {"name": {"type": "string"}, "version": {"type": "string"},
                       "extensions": {"$ref": "#/components/schemas/Texts"}}})},
};
/* clang-format on */

void td_write_program_schemas(td_writer *writer)
{
    td_write_components(writer, schemas, TD_COUNT_OF(schemas));
}
