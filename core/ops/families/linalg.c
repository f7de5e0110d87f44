/* Linear algebra on batches of matrices: each op is a td_linalg_method, and a formula around it. */
#include "core/ops/families/products.h"

#define NOT_CONVERGED "made LAPACK's iteration fail to converge"

static td_dtype result_dtype(const td_call *call)
{
    td_ref operands[] = {td_input_arg(call), td_tensor_arg(call, "other")};
    return td_float_dtype(td_promote(operands, 2));
}

static td_ref rounded(const td_call *call, td_ref value)
{
    return td_cast(value, result_dtype(call));
}

static int64_t rows_of(td_ref matrices)
{
    return matrices->shape.dims[matrices->shape.rank - 2];
}

static int64_t columns_of(td_ref matrices)
{
    return matrices->shape.dims[matrices->shape.rank - 1];
}

static int64_t diagonal_length(td_ref matrices)
{
    return td_min(rows_of(matrices), columns_of(matrices));
}

static td_ref identity_like(td_ref matrices, int64_t size)
{
    td_ref identity = td_identity(matrices->graph, matrices->dtype, size, size);
    return td_with_batch(identity, td_batch_of(matrices));
}

/* Operands. */

static void require_size(const td_call *call, const char *param, int64_t rows, int64_t columns)
{
    if (td_max(rows, columns) > TD_LINALG_LONGEST_DIM || rows * columns > INT32_MAX)
        td_refuse(call->graph, TD_INVALID_SHAPE, param,
                  "%s needs a matrix of %" PRId64 " × %" PRId64
                  ", but takes at most 2^25 rows or columns, and under 2^31 elements",
                  call->op->name, rows, columns);
}

static td_ref matrices_arg(const td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK - 1);
    require_size(call, "input", rows_of(input), columns_of(input));
    if (diagonal_length(input) > TD_LINALG_LONGEST_DIAGONAL)
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "input has shape %s, but %s needs its rows or its columns to be at most %d",
                  td_shape_text(&input->shape).text, call->op->name, TD_LINALG_LONGEST_DIAGONAL);
    return td_operand(input, result_dtype(call), "input");
}

static td_ref require_square(const td_call *call, td_ref matrices)
{
    if (rows_of(matrices) != columns_of(matrices))
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "%s needs square matrices, but input has shape %s", call->op->name,
                  td_shape_text(&matrices->shape).text);
    return matrices;
}

static td_ref square_arg(const td_call *call)
{
    return require_square(call, matrices_arg(call));
}

static td_ref require_finite(const td_call *call, td_ref value, const char *param)
{
    td_number highest = td_element_highest(value->dtype);
    td_require(value, (td_rule){-highest, highest}, TD_INVALID_VALUE, param,
               "but %s needs finite elements", call->op->name);
    return value;
}

static void refuse_matrices(td_ref is_bad, const char *reason)
{
    td_check(is_bad, is_bad,
             (td_check_failure){TD_INVALID_VALUE, "input", reason, .omits_element = true});
}

/* Calls. */

enum { MOST_OUTPUTS = 3 };

typedef struct linalg_problem {
    td_linalg_options options;
    td_ref inputs[2];
    td_shape outputs[MOST_OUTPUTS]; /* for one matrix; a rank is the only one of rank 0 */
    int output_count;
    const char *failure; /* what a matrix is if it fails; or NULL, if none can */
} linalg_problem;

static const td_shape unwanted = {1, {0}};

static td_shape matrix(int64_t rows, int64_t columns)
{
    return (td_shape){2, {rows, columns}};
}

static td_output_spec output_for(td_ref matrices, const td_shape *each)
{
    td_output_spec output = {each->rank > 0 ? matrices->dtype : TD_INT64, td_batch_of(matrices)};
    for (int d = 0; d < each->rank; d++)
        output.shape.dims[output.shape.rank++] = each->dims[d];
    return output;
}

/* With no elements to factorise, an orthogonal factor is an identity, and all else is zero. */
static td_ref output_of_nothing(const linalg_problem *problem, const td_output_spec *output)
{
    td_ref zeros = td_full(problem->inputs[0]->graph, output->dtype, &output->shape, 0);
    return problem->options.is_full && td_count(zeros) > 0 ? identity_like(zeros, rows_of(zeros))
                                                           : zeros;
}

static void compute(const linalg_problem *problem, td_ref *results)
{
    td_ref matrices = problem->inputs[0], outputs[MOST_OUTPUTS + 1];
    td_output_spec specs[MOST_OUTPUTS + 1];
    int count = problem->output_count;
    for (int i = 0; i < count; i++)
        specs[i] = output_for(matrices, &problem->outputs[i]);
    specs[count] = (td_output_spec){TD_BOOL, td_batch_of(matrices)};
    if (td_count(matrices) == 0) {
        for (int i = 0; i < count; i++)
            results[i] = output_of_nothing(problem, &specs[i]);
        return;
    }
    td_call_routine(&(td_call_spec){TD_ROUTINE_LINALG,
                                    {.linalg = problem->options},
                                    problem->inputs,
                                    problem->inputs[1] ? 2 : 1,
                                    specs,
                                    count + 1},
                    outputs);
    if (problem->failure)
        refuse_matrices(outputs[count], problem->failure);
    for (int i = 0; i < count; i++)
        results[i] = outputs[i];
}

/* Systems of equations. */

/* A X = B, with the batch dims broadcast. */
typedef struct linear_system {
    td_ref a;
    td_ref b;
    bool is_vector; /* the argument had no last dim */
} linear_system;

static linear_system system_of(const td_call *call, td_ref a, bool is_transposed)
{
    td_ref given = td_ranked_arg(call, "other", 1, TD_MAX_RANK - 1);
    td_shape vectors = a->shape;
    vectors.rank--;
    linear_system system = {a, td_operand(given, result_dtype(call), "other"),
                            given->shape.rank == 1 || td_shape_equal(&given->shape, &vectors)};
    if (system.is_vector)
        system.b = td_unsqueeze(system.b, given->shape.rank);
    else if (is_transposed)
        system.b = td_swap_last_dims(system.b);
    system.a = is_transposed ? td_swap_last_dims(a) : a;

    td_shape batches[] = {td_batch_of(a), td_batch_of(system.b)};
    if (rows_of(system.a) != rows_of(system.b) ||
        !td_shape_broadcast(&batches[0], &batches[1], &batches[0]))
        td_refuse_shapes(call, a, given,
                         "they must have as many equations, and their batch dims broadcast");
    require_size(call, "other", td_max(rows_of(a), columns_of(a)), columns_of(system.b));
    system.a = td_with_batch(system.a, batches[0]);
    system.b = td_with_batch(system.b, batches[0]);
    return system;
}

static td_ref as_solution(const td_call *call, const linear_system *system, td_ref x)
{
    return rounded(call, system->is_vector ? td_pick(x, x->shape.rank - 1, 0) : x);
}

static td_ref solve(td_linalg_options options, td_ref a, td_ref b)
{
    const char *failure = options.method == TD_LINALG_SOLVE ? "is singular" : NULL;
    td_ref x = NULL;
    compute(&(linalg_problem){options, {a, b}, {matrix(rows_of(b), columns_of(b))}, 1, failure},
            &x);
    return x;
}

/* One matrix for a whole batch is factorised once, with the batch as more columns. */
static td_ref solve_with_one(td_linalg_options options, td_ref a, td_ref b)
{
    td_ref side_by_side = td_move_dim(b, b->shape.rank - 2, 0);
    td_shape shape = matrix(rows_of(b), td_count(b) / rows_of(b));
    while (a->shape.rank > 2)
        a = td_pick(a, 0, 0);
    td_ref x = solve(options, a, td_reshape(side_by_side, &shape));
    return td_move_dim(td_reshape(x, &side_by_side->shape), 0, b->shape.rank - 2);
}

static td_ref solve_system(const td_call *call, td_linalg_options options, td_ref a)
{
    bool is_transposed = !td_bool_arg(call, "left");
    options.is_upper ^= is_transposed;
    linear_system system = system_of(call, a, is_transposed);
    int64_t count = td_count(system.b);
    bool shares_matrix = a->shape.rank == 2 && count > 0 && count <= TD_LINALG_LONGEST_DIM;
    td_ref x = (shares_matrix ? solve_with_one : solve)(options, system.a, system.b);
    return as_solution(call, &system,
                       is_transposed && !system.is_vector ? td_swap_last_dims(x) : x);
}

static td_ref lower_solve(td_call *call)
{
    return solve_system(call, (td_linalg_options){TD_LINALG_SOLVE}, square_arg(call));
}

static td_ref lower_solve_triangular(td_call *call)
{
    td_ref a = square_arg(call);
    td_linalg_options options = {TD_LINALG_TRIANGULAR, .is_upper = td_bool_arg(call, "upper"),
                                 .has_unit_diagonal = td_bool_arg(call, "unitriangular")};
    if (!options.has_unit_diagonal) {
        td_layout diagonals = a->layout;
        int last = --diagonals.shape.rank - 1;
        diagonals.strides[last] += diagonals.strides[last + 1];
        td_ref has_zero = td_any(td_with(TD_FN_EQ, td_view_as(a, &diagonals), 0), td_only(last));
        refuse_matrices(td_drop_dims(has_zero, td_only(last)), "is singular");
    }
    return solve_system(call, options, a);
}

static td_ref inverse_of(td_ref a)
{
    return solve((td_linalg_options){TD_LINALG_SOLVE}, a, identity_like(a, rows_of(a)));
}

static td_ref lower_inv(td_call *call)
{
    return rounded(call, inverse_of(square_arg(call)));
}

static td_ref lower_matrix_power(td_call *call)
{
    int64_t n = td_int_arg(call, "n");
    td_ref base = require_square(call, td_ranked_arg(call, "input", 2, TD_MAX_RANK));
    td_dtype dtype = n < 0 ? result_dtype(call) : td_common_dtype(call, base, NULL, NULL);
    td_ref power = NULL;
    base = n < 0 ? inverse_of(square_arg(call)) : td_derive(base);
    for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits > 0; bits >>= 1) {
        if (bits & 1)
            power = power ? td_multiply(call, power, base, td_accumulator_of(dtype)) : base;
        if (bits > 1)
            base = td_multiply(call, base, base, td_accumulator_of(dtype));
    }
    return td_cast(n != 0 ? power : identity_like(base, rows_of(base)), dtype);
}

/* Determinants. */

static td_ref pivots_of(td_ref a)
{
    td_ref pivots = NULL;
    compute(&(linalg_problem){{TD_LINALG_PIVOTS}, {a}, {{1, {rows_of(a)}}}, 1}, &pivots);
    return pivots;
}

static td_ref product_of_rows(const td_call *call, td_ref rows)
{
    td_dims last = td_only(rows->shape.rank - 1);
    return td_drop_dims(td_prod(rows, last, result_dtype(call)), last);
}

static td_ref lower_det(td_call *call)
{
    return product_of_rows(call, pivots_of(square_arg(call)));
}

static td_ref lower_slogdet(td_call *call)
{
    td_ref pivots = td_cast(pivots_of(square_arg(call)), TD_FLOAT64);
    td_dims last = td_only(pivots->shape.rank - 1);
    td_ref signs = td_where(td_unary(TD_FN_IS_NAN, pivots), pivots, td_unary(TD_FN_SIGN, pivots));
    td_ref logs = td_unary(TD_FN_LOG, td_unary(TD_FN_ABS, pivots));
    return TD_RESULTS(call, product_of_rows(call, signs),
                      td_drop_dims(td_sum(logs, last, result_dtype(call)), last));
}

/* Factorisations. */

static td_ref lower_cholesky(td_call *call)
{
    bool is_upper = td_bool_arg(call, "upper");
    td_ref a = square_arg(call), factor = NULL;
    compute(&(linalg_problem){{TD_LINALG_CHOLESKY},
                              {is_upper ? td_swap_last_dims(a) : a},
                              {matrix(rows_of(a), rows_of(a))},
                              1,
                              "is not positive definite"},
            &factor);
    return rounded(call, is_upper ? td_swap_last_dims(factor) : factor);
}

static td_ref lower_qr(td_call *call)
{
    enum { REDUCED, COMPLETE, R_ALONE };
    int mode = (int)td_int_arg(call, "mode");
    td_ref a = matrices_arg(call), factors[2];
    int64_t inner = mode == COMPLETE ? rows_of(a) : diagonal_length(a);
    require_size(call, "input", rows_of(a), inner);
    compute(&(linalg_problem){{TD_LINALG_QR, .is_full = mode == COMPLETE},
                              {a},
                              {mode == R_ALONE ? unwanted : matrix(rows_of(a), inner),
                               matrix(inner, columns_of(a))},
                              2},
            factors);
    return TD_RESULTS(call, rounded(call, mode == R_ALONE ? td_flatten(factors[0]) : factors[0]),
                      rounded(call, factors[1]));
}

typedef enum svd_vectors { NO_VECTORS, REDUCED_VECTORS, FULL_VECTORS } svd_vectors;

static void decompose(const td_call *call, td_ref a, svd_vectors vectors, td_ref factors[static 3])
{
    int64_t m = rows_of(a), n = columns_of(a), k = diagonal_length(a);
    bool is_full = vectors == FULL_VECTORS;
    if (is_full)
        require_size(call, "full_matrices", td_max(m, n), td_max(m, n));
    compute(&(linalg_problem){{TD_LINALG_SVD, .is_full = is_full},
                              {a},
                              {vectors == NO_VECTORS ? unwanted : matrix(m, is_full ? m : k),
                               {1, {k}},
                               vectors == NO_VECTORS ? unwanted : matrix(is_full ? n : k, n)},
                              3,
                              NOT_CONVERGED},
            factors);
}

static td_ref finite_matrices_arg(const td_call *call)
{
    return require_finite(call, matrices_arg(call), "input");
}

static td_ref singular_values(const td_call *call, td_ref a)
{
    td_ref factors[3];
    decompose(call, a, NO_VECTORS, factors);
    return factors[1];
}

static td_ref lower_svd(td_call *call)
{
    td_ref factors[3];
    decompose(call, finite_matrices_arg(call),
              td_bool_arg(call, "full_matrices") ? FULL_VECTORS : REDUCED_VECTORS, factors);
    return TD_RESULTS(call, rounded(call, factors[0]), rounded(call, factors[1]),
                      rounded(call, factors[2]));
}

static td_ref lower_svdvals(td_call *call)
{
    return rounded(call, singular_values(call, finite_matrices_arg(call)));
}

/* The op gives vectors too if it names its results. `variant` is the method. */
static td_ref lower_eigen(td_call *call)
{
    enum { LOWER, UPPER };
    td_ref a = square_arg(call), results[2];
    int64_t n = rows_of(a);
    linalg_problem problem = {{call->op->variant}, {a}, {{1, {n}}, matrix(n, n)}, 2, NOT_CONVERGED};
    if (call->op->variant == TD_LINALG_EIGH) {
        bool is_upper = td_int_arg(call, "UPLO") == UPPER;
        td_ref is_read = td_triangle(call->graph, n, n, 0, is_upper);
        require_finite(call, td_where(is_read, a, td_like(a, 0)), "input");
        problem.inputs[0] = is_upper ? td_swap_last_dims(a) : a;
    } else {
        require_finite(call, a, "input");
        for (int i = 0; i < 2; i++)
            problem.outputs[i].dims[problem.outputs[i].rank++] = 2;
    }
    problem.outputs[1] = call->op->results ? problem.outputs[1] : unwanted;
    compute(&problem, results);
    if (!call->op->results)
        return rounded(call, results[0]);
    return TD_RESULTS(call, rounded(call, results[0]), rounded(call, results[1]));
}

/* Ranks and least squares. */

static td_number tolerance_arg(const td_call *call, const char *param, td_number if_null)
{
    td_number tolerance = td_given(call, param) ? td_number_arg(call, param) : if_null;
    if (!(tolerance >= 0))
        td_refuse(call->graph, TD_INVALID_PARAMETER, param, "%s is %Lg, but must be 0 or more",
                  param, tolerance);
    return tolerance;
}

/*
 * The size of rounding errors, relative to the largest singular value. PyTorch's grows with the
 * longer dim, and so drops columns from a sound float32 regression of many rows.
 */
static td_number rounding_noise(td_ref a)
{
    td_number longer = td_max(rows_of(a), columns_of(a));
    return ldexpl(fminl(longer, fmaxl(diagonal_length(a), 8 * sqrtl(longer))),
                  1 - td_element_digits(a->dtype));
}

/* Which of the singular values of `a` pass the call's tolerances. */
static td_ref are_significant(const td_call *call, td_ref a, td_ref values)
{
    td_number absolute = tolerance_arg(call, "atol", 0);
    td_number relative = tolerance_arg(call, "rtol", absolute > 0 ? 0 : rounding_noise(a));
    td_ref largest = td_narrow(values, values->shape.rank - 1, 0, td_min(diagonal_length(a), 1));
    return td_binary(
        TD_FN_LT, td_with(TD_FN_MAXIMUM, td_with(TD_FN_MUL, largest, relative), absolute), values);
}

static td_ref lower_matrix_rank(td_call *call)
{
    td_ref a = finite_matrices_arg(call);
    td_dims last = td_only(a->shape.rank - 2);
    td_ref counted = are_significant(call, a, singular_values(call, a));
    return td_drop_dims(td_sum(counted, last, TD_INT64), last);
}

static td_ref lower_pinv(td_call *call)
{
    td_ref a = finite_matrices_arg(call), factors[3];
    decompose(call, a, REDUCED_VECTORS, factors);
    td_ref divisors =
        td_where(are_significant(call, a, factors[1]), factors[1], td_like(a, INFINITY));
    td_ref scaled = td_binary(TD_FN_DIV, factors[2], td_unsqueeze(divisors, a->shape.rank - 1));
    return rounded(call, td_product(td_swap_last_dims(scaled), factors[0], a->dtype));
}

static td_ref squared_residuals(const td_call *call, const linear_system *system, td_ref x)
{
    td_ref fitted = td_multiply(call, system->a, x, x->dtype);
    td_ref errors = td_cast(td_binary(TD_FN_SUB, fitted, system->b), TD_FLOAT64);
    td_dims rows = td_only(x->shape.rank - 2);
    return td_drop_dims(td_sum(td_binary(TD_FN_MUL, errors, errors), rows, x->dtype), rows);
}

static td_ref lower_lstsq(td_call *call)
{
    enum { GELSY, GELSD };
    td_ref a = finite_matrices_arg(call), results[2];
    require_finite(call, td_operand(td_tensor_arg(call, "other"), result_dtype(call), "other"),
                   "other");
    linear_system system = system_of(call, a, false);
    double rcond = (double)tolerance_arg(call, "rcond", rounding_noise(a));
    compute(&(linalg_problem){{TD_LINALG_LSTSQ, .rcond = rcond},
                              {system.a, system.b},
                              {matrix(columns_of(a), columns_of(system.b)), {0}},
                              2},
            results);

    bool gives_all = td_int_arg(call, "driver") == GELSD;
    td_ref nothing = td_full(call->graph, a->dtype, &unwanted, 0);
    td_ref residuals = gives_all && rows_of(a) > columns_of(a)
                           ? squared_residuals(call, &system, results[0])
                           : nothing;
    return TD_RESULTS(call, as_solution(call, &system, results[0]), rounded(call, residuals),
                      results[1],
                      rounded(call, gives_all ? singular_values(call, system.a) : nothing));
}

/* clang-format off */
#define A {"input", TD_PARAM_TENSOR, .alias = "A"}
#define B {"other", TD_PARAM_TENSOR, .alias = "B"}
#define LEFT {"left", TD_PARAM_BOOL, "true"}
#define UPLO {"UPLO", TD_PARAM_CHOICE, "\"L\"", TD_NAMES("L", "U")}
#define EIGEN TD_NAMES("eigenvalues", "eigenvectors")
#define SQUARE TD_JSON({"input": [[4, 2], [2, 3]]})
#define TALL TD_JSON({"input": [[1, 0], [1, 1], [1, 2]]})

static const td_op ops[] = {
    {"solve", .summary = "The x for which input × x = other; or x × input, unless left.",
     .params = TD_PARAMS(A, B, LEFT),
     .example = TD_JSON({"input": [[4, 2], [2, 3]], "other": [8, 8]}), .lower = lower_solve},
    {"solve_triangular", .summary = "solve, from the upper or the lower triangle of input.",
     .params = TD_PARAMS(A, B, {"upper", TD_PARAM_BOOL}, LEFT, {"unitriangular", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [[4, 2], [0, 3]], "other": [8, 6], "upper": true}),
     .lower = lower_solve_triangular},
    {"inv", "inverse", "The inverse.", TD_PARAMS(A), .example = SQUARE, .lower = lower_inv},
    {"det", .summary = "The determinant.", .params = TD_PARAMS(A), .example = SQUARE, .lower = lower_det},
    {"slogdet", .summary = "The determinant's sign, and the logarithm of its absolute value.",
     .params = TD_PARAMS(A), .results = TD_NAMES("sign", "logabsdet"), .example = SQUARE,
     .lower = lower_slogdet},
    {"cholesky", .summary = "The triangular L for which L × Lᵀ = input; with upper, Lᵀ.",
     .params = TD_PARAMS(A, {"upper", TD_PARAM_BOOL, "false"}), .example = SQUARE, .lower = lower_cholesky},
    {"qr", .summary = "Q with orthonormal columns and upper triangular R, for which Q × R = input.",
     .params = TD_PARAMS(A, {"mode", TD_PARAM_CHOICE, "\"reduced\"", TD_NAMES("reduced", "complete", "r")}),
     .results = TD_NAMES("Q", "R"), .example = TALL, .lower = lower_qr},
    {"svd", .summary = "The singular value decomposition, U × diag(S) × Vh = input.",
     .params = TD_PARAMS(A, {"full_matrices", TD_PARAM_BOOL, "true"}),
     .results = TD_NAMES("U", "S", "Vh"), .example = TALL, .lower = lower_svd},
    {"svdvals", .summary = "The singular values, largest first.", .params = TD_PARAMS(A),
     .example = TALL, .lower = lower_svdvals},
    {"eigh", .summary = "A symmetric matrix's eigenvalues, ascending, and its eigenvectors, as columns.",
     .params = TD_PARAMS(A, UPLO), .results = EIGEN, .example = SQUARE,
     .lower = lower_eigen, .variant = TD_LINALG_EIGH},
    {"eigvalsh", .summary = "A symmetric matrix's eigenvalues, ascending.", .params = TD_PARAMS(A, UPLO),
     .example = SQUARE, .lower = lower_eigen, .variant = TD_LINALG_EIGH},
    {"eig", .summary = "Eigenvalues and eigenvectors, with real and imaginary parts in a last dim.",
     .params = TD_PARAMS(A), .results = EIGEN, .example = TD_JSON({"input": [[0, -1], [1, 0]]}),
     .lower = lower_eigen, .variant = TD_LINALG_EIG},
    {"eigvals", .summary = "Eigenvalues, with real and imaginary parts in a last dim.", .params = TD_PARAMS(A),
     .example = TD_JSON({"input": [[0, -1], [1, 0]]}), .lower = lower_eigen, .variant = TD_LINALG_EIG},
    {"lstsq", .summary = "The shortest x that minimises the norm of input × x − other.",
     .params = TD_PARAMS(A, B, {"rcond", TD_PARAM_NUMBER, "null"},
                         {"driver", TD_PARAM_CHOICE, "\"gelsy\"", TD_NAMES("gelsy", "gelsd")}),
     .results = TD_NAMES("solution", "residuals", "rank", "singular_values"),
     .example = TD_JSON({"input": [[1, 0], [1, 1], [1, 2]], "other": [1, 3, 5]}), .lower = lower_lstsq},
    {"pinv", .summary = "The pseudoinverse, without the singular values that the tolerances rule out.",
     .params = TD_PARAMS(A, {"rtol", TD_PARAM_NUMBER, "null", .alias = "rcond"},
                         {"atol", TD_PARAM_NUMBER, "null", .by_name = true}),
     .example = TALL, .lower = lower_pinv},
    {"matrix_rank", .summary = "How many singular values pass atol, and rtol × the largest.",
     .params = TD_PARAMS(A, {"atol", TD_PARAM_NUMBER, "null", .alias = "tol"},
                         {"rtol", TD_PARAM_NUMBER, "null", .by_name = true}),
     .example = TALL, .lower = lower_matrix_rank},
    {"matrix_power", .summary = "A matrix multiplied by itself n times; its inverse, if n is negative.",
     .params = TD_PARAMS(A, {"n", TD_PARAM_INT}), .traits = TD_NO_BOOL | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [[1, 1], [1, 0]], "n": 10}), .lower = lower_matrix_power},
};
/* clang-format on */

const td_family td_linalg_ops = {"linalg", ops, TD_COUNT_OF(ops)};
