/* Maxima and means of windows. Each spatial dim is folded in turn, the last one last. */
#include "core/ops/families/family.h"

/* A chain of maps over this many strided views is faster than a reduction of such short rows. */
enum { MOST_CHAINED_TAPS = 10 };

/* A reduction along an outer dim keeps partial results for each run of this many. */
enum { MOST_OUTER_TAPS = 256 };

/* `variant` counts the spatial dims. */
static td_ref images_arg(const td_call *call)
{
    int count = call->op->variant;
    td_ref input = td_ranked_arg(call, "input", count + 1, count + 2);
    if (td_shape_span(&input->shape, input->shape.rank - count, input->shape.rank) == 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "input has shape %s, but its last %d dims cannot be empty",
                  td_shape_text(&input->shape).text, count);
    return input;
}

/* The windows along spatial dim `s`, which has `size` elements. */
static td_windows windows_arg(const td_call *call, int s, int64_t size)
{
    int count = call->op->variant;
    bool has_stride = td_argument_named(call, "stride")->ints.rank > 0;
    td_windows windows = {
        td_sizes_arg(call, "kernel_size", count, 1).dims[s],
        td_sizes_arg(call, has_stride ? "stride" : "kernel_size", count, 1).dims[s],
        td_given(call, "dilation") ? td_sizes_arg(call, "dilation", count, 1).dims[s] : 1,
        td_sizes_arg(call, "padding", count, 0).dims[s]};
    if (windows.padding > windows.size / 2)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "padding",
                  "padding is %" PRId64 ", but can be at most half of kernel_size",
                  windows.padding);

    /* With ceil_mode the last window may overhang, but must start before the padding at the end. */
    bool overhangs = td_bool_arg(call, "ceil_mode");
    int64_t room = size + 2 * windows.padding - td_window_span(windows);
    room += overhangs ? windows.stride - 1 : 0;
    if (room < 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, "kernel_size",
                  "a window spans %" PRId64 " elements, but the input has shape %s",
                  td_window_span(windows), td_shape_text(&td_input_arg(call)->shape).text);
    windows.count = room / windows.stride + 1;
    windows.count -= overhangs && (windows.count - 1) * windows.stride >= size + windows.padding;
    return windows;
}

td_ref td_fold_windows(td_ref value, int dim, td_windows windows, td_fn fn)
{
    bool is_sum = fn == TD_FN_ADD;
    td_number lowest =
        td_dtype_is_float(value->dtype) ? -INFINITY : (td_number)td_dtype_lowest(value->dtype);
    td_margins margins = {0};
    td_fit_margins(&margins, dim, value->shape.dims[dim], windows);
    windows.padding = 0;
    td_ref taps =
        td_unfold(td_pad(value, &margins, td_like(value, is_sum ? 0 : lowest)), dim, windows);
    int last = value->shape.rank;
    if (windows.size > MOST_CHAINED_TAPS) {
        /* Taps go outside the later dims, and outside adjacent windows, which are then read in
         * runs. */
        int place = windows.stride == 1 && windows.size <= td_min(windows.count, MOST_OUTER_TAPS)
                        ? dim
                        : dim + 1;
        taps = td_move_dim(taps, last, place);
        td_dims dims = td_only(place);
        return td_drop_dims(
            is_sum ? td_sum(taps, dims, TD_FLOAT64) : td_extreme(taps, dims, TD_HIGHEST), dims);
    }
    td_ref folded = NULL;
    for (int64_t t = 0; t < windows.size; t++) {
        td_ref tap = td_pick(taps, last, t);
        tap = is_sum ? td_cast(tap, TD_FLOAT64) : td_widen(tap);
        folded = folded ? td_binary(fn, folded, tap) : tap;
    }
    return folded;
}

static td_ref lower_max_pool(td_call *call)
{
    td_ref input = images_arg(call), pooled = input;
    for (int s = 0, dim = input->shape.rank - call->op->variant; dim < input->shape.rank;
         s++, dim++)
        pooled = td_fold_windows(pooled, dim, windows_arg(call, s, input->shape.dims[dim]),
                                 TD_FN_MAXIMUM);
    return td_cast(pooled, input->dtype);
}

/* How many taps of each window count toward its mean, in float64. */
static td_ref divisors_of(const td_call *call, td_windows windows, int64_t size)
{
    int64_t counted = td_bool_arg(call, "count_include_pad") ? windows.padding : 0;
    if (counted == windows.padding && td_span_of_windows(windows) <= size + 2 * counted)
        return td_full(call->graph, TD_FLOAT64, &(td_shape){1, {1}}, windows.size);
    td_ref starts = td_with(TD_FN_MUL, td_iota(call->graph, windows.count), windows.stride);
    starts = td_with(TD_FN_SUB, starts, windows.padding);
    td_ref ends = td_with(TD_FN_MINIMUM, td_with(TD_FN_ADD, starts, windows.size), size + counted);
    return td_cast(td_binary(TD_FN_SUB, ends, td_with(TD_FN_MAXIMUM, starts, -counted)),
                   TD_FLOAT64);
}

static td_ref lower_avg_pool(td_call *call)
{
    td_ref input = images_arg(call), sums = input, divisors = NULL;
    int rank = input->shape.rank;
    for (int s = 0, dim = rank - call->op->variant; dim < rank; s++, dim++) {
        td_windows windows = windows_arg(call, s, input->shape.dims[dim]);
        td_ref along = td_along(divisors_of(call, windows, input->shape.dims[dim]), dim, rank);
        divisors = divisors ? td_binary(TD_FN_MUL, divisors, along) : along;
        sums = td_fold_windows(sums, dim, windows, TD_FN_ADD);
    }
    if (td_given(call, "divisor_override"))
        divisors = td_like(sums, td_sizes_arg(call, "divisor_override", 1, 1).dims[0]);
    return td_cast(td_binary(TD_FN_DIV, sums, divisors), td_float_dtype(input->dtype));
}

/* The float64 means of `count` windows, each from ⌊i × size ÷ count⌋ to ⌈(i + 1) × size ÷ count⌉.
 */
static td_ref adaptive_means(td_ref value, int dim, int64_t count)
{
    int64_t size = value->shape.dims[dim], rank = value->shape.rank;
    if (size % count == 0) {
        td_windows windows = {size / count, size / count, 1, 0, count};
        return td_with(TD_FN_DIV, td_fold_windows(value, dim, windows, TD_FN_ADD), windows.size);
    }
    td_ref scaled = td_unsqueeze(td_with(TD_FN_MUL, td_iota(value->graph, count), size), 1);
    td_ref starts = td_with(TD_FN_DIV, scaled, count);
    td_ref ends = td_with(TD_FN_DIV, td_with(TD_FN_ADD, scaled, size + count - 1), count);
    td_ref places = td_binary(TD_FN_ADD, starts, td_iota(value->graph, size / count + 2));
    td_selection taps = td_select_along(value, dim, td_with(TD_FN_MINIMUM, places, size - 1));
    td_ref is_inside = td_along(td_binary(TD_FN_LT, places, ends), dim, (int)rank + 1);
    td_ref sums = td_sum(td_where(is_inside, td_read(&taps), td_like(value, 0)), td_only(dim + 1),
                         TD_FLOAT64);
    td_ref lengths = td_cast(td_binary(TD_FN_SUB, ends, starts), TD_FLOAT64);
    return td_drop_dims(td_binary(TD_FN_DIV, sums, td_along(lengths, dim, (int)rank + 1)),
                        td_only(dim + 1));
}

static td_ref lower_adaptive_avg_pool(td_call *call)
{
    td_ref input = images_arg(call);
    td_dtype dtype = td_float_dtype(input->dtype);
    int down = input->shape.rank - 2;
    td_shape counts = td_sizes_arg(call, "output_size", 2, 0), shape = input->shape;
    shape.dims[down] = counts.dims[0];
    shape.dims[down + 1] = counts.dims[1];
    if (td_shape_count(&counts) == 0 || td_count(input) == 0)
        return td_full(call->graph, dtype, &shape, 0);
    if (td_shape_count(&counts) == 1)
        return td_mean(input, td_only(down) | td_only(down + 1), dtype);
    if (td_max(input->shape.dims[down], input->shape.dims[down + 1]) > INT32_MAX)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input", "a spatial dim must be below 2^31");
    td_ref rows = adaptive_means(input, down, counts.dims[0]);
    return td_cast(adaptive_means(rows, down + 1, counts.dims[1]), dtype);
}

/* clang-format off */
#define WINDOWS TD_INPUT, {"kernel_size", TD_PARAM_INTS}, {"stride", TD_PARAM_INTS, "null"}, {"padding", TD_PARAM_INTS, "0"}
#define CEIL_MODE {"ceil_mode", TD_PARAM_BOOL, "false"}
#define MAX_PARAMS TD_PARAMS(WINDOWS, {"dilation", TD_PARAM_INTS, "1"}, CEIL_MODE)
#define MEAN_PARAMS WINDOWS, CEIL_MODE, {"count_include_pad", TD_PARAM_BOOL, "true"}
#define ROW TD_JSON({"input": [[1, 3, 2, 6]], "kernel_size": 2})
#define PLANE TD_JSON({"input": [[[1, 3, 2, 6], [5, 7, 0, 4]]], "kernel_size": 2})

static const td_op ops[] = {
    {"max_pool1d", .summary = "The largest of each window along the last dim.", .params = MAX_PARAMS,
     .example = ROW, .lower = lower_max_pool, .variant = 1},
    {"max_pool2d", .summary = "The largest of each window over the last two dims.", .params = MAX_PARAMS,
     .example = PLANE, .lower = lower_max_pool, .variant = 2},
    {"avg_pool1d", .summary = "The mean of each window along the last dim.", .params = TD_PARAMS(MEAN_PARAMS),
     .example = ROW, .lower = lower_avg_pool, .variant = 1},
    {"avg_pool2d", .summary = "The mean of each window over the last two dims.",
     .params = TD_PARAMS(MEAN_PARAMS, {"divisor_override", TD_PARAM_INT, "null"}),
     .example = PLANE, .lower = lower_avg_pool, .variant = 2},
    {"adaptive_avg_pool2d", .summary = "The means of windows that cut the last two dims into output_size.",
     .params = TD_PARAMS(TD_INPUT, {"output_size", TD_PARAM_INTS}),
     .example = TD_JSON({"input": [[[1, 3, 2, 6], [5, 7, 0, 4]]], "output_size": 1}),
     .lower = lower_adaptive_avg_pool, .variant = 2},
};
/* clang-format on */

const td_family td_pooling_ops = {"convolution", ops, TD_COUNT_OF(ops)};
