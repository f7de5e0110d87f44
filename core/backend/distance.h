/*
 * The last step of the distance engine, for C and CUDA. An engine first sums the squared
 * differences in the result's dtype. A sum that may have overflowed or underflowed is then
 * recomputed in float64, with scaling.
 */
#pragma once

#include "core/backend/backend.h"
#include "core/backend/scalar/scalar.h"

/* Below this, underflow may have affected a sum of `length` squares. */
TD_SCALAR double td_least_reliable_sum(td_dtype dtype, int64_t length)
{
    return (dtype == TD_FLOAT32 ? FLT_MIN : DBL_MIN) * 8 * (double)length;
}

/* NaN is reliable, since only the elements can cause it. */
#define TD_IS_UNRELIABLE(sum, least) (((sum) < (least)) | ((sum) == INFINITY))

/* One row of an operand. */
typedef struct td_strided_row {
    const void *data;
    td_dtype dtype;
    int64_t offset;
    int64_t step;
} td_strided_row;

/* Rows are counted through all the batches. */
TD_SCALAR td_strided_row td_row_at(const td_view *view, int64_t number)
{
    const td_layout *layout = &view->layout;
    int last = layout->shape.rank - 1;
    td_strided_row row = {view->data, view->dtype, layout->offset, layout->strides[last]};
    for (int d = last - 1; d >= 0; number /= layout->shape.dims[d--])
        row.offset += number % layout->shape.dims[d] * layout->strides[d];
    return row;
}

TD_SCALAR double td_element_of_row(td_strided_row row, int64_t position)
{
    int64_t at = row.offset + position * row.step;
    switch (row.dtype) {
#define TD_READ(enumerator, suffix, type, name, kind)                                              \
    case enumerator: return td_to_f64_##suffix(((const type *)row.data)[at]);
        TD_DTYPES(TD_READ)
#undef TD_READ
    default: return 0;
    }
}

/* Finds the two rows that result `number` is computed from. */
TD_SCALAR void td_rows_of_pair(const td_matmul *matmul, int64_t number, td_strided_row *left,
                               td_strided_row *right)
{
    int down = matmul->left.layout.shape.rank - 2;
    int64_t m = matmul->left.layout.shape.dims[down];
    int64_t n = matmul->right.layout.shape.dims[down];
    *left = td_row_at(&matmul->left, number / n);
    *right = td_row_at(&matmul->right, number / n / m * n + number % n);
}

/* Squared differences, summed at three scales at once. One of the sums is reliable. */
typedef struct td_squares {
    double plain;
    double enlarged;
    double shrunk;
} td_squares;

#define TD_DISTANCE_SCALE 0x1p600

/* Adds the squared differences at positions [first, end). */
TD_SCALAR td_squares td_add_squares(td_squares sums, td_strided_row left, td_strided_row right,
                                    int64_t first, int64_t end)
{
    const double up = TD_DISTANCE_SCALE, down = 1 / TD_DISTANCE_SCALE;
    for (int64_t i = first; i < end; i++) {
        double a = td_element_of_row(left, i), b = td_element_of_row(right, i);
        sums.plain += (a - b) * (a - b);
        sums.enlarged += (a - b) * up * ((a - b) * up);
        sums.shrunk += (a * down - b * down) * (a * down - b * down);
    }
    return sums;
}

TD_SCALAR double td_distance_from(td_squares sums, int64_t length, td_distance_form form)
{
    double sum = sums.plain, unit = 1;
    if (TD_IS_UNRELIABLE(sums.plain, td_least_reliable_sum(TD_FLOAT64, length))) {
        sum = sums.plain < 1 ? sums.enlarged : sums.shrunk;
        unit = sums.plain < 1 ? 1 / TD_DISTANCE_SCALE : TD_DISTANCE_SCALE;
    }
    if (form.is_root)
        return sqrt(sum) * unit;
    td_parts square = td_multiply_parts(td_split(sum), td_split(form.gain));
    square.exponent += 2 * td_split(unit).exponent;
    return td_unsplit(square);
}
