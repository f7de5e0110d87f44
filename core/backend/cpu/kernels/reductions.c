/* Reductions and scans. Lanes are spelled out, so that every CPU level adds in the same order. */
#include "core/backend/cpu/kernels/vectors.h"

#include <fenv.h>

/* The ways to total floats, or wrapping integers. */
typedef enum total { SUM, SCALED_SUM, SQUARES, WHOLE_PARTS, FRACTIONS, PRODUCT } total;

/* A vector type, since the compiler would keep part of a plain array of lanes in memory. */
typedef double quad __attribute__((vector_size(4 * sizeof(double))));
enum { QUADS = 4 };
_Static_assert(4 * QUADS == TD_LANES, "the quads hold the lanes");

/* For doubles and quads alike. */
#define COMBINE(kind, a, b) ((kind) == PRODUCT ? (a) * (b) : (a) + (b))
#define TERM(kind, x)                                                                              \
    ((kind) == SQUARES       ? (x) * (x)                                                           \
     : (kind) == SCALED_SUM  ? (x)*TD_SUM_SCALE                                                    \
     : (kind) == WHOLE_PARTS ? TD_WHOLE_PART(x)                                                    \
     : (kind) == FRACTIONS   ? (x)-TD_WHOLE_PART(x)                                                \
                             : (x))
#define ACCUMULATE(kind, so_far, x) COMBINE(kind, so_far, TERM(kind, x))

INLINE double accumulate_real(total kind, double so_far, double element)
{
    return ACCUMULATE(kind, so_far, element);
}

INLINE int64_t combine_whole(total kind, int64_t a, int64_t b)
{
    return kind == PRODUCT ? td_mul_i64(a, b) : td_add_i64(a, b);
}

#define TD_TEMPLATE "core/backend/cpu/kernels/reductions_template.h"
#include "core/backend/scalar/each_dtype.h"

/*
 * Compares the floats' bits, which vectorises. As signed integers, positive floats are in order and
 * negative ones in reverse; as unsigned ones, a negative NaN is above everything else.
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

/* The conversions are off the chain of dependent additions, so here they cost nothing. */
static void scan_narrow(float *out, double *carried, const float *in, int64_t count)
{
    double sum = *carried;
    for (int64_t i = 0; i < count; i++)
        out[i] = (float)(sum += in[i]);
    *carried = sum;
}

/* TD_REDUCE_FIRST: the position of the first true. */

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

/* Merges partial results by accumulating them as one more row. */
#define MERGE_AS_ROW(name, columns)                                                                \
    static void name(td_partials into, td_partials later, int64_t count)                           \
    {                                                                                              \
        columns(into, later.values, count, (td_extent){1, count}, 0);                              \
    }
MERGE_AS_ROW(merge_real_sums, sum_columns_f64)
MERGE_AS_ROW(merge_whole_sums, sum_columns_i64)
MERGE_AS_ROW(merge_real_products, product_columns_f64)
MERGE_AS_ROW(merge_whole_products, product_columns_i64)

static void finish_mean(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real /= (double)length;
}

/* Reducers that keep a second total as the extra. */

#define TWO_TOTALS(name, suffix, value_kind, extra_kind)                                           \
    static void name##_rows(td_partials out, const void *in, td_extent extent, int64_t position)   \
    {                                                                                              \
        (void)position;                                                                            \
        total_rows_##suffix(value_kind, out.values, in, extent);                                   \
        total_rows_##suffix(extra_kind, out.extras, in, extent);                                   \
    }                                                                                              \
    static void name##_columns(td_partials into, const void *in, int64_t step, td_extent extent,   \
                               int64_t position)                                                   \
    {                                                                                              \
        (void)position;                                                                            \
        total_columns_##suffix(value_kind, into.values, in, step, extent);                         \
        total_columns_##suffix(extra_kind, into.extras, in, step, extent);                         \
    }
TWO_TOTALS(wide_sum, f64, SUM, SCALED_SUM)
TWO_TOTALS(spread, f64, SUM, SQUARES)
TWO_TOTALS(narrow_excess, f32, FRACTIONS, WHOLE_PARTS)
TWO_TOTALS(wide_excess, f64, FRACTIONS, WHOLE_PARTS)

/* Splitting a float32 from 0 to 1 is exact, so it needs no float64. */
static void split_excess_rows(td_partials out, const void *in, td_extent extent, int64_t position)
{
    if (extent.columns < TD_FEWEST_IN_LANES) {
        narrow_excess_rows(out, in, extent, position);
        return;
    }
    for (int64_t row = 0; row < extent.rows; row++) {
        const float *run = (const float *)in + row * extent.columns;
        float fractions[TD_RUN];
        int32_t ones = 0;
        for (int64_t i = 0; i < extent.columns; i++) {
            ones += run[i] > 0.5F;
            fractions[i] = run[i] - (run[i] > 0.5F ? 1.0F : 0);
        }
        out.values[row].real = total_of_run_f32(SUM, fractions, extent.columns);
        out.extras[row].real = ones;
    }
}

static void merge_two_sums(td_partials into, td_partials later, int64_t count)
{
    merge_real_sums(into, later, count);
    merge_real_sums((td_partials){into.extras}, (td_partials){later.extras}, count);
}

static void finish_wide_mean(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real =
            td_wide_quotient(partials.values[i].real, partials.extras[i].real, (double)length);
}

static void finish_wide_sum(td_partials partials, int64_t count, int64_t length)
{
    (void)length;
    finish_wide_mean(partials, count, 1);
}

static void finish_excess(td_partials partials, int64_t count, int64_t length)
{
    (void)length;
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real += partials.extras[i].real - 1;
}

static void finish_spread(td_partials partials, int64_t count, int64_t length)
{
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real =
            td_spread(partials.values[i].real, partials.extras[i].real, (double)length);
}

/*
 * Products of mantissas, with the sum of the exponents as the extra. No more than a run is
 * multiplied between merges, so the mantissas stay in range.
 */

INLINE void split_run(double *mantissas, double *exponents, const double *in, int64_t count)
{
    TD_VECTOR_LOOP
    for (int64_t i = 0; i < count; i++) {
        double element = in[i];
        mantissas[i] = td_split(element).mantissa;
        exponents[i] = td_split(element).exponent;
    }
}

static void split_product_rows(td_partials out, const void *in, td_extent extent, int64_t position)
{
    (void)position;
    double mantissas[TD_RUN], exponents[TD_RUN];
    for (int64_t row = 0; row < extent.rows; row++) {
        split_run(mantissas, exponents, (const double *)in + row * extent.columns, extent.columns);
        out.values[row].real = total_of_run_f64(PRODUCT, mantissas, extent.columns);
        out.extras[row].real = total_of_run_f64(SUM, exponents, extent.columns);
    }
}

static void split_product_columns(td_partials into, const void *in, int64_t step, td_extent extent,
                                  int64_t position)
{
    (void)position;
    for (int64_t row = 0; row < extent.rows; row++) {
        const double *run = (const double *)in + row * step;
        TD_VECTOR_LOOP
        for (int64_t i = 0; i < extent.columns; i++) {
            into.values[i].real *= td_split(run[i]).mantissa;
            into.extras[i].real += td_split(run[i]).exponent;
        }
    }
}

static td_parts parts_at(td_partials partials, int64_t i)
{
    return (td_parts){partials.values[i].real, partials.extras[i].real};
}

static void merge_split_products(td_partials into, td_partials later, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        td_parts product = td_multiply_parts(parts_at(into, i), parts_at(later, i));
        into.values[i].real = product.mantissa;
        into.extras[i].real = product.exponent;
    }
}

static void finish_split_product(td_partials partials, int64_t count, int64_t length)
{
    (void)length;
    for (int64_t i = 0; i < count; i++)
        partials.values[i].real = td_unsplit(parts_at(partials, i));
}

/* clang-format off */
static const td_reduce_kernels
    wide_sum = {{0}, {0}, TD_FLOAT64, wide_sum_rows, wide_sum_columns, merge_two_sums, finish_wide_sum, .has_extras = true},
    wide_mean = {{0}, {0}, TD_FLOAT64, wide_sum_rows, wide_sum_columns, merge_two_sums, finish_wide_mean, .has_extras = true},
    split_product = {{.real = 1}, {0}, TD_FLOAT64, split_product_rows, split_product_columns, merge_split_products, finish_split_product, .has_extras = true};
/* clang-format on */

void TD_AT_LEVEL(td_load_reductions)(td_kernels *kernels)
{
    const td_accumulator zero = {.whole = 0};
    const td_accumulator lowest = {.whole = INT64_MIN};
    td_reduce_kernels(*table)[TD_DTYPE_COUNT] = kernels->reduce;

    /* clang-format off */
#define ROW(reducer, dtype, ...) table[TD_REDUCE_##reducer][TD_##dtype] = (td_reduce_kernels){__VA_ARGS__}
    ROW(SUM, BOOL, zero, zero, TD_INT64, sum_rows_b8, sum_columns_b8, merge_whole_sums);
    ROW(SUM, INT32, zero, zero, TD_INT64, sum_rows_i32, sum_columns_i32, merge_whole_sums);
    ROW(SUM, INT64, zero, zero, TD_INT64, sum_rows_i64, sum_columns_i64, merge_whole_sums);
    ROW(SUM, FLOAT32, zero, zero, TD_FLOAT64, sum_rows_f32, sum_columns_f32, merge_real_sums);
    ROW(SUM, FLOAT64, zero, zero, TD_FLOAT64, sum_rows_f64, sum_columns_f64, merge_real_sums, .retry_on = FE_OVERFLOW, &wide_sum);
    ROW(MEAN, FLOAT32, zero, zero, TD_FLOAT64, sum_rows_f32, sum_columns_f32, merge_real_sums, finish_mean);
    ROW(MEAN, FLOAT64, zero, zero, TD_FLOAT64, sum_rows_f64, sum_columns_f64, merge_real_sums, finish_mean, .retry_on = FE_OVERFLOW, &wide_mean);
    ROW(EXCESS, FLOAT32, zero, zero, TD_FLOAT64, split_excess_rows, narrow_excess_columns, merge_two_sums, finish_excess, .has_extras = true);
    ROW(EXCESS, FLOAT64, zero, zero, TD_FLOAT64, wide_excess_rows, wide_excess_columns, merge_two_sums, finish_excess, .has_extras = true);
    ROW(SPREAD, FLOAT64, zero, zero, TD_FLOAT64, spread_rows, spread_columns, merge_two_sums, finish_spread, .has_extras = true);
    ROW(PROD, INT64, {.whole = 1}, zero, TD_INT64, product_rows_i64, product_columns_i64, merge_whole_products);
    ROW(PROD, FLOAT64, {.real = 1}, zero, TD_FLOAT64, product_rows_f64, product_columns_f64, merge_real_products, .retry_on = FE_OVERFLOW | FE_UNDERFLOW, &split_product);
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
    kernels->scan_narrow = scan_narrow;
    kernels->scan_rows[TD_INT64] = scan_rows_i64;
    kernels->scan_rows[TD_FLOAT64] = scan_rows_f64;
}
