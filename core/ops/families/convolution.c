/* Convolutions. As in PyTorch, all but conv2 are cross-correlations: the kernel is not flipped. */
#include "core/ops/families/products.h"

#include <string.h>

enum { BATCH, GROUPS, CHANNELS, FIRST_SPATIAL, RANK = FIRST_SPATIAL + TD_SPATIAL_DIMS };

/* The operands of TD_ROUTINE_CONVOLUTION. Spatial dims that an op lacks come first, with size 1. */
typedef struct convolution {
    const td_slicing *slicing;
    td_dtype accumulator;
    td_ref images;
    td_ref weights;
    td_ref bias; /* or NULL */
    td_windows windows[TD_SPATIAL_DIMS];
    bool may_factor;
} convolution;

static td_shape result_shape(const convolution *self)
{
    td_shape shape = self->images->shape;
    shape.dims[CHANNELS] = self->weights->shape.dims[1];
    for (int s = 0; s < TD_SPATIAL_DIMS; s++)
        shape.dims[FIRST_SPATIAL + s] = self->windows[s].count;
    return shape;
}

/* As products of the weights with copies of the windows. */

/* [batch, groups, d, h, w, channels, taps…] */
static td_ref windows_of(const convolution *self)
{
    td_margins margins = {0};
    for (int s = 0; s < TD_SPATIAL_DIMS; s++)
        td_fit_margins(&margins, FIRST_SPATIAL + s, self->images->shape.dims[FIRST_SPATIAL + s],
                       self->windows[s]);
    td_ref windows = td_pad(self->images, &margins, td_like(self->images, 0));
    for (int s = 0; s < TD_SPATIAL_DIMS; s++) {
        td_windows inside = self->windows[s];
        inside.padding = 0;
        windows = td_unfold(windows, FIRST_SPATIAL + s, inside);
    }
    return td_move_dim(windows, CHANNELS, RANK - 1);
}

static td_ref multiply_windows(const convolution *self, td_ref windows, const td_shape *shape)
{
    const int64_t *sizes = shape->dims;
    int64_t depth = td_shape_span(&self->weights->shape, CHANNELS, RANK);
    td_shape rows = {
        4, {sizes[BATCH], sizes[GROUPS], td_shape_span(shape, FIRST_SPATIAL, RANK), depth}};
    td_ref filters =
        td_reshape(self->weights, &(td_shape){3, {sizes[GROUPS], sizes[CHANNELS], depth}});
    filters = td_with_batch(filters, (td_shape){2, {sizes[BATCH], sizes[GROUPS]}});
    td_ref sums = td_pair_rows(filters, td_reshape(windows, &rows), self->accumulator);
    if (self->bias)
        sums = td_binary(TD_FN_ADD, sums, td_unsqueeze(self->bias, 2));
    return td_reshape(sums, shape);
}

/* Fills `target`, a view of `result`, in halves until the windows of each number at most `most`. */
static td_ref multiply_in_slices(const convolution *self, td_ref result, td_ref target,
                                 td_ref windows, int64_t most)
{
    static const int dims[] = {BATCH, FIRST_SPATIAL, FIRST_SPATIAL + 1, FIRST_SPATIAL + 2};
    for (size_t i = 0; i < TD_COUNT_OF(dims) && td_count(windows) > most; i++) {
        int dim = dims[i], of_windows = dim - (dim > CHANNELS);
        int64_t size = target->shape.dims[dim];
        for (int64_t first = 0, half = td_ceil_div(size, 2); size > 1 && first < size;
             first += half)
            result = multiply_in_slices(
                self, result, td_narrow(target, dim, first, td_min(half, size - first)),
                td_narrow(windows, of_windows, first, td_min(half, size - first)), most);
        if (size > 1)
            return result;
    }
    td_ref part = multiply_windows(self, windows, &target->shape);
    return td_count(part) == td_count(result) ? part : td_assign(result, &target->layout, part);
}

/* With few channels or filters, the transforms would cost more than they save. */
static bool suits_winograd(const convolution *self)
{
    enum { FEWEST_CHANNELS = 32, MOST_CHANNELS = 1 << 12, FEWEST_WINDOWS = 4 };
    const int64_t *sizes = self->weights->shape.dims;
    bool suits = self->may_factor && self->accumulator == TD_FLOAT32 && sizes[0] == 1 &&
                 td_min(sizes[1], sizes[2]) >= FEWEST_CHANNELS && sizes[2] <= MOST_CHANNELS &&
                 self->windows[0].size == 1 && self->windows[0].count == 1 &&
                 self->windows[0].padding == 0;
    for (const td_windows *each = self->windows + 1; each < self->windows + TD_SPATIAL_DIMS; each++)
        suits &= each->size == 3 && each->stride == 1 && each->dilation == 1 &&
                 each->count >= FEWEST_WINDOWS;
    return suits;
}

static td_ref convolve(const convolution *self)
{
    enum { MOST_SLICES = 32 };
    td_graph *graph = self->images->graph;
    td_shape shape = result_shape(self);
    td_ref zero = td_constant(graph, self->accumulator, 0);
    td_ref bias =
        self->bias ? self->bias : td_expand(zero, &(td_shape){2, {shape.dims[1], shape.dims[2]}});
    td_ref blank = td_blank(graph, self->accumulator, &shape);
    if (td_count(blank) == 0 || td_count(self->weights) == 0)
        return td_expand(td_along(bias, 1, RANK), &shape);

    td_ref windows = windows_of(self);
    int64_t most = td_max(self->slicing->elements, td_count(windows) / MOST_SLICES);
    td_output_spec output = {self->accumulator, shape,
                             multiply_in_slices(self, blank, blank, windows, most)};
    if (self->accumulator == TD_INT64)
        return output.decomposition;

    td_ref inputs[] = {td_cast(self->images, output.dtype),
                       td_dense(td_cast(self->weights, output.dtype)), td_dense(bias)};
    td_routine_options options = {.windows = memcpy(td_graph_alloc(graph, 1, sizeof self->windows),
                                                    self->windows, sizeof self->windows)};
    td_ref result = NULL;
    td_routine routine = suits_winograd(self) ? TD_ROUTINE_WINOGRAD : TD_ROUTINE_CONVOLUTION;
    td_call_routine(&(td_call_spec){routine, options, inputs, 3, &output, 1}, &result);
    return result;
}

/* Arguments. */

/* Gives [a, b, spatial…] the routine's rank, with `dim` split into groups. */
static td_ref in_groups(td_ref value, int dim, int64_t groups)
{
    while (value->shape.rank < RANK - 1)
        value = td_unsqueeze(value, 2);
    td_shape shape = td_unsqueeze(value, dim)->shape;
    shape.dims[dim] = groups;
    shape.dims[dim + 1] /= groups;
    return td_reshape(value, &shape);
}

static int64_t groups_arg(const td_call *call, td_ref images, td_ref weight, bool is_transposed)
{
    int64_t groups = td_sizes_arg(call, "groups", 1, 1).dims[0], channels = images->shape.dims[1];
    const int64_t *sizes = weight->shape.dims;
    td_blame_sizes(call->graph, is_transposed ? sizes[0] : sizes[1],
                   is_transposed ? channels : channels / groups);
    if (sizes[0] % groups != 0 || channels % groups != 0 ||
        (is_transposed ? sizes[0] != channels : sizes[1] != channels / groups))
        td_refuse_shapes(call, td_input_arg(call), weight,
                         is_transposed
                             ? "weight must be [channels, filters ÷ groups, kernel…], and "
                               "groups must divide the channels"
                             : "weight must be [filters, channels ÷ groups, kernel…], and "
                               "groups must divide the filters");
    if (td_shape_span(&weight->shape, 2, weight->shape.rank) == 0 ||
        td_shape_span(&images->shape, 2, images->shape.rank) == 0)
        td_refuse_shapes(call, td_input_arg(call), weight, "no spatial dim can be empty");
    return groups;
}

static td_ref bias_arg(const td_call *call, const convolution *self, td_dtype dtype)
{
    td_shape shape = {2, {self->weights->shape.dims[0], self->weights->shape.dims[1]}};
    if (!td_given(call, "bias"))
        return NULL;
    td_ref bias = td_ranked_arg(call, "bias", 1, 1);
    if (td_count(bias) != td_shape_count(&shape))
        td_refuse(call->graph, TD_INVALID_SHAPE, "bias",
                  "bias has %" PRId64 " elements, but there are %" PRId64 " filters",
                  td_count(bias), td_shape_count(&shape));
    return td_reshape(td_cast(td_factor(bias, dtype, "bias"), self->accumulator), &shape);
}

/* Leaves the windows uncounted, and with no padding if that is named. `variant` counts the dims. */
static convolution convolution_arg(const td_call *call, bool is_transposed, td_dtype *dtype)
{
    int count = call->op->variant, first = TD_SPATIAL_DIMS - count;
    td_ref images = td_ranked_arg(call, "input", count + 1, count + 2);
    td_ref weight = td_ranked_arg(call, "weight", count + 2, count + 2);
    *dtype = td_product_dtype(call, images, weight, td_tensor_arg(call, "bias"));
    images = td_factor(images, *dtype, "input");
    images = images->shape.rank == count + 1 ? td_unsqueeze(images, 0) : images;
    int64_t groups = groups_arg(call, images, weight, is_transposed);

    convolution self = {call->slicing, td_accumulator_of(*dtype), in_groups(images, 1, groups),
                        in_groups(td_factor(weight, *dtype, "weight"), 0, groups)};
    self.weights = is_transposed ? td_move_dim(self.weights, 1, 2) : self.weights;
    self.bias = bias_arg(call, &self, *dtype);
    td_shape strides = td_sizes_arg(call, "stride", count, 1);
    td_shape dilations = td_sizes_arg(call, "dilation", count, 1), padding = {0};
    if (!td_argument_named(call, "padding")->text)
        padding = td_sizes_arg(call, "padding", count, 0);
    for (int s = 0; s < TD_SPATIAL_DIMS; s++) {
        self.windows[s] = (td_windows){self.weights->shape.dims[FIRST_SPATIAL + s], 1, 1, 0, 1};
        if (s >= first)
            self.windows[s] = (td_windows){self.windows[s].size, strides.dims[s - first],
                                           dilations.dims[s - first], padding.dims[s - first]};
        if (self.windows[s].size > TD_MAX_ELEMENTS / self.windows[s].dilation)
            td_refuse_shapes(call, td_input_arg(call), weight, "the dilated kernel is too large");
    }
    return self;
}

/* Merges the groups, and removes the dims that the op's input lacks. */
static td_ref as_result(const td_call *call, td_ref grouped, td_dtype dtype)
{
    const int64_t *sizes = grouped->shape.dims;
    td_shape shape = {0};
    if (td_input_arg(call)->shape.rank == call->op->variant + 2)
        shape.dims[shape.rank++] = sizes[BATCH];
    shape.dims[shape.rank++] = sizes[GROUPS] * sizes[CHANNELS];
    for (int d = RANK - call->op->variant; d < RANK; d++)
        shape.dims[shape.rank++] = sizes[d];
    return td_reshape(td_cast(grouped, dtype), &shape);
}

static td_ref lower_conv(td_call *call)
{
    td_dtype dtype;
    convolution self = convolution_arg(call, false, &dtype);
    self.may_factor = call->op->traits & TD_MAY_FACTOR;
    const char *named = td_argument_named(call, "padding")->text;
    bool keeps_size = named && strcmp(named, "same") == 0;
    for (int s = 0; s < TD_SPATIAL_DIMS; s++) {
        td_windows *windows = &self.windows[s];
        int64_t size = self.images->shape.dims[FIRST_SPATIAL + s], span = td_window_span(*windows);
        int64_t padded = size + (keeps_size ? span - 1 : 2 * windows->padding);
        if (keeps_size && windows->stride > 1)
            td_refuse(call->graph, TD_INVALID_PARAMETER, "padding",
                      "padding is \"same\", which needs a stride of 1");
        if (padded < span)
            td_refuse_shapes(call, td_input_arg(call), td_tensor_arg(call, "weight"),
                             "the kernel is larger than the padded input");
        windows->padding = (padded - size) / 2;
        windows->count = (padded - span) / windows->stride + 1;
    }
    return as_result(call, convolve(&self), dtype);
}

/* Transposed convolutions. */

/*
 * Tap t of input i goes to result i × stride + t × dilation − padding. So the taps that reach one
 * class of results, modulo the stride, are evenly spaced, and make an ordinary convolution. This
 * narrows `self` to each such class along dim `s`, and assigns it to its part of `target`.
 */
static td_ref fill_classes(const convolution *self, int s, td_ref result, td_ref target)
{
    if (s == TD_SPATIAL_DIMS) {
        td_ref part = convolve(self);
        return td_shape_equal(&part->shape, &result->shape)
                   ? part
                   : td_assign(result, &target->layout, part);
    }
    td_windows given = self->windows[s];
    int dim = FIRST_SPATIAL + s;
    int64_t factor = td_gcd(given.stride, given.dilation), period = given.stride / factor;
    for (int64_t tap = 0; tap < td_min(period, given.size); tap++) {
        int64_t taps = td_ceil_div(given.size - tap, period), last = tap + (taps - 1) * period;
        int64_t reach = last * given.dilation - given.padding;
        int64_t first = (reach % given.stride + given.stride) % given.stride;
        if (first >= given.count)
            continue;
        convolution part = *self;
        part.weights = td_stepped(self->weights, dim, last, taps, -period);
        part.windows[s] =
            (td_windows){taps, 1, given.dilation / factor, (reach - first) / given.stride,
                         td_ceil_div(given.count - first, given.stride)};
        result = fill_classes(&part, s + 1, result,
                              td_stepped(target, dim, first, part.windows[s].count, given.stride));
    }
    return result;
}

static td_ref lower_conv_transpose(td_call *call)
{
    enum { MOST_CLASSES = 1 << 12 };
    td_dtype dtype;
    convolution self = convolution_arg(call, true, &dtype);
    int first = TD_SPATIAL_DIMS - call->op->variant;
    td_shape extra = td_sizes_arg(call, "output_padding", call->op->variant, 0);
    int64_t classes = 1;
    for (int s = first; s < TD_SPATIAL_DIMS; s++) {
        td_windows *windows = &self.windows[s];
        int64_t size = self.images->shape.dims[FIRST_SPATIAL + s], added = extra.dims[s - first];
        if (added >= td_max(windows->stride, windows->dilation))
            td_refuse(call->graph, TD_INVALID_PARAMETER, "output_padding",
                      "output_padding must be less than the stride or the dilation");
        if (size > TD_MAX_ELEMENTS / windows->stride)
            td_refuse(call->graph, TD_INVALID_SHAPE, "stride", "stride makes the result too large");
        windows->count =
            (size - 1) * windows->stride + td_window_span(*windows) - 2 * windows->padding + added;
        if (windows->count < 1)
            td_refuse(call->graph, TD_INVALID_SHAPE, "padding", "padding leaves no result");
        if ((classes *= td_min(windows->size, windows->stride)) > MOST_CLASSES)
            td_refuse(call->graph, TD_INVALID_PARAMETER, "stride",
                      "the kernel has more than %d taps within one stride", MOST_CLASSES);
    }
    td_shape shape = result_shape(&self);
    td_ref unreached =
        self.bias ? td_along(self.bias, 1, RANK) : td_constant(call->graph, self.accumulator, 0);
    td_ref result = td_copy(td_expand(unreached, &shape));
    return as_result(call, fill_classes(&self, 0, result, result), dtype);
}

/* Classic Torch's forms. `variant` is true if the kernel is flipped. */
static td_ref lower_conv2(td_call *call)
{
    enum { VALID, FULL };
    td_ref image = td_ranked_arg(call, "input", 2, 3), kernel = td_ranked_arg(call, "other", 2, 4);
    td_dtype dtype = td_product_dtype(call, image, kernel, NULL);
    int rank = kernel->shape.rank;
    if (image->shape.rank != td_min(rank, 3) ||
        (rank > 2 && image->shape.dims[0] != kernel->shape.dims[rank - 3]))
        td_refuse_shapes(call, image, kernel,
                         "they must be two matrices, or [p, h, w] with [p, h, w] or [q, p, h, w]");
    td_ref images = td_factor(image, dtype, "input"), weights = td_factor(kernel, dtype, "other");
    if (call->op->variant)
        weights = td_flip(td_flip(weights, rank - 1), rank - 2);
    while (images->shape.rank < 4)
        images = td_unsqueeze(images, 0);
    while (weights->shape.rank < 4)
        weights = td_unsqueeze(weights, weights->shape.rank - 2);

    int64_t groups = rank == 3 ? td_max(image->shape.dims[0], 1) : 1;
    convolution self = {call->slicing, td_accumulator_of(dtype), in_groups(images, 1, groups),
                        in_groups(weights, 0, groups)};
    for (int s = 0; s < TD_SPATIAL_DIMS; s++) {
        int64_t size = self.images->shape.dims[FIRST_SPATIAL + s];
        int64_t taps = self.weights->shape.dims[FIRST_SPATIAL + s];
        int64_t padding = td_int_arg(call, "mode") == FULL ? taps - 1 : 0;
        self.windows[s] = (td_windows){taps, 1, 1, padding, size + 2 * padding - taps + 1};
        if (size == 0 || taps == 0 || self.windows[s].count < 1)
            td_refuse_shapes(call, image, kernel,
                             "neither can be empty, nor the kernel larger unless mode is \"full\"");
    }
    td_shape shape = {3, {kernel->shape.dims[0], self.windows[1].count, self.windows[2].count}};
    shape.dims[0] = rank == 2 ? 1 : shape.dims[0];
    td_ref planes = td_reshape(td_cast(convolve(&self), dtype), &shape);
    return rank == 2 ? td_pick(planes, 0, 0) : planes;
}

/* clang-format off */
#define OPERANDS TD_INPUT, {"weight", TD_PARAM_TENSOR}, {"bias", TD_PARAM_TENSOR, "null"}
#define STRIDE {"stride", TD_PARAM_INTS, "1"}
#define DILATION {"dilation", TD_PARAM_INTS, "1"}
#define GROUP_COUNT {"groups", TD_PARAM_INT, "1"}
#define CONV(name, text, dims, ...)                                                                \
    {name, NULL, text,                                                                             \
     TD_PARAMS(OPERANDS, STRIDE, {"padding", TD_PARAM_INTS, "0", TD_NAMES("valid", "same")}, DILATION, GROUP_COUNT), \
     TD_NO_BOOL | TD_SUMS_PRODUCTS, .example = TD_JSON(__VA_ARGS__), .lower = lower_conv, .variant = (dims)}
#define TRANSPOSED(name, text, dims, ...)                                                          \
    {name, NULL, text,                                                                             \
     TD_PARAMS(OPERANDS, STRIDE, {"padding", TD_PARAM_INTS, "0"}, {"output_padding", TD_PARAM_INTS, "0"}, \
               GROUP_COUNT, DILATION),                                                             \
     TD_NO_BOOL | TD_SUMS_PRODUCTS, .example = TD_JSON(__VA_ARGS__), .lower = lower_conv_transpose, .variant = (dims)}
#define CLASSIC(name, text, flips)                                                                 \
    {name, NULL, text, TD_PARAMS(TD_INPUT, TD_OTHER, {"mode", TD_PARAM_CHOICE, "\"valid\"", TD_NAMES("valid", "full")}), \
     TD_NO_BOOL | TD_SUMS_PRODUCTS, .example = TD_JSON({"input": [[1, 2, 4], [3, 5, 9]], "other": [[1, -1]]}), \
     .lower = lower_conv2, .variant = (flips)}

static const td_op ops[] = {
    CONV("conv1d", "Slides weight [filters, channels, w] along input [batch, channels, w].", 1,
         {"input": [[1, 2, 4]], "weight": [[[1, -1]]]}),
    CONV("conv2d", "Slides weight [filters, channels, h, w] over input [batch, channels, h, w].", 2,
         {"input": [[[1, 2], [3, 4]]], "weight": [[[[1, -1]]]]}),
    CONV("conv3d", "conv2d, with a depth before the height.", 3,
         {"input": [[[[1, 2]], [[3, 4]]]], "weight": [[[[[1]], [[-1]]]]]}),
    TRANSPOSED("conv_transpose1d", "Adds up a copy of weight [channels, filters, w] for each element.", 1,
               {"input": [[1, 2]], "weight": [[[1, 1]]], "stride": 2}),
    TRANSPOSED("conv_transpose2d", "Adds up a copy of weight [channels, filters, h, w] for each element.", 2,
               {"input": [[[1, 2]]], "weight": [[[[1, 1], [1, 1]]]], "stride": 2}),
    CLASSIC("conv2", "Convolves a matrix, or planes of them, with the kernel other.", true),
    CLASSIC("xcorr2", "conv2 with the kernel not flipped: the cross-correlation.", false),
};
/* clang-format on */

const td_family td_convolution_ops = {"convolution", ops, TD_COUNT_OF(ops)};
