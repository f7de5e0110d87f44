/* Ops that repeat or rotate elements. */
#include "core/ops/families/family.h"

td_ref td_repeat_along(td_ref value, int dim, int64_t times, bool is_interleaved)
{
    if (times == 1)
        return value;
    td_ref copies = td_unsqueeze(value, dim + is_interleaved);
    td_shape apart = copies->shape, merged = value->shape;
    apart.dims[dim + is_interleaved] = times;
    copies = td_expand(copies, &apart);
    merged.dims[dim] *= times;
    return td_reshape(copies, &merged);
}

/* `variant` is true for tile, which needs no count for the leading dims. */
static td_ref lower_repeat(td_call *call)
{
    const char *param = call->op->params[1].name;
    const td_shape *times = &td_argument_named(call, param)->ints;
    td_ref value = td_derive(td_input_arg(call));
    if (times->rank < value->shape.rank && !call->op->variant)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s is %s, but needs a count for each of the input's %d dims", param,
                  td_shape_text(times).text, value->shape.rank);
    while (value->shape.rank < times->rank)
        value = td_unsqueeze(value, 0);
    for (int i = times->rank - 1, d = value->shape.rank - 1; i >= 0; i--, d--) {
        if (times->dims[i] < 0)
            td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                      "%s is %s, but a count cannot be negative", param, td_shape_text(times).text);
        value = td_repeat_along(value, d, times->dims[i], false);
    }
    return value;
}

td_ref td_count_up_to(td_ref marks, int64_t size)
{
    td_ref counts = td_dense(td_full(marks->graph, TD_INT64, &(td_shape){1, {size + 1}}, 0));
    td_selection slots = td_select_along(counts, 0, marks);
    counts = td_write(&slots, td_like(counts, 1), TD_SCATTER_ADD);
    return td_cumsum(td_narrow(counts, 0, 0, size), 0, TD_INT64);
}

static td_ref repeat_each_by_own_count(td_ref input, int dim, td_ref repeats)
{
    td_kept_nodes kept = {0, input->graph->node_count};
    td_ref total = td_sum(td_cast(repeats, TD_FLOAT64), TD_ALL_DIMS, TD_FLOAT64);
    td_number size = td_peek(td_drop_dims(total, TD_ALL_DIMS), kept);
    if (size >= 0x1p53)
        td_refuse(input->graph, TD_INVALID_SHAPE, "repeats", "repeats add up to %Lg elements",
                  size);
    td_ref positions = td_count_up_to(td_cumsum(repeats, 0, TD_INT64), (int64_t)size);
    td_selection slices = td_select_along(input, dim, positions);
    return td_read(&slices);
}

static td_ref lower_repeat_interleave(td_call *call)
{
    td_ref input = td_derive(td_input_arg(call));
    int dim = td_given(call, "dim") ? td_dim_arg(call, "dim", input->shape.rank) : 0;
    input = td_given(call, "dim") ? td_at_least_vector(input) : td_flatten(input);
    td_ref repeats = td_integers(td_ranked_arg(call, "repeats", 0, 1), "repeats");
    td_require(repeats, (td_rule){.lowest = 0, .highest = TD_MAX_ELEMENTS}, TD_INVALID_VALUE,
               "repeats", "but a count must be from 0 to 2^59");
    if (td_count(repeats) == 1 && td_is_known(repeats))
        return td_repeat_along(input, dim, (int64_t)td_known_element(repeats, 0), true);
    repeats = td_fit(repeats, &(td_shape){1, {input->shape.dims[dim]}}, "repeats");
    return repeat_each_by_own_count(input, dim,
                                    td_expand(repeats, &(td_shape){1, {input->shape.dims[dim]}}));
}

static td_ref rotate(td_ref value, int dim, int64_t shift)
{
    int64_t size = value->shape.dims[dim], moved = size > 0 ? (shift % size + size) % size : 0;
    if (moved == 0)
        return value;
    td_ref parts[] = {td_narrow(value, dim, size - moved, moved),
                      td_narrow(value, dim, 0, size - moved)};
    return td_join(parts, 2, dim);
}

static td_ref lower_roll(td_call *call)
{
    td_ref input = td_derive(td_input_arg(call));
    const td_shape *shifts = &td_argument_named(call, "shifts")->ints;
    const td_shape *dims = &td_argument_named(call, "dims")->ints;
    if (shifts->rank != td_max(dims->rank, 1))
        td_refuse(call->graph, TD_INVALID_PARAMETER, "shifts",
                  "shifts is %s, but needs one for each of dims, or just one with no dims",
                  td_shape_text(shifts).text);
    td_ref rolled = dims->rank == 0 ? td_flatten(input) : td_at_least_vector(input);
    for (int i = 0; i < shifts->rank; i++) {
        int dim = dims->rank == 0 ? 0 : td_wrap_dim(call, "dims", dims->dims[i], input->shape.rank);
        rolled = rotate(rolled, dim, shifts->dims[i]);
    }
    return td_reshape(rolled, &input->shape);
}

/* clang-format off */
static const td_op ops[] = {
    {"roll", .summary = "Shifts along dims, with what falls off the end put first.",
     .params = TD_PARAMS(TD_INPUT, {"shifts", TD_PARAM_INTS}, {"dims", TD_PARAM_INTS, "null"}),
     .example = TD_JSON({"input": [1, 2, 3, 4], "shifts": 1}), .lower = lower_roll},
    {"tile", .summary = "Repeats the whole input along its last dims.",
     .params = TD_PARAMS(TD_INPUT, {"dims", TD_PARAM_INTS}),
     .example = TD_JSON({"input": [1, 2], "dims": [2, 2]}), .lower = lower_repeat, .variant = true},
    {"repeat", .summary = "Repeats the whole input along each dim.",
     .params = TD_PARAMS(TD_INPUT, {"repeats", TD_PARAM_INTS, .alias = "sizes"}),
     .example = TD_JSON({"input": [1, 2], "repeats": [2, 2]}), .lower = lower_repeat, .variant = false},
    {"repeat_interleave", .summary = "Repeats each slice along a dim, by one count or by its own.",
     .params = TD_PARAMS(TD_INPUT, {"repeats", TD_PARAM_TENSOR, .is_index = true}, TD_DIM("null")),
     .traits = TD_SHAPED_BY_DATA,
     .example = TD_JSON({"input": [7, 8], "repeats": [1, 3]}), .lower = lower_repeat_interleave},
};
/* clang-format on */

const td_family td_repeats_ops = {"shape", ops, TD_COUNT_OF(ops)};
