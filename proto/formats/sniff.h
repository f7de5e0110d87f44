/* Recognising a body by its bytes, where its Content-Type does not say what it is. */
#pragma once

#include "proto/formats/wire.h"

/* How many leading bytes are needed. Pass all of a shorter body. */
enum { TD_SNIFF_BYTES = 12 };

/* Whether the body starts as an npy or a safetensors file does; if so, sets `format`. */
bool td_sniff_file(const unsigned char *start, size_t size, td_format *format);

/* Fails with TD_INVALID_FILE, and advice on converting it, for a known but unsupported format. */
TD_MUST_CHECK td_status td_refuse_foreign_file(const unsigned char *start, size_t size,
                                               td_error *error);

/* The format of a body that cannot be raw. */
TD_MUST_CHECK td_status td_sniff(const unsigned char *start, size_t size, td_format *format,
                                 td_error *error);

/*
 * Whether bytes read as text: they have no control characters, and are UTF-8, or else mostly ASCII,
 * as a file in Latin-1 or in UTF-16 with a byte order mark is.
 */
bool td_is_text(const unsigned char *bytes, size_t size);
