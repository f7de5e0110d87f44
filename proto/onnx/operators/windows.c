/* ONNX's convolutions and pools. Unlike PyTorch's, their padding may differ between the ends. */
#include "proto/onnx/operators/operator.h"

enum { NOT_SET, SAME_UPPER, SAME_LOWER, VALID };
enum { FIRST_SPATIAL = 2 };

/* The attributes, with one number for each spatial dim. */
typedef struct geometry {
    td_ref input;
    int count;
    td_shape sizes, strides, dilations;
    td_margins margins; /* by the input's dims */
} geometry;

static td_shape sizes_arg(const td_call *call, const char *param, int count, int64_t usual,
                          int64_t lowest)
{
    td_shape sizes = {count};
    if (td_argument_named(call, param)->ints.rank > 0)
        return td_sizes_arg(call, param, count, lowest);
    for (int s = 0; s < count; s++)
        sizes.dims[s] = usual;
    return sizes;
}

/* A convolution's kernel has the shape of its weights. */
static geometry geometry_arg(const td_call *call)
{
    geometry self = {
        td_ranked_arg(call, "input", FIRST_SPATIAL + 1, FIRST_SPATIAL + TD_SPATIAL_DIMS)};
    int rank = self.input->shape.rank;
    td_ref weight = td_given(call, "weight") ? td_ranked_arg(call, "weight", rank, rank) : NULL;
    self.count = rank - FIRST_SPATIAL;
    self.sizes =
        weight ? (td_shape){self.count} : td_sizes_arg(call, "kernel_shape", self.count, 1);
    self.strides = sizes_arg(call, "strides", self.count, 1, 1);
    self.dilations = sizes_arg(call, "dilations", self.count, 1, 1);
    td_shape pads = sizes_arg(call, "pads", 2 * self.count, 0, 0);
    for (int s = 0, dim = FIRST_SPATIAL; s < self.count; s++, dim++) {
        self.sizes.dims[s] = weight ? weight->shape.dims[dim] : self.sizes.dims[s];
        if (td_min(self.sizes.dims[s], self.input->shape.dims[dim]) < 1 ||
            td_max(self.sizes.dims[s], self.input->shape.dims[dim]) > INT32_MAX)
            td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                      "a spatial dim must be from 1 to 2^31 − 1");
        bool is_stated = td_int_arg(call, "auto_pad") == NOT_SET;
        self.margins.before[dim] = is_stated ? pads.dims[s] : 0;
        self.margins.after[dim] = is_stated ? pads.dims[self.count + s] : 0;
    }
    return self;
}

static int64_t span_of(const geometry *self, int s)
{
    return (self->sizes.dims[s] - 1) * self->dilations.dims[s] + 1;
}

static bool keeps_size(const td_call *call)
{
    return td_int_arg(call, "auto_pad") == SAME_UPPER || td_int_arg(call, "auto_pad") == SAME_LOWER;
}

/* An odd one goes at the end with SAME_UPPER, and otherwise at the start. A lack is at the end. */
static void share_padding(const td_call *call, td_margins *margins, int dim, int64_t total)
{
    margins->before[dim] = td_max(total + (td_int_arg(call, "auto_pad") != SAME_UPPER), 0) / 2;
    margins->after[dim] = total - margins->before[dim];
}

/* Settles the margins along spatial dim `s` too. */
static td_windows windows_of(const td_call *call, geometry *self, int s)
{
    int dim = FIRST_SPATIAL + s;
    int64_t size = self->input->shape.dims[dim], stride = self->strides.dims[s],
            span = span_of(self, s);
    if (keeps_size(call))
        share_padding(call, &self->margins, dim,
                      td_max((td_ceil_div(size, stride) - 1) * stride + span - size, 0));
    int64_t before = self->margins.before[dim],
            room = size + before + self->margins.after[dim] - span;
    bool overhangs = td_bool_arg(call, "ceil_mode") && td_int_arg(call, "auto_pad") == NOT_SET;
    room += overhangs ? stride - 1 : 0;
    if (room < 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "a window spans %" PRId64 " elements, but the input has shape %s", span,
                  td_shape_text(&self->input->shape).text);
    td_windows windows = {self->sizes.dims[s], stride, self->dilations.dims[s], before,
                          room / stride + 1};
    windows.count -= overhangs && (windows.count - 1) * stride >= size + before;
    return windows;
}

/* Convolutions. */

/* The ops of each rank differ only in their variant, and there is no transposed one of rank 3. */
static td_ref convolve(const td_call *call, const geometry *self, td_ref input, td_ref bias,
                       td_shape padding)
{
    td_op op = *td_onnx_op_named(call, td_onnx_target(call));
    op.variant = self->count;
    op.traits |= TD_MAY_FACTOR;
    td_named_argument given[] = {{"input", {.value = input}},
                                 {"weight", {.value = td_tensor_arg(call, "weight")}},
                                 {"bias", {.value = bias}},
                                 {"stride", {.ints = self->strides}},
                                 {"padding", {.ints = padding}},
                                 {"output_padding", {.ints = {1}}},
                                 {"dilation", {.ints = self->dilations}},
                                 {"groups", *td_argument_named(call, "group")}};
    return td_invoke(call, &op, given, TD_COUNT_OF(given))[0];
}

/* The op pads both ends alike, so only the excess at one is added to the input. */
static td_ref lower_conv(td_call *call)
{
    geometry self = geometry_arg(call);
    td_shape shared = {self.count};
    for (int s = 0, dim = FIRST_SPATIAL; s < self.count; s++, dim++) {
        windows_of(call, &self, s);
        shared.dims[s] = td_min(self.margins.before[dim], self.margins.after[dim]);
        self.margins.before[dim] -= shared.dims[s];
        self.margins.after[dim] -= shared.dims[s];
    }
    return convolve(call, &self, td_pad(self.input, &self.margins, td_like(self.input, 0)),
                    td_tensor_arg(call, "bias"), shared);
}

/* The padding crops the full result, and the output padding extends it. */
static td_ref lower_conv_transpose(td_call *call)
{
    geometry self = geometry_arg(call);
    td_shape extra = sizes_arg(call, "output_padding", self.count, 0, 0);
    td_shape wanted = sizes_arg(call, "output_shape", self.count, 0, 1);
    td_ref full = convolve(call, &self, td_widen(self.input), NULL, (td_shape){1});
    td_margins margins = {0};
    for (int s = 0, dim = FIRST_SPATIAL; s < self.count; s++, dim++) {
        int64_t size = full->shape.dims[dim] + extra.dims[s];
        if (wanted.dims[s] == 0 && keeps_size(call))
            wanted.dims[s] = self.input->shape.dims[dim] * self.strides.dims[s];
        if (wanted.dims[s] > 0)
            share_padding(call, &self.margins, dim, size - wanted.dims[s]);
        margins.before[dim] = -self.margins.before[dim];
        margins.after[dim] = extra.dims[s] - self.margins.after[dim];
        if (size - self.margins.before[dim] - self.margins.after[dim] < 1)
            td_refuse(call->graph, TD_INVALID_SHAPE, "pads", "pads leave nothing of shape %s",
                      td_shape_text(&full->shape).text);
    }
    td_ref result = td_pad(full, &margins, td_like(full, 0)), bias = td_tensor_arg(call, "bias");
    if (bias) {
        bias = td_onnx_reshape(bias, &(td_shape){1, {full->shape.dims[1]}});
        result = td_onnx_apply(call, "add", result, td_along(bias, 1, full->shape.rank));
    }
    return td_cast(result, self.input->dtype);
}

/* Pools. */

/* Each window's taps, in dims after the input's. */
static td_ref taps_of(td_ref value, const td_windows *windows, int count, td_number filler)
{
    td_margins margins = {0};
    for (int s = 0, dim = FIRST_SPATIAL; s < count; s++, dim++)
        td_fit_margins(&margins, dim, value->shape.dims[dim], windows[s]);
    value = td_pad(value, &margins, td_like(value, filler));
    for (int s = 0; s < count; s++) {
        td_windows inside = windows[s];
        inside.padding = 0;
        value = td_unfold(value, FIRST_SPATIAL + s, inside);
    }
    return value;
}

/* Where the first maximum of each window lies in the input, with its spatial dims in either order.
 */
static td_ref find_maxima(const td_call *call, const geometry *self, const td_windows *windows,
                          td_ref maxima)
{
    td_ref input = td_widen(self->input), numbers = td_iota(call->graph, td_count(input));
    int rank = input->shape.rank;
    td_ref taps = taps_of(input, windows, self->count, 0);
    td_ref places = taps_of(td_reshape(numbers, &input->shape), windows, self->count, INT64_MAX);
    td_ref is_maximum =
        td_binary(TD_FN_OR, td_binary(TD_FN_NE, taps, taps),
                  td_binary(TD_FN_EQ, taps, td_along(td_widen(maxima), 0, taps->shape.rank)));
    td_dims dims = TD_ALL_DIMS << rank;
    td_ref first = td_drop_dims(
        td_extreme(td_where(is_maximum, places, td_like(places, INT64_MAX)), dims, TD_LOWEST),
        dims);
    if (!td_bool_arg(call, "storage_order"))
        return first;
    td_ref reordered = td_like(first, 0);
    for (int d = rank - 1; d >= FIRST_SPATIAL; d--) {
        int64_t size = input->shape.dims[d];
        reordered = td_binary(TD_FN_ADD, td_with(TD_FN_MUL, reordered, size),
                              td_with(TD_FN_FMOD, first, size));
        first = td_with(TD_FN_DIV, first, size);
    }
    return td_binary(TD_FN_ADD,
                     td_with(TD_FN_MUL, first, td_shape_span(&input->shape, FIRST_SPATIAL, rank)),
                     reordered);
}

static td_ref lower_max_pool(td_call *call)
{
    geometry self = geometry_arg(call);
    td_windows windows[TD_SPATIAL_DIMS];
    td_ref maxima = self.input;
    for (int s = 0; s < self.count; s++) {
        windows[s] = windows_of(call, &self, s);
        maxima = td_fold_windows(maxima, FIRST_SPATIAL + s, windows[s], TD_FN_MAXIMUM);
    }
    maxima = td_cast(maxima, self.input->dtype);
    return call->target_count == 1
               ? maxima
               : TD_RESULTS(call, maxima, find_maxima(call, &self, windows, maxima));
}

/* A window's divisor is the same sum over ones, which cover the padding too if that counts. */
static td_ref lower_average_pool(td_call *call)
{
    geometry self = geometry_arg(call);
    td_ref sums = td_onnx_floats_arg(call, "input"),
           divisors = td_constant(call->graph, TD_FLOAT64, 1);
    for (int s = 0, dim = FIRST_SPATIAL; s < self.count; s++, dim++) {
        td_windows windows = windows_of(call, &self, s);
        td_shape counted = {1, {sums->shape.dims[dim]}};
        sums = td_fold_windows(sums, dim, windows, TD_FN_ADD);
        if (td_bool_arg(call, "count_include_pad")) {
            counted.dims[0] += windows.padding + self.margins.after[dim];
            windows.padding = 0;
        }
        td_ref counts =
            td_fold_windows(td_full(call->graph, TD_FLOAT64, &counted, 1), 0, windows, TD_FN_ADD);
        divisors = td_binary(TD_FN_MUL, divisors, td_along(counts, dim, sums->shape.rank));
    }
    return td_cast(td_binary(TD_FN_DIV, sums, divisors), self.input->dtype);
}

/* clang-format off */
#define WINDOWS INTS("strides"), INTS("dilations"), INTS("pads"), CHOICE("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
#define CONVOLUTION TD_INPUT, TENSOR("weight"), OPTIONAL("bias"), INT("group", "1"), INTS("kernel_shape"), WINDOWS
#define POOL TD_INPUT, {"kernel_shape", TD_PARAM_INTS}, INT("ceil_mode", "0"), WINDOWS

static const td_onnx_operator rows[] = {
    {OPERATOR("Conv", lower_conv, 0, CONVOLUTION), "conv2d"},
    {OPERATOR("ConvTranspose", lower_conv_transpose, 0, CONVOLUTION, INTS("output_padding"), INTS("output_shape")),
     "conv_transpose2d", .since = 11},
    {OPERATOR("MaxPool", lower_max_pool, 0, POOL, INT("storage_order", "0"))},
    {OPERATOR("AveragePool", lower_average_pool, 0, POOL, INT("count_include_pad", "0"))},
};
/* clang-format on */

const td_onnx_family td_onnx_windows = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
