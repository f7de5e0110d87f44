/* Makes a td_map_kernel of a scalar function. */
#pragma once

#include "core/backend/cpu/kernels/level.h"

#define TD_UNARY_LOOP(kernel, result_type, operand_type, function)                                 \
    static void kernel(void *out, const void *a, const void *b, const void *c, int64_t count)      \
    {                                                                                              \
        (void)b, (void)c;                                                                          \
        TD_VECTOR_LOOP                                                                             \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((result_type *)out)[i] = function(((const operand_type *)a)[i]);                      \
    }

#define TD_BINARY_LOOP(kernel, result_type, operand_type, function)                                \
    static void kernel(void *out, const void *a, const void *b, const void *c, int64_t count)      \
    {                                                                                              \
        (void)c;                                                                                   \
        TD_VECTOR_LOOP                                                                             \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((result_type *)out)[i] =                                                              \
                function(((const operand_type *)a)[i], ((const operand_type *)b)[i]);              \
    }
