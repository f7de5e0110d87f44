/* Attention. It is products and a softmax, which the planner runs a tile of queries at a time. */
#include "core/ops/families/products.h"

static td_ref masked_scores(const td_call *call, td_ref scores)
{
    td_ref mask = td_tensor_arg(call, "attn_mask");
    const int64_t *sizes = scores->shape.dims + scores->shape.rank - 2;
    if (mask && td_bool_arg(call, "is_causal"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "attn_mask",
                  "attn_mask cannot be given with is_causal");
    if (td_bool_arg(call, "is_causal"))
        mask = td_triangle(call->graph, sizes[0], sizes[1], 0, false);
    if (!mask)
        return scores;
    mask = td_fit(mask, &scores->shape, "attn_mask");
    if (mask->dtype == TD_BOOL)
        return td_where(mask, scores, td_like(scores, -INFINITY));
    if (!td_dtype_is_float(mask->dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "attn_mask",
                  "attn_mask is %s, but must be bool, or floats to add to the scores",
                  td_dtype_name(mask->dtype));
    return td_binary(TD_FN_ADD, scores, td_cast(mask, scores->dtype));
}

/* Repeats each head of keys or values for its group of the queries' heads. */
static td_ref share_heads(const td_call *call, td_ref value, td_ref queries)
{
    int dim = value->shape.rank - 3;
    if (!td_bool_arg(call, "enable_gqa") || dim < 0 || queries->shape.rank < 3)
        return value;
    int64_t heads = queries->shape.dims[queries->shape.rank - 3], own = value->shape.dims[dim];
    if (own == 0 || heads % own != 0)
        td_refuse_shapes(call, queries, value, "the second's heads must divide the first's");
    return td_repeat_along(value, dim, heads / own, true);
}

static td_ref lower_attention(td_call *call)
{
    td_ref queries = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    td_ref keys = td_ranked_arg(call, "key", 2, TD_MAX_RANK);
    td_ref values = td_ranked_arg(call, "value", 2, TD_MAX_RANK);
    td_dtype dtype = td_float_dtype(td_product_dtype(call, queries, keys, values));
    td_dtype accumulator = td_dtype_compute(dtype);
    if (td_number_arg(call, "dropout_p") != 0)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "dropout_p",
                  "dropout_p must be 0, since there is no training mode");
    int64_t width = queries->shape.dims[queries->shape.rank - 1];
    if (keys->shape.dims[keys->shape.rank - 1] != width)
        td_refuse_shapes(call, queries, keys, "their last dims must be equal");
    if (keys->shape.dims[keys->shape.rank - 2] != values->shape.dims[values->shape.rank - 2])
        td_refuse_shapes(call, keys, values, "there must be a value for each key");
    keys = share_heads(call, td_factor(keys, dtype, "key"), queries);
    values = share_heads(call, td_factor(values, dtype, "value"), queries);

    td_number scale =
        td_given(call, "scale") ? td_number_arg(call, "scale") : 1 / sqrtl(td_max(width, 1));
    td_ref scores =
        td_multiply(call, td_factor(queries, dtype, "input"), td_swap_last_dims(keys), accumulator);
    scores = masked_scores(call, td_with(TD_FN_MUL, scores, scale));
    td_dims last = td_only(scores->shape.rank - 1);
    if (td_count(scores) == 0)
        return td_cast(td_multiply(call, scores, values, accumulator), dtype);

    /* A query with every key masked gets weights of 0. Any other's add up to 1 or more. */
    td_ref top = td_with(TD_FN_MAXIMUM, td_extreme(scores, last, TD_HIGHEST),
                         -td_element_highest(accumulator));
    td_ref weights = td_unary(TD_FN_EXP, td_binary(TD_FN_SUB, scores, top));
    td_ref total = td_with(TD_FN_MAXIMUM, td_sum(weights, last, accumulator), 1);
    return td_cast(td_binary(TD_FN_DIV, td_multiply(call, weights, values, accumulator), total),
                   dtype);
}

/* clang-format off */
static const td_op ops[] = {
    {"scaled_dot_product_attention", .summary = "softmax(input × keyᵀ × scale) × value, over the keys that are not masked.",
     .params = TD_PARAMS({"input", TD_PARAM_TENSOR, .alias = "query"}, {"key", TD_PARAM_TENSOR, .alias = "other"},
                         {"value", TD_PARAM_TENSOR}, {"attn_mask", TD_PARAM_TENSOR, "null", .is_index = true},
                         {"dropout_p", TD_PARAM_NUMBER, "0"}, {"is_causal", TD_PARAM_BOOL, "false"},
                         {"scale", TD_PARAM_NUMBER, "null"}, {"enable_gqa", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [[1.0, 0.0]], "key": [[1.0, 0.0], [0.0, 1.0]], "value": [[10.0], [20.0]]}),
     .lower = lower_attention},
};
/* clang-format on */

const td_family td_attention_ops = {"networks", ops, TD_COUNT_OF(ops)};
