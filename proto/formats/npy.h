/*
 * NumPy's file format: a magic string, a version, the header's length in two bytes (version 1) or
 * four, the header as a Python dict literal, and then the elements.
 */
#pragma once

#include "proto/formats/contents.h"
#include "proto/json/writer.h"

#define TD_NPY_MAGIC "\x93NUMPY"

/* Enough of a file to tell where its header ends. */
enum { TD_NPY_PREFIX_BYTES = 12 };

TD_MUST_CHECK td_status td_npy_measure(const unsigned char *prefix, int64_t *header_end,
                                       td_error *error);

/* `file` is the first `header_end` bytes, and a NUL. */
TD_MUST_CHECK td_status td_npy_read_header(td_job *job, const char *file, int64_t header_end,
                                           const td_wire *wire, td_body_contents *contents);

bool td_npy_has_dtype(td_dtype dtype);

/* All that comes before the elements. */
void td_npy_write_header(td_writer *writer, const td_tensor *tensor);
