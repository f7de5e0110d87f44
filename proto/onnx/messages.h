/* The messages of onnx.proto: their fields' numbers, and readers of those that hold values. */
#pragma once

#include "core/run/definition.h"
#include "proto/onnx/protobuf.h"

/* clang-format off */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_TRAINING = 20, MODEL_FUNCTION = 25,
       MODEL_FIELDS };
enum { OPSET_DOMAIN = 1, OPSET_VERSION, OPSET_FIELDS };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO,
       GRAPH_SPARSE_INITIALIZER = 15, GRAPH_FIELDS };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT, FUNCTION_NODE = 7, FUNCTION_OPSET = 9,
       FUNCTION_DOMAIN, FUNCTION_DEFAULT, FUNCTION_OVERLOAD = 13, FUNCTION_FIELDS };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OPERATOR, NODE_ATTRIBUTE, NODE_DOMAIN = 7,
       NODE_OVERLOAD, NODE_FIELDS };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT, ATTRIBUTE_INT, ATTRIBUTE_STRING, ATTRIBUTE_TENSOR,
       ATTRIBUTE_GRAPH, ATTRIBUTE_FLOATS, ATTRIBUTE_INTS, ATTRIBUTE_STRINGS, ATTRIBUTE_TYPE = 20,
       ATTRIBUTE_REFERENCE, ATTRIBUTE_FIELDS };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_FLOATS = 4, TENSOR_INT32S, TENSOR_INT64S = 7, TENSOR_NAME,
       TENSOR_BYTES, TENSOR_DOUBLES, TENSOR_UINT64S, TENSOR_LOCATION = 14, TENSOR_FIELDS };
enum { VALUE_NAME = 1, VALUE_TYPE, VALUE_FIELDS };
/* clang-format on */

/* False if tensord lacks the data type, which is then named as in ONNX by the second. */
bool td_onnx_dtype(int64_t data_type, td_dtype *dtype);
td_short_text td_onnx_type_name(int64_t data_type);

/* Refuses a TensorProto, indexed by td_pb_index, that is external or of another dtype. */
td_dtype td_onnx_check_tensor(td_pb_reader *reader, const td_pb_field *fields);

/* The buffer of each of these belongs to `job`. */
td_tensor td_onnx_new_tensor(td_pb_reader *reader, td_job *job, td_dtype dtype, td_shape shape);
td_tensor td_onnx_read_tensor(td_pb_reader *reader, td_job *job, td_pb_bytes message);

/* A repeated field of floats, as a float32 vector; or of integers, as an int64 one. */
td_tensor td_onnx_read_vector(td_pb_reader *reader, td_job *job, td_pb_bytes message,
                              uint64_t number, td_dtype dtype);

/* Reads a ValueInfoProto. Returns its data type, which is 0 for anything but a tensor. */
int64_t td_onnx_read_type(td_pb_reader *reader, td_job *job, td_pb_bytes message,
                          td_tensor_type *type);
bool td_onnx_is_sequence(td_pb_reader *reader, td_pb_bytes message);
