/* Matrix products and pairwise distances. */
#include "core/ops/families/family.h"

/* An untyped operand makes a 16-bit float result float32, so that close scores stay distinct. */
static td_dtype result_dtype(const td_call *call, td_ref a, td_ref b, td_ref c)
{
    td_dtype dtype = td_common_dtype(call, a, b, c);
    return a->untyped || b->untyped ? td_dtype_compute(dtype) : dtype;
}

static td_dtype accumulator_of(td_dtype dtype)
{
    return td_dtype_is_float(dtype) ? td_dtype_compute(dtype) : TD_INT64;
}

static double largest_magnitude(td_ref value)
{
    td_dtype dtype = td_before_widening(value)->dtype;
    return fmax(-(double)td_dtype_lowest(dtype), (double)td_dtype_highest(dtype));
}

/* Small integers are multiplied as floats, which is faster, where every partial sum is exact. */
static td_ref product_of(td_ref left, td_ref right, td_dtype accumulator)
{
    if (accumulator != TD_INT64)
        return td_product(left, right, accumulator);
    double most = largest_magnitude(left) * largest_magnitude(right) *
                  (double)left->shape.dims[left->shape.rank - 1];
    td_dtype exact = most <= 0x1p24 ? TD_FLOAT32 : most <= 0x1p53 ? TD_FLOAT64 : TD_INT64;
    return td_cast(td_product(left, right, exact), TD_INT64);
}

/* Typed operands stay as they are, for the engine to convert tile by tile. */
static td_ref factor(td_ref value, td_dtype dtype, const char *param)
{
    return value->untyped ? td_operand(value, dtype, param) : value;
}

static _Noreturn void refuse_shapes(const td_call *call, td_ref a, td_ref b, const char *why)
{
    td_refuse(call->graph, TD_INVALID_SHAPE, NULL, "%s cannot pair shapes %s and %s: %s",
              call->op->name, td_shape_text(&a->shape).text, td_shape_text(&b->shape).text, why);
}

static td_shape batch_of(td_ref matrices)
{
    td_shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

static td_ref with_batch(td_ref matrices, td_shape shape)
{
    shape.dims[shape.rank++] = matrices->shape.dims[matrices->shape.rank - 2];
    shape.dims[shape.rank++] = matrices->shape.dims[matrices->shape.rank - 1];
    return td_expand(matrices, &shape);
}

/* Broadcasts the batch dims of operands of rank 2 or more. False if the shapes do not match. */
static bool align(td_ref *left, td_ref *right)
{
    td_shape batches[] = {batch_of(*left), batch_of(*right)};
    if ((*left)->shape.dims[batches[0].rank + 1] != (*right)->shape.dims[batches[1].rank + 1] ||
        !td_shape_broadcast(&batches[0], &batches[1], &batches[0]))
        return false;
    *left = with_batch(*left, batches[0]);
    *right = with_batch(*right, batches[0]);
    return true;
}

static td_ref swap_last_dims(td_ref value)
{
    return td_move_dim(value, value->shape.rank - 2, value->shape.rank - 1);
}

/* Multiplies a batch by one matrix as one taller product. NULL if the operands do not allow it. */
static td_ref multiply_stacked(td_ref left, td_ref right, td_dtype accumulator)
{
    int last = left->shape.rank - 1;
    td_shape tall = {2, {td_shape_span(&left->shape, 0, last), left->shape.dims[last]}};
    td_layout stacked;
    if (right->shape.rank != 2 || right->shape.dims[1] != tall.dims[1] ||
        !td_layout_reshape(&left->layout, &tall, &stacked))
        return NULL;
    td_shape shape = left->shape;
    shape.dims[last] = right->shape.dims[0];
    return td_reshape(product_of(td_view_as(left, &stacked), right, accumulator), &shape);
}

/* The matrix product of operands of rank 1 or more, in the accumulator's dtype. */
static td_ref multiply(const td_call *call, td_ref a, td_ref b, td_dtype accumulator)
{
    if (a->shape.rank == 1 && td_shape_equal(&a->shape, &b->shape)) {
        td_ref terms = td_binary(TD_FN_MUL, td_cast(a, accumulator), td_cast(b, accumulator));
        return td_drop_dims(td_sum(terms, TD_ALL_DIMS, accumulator), TD_ALL_DIMS);
    }
    td_ref left = a->shape.rank == 1 ? td_unsqueeze(a, 0) : a;
    td_ref right = b->shape.rank == 1 ? td_unsqueeze(b, 0) : swap_last_dims(b);
    td_ref product = multiply_stacked(left, right, accumulator);
    if (!product && !align(&left, &right))
        refuse_shapes(call, a, b, "the inner dims must be equal, and the batch dims broadcast");
    if (!product)
        product = product_of(left, right, accumulator);

    int last = product->shape.rank - 1;
    return td_drop_dims(product, (a->shape.rank == 1 ? td_only(last - 1) : 0) |
                                     (b->shape.rank == 1 ? td_only(last) : 0));
}

/* `variant` is the highest rank accepted. */
static td_ref lower_matmul(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 1, call->op->variant);
    td_ref b = td_ranked_arg(call, "other", 1, call->op->variant);
    td_dtype dtype = result_dtype(call, a, b, NULL);
    a = factor(a, dtype, "input");
    return td_cast(multiply(call, a, factor(b, dtype, "other"), accumulator_of(dtype)), dtype);
}

static td_ref lower_outer(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 1, 1);
    td_ref b = td_ranked_arg(call, "other", 1, 1);
    td_dtype dtype = result_dtype(call, a, b, NULL);
    td_ref column = td_unsqueeze(td_operand(a, dtype, "input"), 1);
    td_fn times = dtype == TD_BOOL ? TD_FN_AND : TD_FN_MUL;
    return td_cast(td_binary(times, column, td_operand(b, dtype, "other")), dtype);
}

static td_ref addend(td_ref value, td_ref product, td_dtype dtype, const char *param)
{
    return td_cast(td_fit(factor(value, dtype, param), &product->shape, param), product->dtype);
}

static td_ref lower_addmm(td_call *call)
{
    td_ref a = td_ranked_arg(call, "mat1", 2, 2);
    td_ref b = td_ranked_arg(call, "mat2", 2, 2);
    td_dtype dtype = result_dtype(call, a, b, td_input_arg(call));
    a = factor(a, dtype, "mat1");
    td_ref product = multiply(call, a, factor(b, dtype, "mat2"), accumulator_of(dtype));

    /* Narrowing first checks alpha and beta against an integer dtype, not its accumulator. */
    product = td_cast(product, td_dtype_compute(dtype));
    td_ref start = addend(td_input_arg(call), product, dtype, "input");

    /* As in BLAS, a factor of 0 ignores its term, NaN and all. */
    td_ref result = td_number_arg(call, "alpha") == 0
                        ? td_full(call->graph, product->dtype, &product->shape, 0)
                        : td_scale_by(call, product, "alpha");
    if (td_number_arg(call, "beta") != 0)
        result = td_binary(TD_FN_ADD, td_scale_by(call, start, "beta"), result);
    return td_cast(result, dtype);
}

static td_ref lower_linear(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    td_ref weight = td_ranked_arg(call, "weight", 1, 2);
    td_ref bias = td_tensor_arg(call, "bias");
    td_dtype dtype = result_dtype(call, input, weight, bias);
    if (input->shape.dims[input->shape.rank - 1] != weight->shape.dims[weight->shape.rank - 1])
        refuse_shapes(call, input, weight, "their last dims must be equal");

    input = factor(input, dtype, "input");
    weight = td_move_dim(factor(weight, dtype, "weight"), 0, weight->shape.rank - 1);
    td_ref result = multiply(call, input, weight, accumulator_of(dtype));
    if (bias)
        result = td_binary(TD_FN_ADD, result, addend(bias, result, dtype, "bias"));
    return td_cast(result, dtype);
}

/* Distances. */

static td_ref as_rows(td_ref value)
{
    const td_shape *shape = &value->shape;
    return td_reshape(value,
                      &(td_shape){2, {shape->dims[0], td_shape_span(shape, 1, shape->rank)}});
}

static td_ref lower_match(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    td_ref b = td_ranked_arg(call, "other", 1, TD_MAX_RANK);
    td_dtype dtype = td_float_dtype(result_dtype(call, a, b, NULL));
    td_ref left = as_rows(factor(a, dtype, "input"));
    td_ref right = as_rows(factor(b, dtype, "other"));
    if (!align(&left, &right))
        refuse_shapes(call, a, b, "their rows must have as many elements");
    td_distance_form form = {.gain = (double)td_number_arg(call, "gain")};
    return td_cast(td_distance(left, right, form, td_dtype_compute(dtype)), dtype);
}

static td_ref lower_cdist(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 2, TD_MAX_RANK - 1);
    td_ref b = td_ranked_arg(call, "other", 2, TD_MAX_RANK - 1);
    td_dtype dtype = td_float_dtype(result_dtype(call, a, b, NULL));
    td_number p = td_number_arg(call, "p");
    if (!(p >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "p", "p is %Lg, but must be 0 or more", p);
    td_ref left = factor(a, dtype, "input");
    td_ref right = factor(b, dtype, "other");
    if (!align(&left, &right))
        refuse_shapes(call, a, b, "the last dims must be equal, and the batch dims broadcast");

    td_distance_form euclidean = {.is_root = true};
    if (p == 2)
        return td_cast(td_distance(left, right, euclidean, td_dtype_compute(dtype)), dtype);
    int rank = left->shape.rank;
    td_ref norms =
        td_norm(td_unsqueeze(left, rank - 1), td_unsqueeze(right, rank - 2), p, td_only(rank));
    return td_drop_dims(td_cast(norms, dtype), td_only(rank));
}

/* clang-format off */
#define VECTORS TD_JSON({"input": [1, 2, 3], "other": [4, 5, 6]})
#define POINTS TD_JSON({"input": [[0.0, 0.0], [1.0, 1.0]], "other": [[3.0, 4.0]]})

static const td_op ops[] = {
    {"matmul", .summary = "The matrix product; leading dims are batches, and broadcast.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "other": [1, 1]}),
     .lower = lower_matmul, .variant = TD_MAX_RANK},
    {"dot", .summary = "The dot product of two vectors.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = VECTORS, .lower = lower_matmul, .variant = 1},
    {"outer", .summary = "Every element of one vector times every element of another.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_WRAPS, .example = VECTORS, .lower = lower_outer},
    {"addmm", .summary = "beta × input + alpha × the product of two matrices.",
     .params = TD_PARAMS(TD_INPUT, {"mat1", TD_PARAM_TENSOR}, {"mat2", TD_PARAM_TENSOR},
                         {"beta", TD_PARAM_NUMBER, "1"}, TD_ALPHA),
     .traits = TD_IN_PLACE | TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[10]], "mat1": [[1, 2]], "mat2": [[3], [4]]}),
     .lower = lower_addmm},
    {"linear", .summary = "input times the transpose of weight, plus bias.",
     .params = TD_PARAMS(TD_INPUT, {"weight", TD_PARAM_TENSOR}, {"bias", TD_PARAM_TENSOR, "null"}),
     .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [1, 2], "weight": [[1, 1], [1, -1]], "bias": [0, 5]}),
     .lower = lower_linear},
    {"match", .summary = "gain × the squared distance from each row of input to each of other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, {"gain", TD_PARAM_NUMBER, "1"}),
     .example = POINTS, .lower = lower_match},
    {"cdist", .summary = "The p-norm distance from each row of input to each of other.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, TD_NORM("2")),
     .example = POINTS, .lower = lower_cdist},
};
/* clang-format on */

const td_family td_blas_ops = {"blas", ops, TD_COUNT_OF(ops)};
