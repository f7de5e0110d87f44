/* The normalising layers of networks. */
#include "core/ops/families/rescaling.h"

static td_dtype result_dtype(const td_call *call)
{
    return td_float_dtype(td_input_arg(call)->dtype);
}

/* What is standardised over `dims`, and then scaled and shifted. */
typedef struct layer {
    td_dims dims;
    td_ref weight; /* each broadcasts to the rows, or is NULL */
    td_ref bias;
} layer;

/* One number for each position along `dim`, so that it broadcasts to the input; or NULL. */
static td_ref features_arg(const td_call *call, const char *param, int dim)
{
    const td_shape *shape = &td_input_arg(call)->shape, features = {1, {shape->dims[dim]}};
    if (!td_given(call, param))
        return NULL;
    td_ref given = td_expand(td_fit(td_tensor_arg(call, param), &features, param), &features);
    return td_along(given, dim, shape->rank);
}

static td_ref apply_feature_wise(td_fn fn, td_ref value, td_ref features)
{
    if (!features)
        return value;
    return td_binary(fn, value,
                     td_as_double(td_expand(features, &value->shape))); /* so the cast fuses */
}

/* The moments of each row, in float64. */
typedef struct moments {
    td_ref mean;
    td_ref variance;
    td_ref padded; /* the variance plus eps */
} moments;

static moments moments_of(td_ref rows, td_dims dims, td_ref eps)
{
    td_ref mean = td_mean(rows, dims, TD_FLOAT64);
    td_ref variance = td_variance_about(rows, mean, dims, 0);
    return (moments){mean, variance, td_binary(TD_FN_ADD, variance, eps)};
}

static td_ref standardise_by(const layer *self, td_ref rows, moments of)
{
    td_ref scale = td_binary(TD_FN_DIV, td_like(of.mean, 1), td_unary(TD_FN_SQRT, of.padded));
    td_ref result = td_binary(TD_FN_MUL, td_binary(TD_FN_SUB, td_as_double(rows), of.mean), scale);
    return apply_feature_wise(TD_FN_ADD, apply_feature_wise(TD_FN_MUL, result, self->weight),
                              self->bias);
}

/*
 * Shifting a row, or scaling it along with eps, leaves its result unchanged. Rows that leave the
 * range are scaled, and those so far from 0 that the rounding of the mean would show are shifted.
 */
static td_ref standardise_wide(const layer *self, td_ref input, moments of, td_ref eps)
{
    td_ref scale = td_scale_for_variance(of.padded, of.mean, true);
    td_ref spread = td_where(td_truth(of.variance), of.variance, of.padded);
    td_ref is_far = td_binary(TD_FN_LT, td_unary(TD_FN_SQRT, spread),
                              td_with(TD_FN_MUL, td_unary(TD_FN_ABS, of.mean), 0x1p-16));
    td_ref is_rare = td_binary(TD_FN_OR, td_with(TD_FN_NE, scale, 1), is_far);

    td_ref branch = td_begin_branch(is_rare);
    td_ref shift = td_where(is_rare, td_scaled(of.mean, scale), td_like(scale, 0));
    td_ref rows = td_binary(TD_FN_SUB, td_scaled(td_as_double(input), scale), shift);
    td_ref not_zero = td_with(TD_FN_MINIMUM, eps, DBL_MIN); /* so a constant row gives zeros */
    td_ref scaled_eps = td_binary(TD_FN_MAXIMUM, td_scaled(td_scaled(eps, scale), scale), not_zero);
    td_ref rare =
        td_end_branch(standardise_by(self, rows, moments_of(rows, self->dims, scaled_eps)));
    return td_choose(branch, rare, standardise_by(self, input, of));
}

static td_ref standardise(const td_call *call, const layer *self, td_ref rows)
{
    td_ref eps = td_constant(call->graph, TD_FLOAT64, td_number_arg(call, "eps"));
    moments of = moments_of(rows, self->dims, eps);
    if (result_dtype(call) == TD_FLOAT64)
        return standardise_wide(self, rows, of, eps);
    return td_cast(standardise_by(self, rows, of), result_dtype(call));
}

static td_ref lower_layer_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    int last = input->shape.rank - 1;
    layer self = {td_only(last), features_arg(call, "weight", last),
                  features_arg(call, "bias", last)};
    return standardise(call, &self, input);
}

static td_ref lower_group_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    const td_shape *shape = &input->shape;
    int64_t groups = td_sizes_arg(call, "num_groups", 1, 1).dims[0];
    if (shape->dims[1] % groups != 0)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "num_groups",
                  "num_groups is %" PRId64 ", which does not divide the %" PRId64 " channels",
                  groups, shape->dims[1]);
    td_shape features = {3, {groups, shape->dims[1] / groups, 1}};
    td_shape rows = {
        4, {shape->dims[0], groups, features.dims[1], td_shape_span(shape, 2, shape->rank)}};
    td_ref weight = features_arg(call, "weight", 1), bias = features_arg(call, "bias", 1);
    layer self = {td_only(2) | td_only(3), weight ? td_reshape(weight, &features) : NULL,
                  bias ? td_reshape(bias, &features) : NULL};
    return td_reshape(standardise(call, &self, td_reshape(input, &rows)), shape);
}

/* For float64 rows, whose `size` is scaled. As in td_normalize, the scale is kept only if needed.
 */
static td_ref divide_by_scaled(td_ref input, td_ref size, td_ref least, td_ref scale)
{
    td_ref root = td_binary(TD_FN_HYPOT, td_binary(TD_FN_DIV, size, scale), least);
    td_ref fits =
        td_binary(TD_FN_AND, td_is_finite(root), td_not(td_with(TD_FN_LT, root, DBL_MIN)));
    root = td_where(fits, root, td_binary(TD_FN_HYPOT, size, td_scaled(least, scale)));
    return td_binary(TD_FN_DIV, td_scaled(input, td_where(fits, td_like(scale, 1), scale)), root);
}

static td_ref lower_rms_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK), scale = NULL;
    int last = input->shape.rank - 1;
    td_number eps = td_given(call, "eps")
                        ? td_number_arg(call, "eps")
                        : ldexpl(1, 1 - td_element_digits(td_dtype_compute(result_dtype(call))));
    td_ref norm = td_scaled_norm(input, td_only(last), &scale);
    td_ref size = td_with(TD_FN_DIV, norm, sqrtl(input->shape.dims[last]));
    td_ref least = td_like(norm, sqrtl(eps));
    td_ref inverse = td_binary(TD_FN_DIV, td_like(size, 1), td_binary(TD_FN_HYPOT, size, least));
    td_ref result = scale ? divide_by_scaled(input, size, least, scale)
                          : td_binary(TD_FN_MUL, td_as_double(input), inverse);
    return td_cast(apply_feature_wise(TD_FN_MUL, result, features_arg(call, "weight", last)),
                   result_dtype(call));
}

static td_ref lower_batch_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    td_dtype compute = td_dtype_compute(result_dtype(call));
    if (td_bool_arg(call, "training"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "training",
                  "training must be false; pass the batch's own mean and var instead");
    td_ref weight = features_arg(call, "weight", 1), bias = features_arg(call, "bias", 1);
    td_ref padded = td_with(TD_FN_ADD, td_as_double(features_arg(call, "running_var", 1)),
                            td_number_arg(call, "eps"));
    td_ref scale = td_binary(TD_FN_DIV, weight ? td_as_double(weight) : td_like(padded, 1),
                             td_unary(TD_FN_SQRT, padded));
    td_ref result = td_binary(TD_FN_SUB, td_cast(input, compute),
                              td_cast(features_arg(call, "running_mean", 1), compute));
    result = td_binary(TD_FN_MUL, result, td_cast(scale, compute));
    return td_cast(bias ? td_binary(TD_FN_ADD, result, td_cast(bias, compute)) : result,
                   result_dtype(call));
}

/* clang-format off */
#define WEIGHT {"weight", TD_PARAM_TENSOR, "null"}
#define NAMED_WEIGHT {"weight", TD_PARAM_TENSOR, "null", .by_name = true}
#define BIAS {"bias", TD_PARAM_TENSOR, "null"}
#define EPS {"eps", TD_PARAM_NUMBER, "1e-5"}

static const td_op ops[] = {
    {"layer_norm", .summary = "Standardises over the last dim, then scales and shifts.",
     .params = TD_PARAMS(TD_INPUT, NAMED_WEIGHT, BIAS, EPS),
     .example = TD_JSON({"input": [1.0, 2.0, 3.0], "weight": [1, 1, 2], "bias": [0, 0, 1]}),
     .lower = lower_layer_norm},
    {"rms_norm", .summary = "Divides by the root of the mean square over the last dim, then scales.",
     .params = TD_PARAMS(TD_INPUT, NAMED_WEIGHT, {"eps", TD_PARAM_NUMBER, "null"}),
     .example = TD_JSON({"input": [3.0, 4.0]}), .lower = lower_rms_norm},
    {"group_norm", .summary = "Standardises over each group of channels, then scales and shifts each channel.",
     .params = TD_PARAMS(TD_INPUT, {"num_groups", TD_PARAM_INT}, WEIGHT, BIAS, EPS),
     .example = TD_JSON({"input": [[1.0, 3.0, 2.0, 8.0]], "num_groups": 2}), .lower = lower_group_norm},
    {"batch_norm", .summary = "Standardises each channel by its given mean and variance, then scales and shifts.",
     .params = TD_PARAMS(TD_INPUT, {"running_mean", TD_PARAM_TENSOR}, {"running_var", TD_PARAM_TENSOR}, WEIGHT, BIAS,
                         {"training", TD_PARAM_BOOL, "false"}, {"eps", TD_PARAM_NUMBER, "1e-5", .by_name = true}),
     .example = TD_JSON({"input": [[1.0, 8.0]], "running_mean": [0, 4], "running_var": [1, 4]}),
     .lower = lower_batch_norm},
};
/* clang-format on */

const td_family td_normalization_ops = {"networks", ops, TD_COUNT_OF(ops)};
