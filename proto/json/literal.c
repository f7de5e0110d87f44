#include "proto/json/literal.h"

#include "proto/formats/elements.h"
#include "proto/json/base64.h"

#include <inttypes.h>

enum { DTYPE, SHAPE, DATA, BASE64, FIELD_COUNT };

/* Merges the dtype and shape that a JSON tensor states with those that the query states. */
static td_status read_stated(td_job *job, const td_member *fields, td_wire *stated)
{
    td_dtype dtype = stated->dtype;
    td_shape shape = stated->shape;
    const td_json *name = fields[DTYPE].value;
    if (td_json_given(name)) {
        if (name->kind != TD_JSON_STRING)
            return td_json_mismatch(job, name, "'dtype'", "a string");
        TD_TRY(td_wire_dtype(name->string, NULL, &dtype, &job->error));
    }
    if (td_json_given(fields[SHAPE].value)) {
        TD_TRY(td_read_dims(job, fields[SHAPE].value, "shape", &shape));
        TD_TRY(td_shape_check(&shape, &job->error));
    }
    TD_TRY(td_wire_agrees(stated, dtype, &shape, &job->error));

    stated->states_dtype |= td_json_given(name);
    stated->dtype = dtype;
    stated->states_shape |= td_json_given(fields[SHAPE].value);
    stated->shape = shape;
    return TD_OK;
}

/* Data may be flat, and nesting cannot show the dims that follow an empty one. */
static bool data_suits(const td_shape *data, const td_shape *stated)
{
    if (data->rank <= 1)
        return td_shape_count(data) == td_shape_count(stated);
    td_shape shown = *stated;
    if (td_shape_count(data) == 0 && shown.rank > data->rank)
        shown.rank = data->rank;
    return td_shape_equal(data, &shown);
}

static td_status read_data(td_job *job, const td_json *data, const char *what,
                           const td_wire *stated, td_literal *literal)
{
    td_array_options options = {.what = what,
                                .typed = stated->states_dtype || stated->casts,
                                .dtype = stated->states_dtype ? stated->dtype : stated->cast,
                                .null_is_nan = stated->null_is_nan,
                                .may_round = stated->holds_operands};
    TD_TRY(td_read_array(job, data, &options, literal));
    if (!stated->states_shape)
        return TD_OK;

    td_shape *shape = &literal->tensor.shape;
    if (!data_suits(shape, &stated->shape))
        return td_fail(&job->error, TD_INVALID_SHAPE,
                       "the stated shape is %s (%" PRId64 " elements), but %s has shape %s",
                       td_shape_text(&stated->shape).text, td_shape_count(&stated->shape), what,
                       td_shape_text(shape).text);
    *shape = stated->shape;
    return TD_OK;
}

static td_status read_base64(td_job *job, const td_json *text, const td_wire *stated,
                             td_literal *literal)
{
    if (text->kind != TD_JSON_STRING)
        return td_json_mismatch(job, text, "'base64'", "a string");
    if (!stated->states_dtype)
        return td_fail(&job->error, TD_INVALID_PARAMETER, "'base64' needs a 'dtype' beside it");

    int64_t size = 0;
    TD_TRY(td_base64_measure(text->string, &size, &job->error));
    td_tensor wanted = {.dtype = stated->dtype, .shape = stated->shape};
    if (!stated->states_shape)
        wanted.shape = (td_shape){.rank = 1, .dims = {size / td_dtype_size(wanted.dtype)}};
    TD_TRY(td_check_raw_size(&wanted, "base64", size, &job->error));

    *literal = (td_literal){0};
    TD_TRY(td_tensor_new(job, wanted.dtype, &wanted.shape, &literal->tensor));
    td_base64_decode(text->string, td_tensor_data(&literal->tensor));
    const td_tensor *tensor = &literal->tensor;
    td_normalise_elements(tensor->dtype, td_tensor_data(tensor), td_shape_count(&tensor->shape),
                          false);
    return TD_OK;
}

td_status td_read_literal(td_job *job, const td_json *value, const char *what, const td_wire *wire,
                          td_literal *literal)
{
    if (value->kind != TD_JSON_OBJECT)
        return read_data(job, value, what, wire, literal);

    td_member fields[FIELD_COUNT] = {
        [DTYPE] = {"dtype"}, [SHAPE] = {"shape"}, [DATA] = {"data"}, [BASE64] = {"base64"}};
    TD_TRY(td_json_bind(job, value, "a JSON tensor", fields, FIELD_COUNT));
    td_wire stated = *wire;
    TD_TRY(read_stated(job, fields, &stated));

    const td_json *data = fields[DATA].value;
    bool encoded = td_json_given(fields[BASE64].value);
    if (encoded ? td_json_given(data) : !data)
        return td_fail(&job->error, TD_INVALID_PARAMETER,
                       "a JSON tensor needs exactly one of 'data' and 'base64'");
    return encoded ? read_base64(job, fields[BASE64].value, &stated, literal)
                   : read_data(job, data, what, &stated, literal);
}
