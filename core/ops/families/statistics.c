/*
 * Variances, norms and normalisations.
 *
 * Several of these pass over their input twice. Each pass builds its own chain of maps, since a
 * chain that two passes shared would have to be kept in memory, in float64.
 */
#include "core/ops/families/family.h"

static td_ref as_double(td_ref value)
{
    return td_cast(value, TD_FLOAT64);
}

static td_ref square(td_ref value)
{
    return td_binary(TD_FN_MUL, value, value);
}

static td_dtype result_dtype(const td_call *call)
{
    td_ref operands[] = {td_input_arg(call), td_tensor_arg(call, "other")};
    return td_float_dtype(td_promote(operands, 2));
}

/* Variance. */

/*
 * Taken from any of n elements, the squares sum to at most n + 1 times as much as from their mean.
 * A narrow result can spare those bits, and with them a pass over the input.
 */
static td_ref origin_for(td_ref value, td_dims dims, td_dtype dtype)
{
    int64_t length = td_fold_length(value, dims);
    if (dtype == TD_FLOAT64 || length == 0 || length > 1 << 26)
        return td_mean(value, dims, TD_FLOAT64);
    for (int d = 0; d < value->shape.rank; d++)
        value = dims & td_only(d) ? td_narrow(value, d, 0, 1) : value;
    return value;
}

static td_ref variance_about(td_ref value, td_ref origin, td_dims dims, td_number correction)
{
    return td_with(TD_FN_DIV, td_spread_about(value, origin, dims),
                   fmaxl(td_fold_length(value, dims) - correction, 0));
}

/* `variant` is true for the standard deviation. */
static td_ref lower_variance(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_ref origin = origin_for(input, dims, result_dtype(call));
    td_number correction =
        td_number_arg(call, td_given(call, "unbiased") ? "unbiased" : "correction");
    td_ref spread = variance_about(input, origin, dims, correction);
    if (call->op->variant)
        spread = td_unary(TD_FN_SQRT, spread);
    return td_finish_fold(call, td_cast(spread, result_dtype(call)), dims);
}

static td_ref apply_feature_wise(const td_call *call, td_fn fn, td_ref value, const char *param)
{
    td_ref features = td_tensor_arg(call, param);
    if (!features)
        return value;
    td_shape last_dim = {1, {value->shape.dims[value->shape.rank - 1]}};
    return td_binary(fn, value, as_double(td_fit(features, &last_dim, param)));
}

static td_ref lower_layer_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    td_dims last = td_only(input->shape.rank - 1);
    td_ref mean = td_mean(input, last, TD_FLOAT64);
    td_ref variance =
        td_with(TD_FN_ADD, variance_about(input, mean, last, 0), td_number_arg(call, "eps"));
    td_ref scale = td_binary(TD_FN_DIV, td_like(variance, 1), td_unary(TD_FN_SQRT, variance));

    td_ref result = td_binary(TD_FN_MUL, td_binary(TD_FN_SUB, as_double(input), mean), scale);
    result = apply_feature_wise(call, TD_FN_MUL, result, "weight");
    result = apply_feature_wise(call, TD_FN_ADD, result, "bias");
    return td_cast(result, result_dtype(call));
}

/* Norms. */

static td_ref terms(td_ref a, td_ref b)
{
    return b ? td_binary(TD_FN_SUB, as_double(a), as_double(b)) : as_double(a);
}

static td_ref magnitudes(td_ref a, td_ref b)
{
    bool stays_narrow = !b && td_dtype_is_float(a->dtype);
    return td_unary(TD_FN_ABS, stays_narrow ? td_widen(a) : terms(a, b));
}

static td_ref extreme_magnitude(td_ref a, td_ref b, td_dims dims, td_end end)
{
    return as_double(td_extreme(magnitudes(a, b), dims, end));
}

static td_ref euclidean_norm(td_ref a, td_ref b, td_dims dims)
{
    if (a->dtype != TD_FLOAT64 && !(b && b->dtype == TD_FLOAT64))
        return td_unary(TD_FN_SQRT, td_sum(square(terms(a, b)), dims, TD_FLOAT64));

    /* Squares of float64 can leave its range. Scaling by a power of two changes no other bit. */
    td_ref top = extreme_magnitude(a, b, dims, TD_HIGHEST);
    td_ref if_not_huge =
        td_where(td_with(TD_FN_LT, top, 0x1p-400), td_like(top, 0x1p600), td_like(top, 1));
    td_ref scale = td_where(td_with(TD_FN_LT, top, 0x1p400), if_not_huge, td_like(top, 0x1p-600));
    td_ref sum = td_sum(square(td_binary(TD_FN_MUL, terms(a, b), scale)), dims, TD_FLOAT64);
    return td_binary(TD_FN_DIV, td_unary(TD_FN_SQRT, sum), scale);
}

/* Measured against the dominant magnitude, no power exceeds 1. */
static td_ref general_norm(td_ref a, td_ref b, td_number p, td_dims dims)
{
    td_ref top = extreme_magnitude(a, b, dims, p > 0 ? TD_HIGHEST : TD_LOWEST);
    td_ref usable = td_binary(TD_FN_AND, td_is_finite(top), td_truth(top));
    td_ref unit = td_where(usable, top, td_like(top, 1));
    td_ref ratios = td_binary(TD_FN_DIV, as_double(magnitudes(a, b)), unit);
    td_ref sum = td_sum(td_power(ratios, p), dims, TD_FLOAT64);
    return td_binary(TD_FN_MUL, td_with(TD_FN_POW, sum, 1 / p), unit);
}

td_ref td_norm(td_ref a, td_ref b, td_number p, td_dims dims)
{
    td_shape shape = td_joint_shape((td_ref[]){a, b}, b ? 2 : 1);
    bool no_terms = td_fold_length(td_expand(a, &shape), dims) == 0;
    if (isnan(p) || (no_terms && p < 0))
        td_refuse(a->graph, TD_INVALID_PARAMETER, "p",
                  "p is %Lg, for which the norm of shape %s is undefined", p,
                  td_shape_text(&shape).text);
    if (p == 0)
        return td_sum(td_truth(terms(a, b)), dims, TD_FLOAT64);
    if (p == 1 || no_terms)
        return td_sum(magnitudes(a, b), dims, TD_FLOAT64);
    if (isinf(p))
        return extreme_magnitude(a, b, dims, p > 0 ? TD_HIGHEST : TD_LOWEST);
    return p == 2 ? euclidean_norm(a, b, dims) : general_norm(a, b, p, dims);
}

static td_ref lower_norm(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_number p = td_number_arg(call, "p");
    if (isinf(p))
        td_require_elements(call, input, dims);
    return td_finish_fold(call, td_cast(td_norm(input, NULL, p, dims), result_dtype(call)), dims);
}

static td_ref lower_dist(td_call *call)
{
    td_dtype dtype = result_dtype(call);
    td_ref a = td_input_arg(call);
    td_ref b = td_tensor_arg(call, "other");
    td_ref norm = td_norm(a->untyped ? td_operand(a, dtype, "input") : a,
                          b->untyped ? td_operand(b, dtype, "other") : b, td_number_arg(call, "p"),
                          TD_ALL_DIMS);
    return td_drop_dims(td_cast(norm, dtype), TD_ALL_DIMS);
}

static td_ref lower_normalize(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_ref norm = td_norm(input, NULL, td_number_arg(call, "p"), dims);
    td_ref divisor = td_with(TD_FN_MAXIMUM, norm, td_number_arg(call, "eps"));
    return td_cast(td_binary(TD_FN_DIV, as_double(input), divisor), result_dtype(call));
}

static td_ref lower_renorm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    td_number p = td_number_arg(call, "p");
    td_number most = td_number_arg(call, "maxnorm");
    if (!(p > 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "p", "p is %Lg, but must be positive", p);
    if (!(most >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "maxnorm",
                  "maxnorm is %Lg, but must be 0 or more", most);

    td_ref norm = td_norm(input, NULL, p, ~td_only(td_dim_arg(call, "dim", input->shape.rank)));
    td_ref limit = td_like(norm, most);
    td_ref shrink = td_binary(TD_FN_DIV, limit, td_with(TD_FN_ADD, norm, 1e-7));
    td_ref factor = td_where(td_binary(TD_FN_LT, limit, norm), shrink, td_like(norm, 1));
    return td_cast(td_binary(TD_FN_MUL, as_double(input), factor), result_dtype(call));
}

/* Exponentials, taken below the largest element so that none overflows. */

static td_ref below(td_ref value, td_ref top)
{
    return td_binary(TD_FN_SUB, td_cast(value, top->dtype), top);
}

static td_ref largest(td_ref value, td_dims dims, td_dtype dtype)
{
    return td_cast(td_extreme(value, dims, TD_HIGHEST), td_dtype_compute(dtype));
}

static td_ref log_of_sum(td_ref value, td_ref top, td_dims dims)
{
    return td_unary(TD_FN_LOG, td_sum(td_unary(TD_FN_EXP, below(value, top)), dims, TD_FLOAT64));
}

static td_ref lower_logsumexp(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dtype dtype = result_dtype(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_ref top = td_constant(call->graph, td_dtype_compute(dtype), 0);
    if (td_fold_length(input, dims) > 0) {
        td_ref found = largest(input, dims, dtype);
        top = td_where(td_is_finite(found), found, top);
    }
    td_ref result = td_binary(TD_FN_ADD, log_of_sum(input, top, dims), as_double(top));
    return td_finish_fold(call, td_cast(result, dtype), dims);
}

/* `variant` is true for the logarithm. */
static td_ref lower_softmax(td_call *call)
{
    td_dtype dtype = td_dtype_arg(call, result_dtype(call));
    if (!td_dtype_is_float(dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "dtype", "a softmax cannot be %s",
                  td_dtype_name(dtype));
    td_ref input = td_cast(td_input_arg(call), dtype);
    td_dims dims = td_only(td_dim_arg(call, "dim", input->shape.rank));
    if (td_count(input) == 0)
        return input;

    td_ref top = largest(input, dims, dtype);
    if (call->op->variant) {
        td_ref log = td_cast(log_of_sum(input, top, dims), top->dtype);
        return td_cast(td_binary(TD_FN_SUB, below(input, top), log), dtype);
    }
    td_ref weights = td_unary(TD_FN_EXP, below(input, top));
    return td_cast(td_binary(TD_FN_DIV, weights, td_sum(weights, dims, top->dtype)), dtype);
}

/* clang-format off */
#define P(fallback) {"p", TD_PARAM_NUMBER, fallback}
#define CORRECTION {"correction", TD_PARAM_NUMBER, "1"}
#define UNBIASED {"unbiased", TD_PARAM_BOOL, "null"}
#define ALONG_ROWS TD_JSON({"input": [[3.0, 4.0], [1.0, 1.0]], "dim": 1})

static const td_op ops[] = {
    {"var", .summary = "The variance about the mean, divided by n − correction.",
     .params = {TD_INPUT, TD_DIMS, CORRECTION, TD_KEEPDIM, UNBIASED},
     .example = ALONG_ROWS, .lower = lower_variance, .variant = false},
    {"std", .summary = "The square root of var.",
     .params = {TD_INPUT, TD_DIMS, CORRECTION, TD_KEEPDIM, UNBIASED},
     .example = ALONG_ROWS, .lower = lower_variance, .variant = true},
    {"norm", .summary = "The vector p-norm.",
     .params = {TD_INPUT, P("2"), TD_DIMS, TD_KEEPDIM},
     .example = ALONG_ROWS, .lower = lower_norm},
    {"dist", .summary = "The p-norm of input − other.",
     .params = {TD_INPUT, TD_OTHER, P("2")},
     .example = TD_JSON({"input": [4.0, 5.0], "other": [1.0, 1.0]}), .lower = lower_dist},
    {"renorm", .summary = "Scales down each slice along a dim whose p-norm is over maxnorm.",
     .params = {TD_INPUT, P(NULL), TD_DIM(NULL), {"maxnorm", TD_PARAM_NUMBER}},
     .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [[3.0, 4.0], [1.0, 1.0]], "p": 2, "dim": 0, "maxnorm": 2}),
     .lower = lower_renorm},
    {"normalize", .summary = "Divides by the p-norm along a dim, or by eps if that is larger.",
     .params = {TD_INPUT, P("2"), {"dim", TD_PARAM_INTS, "-1"}, {"eps", TD_PARAM_NUMBER, "1e-12"}},
     .traits = TD_IN_PLACE, .example = ALONG_ROWS, .lower = lower_normalize},
    {"layer_norm", .summary = "Standardises over the last dim, then scales and shifts.",
     .params = {TD_INPUT, {"weight", TD_PARAM_TENSOR, "null", .by_name = true},
                {"bias", TD_PARAM_TENSOR, "null"}, {"eps", TD_PARAM_NUMBER, "1e-5"}},
     .example = TD_JSON({"input": [1.0, 2.0, 3.0], "weight": [1, 1, 2], "bias": [0, 0, 1]}),
     .lower = lower_layer_norm},
    {"logsumexp", .summary = "The logarithm of the sum of exponentials, with no overflow.",
     .params = {TD_INPUT, TD_DIMS, TD_KEEPDIM},
     .example = ALONG_ROWS, .lower = lower_logsumexp},
    {"softmax", .summary = "Exponentials scaled to sum to 1 along a dim.",
     .params = {TD_INPUT, TD_DIM(NULL), TD_DTYPE},
     .example = ALONG_ROWS, .lower = lower_softmax, .variant = false},
    {"log_softmax", .summary = "The logarithm of softmax.",
     .params = {TD_INPUT, TD_DIM(NULL), TD_DTYPE},
     .example = ALONG_ROWS, .lower = lower_softmax, .variant = true},
};
/* clang-format on */

const td_family td_statistics_ops = {"reduction", ops, TD_COUNT_OF(ops)};
