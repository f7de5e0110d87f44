#include "proto/api/problem.h"

#include "core/base/name.h"
#include "proto/json/writer.h"

#include <string.h>

/* Escaping turns one byte into at most six. */
_Static_assert(6 * (2 * sizeof(td_error) + TD_MAX_NAME_BYTES) + 256 <= TD_PROBLEM_SIZE,
               "any problem must fit");

static const td_problem_type types[TD_STATUS_COUNT] = {
    [TD_BAD_REQUEST] = {400, "bad_request", "Bad request"},
    [TD_INVALID_JSON] = {400, "invalid_json", "Invalid JSON"},
    [TD_INVALID_FILE] = {400, "invalid_file", "Invalid file"},
    [TD_INVALID_NAME] = {400, "invalid_name", "Invalid name"},
    [TD_UNAUTHORIZED] = {401, "unauthorized", "Unauthorized"},
    [TD_FORBIDDEN] = {403, "forbidden", "Forbidden"},
    [TD_ROUTE_NOT_FOUND] = {404, "route_not_found", "Route not found"},
    [TD_METHOD_NOT_ALLOWED] = {405, "method_not_allowed", "Method not allowed"},
    [TD_NOT_ACCEPTABLE] = {406, "not_acceptable", "Not acceptable"},
    [TD_UNSUPPORTED_MEDIA_TYPE] = {415, "unsupported_media_type", "Unsupported media type"},
    [TD_LIMIT_EXCEEDED] = {413, "limit_exceeded", "Limit exceeded"},
    [TD_TOO_SLOW] = {408, "too_slow", "Request too slow"},

    [TD_SESSION_NOT_FOUND] = {404, "session_not_found", "Session not found"},
    [TD_TENSOR_NOT_FOUND] = {404, "tensor_not_found", "Tensor not found"},
    [TD_PROGRAM_NOT_FOUND] = {404, "program_not_found", "Program not found"},
    [TD_OP_NOT_FOUND] = {404, "op_not_found", "Op not found"},
    [TD_SESSION_CONFLICT] = {409, "session_conflict", "Session conflict"},
    [TD_SESSION_ELSEWHERE] = {421, "session_elsewhere", "Session is on another replica"},
    [TD_ALREADY_APPLIED] = {409, "already_applied", "Already applied"},
    [TD_PRECONDITION_FAILED] = {412, "precondition_failed", "Precondition failed"},

    [TD_INVALID_PARAMETER] = {422, "invalid_parameter", "Invalid parameter"},
    [TD_INVALID_SHAPE] = {422, "invalid_shape", "Invalid shape"},
    [TD_INVALID_DTYPE] = {422, "invalid_dtype", "Invalid dtype"},
    [TD_INVALID_VALUE] = {422, "invalid_value", "Invalid value"},
    [TD_INDEX_OUT_OF_RANGE] = {422, "index_out_of_range", "Index out of range"},
    [TD_DIVISION_BY_ZERO] = {422, "division_by_zero", "Division by zero"},
    [TD_DEVICE_NOT_FOUND] = {422, "device_not_found", "Device not found"},
    [TD_KEY_REUSED] = {422, "idempotency_key_reused", "Idempotency key reused"},
    [TD_UNSUPPORTED_MODEL] = {422, "unsupported_model", "Unsupported model"},

    [TD_OUT_OF_MEMORY] = {507, "out_of_memory", "Out of memory"},
    [TD_OVERLOADED] = {503, "overloaded", "Overloaded"},
    [TD_DEVICE_FAILED] = {503, "device_failed", "Device failed"},
    [TD_DISK_FULL] = {507, "disk_full", "Disk full"},
    [TD_STORE_UNAVAILABLE] = {503, "store_unavailable", "Store unavailable"},
    [TD_STORE_BUSY] = {503, "store_busy", "Store busy"},
    [TD_SESSION_DAMAGED] = {503, "session_damaged", "Session damaged"},
    [TD_OUTCOME_UNKNOWN] = {503, "outcome_unknown", "Outcome unknown"},
    [TD_DEADLINE_EXCEEDED] = {504, "deadline_exceeded", "Deadline exceeded"},
    [TD_CANCELLED] = {503, "cancelled", "Cancelled"},
};

bool td_has_problem_type(td_status status)
{
    return types[status].code;
}

const td_problem_type *td_problem_type_of(td_status status)
{
    return &types[td_has_problem_type(status) ? status : TD_OVERLOADED];
}

size_t td_problem_write(const td_error *error, bool repeats_detail,
                        char text[static TD_PROBLEM_SIZE])
{
    const td_problem_type *type = td_problem_type_of(error->code);
    td_writer writer = {.text = text, .capacity = TD_PROBLEM_SIZE};
    td_write_open(&writer, '{');
    td_write_int(td_write_key(&writer, "status"), type->http_status);
    td_write_string(td_write_key(&writer, "title"), type->title);
    td_write_string(td_write_key(&writer, "code"), type->code);
    if (error->step != TD_NO_STEP)
        td_write_int(td_write_key(&writer, "step"), error->step);
    if (error->param)
        td_write_text(td_write_key(&writer, "param"), error->param,
                      strnlen(error->param, TD_MAX_NAME_BYTES));
    td_write_string(td_write_key(&writer, "detail"), error->detail);
    if (repeats_detail)
        td_write_string(td_write_key(&writer, "error"), error->detail);
    td_write_close(&writer, '}');
    return writer.length;
}
