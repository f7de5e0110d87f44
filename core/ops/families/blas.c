/* Matrix products and pairwise distances. */
#include "core/ops/families/products.h"

/* An untyped operand makes a 16-bit float result float32, so that close scores stay distinct. */
td_dtype td_product_dtype(const td_call *call, td_ref a, td_ref b, td_ref c)
{
    td_dtype dtype = td_common_dtype(call, a, b, c);
    return a->untyped || b->untyped ? td_dtype_compute(dtype) : dtype;
}

td_dtype td_accumulator_of(td_dtype dtype)
{
    return td_dtype_is_float(dtype) ? td_dtype_compute(dtype) : TD_INT64;
}

static double largest_magnitude(td_ref value)
{
    td_dtype dtype = td_before_widening(value)->dtype;
    return fmax(-(double)td_dtype_lowest(dtype), (double)td_dtype_highest(dtype));
}

/* Small integers are multiplied as floats, which is faster, where every partial sum is exact. */
td_ref td_pair_rows(td_ref left, td_ref right, td_dtype accumulator)
{
    if (accumulator != TD_INT64)
        return td_product(left, right, accumulator);
    double most = largest_magnitude(left) * largest_magnitude(right) *
                  (double)left->shape.dims[left->shape.rank - 1];
    td_dtype exact = most <= 0x1p24 ? TD_FLOAT32 : most <= 0x1p53 ? TD_FLOAT64 : TD_INT64;
    return td_cast(td_product(left, right, exact), TD_INT64);
}

td_ref td_factor(td_ref value, td_dtype dtype, const char *param)
{
    return value->untyped ? td_operand(value, dtype, param) : value;
}

static int64_t last_size(td_ref value)
{
    return value->shape.dims[value->shape.rank - 1];
}

void td_refuse_shapes(const td_call *call, td_ref a, td_ref b, const char *why)
{
    td_refuse(call->graph, TD_INVALID_SHAPE, NULL, "%s cannot pair shapes %s and %s: %s",
              call->op->name, td_shape_text(&a->shape).text, td_shape_text(&b->shape).text, why);
}

td_shape td_batch_of(td_ref matrices)
{
    td_shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

td_ref td_with_batch(td_ref matrices, td_shape batch)
{
    batch.dims[batch.rank++] = matrices->shape.dims[matrices->shape.rank - 2];
    batch.dims[batch.rank++] = matrices->shape.dims[matrices->shape.rank - 1];
    return td_expand(matrices, &batch);
}

/* Broadcasts the batch dims of operands of rank 2 or more. False if the shapes do not match. */
static bool align(td_ref *left, td_ref *right)
{
    td_shape batches[] = {td_batch_of(*left), td_batch_of(*right)};
    if ((*left)->shape.dims[batches[0].rank + 1] != (*right)->shape.dims[batches[1].rank + 1] ||
        !td_shape_broadcast(&batches[0], &batches[1], &batches[0]))
        return false;
    *left = td_with_batch(*left, batches[0]);
    *right = td_with_batch(*right, batches[0]);
    return true;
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
    return td_reshape(td_pair_rows(td_view_as(left, &stacked), right, accumulator), &shape);
}

td_ref td_multiply(const td_call *call, td_ref a, td_ref b, td_dtype accumulator)
{
    if (a->shape.rank == 1 && td_shape_equal(&a->shape, &b->shape)) {
        td_ref terms = td_binary(TD_FN_MUL, td_cast(a, accumulator), td_cast(b, accumulator));
        return td_drop_dims(td_sum(terms, TD_ALL_DIMS, accumulator), TD_ALL_DIMS);
    }
    td_ref left = a->shape.rank == 1 ? td_unsqueeze(a, 0) : a;
    td_ref right = b->shape.rank == 1 ? td_unsqueeze(b, 0) : td_swap_last_dims(b);
    td_ref product = multiply_stacked(left, right, accumulator);
    if (!product && !align(&left, &right)) {
        td_blame_sizes(call->graph, last_size(left), last_size(right));
        td_refuse_shapes(call, a, b, "the inner dims must be equal, and the batch dims broadcast");
    }
    if (!product)
        product = td_pair_rows(left, right, accumulator);

    int last = product->shape.rank - 1;
    return td_drop_dims(product, (a->shape.rank == 1 ? td_only(last - 1) : 0) |
                                     (b->shape.rank == 1 ? td_only(last) : 0));
}

/* The ranks that a form of the matrix product takes, in `variant`; or 0, for any. */
#define RANKS(input, other) ((input)*10 + (other))

static td_ref lower_matmul(td_call *call)
{
    int ranks[] = {call->op->variant / 10, call->op->variant % 10};
    bool is_any = call->op->variant == 0;
    td_ref a = td_ranked_arg(call, "input", is_any ? 1 : ranks[0], is_any ? TD_MAX_RANK : ranks[0]);
    td_ref b = td_ranked_arg(call, "other", is_any ? 1 : ranks[1], is_any ? TD_MAX_RANK : ranks[1]);
    if (ranks[0] == 3 && a->shape.dims[0] != b->shape.dims[0])
        td_refuse_shapes(call, a, b, "their batches must be equal; matmul broadcasts them");
    td_dtype dtype = td_product_dtype(call, a, b, NULL);
    a = td_factor(a, dtype, "input");
    return td_cast(td_multiply(call, a, td_factor(b, dtype, "other"), td_accumulator_of(dtype)),
                   dtype);
}

static td_ref lower_outer(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 1, 1);
    td_ref b = td_ranked_arg(call, "other", 1, 1);
    td_dtype dtype = td_product_dtype(call, a, b, NULL);
    td_ref column = td_unsqueeze(td_operand(a, dtype, "input"), 1);
    td_fn times = dtype == TD_BOOL ? TD_FN_AND : TD_FN_MUL;
    return td_cast(td_binary(times, column, td_operand(b, dtype, "other")), dtype);
}

static td_ref lower_kron(td_call *call)
{
    td_dtype dtype = td_product_dtype(call, td_input_arg(call), td_tensor_arg(call, "other"), NULL);
    td_ref a = td_operand(td_input_arg(call), dtype, "input");
    td_ref b = td_operand(td_tensor_arg(call, "other"), dtype, "other");
    while (a->shape.rank != b->shape.rank) {
        td_ref *lower = a->shape.rank < b->shape.rank ? &a : &b;
        *lower = td_unsqueeze(*lower, 0);
    }

    /* Each dim of the result is one of `a` and then one of `b`. */
    td_shape shape = a->shape;
    td_layout layouts[] = {{.offset = a->layout.offset}, {.offset = b->layout.offset}};
    for (int d = 0; d < 2 * shape.rank; d++) {
        td_ref owner = d % 2 == 0 ? a : b;
        if (owner->shape.dims[d / 2] == 1)
            continue;
        td_require_room_for(call->graph, layouts->shape.rank + 1);
        td_layout_append(&layouts[d % 2], owner->shape.dims[d / 2], owner->layout.strides[d / 2]);
        td_layout_append(&layouts[1 - d % 2], owner->shape.dims[d / 2], 0);
    }
    td_ref products = td_binary(dtype == TD_BOOL ? TD_FN_AND : TD_FN_MUL,
                                td_view_as(a, &layouts[0]), td_view_as(b, &layouts[1]));
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] *= b->shape.dims[d];
    return td_reshape(td_cast(products, dtype), &shape);
}

static int cross_dim(const td_call *call, td_ref a, td_ref b)
{
    if (a->shape.rank != b->shape.rank)
        td_refuse_shapes(call, a, b, "their ranks must be equal");
    int dim = td_dim_arg(call, "dim", a->shape.rank);
    if (a->shape.dims[dim] != 3 || b->shape.dims[dim] != 3)
        td_refuse_shapes(call, a, b, "both must have size 3 along dim");
    return dim;
}

static td_ref lower_cross(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 1, TD_MAX_RANK), b = td_tensor_arg(call, "other");
    int dim = cross_dim(call, a, b);
    td_dtype dtype = td_product_dtype(call, a, b, NULL);
    a = td_operand(a, dtype, "input");
    b = td_operand(b, dtype, "other");
    td_ref parts[3];
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        td_ref plus = td_binary(TD_FN_MUL, td_narrow(a, dim, next, 1), td_narrow(b, dim, last, 1));
        td_ref minus = td_binary(TD_FN_MUL, td_narrow(a, dim, last, 1), td_narrow(b, dim, next, 1));
        parts[i] = td_cast(td_binary(TD_FN_SUB, plus, minus), dtype);
    }
    return td_join(parts, 3, dim);
}

static td_ref addend(td_ref value, td_ref product, td_dtype dtype, const char *param)
{
    return td_cast(td_fit(td_factor(value, dtype, param), &product->shape, param), product->dtype);
}

static td_ref lower_addmm(td_call *call)
{
    td_ref a = td_ranked_arg(call, "mat1", 2, 2);
    td_ref b = td_ranked_arg(call, "mat2", 2, 2);
    td_dtype dtype = td_product_dtype(call, a, b, td_input_arg(call));
    a = td_factor(a, dtype, "mat1");
    td_ref product = td_multiply(call, a, td_factor(b, dtype, "mat2"), td_accumulator_of(dtype));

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
    td_dtype dtype = td_product_dtype(call, input, weight, bias);
    if (last_size(input) != last_size(weight)) {
        td_blame_sizes(call->graph, last_size(input), last_size(weight));
        td_refuse_shapes(call, input, weight, "their last dims must be equal");
    }

    input = td_factor(input, dtype, "input");
    weight = td_move_dim(td_factor(weight, dtype, "weight"), 0, weight->shape.rank - 1);
    td_ref result = td_multiply(call, input, weight, td_accumulator_of(dtype));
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
    td_dtype dtype = td_float_dtype(td_product_dtype(call, a, b, NULL));
    td_ref left = as_rows(td_factor(a, dtype, "input"));
    td_ref right = as_rows(td_factor(b, dtype, "other"));
    if (!align(&left, &right))
        td_refuse_shapes(call, a, b, "their rows must have as many elements");
    td_distance_form form = {.gain = (double)td_number_arg(call, "gain")};
    return td_cast(td_distance(left, right, form, td_dtype_compute(dtype)), dtype);
}

static td_ref lower_cdist(td_call *call)
{
    td_ref a = td_ranked_arg(call, "input", 2, TD_MAX_RANK - 1);
    td_ref b = td_ranked_arg(call, "other", 2, TD_MAX_RANK - 1);
    td_dtype dtype = td_float_dtype(td_product_dtype(call, a, b, NULL));
    td_number p = td_number_arg(call, "p");
    if (!(p >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "p", "p is %Lg, but must be 0 or more", p);
    td_ref left = td_factor(a, dtype, "input");
    td_ref right = td_factor(b, dtype, "other");
    if (!align(&left, &right))
        td_refuse_shapes(call, a, b, "the last dims must be equal, and the batch dims broadcast");

    td_distance_form euclidean = {.is_root = true};
    if (p == 2)
        return td_cast(td_distance(left, right, euclidean, td_dtype_compute(dtype)), dtype);
    int rank = left->shape.rank;
    td_ref norms =
        td_norm(td_unsqueeze(left, rank - 1), td_unsqueeze(right, rank - 2), p, td_only(rank));
    return td_drop_dims(td_cast(norms, dtype), td_only(rank));
}

static td_ref wide_products(td_ref a, td_ref b, td_dims dims)
{
    td_ref wide = td_cast(a, TD_FLOAT64);
    return td_sum(td_binary(TD_FN_MUL, wide, a == b ? wide : td_cast(b, TD_FLOAT64)), dims,
                  TD_FLOAT64);
}

/* Gives the value the joint rank, and the joint size along `dim` alone. */
static td_ref spread_along(td_ref value, const td_shape *joint, int dim)
{
    while (value->shape.rank < joint->rank)
        value = td_unsqueeze(value, 0);
    td_shape shape = value->shape;
    shape.dims[dim] = joint->dims[dim];
    return td_expand(value, &shape);
}

static td_ref lower_cosine_similarity(td_call *call)
{
    td_ref a = td_input_arg(call), b = td_tensor_arg(call, "other");
    td_dtype dtype = td_float_dtype(td_product_dtype(call, a, b, NULL));
    td_shape joint = td_joint_shape((td_ref[]){a, b}, 2);
    int dim = td_dim_arg(call, "dim", joint.rank);
    td_number eps = td_number_arg(call, "eps");
    if (!(eps >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "eps", "eps is %Lg, but must be 0 or more",
                  eps);
    a = spread_along(td_factor(a, dtype, "input"), &joint, dim);
    b = spread_along(td_factor(b, dtype, "other"), &joint, dim);

    /* Only products of float64 can leave float64's range, so only those are scaled first. */
    td_dims dims = td_only(dim);
    if (dtype == TD_FLOAT64)
        return td_drop_dims(
            wide_products(td_normalize(a, 2, dims, eps), td_normalize(b, 2, dims, eps), dims),
            dims);
    td_ref cosines = wide_products(a, b, dims);
    for (int i = 0; i < 2; i++) {
        td_ref norms = td_unary(TD_FN_SQRT, wide_products(i ? b : a, i ? b : a, dims));
        cosines = td_binary(TD_FN_DIV, cosines, td_with(TD_FN_MAXIMUM, norms, eps));
    }
    return td_drop_dims(td_cast(cosines, dtype), dims);
}

/* clang-format off */
#define OTHER(also) {"other", TD_PARAM_TENSOR, .alias = (also)}
#define VECTORS TD_JSON({"input": [1, 2, 3], "other": [4, 5, 6]})
#define POINTS TD_JSON({"input": [[0.0, 0.0], [1.0, 1.0]], "other": [[3.0, 4.0]]})

static const td_op ops[] = {
    {"matmul", .summary = "The matrix product; leading dims are batches, and broadcast.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "other": [1, 1]}),
     .lower = lower_matmul},
    {"mm", .summary = "The product of two matrices.",
     .params = TD_PARAMS(TD_INPUT, OTHER("mat2")), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 2]], "other": [[3], [4]]}),
     .lower = lower_matmul, .variant = RANKS(2, 2)},
    {"mv", .summary = "The product of a matrix and a vector.",
     .params = TD_PARAMS(TD_INPUT, OTHER("vec")), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "other": [1, 1]}),
     .lower = lower_matmul, .variant = RANKS(2, 1)},
    {"bmm", .summary = "The products of two batches of matrices.",
     .params = TD_PARAMS(TD_INPUT, OTHER("mat2")), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[[1, 2]]], "other": [[[3], [4]]]}),
     .lower = lower_matmul, .variant = RANKS(3, 3)},
    {"dot", .summary = "The dot product of two vectors.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = VECTORS, .lower = lower_matmul, .variant = RANKS(1, 1)},
    {"outer", .summary = "Every element of one vector times every element of another.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_WRAPS, .example = VECTORS, .lower = lower_outer},
    {"kron", .summary = "The Kronecker product: a block of other for each element of input.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_WRAPS, .example = VECTORS, .lower = lower_kron},
    {"cross", .summary = "The cross products of vectors of 3 along a dim.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER, TD_DIM("-1")), .traits = TD_NO_BOOL | TD_WRAPS,
     .example = VECTORS, .lower = lower_cross},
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
    {"cosine_similarity", .summary = "The cosine of the angle between vectors along a dim.",
     .params = TD_PARAMS({"input", TD_PARAM_TENSOR, .alias = "x1"}, OTHER("x2"), TD_DIM("1"),
                         {"eps", TD_PARAM_NUMBER, "1e-8"}),
     .example = POINTS, .lower = lower_cosine_similarity},
};
/* clang-format on */

const td_family td_blas_ops = {"blas", ops, TD_COUNT_OF(ops)};
