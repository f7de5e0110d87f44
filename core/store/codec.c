#include "core/store/codec.h"

#include <xxhash.h>

/* A code is a position in this list, so it only ever grows at the end. */
static const td_dtype dtypes[] = {TD_BOOL,     TD_UINT8,   TD_UINT16, TD_UINT32, TD_UINT64,
                                  TD_INT8,     TD_INT16,   TD_INT32,  TD_INT64,  TD_FLOAT16,
                                  TD_BFLOAT16, TD_FLOAT32, TD_FLOAT64};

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

void td_put_word(td_encoder *out, uint64_t word)
{
    td_put_bytes(out, &word, sizeof word);
}

void td_put_dtype(td_encoder *out, td_dtype dtype)
{
    int code = 0;
    while (dtypes[code] != dtype)
        code++;
    td_put_number(out, code);
}

void td_put_shape(td_encoder *out, const td_shape *shape)
{
    td_put_number(out, shape->rank);
    for (int d = 0; d < shape->rank; d++)
        td_put_number(out, shape->dims[d]);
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

uint64_t td_get_word(td_decoder *in)
{
    uint64_t word = 0;
    const void *bytes = td_get_bytes(in, sizeof word);
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return word;
}

const char *td_get_name(td_decoder *in)
{
    const char *name =
        td_get_bytes(in, strnlen((const char *)in->at, (size_t)(in->end - in->at)) + 1);
    return name ? name : "";
}

td_dtype td_get_dtype(td_decoder *in)
{
    return dtypes[td_get_below(in, TD_COUNT_OF(dtypes))];
}

td_shape td_get_shape(td_decoder *in)
{
    td_shape shape = {(int)td_get_below(in, TD_MAX_RANK + 1)};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = td_get_below(in, TD_MAX_ELEMENTS + 1);
    return shape;
}

td_status td_check_decoded(const td_decoder *in, td_error *error)
{
    return in->failed ? td_fail(error, TD_SESSION_DAMAGED, "a row cannot be read") : TD_OK;
}

/* Seals. */

void td_seal(uint8_t *body, size_t size, uint64_t seed)
{
    td_put_word(&(td_encoder){body},
                XXH3_64bits_withSeed(body + TD_SEAL_BYTES, size - TD_SEAL_BYTES, seed));
}

td_status td_unseal(const td_field *body, uint64_t seed, td_decoder *in, td_error *error)
{
    const uint8_t *bytes = body->data ? body->data : "";
    *in = (td_decoder){bytes, bytes + body->size};
    uint64_t seal = td_get_word(in);
    if (in->failed || seal != XXH3_64bits_withSeed(in->at, (size_t)(in->end - in->at), seed))
        return td_fail(error, TD_SESSION_DAMAGED, "a row fails its checksum");
    return TD_OK;
}
