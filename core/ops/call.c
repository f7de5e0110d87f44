#include "core/ops/call.h"

#include "core/graph/convert.h"

#include <inttypes.h>
#include <string.h>

const td_argument *td_argument_named(const td_call *call, const char *param)
{
    static const td_argument absent = {.is_null = true};
    int position = td_op_find_param(call->op, param);
    return position < 0 ? &absent : &call->arguments[position];
}

bool td_given(const td_call *call, const char *param)
{
    return !td_argument_named(call, param)->is_null;
}

td_ref td_tensor_arg(const td_call *call, const char *param)
{
    return td_argument_named(call, param)->value;
}

td_number td_number_arg(const td_call *call, const char *param)
{
    return td_argument_named(call, param)->number;
}

td_number td_exact_arg(const td_call *call, const char *param)
{
    td_ref value = td_tensor_arg(call, param);

    /* 2^64 is the bound above every uint64, so it alone must be let through. */
    td_number number = td_number_arg(call, param);
    if (value && value->rounded && number != 0x1p64L)
        td_refuse(call->graph, TD_INVALID_VALUE, param, "%s is an integer of more than 64 bits",
                  param);
    return number;
}

int64_t td_int_arg(const td_call *call, const char *param)
{
    return (int64_t)td_number_arg(call, param);
}

bool td_bool_arg(const td_call *call, const char *param)
{
    return td_number_arg(call, param) != 0;
}

td_ref td_input_arg(const td_call *call)
{
    return td_tensor_arg(call, "input");
}

int64_t td_size_arg(const td_call *call, const char *param)
{
    int64_t size = td_int_arg(call, param);
    if (size < 0)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s is %" PRId64 ", but cannot be negative", param, size);
    return size;
}

td_shape td_shape_arg(const td_call *call)
{
    td_shape shape = td_argument_named(call, "shape")->ints;
    td_error *error = &call->graph->job->error;
    td_status status = td_shape_check(&shape, error);
    if (status != TD_OK)
        error->param = "shape";
    td_try(call->graph, status);
    return shape;
}

td_shape td_sizes_arg(const td_call *call, const char *param, int count, int64_t lowest)
{
    const td_shape *given = &td_argument_named(call, param)->ints;
    td_shape sizes = {count};
    if (given->rank != 1 && given->rank != count)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s is %s, but %s takes one integer, or one for each of %d dims", param,
                  td_shape_text(given).text, call->op->name, count);
    for (int d = 0; d < count; d++) {
        sizes.dims[d] = given->dims[given->rank == 1 ? 0 : d];
        if (sizes.dims[d] < lowest || sizes.dims[d] > INT32_MAX)
            td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                      "%s has %" PRId64 ", but must be from %" PRId64 " to 2^31 − 1", param,
                      sizes.dims[d], lowest);
    }
    return sizes;
}

td_ref td_known_arg(const td_call *call, const char *param, int highest_rank)
{
    td_ref value = td_ranked_arg(call, param, 0, highest_rank);
    const td_node *node = value->node;
    if (node->kind == TD_NODE_TENSOR && node->count > 0 && !node->tensor.buffer &&
        !node->tensor.backing)
        td_refuse(call->graph, TD_SHAPE_UNKNOWN, param, "%s has no elements in a dry run", param);
    if (!td_is_known(value))
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s must be a few numbers in the request itself, since it decides a shape",
                  param);
    return value;
}

td_dtype td_dtype_arg(const td_call *call, td_dtype if_null)
{
    return td_given(call, "dtype") ? (td_dtype)td_int_arg(call, "dtype") : if_null;
}

int td_wrap_dim(const td_call *call, const char *param, int64_t dim, int rank)
{
    int count = rank > 0 ? rank : 1;
    if (dim < -count || dim >= count)
        td_refuse(call->graph, TD_INVALID_PARAMETER, param,
                  "%s is %" PRId64 ", but must be from %d to %d for a tensor of rank %d", param,
                  dim, -count, count - 1, rank);
    return (int)(dim < 0 ? dim + count : dim);
}

int td_dim_arg(const td_call *call, const char *param, int rank)
{
    return td_wrap_dim(call, param, td_int_arg(call, param), rank);
}

td_dims td_dims_arg(const td_call *call, const char *param, int rank)
{
    const td_shape *listed = &td_argument_named(call, param)->ints;
    td_dims dims = 0;
    for (int i = 0; i < listed->rank; i++) {
        int dim = td_wrap_dim(call, param, listed->dims[i], rank);
        if (dims & td_only(dim))
            td_refuse(call->graph, TD_INVALID_PARAMETER, param, "%s names dim %d twice", param,
                      dim);
        dims |= td_only(dim);
    }
    return dims ? dims : TD_ALL_DIMS;
}

td_ref td_finish_reduction(const td_call *call, td_ref reduced, td_dims dims)
{
    bool keep = td_bool_arg(call, "keepdim") && td_input_arg(call)->shape.rank > 0;
    return keep ? reduced : td_drop_dims(reduced, dims);
}

td_dtype td_common_dtype(const td_call *call, td_ref a, td_ref b, td_ref c)
{
    td_dtype dtype = td_promote((td_ref[]){a, b, c}, 3);
    if (!td_op_takes_dtype(call->op, dtype))
        td_refuse(call->graph, TD_INVALID_DTYPE, "input", "%s does not work on %s", call->op->name,
                  td_dtype_name(dtype));
    return dtype;
}

td_ref td_ranked_arg(const td_call *call, const char *param, int lowest, int highest)
{
    td_ref value = td_tensor_arg(call, param);
    int rank = value->shape.rank;
    if (rank >= lowest && rank <= highest)
        return value;
    int nearest = rank < lowest ? lowest : highest;
    td_blame_sizes(call->graph, rank, nearest);
    td_refuse(call->graph, TD_INVALID_SHAPE, param,
              "%s needs %s to have rank %d%s, but it has shape %s", call->op->name, param, nearest,
              lowest == highest ? ""
              : rank < lowest   ? " or more"
                                : " or less",
              td_shape_text(&value->shape).text);
}

void td_require_elements(const td_call *call, td_ref value, td_dims dims)
{
    if ((call->graph->grounds.lacks_elements = td_reduced_count(value, dims) == 0))
        td_refuse(call->graph, TD_INVALID_SHAPE, "input",
                  "%s of no elements is undefined, and the input has shape %s", call->op->name,
                  td_shape_text(&value->shape).text);
}

td_ref td_set_results(td_call *call, const td_ref *results, size_t count)
{
    size_t size = count * sizeof(td_ref);
    call->results = memcpy(td_graph_alloc(call->graph, 1, size), results, size);
    call->result_count = (int)count;
    return results[0];
}
