/* The op table, as JSON. */
#include "proto/api/reply.h"

static void write_param(td_writer *writer, const td_param *param)
{
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), param->name);
    td_write_strings(td_write_key(writer, "aliases"), &param->alias, 1);
    td_write_string(td_write_key(writer, "type"), td_param_type_name(param->type));
    td_write_bool(td_write_key(writer, "required"), !param->default_json);
    if (param->default_json)
        td_write_json(td_write_key(writer, "default"), param->default_json);
    if (param->by_name)
        td_write_bool(td_write_key(writer, "by_name"), true);
    if (param->choices)
        td_write_strings(td_write_key(writer, "choices"), param->choices, SIZE_MAX);
    td_write_close(writer, '}');
}

static void write_op(td_writer *writer, const td_op *op)
{
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), op->name);
    td_write_strings(td_write_key(writer, "aliases"), &op->alias, 1);
    td_write_string(td_write_key(writer, "family"), td_op_family(op));
    td_write_string(td_write_key(writer, "summary"), op->summary);

    td_write_open(td_write_key(writer, "params"), '[');
    for (int i = 0; i < td_op_param_count(op); i++)
        write_param(writer, &op->params[i]);
    td_write_close(writer, ']');

    td_write_open(td_write_key(writer, "dtypes"), '[');
    for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
        if (td_op_takes_dtype(op, dtype))
            td_write_string(writer, td_dtype_name(dtype));
    }
    td_write_close(writer, ']');

    td_write_strings(td_write_key(writer, "results"), op->results, op->results ? SIZE_MAX : 0);
    td_write_bool(td_write_key(writer, "results_need_dim"), op->traits & TD_SEVERAL_WITH_DIM);
    td_write_bool(td_write_key(writer, "in_place"), op->traits & (TD_IN_PLACE | TD_ONLY_IN_PLACE));
    td_write_bool(td_write_key(writer, "needs_session"), td_op_needs_session(op));
    td_write_json(td_write_key(writer, "example"), op->example ? op->example : "null");
    td_write_close(writer, '}');
}

td_status td_reply_ops(td_job *job, td_reply *reply)
{
    td_writer writer = {.job = job};
    td_write_open(&writer, '{');
    td_write_open(td_write_key(&writer, "ops"), '[');
    for (size_t i = 0; i < td_op_count(); i++)
        write_op(&writer, td_op_at(i));
    td_write_close(&writer, ']');
    td_write_close(&writer, '}');
    return td_reply_json(&writer, reply);
}

td_status td_reply_op(td_job *job, const char *name, td_reply *reply)
{
    const td_op *op = NULL;
    bool in_place = false;
    TD_TRY(td_op_find(name, &op, &in_place, &job->error));
    td_writer writer = {.job = job};
    write_op(&writer, op);
    return td_reply_json(&writer, reply);
}
