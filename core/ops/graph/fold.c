#include "core/ops/graph/fold.h"

#include "core/ops/graph/convert.h"
#include "core/ops/graph/select.h"
#include "core/ops/graph/views.h"

static bool has(td_dims dims, int dim)
{
    return (dims & td_only(dim)) != 0;
}

int64_t td_fold_length(td_ref value, td_dims dims)
{
    int64_t length = 1;
    for (int d = 0; d < value->shape.rank; d++)
        length *= has(dims, d) ? value->shape.dims[d] : 1;
    return length;
}

td_ref td_drop_dims(td_ref folded, td_dims dims)
{
    td_shape shape = {0};
    for (int d = 0; d < folded->shape.rank; d++) {
        if (!has(dims, d))
            shape.dims[shape.rank++] = folded->shape.dims[d];
    }
    return td_reshape(folded, &shape);
}

/* Moves the folded dims up to the last of them, so that they form one axis. */
static td_ref fold(td_ref value, td_dims dims, td_reducer reducer, td_dtype dtype)
{
    const td_shape *shape = &value->shape;
    int end = shape->rank;
    while (end > 0 && (!has(dims, end - 1) || shape->dims[end - 1] == 1))
        end--;

    td_shape result = *shape;
    td_axis axis = {1, td_fold_length(value, dims), td_shape_span(shape, end, shape->rank)};
    int order[TD_MAX_RANK] = {0};
    int placed = 0;
    for (int d = 0; d < end; d++) {
        if (!has(dims, d)) {
            order[placed++] = d;
            axis.outer *= shape->dims[d];
        }
    }
    for (int d = 0; d < shape->rank; d++) {
        if (has(dims, d) || d >= end)
            order[placed++] = d;
        if (has(dims, d))
            result.dims[d] = 1;
    }
    return td_reduce(td_permute(value, order), reducer, axis, dtype, &result);
}

td_dtype td_sum_dtype(td_dtype dtype)
{
    return td_dtype_is_float(dtype) || dtype == TD_UINT64 ? dtype : TD_INT64;
}

static td_ref as_accumulator(td_ref value)
{
    return td_cast(value, td_dtype_is_float(value->dtype) ? TD_FLOAT64 : TD_INT64);
}

td_ref td_sum(td_ref value, td_dims dims, td_dtype dtype)
{
    if (td_dtype_kind(value->dtype) == TD_KIND_INTEGER)
        value = td_cast(value, td_dtype_highest(value->dtype) <= INT32_MAX ? TD_INT32 : TD_INT64);
    return fold(td_widen(value), dims, TD_REDUCE_SUM, dtype);
}

td_ref td_mean(td_ref value, td_dims dims, td_dtype dtype)
{
    value = td_cast(value, td_dtype_compute(td_float_dtype(value->dtype)));
    return fold(value, dims, TD_REDUCE_MEAN, dtype);
}

td_ref td_prod(td_ref value, td_dims dims, td_dtype dtype)
{
    return fold(as_accumulator(value), dims, TD_REDUCE_PROD, dtype);
}

td_ref td_cumsum(td_ref value, int dim, td_dtype dtype)
{
    const td_shape *shape = &value->shape;
    td_axis axis = {td_shape_span(shape, 0, dim), td_fold_length(value, td_only(dim)),
                    td_shape_span(shape, dim + 1, shape->rank)};
    return td_scan(as_accumulator(value), axis, dtype);
}

td_ref td_first_true(td_ref mask, td_dims dims)
{
    return fold(mask, dims, TD_REDUCE_FIRST, TD_INT64);
}

td_ref td_any(td_ref mask, td_dims dims)
{
    return td_with(TD_FN_NE, td_first_true(mask, dims), INT64_MAX);
}

td_ref td_not(td_ref mask)
{
    return td_with(TD_FN_XOR, mask, 1);
}

/* Keys. */

/* What to xor an integer's key with: unsigned ones move down by half their range. */
static td_number integer_key_mask(td_dtype dtype, bool reversed)
{
    int64_t mask = dtype == TD_UINT32 ? INT32_MIN : dtype == TD_UINT64 ? INT64_MIN : 0;
    return reversed ? ~mask : mask;
}

static td_ref flip(td_ref key, td_number mask)
{
    return mask == 0 ? key : td_with(TD_FN_XOR, key, mask);
}

static td_ref integer_key(td_ref value, bool reversed)
{
    td_ref key = td_cast(value, td_dtype_size(value->dtype) == 8 ? TD_INT64 : TD_INT32);
    return flip(key, integer_key_mask(value->dtype, reversed));
}

static td_ref toward(td_ref floats, td_end end)
{
    return end == TD_HIGHEST ? floats : td_unary(TD_FN_NEG, floats);
}

static td_ref key_toward(td_ref value, td_end end, td_fn float_key)
{
    if (td_dtype_is_float(value->dtype))
        return td_unary(float_key, toward(td_widen(value), end));
    return integer_key(value, end == TD_LOWEST);
}

td_ref td_extreme_key(td_ref value, td_end end)
{
    return key_toward(value, end, TD_FN_KEY);
}

td_ref td_from_extreme_key(td_ref key, td_end end, td_dtype dtype)
{
    if (td_dtype_is_float(dtype))
        return td_cast(toward(td_unary(TD_FN_UNKEY, key), end), dtype);
    return td_cast(flip(key, integer_key_mask(dtype, end == TD_LOWEST)), dtype);
}

td_ref td_sort_key(td_ref value, td_end from)
{
    return flip(key_toward(value, TD_HIGHEST, TD_FN_TIE_KEY), from == TD_HIGHEST ? -1 : 0);
}

/* Orderings. */

td_ref td_extreme(td_ref value, td_dims dims, td_end end)
{
    td_ref key = td_extreme_key(value, end);
    return td_from_extreme_key(fold(key, dims, TD_REDUCE_MAX, key->dtype), end, value->dtype);
}

td_ref td_arg_extreme(td_ref value, td_dims dims, td_end end)
{
    return fold(key_toward(value, end, TD_FN_TIE_KEY), dims, TD_REDUCE_ARGMAX, TD_INT64);
}

td_ref td_order(td_ref value, int dim, td_end from, int64_t first, int64_t count)
{
    int last = value->shape.rank - 1;
    td_ref ranked = td_rank(td_sort_key(td_move_dim(value, dim, last), from), first, count);
    return td_move_dim(ranked, last, dim);
}

/* In a sort's order, where NaN is the largest. `probe` is from `sorted`, and promotes as that does.
 */
static td_ref precedes(td_fn fn, td_ref probe, td_ref sorted, td_ref values)
{
    if (!td_dtype_is_float(sorted->dtype) && !td_dtype_is_float(values->dtype))
        return td_compare(fn, probe, values);
    td_dtype dtype = td_comparison_dtype(sorted, values);
    probe = sorted->untyped ? td_cast(probe, td_dtype_compute(dtype)) : td_comparand(probe, dtype);
    return td_binary(fn, td_sort_key(probe, TD_LOWEST),
                     td_sort_key(td_comparand(values, dtype), TD_LOWEST));
}

/*
 * Every search halves its range in step, so each round is one gather, whatever the device. The
 * answer always lies in [passed, passed + left].
 */
td_ref td_search(td_ref sorted, td_ref values, bool right)
{
    int last = sorted->shape.rank - 1;
    td_ref passed = td_full(values->graph, TD_INT64, &values->shape, 0);
    for (int64_t left = sorted->shape.dims[last], jump = 0; left > 0; left -= jump) {
        jump = left == 1 ? 1 : left / 2;
        td_ref probe = td_take_along(td_narrow(sorted, last, jump - 1, 1), last, passed);
        td_ref before = precedes(right ? TD_FN_LE : TD_FN_LT, probe, sorted, values);
        passed = td_where(before, td_with(TD_FN_ADD, passed, jump), passed);
    }
    return passed;
}

td_ref td_interpolate(td_ref below, td_ref above, td_ref weight)
{
    td_ref gap = td_binary(TD_FN_SUB, above, below);
    td_ref stepped = td_binary(TD_FN_ADD, below, td_binary(TD_FN_MUL, gap, weight));

    /* The second form is less exact, but has no gap to overflow. */
    td_ref rest = td_binary(TD_FN_SUB, td_like(weight, 1), weight);
    td_ref mixed = td_binary(TD_FN_ADD, td_binary(TD_FN_MUL, below, rest),
                             td_binary(TD_FN_MUL, above, weight));
    td_ref between = td_where(td_is_finite(gap), stepped, mixed);
    return td_where(td_binary(TD_FN_EQ, below, above), below, between);
}
