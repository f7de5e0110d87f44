/* The documented limits of the wire formats. Exceeding one is TD_LIMIT_EXCEEDED. */
#pragma once

#include "core/store/store.h"

enum {
    TD_MAX_JSON_BYTES = 512 << 20,
    TD_MAX_JSON_DEPTH = 32,

    /* Keys, strings, objects and the like. An array of numbers counts as one, however large. */
    TD_MAX_JSON_VALUES = 1000000,

    TD_MAX_NPY_HEADER_BYTES = 64 << 10,
    TD_MAX_SAFETENSORS_HEADER_BYTES = 100000000,

    TD_MAX_FILE_TENSORS = TD_MAX_SESSION_TENSORS, /* so that every export imports */

    TD_MAX_ONNX_BYTES = INT32_MAX, /* as in protobuf */
    TD_MAX_ONNX_DEPTH = 32,        /* of subgraphs and functions */

    TD_MAX_CSV_COLUMNS = TD_MAX_FILE_TENSORS,
    TD_MAX_CSV_ROW_BYTES = 32 << 20,
    TD_MAX_CSV_SKIPPED_LINES = 1 << 20, /* they take time but no memory, and gzip makes them free */
};
