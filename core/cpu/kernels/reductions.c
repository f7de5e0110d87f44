/* Reductions and scans. Lanes are spelled out, so that every CPU level adds in the same order. */
#include "core/cpu/kernels/level.h"

/* A float64 mean also sums its elements at this scale, where no sum can overflow. */
#define MEAN_SCALE 0x1p-64

/* How floats, and wrapping integers, are totalled. */
typedef enum total { SUM, SCALED_SUM, SQUARES, PRODUCT } total;

/* Given an array of lanes, the compiler keeps some of them in memory. */
typedef double quad __attribute__((vector_size(4 * sizeof(double))));
enum { QUADS = 4 };
_Static_assert(4 * QUADS == TD_LANES, "the quads hold the lanes");

/* For doubles and quads alike. */
#define COMBINE(kind, a, b) ((kind) == PRODUCT ? (a) * (b) : (a) + (b))
#define TERM(kind, x) ((kind) == SQUARES ? (x) * (x) : (kind) == SCALED_SUM ? (x)*MEAN_SCALE : (x))
#define ACCUMULATE(kind, so_far, x) COMBINE(kind, so_far, TERM(kind, x))

INLINE double accumulate_real(total kind, double so_far, double element)
{
    return ACCUMULATE(kind, so_far, element);
}

INLINE int64_t combine_whole(total kind, int64_t a, int64_t b)
{
    return kind == PRODUCT ? td_mul_i64(a, b) : td_add_i64(a, b);
}

#define TD_TEMPLATE "core/cpu/kernels/reductions_template.h"
#include "core/ops/scalar/each_dtype.h"

/*
 * By their bits, which vectorises. As signed integers, positive floats are in order and negative
 * ones in reverse; as unsigned ones, a negative NaN is above everything else.
 */
static void largest_f32(void *out, const void *in, int64_t count)
{
    int32_t highest = INT32_MIN;
    int32_t lowest = INT32_MAX;
    uint32_t most_negative = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = td_bits_f32(((const float *)in)[i]);
        highest = td_maximum_i32(highest, (int32_t)bits);
        lowest = td_minimum_i32(lowest, (int32_t)bits);
        most_negative = td_maximum_u32(most_negative, bits);
    }
    float largest = td_from_bits_f32((uint32_t)(highest >= 0 ? highest : lowest));
    *(float *)out = isnan(td_from_bits_f32(most_negative)) ? NAN : largest;
}

/* The first true. */

static void first_rows(td_partials out, const void *in, td_extent extent, int64_t position)
{
    const uint8_t *end = (const uint8_t *)in + extent.rows * extent.columns;
    const uint8_t *found = memchr(in, 1, (size_t)(extent.rows * extent.columns));
    for (int64_t row = 0; row < extent.rows; row++) {
        const uint8_t *run = (const uint8_t *)in + row * extent.columns;
        if (found && found < run)
            found = memchr(run, 1, (size_t)(end - run));
        bool is_here = found && found < run + extent.columns;
        out.values[row].whole = is_here ? position + (found - run) : INT64_MAX;
    }
}

static void first_columns(td_partials into, const void *in, int64_t step, td_extent extent,
                          int64_t position)
{
    int64_t *restrict firsts = &into.values->whole;
    for (int64_t row = 0; row < extent.rows; row++) {
        const uint8_t *restrict run = (const uint8_t *)in + row * step;
        if (!memchr(run, 1, (size_t)extent.columns))
            continue;
        for (int64_t i = 0; i < extent.columns; i++)
            firsts[i] = td_min(firsts[i], run[i] ? position + row : INT64_MAX);
    }
}

/* Merging. */

static void merge_firsts(td_partials into, td_partials later, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        into.values[i].whole = td_min(into.values[i].whole, later.values[i].whole);
}

static void merge_maxima(td_partials into, td_partials later, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        into.values[i].whole = td_max(into.values[i].whole, later.values[i].whole);
}

static void merge_argmax(td_partials into, td_partials later, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (later.extras[i].whole > into.extras[i].whole) {
            into.extras[i] = later.extras[i];
            into.values[i] = later.values[i];
        }
    }
}

/* Accumulating one row of partial results is merging them. */
#define MERGE_AS_ROW(name, columns)                                                                \
    static void name(td_partials into, td_partials later, int64_t count)                           \
    {                                                                                              \
        columns(into, later.values, count, (td_extent){1, count}, 0);                              \
    }
MERGE_AS_ROW(merge_real_sums, sum_columns_f64)
MERGE_AS_ROW(merge_whole_sums, sum_columns_i64)
MERGE_AS_ROW(merge_real_products, product_columns_f64)
MERGE_AS_ROW(merge_whole_products, product_columns_i64)

/* Means. */

static void finish_mean(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real /= (double)length;
}

static void wide_mean_rows(td_partials out, const void *in, td_extent extent, int64_t position)
{
    sum_rows_f64(out, in, extent, position);
    total_rows_f64(SCALED_SUM, out.extras, in, extent);
}

static void wide_mean_columns(td_partials into, const void *in, int64_t step, td_extent extent,
                              int64_t position)
{
    sum_columns_f64(into, in, step, extent, position);
    total_columns_f64(SCALED_SUM, into.extras, in, step, extent);
}

static void merge_two_sums(td_partials into, td_partials later, int64_t count)
{
    merge_real_sums(into, later, count);
    merge_real_sums((td_partials){into.extras}, (td_partials){later.extras}, count);
}

static void finish_wide_mean(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++) {
        double sum = partials.values[i].real;
        partials.values[i].real = isfinite(sum)
                                      ? sum / (double)length
                                      : partials.extras[i].real / (double)length / MEAN_SCALE;
    }
}

/* Spreads: the extra is the sum of the squares. */

static void spread_rows(td_partials out, const void *in, td_extent extent, int64_t position)
{
    sum_rows_f64(out, in, extent, position);
    total_rows_f64(SQUARES, out.extras, in, extent);
}

static void spread_columns(td_partials into, const void *in, int64_t step, td_extent extent,
                           int64_t position)
{
    sum_columns_f64(into, in, step, extent, position);
    total_columns_f64(SQUARES, into.extras, in, step, extent);
}

static void finish_spread(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real =
            td_spread(partials.values[i].real, partials.extras[i].real, (double)length);
}

void TD_AT_LEVEL(td_load_reductions)(td_kernels *kernels)
{
    const td_slot zero = {.whole = 0};
    const td_slot lowest = {.whole = INT64_MIN};
    td_reduce_kernels(*table)[TD_DTYPE_COUNT] = kernels->reduce;

    /* clang-format off */
#define ROW(reducer, dtype, ...) table[TD_REDUCE_##reducer][TD_##dtype] = (td_reduce_kernels){__VA_ARGS__}
    ROW(SUM, BOOL, zero, zero, TD_INT64, sum_rows_b8, sum_columns_b8, merge_whole_sums);
    ROW(SUM, INT32, zero, zero, TD_INT64, sum_rows_i32, sum_columns_i32, merge_whole_sums);
    ROW(SUM, INT64, zero, zero, TD_INT64, sum_rows_i64, sum_columns_i64, merge_whole_sums);
    ROW(SUM, FLOAT32, zero, zero, TD_FLOAT64, sum_rows_f32, sum_columns_f32, merge_real_sums);
    ROW(SUM, FLOAT64, zero, zero, TD_FLOAT64, sum_rows_f64, sum_columns_f64, merge_real_sums);
    ROW(MEAN, FLOAT32, zero, zero, TD_FLOAT64, sum_rows_f32, sum_columns_f32, merge_real_sums, finish_mean);
    ROW(MEAN, FLOAT64, zero, zero, TD_FLOAT64, wide_mean_rows, wide_mean_columns, merge_two_sums, finish_wide_mean, .has_extras = true);
    ROW(SPREAD, FLOAT64, zero, zero, TD_FLOAT64, spread_rows, spread_columns, merge_two_sums, finish_spread, .has_extras = true);
    ROW(PROD, INT64, {.whole = 1}, zero, TD_INT64, product_rows_i64, product_columns_i64, merge_whole_products);
    ROW(PROD, FLOAT64, {.real = 1}, zero, TD_FLOAT64, product_rows_f64, product_columns_f64, merge_real_products);
    ROW(MAX, INT32, lowest, zero, TD_INT64, max_rows_i32, max_columns_i32, merge_maxima);
    ROW(MAX, INT64, lowest, zero, TD_INT64, max_rows_i64, max_columns_i64, merge_maxima);
    ROW(ARGMAX, INT32, zero, lowest, TD_INT64, argmax_rows_i32, argmax_columns_i32, merge_argmax, .has_extras = true);
    ROW(ARGMAX, INT64, zero, lowest, TD_INT64, argmax_rows_i64, argmax_columns_i64, merge_argmax, .has_extras = true);
    ROW(FIRST, BOOL, {.whole = INT64_MAX}, zero, TD_INT64, first_rows, first_columns, merge_firsts);
#undef ROW
    /* clang-format on */

    kernels->largest[TD_UINT8] = largest_u8;
    kernels->largest[TD_UINT16] = largest_u16;
    kernels->largest[TD_INT8] = largest_i8;
    kernels->largest[TD_INT16] = largest_i16;
    kernels->largest[TD_INT32] = largest_i32;
    kernels->largest[TD_INT64] = largest_i64;
    kernels->largest[TD_FLOAT32] = largest_f32;
    kernels->scan[TD_INT64] = scan_i64;
    kernels->scan[TD_FLOAT64] = scan_f64;
    kernels->scan_rows[TD_INT64] = scan_rows_i64;
    kernels->scan_rows[TD_FLOAT64] = scan_rows_f64;
}
