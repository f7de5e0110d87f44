/* The operators of ai.onnx.ml, which scikit-learn's pipelines are exported to; but for its trees.
 */
#include "proto/onnx/operators/operator.h"

static td_ref as_floats(td_ref value)
{
    return td_cast(value, value->dtype == TD_FLOAT64 ? TD_FLOAT64 : TD_FLOAT32);
}

static td_ref rows_arg(const td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, 2);
    return input->shape.rank == 1 ? td_unsqueeze(input, 0) : input;
}

td_ref td_onnx_samples_arg(const td_call *call)
{
    return as_floats(rows_arg(call));
}

/* Preparing features. */

static td_ref for_each_feature(const td_call *call, td_fn fn, td_ref value, const char *param)
{
    td_ref numbers = td_tensor_arg(call, param);
    return numbers
               ? td_binary(fn, value, td_cast(td_fit(numbers, &value->shape, param), value->dtype))
               : value;
}

static td_ref lower_scaler(td_call *call)
{
    td_ref centred = for_each_feature(call, TD_FN_SUB, as_floats(td_input_arg(call)), "offset");
    return td_cast(for_each_feature(call, TD_FN_MUL, centred, "scale"), TD_FLOAT32);
}

/* A row whose norm is 0 stays as it is. */
static td_ref lower_normalizer(td_call *call)
{
    enum { MAX, L1, L2 };
    td_ref rows = td_onnx_samples_arg(call);
    int64_t kind = td_int_arg(call, "norm");
    td_require_elements(call, rows, td_only(1));
    td_ref norms = td_cast(kind == MAX ? td_extreme(rows, td_only(1), TD_HIGHEST)
                                       : td_norm(rows, NULL, kind, td_only(1)),
                           rows->dtype);
    td_ref result = td_binary(TD_FN_DIV, rows, td_where(td_truth(norms), norms, td_like(norms, 1)));
    return td_reshape(td_cast(result, TD_FLOAT32), &td_input_arg(call)->shape);
}

static td_ref lower_feature_extractor(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    input = input->shape.rank == 1 ? td_unsqueeze(input, 0) : input;
    int last = input->shape.rank - 1;
    return td_onnx_slices(
        input, last,
        td_positions_along(td_flatten(td_tensor_arg(call, "indices")), input, last, "indices"));
}

/* Scores. */

enum { NONE, SOFTMAX, LOGISTIC, SOFTMAX_ZERO, PROBIT };

/* √2 × erf⁻¹(2p − 1). Winitzki's formula is within 0.2%, and Newton's method refines it. */
static td_ref probit(td_ref p)
{
    const double a = 0.147;
    td_ref y = td_with(TD_FN_SUB, td_with(TD_FN_MUL, td_as_double(p), 2), 1);
    td_ref log = td_unary(TD_FN_LOG1P, td_unary(TD_FN_NEG, td_power(y, 2)));
    td_ref t = td_with(TD_FN_ADD, td_with(TD_FN_MUL, log, 0.5), 2 / (M_PI * a));
    td_ref root =
        td_unary(TD_FN_SQRT, td_binary(TD_FN_SUB, td_power(t, 2), td_with(TD_FN_DIV, log, a)));
    td_ref x = td_binary(TD_FN_MUL, td_unary(TD_FN_SIGN, y),
                         td_unary(TD_FN_SQRT, td_binary(TD_FN_SUB, root, t)));
    for (int i = 0; i < 4; i++) {
        td_ref error = td_binary(TD_FN_SUB, td_unary(TD_FN_ERF, x), y);
        td_ref step =
            td_with(TD_FN_DIV, td_binary(TD_FN_MUL, error, td_unary(TD_FN_EXP, td_power(x, 2))),
                    M_2_SQRTPI);
        x = td_where(td_is_finite(x), td_binary(TD_FN_SUB, x, step), x);
    }
    return td_cast(td_with(TD_FN_MUL, x, M_SQRT2), p->dtype);
}

/* SOFTMAX_ZERO leaves out the scores that are 0. */
td_ref td_onnx_transform(const td_call *call, td_ref scores)
{
    int64_t transform = td_int_arg(call, "post_transform");
    if (transform == NONE)
        return scores;
    if (transform == LOGISTIC || transform == PROBIT)
        return transform == PROBIT ? probit(scores) : td_onnx_apply(call, "sigmoid", scores, NULL);
    if (transform == SOFTMAX_ZERO)
        scores = td_where(td_with(TD_FN_LE, td_unary(TD_FN_ABS, scores), 1e-7),
                          td_like(scores, -INFINITY), scores);
    return APPLY(call, "softmax", {"input", {.value = scores}}, {"dim", {.number = 1}});
}

td_ref td_onnx_classify(td_call *call, td_ref scores, td_ref labels)
{
    if (labels->shape.rank != 1 || td_count(labels) != scores->shape.dims[1] ||
        td_count(labels) < 2)
        td_refuse(call->graph, TD_UNSUPPORTED_MODEL, NULL,
                  "a classifier needs two or more classes, with a label for each");
    scores = td_cast(scores, TD_FLOAT32);
    td_ref best = td_drop_dims(td_arg_extreme(scores, td_only(1), TD_HIGHEST), td_only(1));
    return td_onnx_results(
        call, (td_ref[]){td_onnx_slices(labels, 0, best), td_onnx_transform(call, scores)}, 2);
}

/* Linear models. */

static td_ref linear_scores(const td_call *call)
{
    td_ref samples = td_onnx_samples_arg(call), coefficients = td_tensor_arg(call, "coefficients");
    td_ref intercepts = td_tensor_arg(call, "intercepts");
    int64_t features = samples->shape.dims[1];
    intercepts = intercepts && td_count(intercepts) > 0 ? intercepts : NULL;
    int64_t count = td_given(call, "targets") ? td_int_arg(call, "targets")
                    : intercepts              ? td_count(intercepts)
                                              : td_count(coefficients) / td_max(features, 1);
    return APPLY(
        call, "linear", {"input", {.value = samples}}, {"bias", {.value = intercepts}},
        {"weight", {.value = td_onnx_reshape(coefficients, &(td_shape){2, {count, features}})}});
}

static td_ref lower_linear_regressor(td_call *call)
{
    return td_onnx_transform(call, td_cast(linear_scores(call), TD_FLOAT32));
}

/* One score s for two classes is the second's. Untransformed, ONNX Runtime gives the first 1 − s.
 */
static td_ref lower_linear_classifier(td_call *call)
{
    td_ref scores = td_cast(linear_scores(call), TD_FLOAT32),
           labels = td_tensor_arg(call, "classlabels_ints");
    if (scores->shape.dims[1] != 1)
        return td_onnx_classify(call, scores, labels);
    td_ref negated = td_unary(TD_FN_NEG, scores);
    td_ref label = td_onnx_classify(call, td_join((td_ref[]){negated, scores}, 2, 1), labels);
    if (call->result_count > 1 && td_int_arg(call, "post_transform") == NONE)
        call->results[1] = td_join((td_ref[]){td_with(TD_FN_ADD, negated, 1), scores}, 2, 1);
    return label;
}

/* clang-format off */
#define LINEAR TD_INPUT, {"coefficients", TD_PARAM_TENSOR, .by_name = true}, VALUES("intercepts"), POST_TRANSFORM

static const td_onnx_operator rows[] = {
    {OPERATOR("Scaler", lower_scaler, 0, TD_INPUT, VALUES("offset"), VALUES("scale"))},
    {OPERATOR("Normalizer", lower_normalizer, 0, TD_INPUT, CHOICE("norm", "MAX", "L1", "L2"))},
    {OPERATOR("ArrayFeatureExtractor", lower_feature_extractor, 0, TD_INPUT, TENSOR("indices"))},
    {OPERATOR("LinearRegressor", lower_linear_regressor, 0, LINEAR, INT("targets", "1"))},
    {OPERATOR("LinearClassifier", lower_linear_classifier, 0, LINEAR, {"classlabels_ints", TD_PARAM_TENSOR, .by_name = true},
              INT("multi_class", "null"))},
    {OPERATOR("ZipMap", td_onnx_lower_as_target, 0, TD_INPUT, VALUES("classlabels_int64s")), "clone"},
};
/* clang-format on */

const td_onnx_family td_onnx_classical = {TD_ONNX_ML, rows, TD_COUNT_OF(rows)};
