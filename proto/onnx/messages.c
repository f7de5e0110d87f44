#include "proto/onnx/messages.h"

#include "proto/formats/elements.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_LOCATION };

/* Each dtype's data type, and the field that has its elements unless they are raw bytes. */
static const struct {
    int data_type;
    int field;
    td_pb_type wire_type;
} encodings[TD_DTYPE_COUNT] = {
    [TD_FLOAT32] = {1, TENSOR_FLOATS, TD_PB_FIXED32},
    [TD_UINT8] = {2, TENSOR_INT32S},
    [TD_INT8] = {3, TENSOR_INT32S},
    [TD_UINT16] = {4, TENSOR_INT32S},
    [TD_INT16] = {5, TENSOR_INT32S},
    [TD_INT32] = {6, TENSOR_INT32S},
    [TD_INT64] = {7, TENSOR_INT64S},
    [TD_BOOL] = {9, TENSOR_INT32S},
    [TD_FLOAT16] = {10, TENSOR_INT32S},
    [TD_FLOAT64] = {11, TENSOR_DOUBLES, TD_PB_FIXED64},
    [TD_UINT32] = {12, TENSOR_UINT64S},
    [TD_UINT64] = {13, TENSOR_UINT64S},
    [TD_BFLOAT16] = {16, TENSOR_INT32S},
};

bool td_onnx_dtype(int64_t data_type, td_dtype *dtype)
{
    for (td_dtype each = 0; each < TD_DTYPE_COUNT; each++) {
        if (encodings[each].data_type == data_type) {
            *dtype = each;
            return true;
        }
    }
    return false;
}

td_short_text td_onnx_type_name(int64_t data_type)
{
    static const char *const names[] = {[8] = "STRING",
                                        [14] = "COMPLEX64",
                                        "COMPLEX128",
                                        [17] = "FLOAT8E4M3FN",
                                        "FLOAT8E4M3FNUZ",
                                        "FLOAT8E5M2",
                                        "FLOAT8E5M2FNUZ",
                                        "UINT4",
                                        "INT4",
                                        "FLOAT4E2M1",
                                        "FLOAT8E8M0",
                                        "UINT2",
                                        "INT2"};
    td_short_text name;
    if ((uint64_t)data_type < TD_COUNT_OF(names) && names[data_type])
        (void)snprintf(name.text, sizeof name.text, "the data type %s", names[data_type]);
    else
        (void)snprintf(name.text, sizeof name.text, "the data type %" PRId64, data_type);
    return name;
}

/* Tensors. */

td_dtype td_onnx_check_tensor(td_pb_reader *reader, const td_pb_field *fields)
{
    td_dtype dtype = TD_BOOL;
    int64_t data_type = (int64_t)fields[TENSOR_TYPE].value;
    if (fields[TENSOR_LOCATION].value != DEFAULT_LOCATION)
        td_pb_refuse(reader, TD_UNSUPPORTED_MODEL,
                     "tensor '%.200s' is external data, in another file, and the server reads no "
                     "files; make one file with onnx.save(onnx.load(path), new_path)",
                     td_pb_text(reader, reader->job, fields[TENSOR_NAME].bytes));
    if (!td_onnx_dtype(data_type, &dtype))
        td_pb_refuse(reader, TD_UNSUPPORTED_MODEL, "%s is not supported",
                     td_onnx_type_name(data_type).text);
    return dtype;
}

td_tensor td_onnx_new_tensor(td_pb_reader *reader, td_job *job, td_dtype dtype, td_shape shape)
{
    td_tensor tensor;
    td_pb_try(reader, job, td_tensor_new(job, dtype, &shape, &tensor));
    return tensor;
}

static td_shape read_dims(td_pb_reader *reader, td_pb_bytes message)
{
    size_t rank = td_pb_numbers(reader, message, TENSOR_DIMS, TD_PB_VARINT, NULL, 0);
    if (rank > TD_MAX_RANK)
        td_pb_refuse(reader, TD_INVALID_SHAPE, "a tensor has %zu dims, but the most is %d", rank,
                     TD_MAX_RANK);
    td_shape shape = {(int)rank};
    td_pb_numbers(reader, message, TENSOR_DIMS, TD_PB_VARINT, shape.dims, sizeof(int64_t));
    td_pb_try(reader, reader->job, td_shape_check(&shape, &reader->job->error));
    return shape;
}

td_tensor td_onnx_read_tensor(td_pb_reader *reader, td_job *job, td_pb_bytes message)
{
    td_pb_field fields[TENSOR_FIELDS];
    td_pb_index(reader, message, fields, TENSOR_FIELDS);
    td_tensor tensor = {td_onnx_check_tensor(reader, fields), read_dims(reader, message)};
    uint64_t field = (uint64_t)encodings[tensor.dtype].field;
    td_pb_type wire_type = encodings[tensor.dtype].wire_type;
    size_t size = (size_t)td_dtype_size(tensor.dtype);
    td_pb_bytes raw = fields[TENSOR_BYTES].bytes;
    size_t bytes =
        raw.size ? raw.size : size * td_pb_numbers(reader, message, field, wire_type, NULL, 0);
    if (bytes != (size_t)td_tensor_bytes(&tensor))
        td_pb_refuse(reader, TD_INVALID_FILE,
                     "tensor '%.200s' is %s of shape %s, but the file has %zu bytes for it",
                     td_pb_text(reader, reader->job, fields[TENSOR_NAME].bytes),
                     td_dtype_name(tensor.dtype), td_shape_text(&tensor.shape).text, bytes);

    td_pb_charge(reader, raw.size);
    tensor = td_onnx_new_tensor(reader, job, tensor.dtype, tensor.shape);
    if (raw.size > 0)
        memcpy(td_tensor_data(&tensor), raw.start, raw.size);
    else
        td_pb_numbers(reader, message, field, wire_type, td_tensor_data(&tensor), size);
    td_normalise_elements(tensor.dtype, td_tensor_data(&tensor), td_shape_count(&tensor.shape),
                          false);
    return tensor;
}

td_tensor td_onnx_read_vector(td_pb_reader *reader, td_job *job, td_pb_bytes message,
                              uint64_t number, td_dtype dtype)
{
    td_pb_type wire_type = encodings[dtype].wire_type;
    int64_t count = (int64_t)td_pb_numbers(reader, message, number, wire_type, NULL, 0);
    td_tensor vector = td_onnx_new_tensor(reader, job, dtype, (td_shape){1, {count}});
    td_pb_numbers(reader, message, number, wire_type, td_tensor_data(&vector),
                  (size_t)td_dtype_size(dtype));
    return vector;
}

/* Types. */

/* Some exporters write these for a size that has no name, so they need not agree. */
static bool is_nameless(const char *name)
{
    static const char *const placeholders[] = {"", "?", "*", "-1", "None"};
    for (size_t i = 0; i < TD_COUNT_OF(placeholders); i++) {
        if (strcmp(name, placeholders[i]) == 0)
            return true;
    }
    return false;
}

static void read_shape(td_pb_reader *reader, td_job *job, td_pb_bytes message, td_tensor_type *type)
{
    enum { SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME, DIM_FIELDS };
    for (td_pb_bytes dim; td_pb_find(reader, &message, SHAPE_DIM, &dim); type->shape.rank++) {
        if (type->shape.rank == TD_MAX_RANK)
            td_pb_refuse(reader, TD_INVALID_SHAPE, "'%.200s' has more than %d dims", type->name,
                         TD_MAX_RANK);
        td_pb_field fields[DIM_FIELDS];
        td_pb_index(reader, dim, fields, DIM_FIELDS);
        int64_t size = (int64_t)fields[DIM_SIZE].value;
        bool is_fixed = fields[DIM_SIZE].repeats > 0 && size >= 0;
        const char *name = td_pb_text(reader, job, fields[DIM_NAME].bytes);
        type->shape.dims[type->shape.rank] = is_fixed ? size : TD_ANY_SIZE;
        type->size_names[type->shape.rank] = is_fixed || is_nameless(name) ? NULL : name;
    }
}

int64_t td_onnx_read_type(td_pb_reader *reader, td_job *job, td_pb_bytes message,
                          td_tensor_type *type)
{
    enum { OF_TENSOR = 1, KINDS, ELEMENT_TYPE = 1, SHAPE, TYPE_FIELDS };
    td_pb_field value[VALUE_FIELDS], kinds[KINDS], tensor[TYPE_FIELDS];
    td_pb_index(reader, message, value, VALUE_FIELDS);
    td_pb_index(reader, value[VALUE_TYPE].bytes, kinds, KINDS);
    td_pb_index(reader, kinds[OF_TENSOR].bytes, tensor, TYPE_FIELDS);
    *type = (td_tensor_type){td_pb_text(reader, job, value[VALUE_NAME].bytes),
                             .has_shape = tensor[SHAPE].repeats > 0};
    type->has_dtype = td_onnx_dtype((int64_t)tensor[ELEMENT_TYPE].value, &type->dtype);
    read_shape(reader, job, tensor[SHAPE].bytes, type);
    return (int64_t)tensor[ELEMENT_TYPE].value;
}

bool td_onnx_is_sequence(td_pb_reader *reader, td_pb_bytes message)
{
    enum { OF_SEQUENCE = 4 };
    td_pb_field value[VALUE_FIELDS];
    td_pb_index(reader, message, value, VALUE_FIELDS);
    return td_pb_find(reader, &value[VALUE_TYPE].bytes, OF_SEQUENCE, &(td_pb_bytes){0});
}
