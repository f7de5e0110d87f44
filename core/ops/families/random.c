/* Random tensors. Element i is a function of the seed and i alone, on any device. */
#include "core/backend/scalar/scalar.h"
#include "core/ops/families/family.h"

#include <sys/random.h>

static uint64_t seed_arg(const td_call *call)
{
    uint64_t seed = 0;
    if (td_given(call, "seed")) {
        td_number given = td_exact_arg(call, "seed");
        if (!(given == truncl(given) && given >= INT64_MIN && given <= UINT64_MAX))
            td_refuse(call->graph, TD_INVALID_VALUE, "seed",
                      "seed is %Lg, but must be an integer of at most 64 bits", given);
        return td_element_cast(given, TD_INT64, TD_UINT64);
    }
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        td_refuse(call->graph, TD_OVERLOADED, "seed", "the system gave no random seed");
    return seed;
}

/* Different streams of one seed are independent. */
static td_ref random_bits(td_graph *graph, const td_shape *shape, uint64_t seed, uint64_t stream)
{
    td_ref counters = td_cast(td_iota(graph, td_shape_count(shape)), TD_UINT64);
    uint64_t key = td_random_u64(seed, td_scramble(stream + 1));
    return td_reshape(td_with(TD_FN_RANDOM, counters, key), shape);
}

/* A multiple of 2^−digits in [0, 1). */
static td_ref uniform(td_ref bits, int digits, td_dtype dtype)
{
    td_ref whole = td_with(TD_FN_SHIFT_RIGHT, bits, 64 - digits);
    whole = td_cast(whole, digits < 32 ? TD_INT32 : TD_INT64);
    return td_with(TD_FN_MUL, td_cast(whole, td_dtype_compute(dtype)), ldexpl(1, -digits));
}

static td_dtype float_dtype_arg(const td_call *call)
{
    td_dtype dtype = td_dtype_arg(call, TD_FLOAT64);
    if (!td_dtype_is_float(dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "dtype", "%s makes floats, not %s; see randint",
                  call->op->name, td_dtype_name(dtype));
    return dtype;
}

static td_ref lower_rand(td_call *call)
{
    td_shape shape = td_shape_arg(call);
    td_dtype dtype = float_dtype_arg(call);
    td_ref bits = random_bits(call->graph, &shape, seed_arg(call), 0);
    return td_cast(uniform(bits, td_element_digits(dtype), dtype), dtype);
}

/* The Box–Muller transform. The radius uses 53 bits at any dtype, to keep the tails. */
static td_ref lower_randn(td_call *call)
{
    td_shape shape = td_shape_arg(call);
    td_dtype dtype = float_dtype_arg(call);
    td_dtype compute = td_dtype_compute(dtype);
    uint64_t seed = seed_arg(call);

    td_ref below_one = uniform(random_bits(call->graph, &shape, seed, 0), 53, TD_FLOAT64);
    td_ref log = td_unary(TD_FN_LOG, td_cast(td_with(TD_FN_ADD, below_one, 0x1p-53), compute));
    td_ref radius = td_unary(TD_FN_SQRT, td_with(TD_FN_MUL, log, -2));
    td_ref turn =
        uniform(random_bits(call->graph, &shape, seed, 1), td_element_digits(compute), compute);
    td_ref cosine = td_unary(TD_FN_COS, td_with(TD_FN_MUL, turn, 2 * M_PI));
    return td_cast(td_binary(TD_FN_MUL, radius, cosine), dtype);
}

/* The dtype asked for, if it holds every integer from `lowest` to `highest`. */
static td_dtype dtype_for_integers(const td_call *call, td_number lowest, td_number highest)
{
    td_dtype dtype = td_dtype_arg(call, TD_INT64);
    bool is_float = td_dtype_is_float(dtype);
    td_number most = is_float ? ldexpl(1, td_element_digits(dtype)) : td_element_highest(dtype);
    if (highest > most || lowest < (is_float ? -most : td_dtype_lowest(dtype)))
        td_refuse(call->graph, TD_INVALID_VALUE, "dtype",
                  "%s cannot hold every integer from %.0Lf to %.0Lf", td_dtype_name(dtype), lowest,
                  highest);
    return dtype;
}

static td_ref lower_randint(td_call *call)
{
    td_shape shape = td_shape_arg(call);
    td_number low = td_exact_arg(call, "low");
    td_number high = td_exact_arg(call, "high");
    if (!(low < high) || low != truncl(low) || high != truncl(high))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "high",
                  "low is %Lg and high is %Lg, but they must be integers with low < high", low,
                  high);
    td_dtype dtype = dtype_for_integers(call, low, high - 1);

    td_ref bits = random_bits(call->graph, &shape, seed_arg(call), 0);
    td_ref above_low = high - low > UINT64_MAX ? bits : td_with(TD_FN_MUL_HIGH, bits, high - low);
    return td_cast(td_with(TD_FN_ADD, td_cast(above_low, TD_INT64), low), dtype);
}

/* Argsorts distinct random keys, so that every permutation is equally likely. */
static td_ref lower_randperm(td_call *call)
{
    td_shape shape = {1, {td_size_arg(call, "n")}};
    td_dtype dtype = dtype_for_integers(call, 0, shape.dims[0] - 1);
    td_try(call->graph, td_shape_check(&shape, &call->graph->job->error));
    td_ref keys = td_cast(random_bits(call->graph, &shape, seed_arg(call), 0), TD_INT64);
    return td_cast(td_argsort(keys, 0, shape.dims[0]), dtype);
}

/* The float64 weights, each row of which must leave at least `needed` classes to draw. */
static td_ref weights_arg(const td_call *call, int64_t needed)
{
    td_ref input = td_ranked_arg(call, "input", 1, 2);
    td_dims last = td_only(input->shape.rank - 1);
    td_require(input, (td_rule){0, DBL_MAX}, TD_INVALID_VALUE, "input",
               "but a weight must be finite, and 0 or more");
    td_ref too_few =
        td_with(TD_FN_LT, td_drop_dims(td_sum(td_truth(input), last, TD_INT64), last), needed);
    const char *reason = needed == 1
                             ? "has no positive weight"
                             : "has fewer positive weights than num_samples, with no replacement";
    td_check(too_few, too_few,
             (td_check_failure){TD_INVALID_VALUE, "input", reason, .omits_element = true});
    return td_cast(input, TD_FLOAT64);
}

/* A point in (0, 1] of the total falls in the first class whose running sum reaches it. */
static td_ref draw_with_replacement(td_ref weights, td_ref bits)
{
    int last = weights->shape.rank - 1;
    int64_t classes = weights->shape.dims[last];
    weights = td_binary(TD_FN_DIV, weights, td_extreme(weights, td_only(last), TD_HIGHEST));
    td_ref sums = td_cumsum(weights, last, TD_FLOAT64);
    td_ref points = td_with(TD_FN_ADD, uniform(bits, 53, TD_FLOAT64), 0x1p-53);
    points = td_binary(TD_FN_MUL, points, td_narrow(sums, last, classes - 1, 1));
    return td_search(td_narrow(sums, last, 0, classes - 1), points, false);
}

/* With no replacement, the classes are ranked by their logarithms plus Gumbel noise. */
static td_ref lower_multinomial(td_call *call)
{
    int64_t count = td_size_arg(call, "num_samples");
    bool replaces = td_bool_arg(call, "replacement") || count == 1;
    td_ref weights = weights_arg(call, replaces ? 1 : count);
    int last = weights->shape.rank - 1;
    td_shape shape = weights->shape;
    if (count < 1 || shape.dims[last] < (replaces ? 1 : count))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "num_samples",
                  "cannot draw %" PRId64 " of %" PRId64 " classes", count, shape.dims[last]);
    shape.dims[last] = replaces ? count : shape.dims[last];
    td_try(call->graph, td_shape_check(&shape, &call->graph->job->error));
    td_ref bits = random_bits(call->graph, &shape, seed_arg(call), 0);
    if (replaces)
        return draw_with_replacement(weights, bits);
    td_ref inside = td_with(TD_FN_ADD, uniform(bits, 52, TD_FLOAT64), 0x1p-53);
    td_ref noise = td_unary(TD_FN_LOG, td_unary(TD_FN_NEG, td_unary(TD_FN_LOG, inside)));
    return td_order(td_binary(TD_FN_SUB, td_unary(TD_FN_LOG, weights), noise), last, TD_HIGHEST, 0,
                    count);
}

/* clang-format off */
#define SEED {"seed", TD_PARAM_NUMBER, "null", .by_name = true}

static const td_op ops[] = {
    {"rand", .summary = "Uniform floats in [0, 1).", .params = TD_PARAMS(TD_SHAPE, SEED, TD_DTYPE),
     .example = TD_JSON({"shape": [3], "seed": 1}), .lower = lower_rand},
    {"randn", .summary = "Standard normal floats.", .params = TD_PARAMS(TD_SHAPE, SEED, TD_DTYPE),
     .example = TD_JSON({"shape": [3], "seed": 1}), .lower = lower_randn},
    {"randint", .summary = "Uniform integers in [low, high).",
     .params = TD_PARAMS({"low", TD_PARAM_NUMBER, "0"}, {"high", TD_PARAM_NUMBER}, TD_SHAPE, SEED, TD_DTYPE),
     .example = TD_JSON({"low": 1, "high": 7, "shape": [3], "seed": 1}), .lower = lower_randint},
    {"randperm", .summary = "The integers below n, in a random order.",
     .params = TD_PARAMS({"n", TD_PARAM_INT}, SEED, TD_DTYPE),
     .example = TD_JSON({"n": 5, "seed": 1}), .lower = lower_randperm},
    {"multinomial", .summary = "Classes drawn in proportion to each row's weights.",
     .params = TD_PARAMS(TD_INPUT, {"num_samples", TD_PARAM_INT}, {"replacement", TD_PARAM_BOOL, "false"}, SEED),
     .example = TD_JSON({"input": [1, 0, 3], "num_samples": 2, "seed": 1}), .lower = lower_multinomial},
};
/* clang-format on */

const td_family td_random_ops = {"construction", ops, TD_COUNT_OF(ops)};
