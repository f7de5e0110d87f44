/* ONNX's operators on integers that stand for floats, by a scale and a zero point. */
#include "proto/onnx/operators/operator.h"

/* A scale or a zero point: one for the tensor, for each slice along `axis`, or for each block. */
static td_ref spread_arg(const td_call *call, const char *param)
{
    td_ref input = td_input_arg(call), value = td_tensor_arg(call, param);
    if (td_count(value) == 1)
        return td_onnx_scalar_arg(call, param);
    int rank = input->shape.rank, dim = td_onnx_axis_arg(call, rank);
    int64_t block = td_int_arg(call, "block_size"), size = input->shape.dims[dim];
    if (block <= 0)
        return td_fit(td_along(td_ranked_arg(call, param, 1, 1), dim, rank), &input->shape, param);
    if (td_ranked_arg(call, param, rank, rank)->shape.dims[dim] !=
        (size > 0 ? (size - 1) / block + 1 : 0))
        td_refuse(call->graph, TD_INVALID_SHAPE, param, "%s must have one number for each block",
                  param);
    return td_fit(td_onnx_slices(value, dim, td_with(TD_FN_DIV, td_iota(call->graph, size), block)),
                  &input->shape, param);
}

/* The cast saturates. */
static td_ref round_to(td_ref quotient, td_ref zero_point, td_dtype dtype)
{
    td_ref rounded = td_unary(TD_FN_ROUND, quotient);
    return td_cast(zero_point ? td_binary(TD_FN_ADD, rounded, td_cast(zero_point, rounded->dtype))
                              : rounded,
                   dtype);
}

static td_ref lower_quantize(td_call *call)
{
    td_ref scale = spread_arg(call, "scale");
    td_ref zero_point = td_given(call, "zero_point") ? spread_arg(call, "zero_point") : NULL;
    td_dtype dtype = zero_point ? zero_point->dtype : td_dtype_arg(call, TD_UINT8);
    td_dtype precision = td_float_dtype(
        td_given(call, "precision") ? (td_dtype)td_int_arg(call, "precision") : scale->dtype);
    td_ref quotient = td_onnx_apply(call, "div", td_cast(td_input_arg(call), precision),
                                    td_cast(scale, precision));
    return round_to(td_widen(quotient), zero_point, dtype);
}

static td_ref lower_dequantize(td_call *call)
{
    td_ref input = td_input_arg(call), scale = spread_arg(call, "scale");
    td_dtype exact = td_dtype_size(input->dtype) <= 2 ? TD_FLOAT32 : TD_FLOAT64;
    td_ref steps = td_cast(input, exact);
    if (td_given(call, "zero_point"))
        steps = td_binary(TD_FN_SUB, steps, td_cast(spread_arg(call, "zero_point"), exact));
    return td_cast(td_binary(TD_FN_MUL, steps, td_cast(scale, exact)),
                   td_dtype_arg(call, scale->dtype));
}

/* The range always takes in 0, so that it is exact. */
static td_ref end_of_range(td_ref input, td_end end)
{
    if (td_count(input) == 0)
        return td_like(input, 0);
    return td_with(end == TD_HIGHEST ? TD_FN_MAXIMUM : TD_FN_MINIMUM,
                   td_drop_dims(td_extreme(input, TD_ALL_DIMS, end), TD_ALL_DIMS), 0);
}

static td_ref lower_dynamic_quantize(td_call *call)
{
    td_ref input = td_cast(td_input_arg(call), TD_FLOAT32), lowest = end_of_range(input, TD_LOWEST);
    td_ref range = td_binary(TD_FN_SUB, end_of_range(input, TD_HIGHEST), lowest);
    td_ref scale =
        td_where(td_truth(range), td_with(TD_FN_DIV, range, UINT8_MAX), td_like(range, 1));
    td_ref zero_point =
        round_to(td_binary(TD_FN_DIV, td_unary(TD_FN_NEG, lowest), scale), NULL, TD_UINT8);
    td_ref quantized = round_to(td_binary(TD_FN_DIV, input, scale), zero_point, TD_UINT8);
    return td_onnx_results(call, (td_ref[]){quantized, scale, zero_point}, 3);
}

/* Products of bytes. */

static td_ref bytes_arg(const td_call *call, const char *param)
{
    td_ref value = td_tensor_arg(call, param);
    if (value && value->dtype != TD_UINT8 && value->dtype != TD_INT8)
        td_refuse(call->graph, TD_INVALID_DTYPE, param, "%s is %s, but must be int8 or uint8",
                  param, td_dtype_name(value->dtype));
    return value;
}

/*
 * Float32 products are the fastest, and are exact while their sums stay below 2^24. So the depth is
 * cut into slices that short, whose sums are added as integers.
 */
static td_ref multiply_exactly(const td_call *call, td_ref left, td_ref right)
{
    enum { MOST_SLICES = 32 };
    int across = left->shape.rank - 1, down = (int)td_max(right->shape.rank - 2, 0);
    int64_t depth = left->shape.dims[across], most = right->dtype == TD_INT8 ? 512 : 256;
    if (depth == 0 || depth > most * MOST_SLICES || depth != right->shape.dims[down])
        return td_cast(td_cast(td_onnx_apply(call, "matmul", td_as_double(left), right), TD_INT64),
                       TD_INT32);
    td_ref total = NULL;
    for (int64_t first = 0; first < depth; first += most) {
        int64_t count = td_min(most, depth - first);
        td_ref sums = td_cast(td_onnx_apply(call, "matmul", td_narrow(left, across, first, count),
                                            td_narrow(right, down, first, count)),
                              TD_INT32);
        total = total ? td_binary(TD_FN_ADD, total, sums) : sums;
    }
    return total;
}

/* B's zero point is taken off afterwards, so that stored weights are multiplied as they are. */
static td_ref lower_matmul_integer(td_call *call)
{
    td_ranked_arg(call, "A", 1, TD_MAX_RANK);
    td_ranked_arg(call, "B", 1, TD_MAX_RANK);
    td_ref left = td_cast(bytes_arg(call, "A"), TD_FLOAT32), right = bytes_arg(call, "B");
    td_ref of_rows = bytes_arg(call, "a_zero_point"), of_columns = bytes_arg(call, "b_zero_point");
    if (of_rows) {
        of_rows =
            of_rows->shape.rank == 1 && td_count(of_rows) > 1 ? td_unsqueeze(of_rows, 1) : of_rows;
        left = td_binary(TD_FN_SUB, left,
                         td_cast(td_fit(of_rows, &left->shape, "a_zero_point"), TD_FLOAT32));
    }
    td_ref product = multiply_exactly(call, left, right);
    td_number zero_point = 0;
    if (!of_columns ||
        (td_is_constant(td_fold_if_scalar(of_columns), &zero_point) && zero_point == 0))
        return product;
    td_dims last = td_only(left->shape.rank - 1);
    td_ref totals = td_cast(td_cast(td_sum(left, last, TD_FLOAT64), TD_INT64), TD_INT32);
    totals = right->shape.rank == 1 ? td_drop_dims(totals, last) : totals;
    td_ref excess = td_binary(TD_FN_MUL, totals, td_cast(of_columns, TD_INT32));
    return td_binary(TD_FN_SUB, product, td_fit(excess, &product->shape, "b_zero_point"));
}

/* clang-format off */
#define LINEAR TD_INPUT, TENSOR("scale"), OPTIONAL("zero_point"), INT("axis", "1"), INT("block_size", "0"), \
               {"dtype", TD_PARAM_DTYPE, "null", .alias = "output_dtype"}

static const td_onnx_operator rows[] = {
    {OPERATOR("QuantizeLinear", lower_quantize, 0, LINEAR, DATA_TYPE("precision", "null"), INT("saturate", "null"))},
    {OPERATOR("DequantizeLinear", lower_dequantize, 0, LINEAR)},
    {OPERATOR("DynamicQuantizeLinear", lower_dynamic_quantize, 0, TD_INPUT)},
    {OPERATOR("MatMulInteger", lower_matmul_integer, 0, TENSOR("A"), TENSOR("B"), OPTIONAL("a_zero_point"),
              OPTIONAL("b_zero_point"))},
};
/* clang-format on */

const td_onnx_family td_onnx_quantization = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
