/* Padding and resampling. */
#include "core/ops/families/family.h"

enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR };
enum { MOST_COPIED_DIMS = 4 };

static td_margins margins_arg(const td_call *call, td_ref input)
{
    const td_shape *given = &td_argument_named(call, "pad")->ints;
    if (given->rank % 2 != 0 || given->rank > 2 * input->shape.rank)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "pad",
                  "pad is %s, but needs two counts for each of the last dims of shape %s",
                  td_shape_text(given).text, td_shape_text(&input->shape).text);
    td_margins margins = {0};
    for (int i = 0, d = input->shape.rank - 1; i < given->rank; i += 2, d--) {
        int64_t before = margins.before[d] = given->dims[i];
        int64_t after = margins.after[d] = given->dims[i + 1], size = input->shape.dims[d];
        if (td_max(before, after) > TD_MAX_ELEMENTS || td_min(before, after) < -size ||
            size + td_min(before, 0) + td_min(after, 0) < 0)
            td_refuse(call->graph, TD_INVALID_PARAMETER, "pad",
                      "pad is %s, which dim %d, of size %" PRId64 ", cannot take",
                      td_shape_text(given).text, d, size);
    }
    return margins;
}

/* The `count` elements that a mode puts before the value along a dim. */
static td_ref margin_before(td_ref value, int dim, int64_t count, int mode)
{
    int64_t size = value->shape.dims[dim];
    if (count > 0 && (mode == REPLICATE ? size == 0 : count > size - (mode == REFLECT)))
        td_refuse(value->graph, TD_INVALID_PARAMETER, "pad",
                  "pad has %" PRId64
                  ", but this mode cannot take so many from dim %d, of size %" PRId64,
                  count, dim, size);
    if (mode == REFLECT)
        return td_stepped(value, dim, count, count, -1);
    return mode == REPLICATE ? td_stepped(value, dim, 0, count, 0)
                             : td_narrow(value, dim, size - count, count);
}

/* Fills `target`, a view of `result`. Along each dim from `dim` on it has three parts, or one. */
static td_ref fill_boxes(td_ref result, td_ref target, td_ref value, int dim,
                         const td_margins *margins, int mode)
{
    if (dim == value->shape.rank)
        return td_assign(result, &target->layout, value);
    td_ref flipped = margin_before(td_flip(value, dim), dim, td_max(margins->after[dim], 0), mode);
    td_ref parts[] = {margin_before(value, dim, td_max(margins->before[dim], 0), mode), value,
                      td_flip(flipped, dim)};
    for (int64_t i = 0, first = 0; i < 3; first += parts[i++]->shape.dims[dim]) {
        int64_t count = parts[i]->shape.dims[dim];
        if (i == 1 || count > 0)
            result = fill_boxes(result, td_narrow(target, dim, first, count), parts[i], dim + 1,
                                margins, mode);
    }
    return result;
}

static td_ref lower_pad(td_call *call)
{
    td_ref value = td_derive(td_input_arg(call));
    td_margins margins = margins_arg(call, value);
    int mode = (int)td_int_arg(call, "mode");
    td_ref filler = td_given(call, "value") ? td_tensor_arg(call, "value") : td_like(value, 0);
    if (mode == CONSTANT)
        return td_pad(value, &margins, td_filler_for(filler, value->dtype, "value"));
    if (td_number_arg(call, "value") != 0)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "value", "value needs the mode \"constant\"");

    /* As in PyTorch, only a circular margin is taken from what is left after cropping. */
    value = mode == CIRCULAR ? td_crop(value, &margins) : value;
    td_shape shape = value->shape;
    for (int d = 0, padded_dims = 0; d < shape.rank; d++) {
        shape.dims[d] += td_max(margins.before[d], 0) + td_max(margins.after[d], 0);
        if ((padded_dims += shape.dims[d] > value->shape.dims[d]) > MOST_COPIED_DIMS)
            td_refuse(call->graph, TD_INVALID_PARAMETER, "pad",
                      "this mode pads at most %d dims at once", MOST_COPIED_DIMS);
    }
    td_ref blank = td_blank(call->graph, value->dtype, &shape);
    value = fill_boxes(blank, blank, value, 0, &margins, mode);
    return mode == CIRCULAR ? value : td_crop(value, &margins);
}

/* Resampling, one dim at a time. */

enum { NEAREST, LINEAR, BILINEAR, TRILINEAR };

typedef struct resampling {
    int64_t count;
    td_number step; /* from one result to the next, in input elements */
} resampling;

static resampling resampling_arg(const td_call *call, int s, int spatial_dims, int64_t size)
{
    resampling along = {0};
    if (td_given(call, "size")) {
        along.count = td_sizes_arg(call, "size", spatial_dims, 1).dims[s];
        along.step = (td_number)size / along.count;
    } else {
        td_ref factors = td_known_arg(call, "scale_factor", 1);
        factors = td_fit(factors, &(td_shape){1, {spatial_dims}}, "scale_factor");
        double factor = (double)td_known_element(factors, td_count(factors) == 1 ? 0 : s);
        double count = floor((double)size * factor);
        if (!(count >= 1 && count <= INT32_MAX))
            td_refuse(call->graph, TD_INVALID_PARAMETER, "scale_factor",
                      "scale_factor has %g, which makes a size of %g", factor, count);
        along = (resampling){(int64_t)count, 1 / factor};
    }
    if (td_bool_arg(call, "align_corners"))
        along.step = along.count > 1 ? (td_number)(size - 1) / (along.count - 1) : 0;
    return along;
}

static td_ref slices_at(td_ref value, int dim, td_ref positions)
{
    td_selection slices =
        td_select_along(value, dim, td_with(TD_FN_MINIMUM, positions, value->shape.dims[dim] - 1));
    return td_read(&slices);
}

/* PyTorch finds the place in float32, which decides ties. That holds only sizes up to 2^24. */
static td_ref nearest_along(td_ref value, int dim, resampling along)
{
    bool is_long = td_max(along.count, value->shape.dims[dim]) > 1 << 24;
    td_ref numbers = td_cast(td_iota(value->graph, along.count), is_long ? TD_FLOAT64 : TD_FLOAT32);
    return slices_at(value, dim, td_cast(td_with(TD_FN_MUL, numbers, along.step), TD_INT64));
}

static td_ref linear_along(td_ref value, int dim, resampling along, bool aligns_corners)
{
    td_number middle = aligns_corners ? 0 : 0.5;
    td_ref places = td_cast(td_iota(value->graph, along.count), TD_FLOAT64);
    places = td_with(TD_FN_MUL, td_with(TD_FN_ADD, places, middle), along.step);
    places = td_with(TD_FN_MAXIMUM, td_with(TD_FN_SUB, places, middle), 0);
    td_ref first = td_cast(places, TD_INT64);
    td_ref past = td_binary(TD_FN_SUB, places, td_unary(TD_FN_FLOOR, places));
    td_ref weights[] = {td_binary(TD_FN_SUB, td_like(past, 1), past), past}, terms[2];
    for (int i = 0; i < 2; i++) {
        td_ref weight = td_along(td_cast(weights[i], value->dtype), dim, value->shape.rank);
        terms[i] =
            td_binary(TD_FN_MUL, slices_at(value, dim, td_with(TD_FN_ADD, first, i)), weight);
    }
    return td_binary(TD_FN_ADD, terms[0], terms[1]);
}

static td_ref lower_interpolate(td_call *call)
{
    int mode = (int)td_int_arg(call, "mode");
    td_ref input = td_ranked_arg(call, "input", mode == NEAREST ? 3 : mode + 2,
                                 mode == NEAREST ? 5 : mode + 2);
    int rank = input->shape.rank;
    if (td_given(call, "size") == td_given(call, "scale_factor"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "size",
                  "interpolate needs either size or scale_factor");
    if (mode == NEAREST && td_given(call, "align_corners"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "align_corners",
                  "align_corners needs a linear mode");
    if (td_shape_span(&input->shape, 2, rank) == 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "input has shape %s, with nothing to sample", td_shape_text(&input->shape).text);

    /* The last dim is gathered element by element, so that is done while there are fewer rows. */
    td_dtype dtype = mode == NEAREST ? input->dtype : td_float_dtype(input->dtype);
    td_ref value = td_derive(mode == NEAREST ? input : td_cast(input, td_dtype_compute(dtype)));
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < rank - 2; i++) {
            int dim = pass == 0 ? 2 + i : rank - 1 - i;
            int64_t size = input->shape.dims[dim];
            resampling along = resampling_arg(call, dim - 2, rank - 2, size);
            if (pass == 0 ? along.count >= size : along.count <= size)
                continue;
            value = mode == NEAREST
                        ? nearest_along(value, dim, along)
                        : linear_along(value, dim, along, td_bool_arg(call, "align_corners"));
        }
    }
    return td_cast(value, dtype);
}

/* clang-format off */
static const td_op ops[] = {
    {"pad", .summary = "Adds elements before and after the last dims, last dim first; or removes them.",
     .params = TD_PARAMS(TD_INPUT, {"pad", TD_PARAM_INTS},
                         {"mode", TD_PARAM_CHOICE, "\"constant\"", TD_NAMES("constant", "reflect", "replicate", "circular")},
                         {"value", TD_PARAM_NUMBER, "null"}),
     .example = TD_JSON({"input": [1, 2, 3], "pad": [2, 1], "mode": "reflect"}), .lower = lower_pad},
    {"interpolate", .summary = "Resamples the dims after the batch and the channels.",
     .params = TD_PARAMS(TD_INPUT, {"size", TD_PARAM_INTS, "null"},
                         {"scale_factor", TD_PARAM_TENSOR, "null", .is_index = true},
                         {"mode", TD_PARAM_CHOICE, "\"nearest\"", TD_NAMES("nearest", "linear", "bilinear", "trilinear")},
                         {"align_corners", TD_PARAM_BOOL, "null"}),
     .example = TD_JSON({"input": [[[1, 3]]], "size": 4}), .lower = lower_interpolate},
};
/* clang-format on */

const td_family td_resizing_ops = {"convolution", ops, TD_COUNT_OF(ops)};
