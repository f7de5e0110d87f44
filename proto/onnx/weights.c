/* Parts a model's file into the source that is stored as its program, and its weights. */
#include "proto/onnx/onnx.h"

#include "proto/onnx/messages.h"

#include <string.h>

/* Writes a message; or with no `start`, only measures it. */
typedef struct message_copy {
    td_pb_reader *reader;
    uint8_t *start;
    size_t size;
} message_copy;

/* Returns whether the field is to be copied as it is. It may write something in its place. */
typedef bool field_filter(message_copy *copy, const td_pb_field *field);

static void put(message_copy *copy, const void *bytes, size_t size)
{
    if (copy->start)
        memcpy(copy->start + copy->size, bytes, size);
    copy->size += size;
}

static void put_fields(message_copy *copy, td_pb_bytes message, field_filter *keeps)
{
    const uint8_t *start = message.start;
    for (td_pb_field field; td_pb_next(copy->reader, &message, &field); start = message.start) {
        if (keeps(copy, &field))
            put(copy, start, (size_t)(message.start - start));
    }
}

/* The length is padded to five bytes, so that it can be filled in afterwards. */
static void put_message(message_copy *copy, const td_pb_field *field, field_filter *keeps)
{
    enum { LENGTH_BYTES = 5 };
    put(copy, &(uint8_t){(uint8_t)(field->number << 3 | TD_PB_BYTES)}, 1);
    size_t first = copy->size += LENGTH_BYTES;
    put_fields(copy, field->bytes, keeps);
    for (int i = 0; copy->start && i < LENGTH_BYTES; i++)
        copy->start[first - LENGTH_BYTES + (size_t)i] =
            (uint8_t)(((copy->size - first) >> 7 * i & 0x7F) | (i < LENGTH_BYTES - 1 ? 0x80 : 0));
}

static bool keeps_of_initializer(message_copy *copy, const td_pb_field *field)
{
    (void)copy;
    return field->number == TENSOR_NAME || field->number == TENSOR_TYPE ||
           field->number == TENSOR_LOCATION;
}

static bool keeps_of_graph(message_copy *copy, const td_pb_field *field)
{
    if (field->number == GRAPH_INITIALIZER)
        put_message(copy, field, keeps_of_initializer);
    return field->number != GRAPH_INITIALIZER && field->number != GRAPH_VALUE_INFO;
}

static bool keeps_of_model(message_copy *copy, const td_pb_field *field)
{
    if (field->number == MODEL_GRAPH)
        put_message(copy, field, keeps_of_graph);
    return field->number != MODEL_GRAPH;
}

/* It begins with a version of 0, for td_is_onnx. The file's own overrides that. */
static size_t put_model(td_pb_reader *reader, td_pb_bytes file, void *start)
{
    message_copy copy = {reader, start};
    put(&copy, (uint8_t[]){MODEL_IR_VERSION << 3 | TD_PB_VARINT, 0}, 2);
    put_fields(&copy, file, keeps_of_model);
    return copy.size;
}

td_status td_onnx_strip(td_job *job, const void *file, size_t size, td_tensor *source)
{
    td_pb_reader reader = td_pb_reader_for(job, size);
    if (setjmp(reader.escape) != 0)
        return job->error.code;
    td_pb_bytes model = {file, size};
    td_shape shape = {1, {(int64_t)put_model(&reader, model, NULL)}};
    *source = td_onnx_new_tensor(&reader, job, TD_UINT8, shape);
    put_model(&reader, model, td_tensor_data(source));
    return TD_OK;
}

td_status td_onnx_read_weights(td_job *job, const void *file, size_t size,
                               const td_definition *definition, td_input **weights)
{
    td_pb_reader reader = td_pb_reader_for(job, size);
    if (setjmp(reader.escape) != 0)
        return job->error.code;
    td_pb_field model[MODEL_FIELDS];
    td_pb_index(&reader, (td_pb_bytes){file, size}, model, MODEL_FIELDS);
    *weights = td_pb_alloc(&reader, job, definition->weight_count, sizeof **weights);
    td_pb_bytes graph = model[MODEL_GRAPH].bytes, tensor;
    for (size_t i = 0; td_pb_find(&reader, &graph, GRAPH_INITIALIZER, &tensor); i++)
        (*weights)[i] =
            (td_input){definition->weights[i], {td_onnx_read_tensor(&reader, job, tensor)}};
    return TD_OK;
}
