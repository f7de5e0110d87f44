#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { TD_MAX_RANK = 16 };

/* An empty tensor whose nested form has more rows than this is written as "data": []. */
enum { TD_MAX_EMPTY_ROWS = 1 << 16 };

/* Bounds the product of a shape's non-zero dims, so that no stride or byte count overflows. */
#define TD_MAX_ELEMENTS (INT64_C(1) << 59)

typedef struct td_shape {
    int rank;
    int64_t dims[TD_MAX_RANK];
} td_shape;

/* Returned by value, so that `td_shape_text(shape).text` can be an argument to a message. */
typedef struct td_short_text {
    char text[TD_MAX_RANK * 22 + 4];
} td_short_text;

/* TD_INVALID_SHAPE for a negative dim, or for more than TD_MAX_ELEMENTS. */
TD_MUST_CHECK td_status td_shape_check(const td_shape *shape, td_error *error);

/* The product of dims [first, end), and of them all, in a shape that passed td_shape_check. */
int64_t td_shape_span(const td_shape *shape, int first, int end);
int64_t td_shape_count(const td_shape *shape);

bool td_shape_equal(const td_shape *a, const td_shape *b);

/* False if the two do not broadcast. `result` may be either of them. */
bool td_shape_broadcast(const td_shape *a, const td_shape *b, td_shape *result);

/* "[2, 3]". */
td_short_text td_shape_text(const td_shape *shape);

/* The coordinates of row-major `position`, as "[1][2]"; empty at rank 0. */
td_short_text td_position_text(const td_shape *shape, int64_t position);
