#include "core/store/log/codec.h"

#include <inttypes.h>
#include <xxhash.h>

/* A code is a position in one of these lists, so they only ever grow at the end. */
static const int dtypes[] = {TD_BOOL,     TD_UINT8,   TD_UINT16, TD_UINT32, TD_UINT64,
                             TD_INT8,     TD_INT16,   TD_INT32,  TD_INT64,  TD_FLOAT16,
                             TD_BFLOAT16, TD_FLOAT32, TD_FLOAT64};
static const int modes[] = {TD_SCATTER_SET, TD_SCATTER_ADD, TD_SCATTER_MAX};

/* Only functions whose bits are the same on every machine, and will be in every release. */
static const int functions[] = {
    TD_FN_IOTA,      TD_FN_CAST,  TD_FN_WHERE,   TD_FN_EQ,         TD_FN_NE,
    TD_FN_LT,        TD_FN_LE,    TD_FN_MINIMUM, TD_FN_MAXIMUM,    TD_FN_ADD,
    TD_FN_SUB,       TD_FN_MUL,   TD_FN_DIV,     TD_FN_FLOOR_DIV,  TD_FN_FMOD,
    TD_FN_REMAINDER, TD_FN_NEG,   TD_FN_ABS,     TD_FN_SIGN,       TD_FN_AND,
    TD_FN_OR,        TD_FN_XOR,   TD_FN_SQRT,    TD_FN_FLOOR,      TD_FN_CEIL,
    TD_FN_ROUND,     TD_FN_TRUNC, TD_FN_IS_NAN,  TD_FN_SHIFT_LEFT, TD_FN_SHIFT_RIGHT};

static int code_of(const int *list, size_t count, int enumerator)
{
    for (size_t code = 0; code < count; code++) {
        if (list[code] == enumerator)
            return (int)code;
    }
    return -1;
}

int td_code_of_fn(td_fn fn)
{
    return code_of(functions, TD_COUNT_OF(functions), (int)fn);
}

int td_code_of_mode(td_scatter_mode mode)
{
    return code_of(modes, TD_COUNT_OF(modes), (int)mode);
}

/* Encoding. */

void td_put_bytes(td_encoder *out, const void *bytes, size_t size)
{
    if (out->data && size > 0)
        memcpy(out->data + out->size, bytes, size);
    out->size += size;
}

void td_put_number(td_encoder *out, int64_t number)
{
    uint64_t zigzag = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    do {
        uint8_t group = (zigzag & 0x7F) | (zigzag > 0x7F ? 0x80 : 0);
        td_put_bytes(out, &group, 1);
        zigzag >>= 7;
    } while (zigzag);
}

void td_put_name(td_encoder *out, const char *name)
{
    td_put_bytes(out, name, strlen(name) + 1);
}

void td_put_dtype(td_encoder *out, td_dtype dtype)
{
    td_put_number(out, code_of(dtypes, TD_COUNT_OF(dtypes), (int)dtype));
}

void td_put_shape(td_encoder *out, const td_shape *shape)
{
    td_put_number(out, shape->rank);
    for (int d = 0; d < shape->rank; d++)
        td_put_number(out, shape->dims[d]);
}

void td_put_layout(td_encoder *out, const td_layout *layout)
{
    td_put_shape(out, &layout->shape);
    for (int d = 0; d < layout->shape.rank; d++)
        td_put_number(out, layout->strides[d]);
    td_put_number(out, layout->offset);
}

/* A blob reference has a fixed size, so that it can be counted before the blob exists. */
void td_put_blob(td_encoder *out, td_blob blob)
{
    td_put_number(out, TD_PAYLOAD_BLOB);
    td_put_bytes(out, (uint64_t[]){(uint64_t)blob.id, (uint64_t)blob.size, blob.checksum}, 24);
}

td_status td_put_payload(td_encoder *out, td_job *job, const td_buffer *buffer, int64_t size,
                         td_blob blob)
{
    if (blob.id || size >= TD_SMALLEST_BLOB) {
        td_put_blob(out, blob);
        return TD_OK;
    }
    td_put_number(out, TD_PAYLOAD_INLINE);
    if (out->data && buffer->space)
        TD_TRY(buffer->space->download(
            buffer->space, job,
            &(td_download){out->data + out->size, buffer->block.data, (size_t)size}, 1));
    else if (out->data)
        memcpy(out->data + out->size, buffer->block.data, (size_t)size);
    out->size += (size_t)size;
    return TD_OK;
}

/* Decoding. */

const void *td_get_bytes(td_decoder *in, size_t size)
{
    in->failed |= size > (size_t)(in->end - in->at);
    if (in->failed)
        return NULL;
    in->at += size;
    return in->at - size;
}

int64_t td_get_number(td_decoder *in)
{
    uint64_t zigzag = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const uint8_t *group = td_get_bytes(in, 1);
        if (!group)
            break;
        zigzag |= (uint64_t)(*group & 0x7F) << shift;
        if (*group < 0x80)
            return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
    }
    in->failed = true;
    return 0;
}

int64_t td_get_below(td_decoder *in, int64_t limit)
{
    int64_t number = td_get_number(in);
    in->failed |= number < 0 || number >= limit;
    return in->failed ? 0 : number;
}

const char *td_get_name(td_decoder *in)
{
    const char *name =
        td_get_bytes(in, strnlen((const char *)in->at, (size_t)(in->end - in->at)) + 1);
    return name ? name : "";
}

td_dtype td_get_dtype(td_decoder *in)
{
    return (td_dtype)dtypes[td_get_below(in, TD_COUNT_OF(dtypes))];
}

td_fn td_get_fn(td_decoder *in)
{
    return (td_fn)functions[td_get_below(in, TD_COUNT_OF(functions))];
}

td_scatter_mode td_get_mode(td_decoder *in)
{
    return (td_scatter_mode)modes[td_get_below(in, TD_COUNT_OF(modes))];
}

td_shape td_get_shape(td_decoder *in)
{
    td_shape shape = {(int)td_get_below(in, TD_MAX_RANK + 1)};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = td_get_below(in, TD_MAX_ELEMENTS + 1);
    return shape;
}

td_layout td_get_layout(td_decoder *in)
{
    td_layout layout = {td_get_shape(in)};
    for (int d = 0; d < layout.shape.rank; d++)
        layout.strides[d] = td_get_number(in);
    layout.offset = td_get_number(in);
    return layout;
}

td_blob td_get_payload_blob(td_decoder *in)
{
    uint64_t fields[3] = {0};
    const void *bytes =
        td_get_below(in, 2) == TD_PAYLOAD_BLOB ? td_get_bytes(in, sizeof fields) : NULL;
    if (bytes)
        memcpy(fields, bytes, sizeof fields);
    return (td_blob){(int64_t)fields[0], (int64_t)fields[1], fields[2]};
}

td_status td_check_decoded(const td_decoder *in, td_error *error)
{
    return in->failed ? td_fail(error, TD_SESSION_DAMAGED, "a record cannot be read") : TD_OK;
}

td_status td_load_payload(td_decoder *in, td_db_handle *handle, td_space *space, int64_t size,
                          td_blob blob, td_buffer **buffer)
{
    const void *bytes = blob.id ? NULL : td_get_bytes(in, (size_t)size);
    in->failed |= blob.id && blob.size != size;
    TD_TRY(td_check_decoded(in, &handle->job->error));
    TD_TRY(td_buffer_new(handle->job, space, (size_t)size, buffer));

    void *data = (*buffer)->block.data;
    td_status status = TD_OK;
    if (!bytes)
        status = td_blob_load(handle, blob, space, data);
    else if (space)
        status = space->upload(space, handle->job, data, bytes, (size_t)size);
    else
        memcpy(data, bytes, (size_t)size);
    if (status != TD_OK)
        td_buffer_release(*buffer);
    return status;
}

/* Seals. */

static uint64_t checksum_of(const uint8_t *body, size_t size, int64_t session, int64_t number)
{
    return XXH3_64bits_withSeed(body + TD_SEAL_BYTES, size - TD_SEAL_BYTES,
                                (uint64_t)(session ^ number));
}

void td_seal(uint8_t *body, size_t size, int64_t session, int64_t number)
{
    uint64_t checksum = checksum_of(body, size, session, number);
    memcpy(body, &checksum, TD_SEAL_BYTES);
}

td_status td_unseal(const td_field *body, int64_t session, int64_t number, td_decoder *in,
                    td_error *error)
{
    const uint8_t *bytes = body->data;
    uint64_t checksum =
        body->size < TD_SEAL_BYTES ? 0 : checksum_of(bytes, body->size, session, number);
    if (body->size < TD_SEAL_BYTES || memcmp(bytes, &checksum, TD_SEAL_BYTES) != 0)
        return td_fail(error, TD_SESSION_DAMAGED, "record %" PRId64 " fails its checksum", number);
    *in = (td_decoder){bytes + TD_SEAL_BYTES, bytes + body->size};
    return TD_OK;
}

int64_t td_extend_chain(int64_t chain, const void *body)
{
    return (int64_t)XXH3_64bits_withSeed(body, TD_SEAL_BYTES, (uint64_t)chain);
}
