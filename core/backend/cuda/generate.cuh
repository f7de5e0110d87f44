/* Writing the source of a kernel for one expression. */
#pragma once

#include "core/backend/cuda/gpu.cuh"
#include "core/backend/cuda/kernels/walk.cuh"

#include <string>

enum td_engine { TD_ENGINE_MAP, TD_ENGINE_REDUCE, TD_ENGINE_SCAN, TD_ENGINE_TOP };

/* What an engine wants of a compiled kernel. */
struct td_variant {
    td_engine engine;
    td_dtype dtype; /* that the expression's value is cast to */
    int width, depth, block;
    int aligned;      /* whether every vector starts at a multiple of its width */
    int team_bits;    /* of the threads that share a row that the expression reduces */
    int arguments[5]; /* of the engine's template in kernels/ */
};

struct td_layout_key {
    td_form form;
    uint8_t rank; /* 0 if an element's offset is its position */
    bool gathers;
    uint8_t walked_as; /* the first source with this shape and these strides */
};

/* An instruction, whose operands are the numbers of earlier ones, or of a source. */
struct td_step_key {
    uint8_t fn, dtype, operands[3], reducer;
};

/* All that a kernel's code depends on. Keys are compared by their bytes, and have no padding. */
struct td_kernel_key {
    td_variant variant;
    bool narrow; /* positions and offsets fit an int32 */
    uint8_t step_count;
    uint16_t source_count;
    td_step_key steps[TD_MAX_INSTRUCTIONS];
    td_layout_key sources[TD_MAX_SOURCES];
};

/* It defines `kernel(work, operands, first_block)`, and holds nothing that a user wrote. */
std::string td_generate(const td_kernel_key &key);
