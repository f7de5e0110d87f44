/* ONNX's Pad and Resize, one axis at a time. */
#include "proto/onnx/operators/operator.h"

/* The listed axes, or else all of them. */
static td_shape axes_or_all(const td_call *call, td_shape axes, int rank)
{
    for (bool takes_all = axes.rank == 0; takes_all && axes.rank < rank; axes.rank++)
        axes.dims[axes.rank] = axes.rank;
    return td_onnx_axes(call, axes, rank);
}

/* NULL if it is left out or empty. */
static td_ref numbers_arg(const td_call *call, const char *param, int64_t count)
{
    td_ref value = td_tensor_arg(call, param);
    if (value && td_count(value) > 0 && td_count(value) != count)
        td_refuse(call->graph, TD_INVALID_SHAPE, param,
                  "%s has shape %s, but needs %" PRId64 " numbers", param,
                  td_shape_text(&value->shape).text, count);
    return value && td_count(value) > 0 ? value : NULL;
}

static td_ref clamp(td_ref positions, int64_t size)
{
    return td_with(TD_FN_MINIMUM, td_with(TD_FN_MAXIMUM, positions, 0), size - 1);
}

/* Padding. */

enum { CONSTANT, REFLECT, EDGE, WRAP };

static td_ref extend_along(td_ref value, int dim, int64_t before, int64_t after, int64_t mode)
{
    int64_t size = value->shape.dims[dim];
    if (size == 0)
        td_refuse(value->graph, TD_INVALID_SHAPE, "pads", "an empty axis has nothing to pad with");
    td_ref places = td_with(TD_FN_SUB, td_iota(value->graph, before + size + after), before);
    if (mode == EDGE || size == 1)
        return td_onnx_slices(value, dim, clamp(places, size));
    int64_t period = mode == WRAP ? size : 2 * (size - 1);
    places = td_with(TD_FN_REMAINDER, places, period);
    if (mode == REFLECT)
        places =
            td_binary(TD_FN_MINIMUM, places, td_binary(TD_FN_SUB, td_like(places, period), places));
    return td_onnx_slices(value, dim, places);
}

static td_ref lower_pad(td_call *call)
{
    td_ref value = td_input_arg(call);
    td_shape axes = axes_or_all(call, td_fold_integers(call, "axes"), value->shape.rank);
    td_ref pads = numbers_arg(call, "pads", 2 * (int64_t)axes.rank);
    td_margins margins = {0};
    for (int i = 0; pads && i < axes.rank; i++) {
        td_number before = td_fold_element(pads, i), after = td_fold_element(pads, axes.rank + i);
        td_number size = value->shape.dims[axes.dims[i]];
        if (!(size + before + after >= 0 && fabsl(before) + fabsl(after) <= TD_MAX_ELEMENTS))
            td_refuse(call->graph, TD_INVALID_VALUE, "pads",
                      "an axis of size %Lg cannot take pads of %Lg and %Lg", size, before, after);
        margins.before[axes.dims[i]] = (int64_t)before;
        margins.after[axes.dims[i]] = (int64_t)after;
    }
    int64_t mode = td_int_arg(call, "mode");
    if (mode == CONSTANT) {
        td_ref filler =
            numbers_arg(call, "value", 1) ? td_onnx_scalar_arg(call, "value") : td_like(value, 0);
        return td_pad(value, &margins, td_cast(filler, value->dtype));
    }
    value = td_crop(value, &margins);
    for (int d = 0; d < value->shape.rank; d++) {
        if (margins.before[d] > 0 || margins.after[d] > 0)
            value = extend_along(value, d, td_max(margins.before[d], 0),
                                 td_max(margins.after[d], 0), mode);
    }
    return value;
}

/* Resizing. */

enum { NEAREST, LINEAR, CUBIC };
enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    CROP,
    HALF_PIXEL_FOR_NN
};
enum { ROUND_DOWN, ROUND_UP, FLOOR, CEIL };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };
enum { MOST_TAPS = 1024 };

typedef struct resized_axis {
    int dim;
    int64_t size, count; /* before and after */
    double scale;
    double start, end; /* of the region to crop, from 0 to 1 */
} resized_axis;

/* Where each result lies in the input. */
static td_ref places_of(const td_call *call, const resized_axis *axis, td_dtype dtype)
{
    td_ref numbers = td_cast(td_iota(call->graph, axis->count), dtype);
    td_ref centres = td_with(TD_FN_DIV, td_with(TD_FN_ADD, numbers, 0.5), axis->scale);
    double size = (double)axis->size, count = (double)axis->count;
    double stretch = (size - 1) * (axis->end - axis->start);
    switch (td_int_arg(call, "coordinate_transformation_mode")) {
    case HALF_PIXEL: return td_with(TD_FN_SUB, centres, 0.5);
    case HALF_PIXEL_SYMMETRIC:
        return td_with(TD_FN_ADD, centres, (size - count / axis->scale - 1) / 2);
    case PYTORCH_HALF_PIXEL: return count > 1 ? td_with(TD_FN_SUB, centres, 0.5) : numbers;
    case HALF_PIXEL_FOR_NN: return centres;
    case ASYMMETRIC: return td_with(TD_FN_DIV, numbers, axis->scale);
    case ALIGN_CORNERS:
        return td_with(TD_FN_DIV, td_with(TD_FN_MUL, numbers, size - 1), fmax(count - 1, 1));
    default:
        return td_with(TD_FN_ADD,
                       td_with(TD_FN_DIV, td_with(TD_FN_MUL, numbers, stretch), fmax(count - 1, 1)),
                       (size - 1) * axis->start + (count > 1 ? 0 : stretch / 2));
    }
}

static td_ref take_nearest(const td_call *call, td_ref value, const resized_axis *axis,
                           td_ref places)
{
    const double half = 0.5 + 1e-6; /* a tie stays one, though its scale was rounded */
    int64_t mode = td_int_arg(call, "nearest_mode");
    if (mode == ROUND_DOWN || mode == ROUND_UP)
        places = td_with(TD_FN_ADD, td_as_double(places), mode == ROUND_UP ? half : -half);
    places = td_unary(mode == ROUND_UP || mode == FLOOR ? TD_FN_FLOOR : TD_FN_CEIL, places);
    return td_onnx_slices(value, axis->dim, clamp(td_cast(places, TD_INT64), axis->size));
}

/* A tent, or Keys's cubic, at distances that are not negative. */
static td_ref filter_at(const td_call *call, td_ref distances)
{
    td_ref one = td_like(distances, 1), nearness = td_binary(TD_FN_SUB, one, distances);
    if (td_int_arg(call, "mode") == LINEAR)
        return td_with(TD_FN_MAXIMUM, nearness, 0);
    td_number a = td_number_arg(call, "cubic_coeff_a");
    td_ref slope = td_with(TD_FN_SUB, td_with(TD_FN_MUL, distances, a + 2), a + 3);
    td_ref near = td_binary(TD_FN_ADD, td_binary(TD_FN_MUL, slope, td_power(distances, 2)), one);
    td_ref short_of_two = td_with(TD_FN_MINIMUM, td_with(TD_FN_SUB, distances, 2), 0);
    td_ref far = td_with(TD_FN_MUL, td_binary(TD_FN_MUL, nearness, td_power(short_of_two, 2)), -a);
    return td_where(td_with(TD_FN_LE, distances, 1), near, far);
}

/* Against aliasing, the filter is widened by as much as the axis shrinks. */
static td_ref interpolate(const td_call *call, td_ref value, const resized_axis *axis,
                          td_ref places)
{
    double narrowing = td_bool_arg(call, "antialias") ? fmin(axis->scale, 1) : 1;
    double radius = ceil((td_int_arg(call, "mode") == CUBIC ? 2 : 1) / narrowing);
    if (2 * radius > MOST_TAPS)
        td_refuse(call->graph, TD_UNSUPPORTED_MODEL, "antialias",
                  "the filter would have over %d taps", MOST_TAPS);
    int count = 2 * (int)radius;
    td_ref *taps = td_graph_alloc(call->graph, 2 * (size_t)count, sizeof(td_ref)),
           *weights = taps + count;
    td_ref below = td_unary(TD_FN_FLOOR, places), total = td_like(places, 0), sum = NULL;
    for (int i = 0; i < count; i++) {
        td_ref place = td_with(TD_FN_ADD, below, i + 1 - radius),
               position = td_cast(place, TD_INT64);
        taps[i] = clamp(position, axis->size);
        weights[i] = filter_at(
            call, td_with(TD_FN_MUL, td_unary(TD_FN_ABS, td_binary(TD_FN_SUB, place, places)),
                          narrowing));
        if (td_bool_arg(call, "exclude_outside"))
            weights[i] =
                td_where(td_binary(TD_FN_EQ, taps[i], position), weights[i], td_like(places, 0));
        total = td_binary(TD_FN_ADD, total, weights[i]);
    }
    for (int i = 0; i < count; i++) {
        td_ref weight = td_cast(td_binary(TD_FN_DIV, weights[i], total), value->dtype);
        td_ref term = td_binary(TD_FN_MUL, td_onnx_slices(value, axis->dim, taps[i]),
                                td_along(weight, axis->dim, value->shape.rank));
        sum = sum ? td_binary(TD_FN_ADD, sum, term) : term;
    }
    return sum;
}

/* Runtimes find the nearest element in float32, which decides ties. */
static td_ref resize_along(const td_call *call, td_ref value, const resized_axis *axis,
                           td_ref *is_outside)
{
    bool is_nearest = td_int_arg(call, "mode") == NEAREST;
    int64_t transformation = td_int_arg(call, "coordinate_transformation_mode");
    if (axis->count == axis->size && axis->scale == 1 && axis->start == 0 && axis->end == 1)
        return value;
    td_ref places = places_of(call, axis,
                              is_nearest && td_max(axis->size, axis->count) < 1 << 22 ? TD_FLOAT32
                                                                                      : TD_FLOAT64);
    if (transformation == CROP) {
        td_ref beyond = td_binary(TD_FN_NE, places, clamp(places, axis->size));
        *is_outside =
            td_binary(TD_FN_OR, *is_outside, td_along(beyond, axis->dim, value->shape.rank));
    }
    return (is_nearest ? take_nearest : interpolate)(call, value, axis, places);
}

/* Sets each axis's scale, and from that its count, unless `sizes` has the last word. */
static void size_axes(const td_call *call, resized_axis *axes, int count)
{
    td_ref scales = numbers_arg(call, "scales", count), sizes = numbers_arg(call, "sizes", count);
    int64_t policy = sizes ? td_int_arg(call, "keep_aspect_ratio_policy") : STRETCH;
    if (!scales == !sizes)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "sizes",
                  "either scales or sizes must be given");
    double common = NAN;
    for (int i = 0; i < count; i++) {
        double given = (double)td_fold_element(sizes ? sizes : scales, i);
        axes[i].scale =
            sizes ? (given == (double)axes[i].size ? 1 : given / (double)axes[i].size) : given;
        common = (policy == NOT_LARGER ? fmin : fmax)(common, axes[i].scale);
    }
    for (resized_axis *axis = axes; axis < axes + count; axis++) {
        axis->scale = policy == STRETCH ? axis->scale : common;
        double exact = axis->scale * (double)axis->size;
        double size =
            sizes ? floor(exact + 0.5) : floor(axis->size < 1 << 22 ? (float)exact : exact);
        if (!(axis->scale > 0 && size <= INT32_MAX))
            td_refuse(call->graph, TD_INVALID_VALUE, NULL,
                      "an axis of size %" PRId64 " cannot be scaled by %g", axis->size,
                      axis->scale);
        axis->count = (int64_t)size;
    }
}

static td_ref lower_resize(td_call *call)
{
    td_ref input = td_int_arg(call, "mode") == NEAREST ? td_input_arg(call)
                                                       : td_onnx_floats_arg(call, "input");
    td_shape listed = axes_or_all(call, td_argument_named(call, "axes")->ints, input->shape.rank);
    bool crops = td_int_arg(call, "coordinate_transformation_mode") == CROP;
    td_ref roi = crops ? numbers_arg(call, "roi", 2 * (int64_t)listed.rank) : NULL;
    resized_axis axes[TD_MAX_RANK];
    for (int i = 0; i < listed.rank; i++)
        axes[i] = (resized_axis){(int)listed.dims[i], input->shape.dims[listed.dims[i]],
                                 .start = roi ? (double)td_fold_element(roi, i) : 0,
                                 .end = roi ? (double)td_fold_element(roi, listed.rank + i) : 1};
    size_axes(call, axes, listed.rank);

    /* The last axis is gathered element by element, so that is done while there are fewer rows. */
    td_ref value = td_widen(input), is_outside = td_constant(call->graph, TD_BOOL, false);
    for (int i = 0; i < 2 * listed.rank; i++) {
        bool grows = i >= listed.rank;
        const resized_axis *axis = &axes[grows ? 2 * listed.rank - 1 - i : i];
        if (grows == (axis->count > axis->size))
            value = resize_along(call, value, axis, &is_outside);
    }
    if (crops)
        value =
            td_where(is_outside, td_like(value, td_number_arg(call, "extrapolation_value")), value);
    return td_cast(value, input->dtype);
}

/* clang-format off */
static const td_onnx_operator rows[] = {
    {OPERATOR("Pad", lower_pad, 0, TD_INPUT, TENSOR("pads"), OPTIONAL("value"), OPTIONAL("axes"),
              CHOICE("mode", "constant", "reflect", "edge", "wrap"))},
    {OPERATOR("Resize", lower_resize, 0, TD_INPUT, OPTIONAL("roi"), OPTIONAL("scales"), OPTIONAL("sizes"), INTS("axes"),
              CHOICE("mode", "nearest", "linear", "cubic"),
              CHOICE("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                     "align_corners", "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"),
              CHOICE("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
              CHOICE("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"),
              INT("antialias", "0"), INT("exclude_outside", "0"), FLOAT("cubic_coeff_a", "-0.75"),
              FLOAT("extrapolation_value", "0")), .since = 11},
};
/* clang-format on */

const td_onnx_family td_onnx_resizing = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
