#include "core/graph/reductions.h"

#include "core/graph/convert.h"
#include "core/graph/indexing.h"
#include "core/graph/views.h"

static bool has(td_dims dims, int dim)
{
    return (dims & td_only(dim)) != 0;
}

int64_t td_reduced_count(td_ref value, td_dims dims)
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

/* Moves the reduced dims next to the last of them, so that they form one axis. */
static td_ref reduce(td_ref value, td_dims dims, td_reducer reducer, td_dtype dtype)
{
    const td_shape *shape = &value->shape;
    int end = shape->rank;
    while (end > 0 && (!has(dims, end - 1) || shape->dims[end - 1] == 1))
        end--;

    td_shape result = *shape;
    td_axis axis = {1, td_reduced_count(value, dims), td_shape_span(shape, end, shape->rank)};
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

/* A reduction, with what must be done to the elements first. */
typedef struct fold_spec {
    td_reducer reducer;
    td_dtype dtype;
    td_ref (*prepare)(td_ref value, td_end end);
    td_end end;
} fold_spec;

static bool is_faster_transposed(td_ref value, td_dims dims, const fold_spec *how)
{
    int last = value->shape.rank - 1;
    const int64_t *strides = value->layout.strides;
    const int64_t *sizes = value->shape.dims;
    if (last < 1 || strides[last - 1] != 1 || strides[last] <= 1 || sizes[last] < 2 ||
        sizes[last - 1] < 2)
        return false;
    bool in_any_order = how->reducer == TD_REDUCE_MAX ||
                        (how->reducer == TD_REDUCE_SUM && !td_dtype_is_float(value->dtype));
    return in_any_order || !has(dims, last) || !has(dims, last - 1);
}

/* The one reduced dim, if it stacks a few long layers that are already in memory; or −1. */
static int short_stack(td_ref value, td_dims dims)
{
    enum { MOST_LAYERS = 6, SHORTEST_LAYER = 1024 };
    int64_t layers = td_reduced_count(value, dims);
    bool is_stack = layers > 1 && layers <= MOST_LAYERS && value->node->kind == TD_NODE_TENSOR;
    for (int d = 0; is_stack && d < value->shape.rank; d++) {
        if (has(dims, d) && value->shape.dims[d] == layers)
            return value->layout.strides[d] >= SHORTEST_LAYER ? d : -1;
    }
    return -1;
}

static td_ref as_accumulator(td_ref value)
{
    return td_cast(value, td_dtype_is_float(value->dtype) ? TD_FLOAT64 : TD_INT64);
}

/* Reduces as a chain of maps, which can fuse. The engines use the same order for so few terms. */
static td_ref fold_layers(td_ref value, int dim, const fold_spec *how)
{
    td_ref so_far = NULL;
    for (int64_t i = 0; i < value->shape.dims[dim]; i++) {
        td_ref layer = how->prepare(td_narrow(value, dim, i, 1), how->end);
        if (how->reducer == TD_REDUCE_MAX) {
            so_far = so_far ? td_binary(TD_FN_MAXIMUM, so_far, layer) : layer;
        } else {
            layer = as_accumulator(layer);
            so_far = td_binary(TD_FN_ADD, so_far ? so_far : td_like(layer, 0), layer);
        }
    }
    return td_cast(so_far, how->dtype);
}

static td_ref fold(td_ref value, td_dims dims, fold_spec how)
{
    if (is_faster_transposed(value, dims, &how)) {
        int last = value->shape.rank - 1;
        bool differ = has(dims, last) != has(dims, last - 1);
        td_dims swapped = differ ? dims ^ td_only(last) ^ td_only(last - 1) : dims;
        return td_swap_last_dims(fold(td_swap_last_dims(value), swapped, how));
    }
    int stack = short_stack(value, dims);
    bool cannot_overflow = how.reducer == TD_REDUCE_SUM && value->dtype != TD_FLOAT64;
    if (stack >= 0 && (cannot_overflow || how.reducer == TD_REDUCE_MAX))
        return fold_layers(value, stack, &how);
    return reduce(how.prepare(value, how.end), dims, how.reducer, how.dtype);
}

td_dtype td_sum_dtype(td_dtype dtype)
{
    return td_dtype_is_float(dtype) || dtype == TD_UINT64 ? dtype : TD_INT64;
}

static td_ref as_summand(td_ref value, td_end end)
{
    (void)end;
    if (td_dtype_kind(value->dtype) != TD_KIND_INTEGER)
        return td_widen(value);
    return td_cast(value, td_dtype_highest(value->dtype) <= INT32_MAX ? TD_INT32 : TD_INT64);
}

static td_ref as_real(td_ref value, td_end end)
{
    (void)end;
    return td_cast(value, td_dtype_compute(td_float_dtype(value->dtype)));
}

td_ref td_sum(td_ref value, td_dims dims, td_dtype dtype)
{
    return fold(value, dims, (fold_spec){TD_REDUCE_SUM, dtype, as_summand});
}

td_ref td_mean(td_ref value, td_dims dims, td_dtype dtype)
{
    return fold(value, dims, (fold_spec){TD_REDUCE_MEAN, dtype, as_real});
}

td_ref td_excess(td_ref value, td_dims dims)
{
    return fold(value, dims, (fold_spec){TD_REDUCE_EXCESS, TD_FLOAT64, as_real});
}

td_ref td_spread_about(td_ref value, td_ref origin, td_dims dims)
{
    td_ref centred = td_binary(TD_FN_SUB, td_cast(value, TD_FLOAT64), td_cast(origin, TD_FLOAT64));
    return reduce(centred, dims, TD_REDUCE_SPREAD, TD_FLOAT64);
}

td_ref td_prod(td_ref value, td_dims dims, td_dtype dtype)
{
    return reduce(as_accumulator(value), dims, TD_REDUCE_PROD, dtype);
}

td_ref td_cumsum(td_ref value, int dim, td_dtype dtype)
{
    const td_shape *shape = &value->shape;
    td_axis axis = {td_shape_span(shape, 0, dim), td_reduced_count(value, td_only(dim)),
                    td_shape_span(shape, dim + 1, shape->rank)};
    return td_scan(as_accumulator(value), axis, dtype);
}

td_ref td_first_true(td_ref mask, td_dims dims)
{
    return reduce(mask, dims, TD_REDUCE_FIRST, TD_INT64);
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

static td_dtype key_dtype(td_dtype dtype)
{
    return td_dtype_size(dtype) == 8 ? TD_INT64 : TD_INT32;
}

/* The XOR mask of an integer's key, which moves unsigned values into the signed range. */
static td_number integer_key_mask(td_dtype dtype)
{
    return dtype == TD_UINT32 ? INT32_MIN : dtype == TD_UINT64 ? INT64_MIN : 0;
}

static td_ref flip(td_ref key, td_number mask)
{
    return mask == 0 ? key : td_with(TD_FN_XOR, key, mask);
}

/* Reverses the order of the elements for TD_LOWEST. Its own inverse. */
static td_ref toward(td_ref value, td_end end)
{
    if (end == TD_HIGHEST)
        return value;
    return td_dtype_is_float(value->dtype) ? td_unary(TD_FN_NEG, value) : flip(value, -1);
}

static td_ref key_toward(td_ref value, td_end end, td_fn float_key)
{
    if (td_dtype_is_float(value->dtype))
        return td_unary(float_key, toward(td_widen(value), end));
    return flip(td_cast(toward(value, end), key_dtype(value->dtype)),
                integer_key_mask(value->dtype));
}

static td_ref tie_key(td_ref value, td_end end)
{
    return key_toward(value, end, TD_FN_TIE_KEY);
}

td_ref td_extreme_key(td_ref value, td_end end)
{
    return key_toward(value, end, TD_FN_KEY);
}

td_ref td_from_extreme_key(td_ref key, td_end end, td_dtype dtype)
{
    if (td_dtype_is_float(dtype))
        return td_cast(toward(td_unary(TD_FN_UNKEY, key), end), dtype);
    return toward(td_cast(flip(key, integer_key_mask(dtype)), dtype), end);
}

td_ref td_sort_key(td_ref value, td_end from)
{
    return flip(tie_key(value, TD_HIGHEST), from == TD_HIGHEST ? -1 : 0);
}

/* Orderings. */

td_ref td_extreme(td_ref value, td_dims dims, td_end end)
{
    fold_spec how = {TD_REDUCE_MAX, key_dtype(value->dtype), td_extreme_key, end};
    return td_from_extreme_key(fold(value, dims, how), end, value->dtype);
}

td_ref td_arg_extreme(td_ref value, td_dims dims, td_end end)
{
    return fold(value, dims, (fold_spec){TD_REDUCE_ARGMAX, TD_INT64, tie_key, end});
}

td_ref td_order(td_ref value, int dim, td_end from, int64_t first, int64_t count)
{
    int last = value->shape.rank - 1;
    td_ref ranked = td_argsort(td_sort_key(td_move_dim(value, dim, last), from), first, count);
    return td_move_dim(ranked, last, dim);
}

/* Compares in sort order, with NaN largest. `probe` comes from `sorted`, and promotes like it. */
static td_ref precedes(td_fn fn, td_ref probe, td_ref sorted, td_ref values)
{
    if (!td_dtype_is_float(sorted->dtype) && !td_dtype_is_float(values->dtype))
        return td_compare(fn, probe, values);
    td_dtype dtype = td_comparison_dtype(sorted, values);
    return td_binary(fn, td_sort_key(td_comparand(probe, dtype), TD_LOWEST),
                     td_sort_key(td_comparand(values, dtype), TD_LOWEST));
}

/*
 * All the binary searches advance in lockstep, so each round is one gather, on any device. The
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
