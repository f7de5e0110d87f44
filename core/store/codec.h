/* The pieces that the store's rows are made of. docs/store-format.md specifies them. */
#pragma once

#include "core/store/db/db.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

/* Writes at `data`. If that is NULL it only counts, to size the buffer for a second pass. */
typedef struct td_encoder {
    uint8_t *data;
    size_t size;
} td_encoder;

enum { TD_LONGEST_NUMBER = 10 };

void td_put_number(td_encoder *out, int64_t number);
void td_put_word(td_encoder *out, uint64_t word);
void td_put_bytes(td_encoder *out, const void *bytes, size_t size);
void td_put_dtype(td_encoder *out, td_dtype dtype);
void td_put_shape(td_encoder *out, const td_shape *shape);

/* Reading past the end, or a value out of range, gives zeros and sets `failed`. */
typedef struct td_decoder {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} td_decoder;

int64_t td_get_number(td_decoder *in);
int64_t td_get_below(td_decoder *in, int64_t limit); /* in [0, limit) */
uint64_t td_get_word(td_decoder *in);
const void *td_get_bytes(td_decoder *in, size_t size); /* NULL on failure */
const char *td_get_name(td_decoder *in);
td_dtype td_get_dtype(td_decoder *in);
td_shape td_get_shape(td_decoder *in);

TD_MUST_CHECK td_status td_check_decoded(const td_decoder *in, td_error *error);

/*
 * A body starts with a seal: a checksum of the rest, whose seed says where the body belongs. That
 * detects both damage and a misplaced row. Leave room for it, then call td_seal.
 */
enum { TD_SEAL_BYTES = 8 };
void td_seal(uint8_t *body, size_t size, uint64_t seed);
TD_MUST_CHECK td_status td_unseal(const td_field *body, uint64_t seed, td_decoder *in,
                                  td_error *error);
