#include "core/graph/convert.h"

#include "core/graph/views.h"

#include <math.h>
#include <stdio.h>

/* Rules. */

static bool obeys(td_number element, const td_rule *rule)
{
    if (rule->spares_non_finite && !isfinite(element))
        return true;
    return element >= rule->lowest && element <= rule->highest &&
           !(rule->whole && element != truncl(element)) && !(rule->excludes_zero && element == 0);
}

/* The greatest element of `dtype`, which is not a 16-bit float, that is at most `bound`. */
static td_number round_down(td_number bound, td_dtype dtype)
{
    if (dtype == TD_FLOAT32)
        return (float)bound > bound ? nextafterf((float)bound, -INFINITY) : (float)bound;
    if (dtype == TD_FLOAT64)
        return (double)bound > bound ? nextafter((double)bound, -INFINITY) : (double)bound;
    return floorl(bound);
}

static td_ref either(td_ref a, td_ref b)
{
    return a ? td_binary(TD_FN_OR, a, b) : b;
}

/* A mask of the elements that break the rule; NULL if the dtype has none that could. */
static td_ref violations(td_ref value, const td_rule *rule)
{
    td_ref x = td_widen(value);
    bool is_float = td_dtype_is_float(x->dtype);
    td_number least = is_float ? -INFINITY : (td_number)td_dtype_lowest(x->dtype);
    td_number most = is_float ? INFINITY : td_element_highest(x->dtype);
    if (rule->lowest > most || rule->highest < least)
        return td_full(x->graph, TD_BOOL, &x->shape, 1);

    td_ref bad = NULL;
    if (rule->lowest > least)
        bad = td_with(TD_FN_LT, x, -round_down(-rule->lowest, x->dtype));
    if (rule->highest < most)
        bad = either(bad, td_binary(TD_FN_LT, td_like(x, round_down(rule->highest, x->dtype)), x));
    if (rule->excludes_zero)
        bad = either(bad, td_with(TD_FN_EQ, x, 0));
    if (is_float)
        bad = either(bad, td_binary(TD_FN_NE, rule->whole ? td_unary(TD_FN_TRUNC, x) : x, x));
    if (is_float && rule->spares_non_finite)
        bad = td_binary(TD_FN_AND, bad, td_is_finite(x));
    return bad;
}

static int64_t first_violation(td_ref known, const td_rule *rule)
{
    for (int64_t position = 0, count = td_count(known); position < count; position++) {
        if (!obeys(td_known_element(known, position), rule))
            return position;
    }
    return -1;
}

bool td_is_within(td_ref integers, td_rule rule)
{
    if (td_is_known(integers))
        return first_violation(integers, &rule) < 0;
    return td_dtype_lowest(integers->dtype) >= rule.lowest &&
           td_element_highest(integers->dtype) <= rule.highest;
}

void td_require(td_ref value, td_rule rule, td_status code, const char *param, const char *format,
                ...)
{
    bool known = td_is_known(value);
    int64_t position = known ? first_violation(value, &rule) : -1;
    td_ref bad = known ? NULL : violations(value, &rule);
    if (position < 0 && !bad)
        return;

    enum { REASON_BYTES = 400 };
    char *reason = td_graph_alloc(value->graph, REASON_BYTES, 1);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, REASON_BYTES, format, arguments);
    va_end(arguments);

    td_check_failure failure = {code, param, reason};
    if (bad)
        td_check(bad, value, failure);
    else
        td_try(value->graph,
               td_fail_check(&failure, value, position, td_known_element(value, position)));
}

/* Promotion. */

#define NO_DTYPE TD_DTYPE_COUNT

/* The weaker operand's dtype wins only if it is of a later kind. */
static td_dtype overrule(td_dtype strong, td_dtype weak)
{
    if (strong == NO_DTYPE || weak == NO_DTYPE)
        return strong == NO_DTYPE ? weak : strong;
    return td_dtype_kind(weak) > td_dtype_kind(strong) ? weak : strong;
}

/*
 * Whether the untyped values are all integers that uint64 holds. Those below 2^63 are inferred as
 * int64, with which uint64 would promote to float64, and round.
 */
static bool are_natural_numbers(const td_ref *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->untyped && td_dtype_is_float(values[i]->dtype))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->untyped &&
            first_violation(values[i], &(td_rule){0, INFINITY}) >= 0)
            return false;
    }
    return true;
}

td_dtype td_promote(const td_ref *values, size_t count)
{
    enum { DIMENSIONED, RANK_0, UNTYPED, UNTYPED_EMPTY };
    td_dtype of[] = {NO_DTYPE, NO_DTYPE, NO_DTYPE, NO_DTYPE};
    for (size_t i = 0; i < count; i++) {
        if (!values[i])
            continue;
        int strength = values[i]->shape.rank > 0 ? DIMENSIONED : RANK_0;
        if (values[i]->untyped)
            strength = td_count(values[i]) > 0 ? UNTYPED : UNTYPED_EMPTY;
        td_dtype dtype = values[i]->rounded ? TD_INT64 : values[i]->dtype;
        of[strength] = of[strength] == NO_DTYPE ? dtype : td_dtype_promote(of[strength], dtype);
    }
    if (of[UNTYPED] == TD_FLOAT64 && are_natural_numbers(values, count))
        of[UNTYPED] = TD_UINT64;

    /* `[]` says nothing of its kind. */
    td_dtype promoted = overrule(of[DIMENSIONED], overrule(of[RANK_0], of[UNTYPED]));
    return promoted == NO_DTYPE ? of[UNTYPED_EMPTY] : promoted;
}

td_dtype td_float_dtype(td_dtype dtype)
{
    return td_dtype_is_float(dtype) ? dtype : TD_FLOAT64;
}

/* Conversions. */

static td_rule range_of(td_dtype dtype)
{
    td_number highest = td_element_highest(dtype);
    if (!td_dtype_is_float(dtype))
        return (td_rule){.lowest = td_dtype_lowest(dtype), .highest = highest, .whole = true};

    /* A value less than half an ulp above the highest float still rounds to it. */
    td_number half_step = ldexpl(1, ilogbl(highest) - td_element_digits(dtype));
    highest = nextafterl(highest + half_step, 0);
    return (td_rule){.lowest = -highest, .highest = highest, .spares_non_finite = true};
}

td_ref td_convert(td_ref value, td_dtype dtype, const char *param)
{
    if (value->rounded && !td_dtype_is_float(dtype))
        td_refuse(value->graph, TD_INVALID_VALUE, param,
                  "%s has an integer that %s cannot hold; write it with a '.' to make it a float",
                  param, td_dtype_name(dtype));
    bool always_fits =
        value->dtype == dtype ||
        (td_dtype_is_float(dtype) && td_element_highest(value->dtype) <= td_element_highest(dtype));
    if (!always_fits)
        td_require(value, range_of(dtype), TD_INVALID_VALUE, param, "which %s cannot hold",
                   td_dtype_name(dtype));
    return td_cast(value, dtype);
}

td_ref td_widen(td_ref value)
{
    return td_cast(value, td_dtype_compute(value->dtype));
}

td_ref td_operand(td_ref value, td_dtype dtype, const char *param)
{
    if (value->untyped && !td_dtype_is_float(dtype))
        return td_convert(value, dtype, param);
    bool is_scalar = value->untyped || value->shape.rank == 0;
    return td_cast(is_scalar ? value : td_cast(value, dtype), td_dtype_compute(dtype));
}

td_ref td_source_for(td_ref value, td_dtype dtype, const char *param)
{
    if (!value->untyped && td_dtype_kind(value->dtype) > td_dtype_kind(dtype))
        td_refuse(value->graph, TD_INVALID_DTYPE, param,
                  "%s is %s, which cannot be written into a tensor of %s; cast it first", param,
                  td_dtype_name(value->dtype), td_dtype_name(dtype));
    return td_convert(value, dtype, param);
}

td_ref td_filler_for(td_ref value, td_dtype dtype, const char *param)
{
    if (value->shape.rank > 0)
        td_refuse(value->graph, TD_INVALID_SHAPE, param, "%s must be one number, but has shape %s",
                  param, td_shape_text(&value->shape).text);
    return dtype == TD_BOOL ? td_truth(value) : td_convert(value, dtype, param);
}

td_ref td_mask(td_ref value, const char *param)
{
    if (value->dtype != TD_BOOL && !(value->untyped && td_count(value) == 0))
        td_refuse(value->graph, TD_INVALID_DTYPE, param, "%s must be bool, but is %s", param,
                  td_dtype_name(value->dtype));
    return td_truth(value);
}

td_ref td_integers(td_ref value, const char *param)
{
    if (td_dtype_is_float(value->dtype))
        return td_convert(value, TD_INT64, param);
    if (td_dtype_kind(value->dtype) != TD_KIND_INTEGER)
        td_refuse(value->graph, TD_INVALID_DTYPE, param, "%s must hold integers, but is %s", param,
                  td_dtype_name(value->dtype));
    return value;
}

td_ref td_truth(td_ref value)
{
    return td_cast(value, TD_BOOL);
}

td_ref td_is_finite(td_ref value)
{
    return td_with(TD_FN_LT, td_unary(TD_FN_ABS, value), INFINITY);
}

/* Comparisons. */

static bool surely_fits(td_ref value, td_dtype dtype)
{
    return !value->rounded && td_is_within(value, range_of(dtype));
}

/* An integer scalar beyond a tensor's range still compares as the number it is. */
td_dtype td_comparison_dtype(td_ref a, td_ref b)
{
    td_dtype dtype = td_promote((td_ref[]){a, b}, 2);
    if (td_dtype_is_float(dtype) || (surely_fits(a, dtype) && surely_fits(b, dtype)))
        return dtype;
    return td_dtype_promote(a->dtype, b->dtype);
}

td_ref td_comparand(td_ref value, td_dtype dtype)
{
    return td_widen(td_cast(value, dtype));
}

td_ref td_compare(td_fn fn, td_ref a, td_ref b)
{
    bool floats = td_dtype_is_float(a->dtype) || td_dtype_is_float(b->dtype);
    td_dtype dtype = td_comparison_dtype(a, b);
    td_ref exact = a->rounded ? b : a;
    if ((a->rounded || b->rounded) && (exact->dtype == TD_INT64 || exact->dtype == TD_UINT64))
        (void)td_convert(a->rounded ? a : b, exact->dtype, a->rounded ? "input" : "other");
    if (floats || dtype != TD_FLOAT64)
        return td_binary(fn, td_comparand(a, dtype), td_comparand(b, dtype));

    /* No dtype holds both uint64 and a signed integer, but a negative one is simply the lesser. */
    bool signed_first = td_dtype_is_signed_integer(a->dtype);
    bool if_negative = fn == TD_FN_NE || (fn != TD_FN_EQ && signed_first);
    return td_where(td_with(TD_FN_LT, signed_first ? a : b, 0),
                    td_constant(a->graph, TD_BOOL, if_negative),
                    td_binary(fn, td_cast(a, TD_UINT64), td_cast(b, TD_UINT64)));
}
