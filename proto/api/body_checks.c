/* What a body is refused for, whatever it holds: its size, its length, or its format. */
#include "proto/api/body_state.h"

#include "core/base/checked.h"
#include "proto/limits.h"

#include <inttypes.h>

td_status td_body_check_size(const td_body *body, int64_t size)
{
    td_error *error = &body->job->error;
    if (size > body->plan.max_bytes)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "a body %s %" PRId64 " bytes passes --max-request, which is %" PRId64,
                       body->gzip && size > body->deflated ? "that inflates to at least" : "of",
                       size, body->plan.max_bytes);
    if (body->phase == IN_BYTES && body->plan.role == TD_BODY_DEFINITION) {
        int64_t most =
            td_min(TD_MAX_ONNX_BYTES, (int64_t)(td_budget_ceiling(body->job->budget) / 2));
        if (size > most)
            return td_fail(
                error, TD_LIMIT_EXCEEDED,
                "an ONNX file is limited to 2 GiB, and to half of the memory, so here to %" PRId64
                " bytes",
                most);
    }
    bool is_json =
        body->format == TD_FORMAT_JSON && (body->typing == TD_TYPED || body->phase == IN_JSON);
    if (is_json && size > TD_MAX_JSON_BYTES)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "a JSON body is limited to %d bytes; send npy, safetensors or raw instead",
                       TD_MAX_JSON_BYTES);
    return TD_OK;
}

td_status td_body_check_length(const td_body *body, int64_t length)
{
    td_error *error = &body->job->error;
    const char *format = td_format_name(body->format);
    if (body->phase != IN_DATA && length < body->wanted)
        return td_fail(error, TD_INVALID_FILE,
                       "the %s file is truncated: it ends inside its header, after %" PRId64
                       " bytes",
                       format, length);
    if (body->phase != IN_DATA || length == body->declared)
        return TD_OK;
    if (body->format == TD_FORMAT_RAW)
        return td_check_raw_size(&body->contents.tensors->literal.tensor, "the raw body", length,
                                 error);
    return td_fail(error, TD_INVALID_FILE,
                   "the %s file %s: its header calls for %" PRId64 " bytes, but it has %" PRId64,
                   format, length < body->declared ? "is truncated" : "has trailing bytes",
                   body->declared, length);
}

td_status td_body_check_known_length(const td_body *body)
{
    return body->plan.length == TD_UNKNOWN_LENGTH ? TD_OK
                                                  : td_body_check_length(body, body->plan.length);
}

td_status td_body_check_role(const td_body *body)
{
    static const struct {
        unsigned formats;
        const char *names;
    } roles[] = {
        [TD_BODY_TENSOR] = {~0U, "a tensor"},
        [TD_BODY_FILE] = {1U << TD_FORMAT_SAFETENSORS | 1U << TD_FORMAT_NPZ | 1U << TD_FORMAT_CSV,
                          "a safetensors, npz or CSV file"},
        [TD_BODY_CALL] = {1U << TD_FORMAT_JSON | 1U << TD_FORMAT_SAFETENSORS,
                          "JSON or safetensors"},
        [TD_BODY_SETTINGS] = {1U << TD_FORMAT_JSON, "JSON"},
        [TD_BODY_ARGUMENTS] = {1U << TD_FORMAT_JSON | 1U << TD_FORMAT_SAFETENSORS,
                               "JSON or safetensors"},
        [TD_BODY_DEFINITION] = {1U << TD_FORMAT_JSON, "JSON or ONNX"},
    };
    td_error *error = &body->job->error;
    if (!(roles[body->plan.role].formats & 1U << body->format))
        return td_fail(error, TD_UNSUPPORTED_MEDIA_TYPE, "this route takes %s, but the body is %s",
                       roles[body->plan.role].names, td_format_name(body->format));
    const char *option = body->plan.wire->csv.first_stated;
    if (option && body->format != TD_FORMAT_CSV)
        return td_fail_param(error, TD_INVALID_PARAMETER, option,
                             "?%s= applies to CSV, but the body is %s", option,
                             td_format_name(body->format));
    return TD_OK;
}

td_status td_check_tensor_count(td_job *job, const td_body_plan *plan, size_t count)
{
    if (plan->role != TD_BODY_TENSOR || count == 1)
        return TD_OK;
    return td_fail(&job->error, TD_INVALID_PARAMETER,
                   "this route takes one tensor, but the file holds %zu; to store them all, "
                   "POST it to the session's /tensors",
                   count);
}
