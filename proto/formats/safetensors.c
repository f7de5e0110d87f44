#include "proto/formats/safetensors.h"

#include "proto/json/array.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const tags[TD_DTYPE_COUNT] = {
    [TD_BOOL] = "BOOL",   [TD_UINT8] = "U8",    [TD_UINT16] = "U16",    [TD_UINT32] = "U32",
    [TD_UINT64] = "U64",  [TD_INT8] = "I8",     [TD_INT16] = "I16",     [TD_INT32] = "I32",
    [TD_INT64] = "I64",   [TD_FLOAT16] = "F16", [TD_BFLOAT16] = "BF16", [TD_FLOAT32] = "F32",
    [TD_FLOAT64] = "F64",
};

td_status td_safetensors_measure(const unsigned char *prefix, int64_t *header_end, td_error *error)
{
    uint64_t length;
    memcpy(&length, prefix, sizeof length);
    if (length > TD_MAX_SAFETENSORS_HEADER_BYTES)
        return td_fail(error, TD_INVALID_FILE,
                       "the body is not safetensors: it starts with a header length of %" PRIu64
                       ", and the format's limit is %d",
                       length, TD_MAX_SAFETENSORS_HEADER_BYTES);
    *header_end = TD_SAFETENSORS_PREFIX_BYTES + (int64_t)length;
    return TD_OK;
}

typedef struct entry {
    td_input input;
    int64_t start;
    int64_t end;
} entry;

static td_status read_dtype(td_job *job, const char *tag, td_dtype *dtype)
{
    for (*dtype = 0; *dtype < TD_DTYPE_COUNT; ++*dtype) {
        if (strcmp(tags[*dtype], tag) == 0)
            return TD_OK;
    }
    return td_fail(&job->error, TD_INVALID_DTYPE,
                   "dtype '%.32s' is not supported; convert it to a float of 16 bits or more", tag);
}

static td_status read_entry(td_job *job, const td_json *member, entry *read)
{
    td_json object;
    TD_TRY(td_json_map(job, member, "its entry", &object));
    const td_json *dtype = td_json_member(&object, "dtype");
    const td_json *shape = td_json_member(&object, "shape");
    const td_json *offsets = td_json_member(&object, "data_offsets");
    if (!dtype || dtype->kind != TD_JSON_STRING || !shape || !offsets)
        return td_fail(&job->error, TD_INVALID_FILE, "it needs a dtype, a shape and data_offsets");

    td_tensor *tensor = &read->input.literal.tensor;
    td_shape range;
    TD_TRY(read_dtype(job, dtype->string, &tensor->dtype));
    TD_TRY(td_read_dims(job, shape, "shape", &tensor->shape));
    TD_TRY(td_shape_check(&tensor->shape, &job->error));
    TD_TRY(td_read_dims(job, offsets, "data_offsets", &range));

    read->input.name = member->key;
    read->start = range.dims[0];
    read->end = range.dims[1];
    if (range.rank != 2 || read->start < 0 || read->end < read->start ||
        read->end - read->start != td_tensor_bytes(tensor))
        return td_fail(&job->error, TD_INVALID_FILE,
                       "data_offsets are %s, but %s of shape %s takes %" PRId64 " bytes",
                       td_shape_text(&range).text, dtype->string,
                       td_shape_text(&tensor->shape).text, td_tensor_bytes(tensor));
    return TD_OK;
}

/* Adds the place in the file to an error. Bad JSON in a header becomes TD_INVALID_FILE. */
static td_status locate(td_job *job, const char *part, const char *name, td_status status)
{
    if (status == TD_OK)
        return TD_OK;
    if (status == TD_INVALID_JSON || status == TD_INVALID_PARAMETER || status == TD_INVALID_VALUE)
        status = TD_INVALID_FILE;
    td_error cause = job->error;
    if (!name)
        return td_fail(&job->error, status, "safetensors %s: %s", part, cause.detail);
    return td_fail(&job->error, status, "safetensors %s '%.255s': %s", part, name, cause.detail);
}

static td_status read_metadata(td_job *job, const td_json *value, td_body_contents *contents)
{
    td_json metadata;
    if (!td_json_given(value))
        return TD_OK;
    TD_TRY(td_json_map(job, value, "it", &metadata));
    for (size_t i = 0; i < metadata.count; i++) {
        if (metadata.items[i].kind != TD_JSON_STRING)
            return td_json_mismatch(job, &metadata.items[i], "each value", "a string");
    }
    const td_json *request = td_json_member(&metadata, "request");
    if (request) {
        contents->json = request->string;
        contents->json_length = strlen(request->string);
    }
    return TD_OK;
}

static int compare_ranges(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : strcmp(a->input.name, b->input.name);
}

static td_status order_by_data(td_job *job, entry *entries, td_body_contents *contents)
{
    qsort(entries, contents->tensor_count, sizeof *entries, compare_ranges);
    int64_t covered = 0;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        if (entries[i].start != covered)
            return td_fail(&job->error, TD_INVALID_FILE,
                           "safetensors tensor '%.255s' starts at %" PRId64
                           ", but the data before it ends at %" PRId64,
                           entries[i].input.name, entries[i].start, covered);
        covered = entries[i].end;
        contents->tensors[i] = entries[i].input;
    }
    return TD_OK;
}

td_status td_safetensors_read_header(td_job *job, const char *file, int64_t header_end,
                                     td_body_contents *contents)
{
    td_json root;
    td_json header;
    size_t length = (size_t)header_end - TD_SAFETENSORS_PREFIX_BYTES;
    TD_TRY(locate(job, "header", NULL,
                  td_json_parse(job, file + TD_SAFETENSORS_PREFIX_BYTES, length, &root)));
    TD_TRY(locate(job, "header", NULL, td_json_map(job, &root, "it", &header)));

    const td_json *metadata = td_json_member(&header, "__metadata__");
    size_t count = header.count - (metadata != NULL);
    if (count > TD_MAX_FILE_TENSORS)
        return td_fail(&job->error, TD_LIMIT_EXCEEDED,
                       "a safetensors file is limited to %d tensors, but this one has %zu",
                       TD_MAX_FILE_TENSORS, count);
    entry *entries = td_job_alloc(job, count, sizeof *entries);
    *contents = (td_body_contents){.tensors = td_job_alloc(job, count, sizeof(td_input))};
    if (!entries || !contents->tensors)
        return TD_OUT_OF_MEMORY;

    TD_TRY(locate(job, "__metadata__", NULL, read_metadata(job, metadata, contents)));
    for (size_t i = 0; i < header.count; i++) {
        const td_json *member = &header.items[i];
        if (member != metadata)
            TD_TRY(locate(job, "tensor", member->key,
                          read_entry(job, member, &entries[contents->tensor_count++])));
    }
    return order_by_data(job, entries, contents);
}

void td_safetensors_begin(td_writer *writer)
{
    td_write_bytes(writer, "\0\0\0\0\0\0\0\0{", TD_SAFETENSORS_PREFIX_BYTES + 1);
}

void td_safetensors_add(td_writer *writer, const char *name, const td_tensor *tensor,
                        int64_t offset)
{
    td_write_open(td_write_key(writer, name), '{');
    td_write_string(td_write_key(writer, "dtype"), tags[tensor->dtype]);
    td_write_ints(td_write_key(writer, "shape"), tensor->shape.dims, tensor->shape.rank);
    int64_t range[] = {offset, offset + td_tensor_bytes(tensor)};
    td_write_ints(td_write_key(writer, "data_offsets"), range, 2);
    td_write_close(writer, '}');
}

void td_safetensors_end(td_writer *writer)
{
    td_write_close(writer, '}');
    td_write_bytes(writer, "       ", -writer->length % sizeof(uint64_t));
    uint64_t length = writer->length - TD_SAFETENSORS_PREFIX_BYTES;
    if (!writer->failed)
        memcpy(writer->text, &length, sizeof length);
}
