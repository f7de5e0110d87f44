/* Reductions over groups of rows. */
#include "core/backend/scalar/scalar.h"
#include "core/ops/families/family.h"

#include <string.h>

/*
 * A scatter's values must be in memory, in the accumulator's dtype. So rows go in slices, and each
 * slice is gathered, converted and added before the next.
 */
enum { MOST_SLICES = 512 };

typedef struct groups {
    const td_slicing *slicing;
    td_ref of_row; /* each row's group, below `count` */
    int64_t count;
    td_ref table;
    td_ref picks; /* row i is table[picks[i]], or if this is NULL, table[i] */
    bool skips_nan;
    td_ref index; /* `of_row` as it was given, where negatives count from the end; or NULL */
} groups;

/* What each row contributes to its group. */
typedef enum group_term { TERM_ONE, TERM_VALUE, TERM_SCALED, TERM_LOWEST, TERM_HIGHEST } group_term;

static td_ref terms_of(const groups *by, group_term kind, td_dtype dtype, int64_t first,
                       int64_t count)
{
    td_ref rows = NULL;
    if (by->picks) {
        td_selection picked = td_select_along(by->table, 0, td_narrow(by->picks, 0, first, count));
        rows = td_read(&picked);
    } else {
        rows = td_narrow(by->table, 0, first, count);
    }

    bool is_key = kind == TERM_LOWEST || kind == TERM_HIGHEST;
    td_ref added =
        kind == TERM_ONE ? td_full(rows->graph, dtype, &rows->shape, 1)
        : is_key         ? td_extreme_key(rows, kind == TERM_LOWEST ? TD_LOWEST : TD_HIGHEST)
                 : td_with(TD_FN_MUL, td_cast(rows, dtype), kind == TERM_VALUE ? 1 : TD_SUM_SCALE);
    if (!by->skips_nan || !td_dtype_is_float(rows->dtype))
        return added;
    td_ref nothing = td_like(added, is_key ? td_dtype_lowest(added->dtype) : 0);
    return td_where(td_unary(TD_FN_IS_NAN, td_widen(rows)), nothing, added);
}

/* Sums each group's terms in `dtype`. Keys have their own dtype, and take the maximum instead. */
static td_ref combine(const groups *by, group_term kind, td_dtype dtype)
{
    bool is_key = kind == TERM_LOWEST || kind == TERM_HIGHEST;
    td_shape shape = by->table->shape;
    shape.dims[0] = by->count;
    dtype = terms_of(by, kind, dtype, 0, 0)->dtype;
    td_ref totals =
        td_dense(td_full(by->table->graph, dtype, &shape, is_key ? td_dtype_lowest(dtype) : 0));

    int64_t row_count = td_count(by->of_row);
    int64_t slice =
        td_max(td_ceil_div(by->slicing->elements, td_max(td_shape_span(&shape, 1, shape.rank), 1)),
               td_ceil_div(row_count, MOST_SLICES));
    if (td_node_bytes(totals->node) <= by->slicing->largest_unsliced)
        slice = td_max(slice, row_count);
    for (int64_t first = 0; first < row_count; first += slice) {
        int64_t count = td_min(slice, row_count - first);
        td_selection slots =
            td_select_along(totals, 0, td_cast(td_narrow(by->of_row, 0, first, count), TD_INT64));
        totals = td_write(&slots, terms_of(by, kind, dtype, first, count),
                          is_key ? TD_SCATTER_MAX : TD_SCATTER_ADD);
    }
    return totals;
}

/* Whether a cache holds the totals of every group, for enough columns to read them quickly. */
static bool has_few_groups(const groups *by)
{
    enum { ENOUGH_COLUMNS = 8 };
    const td_shape *shape = &by->table->shape;
    bool is_readable = by->index && (by->index->dtype == TD_INT32 || by->index->dtype == TD_INT64);
    return is_readable && td_count(by->table) > 0 && by->count > 0 &&
           by->count <=
               TD_MOST_GROUP_TOTALS / td_min(td_shape_span(shape, 1, shape->rank), ENOUGH_COLUMNS);
}

/* For few groups, with no terms in memory. Either result may be NULL, if it is not wanted. */
static void total_few_groups(const groups *by, td_ref *sizes, td_ref *sums)
{
    td_ref index = td_dense(by->index), rows = by->table;
    td_ref inputs[] = {index, rows->shape.rank == 1 ? td_unsqueeze(rows, 1) : rows}, totals[2];
    td_output_spec outputs[] = {{TD_INT64, {1, {sizes ? by->count : 0}}},
                                {TD_FLOAT64, rows->shape}};
    outputs[1].shape.dims[0] = sums ? by->count : 0;
    td_call_routine(
        &(td_call_spec){
            TD_ROUTINE_GROUP_TOTALS, {.group_count = by->count}, inputs, sums ? 2 : 1, outputs, 2},
        totals);
    if (sizes)
        *sizes = totals[0];
    if (sums)
        *sums = totals[1];
}

static td_ref group_sizes(const groups *by)
{
    groups rows = {by->slicing, by->of_row, by->count, by->of_row, .index = by->index};
    if (!has_few_groups(&rows))
        return combine(&rows, TERM_ONE, TD_INT64);
    td_ref sizes = NULL;
    total_few_groups(&rows, &sizes, NULL);
    return sizes;
}

/* In float64. It also sets `sizes`, unless that is NULL. */
static td_ref real_sums(const groups *by, td_ref *sizes)
{
    td_ref sums = NULL;
    bool is_wide = by->table->dtype == TD_FLOAT32 || by->table->dtype == TD_FLOAT64;
    if (is_wide && !by->skips_nan && has_few_groups(by)) {
        total_few_groups(by, sizes, &sums);
        return sums;
    }
    sums = combine(by, TERM_VALUE, TD_FLOAT64);
    if (sizes)
        *sizes = group_sizes(by);
    return sums;
}

/* Float64 sums, divided by any `counts`. Those that overflow are recomputed at a smaller scale. */
static td_ref real_sums_over(const groups *by, td_ref counts)
{
    td_ref sums = real_sums(by, NULL);
    td_ref usual = counts ? td_binary(TD_FN_DIV, sums, counts) : sums;
    if (by->table->dtype != TD_FLOAT64)
        return usual;

    td_ref branch = td_begin_branch(td_not(td_is_finite(sums)));
    td_ref shrunk = combine(by, TERM_SCALED, TD_FLOAT64);
    shrunk =
        td_with(TD_FN_DIV, counts ? td_binary(TD_FN_DIV, shrunk, counts) : shrunk, TD_SUM_SCALE);
    return td_choose(branch, td_end_branch(td_where(td_is_finite(sums), usual, shrunk)), usual);
}

static td_ref group_sums(const groups *by, td_dtype dtype)
{
    return td_cast(td_dtype_is_float(dtype) ? real_sums_over(by, NULL)
                                            : combine(by, TERM_VALUE, dtype),
                   dtype);
}

/* In float64. */
static td_ref group_means(const groups *by, td_ref counts)
{
    return real_sums_over(by, td_cast(counts, TD_FLOAT64));
}

/* The result for an empty group is meaningless. */
static td_ref group_extremes(const groups *by, td_end end)
{
    td_ref keys = combine(by, end == TD_LOWEST ? TERM_LOWEST : TERM_HIGHEST, TD_INT64);
    return td_from_extreme_key(keys, end, by->table->dtype);
}

td_ref td_bincount(const td_call *call, td_ref bins, td_ref weights, int64_t size)
{
    groups by = {call->slicing, bins, size, weights, .index = bins};
    return weights ? group_sums(&by, TD_FLOAT64) : group_sizes(&by);
}

static td_ref lower_bincount(td_call *call)
{
    td_ref input = td_integers(td_ranked_arg(call, "input", 1, 1), "input");
    td_ref weights = td_tensor_arg(call, "weights");
    if (weights && !td_shape_equal(&weights->shape, &input->shape))
        td_refuse(call->graph, TD_INVALID_SHAPE, "weights",
                  "weights has shape %s, but input has shape %s",
                  td_shape_text(&weights->shape).text, td_shape_text(&input->shape).text);
    td_require(input, (td_rule){.lowest = 0, .highest = TD_MAX_ELEMENTS - 1}, TD_INVALID_VALUE,
               "input", "but a bin must be from 0 to 2^59 − 1");

    int64_t bins = td_size_arg(call, "minlength");
    if (td_count(input) > 0) {
        td_kept_nodes kept = {0, call->graph->node_count};
        td_ref top = td_drop_dims(td_extreme(input, TD_ALL_DIMS, TD_HIGHEST), TD_ALL_DIMS);
        bins = td_max(bins, (int64_t)td_peek(top, kept) + 1);
    }
    td_ref totals = td_bincount(call, input, weights, bins);
    return weights && weights->dtype == TD_FLOAT32 ? td_cast(totals, TD_FLOAT32) : totals;
}

/* Bags of embeddings. */

enum { BAG_SUM, BAG_MEAN, BAG_MAX };

static td_ref checked_offsets(const td_call *call, int64_t row_count)
{
    td_ref given = td_integers(td_ranked_arg(call, "offsets", 1, 1), "offsets");
    td_require(given, (td_rule){.lowest = 0, .highest = row_count}, TD_INDEX_OUT_OF_RANGE,
               "offsets", "but index has %" PRId64 " elements", row_count);
    td_ref offsets = td_cast(given, TD_INT64);
    int64_t count = td_count(offsets);
    if (count == 0)
        return offsets;

    td_ref first = td_narrow(offsets, 0, 0, 1);
    td_ref falls = td_binary(TD_FN_LT, td_narrow(offsets, 0, 1, count - 1),
                             td_narrow(offsets, 0, 0, count - 1));
    td_check(
        td_join((td_ref[]){td_truth(first), falls}, 2, 0), offsets,
        (td_check_failure){TD_INVALID_VALUE, "offsets", "but offsets start at 0 and never fall"});
    return offsets;
}

/* That is the number of later bags that start at or before the row. With no bags, no row counts. */
static td_ref bag_of_each_row(td_ref offsets, int64_t row_count)
{
    if (td_count(offsets) == 0)
        return offsets;
    return td_count_up_to(td_narrow(offsets, 0, 1, td_count(offsets) - 1), row_count);
}

static td_ref reduce_equal_bags(td_ref rows, int mode, td_dtype dtype)
{
    td_dims bag = td_only(1);
    if (mode == BAG_SUM || rows->shape.dims[1] == 0)
        return td_drop_dims(td_sum(rows, bag, dtype), bag);
    td_ref reduced =
        mode == BAG_MEAN ? td_mean(rows, bag, dtype) : td_extreme(rows, bag, TD_HIGHEST);
    return td_drop_dims(td_cast(reduced, dtype), bag);
}

static td_ref reduce_ragged_bags(const groups *bags, int mode, td_dtype dtype)
{
    if (mode == BAG_SUM)
        return group_sums(bags, dtype);
    td_ref sizes = td_unsqueeze(group_sizes(bags), 1);
    td_ref found = td_cast(
        mode == BAG_MAX ? group_extremes(bags, TD_HIGHEST) : group_means(bags, sizes), dtype);
    return td_where(td_truth(sizes), found, td_like(found, 0));
}

/* `totals` is the same from the engines, for a device that has no such routine. */
static td_ref total_in_one_pass(td_ref table, td_ref positions, td_ref starts, int mode,
                                td_ref totals)
{
    td_ref inputs[] = {table, td_dense(positions), td_dense(starts)}, result = NULL;
    td_output_spec output = {totals->dtype, totals->shape, totals};
    td_call_routine(
        &(td_call_spec){TD_ROUTINE_BAGS, {.averages = mode == BAG_MEAN}, inputs, 3, &output, 1},
        &result);
    return result;
}

static td_ref lower_embedding_bag(td_call *call)
{
    td_ref table = td_ranked_arg(call, "input", 2, 2);
    td_dtype dtype = td_float_dtype(table->dtype);
    int mode = (int)td_int_arg(call, "mode");
    int index_rank = td_given(call, "offsets") ? 1 : 2;
    td_ref index = td_ranked_arg(call, "index", index_rank, index_rank);
    td_ref positions = td_positions_along(index, table, 0, "index");
    td_ref starts = NULL, result = NULL;
    if (index_rank == 2) {
        td_selection chosen = td_select_along(table, 0, positions);
        result = reduce_equal_bags(td_cast(td_read(&chosen), dtype), mode, dtype);
        starts =
            td_with(TD_FN_MUL, td_iota(call->graph, index->shape.dims[0]), index->shape.dims[1]);
    } else {
        starts = checked_offsets(call, td_count(index));
        groups bags = {call->slicing, bag_of_each_row(starts, td_count(index)), td_count(starts),
                       table, positions};
        result = reduce_ragged_bags(&bags, mode, dtype);
    }
    bool suits_routine = mode != BAG_MAX && dtype != TD_FLOAT64 && table->layout.strides[1] == 1 &&
                         td_count(index) > 0;
    return suits_routine ? total_in_one_pass(table, positions, starts, mode, result) : result;
}

/* Statistics of groups, which skip NaN. */

enum { COUNT, SUM, MEAN, MIN, MAX, QUANTILE, VAR, STD };

/* The table is [n, columns], and `counts` [groups, columns]. The result has q's dims before those.
 */
static td_ref group_quantiles(const groups *by, td_ref counts, td_ref q)
{
    td_ref rows = by->table;
    int64_t row_count = rows->shape.dims[0];
    q = td_along(q, 0, q->shape.rank + 2);
    td_shape shape = td_joint_shape((td_ref[]){q, counts}, 2);
    if (row_count == 0)
        return td_full(rows->graph, TD_FLOAT64, &shape, NAN);

    /* Sort by value, then stably by group: each group is then in order, with its NaNs last. */
    td_ref by_value = td_order(rows, 0, TD_LOWEST, 0, row_count);
    td_ref by_group = td_order(td_take_along(by->of_row, 0, by_value), 0, TD_LOWEST, 0, row_count);
    td_ref sorted = td_take_along(rows, 0, td_take_along(by_value, 0, by_group));
    td_shape for_each_q = shape;
    for_each_q.dims[shape.rank - 2] = row_count;
    td_ref spread = td_expand(sorted, &for_each_q);

    td_ref sizes = group_sizes(by);
    td_ref starts = td_unsqueeze(td_binary(TD_FN_SUB, td_cumsum(sizes, 0, TD_INT64), sizes), 1);
    td_ref highest = td_with(TD_FN_MAXIMUM, td_with(TD_FN_ADD, counts, -1), 0);
    td_ref rank = td_binary(TD_FN_MUL, td_cast(highest, TD_FLOAT64), q);
    td_ref whole_ranks[] = {td_unary(TD_FN_FLOOR, rank), td_unary(TD_FN_CEIL, rank)};
    td_ref neighbours[2];
    for (int i = 0; i < 2; i++) {
        td_ref place = td_binary(TD_FN_ADD, starts, td_cast(whole_ranks[i], TD_INT64));
        place = td_with(TD_FN_MINIMUM, place, row_count - 1);
        neighbours[i] = td_cast(td_take_along(spread, shape.rank - 2, place), TD_FLOAT64);
    }
    return td_interpolate(neighbours[0], neighbours[1], td_binary(TD_FN_SUB, rank, whole_ranks[0]));
}

/* In float64, from each row's distance to its group's mean. */
static td_ref group_variances(const groups *by, td_ref counts, td_number correction)
{
    td_ref means = group_means(by, counts);
    td_selection own_means = td_select_along(means, 0, by->of_row);
    td_ref gaps = td_binary(TD_FN_SUB, td_cast(by->table, TD_FLOAT64), td_read(&own_means));
    groups squares = *by;
    squares.table = td_binary(TD_FN_MUL, gaps, gaps);
    td_ref freedom =
        td_with(TD_FN_MAXIMUM, td_with(TD_FN_SUB, td_cast(counts, TD_FLOAT64), correction), 0);
    td_ref variances = real_sums_over(&squares, freedom);
    return td_where(td_is_finite(means), variances, td_like(variances, NAN));
}

static td_ref group_statistic(const td_call *call, const groups *by)
{
    int statistic = (int)td_int_arg(call, "reduce");
    if (statistic == SUM)
        return group_sums(by, td_sum_dtype(by->table->dtype));
    td_ref counts = combine(by, TERM_ONE, TD_INT64);
    if (statistic == COUNT)
        return counts;

    td_ref found = NULL;
    if (statistic == MEAN)
        found = group_means(by, counts);
    else if (statistic == QUANTILE)
        found = group_quantiles(by, counts, td_quantiles_arg(call));
    else if (statistic == MIN || statistic == MAX)
        found = group_extremes(by, statistic == MIN ? TD_LOWEST : TD_HIGHEST);
    else
        found = group_variances(by, counts, td_number_arg(call, "correction"));
    found = statistic == STD ? td_unary(TD_FN_SQRT, found) : found;
    found = td_cast(found, td_float_dtype(by->table->dtype));
    return td_where(td_truth(counts), found, td_like(found, NAN));
}

/* A NaN shows in its group's sum, so the sums are first taken without looking for any. */
static td_ref sum_or_mean(const td_call *call, const groups *by)
{
    groups plain = *by;
    plain.skips_nan = false;
    td_dtype dtype = by->table->dtype;
    bool is_sum = td_int_arg(call, "reduce") == SUM;
    td_ref sizes = NULL;
    td_ref sums = is_sum && !td_dtype_is_float(dtype) ? group_sums(&plain, td_sum_dtype(dtype))
                                                      : real_sums(&plain, is_sum ? NULL : &sizes);
    td_ref usual = sums;
    if (!is_sum)
        usual = td_binary(TD_FN_DIV, sums, td_cast(td_unsqueeze(sizes, 1), TD_FLOAT64));
    if (!td_dtype_is_float(dtype))
        return usual;
    usual = td_cast(usual, dtype);
    td_ref branch = td_begin_branch(td_not(td_is_finite(sums)));
    return td_choose(branch, td_end_branch(group_statistic(call, by)), usual);
}

static td_ref lower_group_reduce(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    td_ref index = td_ranked_arg(call, "index", 1, 1);
    if (td_count(index) != input->shape.dims[0])
        td_refuse(call->graph, TD_INVALID_SHAPE, "index",
                  "index has %" PRId64 " elements, but input has %" PRId64 " rows", td_count(index),
                  input->shape.dims[0]);
    bool needs_q = td_int_arg(call, "reduce") == QUANTILE;
    if (needs_q != td_given(call, "q"))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "q",
                  "q is needed with \"reduce\": \"quantile\", and only then");

    groups by = {call->slicing, .count = td_size_arg(call, "size"), .skips_nan = true};
    by.index = td_integers(index, "index");
    by.of_row = td_positions(by.index, by.count, "index", "the set of groups");
    td_shape shape = input->shape;
    td_shape matrix = {2, {shape.dims[0], td_shape_span(&shape, 1, shape.rank)}};
    shape.dims[0] = by.count;
    by.table = td_reshape(input, &matrix);
    bool is_total = td_int_arg(call, "reduce") == SUM || td_int_arg(call, "reduce") == MEAN;
    td_ref found = is_total ? sum_or_mean(call, &by) : group_statistic(call, &by);
    if (found->shape.rank == 3) {
        td_require_room_for(call->graph, ++shape.rank);
        memmove(shape.dims + 1, shape.dims, (size_t)input->shape.rank * sizeof *shape.dims);
        shape.dims[0] = found->shape.dims[0];
    }
    return td_reshape(found, &shape);
}

/* clang-format off */
static const td_op ops[] = {
    {"bincount", .summary = "How often each integer from 0 up occurs, or the sum of its weights.",
     .params = TD_PARAMS(TD_INPUT, {"weights", TD_PARAM_TENSOR, "null"}, {"minlength", TD_PARAM_INT, "0"}),
     .traits = TD_SHAPED_BY_DATA,
     .example = TD_JSON({"input": [1, 3, 1]}), .lower = lower_bincount},
    {"embedding_bag", .summary = "Reduces bags of a table's rows, cut by offsets or by a 2-D index.",
     .params = TD_PARAMS(TD_INPUT, TD_INDEX, {"offsets", TD_PARAM_TENSOR, "null"},
                         {"mode", TD_PARAM_CHOICE, "\"mean\"", TD_NAMES("sum", "mean", "max")}),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "index": [0, 1, 1], "offsets": [0, 2]}),
     .lower = lower_embedding_bag},
    {"group_reduce", .summary = "A statistic of each of size groups of rows, skipping NaN.",
     .params = TD_PARAMS(TD_INPUT, TD_INDEX, {"size", TD_PARAM_INT},
                         {"reduce", TD_PARAM_CHOICE, NULL,
                 TD_NAMES("count", "sum", "mean", "min", "max", "quantile", "var", "std")},
                         {"q", TD_PARAM_TENSOR, "null", .is_index = true}, {"correction", TD_PARAM_NUMBER, "1"}),
     .traits = TD_WRAPS,
     .example = TD_JSON({"input": [1, 2, 6], "index": [0, 1, 1], "size": 2, "reduce": "mean"}),
     .lower = lower_group_reduce},
};
/* clang-format on */

const td_family td_groups_ops = {"reduction", ops, TD_COUNT_OF(ops)};
