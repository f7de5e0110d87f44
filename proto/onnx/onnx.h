/*
 * ONNX models, as stored programs. A model is stored as its file, less the elements of its
 * initializers, which become tensors. Importing makes a step of each node.
 */
#pragma once

#include "core/run/definition.h"

#define TD_ONNX_MEDIA_TYPE "application/x-onnx"

/* Whether it starts with the field that exporters write first, as every stripped model does. */
static inline bool td_is_onnx(const void *start, size_t size)
{
    return size > 0 && *(const char *)start == '\b';
}

/* Makes the source to store, as a uint8 vector that the job owns. */
TD_MUST_CHECK td_status td_onnx_strip(td_job *job, const void *file, size_t size,
                                      td_tensor *source);

td_source_reader td_onnx_import;

/* Reads the file's initializers, as one literal for each of its definition's weights. */
TD_MUST_CHECK td_status td_onnx_read_weights(td_job *job, const void *file, size_t size,
                                             const td_definition *definition, td_input **weights);
