/* Ops that manage stored tensors. Their traits tell core/run what happens to the names. */
#include "core/ops/families/family.h"

static td_ref lower_append(td_call *call)
{
    td_ref input = td_ranked_arg(call, "input", 1, TD_MAX_RANK);
    td_ref rows = td_tensor_arg(call, "other");
    if (rows->shape.rank == 1 && td_count(rows) == 0)
        return input; /* `[]` cannot state the size of its rows */

    td_shape shape = rows->shape;
    shape.dims[0] = input->shape.dims[0];
    if (!td_shape_equal(&shape, &input->shape))
        td_refuse(call->graph, TD_INVALID_SHAPE, "other",
                  "cannot append shape %s to %s: they must agree outside dim 0",
                  td_shape_text(&rows->shape).text, td_shape_text(&input->shape).text);
    return td_append(input, td_source_for(rows, input->dtype, "other"));
}

static td_ref lower_rename(td_call *call)
{
    call->destination = td_argument_named(call, "to")->text;
    return td_input_arg(call);
}

static td_ref lower_delete(td_call *call)
{
    call->result_count = 0;
    return NULL;
}

/* clang-format off */
static const td_op ops[] = {
    {"append_", .summary = "Grows a tensor along dim 0, at a cost that follows the rows added.",
     .params = TD_PARAMS(TD_INPUT, TD_OTHER), .traits = TD_IN_PLACE | TD_ONLY_IN_PLACE,
     .example = TD_JSON({"input": "table", "other": [[5, 6]]}), .lower = lower_append},
    {"rename", .summary = "Moves a stored tensor to another name, replacing any tensor there.",
     .params = TD_PARAMS(TD_INPUT, {"to", TD_PARAM_TEXT}), .traits = TD_REMOVES_INPUT,
     .example = TD_JSON({"input": "table", "to": "archive"}), .lower = lower_rename},
    {"delete", .summary = "Removes a stored tensor.",
     .params = TD_PARAMS(TD_INPUT), .traits = TD_REMOVES_INPUT,
     .example = TD_JSON({"input": "table"}), .lower = lower_delete},
};
/* clang-format on */

const td_family td_stored_ops = {"stored", ops, TD_COUNT_OF(ops)};
