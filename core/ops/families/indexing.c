/* Ops that read or write chosen elements. Each builds a td_selection, and reads or writes that. */
#include "core/ops/families/family.h"

static td_scatter_mode write_mode(const td_call *call)
{
    return td_bool_arg(call, "accumulate") ? TD_SCATTER_ADD : (td_scatter_mode)call->op->variant;
}

static td_ref write_fitted(const td_call *call, const td_selection *selection, td_ref values,
                           const char *param)
{
    td_shape shape = td_selection_shape(selection);
    td_ref written = td_write(selection, td_fit(values, &shape, param), write_mode(call));
    return td_reshape(written, &td_input_arg(call)->shape);
}

static td_ref source_arg(const td_call *call, const char *param)
{
    td_ref source = td_tensor_arg(call, param);
    td_dtype dtype = td_input_arg(call)->dtype;
    bool wraps = write_mode(call) == TD_SCATTER_ADD && !source->untyped &&
                 td_dtype_kind(source->dtype) <= td_dtype_kind(dtype); /* as arithmetic does */
    return wraps ? td_cast(source, dtype) : td_source_for(source, dtype, param);
}

/* Slices along one dim. */

td_selection td_slices_arg(const td_call *call, td_ref from)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", td_input_arg(call)->shape.rank);
    td_ref positions = td_positions_along(td_ranked_arg(call, "index", 0, 1), input, dim, "index");
    return td_select_along(td_at_least_vector(from), dim, td_flatten(positions));
}

static td_ref lower_index_select(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_selection slices = td_slices_arg(call, input);
    if (input->shape.rank > 0)
        return td_read(&slices);
    if (td_count(slices.offsets) != 1)
        td_refuse(call->graph, TD_INVALID_SHAPE, "index",
                  "a rank-0 input takes one index, but there are %" PRId64,
                  td_count(slices.offsets));
    return td_reshape(td_read(&slices), &input->shape);
}

static td_ref lower_index_write(td_call *call)
{
    td_selection slices = td_slices_arg(call, td_dense(td_input_arg(call)));
    td_ref source = source_arg(call, "source");
    if (td_given(call, "alpha") && td_number_arg(call, "alpha") != 1)
        source = td_cast(td_scale_by(call, td_widen(source), "alpha"), source->dtype);
    return write_fitted(call, &slices, source, "source");
}

static td_ref lower_index_fill(td_call *call)
{
    td_ref input = td_input_arg(call);
    td_selection slices = td_slices_arg(call, td_dense(input));
    td_ref value = td_filler_for(td_tensor_arg(call, "value"), input->dtype, "value");
    return write_fitted(call, &slices, value, "value");
}

/* Elements of the flattened tensor. */

static td_selection elements_of(const td_call *call, td_ref from)
{
    td_ref positions =
        td_positions(td_tensor_arg(call, "index"), td_count(from), "index", "the flattened input");
    return td_select_along(td_flatten(from), 0, positions);
}

static td_ref lower_take(td_call *call)
{
    td_selection elements = elements_of(call, td_input_arg(call));
    return td_read(&elements);
}

static td_ref lower_put(td_call *call)
{
    td_selection elements = elements_of(call, td_dense(td_input_arg(call)));
    td_ref source = source_arg(call, "source");
    if (td_count(source) == td_count(elements.offsets))
        source = td_reshape(source, &elements.offsets->shape);
    return write_fitted(call, &elements, source, "source");
}

static td_ref lower_masked_select(td_call *call)
{
    td_ref operands[] = {td_input_arg(call), td_mask(td_tensor_arg(call, "mask"), "mask")};
    td_shape shape = td_joint_shape(operands, 2);
    td_ref positions = td_true_positions(td_expand(operands[1], &shape));
    return td_take_along(td_flatten(td_expand(operands[0], &shape)), 0, positions);
}

/* Several axes at once. */

static bool is_mask(td_ref index)
{
    return index && index->dtype == TD_BOOL;
}

static td_ref offsets_of_mask(td_ref mask, td_ref from, int dim, const char *param)
{
    if (mask->shape.rank == 0)
        return td_with(TD_FN_MUL, td_true_positions(mask), 0);
    for (int d = 0; d < mask->shape.rank; d++) {
        if (mask->shape.dims[d] != from->shape.dims[dim + d])
            td_refuse(mask->graph, TD_INVALID_SHAPE, param,
                      "a mask of shape %s does not match the input's %s from dim %d on",
                      td_shape_text(&mask->shape).text, td_shape_text(&from->shape).text, dim);
    }

    /* Merged dims need only one coordinate. */
    td_layout masked = {0};
    for (int d = 0; d < mask->shape.rank; d++)
        td_layout_append(&masked, mask->shape.dims[d], from->layout.strides[dim + d]);
    td_layout_merge(&masked, NULL);

    td_ref coordinates = td_nonzero(td_reshape(mask, &masked.shape));
    td_ref offsets = td_with(TD_FN_MUL, td_pick(coordinates, 1, 0), masked.strides[0]);
    for (int d = 1; d < masked.shape.rank; d++)
        offsets = td_binary(TD_FN_ADD, offsets,
                            td_with(TD_FN_MUL, td_pick(coordinates, 1, d), masked.strides[d]));
    return offsets;
}

static td_ref offsets_of_index(const td_call *call, size_t item, td_ref from, int dim)
{
    td_ref index = td_integers(td_argument_named(call, "indices")->items[item], "indices");
    const char *label = td_job_format(call->graph->job, "indices[%zu]", item);
    td_try(call->graph, label ? TD_OK : TD_OUT_OF_MEMORY);
    td_ref positions = td_positions_along(index, td_input_arg(call), dim, label);
    return td_with(TD_FN_MUL, positions, from->layout.strides[dim]);
}

static void require_enough_dims(const td_argument *indices, td_ref input)
{
    int64_t named = 0;
    for (size_t i = 0; i < indices->item_count; i++)
        named += is_mask(indices->items[i]) ? indices->items[i]->shape.rank : 1;
    if (named > input->shape.rank)
        td_refuse(input->graph, TD_INVALID_SHAPE, "indices",
                  "indices name %" PRId64 " dims, but the input has shape %s", named,
                  td_shape_text(&input->shape).text);
}

static td_selection axes_of(const td_call *call, td_ref from)
{
    const td_argument *indices = td_argument_named(call, "indices");
    require_enough_dims(indices, from);

    td_selection selection = {.from = from, .slab.offset = from->layout.offset};
    int dim = 0;
    for (size_t i = 0; i < indices->item_count; i++) {
        td_ref index = indices->items[i];
        if (!index) {
            td_layout_append(&selection.slab, from->shape.dims[dim], from->layout.strides[dim]);
            dim++;
            continue;
        }
        td_ref offsets = is_mask(index) ? offsets_of_mask(index, from, dim, "indices")
                                        : offsets_of_index(call, i, from, dim);
        dim += is_mask(index) ? index->shape.rank : 1;

        /* The index dims stay in place only while the indexed axes are adjacent. */
        if (!selection.offsets)
            selection.position = selection.slab.shape.rank;
        else if (!indices->items[i - 1])
            selection.position = 0;
        selection.offsets =
            selection.offsets ? td_binary(TD_FN_ADD, selection.offsets, offsets) : offsets;
    }
    for (; dim < from->shape.rank; dim++)
        td_layout_append(&selection.slab, from->shape.dims[dim], from->layout.strides[dim]);
    if (!selection.offsets)
        selection.offsets = td_constant(call->graph, TD_INT64, 0);
    return selection;
}

static td_ref lower_index(td_call *call)
{
    td_selection selection = axes_of(call, td_input_arg(call));
    return td_read(&selection);
}

static td_ref lower_index_put(td_call *call)
{
    td_selection selection = axes_of(call, td_dense(td_input_arg(call)));
    return write_fitted(call, &selection, source_arg(call, "values"), "values");
}

/* One element for each element of the index. */

static td_ref positions_within(const td_call *call, td_ref input, int dim)
{
    td_ref index = td_tensor_arg(call, "index");
    td_ref positions = td_at_least_vector(td_positions_along(index, input, dim, "index"));
    bool fits = positions->shape.rank == input->shape.rank;
    for (int d = 0; fits && d < input->shape.rank; d++)
        fits = d == dim || positions->shape.dims[d] <= input->shape.dims[d];
    if (!fits && td_count(index) > 0)
        td_refuse(call->graph, TD_INVALID_SHAPE, "index",
                  "index has shape %s, but must have the rank of the input's %s, and be no larger "
                  "outside dim %d",
                  td_shape_text(&index->shape).text, td_shape_text(&input->shape).text, dim);
    return positions;
}

static td_ref lower_gather(td_call *call)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_ref gathered = td_compute_along(input, dim, positions_within(call, input, dim));
    return td_reshape(gathered, &td_tensor_arg(call, "index")->shape);
}

static td_ref lower_take_along_dim(td_call *call)
{
    if (!td_given(call, "dim"))
        return td_flatten(lower_take(call));
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK),
           index = td_tensor_arg(call, "index");
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_shape shape = input->shape;
    shape.dims[dim] = 1;
    if (index->shape.rank != shape.rank || !td_shape_broadcast(&shape, &index->shape, &shape))
        td_refuse(
            call->graph, TD_INVALID_SHAPE, "index",
            "index has shape %s, but must have the rank of the input's %s, and broadcast with "
            "it outside dim %d",
            td_shape_text(&index->shape).text, td_shape_text(&input->shape).text, dim);
    td_ref positions = td_expand(td_positions_along(index, input, dim, "index"), &shape);
    shape.dims[dim] = input->shape.dims[dim];
    return td_compute_along(td_expand(input, &shape), dim, positions);
}

td_selection td_elements_arg(const td_call *call, td_ref *source)
{
    td_ref input = td_at_least_vector(td_input_arg(call));
    int dim = td_dim_arg(call, "dim", input->shape.rank);
    td_ref positions = positions_within(call, input, dim);
    td_selection elements = {.from = td_dense(input)};
    const int64_t *strides = elements.from->layout.strides;
    elements.offsets = td_with(TD_FN_MUL, positions, strides[dim]);
    for (int d = 0; d < input->shape.rank && td_count(positions) > 0; d++) {
        int64_t size = positions->shape.dims[d];
        if ((*source)->shape.rank == input->shape.rank && (*source)->shape.dims[d] > size)
            *source = td_narrow(*source, d, 0, size);
        if (d == dim)
            continue;
        td_layout along = {.shape = positions->shape};
        along.strides[d] = 1;
        td_ref steps = td_with(TD_FN_MUL, td_iota(call->graph, size), strides[d]);
        elements.offsets = td_binary(TD_FN_ADD, elements.offsets, td_view_as(steps, &along));
    }
    return elements;
}

static td_ref lower_scatter(td_call *call)
{
    td_ref source = source_arg(call, "source");
    td_selection elements = td_elements_arg(call, &source);
    if (td_count(elements.offsets) == 0)
        return td_input_arg(call);
    return write_fitted(call, &elements, source, "source");
}

/* clang-format off */
#define SOURCE {"source", TD_PARAM_TENSOR, .alias = "src"}
#define INDICES {"indices", TD_PARAM_INDICES, .is_index = true}
#define ACCUMULATE {"accumulate", TD_PARAM_BOOL, "false"}

static const td_op ops[] = {
    {"index_select", .summary = "The slices along a dim at the given indices.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX),
     .example = TD_JSON({"input": [[1, 2], [3, 4], [5, 6]], "dim": 0, "index": [2, 0]}),
     .lower = lower_index_select},
    {"index_copy", .summary = "Replaces slices along a dim; the last of duplicates wins.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, SOURCE), .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [0, 0, 0], "dim": 0, "index": [2, 0], "source": [7, 8]}),
     .lower = lower_index_write, .variant = TD_SCATTER_SET},
    {"index_add", .summary = "Adds alpha × source to slices along a dim, counting duplicates.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, SOURCE, TD_ALPHA),
     .traits = TD_IN_PLACE | TD_SUMS_PRODUCTS,
     .example = TD_JSON({"input": [0, 0, 0], "dim": 0, "index": [1, 1, 2], "source": 1}),
     .lower = lower_index_write, .variant = TD_SCATTER_ADD},
    {"index_fill", .summary = "Fills slices along a dim with one value.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, {"value", TD_PARAM_TENSOR}), .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [1, 2, 3], "dim": 0, "index": [0, -1], "value": 9}),
     .lower = lower_index_fill, .variant = TD_SCATTER_SET},
    {"take", .summary = "Elements of the flattened input, in the shape of the index.",
     .params = TD_PARAMS(TD_INPUT, TD_INDEX),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "index": [3, 0]}),
     .lower = lower_take},
    {"put", .summary = "Writes or adds to elements of the flattened input.",
     .params = TD_PARAMS(TD_INPUT, TD_INDEX, SOURCE, ACCUMULATE), .traits = TD_IN_PLACE | TD_WRAPS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "index": [3, 0], "source": [40, 10]}),
     .lower = lower_put, .variant = TD_SCATTER_SET},
    {"index", .summary = "Indexes leading axes with index tensors, masks or null, as NumPy does.",
     .params = TD_PARAMS(TD_INPUT, INDICES), .traits = TD_SHAPED_BY_DATA,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "indices": [[0, 1], [1, 0]]}),
     .lower = lower_index},
    {"index_put", .summary = "Writes or adds to the elements that index would read.",
     .params = TD_PARAMS(TD_INPUT, INDICES, {"values", TD_PARAM_TENSOR}, ACCUMULATE),
     .traits = TD_IN_PLACE | TD_SHAPED_BY_DATA | TD_WRAPS,
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "indices": [null, [0]], "values": 0}),
     .lower = lower_index_put, .variant = TD_SCATTER_SET},
    {"gather", .summary = "For each element of the index, the element there along a dim.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "dim": 1, "index": [[1], [0]]}),
     .lower = lower_gather},
    {"take_along_dim", .summary = "gather, with input and index broadcast outside the dim.",
     .params = TD_PARAMS(TD_INPUT, {"index", TD_PARAM_TENSOR, .alias = "indices", .is_index = true}, TD_DIM("null")),
     .example = TD_JSON({"input": [[1, 2], [3, 4]], "index": [[1, 0]], "dim": 1}),
     .lower = lower_take_along_dim},
    {"scatter", .summary = "Writes to the elements that gather would read.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, SOURCE), .traits = TD_IN_PLACE,
     .example = TD_JSON({"input": [[0, 0], [0, 0]], "dim": 1, "index": [[1], [0]], "source": 5}),
     .lower = lower_scatter, .variant = TD_SCATTER_SET},
    {"scatter_add", .summary = "Adds to the elements that gather would read, counting duplicates.",
     .params = TD_PARAMS(TD_INPUT, TD_DIM(NULL), TD_INDEX, SOURCE), .traits = TD_IN_PLACE | TD_WRAPS,
     .example = TD_JSON({"input": [0, 0], "dim": 0, "index": [1, 1, 0], "source": [1, 2, 4]}),
     .lower = lower_scatter, .variant = TD_SCATTER_ADD},
    {"masked_select", .summary = "A vector of the elements where the mask is true.",
     .params = TD_PARAMS(TD_INPUT, {"mask", TD_PARAM_TENSOR}), .traits = TD_SHAPED_BY_DATA,
     .example = TD_JSON({"input": [1, 2, 3], "mask": [true, false, true]}),
     .lower = lower_masked_select},
};
/* clang-format on */

const td_family td_indexing_ops = {"indexing", ops, TD_COUNT_OF(ops)};
