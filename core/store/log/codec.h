/* The pieces that records and checkpoints are made of. docs/store-format.md specifies them. */
#pragma once

#include "core/store/blob/blob.h"

typedef enum td_payload_tag { TD_PAYLOAD_INLINE = 0, TD_PAYLOAD_BLOB = 1 } td_payload_tag;

/* Writes at `data`. If that is NULL it only counts, to size the buffer for a second pass. */
typedef struct td_encoder {
    uint8_t *data;
    size_t size;
} td_encoder;

void td_put_number(td_encoder *out, int64_t number);
void td_put_bytes(td_encoder *out, const void *bytes, size_t size);
void td_put_name(td_encoder *out, const char *name);
void td_put_dtype(td_encoder *out, td_dtype dtype);
void td_put_shape(td_encoder *out, const td_shape *shape);
void td_put_layout(td_encoder *out, const td_layout *layout);

/* Encodes `size` bytes of a buffer inline, or `blob` if it has an id or the size requires one. */
TD_MUST_CHECK td_status td_put_payload(td_encoder *out, td_job *job, const td_buffer *buffer,
                                       int64_t size, td_blob blob);
void td_put_blob(td_encoder *out, td_blob blob);

/* Reading past the end, or a value out of range, gives zeros and sets `failed`. */
typedef struct td_decoder {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} td_decoder;

int64_t td_get_number(td_decoder *in);
int64_t td_get_below(td_decoder *in, int64_t limit);   /* in [0, limit) */
const void *td_get_bytes(td_decoder *in, size_t size); /* NULL on failure */
const char *td_get_name(td_decoder *in);
td_dtype td_get_dtype(td_decoder *in);
td_shape td_get_shape(td_decoder *in);
td_layout td_get_layout(td_decoder *in);

/* Loads a `size`-byte payload into a new buffer. `blob` comes from td_get_payload_blob. */
TD_MUST_CHECK td_status td_load_payload(td_decoder *in, td_db_handle *handle, td_space *space,
                                        int64_t size, td_blob blob, td_buffer **buffer);

/* Reads a payload's tag, and its blob if it has one. */
td_blob td_get_payload_blob(td_decoder *in);

/*
 * A row's body starts with a seal: a checksum of the rest, seeded with the row's session and
 * number, which detects both damage and a misplaced row. Leave room for it, then call td_seal.
 */
enum { TD_SEAL_BYTES = 8 };
void td_seal(uint8_t *body, size_t size, int64_t session, int64_t number);
TD_MUST_CHECK td_status td_unseal(const td_field *body, int64_t session, int64_t number,
                                  td_decoder *in, td_error *error);

/* Folds a sealed batch into the hash chain of the batches before it. */
int64_t td_extend_chain(int64_t chain, const void *body);

TD_MUST_CHECK td_status td_check_decoded(const td_decoder *in, td_error *error);

/* The on-disk codes of enumerators, which never change. -1 for an enumerator that has none. */
int td_code_of_fn(td_fn fn);
td_fn td_get_fn(td_decoder *in);
int td_code_of_mode(td_scatter_mode mode);
td_scatter_mode td_get_mode(td_decoder *in);

typedef enum td_node_tag {
    TD_TAG_STORED = 0,
    TD_TAG_VALUE = 1,
    TD_TAG_CONSTANT = 2,
    TD_TAG_BLANK = 3,
    TD_TAG_MAP = 4,
    TD_TAG_GATHER = 5,
    TD_TAG_ASSIGN = 6,
    TD_TAG_SCATTER = 7,
    TD_TAG_COUNT
} td_node_tag;
