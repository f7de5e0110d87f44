/* Ops that rearrange or convert elements. Most are views, which cost nothing unless stored. */
#include "core/ops/families/family.h"
#include "core/tensor/slice.h"

static td_ref lower_clone(td_call *call)
{
    return td_input_arg(call);
}

static td_ref lower_cast(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_dtype dtype = td_dtype_arg(call, input->dtype);
    return td_bool_arg(call, "exact") ? td_convert(input, dtype, "input") : td_cast(input, dtype);
}

static td_layout slice_arg(const td_call *call, td_ref of, td_slice_bounds bounds)
{
    td_layout part;
    td_try(call->graph, td_layout_slice(&of->layout, td_argument_named(call, "slice")->text, bounds,
                                        &part, &call->graph->job->error));
    return part;
}

static td_ref lower_slice(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_layout part = slice_arg(call, input, TD_SLICE_CLIP);
    return td_view_as(input, &part);
}

static td_ref lower_slice_put(td_call *call)
{
    td_ref base = td_dense(td_input_arg(call));
    td_layout part = slice_arg(call, base, TD_SLICE_STRICT);
    td_ref values = td_source_for(td_tensor_arg(call, "values"), base->dtype, "values");
    return td_assign(base, &part, td_fit(values, &part.shape, "values"));
}

static td_ref lower_reshape(td_call *call)
{
    td_ref input = td_input_arg(call);
    const td_shape *asked = &td_argument_named(call, "shape")->ints;
    td_shape shape = *asked;
    int inferred = -1;
    int64_t known = 1;
    bool fits = true;
    for (int d = 0; fits && d < shape.rank; d++) {
        if (shape.dims[d] == -1 && inferred < 0)
            inferred = d;
        else
            fits = shape.dims[d] >= 0 && td_checked_mul(known, shape.dims[d], &known);
    }
    if (fits && inferred >= 0 && known > 0) {
        shape.dims[inferred] = td_count(input) / known;
        known *= shape.dims[inferred];
    } else if (inferred >= 0) {
        fits = false;
    }
    if (!fits || known != td_count(input))
        td_refuse(call->graph, TD_INVALID_SHAPE, "shape",
                  "cannot reshape %s, which has %" PRId64 " elements, to %s",
                  td_shape_text(&input->shape).text, td_count(input), td_shape_text(asked).text);
    return td_reshape(input, &shape);
}

static td_ref lower_flatten(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int first = td_dim_arg(call, "start_dim", input->shape.rank);
    int last = td_dim_arg(call, "end_dim", input->shape.rank);
    if (first > last)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "start_dim",
                  "start_dim is dim %d, which comes after end_dim, dim %d", first, last);
    td_shape shape = {0};
    for (int d = 0; d < input->shape.rank; d++) {
        if (d > first && d <= last)
            shape.dims[first] *= input->shape.dims[d];
        else
            shape.dims[shape.rank++] = input->shape.dims[d];
    }
    return td_reshape(input, &shape);
}

static td_ref lower_squeeze(td_call *call)
{
    td_ref input = td_input_arg(call);
    bool none = td_given(call, "dim") && td_argument_named(call, "dim")->ints.rank == 0;
    td_dims dims = none ? 0 : td_dims_arg(call, "dim", input->shape.rank);
    for (int d = 0; d < input->shape.rank; d++) {
        if (input->shape.dims[d] != 1)
            dims &= ~td_only(d);
    }
    return td_drop_dims(input, dims);
}

static td_ref lower_unsqueeze(td_call *call)
{
    td_ref input = td_input_arg(call);
    return td_unsqueeze(input, td_dim_arg(call, "dim", input->shape.rank + 1));
}

static td_ref lower_expand(td_call *call)
{
    td_ref input = td_input_arg(call);
    const td_shape *asked = &td_argument_named(call, "shape")->ints;
    td_shape shape = *asked;
    int added = shape.rank - input->shape.rank;
    bool fits = added >= 0;
    for (int d = 0; fits && d < input->shape.rank; d++) {
        int64_t *size = &shape.dims[added + d];
        *size = *size == -1 ? input->shape.dims[d] : *size;
        fits = input->shape.dims[d] == 1 || input->shape.dims[d] == *size;
    }
    if (!fits)
        td_refuse(call->graph, TD_INVALID_SHAPE, "shape", "cannot expand %s to %s",
                  td_shape_text(&input->shape).text, td_shape_text(asked).text);
    return td_expand(input, &shape);
}

static td_ref lower_transpose(td_call *call)
{
    td_ref input = td_input_arg(call);
    int a = td_dim_arg(call, "dim0", input->shape.rank);
    int b = td_dim_arg(call, "dim1", input->shape.rank);
    int order[TD_MAX_RANK] = {0};
    for (int d = 0; d < input->shape.rank; d++)
        order[d] = d == a ? b : d == b ? a : d;
    return td_permute(input, order);
}

static td_ref lower_t(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 0, 2);
    return input->shape.rank == 2 ? td_permute(input, (int[]){1, 0}) : input;
}

static td_ref lower_permute(td_call *call)
{
    td_ref input = td_input_arg(call);
    const td_shape *dims = &td_argument_named(call, "dims")->ints;
    if (dims->rank != input->shape.rank)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "dims",
                  "dims is %s, but must name each of the input's %d dims once",
                  td_shape_text(dims).text, input->shape.rank);
    (void)td_dims_arg(call, "dims", input->shape.rank); /* refuses a repeated dim */
    int order[TD_MAX_RANK] = {0};
    for (int d = 0; d < dims->rank; d++)
        order[d] = td_wrap_dim(call, "dims", dims->dims[d], input->shape.rank);
    return td_permute(input, order);
}

static td_ref lower_flip(td_call *call)
{
    td_ref input = td_input_arg(call);
    bool none = td_argument_named(call, "dims")->ints.rank == 0;
    td_dims dims = none ? 0 : td_dims_arg(call, "dims", input->shape.rank);
    for (int d = 0; d < input->shape.rank; d++)
        input = dims & td_only(d) ? td_flip(input, d) : input;
    return td_derive(input);
}

static td_ref lower_narrow(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    int64_t size = input->shape.dims[dim], start = td_int_arg(call, "start");
    int64_t first = start < 0 ? start + size : start, length = td_size_arg(call, "length");
    if (first < 0 || length > size - first)
        td_refuse(call->graph, TD_INDEX_OUT_OF_RANGE, "start",
                  "start is %" PRId64 " and length is %" PRId64 ", but dim %d has size %" PRId64,
                  start, length, dim, size);
    return td_narrow(input, dim, first, length);
}

static td_ref lower_diagonal(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, TD_MAX_RANK);
    int rank = input->shape.rank;
    int down = td_dim_arg(call, "dim1", rank), across = td_dim_arg(call, "dim2", rank);
    if (down == across)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "dim2", "dim1 and dim2 are both dim %d", down);
    td_layout rest = {0}, matrix = {.offset = input->layout.offset};
    td_layout_append(&matrix, input->shape.dims[down], input->layout.strides[down]);
    td_layout_append(&matrix, input->shape.dims[across], input->layout.strides[across]);
    for (int d = 0; d < rank; d++) {
        if (d != down && d != across)
            td_layout_append(&rest, input->shape.dims[d], input->layout.strides[d]);
    }
    td_layout line = td_diagonal(&matrix, td_int_arg(call, "offset"));
    td_layout_append(&rest, line.shape.dims[0], line.strides[0]);
    rest.offset = line.offset;
    return td_view_as(input, &rest);
}

static td_ref lower_unfold(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_windows windows = {td_size_arg(call, "size"), td_int_arg(call, "step"), 1};
    if (windows.size > input->shape.dims[dim])
        td_refuse(call->graph, TD_INVALID_PARAMETER, "size",
                  "size is %" PRId64 ", but dim %d has size %" PRId64, windows.size, dim,
                  input->shape.dims[dim]);
    if (windows.stride < 1)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "step",
                  "step is %" PRId64 ", but must be positive", windows.stride);
    windows.count = (input->shape.dims[dim] - windows.size) / windows.stride + 1;
    td_ref unfolded = td_unfold(input, dim, windows);
    return td_input_arg(call)->shape.rank == 0 ? td_pick(unfolded, 0, 0) : unfolded;
}

/* Joining. */

/* The parts, which the caller may change, in their promoted dtype. */
static td_ref *parts_arg(const td_call *call, size_t *count)
{
    const td_argument *list = td_argument_named(call, "tensors");
    if (list->item_count == 0)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "tensors", "tensors cannot be empty");
    td_dtype dtype = td_promote(list->items, list->item_count);
    for (size_t i = 0; i < list->item_count; i++) {
        td_ref part = list->items[i];
        list->items[i] = part->untyped ? td_convert(part, dtype, "tensors") : td_cast(part, dtype);
    }
    *count = list->item_count;
    return list->items;
}

static void require_same_shape(const td_ref *parts, size_t count, int except_dim)
{
    for (size_t i = 1; i < count; i++) {
        td_shape shape = parts[i]->shape;
        if (except_dim >= 0)
            shape.dims[except_dim] = parts[0]->shape.dims[except_dim];
        if (!td_shape_equal(&shape, &parts[0]->shape))
            td_refuse(parts[0]->graph, TD_INVALID_SHAPE, "tensors",
                      "cannot join shapes %s and %s, which must agree%s",
                      td_shape_text(&parts[0]->shape).text, td_shape_text(&parts[i]->shape).text,
                      except_dim >= 0 ? " outside dim" : "");
    }
}

static td_ref lower_cat(td_call *call)
{
    size_t given = 0;
    size_t count = 0;
    td_ref *parts = parts_arg(call, &given);
    for (size_t i = 0; i < given; i++) {
        if (parts[i]->shape.rank == 0)
            td_refuse(call->graph, TD_INVALID_SHAPE, "tensors",
                      "tensors[%zu] has rank 0, and cannot be joined; use stack", i);
        /* As in PyTorch, an empty vector joins with anything. */
        if (parts[i]->shape.rank > 1 || td_count(parts[i]) > 0)
            parts[count++] = parts[i];
    }
    if (count == 0)
        return parts[0];
    int dim = td_dim_arg(call, "dim", parts[0]->shape.rank);
    require_same_shape(parts, count, dim);
    return td_join(parts, count, dim);
}

static td_ref lower_stack(td_call *call)
{
    size_t count = 0;
    td_ref *parts = parts_arg(call, &count);
    require_same_shape(parts, count, -1);
    int dim = td_dim_arg(call, "dim", parts[0]->shape.rank + 1);
    for (size_t i = 0; i < count; i++)
        parts[i] = td_unsqueeze(parts[i], dim);
    return td_join(parts, count, dim);
}

/* clang-format off */
#define SLICE {"slice", TD_PARAM_TEXT}
#define DIMS {"dims", TD_PARAM_INTS}
#define TENSORS {"tensors", TD_PARAM_TENSORS}
#define MATRIX TD_JSON({"input": [[1, 2], [3, 4]]})
#define PARTS TD_JSON({"tensors": [[1, 2], [3, 4]]})

static const td_op ops[] = {
    {"reshape", .summary = "The same elements in another shape; one dim may be −1.",
     .params = TD_PARAMS(TD_INPUT, TD_SHAPE),
     .example = TD_JSON({"input": [1, 2, 3, 4], "shape": [2, -1]}), .lower = lower_reshape},
    {"cat", "cat_array", "Joins tensors along a dim that they have.", TD_PARAMS(TENSORS, TD_DIM("0")),
     .example = PARTS, .lower = lower_cat},
    {"stack", .summary = "Joins tensors of one shape along a new dim.",
     .params = TD_PARAMS(TENSORS, TD_DIM("0")), .example = PARTS, .lower = lower_stack},
    {"cast", .summary = "Converts to a dtype; with exact, refuses values that it cannot hold.",
     .params = TD_PARAMS(TD_INPUT, {"dtype", TD_PARAM_DTYPE}, {"exact", TD_PARAM_BOOL, "false"}),
     .example = TD_JSON({"input": [1.7, 300], "dtype": "uint8"}), .lower = lower_cast},
    {"clone", .summary = "The input as it is. Storing it copies nothing until one of them changes.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_IS_IDENTITY, .example = MATRIX, .lower = lower_clone},
    {"slice", .summary = "A part, in NumPy's syntax.", .params = TD_PARAMS(TD_INPUT, SLICE),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "slice": "::-1,0"}), .lower = lower_slice},
    {"slice_put", .summary = "Replaces a part; a bound outside the tensor is an error.",
     .params = TD_PARAMS(TD_INPUT, SLICE, {"values", TD_PARAM_TENSOR}), .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "slice": ":,0", "values": 0}),
     .lower = lower_slice_put},
    {"transpose", .summary = "Swaps two dims.",
     .params = TD_PARAMS(TD_INPUT, {"dim0", TD_PARAM_INT}, {"dim1", TD_PARAM_INT}),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "dim0": 0, "dim1": 1}), .lower = lower_transpose},
    {"t", .summary = "A matrix's transpose; a vector stays as it is.", .params = TD_PARAMS(TD_INPUT),
     .example = TD_JSON({"input": [[1, 2], [3, 4]]}), .lower = lower_t},
    {"permute", .summary = "Puts the dims in another order.", .params = TD_PARAMS(TD_INPUT, DIMS),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "dims": [1, 0]}), .lower = lower_permute},
    {"flip", .summary = "Reverses along dims.", .params = TD_PARAMS(TD_INPUT, DIMS),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "dims": [1]}), .lower = lower_flip},
    {"narrow", .summary = "length positions along a dim, from start on.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), {"start", TD_PARAM_INT}, {"length", TD_PARAM_INT}),
     .example = TD_JSON({"input": [1, 2, 3, 4], "dim": 0, "start": 1, "length": 2}), .lower = lower_narrow},
    {"diagonal", .summary = "The diagonal of two dims, as a last dim.",
     .params = TD_PARAMS(TD_INPUT, {"offset", TD_PARAM_INT, "0"}, {"dim1", TD_PARAM_INT, "0"},
                         {"dim2", TD_PARAM_INT, "1"}),
     .example = MATRIX, .lower = lower_diagonal},
    {"unfold", .summary = "Windows that slide along a dim, with their elements in a last dim.",
     .params = TD_PARAMS(TD_INPUT, {"dim", TD_PARAM_INT, .alias = "dimension"}, {"size", TD_PARAM_INT},
                         {"step", TD_PARAM_INT}),
     .example = TD_JSON({"input": [1, 2, 3, 4], "dim": 0, "size": 2, "step": 1}), .lower = lower_unfold},
    {"squeeze", .summary = "Removes dims of size 1.", .params = TD_PARAMS(TD_INPUT, TD_DIMS),
     .example = TD_JSON({"input": [[1, 2]]}), .lower = lower_squeeze},
    {"unsqueeze", .summary = "Inserts a dim of size 1.", .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL)),
     .example = TD_JSON({"input": [1, 2], "dim": 1}), .lower = lower_unsqueeze},
    {"flatten", .summary = "Merges a range of dims.",
     .params = TD_PARAMS(TD_INPUT, {"start_dim", TD_PARAM_INT, "0"}, {"end_dim", TD_PARAM_INT, "-1"}),
     .example = MATRIX, .lower = lower_flatten},
    {"expand", .summary = "Broadcasts to a shape; −1 keeps a dim.", .params = TD_PARAMS(TD_INPUT, TD_SHAPE),
     .example = TD_JSON({"input": [1, 2], "shape": [2, -1]}), .lower = lower_expand},
};
/* clang-format on */

const td_family td_shape_ops = {"shape", ops, TD_COUNT_OF(ops)};
