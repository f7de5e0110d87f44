/*
 * Variances, norms and softmaxes.
 *
 * Several of these pass over their input twice. Each pass builds its own chain of maps, since a
 * chain that two passes shared would have to be kept in memory, in float64.
 */
#include "core/ops/families/rescaling.h"

static td_ref square(td_ref value)
{
    return td_binary(TD_FN_MUL, value, value);
}

static td_dtype result_dtype(const td_call *call)
{
    td_ref operands[] = {td_input_arg(call), td_tensor_arg(call, "other")};
    return td_float_dtype(td_promote(operands, 2));
}

/* Rescaling. */

#define LEAST_RELIABLE_ROOT 0x1p-450 /* of a sum of squares */

static td_ref scale_for(td_ref too_large, td_ref too_small)
{
    td_ref one = td_constant(too_large->graph, TD_FLOAT64, 1);
    return td_where(too_large, td_like(one, 0x1p-600),
                    td_where(too_small, td_like(one, 0x1p600), one));
}

/*
 * A variance has overflowed if it is not finite though the mean is, which shows that the elements
 * are. It can have underflowed only if the mean is tiny too, since larger floats differ by more.
 */
td_ref td_scale_for_variance(td_ref variance, td_ref mean, bool check_underflow)
{
    td_ref too_large = td_binary(TD_FN_AND, td_is_finite(mean), td_not(td_is_finite(variance)));
    td_ref too_small =
        td_binary(TD_FN_AND, td_with(TD_FN_LT, variance, LEAST_RELIABLE_ROOT * LEAST_RELIABLE_ROOT),
                  td_with(TD_FN_LT, td_unary(TD_FN_ABS, mean), 0x1p-300));
    return scale_for(too_large, check_underflow ? too_small : td_like(too_small, false));
}

td_ref td_scaled(td_ref value, td_ref scale)
{
    return scale ? td_binary(TD_FN_MUL, value, scale) : value;
}

/* Variance. */

/*
 * Squared deviations from any one of n elements sum to at most n + 1 times those from the mean. A
 * result narrower than float64 can spare those bits, so using the first element saves a pass.
 */
static td_ref origin_for(td_ref value, td_dims dims, td_dtype dtype)
{
    int64_t length = td_reduced_count(value, dims);
    if (dtype == TD_FLOAT64 || length == 0 || length > 1 << 26)
        return td_mean(value, dims, TD_FLOAT64);
    for (int d = 0; d < value->shape.rank; d++)
        value = dims & td_only(d) ? td_narrow(value, d, 0, 1) : value;
    return value;
}

td_ref td_variance_about(td_ref value, td_ref origin, td_dims dims, td_number correction)
{
    return td_with(TD_FN_DIV, td_spread_about(value, origin, dims),
                   fmaxl(td_reduced_count(value, dims) - correction, 0));
}

/* `variant` is true for the standard deviation. */
static td_ref lower_variance(td_call *call)
{
    bool is_root = call->op->variant;
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_ref origin = origin_for(input, dims, result_dtype(call));
    td_number correction =
        td_number_arg(call, td_given(call, "unbiased") ? "unbiased" : "correction");
    td_ref variance = td_variance_about(input, origin, dims, correction);
    td_ref result = is_root ? td_unary(TD_FN_SQRT, variance) : variance;

    if (input->dtype == TD_FLOAT64 && td_reduced_count(input, dims) > correction) {
        td_ref scale = td_scale_for_variance(variance, origin, is_root);
        td_ref branch = td_begin_branch(td_with(TD_FN_NE, scale, 1));
        td_ref rare =
            td_variance_about(td_scaled(input, scale), td_scaled(origin, scale), dims, correction);
        rare = is_root ? td_unary(TD_FN_SQRT, rare) : td_binary(TD_FN_DIV, rare, scale);
        result = td_choose(branch, td_end_branch(td_binary(TD_FN_DIV, rare, scale)), result);
    }
    return td_finish_reduction(call, td_cast(result, result_dtype(call)), dims);
}

/* Norms. */

/* The elements whose norm is wanted: (a − b) × scale, where the last two may be NULL. */
typedef struct norm_terms {
    td_ref a;
    td_ref b;
    td_ref scale;
} norm_terms;

static td_ref signed_terms(norm_terms x)
{
    return td_scaled(x.b ? td_binary(TD_FN_SUB, td_as_double(x.a), td_as_double(x.b))
                         : td_as_double(x.a),
                     x.scale);
}

static td_ref magnitudes(norm_terms x)
{
    bool stays_narrow = !x.b && !x.scale && td_dtype_is_float(x.a->dtype);
    return td_unary(TD_FN_ABS, stays_narrow ? td_widen(x.a) : signed_terms(x));
}

static td_ref extreme_magnitude(norm_terms x, td_dims dims, td_end end)
{
    return td_as_double(td_extreme(magnitudes(x), dims, end));
}

/* Divides by the dominant magnitude first, so that no power exceeds 1. */
static td_ref general_norm(norm_terms x, td_number p, td_dims dims)
{
    td_ref top = extreme_magnitude(x, dims, p > 0 ? TD_HIGHEST : TD_LOWEST);
    td_ref usable = td_binary(TD_FN_AND, td_is_finite(top), td_truth(top));
    td_ref unit = td_where(usable, top, td_like(top, 1));
    td_ref sizes = td_as_double(magnitudes(x));

    /* With p near 0, even a ratio that underflows counts, so the powers are taken first. */
    td_ref powers = fabsl(p) < 0.1 ? td_binary(TD_FN_DIV, td_power(sizes, p), td_power(unit, p))
                                   : td_power(td_binary(TD_FN_DIV, sizes, unit), p);
    td_ref sum = td_sum(powers, dims, TD_FLOAT64);
    return td_binary(TD_FN_MUL, td_with(TD_FN_POW, sum, 1 / p), unit);
}

static td_ref plain_norm(norm_terms x, td_number p, td_dims dims)
{
    td_shape shape = td_joint_shape((td_ref[]){x.a, x.b}, x.b ? 2 : 1);
    bool no_terms = td_reduced_count(td_expand(x.a, &shape), dims) == 0;
    if (isnan(p) || (no_terms && p < 0))
        td_refuse(x.a->graph, TD_INVALID_PARAMETER, "p",
                  "p is %Lg, for which the norm of shape %s is undefined", p,
                  td_shape_text(&shape).text);
    if (p == 0)
        return td_sum(td_truth(signed_terms(x)), dims, TD_FLOAT64);
    if (p == 1 || no_terms)
        return td_sum(magnitudes(x), dims, TD_FLOAT64);
    if (isinf(p))
        return extreme_magnitude(x, dims, p > 0 ? TD_HIGHEST : TD_LOWEST);
    if (p == 2)
        return td_unary(TD_FN_SQRT, td_sum(square(signed_terms(x)), dims, TD_FLOAT64));
    return general_norm(x, p, dims);
}

/* For float64 terms, sets `x->scale` to keep their norm in range, and gives the scaled norm. */
static td_ref scaled_norm(norm_terms *x, td_number p, td_dims dims)
{
    td_ref norm = plain_norm(*x, p, dims);
    bool is_wide = x->a->dtype == TD_FLOAT64 || (x->b && x->b->dtype == TD_FLOAT64);
    if (!is_wide || !(p > 0))
        return norm;
    x->scale =
        scale_for(td_with(TD_FN_EQ, norm, INFINITY), td_with(TD_FN_LT, norm, LEAST_RELIABLE_ROOT));
    td_ref branch = td_begin_branch(td_with(TD_FN_NE, x->scale, 1));
    return td_choose(branch, td_end_branch(plain_norm(*x, p, dims)), norm);
}

td_ref td_scaled_norm(td_ref value, td_dims dims, td_ref *scale)
{
    norm_terms x = {value};
    td_ref norm = scaled_norm(&x, 2, dims);
    *scale = x.scale;
    return norm;
}

static td_ref unscaled(td_ref value, td_ref scale)
{
    return scale ? td_binary(TD_FN_DIV, value, scale) : value;
}

td_ref td_norm(td_ref a, td_ref b, td_number p, td_dims dims)
{
    norm_terms x = {a, b};
    td_ref norm = (p == 2 ? scaled_norm(&x, p, dims) : plain_norm(x, p, dims));
    return unscaled(norm, x.scale);
}

static td_ref lower_norm(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_number p = td_number_arg(call, "p");
    if (isinf(p))
        td_require_elements(call, input, dims);
    return td_finish_reduction(call, td_cast(td_norm(input, NULL, p, dims), result_dtype(call)),
                               dims);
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

td_ref td_normalize(td_ref value, td_number p, td_dims dims, td_number least)
{
    norm_terms x = {value};
    td_ref norm = scaled_norm(&x, p, dims);
    td_ref eps = td_like(norm, least);
    td_ref divisor = td_binary(TD_FN_MAXIMUM, unscaled(norm, x.scale), eps);

    /* Scaling down loses a row's smallest elements, so it is kept only where it is needed. */
    if (x.scale) {
        td_ref fits = td_binary(TD_FN_AND, td_is_finite(divisor),
                                td_not(td_with(TD_FN_LT, divisor, DBL_MIN)));
        divisor = td_where(fits, divisor, td_binary(TD_FN_MAXIMUM, norm, td_scaled(eps, x.scale)));
        x.scale = td_where(fits, td_like(norm, 1), x.scale);
    }
    return td_binary(TD_FN_DIV, signed_terms(x), divisor);
}

static td_ref lower_normalize(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    return td_cast(td_normalize(input, td_number_arg(call, "p"), dims, td_number_arg(call, "eps")),
                   result_dtype(call));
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

    norm_terms x = {input};
    td_ref norm = scaled_norm(&x, p, ~td_only(td_dim_arg(call, "dim", input->shape.rank)));
    td_ref limit = td_like(norm, most);
    td_ref one = td_like(norm, 1);
    td_ref is_long = td_binary(TD_FN_LT, td_scaled(limit, x.scale), norm);
    td_ref divisor = td_binary(TD_FN_ADD, norm, td_scaled(td_like(norm, 1e-7), x.scale));
    td_ref factor =
        td_where(is_long, td_binary(TD_FN_DIV, td_scaled(limit, x.scale), divisor), one);
    if (!x.scale)
        return td_cast(td_binary(TD_FN_MUL, td_as_double(input), factor), result_dtype(call));

    /* Where the factor may have underflowed, the row is divided first. */
    td_ref is_tiny = td_with(TD_FN_LT, factor, DBL_MIN);
    td_ref rows = td_scaled(input, td_where(is_tiny, x.scale, one));
    rows = td_binary(TD_FN_DIV, rows, td_where(is_tiny, divisor, one));
    return td_binary(TD_FN_MUL, rows, td_where(is_tiny, limit, factor));
}

/* Exponentials. The largest element is subtracted first, so that none overflows. */

static td_ref below(td_ref value, td_ref top)
{
    return td_binary(TD_FN_SUB, td_cast(value, top->dtype), top);
}

static td_ref largest(td_ref value, td_dims dims, td_dtype dtype)
{
    return td_cast(td_extreme(value, dims, TD_HIGHEST), td_dtype_compute(dtype));
}

/* The largest term is 1 and the others may be tiny, so this takes log1p of the sum less 1. */
static td_ref log_of_sum(td_ref value, td_ref top, td_dims dims)
{
    return td_unary(TD_FN_LOG1P, td_excess(td_unary(TD_FN_EXP, below(value, top)), dims));
}

static td_ref lower_logsumexp(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dtype dtype = result_dtype(call);
    td_dims dims = td_dims_arg(call, "dim", input->shape.rank);
    td_ref top = td_reduced_count(input, dims) > 0
                     ? largest(input, dims, dtype)
                     : td_constant(call->graph, td_dtype_compute(dtype), -INFINITY);
    td_ref result = td_binary(TD_FN_ADD, log_of_sum(input, top, dims), td_as_double(top));
    return td_finish_reduction(
        call, td_cast(td_where(td_is_finite(top), result, td_as_double(top)), dtype), dims);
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
    td_ref total = td_sum(weights, dims, TD_FLOAT64);
    td_ref share = td_cast(td_binary(TD_FN_DIV, td_like(total, 1), total), top->dtype);
    return td_cast(td_binary(TD_FN_MUL, weights, share), dtype);
}

/* clang-format off */
#define CORRECTION {"correction", TD_PARAM_NUMBER, "1"}
#define UNBIASED {"unbiased", TD_PARAM_BOOL, "null"}
#define ALONG_ROWS TD_JSON({"input": [[3.0, 4.0], [1.0, 1.0]], "dim": 1})

static const td_op ops[] = {
    {"var", .summary = "The variance about the mean, divided by n − correction.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, CORRECTION, TD_KEEPDIM, UNBIASED),
     .example = ALONG_ROWS, .lower = lower_variance, .variant = false},
    {"std", .summary = "The square root of var.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, CORRECTION, TD_KEEPDIM, UNBIASED),
     .example = ALONG_ROWS, .lower = lower_variance, .variant = true},
    {"norm", .summary = "The vector p-norm.",
     .params = TD_PARAMS(TD_INPUT, TD_NORM("2"), TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_norm},
    {"dist", .summary = "The p-norm of input − other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, TD_NORM("2")),
     .example = TD_JSON({"input": [4.0, 5.0], "other": [1.0, 1.0]}), .lower = lower_dist},
    {"renorm", .summary = "Scales down each slice along a dim whose p-norm is over maxnorm.",
     .params = TD_PARAMS(TD_INPUT, TD_NORM(NULL), TD_DIM(NULL), {"maxnorm", TD_PARAM_NUMBER}),
     .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [[3.0, 4.0], [1.0, 1.0]], "p": 2, "dim": 0, "maxnorm": 2}),
     .lower = lower_renorm},
    {"normalize", .summary = "Divides by the p-norm along a dim, or by eps if that is larger.",
     .params = TD_PARAMS(TD_INPUT, TD_NORM("2"), {"dim", TD_PARAM_INTS, "-1"}, {"eps", TD_PARAM_NUMBER, "1e-12"}),
     .traits = TD_IN_PLACE, .example = ALONG_ROWS, .lower = lower_normalize},
    {"logsumexp", .summary = "The logarithm of the sum of exponentials, with no overflow.",
     .params = TD_PARAMS(TD_INPUT, TD_DIMS, TD_KEEPDIM),
     .example = ALONG_ROWS, .lower = lower_logsumexp},
    {"softmax", .summary = "Exponentials scaled to sum to 1 along a dim.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_DTYPE),
     .example = ALONG_ROWS, .lower = lower_softmax, .variant = false},
    {"log_softmax", .summary = "The logarithm of softmax.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_DTYPE),
     .example = ALONG_ROWS, .lower = lower_softmax, .variant = true},
};
/* clang-format on */

const td_family td_statistics_ops = {"reduction", ops, TD_COUNT_OF(ops)};
