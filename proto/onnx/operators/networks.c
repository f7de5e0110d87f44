/* ONNX's products, and the normalising layers of networks. */
#include "proto/onnx/operators/operator.h"

/* Products. */

static td_ref factor_arg(const td_call *call, td_ref value, const char *is_transposed)
{
    value = td_widen(value);
    return td_bool_arg(call, is_transposed) && value->shape.rank > 1 ? td_swap_last_dims(value)
                                                                     : value;
}

static td_ref scaled(const td_call *call, td_ref value, const char *param)
{
    td_number factor = td_number_arg(call, param);
    bool is_exact = td_dtype_is_float(value->dtype) || factor == 1;
    return td_with(TD_FN_MUL, is_exact ? value : td_as_double(value), factor);
}

static td_ref lower_gemm(td_call *call)
{
    td_ref product =
        td_onnx_apply(call, "matmul", factor_arg(call, td_tensor_arg(call, "A"), "transA"),
                      factor_arg(call, td_ranked_arg(call, "B", 2, 2), "transB"));
    td_ref result = scaled(call, product, "alpha"), addend = td_tensor_arg(call, "C");
    if (addend && td_number_arg(call, "beta") != 0)
        result = td_onnx_apply(call, "add", result,
                               scaled(call, td_widen(td_fit(addend, &result->shape, "C")), "beta"));
    return td_cast(result, td_tensor_arg(call, "A")->dtype);
}

/* Softmax. */

/* `variant` is true before opset 13, when it worked over all the dims from `axis` on. */
static td_ref lower_softmax(td_call *call)
{
    td_ref input = td_input_arg(call);
    int dim = td_onnx_axis_arg(call, input->shape.rank);
    bool flattens = call->op->variant && dim < input->shape.rank - 1;
    td_ref result = APPLY(call, td_onnx_target(call),
                          {"input", {.value = flattens ? td_onnx_as_matrix(input, dim) : input}},
                          {"dim", {.number = flattens ? 1 : dim}});
    return td_reshape(result, &input->shape);
}

/* Normalising. */

/* The input with the dims from `axis` on as its last one. */
static td_ref rows_arg(const td_call *call, int *dim)
{
    td_ref input = td_onnx_floats_arg(call, "input");
    td_shape rows = input->shape;
    *dim = td_onnx_axis_arg(call, rows.rank);
    rows.dims[*dim] = td_shape_span(&rows, *dim, rows.rank);
    rows.rank = *dim + 1;
    return td_reshape(td_widen(input), &rows);
}

static td_ref scale_and_shift(const td_call *call, td_ref normalised)
{
    const td_shape *shape = &td_input_arg(call)->shape;
    td_ref scale = td_tensor_arg(call, "scale"), bias = td_tensor_arg(call, "bias");
    td_ref result = td_reshape(normalised, shape);
    result = td_binary(TD_FN_MUL, result, td_cast(td_fit(scale, shape, "scale"), result->dtype));
    if (bias)
        result = td_binary(TD_FN_ADD, result, td_cast(td_fit(bias, shape, "bias"), result->dtype));
    return td_cast(result, scale->dtype);
}

/* The other outputs are each row's mean, and the inverse of its standard deviation. */
static td_ref lower_row_norm(td_call *call)
{
    int dim = 0;
    td_ref input = td_input_arg(call), rows = rows_arg(call, &dim);
    td_number eps = td_number_arg(call, "epsilon");
    td_ref result =
        scale_and_shift(call, APPLY(call, td_onnx_target(call), {"input", {.value = rows}},
                                    {"eps", {.number = eps}}));
    if (call->target_count == 1)
        return result;
    td_dims dims = TD_ALL_DIMS << dim;
    td_dtype dtype = (td_dtype)td_int_arg(call, "stash_type");
    td_ref mean = td_mean(input, dims, TD_FLOAT64);
    td_ref squares = td_power(td_binary(TD_FN_SUB, td_as_double(input), mean), 2);
    td_ref inverse = td_power(td_with(TD_FN_ADD, td_mean(squares, dims, TD_FLOAT64), eps), -0.5);
    return td_onnx_results(call, (td_ref[]){result, td_cast(mean, dtype), td_cast(inverse, dtype)},
                           3);
}

/* Before opset 21, which `variant` marks, there is one scale and one bias for each group. */
static td_ref lower_group_norm(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    td_ref scale = td_ranked_arg(call, "scale", 1, 1), bias = td_ranked_arg(call, "bias", 1, 1);
    int64_t channels = input->shape.dims[1];
    int64_t groups = td_given(call, "num_groups") ? td_sizes_arg(call, "num_groups", 1, 1).dims[0]
                                                  : td_max(channels, 1);
    if (call->op->variant) {
        scale = td_repeat_along(scale, 0, channels / groups, true);
        bias = td_repeat_along(bias, 0, channels / groups, true);
    }
    return APPLY(call, "group_norm", {"input", {.value = input}},
                 {"num_groups", {.number = groups}}, {"weight", {.value = scale}},
                 {"bias", {.value = bias}}, {"eps", {.number = td_number_arg(call, "epsilon")}});
}

static td_ref lower_lp_normalization(td_call *call)
{
    td_ref input = td_onnx_floats_arg(call, "input");
    td_dims dims = td_only(td_onnx_axis_arg(call, input->shape.rank));
    int64_t p = td_int_arg(call, "p");
    if (p != 1 && p != 2)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "p", "p must be 1 or 2");
    return td_cast(td_normalize(input, p, dims, DBL_TRUE_MIN), input->dtype);
}

static td_ref lower_dropout(td_call *call)
{
    td_ref input = td_input_arg(call);
    return td_onnx_results(
        call, (td_ref[]){input, td_full(call->graph, TD_BOOL, &input->shape, true)}, 2);
}

static td_ref check_dropout_mode(td_call *call)
{
    if (td_fold_number(call, "training_mode") != 0 &&
        !(td_given(call, "ratio") && td_fold_number(call, "ratio") == 0))
        td_refuse(call->graph, TD_UNSUPPORTED_MODEL, NULL,
                  "training mode is not supported; export the model for inference");
    return td_tensor_arg(call, "training_mode");
}

const td_op td_onnx_dropout_mode =
    OPERATOR("Dropout", check_dropout_mode, 0, OPTIONAL("ratio"), TENSOR("training_mode"));

/* clang-format off */
#define EPSILON FLOAT("epsilon", "9.999999747378752e-06")
#define STASH_TYPE DATA_TYPE("stash_type", "\"float32\"")
#define SOFTMAX(name, target)                                                                      \
    {OPERATOR(name, lower_softmax, false, TD_INPUT, INT("axis", "-1")), target, .since = 13},      \
    {OPERATOR(name, lower_softmax, true, TD_INPUT, INT("axis", "1")), target}
#define CHANNELS TD_INPUT, TENSOR("scale"), TENSOR("bias"), EPSILON

static const td_onnx_operator rows[] = {
    {OPERATOR("MatMul", td_onnx_lower_as_target, 0, TD_INPUT, TD_OTHER), "matmul"},
    {OPERATOR("Gemm", lower_gemm, 0, TENSOR("A"), TENSOR("B"), OPTIONAL("C"), FLOAT("alpha", "1"), FLOAT("beta", "1"),
              INT("transA", "0"), INT("transB", "0"))},
    {OPERATOR("Einsum", td_onnx_lower_as_target, 0, {"tensors", TD_PARAM_TENSORS}, {"equation", TD_PARAM_TEXT}), "einsum"},
    {OPERATOR("Det", td_onnx_lower_as_target, 0, TD_INPUT), "det"},
    SOFTMAX("Softmax", "softmax"), SOFTMAX("LogSoftmax", "log_softmax"),

    {OPERATOR("LayerNormalization", lower_row_norm, 0, TD_INPUT, TENSOR("scale"), OPTIONAL("bias"), INT("axis", "-1"),
              EPSILON, STASH_TYPE), "layer_norm"},
    {OPERATOR("RMSNormalization", lower_row_norm, 0, TD_INPUT, TENSOR("scale"), INT("axis", "-1"), EPSILON, STASH_TYPE),
     "rms_norm"},
    {OPERATOR("GroupNormalization", lower_group_norm, false, CHANNELS, INT("num_groups", NULL), STASH_TYPE), .since = 21},
    {OPERATOR("GroupNormalization", lower_group_norm, true, CHANNELS, INT("num_groups", NULL))},
    {OPERATOR("InstanceNormalization", lower_group_norm, false, CHANNELS)},
    {OPERATOR("BatchNormalization", td_onnx_lower_as_target, 0, TD_INPUT, TENSOR("weight"), TENSOR("bias"), TENSOR("running_mean"),
              TENSOR("running_var"), {"eps", TD_PARAM_NUMBER, "9.999999747378752e-06", .alias = "epsilon"},
              FLOAT("momentum", "null"), INT("training_mode", "0")), "batch_norm", .since = 7},
    {OPERATOR("LpNormalization", lower_lp_normalization, 0, TD_INPUT, INT("axis", "-1"), INT("p", "2"))},
    {OPERATOR("Dropout", lower_dropout, 0, TD_INPUT, OPTIONAL("ratio"), OPTIONAL("training_mode"), INT("seed", "null")),
     .since = 7},
};
/* clang-format on */

const td_onnx_family td_onnx_networks = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
