/* ONNX's operators that make tensors, or give their elements another shape. */
#include "proto/onnx/operators/operator.h"

#include <string.h>

enum { MOST_PARTS = 1 << 16 };

/* Making tensors. */

static td_ref lower_constant(td_call *call)
{
    for (int i = 0; call->op->params[i].name; i++) {
        if (call->arguments[i].value)
            return call->arguments[i].value;
    }
    td_refuse(call->graph, TD_INVALID_PARAMETER, "value", "a constant needs a value");
}

static td_ref lower_constant_of_shape(td_call *call)
{
    td_shape shape = td_fold_integers(call, "input");
    td_try(call->graph, td_shape_check(&shape, &call->graph->job->error));
    return td_expand(td_given(call, "value") ? td_fold_if_scalar(td_onnx_scalar_arg(call, "value"))
                                             : td_constant(call->graph, TD_FLOAT32, 0),
                     &shape);
}

static int64_t clamp_position(int64_t position, int64_t size)
{
    return td_max(0, td_min(position < 0 ? position + size : position, size));
}

static td_ref lower_shape(td_call *call)
{
    const td_shape *shape = &td_input_arg(call)->shape;
    int64_t first = clamp_position(td_int_arg(call, "start"), shape->rank);
    int64_t count = td_max(clamp_position(td_int_arg(call, "end"), shape->rank) - first, 0);
    td_tensor dims;
    td_try(call->graph, td_tensor_new(call->graph->job, TD_INT64, &(td_shape){1, {count}}, &dims));
    memcpy(td_tensor_data(&dims), shape->dims + first, (size_t)td_tensor_bytes(&dims));
    return td_leaf(call->graph, &dims, NULL);
}

static td_ref lower_size(td_call *call)
{
    return td_constant(call->graph, TD_INT64, td_count(td_input_arg(call)));
}

static td_ref lower_range(td_call *call)
{
    td_dtype dtype = td_tensor_arg(call, "start")->dtype;
    bool is_float = td_dtype_is_float(dtype);
    td_number start = td_fold_number(call, "start"), delta = td_fold_number(call, "delta");
    td_number span = td_fold_number(call, "limit") - start;
    td_number count = ceill(is_float ? (double)span / (double)delta : span / delta);
    if (delta == 0 || !(count <= TD_MAX_ELEMENTS))
        td_refuse(call->graph, TD_INVALID_VALUE, "delta",
                  "steps of %Lg from %Lg never reach the limit", delta, start);
    td_ref steps =
        td_cast(td_iota(call->graph, (int64_t)fmaxl(count, 0)), is_float ? TD_FLOAT64 : TD_INT64);
    return td_cast(td_with(TD_FN_ADD, td_with(TD_FN_MUL, steps, delta), start), dtype);
}

static td_ref lower_eye_like(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 2, 2);
    td_ref rows = td_unsqueeze(td_iota(call->graph, input->shape.dims[0]), 1);
    td_ref diagonals = td_binary(TD_FN_SUB, td_iota(call->graph, input->shape.dims[1]), rows);
    return td_cast(td_with(TD_FN_EQ, diagonals, td_int_arg(call, "k")),
                   td_dtype_arg(call, input->dtype));
}

/* Views. */

static td_ref lower_reshape(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_shape shape = td_fold_integers(call, "shape");
    for (int d = 0; d < td_min(shape.rank, input->shape.rank) && !td_bool_arg(call, "allowzero");
         d++)
        shape.dims[d] = shape.dims[d] == 0 ? input->shape.dims[d] : shape.dims[d];
    return APPLY(call, "reshape", {"input", {.value = input}}, {"shape", {.ints = shape}});
}

static td_ref lower_flatten(td_call *call)
{
    td_ref input = td_input_arg(call);
    int rank = input->shape.rank;
    return td_onnx_as_matrix(
        input, td_int_arg(call, "axis") == rank ? rank : td_onnx_axis_arg(call, rank));
}

static td_ref lower_squeeze(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_shape axes = td_onnx_axes(call, td_fold_integers(call, "axes"), input->shape.rank),
             shape = {0};
    for (int d = 0; d < input->shape.rank; d++) {
        if (axes.rank > 0 ? !(td_onnx_dims_of(&axes) & td_only(d)) : input->shape.dims[d] != 1)
            shape.dims[shape.rank++] = input->shape.dims[d];
    }
    return td_onnx_reshape(input, &shape);
}

static td_ref lower_unsqueeze(td_call *call)
{
    td_ref value = td_input_arg(call);
    td_shape axes = td_fold_integers(call, "axes");
    int rank = value->shape.rank + axes.rank;
    td_require_room_for(call->graph, rank);
    axes = td_onnx_axes(call, axes, rank);
    for (int d = 0; d < rank; d++)
        value = td_onnx_dims_of(&axes) & td_only(d) ? td_unsqueeze(value, d) : value;
    return value;
}

static td_ref lower_transpose(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_shape order = td_argument_named(call, "perm")->ints;
    while (!td_given(call, "perm") && order.rank < input->shape.rank) {
        order.dims[order.rank] = input->shape.rank - 1 - order.rank;
        order.rank++;
    }
    return APPLY(call, "permute", {"input", {.value = input}}, {"dims", {.ints = order}});
}

static td_ref lower_expand(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_shape shape = td_fold_integers(call, "shape");
    td_try(call->graph, td_shape_check(&shape, &call->graph->job->error));
    shape = td_joint_shape((td_ref[]){input, td_full(call->graph, TD_BOOL, &shape, 0)}, 2);
    return td_expand(input, &shape);
}

static td_ref lower_tile(td_call *call)
{
    td_shape repeats = td_fold_integers(call, "repeats");
    return APPLY(call, "repeat", {"input", {.value = td_input_arg(call)}},
                 {"repeats", {.ints = repeats}});
}

static td_ref slice_along(td_ref value, int dim, int64_t start, int64_t end, int64_t step)
{
    int64_t size = value->shape.dims[dim];
    if (step == 0)
        td_refuse(value->graph, TD_INVALID_VALUE, "steps", "a step cannot be 0");
    if (size == 0)
        return value;
    step = td_max(-size, td_min(step, size));
    if (step > 0) {
        start = clamp_position(start, size);
        int64_t length = td_max(clamp_position(end, size) - start, 0);
        return td_stepped(value, dim, length > 0 ? start : 0, td_ceil_div(length, step), step);
    }
    start = td_min(clamp_position(start, size), size - 1);
    end = td_max(-1, td_min(end < 0 ? end + size : end, size - 1));
    return td_stepped(value, dim, start, td_ceil_div(td_max(start - end, 0), -step), step);
}

static td_ref lower_slice(td_call *call)
{
    td_ref value = td_input_arg(call);
    td_shape starts = td_fold_integers(call, "starts"), ends = td_fold_integers(call, "ends");
    td_shape axes = td_fold_integers(call, "axes"), steps = td_fold_integers(call, "steps");
    for (; !td_given(call, "axes") && axes.rank < starts.rank; axes.rank++)
        axes.dims[axes.rank] = axes.rank;
    if (ends.rank != starts.rank || axes.rank != starts.rank ||
        (td_given(call, "steps") && steps.rank != starts.rank))
        td_refuse(call->graph, TD_INVALID_SHAPE, NULL,
                  "starts, ends, axes and steps must be equally long");
    axes = td_onnx_axes(call, axes, value->shape.rank);
    for (int i = 0; i < axes.rank; i++)
        value = slice_along(value, (int)axes.dims[i], starts.dims[i], ends.dims[i],
                            steps.rank ? steps.dims[i] : 1);
    return value;
}

static td_ref lower_concat(td_call *call)
{
    return APPLY(call, "cat", {"tensors", *td_argument_named(call, "inputs")},
                 {"dim", {.number = td_int_arg(call, "axis")}});
}

/* With no sizes given, the parts are equal, but that the last may be shorter. */
static td_ref lower_split(td_call *call)
{
    td_ref input = td_input_arg(call), sizes = td_tensor_arg(call, "split");
    int dim = td_onnx_axis_arg(call, input->shape.rank);
    int64_t size = input->shape.dims[dim], count = call->target_count, first = 0;
    sizes = sizes && td_count(sizes) > 0 ? sizes : NULL;
    if (sizes || td_given(call, "num_outputs"))
        count = sizes ? td_count(sizes) : td_int_arg(call, "num_outputs");
    if (count < call->target_count || count > MOST_PARTS)
        td_refuse(call->graph, TD_INVALID_SHAPE, "split",
                  "there are %" PRId64 " parts for %d outputs", count, call->target_count);
    td_ref *parts = td_graph_alloc(call->graph, (size_t)call->target_count, sizeof(td_ref));
    for (int64_t i = 0; i < call->target_count; i++) {
        td_number length =
            sizes ? td_fold_element(sizes, i) : td_min(td_ceil_div(size, count), size - first);
        if (!(length >= 0 && length <= size - first) || (i == count - 1 && first + length != size))
            td_refuse(call->graph, TD_INVALID_SHAPE, "split",
                      "the parts must add up to the size, %" PRId64, size);
        parts[i] = td_narrow(input, dim, length > 0 ? first : 0, (int64_t)length);
        first += (int64_t)length;
    }
    return td_onnx_results(call, parts, (size_t)call->target_count);
}

/* `variant` is true from depth to space. Either way it reorders [n, c, h, i, w, j], for blocks of i
 * × j. */
static td_ref lower_blocks(td_call *call)
{
    enum { DCR, CRD };
    static const int deep_orders[][6] = {[DCR] = {0, 3, 5, 1, 2, 4}, [CRD] = {0, 1, 3, 5, 2, 4}};
    td_ref input = td_ranked_arg(call, "input", 4, 4);
    const int64_t *dims = input->shape.dims, block = td_sizes_arg(call, "blocksize", 1, 1).dims[0];
    const int *order = deep_orders[td_int_arg(call, "mode")];
    bool to_space = call->op->variant;
    int64_t channels = to_space ? dims[1] / block / block : dims[1];
    int64_t height = to_space ? dims[2] : dims[2] / block,
            width = to_space ? dims[3] : dims[3] / block;
    td_shape wide = {6, {dims[0], channels, height, block, width, block}}, deep = {6};
    int inverse[6];
    for (int d = 0; d < 6; d++) {
        deep.dims[d] = wide.dims[order[d]];
        inverse[order[d]] = d;
    }
    td_ref moved =
        td_permute(td_onnx_reshape(input, to_space ? &deep : &wide), to_space ? inverse : order);
    return td_reshape(
        moved, to_space ? &(td_shape){4, {dims[0], channels, height * block, width * block}}
                        : &(td_shape){4, {dims[0], channels * block * block, height, width}});
}

/* clang-format off */
#define BLOCKS(name, to_space)                                                                     \
    {OPERATOR(name, lower_blocks, to_space, TD_INPUT, INT("blocksize", NULL), CHOICE("mode", "DCR", "CRD"))}

static const td_onnx_operator rows[] = {
    {OPERATOR("Constant", lower_constant, 0, VALUES("value"), VALUES("value_float"), VALUES("value_floats"),
              VALUES("value_int"), VALUES("value_ints"))},
    {OPERATOR("ConstantOfShape", lower_constant_of_shape, 0, TD_INPUT, VALUES("value"))},
    {OPERATOR("Shape", lower_shape, 0, TD_INPUT, INT("start", "0"), INT("end", "16"))},
    {OPERATOR("Size", lower_size, 0, TD_INPUT)},
    {OPERATOR("Range", lower_range, 0, TENSOR("start"), TENSOR("limit"), TENSOR("delta"), INT("stash_type", "null"))},
    {OPERATOR("EyeLike", lower_eye_like, 0, TD_INPUT, DATA_TYPE("dtype", "null"), INT("k", "0"))},

    {OPERATOR("Reshape", lower_reshape, 0, TD_INPUT, TENSOR("shape"), INT("allowzero", "0"))},
    {OPERATOR("Flatten", lower_flatten, 0, TD_INPUT, INT("axis", "1"))},
    {OPERATOR("Squeeze", lower_squeeze, 0, TD_INPUT, OPTIONAL("axes"))},
    {OPERATOR("Unsqueeze", lower_unsqueeze, 0, TD_INPUT, TENSOR("axes"))},
    {OPERATOR("Transpose", lower_transpose, 0, TD_INPUT, INTS("perm"))},
    {OPERATOR("Expand", lower_expand, 0, TD_INPUT, TENSOR("shape"))},
    {OPERATOR("Tile", lower_tile, 0, TD_INPUT, TENSOR("repeats"))},
    {OPERATOR("Slice", lower_slice, 0, TD_INPUT, TENSOR("starts"), TENSOR("ends"), OPTIONAL("axes"), OPTIONAL("steps"))},
    {OPERATOR("Concat", lower_concat, 0, {"inputs", TD_PARAM_TENSORS}, INT("axis", NULL))},
    {OPERATOR("Split", lower_split, 0, TD_INPUT, OPTIONAL("split"), INT("axis", "0"), INT("num_outputs", "null"))},
    BLOCKS("DepthToSpace", true), BLOCKS("SpaceToDepth", false),
};
/* clang-format on */

const td_onnx_family td_onnx_shapes = {TD_ONNX_MAIN, rows, TD_COUNT_OF(rows)};
