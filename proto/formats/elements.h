/* Elements that come as bytes: raw, in a file, or in base64. */
#pragma once

#include "core/tensor/layout.h"
#include "core/tensor/tensor.h"

/* TD_INVALID_SHAPE unless `size`, the bytes in `what`, is what the dtype and shape call for. */
TD_MUST_CHECK td_status td_check_raw_size(const td_tensor *tensor, const char *what, int64_t size,
                                          td_error *error);

/* Makes each bool 0 or 1, and with `big_endian` reverses the bytes of each wider element. */
void td_normalise_elements(td_dtype dtype, void *data, int64_t count, bool big_endian);

/*
 * Puts a column-major stream in row-major order as it arrives, so that the whole is never held
 * twice. It gathers a batch first, so as to write runs of elements instead of single ones.
 */
typedef struct td_transposer td_transposer;

/* Gives NULL if the two orders are the same for this shape. The job owns the result. */
TD_MUST_CHECK td_status td_transposer_new(td_job *job, const td_tensor *tensor,
                                          td_transposer **transposer);

/* The tensor is complete once all its bytes have been fed. Do not feed more than that. */
void td_transposer_feed(td_transposer *self, const void *bytes, size_t size);
