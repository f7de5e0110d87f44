/*
 * The safetensors format: the header's length in eight bytes, the header as JSON, and then data
 * that the header's offsets cover exactly.
 */
#pragma once

#include "proto/formats/contents.h"
#include "proto/json/writer.h"

enum { TD_SAFETENSORS_PREFIX_BYTES = 8 };

TD_MUST_CHECK td_status td_safetensors_measure(const unsigned char *prefix, int64_t *header_end,
                                               td_error *error);

/* `file` is the first `header_end` bytes, and a NUL. */
TD_MUST_CHECK td_status td_safetensors_read_header(td_job *job, const char *file,
                                                   int64_t header_end, td_body_contents *contents);

/*
 * To write a header: begin it in an empty writer, write any `__metadata__`, add the tensors in the
 * order of their data, and end it.
 */
void td_safetensors_begin(td_writer *writer);
void td_safetensors_add(td_writer *writer, const char *name, const td_tensor *tensor,
                        int64_t offset);
void td_safetensors_end(td_writer *writer);
