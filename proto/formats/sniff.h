/* Recognising a body by its bytes, where its Content-Type does not say what it is. */
#pragma once

#include "proto/formats/wire.h"

#define TD_FROM_PYTORCH "safetensors.torch.save_file(torch.load(path), new_path)"

/* How many leading bytes are needed, by td_is_csv and by the rest. Pass all of a shorter body. */
enum { TD_SNIFF_BYTES = 12, TD_SNIFF_TEXT_BYTES = 4096 };

/* Whether the body starts as an npy or a safetensors file does; if so, sets `format`. */
bool td_sniff_file(const unsigned char *start, size_t size, td_format *format);

bool td_is_gzip(const unsigned char *start, size_t size);

/* Whether it starts as a known file does, other than those of td_sniff_file. */
bool td_has_magic(const unsigned char *start, size_t size);

/* Fails with TD_INVALID_FILE, and advice on converting it, for such a file that is not `expected`.
 */
TD_MUST_CHECK td_status td_refuse_foreign_file(const unsigned char *start, size_t size,
                                               const char *expected, td_error *error);

/* The first says whether to ask the second, which tells CSV from JSON. Both need a NUL to follow.
 */
bool td_may_be_csv(const unsigned char *start, size_t size, bool is_said_to_be);
bool td_is_csv(const char *text, size_t size, bool is_said_to_be);

/* The format of a body that is neither raw nor CSV. */
TD_MUST_CHECK td_status td_sniff(const unsigned char *start, size_t size, td_format *format,
                                 td_error *error);

/* Byte order marks. The length is 0 where there is none. */
bool td_has_utf16_mark(const unsigned char *start, size_t size);
size_t td_utf8_mark_length(const char *start, size_t size);

/*
 * Whether bytes read as text: they have no control characters, and are UTF-8, or else mostly ASCII,
 * as a file in Latin-1 or in UTF-16 with a byte order mark is.
 */
bool td_is_text(const unsigned char *bytes, size_t size);
