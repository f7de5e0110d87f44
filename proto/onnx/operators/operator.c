#include "proto/onnx/operators/operator.h"

#include "core/base/name.h"

int td_onnx_latest_opset(td_onnx_domain domain)
{
    return domain == TD_ONNX_MAIN ? 29 : 5;
}

const td_onnx_operator *td_onnx_find_operator(td_onnx_domain domain, const char *name,
                                              int64_t opset)
{
    static const td_onnx_family *const families[] = {
        &td_onnx_elementwise, &td_onnx_shapes,  &td_onnx_indexing, &td_onnx_networks,
        &td_onnx_reductions,  &td_onnx_windows, &td_onnx_resizing, &td_onnx_quantization,
        &td_onnx_classical,   &td_onnx_trees};
    for (size_t f = 0; f < TD_COUNT_OF(families); f++) {
        for (size_t i = 0; families[f]->domain == domain && i < families[f]->count; i++) {
            const td_onnx_operator *row = &families[f]->rows[i];
            if (row->since <= opset && td_same_text(row->op.name, name))
                return row;
        }
    }
    return NULL;
}

/* The importer's own steps. */

static td_ref lower_identity(td_call *call)
{
    return td_input_arg(call);
}

static td_ref lower_condition(td_call *call)
{
    bool holds = td_fold_number(call, "cond") != 0;
    return TD_RESULTS(call, td_constant(call->graph, TD_BOOL, holds),
                      td_constant(call->graph, TD_BOOL, !holds));
}

static td_ref lower_choice(td_call *call)
{
    return td_tensor_arg(call, td_fold_number(call, "cond") != 0 ? "then" : "else");
}

const td_op td_onnx_identity = OPERATOR("Identity", lower_identity, 0, TD_INPUT);
const td_op td_onnx_condition = OPERATOR("If", lower_condition, 0, TENSOR("cond"));
const td_op td_onnx_choice =
    OPERATOR("If", lower_choice, 0, TENSOR("cond"), TENSOR("then"), TENSOR("else"));

/* Other ops. */

const td_op *td_onnx_op_named(const td_call *call, const char *name)
{
    const td_op *op = NULL;
    td_try(call->graph, td_op_find(name, &op, &(bool){false}, &call->graph->job->error));
    return op;
}

td_ref td_onnx_apply(const td_call *call, const char *name, td_ref input, td_ref other)
{
    return APPLY(call, name, {"input", {.value = input}}, {"other", {.value = other}});
}

td_ref td_onnx_lower_as_target(td_call *call)
{
    td_named_argument given[TD_MOST_INVOKED_PARAMS];
    size_t count = 0;
    for (; call->op->params[count].name; count++)
        given[count] = (td_named_argument){call->op->params[count].name, call->arguments[count]};
    return td_invoke(call, td_onnx_op_named(call, td_onnx_target(call)), given, count)[0];
}

td_ref td_onnx_results(td_call *call, const td_ref *results, size_t count)
{
    return td_set_results(call, results, (size_t)td_min(call->target_count, (int64_t)count));
}

/* Arguments. */

td_ref td_onnx_floats_arg(const td_call *call, const char *param)
{
    td_ref value = td_tensor_arg(call, param);
    if (!td_dtype_is_float(value->dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, param, "%s is %s, but must hold floats", param,
                  td_dtype_name(value->dtype));
    return value;
}

td_ref td_onnx_scalar_arg(const td_call *call, const char *param)
{
    td_ref value = td_tensor_arg(call, param);
    if (td_count(value) != 1)
        td_refuse(call->graph, TD_INVALID_SHAPE, param, "%s must be one number, but has shape %s",
                  param, td_shape_text(&value->shape).text);
    return td_reshape(value, &(td_shape){0});
}

static int wrap_axis(const td_call *call, const char *param, int64_t axis, int rank)
{
    if (rank == 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, param, "a tensor of rank 0 has no axes");
    return td_wrap_dim(call, param, axis, rank);
}

int td_onnx_axis_arg(const td_call *call, int rank)
{
    return wrap_axis(call, "axis", td_int_arg(call, "axis"), rank);
}

td_shape td_onnx_axes(const td_call *call, td_shape axes, int rank)
{
    for (int i = 0; i < axes.rank; i++)
        axes.dims[i] = wrap_axis(call, "axes", axes.dims[i], rank);
    if (__builtin_popcount(td_onnx_dims_of(&axes)) < axes.rank)
        td_refuse(call->graph, TD_INVALID_PARAMETER, "axes", "axes is %s, which has one twice",
                  td_shape_text(&axes).text);
    return axes;
}

td_dims td_onnx_dims_of(const td_shape *axes)
{
    td_dims dims = 0;
    for (int i = 0; i < axes->rank; i++)
        dims |= td_only((int)axes->dims[i]);
    return dims;
}

/* Views. */

td_ref td_onnx_reshape(td_ref value, const td_shape *shape)
{
    td_try(value->graph, td_shape_check(shape, &value->graph->job->error));
    if (td_shape_count(shape) != td_count(value))
        td_refuse(value->graph, TD_INVALID_SHAPE, NULL, "shape %s cannot be seen as %s",
                  td_shape_text(&value->shape).text, td_shape_text(shape).text);
    return td_reshape(value, shape);
}

td_ref td_onnx_as_matrix(td_ref value, int dim)
{
    const td_shape *shape = &value->shape;
    return td_reshape(
        value,
        &(td_shape){2, {td_shape_span(shape, 0, dim), td_shape_span(shape, dim, shape->rank)}});
}

td_ref td_onnx_slices(td_ref value, int dim, td_ref positions)
{
    td_selection slices = td_select_along(value, dim, positions);
    return td_read(&slices);
}
